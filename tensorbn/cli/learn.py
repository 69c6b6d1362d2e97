"""`tensorbn learn`."""

from typing import Annotated

import typer

import tensorbn as tbn
from tensorbn.cli import options


def learn(
    rows: Annotated[
        str,
        typer.Argument(
            metavar="ROWS",
            help="A CSV, TSV or Parquet file with a column for each variable, or - for standard "
            "input.",
            show_default=False,
        ),
    ],
    output: options.ModelOutput = None,
    threshold: Annotated[
        float | None,
        typer.Option(min=0, metavar="BITS", help="Link only pairs that depend by more than this."),
    ] = None,
    significance: Annotated[
        float, typer.Option(metavar="P", help="The chance of any link between independent columns.")
    ] = 0.001,
    prior: Annotated[
        float | None,
        typer.Option(
            min=0,
            metavar="COUNT",
            help="Add this to every count. By default one row is spread over each distribution.",
        ),
    ] = None,
    weights: options.Weights = None,
    ignore: options.Ignore = None,
    match_case: options.MatchCase = None,
    encoding: options.Encoding = None,
    verbatim: options.Verbatim = False,
) -> None:
    """Find a polytree in a table: its arcs, their directions and its tables.

    List the arcs:     tensorbn learn survey.csv
    Save the network:  tensorbn learn survey.csv --ignore comment -o survey.bif
    From counts:       tensorbn learn counts.csv --weights n -o model.json
    """
    from tensorbn.cli.answers import write_frame
    from tensorbn.cli.inputs import check_model_output
    from tensorbn.cli.terminal import note

    check_model_output(output)
    table = tbn.read_table(
        rows, ignore=ignore or (), weights=weights, match_case=match_case, encoding=encoding
    )
    found = tbn.learn_polytree(
        table, threshold=threshold, significance=significance, weights=weights, prior=prior
    )
    if output:
        tbn.write(found.network, output)
    if not found.network.arcs:
        note("No two columns depend on each other enough for an arc.")
    write_frame(found.to_frame(), None, verbatim=verbatim)
