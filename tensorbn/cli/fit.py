"""`tensorbn fit`."""

from typing import Annotated, Literal

import typer

import tensorbn as tbn
from tensorbn.cli import options, structure_options
from tensorbn.cli.terminal import note
from tensorbn.wording import counted

_START = "Starting from a table alone"


def fit(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="[MODEL] ROWS",
            help="The network to start from, if any, and a CSV, TSV or Parquet file of cases.",
            show_default=False,
        ),
    ],
    output: options.ModelOutput = None,
    method: Annotated[Literal["em", "gradient"], typer.Option(help="How to search.")] = "em",
    prior: Annotated[
        float, typer.Option(min=0, metavar="COUNT", help="Added to every count, to avoid zeros.")
    ] = 0.0,
    confidence: Annotated[
        float,
        typer.Option(min=0, metavar="ROWS", help="Count MODEL's own numbers as this many rows."),
    ] = 0.0,
    restarts: Annotated[int, typer.Option(min=1, help="Keep the best of this many starts.")] = 1,
    seed: options.Seed = 0,
    max_iter: Annotated[int, typer.Option(min=0, help="The most iterations.")] = 2000,
    tol: Annotated[
        float, typer.Option(min=0, help="Stop when an iteration gains less for each row.")
    ] = 1e-10,
    weights: options.Weights = None,
    frozen: Annotated[
        list[str] | None,
        typer.Option(metavar="VAR", help="A node that keeps its numbers. Repeatable."),
    ] = None,
    tied: Annotated[
        list[str] | None,
        typer.Option(metavar="VAR,VAR", help="Nodes that share their numbers. Repeatable."),
    ] = None,
    checkpoint: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Save progress here, and go on from it if it exists."),
    ] = None,
    arcs: Annotated[
        list[str] | None,
        typer.Option(
            "--arc", metavar="PARENT:CHILD", help="An arc. Repeatable.", rich_help_panel=_START
        ),
    ] = None,
    hidden: Annotated[
        list[str] | None,
        typer.Option(
            metavar="VAR=STATES",
            help="A variable without a column, and its number of states. Unless an arc leaves it, "
            "it is a parent of every column. Repeatable.",
            rich_help_panel=_START,
        ),
    ] = None,
    bins: structure_options.Bins = None,
    ignore: options.Ignore = None,
    unknown: options.Unknown = "error",
    match_case: options.MatchCase = None,
    memory: options.Memory = None,
    time_limit: options.TimeLimit = None,
    separator: options.Separator = None,
    encoding: options.Encoding = None,
) -> None:
    """Fit a network's probabilities to rows, with gaps and hidden variables.

    A known network:  tensorbn fit alarm.bif rows.csv --prior 1 -o fitted.bif
    Latent classes:   tensorbn fit survey.csv --hidden Class=3 --restarts 20 -o classes.json
    Your own arcs:    tensorbn fit rows.csv --arc smoke:lung --arc lung:xray -o small.bif
    """
    if len(files) > 2:
        raise typer.BadParameter(f"Give a model and one file of rows, not {len(files)} files.")
    if len(files) == 2:
        options.refuse("MODEL has its own nodes and arcs", arc=arcs, hidden=hidden)
        given = match_case is not None
        options.refuse("MODEL names the variables and states", match_case=given, bins=bins)
    else:
        options.refuse("without MODEL, every label is a state", unknown=unknown != "error")
        options.refuse("without MODEL, there are no numbers to trust", confidence=confidence)

    import pandas as pd

    from tensorbn.cli import training
    from tensorbn.cli.answers import write_frame
    from tensorbn.cli.inputs import check_model_output, parse_names
    from tensorbn.formats.models.read_write import check_writable
    from tensorbn.formats.rows.cases import RowOptions

    check_model_output(output)
    reading = RowOptions(encoding, separator, ignore or (), unknown)
    if len(files) == 2:
        start = training.from_model(files[0], files[1], weights, reading)
    else:
        table = training.table_alone(files[0], weights, match_case, reading)
        start = training.from_table(table, arcs or [], hidden or [], weights, seed, bins)
    if output:
        check_writable(start.network, output)
    try:
        found = tbn.fit(
            start.network,
            start.rows,
            method,
            prior=prior,
            confidence=confidence,
            restarts=restarts,
            seed=seed,
            max_iter=max_iter,
            tol=tol,
            weights=start.weights,
            frozen=parse_names(start.network.names, frozen),
            tied=[parse_names(start.network.names, [group]) for group in tied or ()],
            checkpoint=checkpoint,
            memory=memory,
        )
    except tbn.ImpossibleEvidence as error:
        # With a prior, the rows that are left impossible are not those that the model rules out.
        raise (None if prior else start.impossible()) or error from None
    if output:
        tbn.write(found.network, output)
    if not found.converged:
        note(f"Not converged after {counted(found.iterations, 'iteration')}. Raise --max-iter.")
    figures = ("log_likelihood", "bic", "free_parameters", "rows", "iterations", "converged")
    summary = pd.DataFrame({figure: [getattr(found, figure)] for figure in figures})
    write_frame(summary, None, verbatim=False)
