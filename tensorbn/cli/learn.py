"""`tensorbn learn`."""

from typing import Annotated, Any

import typer

import tensorbn as tbn
from tensorbn.cli import options, structure_options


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
    method: structure_options.Method = None,
    score: structure_options.Score = None,
    required: structure_options.Required = None,
    forbidden: structure_options.Forbidden = None,
    tiers: structure_options.Tiers = None,
    max_parents: structure_options.MaxParents = None,
    threshold: structure_options.Threshold = None,
    significance: structure_options.Significance = None,
    prior: structure_options.Prior = None,
    bins: structure_options.Bins = None,
    resamples: Annotated[
        int | None,
        typer.Option(min=1, help="List each arc's strength in this many bootstrap resamples."),
    ] = None,
    picture: Annotated[
        str | None, typer.Option(metavar="FILE.svg", help="Draw the arcs that are listed.")
    ] = None,
    seed: options.Seed = 0,
    weights: options.Weights = None,
    ignore: options.Ignore = None,
    match_case: options.MatchCase = None,
    separator: options.Separator = None,
    encoding: options.Encoding = None,
    verbatim: options.Verbatim = False,
) -> None:
    """Find a network in a table: its bins, its arcs, their directions and its tables.

    A polytree's arcs:  tensorbn learn survey.csv
    Save any graph:     tensorbn learn survey.csv --method search -o survey.json
    How sure they are:  tensorbn learn survey.csv --method search --resamples 200 --picture arcs.svg
    From counts:        tensorbn learn counts.csv --weights n -o model.bif
    """
    given: dict[str, Any] = {"score": score, "max_parents": max_parents, "threshold": threshold}
    given |= {"significance": significance}
    structure_options.check_options(chosen := method or "polytree", resamples=resamples, **given)
    options.refuse("its name must end in .svg", picture=picture and picture[-4:].lower() != ".svg")

    from tensorbn.cli.answers import write_frame
    from tensorbn.cli.inputs import check_model_output
    from tensorbn.cli.terminal import note
    from tensorbn.cli.training import table_alone
    from tensorbn.formats.rows.cases import RowOptions

    check_model_output(output)
    table = table_alone(rows, weights, match_case, RowOptions(encoding, separator, ignore or ()))
    counts = None if weights is None else table.pop(weights)
    known = {"required": required, "forbidden": forbidden, "tiers": tiers, "bins": bins}
    learner = structure_options.learner_of(table, chosen, seed=seed, **known, **given)
    found = learner(table, weights=counts, prior=prior)
    if output:
        tbn.write(found.network, output)
    if not found.network.arcs:
        note("No two columns depend on each other enough for an arc.")
    arcs = found.to_frame()
    if resamples:
        same_bins = dict.fromkeys(table.columns, False) | found.bins
        found = arcs = tbn.arc_strength(
            table, resamples, weights=counts, **learner.keywords | {"bins": same_bins}
        )
    write_frame(arcs, None, verbatim=verbatim)
    if picture:
        tbn.draw(found).save(picture)
