"""`tensorbn plan`."""

from typing import Annotated

import typer

import tensorbn as tbn
from tensorbn.cli import options
from tensorbn.cli.terminal import printable


def plan(
    model: options.Model,
    rows: options.Rows = None,
    evidence: options.Findings = None,
    targets: options.Targets = None,
    query: options.Query = None,
    whole: Annotated[
        bool, typer.Option("--all", help="List every clique, not only the largest.")
    ] = False,
    memory: options.Memory = None,
    ignore: options.Ignore = None,
    unknown: options.Unknown = "error",
    separator: options.Separator = None,
    encoding: options.Encoding = None,
    counted: options.Counted = None,
) -> None:
    """What infer would do and what it would cost, without running it.

    One case:      tensorbn plan asia -e xray=yes -t lung
    A whole file:  tensorbn plan munin1.bif rows.csv --memory 2GB
    """
    from tensorbn.cli.given import RowOptions, parse_given
    from tensorbn.cli.inputs import load_distribution, parse_targets
    from tensorbn.formats.files import STANDARD, open_output

    network = load_distribution(model)
    reading = RowOptions(encoding, separator, ignore or (), unknown)
    cases = parse_given(network, rows, evidence, reading, counted).whole()
    found = tbn.plan(network, cases, parse_targets(network, targets, query), memory=memory)
    with open_output(STANDARD) as stream:
        stream.write(f"{printable(found.describe() if whole else repr(found))}\n".encode())
