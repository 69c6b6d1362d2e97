"""The command line: one file per command, listed here."""

import atexit
import gc
import os
import signal
import sys
import warnings
from importlib.metadata import version
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from tensorbn.advice import in_a_command
from tensorbn.cli import (
    analysis,
    convert,
    decide,
    draw,
    fit,
    infer,
    learn,
    mpe,
    next_test,
    plan,
    sample,
    score,
    value,
)
from tensorbn.cli.outputs import sparing_rows
from tensorbn.cli.terminal import note
from tensorbn.errors import ImpossibleEvidence, TensorBNError, TooExpensive
from tensorbn.replacing import remove_partial_outputs


class _Commands(TyperGroup):
    def invoke(self, context: Any) -> Any:
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise typer.Exit(141) from None  # What a shell reports for SIGPIPE.


app = typer.Typer(
    cls=_Commands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (
    infer.infer,
    mpe.mpe,
    analysis.explain,
    analysis.sensitivity,
    next_test.next_test,
    decide.decide,
    value.value,
    fit.fit,
    learn.learn,
    score.score,
    sample.sample,
    plan.plan,
    convert.convert,
    draw.draw,
):
    app.command(no_args_is_help=True)(sparing_rows(_command))

_EXIT_CODES: dict[type[Exception], int] = {
    ImpossibleEvidence: 3,
    TooExpensive: 4,
    MemoryError: 4,
    TensorBNError: 1,
}
"""The first that fits. Typer gives 2 for wrong usage."""


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"tensorbn {version('tensorbn')}")
        raise typer.Exit


@app.callback()
def _tensorbn(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Exact inference and learning for discrete Bayesian networks and influence diagrams.

    Try:  tensorbn infer asia -e xray=yes -e dysp=yes
    Each command's --help has examples.
    """


def run(arguments: list[str] | None = None) -> NoReturn:
    """Run a command, and exit with its code."""
    try:
        with warnings.catch_warnings(), in_a_command():
            warnings.showwarning = lambda message, *_, **__: note(str(message))
            app(arguments, prog_name="tensorbn")
    except tuple(_EXIT_CODES) as error:
        note(str(error) or "Out of memory. Set a lower --memory.", label="Error")
        sys.exit(next(code for kind, code in _EXIT_CODES.items() if isinstance(error, kind)))
    sys.exit(0)


def _stop(number: int, _: object) -> NoReturn:
    """An exception would wait for threads, and is lost if an import swallows it."""
    remove_partial_outputs()
    os._exit(128 + number)


def main() -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:  # As in a shell's background job.
            signal.signal(number, _stop)
    atexit.register(gc.freeze)  # Collecting JAX's objects on the way out takes a fifth of a second.
    run()
