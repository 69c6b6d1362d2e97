"""The rule for every command that it never writes over its rows."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from tensorbn.formats.files import bad_file, same_file


def sparing_rows(command: Callable[..., None]) -> Callable[..., None]:
    """Return the command, refusing to start if a file that it writes is the one with its cases."""

    @wraps(command)
    def guarded(**arguments: Any) -> None:
        rows = arguments["files"][-1] if "files" in arguments else arguments.get("rows")
        for output in (arguments.get("output"), arguments.get("checkpoint")):
            if output and rows and same_file(output, rows):
                fault = "it holds the cases, and the results would replace them. Name another file."
                raise bad_file(output, None, fault)
        command(**arguments)

    return guarded
