"""`tensorbn score`."""

from typing import Annotated, Any

import typer

import tensorbn as tbn
from tensorbn.cli import options, structure_options


def score(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="[MODEL] ROWS",
            help="A network, unless one is to be learned in each fold, and a CSV, TSV or Parquet "
            "file of cases that has the target too.",
            show_default=False,
        ),
    ],
    target: Annotated[
        str, typer.Option("--target", "-t", metavar="VAR", help="The variable to predict.")
    ],
    folds: Annotated[
        int | None,
        typer.Option(
            min=2,
            help="Cross-validate: predict each of this many parts from the others. Without MODEL "
            "there are 5.",
        ),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="OUT", help="A file for the table of calibration."),
    ] = None,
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
    seed: options.Seed = 0,
    weights: options.Weights = None,
    ignore: options.Ignore = None,
    unknown: options.Unknown = "error",
    match_case: options.MatchCase = None,
    time_limit: options.TimeLimit = None,
    separator: options.Separator = None,
    encoding: options.Encoding = None,
) -> None:
    """Measure how well a network predicts one variable: log-loss, accuracy and calibration.

    On held-out rows:        tensorbn score model.json test.csv -t Class
    Refitting its tables:    tensorbn score model.json rows.csv -t Class --folds 10
    Learning in every fold:  tensorbn score rows.csv -t Class --method search
    """
    if len(files) > 2:
        raise typer.BadParameter(f"Give a model and one file of rows, not {len(files)} files.")
    given: dict[str, Any] = {"score": score, "max_parents": max_parents, "threshold": threshold}
    given |= {"significance": significance, "prior": prior}
    if len(files) == 2:
        named = given | {"method": method, "require": required, "forbid": forbidden, "tier": tiers}
        named |= {"bins": bins, "match_case": match_case}
        options.refuse(
            "MODEL has its own nodes and arcs", **{k: v is not None for k, v in named.items()}
        )
    else:
        structure_options.check_options(method or "polytree", **given)
        options.refuse("without MODEL, every label is a state", unknown=unknown != "error")

    from tensorbn.cli import training
    from tensorbn.cli.answers import check_output, on_screen, write_frame
    from tensorbn.cli.inputs import find_name
    from tensorbn.cli.terminal import note
    from tensorbn.formats.rows.cases import RowOptions

    check_output(output)
    reading = RowOptions(encoding, separator, ignore or (), unknown)
    model: Any
    if len(files) == 2:
        start = training.from_model(files[0], files[1], weights, reading)
        model, rows, names = start.network, start.rows, start.network.names
        counts = None if weights is None else start.weights
    else:
        rows = training.table_alone(files[0], weights, match_case, reading)
        counts, names = None if weights is None else rows.pop(weights), rows.columns.tolist()
        known = {"required": required, "forbidden": forbidden, "tiers": tiers, "bins": bins}
        model = structure_options.learner_of(
            rows, method or "polytree", seed=seed, **known, **given
        )
    target = find_name(names, target) or target
    result = tbn.validate(model, rows, target, folds=folds, weights=counts, seed=seed)
    if result.log_loss == float("inf"):
        note("The model calls some rows impossible. To smooth it, run tensorbn fit with --prior.")
    write_frame(result.to_frame(), None, verbatim=False)
    if output or on_screen(None):
        write_frame(result.calibration, output, verbatim=False)
