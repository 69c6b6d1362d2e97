"""Remedies in the words of whoever is listening: a Python program, or the command line."""

from collections.abc import Iterator
from contextlib import contextmanager

_commands: list[None] = []
"""An entry for each running command. It is not local to a thread, as a command starts several."""


@contextmanager
def in_a_command() -> Iterator[None]:
    """Within this block, messages name options rather than Python's arguments."""
    _commands.append(None)
    try:
        yield
    finally:
        _commands.pop()


def worded(in_python: str, in_a_shell: str) -> str:
    """Return the one of two phrases that suits the caller."""
    return in_a_shell if _commands else in_python


def option(name: str) -> str:
    """Return "max_iter=", or in a command "--max-iter"."""
    return worded(f"{name}=", f"--{name.replace('_', '-')}")
