"""`tensorbn value`."""

from typing import Annotated

import typer

import tensorbn as tbn
from tensorbn.cli import options


def value(
    model: options.Diagram,
    rows: options.Rows = None,
    before: Annotated[
        str | None,
        typer.Option(
            metavar="DECISION", help="The decision that would know more. By default, the first."
        ),
    ] = None,
    tests: Annotated[
        list[str] | None,
        typer.Option(
            "--test",
            metavar="VAR",
            help="A variable to weigh. Repeatable; by default, all that could be seen by then.",
        ),
    ] = None,
    evidence: options.Findings = None,
    do: options.Interventions = None,
    output: options.Output = None,
    limited_memory: options.LimitedMemory = False,
    memory: options.Memory = None,
    time_limit: options.TimeLimit = None,
    ignore: options.Ignore = None,
    unknown: options.Unknown = "error",
    separator: options.Separator = None,
    encoding: options.Encoding = None,
    verbatim: options.Verbatim = False,
) -> None:
    """The value of information: the expected utility gained by seeing a variable in time.

    Each variable:  tensorbn value oil.net --before Drill
    A whole file:   tensorbn value oil.net sites.csv --before Drill --test Oil -o worth.csv
    """
    import networkx as nx
    import numpy as np

    from tensorbn.cli.answers import check_output
    from tensorbn.cli.findings import intervened
    from tensorbn.cli.given import RowOptions, parse_given
    from tensorbn.cli.inputs import load_diagram, parse_decision, parse_targets
    from tensorbn.cli.ranking import write_ranking
    from tensorbn.cli.terminal import note

    check_output(output)
    diagram = intervened(load_diagram(model), do)
    structure = diagram.structure
    reading = RowOptions(encoding, separator, ignore or (), unknown)
    given = parse_given(diagram, rows, evidence, reading, None)
    in_order = [name for v in structure.order if (name := structure.names[v]) in diagram.decisions]
    if not in_order:
        raise tbn.ModelError(f"{model} has no decision, so no information has any value.")
    decision = parse_decision(diagram, before) if before else in_order[0]
    if not before and len(in_order) > 1:
        note(f'These are for the decision "{decision}". Choose another with --before.')
    names = parse_targets(diagram, tests)
    if not tests:
        later = nx.descendants(structure.graph, structure.variable(decision))
        known = {*diagram.decisions, *diagram[decision].parents, *given.case.codes}
        names = [name for name in names if name not in known and structure.index[name] not in later]

    def worth(cases: tbn.Evidence) -> np.ndarray:
        values = [
            tbn.value_of_information(
                diagram, name, decision, cases, limited_memory=limited_memory, memory=memory
            )
            for name in names
        ]
        return np.stack(values, -1)

    write_ranking(given, names, worth, ("test", "value"), output, verbatim=verbatim)
