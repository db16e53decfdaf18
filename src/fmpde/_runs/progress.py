"""The progress bar, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from fmpde._training.loop import Course

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress_bar(enabled: bool) -> Iterator[Callable[[Course], None]]:
    """A function that shows a course's loss and time left: a bar, or lines if in a log."""
    console = Console(stderr=True)
    columns = BarColumn(), TextColumn("{task.description}")
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    task = bar.add_task("compiling", total=1)
    first: list[float] = []  # the time and the share at the first step
    printed = 0.0

    def show(course: Course) -> None:
        nonlocal printed
        now, share = time.monotonic(), min(course.share, 1)
        first[:] = first or [now, share]
        text = f"step {course.step:,}  loss {course.losses[-1]:.2e}"
        if share > first[1]:
            text += f"  {(1 - share) * (now - first[0]) / (share - first[1]):.0f} s left"
        bar.update(task, completed=share, description=text)
        if not console.is_terminal and now - printed > _SECONDS_BETWEEN_LINES:
            console.print(text, highlight=False)
            printed = now

    if not enabled:
        yield lambda course: None
    elif console.is_terminal:
        with bar:
            yield show
    else:
        yield show
