"""A figure that is yet to be drawn, and a second process that stands ready to draw it.

Importing Matplotlib takes as long as a small solve. A command lets another core do that meanwhile.
"""

import io
import pickle
import pkgutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

from fmpde._imports import quick_imports
from fmpde._machine import cores

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_drawer: ContextVar[subprocess.Popen[bytes] | None] = ContextVar("drawer", default=None)


class Drawing:
    """A function of this package, named as in `curves:loss_figure`, with its arguments."""

    def __init__(self, function: str, *arguments: object) -> None:
        self._function, self._arguments = function, arguments

    def figure(self) -> "Figure":
        with quick_imports():
            function = pkgutil.resolve_name(f"{__package__}.{self._function}")
        return function(*self._arguments)

    def png(self) -> bytes:
        self.figure().savefig(content := io.BytesIO(), format="png")
        return content.getvalue()

    def savefig(self, path: Path) -> None:
        """Where the second process fails, it is drawn here, so that any error shows."""
        drawer, content = _drawer.get(), None
        if drawer and drawer.stdin and drawer.stdout:
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                pickle.dump(self, drawer.stdin)
                drawer.stdin.flush()
                content = pickle.load(drawer.stdout)
        path.write_bytes(content or self.png())


@contextmanager
def drawing_on_another_core() -> Iterator[None]:
    """Within it, a second process saves each `Drawing`. It ends with this one, even in a kill."""
    if cores() == 1 or "matplotlib" in sys.modules:
        yield
        return
    drawer = subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.drawer"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        process_group=0,  # after Ctrl-C, the run is still drawn
    )
    token = _drawer.set(drawer)
    try:
        yield
    finally:
        _drawer.reset(token)
        drawer.kill()
        drawer.communicate()
