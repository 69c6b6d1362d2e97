"""The arguments and options that commands share."""

import re
from typing import Annotated, Literal

import typer

import tensorbn as tbn

_UNITS = "kmgt"


def _bytes(text: str) -> int:
    found = re.fullmatch(rf"(\d+\.?\d*(?:e\d\d?)?) *(?:([{_UNITS}])(i?))?b?", text.strip().lower())
    if found:
        power = _UNITS.index(found[2]) + 1 if found[2] else 0
        if 1 <= (size := float(found[1]) * (1024 if found[3] else 1000) ** power) < 2**63:
            return int(size)
    raise typer.BadParameter(f'"{text}" is not a size. Write, for example, 500MB or 2GiB.')


def _limit_time(context: typer.Context, seconds: float | None) -> float | None:
    """It holds for the rest of the command, which therefore has no use for the value."""
    if seconds is not None:
        if not seconds > 0:
            raise typer.BadParameter("Write a number of seconds above zero, or inf.")
        context.with_resource(tbn.limits(seconds=seconds))
    return seconds


def refuse(reason: str, **given: object) -> None:
    """Stop with wrong usage if any of these options is given."""
    for name, value in given.items():
        if value:
            raise typer.BadParameter(f"{reason}.", param_hint=f"--{name.replace('_', '-')}")


Model = Annotated[
    str,
    typer.Argument(
        metavar="MODEL",
        help="A model file, or an example: asia, earthquake or sprinkler.",
        show_default=False,
    ),
]
Rows = Annotated[
    str | None,
    typer.Argument(
        metavar="ROWS",
        help="A CSV, TSV, Parquet or .evid file of cases, or - for standard input.",
        show_default=False,
    ),
]
Findings = Annotated[
    list[str] | None,
    typer.Option(
        "--evidence",
        "-e",
        metavar="VAR=STATE",
        help="An observation, or a likelihood as in VAR=yes:0.8,no:0.1. It holds in all rows. "
        "Repeatable.",
    ),
]
Interventions = Annotated[
    list[str] | None,
    typer.Option(
        "--do",
        metavar="VAR=STATE",
        help="Set a variable from outside, or its chances as in VAR=yes:0.1,no:0.9. Repeatable.",
    ),
]
Diagram = Annotated[
    str, typer.Argument(metavar="MODEL", help="An influence diagram's file.", show_default=False)
]
LimitedMemory = Annotated[
    bool, typer.Option("--limited-memory", help="Let each decision know only its parents.")
]
Targets = Annotated[
    list[str] | None,
    typer.Option(
        "--target", "-t", metavar="VAR", help="A variable to report. Repeatable; all by default."
    ),
]
Query = Annotated[
    str | None,
    typer.Option("--query", "-q", metavar="FILE", help="A UAI .query file that lists targets."),
]
Output = Annotated[
    str | None,
    typer.Option(
        "--output",
        "-o",
        metavar="OUT",
        help="A file to write, such as out.csv, out.tsv.gz or out.parquet.",
    ),
]
ModelOutput = Annotated[
    str | None,
    typer.Option(
        "--output", "-o", metavar="OUT", help="A model file to write, such as out.json or out.bif."
    ),
]
Weights = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="A column that says how many times each row counts."),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="A column to leave out of the evidence. Repeatable."),
]
Unknown = Annotated[
    Literal["error", "gap"], typer.Option(help="What a cell of ROWS is that is no state.")
]
Separator = Annotated[
    str | None,
    typer.Option(
        metavar="CHARACTER",
        parser=lambda word: "\t" if word.lower() in ("tab", "\\t") else word,
        help="Between the cells of ROWS, such as ';' or tab. By default it is found.",
    ),
]
MatchCase = Annotated[
    bool | None,
    typer.Option(
        help='Whether "yes" and "Yes" are two states, where a column has both.', show_default=False
    ),
]
Memory = Annotated[
    int | None,
    typer.Option(parser=_bytes, metavar="SIZE", help="A limit on working memory, such as 2GB."),
]
TimeLimit = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS",
        callback=_limit_time,
        help="Refuse a case, or a batch of rows, that would take longer. An hour by default; inf "
        "lifts it.",
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The encoding of ROWS, such as cp1252, if it is not UTF-8."),
]
Counted = Annotated[
    bool | None,
    typer.Option(
        help="Whether a .evid file begins with its number of cases, where it fits both layouts.",
        show_default=False,
    ),
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed repeats a run.")]
Verbatim = Annotated[
    bool,
    typer.Option(
        "--verbatim",
        help="Put no apostrophe before text that a spreadsheet would run as a formula.",
    ),
]
