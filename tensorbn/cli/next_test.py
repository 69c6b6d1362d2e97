"""`tensorbn next-test`."""

from typing import Annotated

import typer

import tensorbn as tbn
from tensorbn.cli import options


def next_test(
    model: options.Model,
    target: Annotated[
        str, typer.Option("--target", "-t", metavar="VAR", help="The variable to find out about.")
    ],
    rows: options.Rows = None,
    tests: Annotated[
        list[str] | None,
        typer.Option(
            "--test", metavar="VAR", help="A test to weigh. Repeatable; all others by default."
        ),
    ] = None,
    evidence: options.Findings = None,
    do: options.Interventions = None,
    output: options.Output = None,
    memory: options.Memory = None,
    time_limit: options.TimeLimit = None,
    ignore: options.Ignore = None,
    unknown: options.Unknown = "error",
    separator: options.Separator = None,
    encoding: options.Encoding = None,
    verbatim: options.Verbatim = False,
) -> None:
    """Which variable to observe next: the bits that each would give about a target.

    One case:      tensorbn next-test asia -t lung -e smoke=yes --test xray,dysp
    A whole file:  tensorbn next-test asia rows.csv -t lung -o tests.csv
    """
    import numpy as np

    from tensorbn.cli.answers import check_output
    from tensorbn.cli.findings import intervened
    from tensorbn.cli.given import RowOptions, parse_given
    from tensorbn.cli.inputs import find_name, load_distribution, parse_targets
    from tensorbn.cli.ranking import write_ranking

    check_output(output)
    network = intervened(load_distribution(model), do)
    reading = RowOptions(encoding, separator, ignore or (), unknown)
    given = parse_given(network, rows, evidence, reading, None)
    goal = network[find_name(network.names, target) or target].name
    names = parse_targets(network, tests)
    if not tests:
        names = [name for name in names if name != goal and name not in given.case.codes]

    def bits(cases: tbn.Evidence) -> np.ndarray:
        found = tbn.information_gain(network, goal, names, cases, memory=memory)
        return found[names].to_numpy()

    write_ranking(given, names, bits, ("test", "bits"), output, verbatim=verbatim)
    given.note_observed([goal])
