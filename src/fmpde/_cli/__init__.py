"""The `fmpde` command. It only wraps the Python calls, and imports them when they are needed."""

import json
import sys
import time

from fmpde._errors import InputError
from fmpde._training.budget import command_start


def main() -> None:
    command_start.set(time.monotonic())
    from fmpde._cli.commands import app, list_names

    if sys.argv[1:] == ["list"]:  # Typer would take 0.2 s to prepare its checks of flags
        list_names()
        sys.exit(0)
    try:
        app(prog_name="fmpde")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        if "--json" in sys.argv:
            print(json.dumps({"status": "failed", "error": str(error)}))
        sys.exit(2)
