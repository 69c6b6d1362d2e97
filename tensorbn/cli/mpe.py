"""`tensorbn mpe`."""

from typing import Annotated

import typer

import tensorbn as tbn
from tensorbn.cli import options
from tensorbn.cli.terminal import show_assignment


def mpe(
    model: options.Model,
    rows: options.Rows = None,
    evidence: options.Findings = None,
    do: options.Interventions = None,
    targets: Annotated[
        list[str] | None,
        typer.Option(
            "--target",
            "-t",
            metavar="VAR",
            help="A variable to explain, with the others summed out. Repeatable; all by default.",
        ),
    ] = None,
    query: options.Query = None,
    output: options.Output = None,
    memory: options.Memory = None,
    time_limit: options.TimeLimit = None,
    ignore: options.Ignore = None,
    unknown: options.Unknown = "error",
    separator: options.Separator = None,
    encoding: options.Encoding = None,
    counted: options.Counted = None,
    verbatim: options.Verbatim = False,
) -> None:
    """The most probable states of all variables together, or of some.

    One case:       tensorbn mpe asia -e xray=yes -e dysp=yes
    Marginal MAP:   tensorbn mpe asia -e xray=yes -t lung -t tub
    Fill in gaps:   tensorbn mpe asia rows.csv -o filled.csv
    UAI files:      tensorbn mpe grid.uai grid.evid -o grid.MAP
    With a query:   tensorbn mpe grid.uai grid.evid -q grid.query -o grid.MMAP
    """
    import numpy as np

    from tensorbn.cli import answers
    from tensorbn.cli.findings import intervened
    from tensorbn.cli.given import RowOptions, parse_given
    from tensorbn.cli.inputs import load_distribution, parse_targets
    from tensorbn.formats.models.uai_tasks import write_map, write_mmap

    kind = answers.check_output(output, ".MAP", ".MPE", ".MMAP")
    if kind in (".map", ".mpe"):
        reason = f"a {kind.upper()} file covers every variable, and a .MMAP file some"
        options.refuse(reason, target=targets, query=query)
    network = intervened(load_distribution(model), do)
    reading = RowOptions(encoding, separator, ignore or (), unknown)
    given = parse_given(network, rows, evidence, reading, counted)
    names = parse_targets(network, targets, query)

    def explain(cases: tbn.Evidence) -> tbn.Explanation:
        return tbn.marginal_map(network, names, cases, memory=memory)

    def ask(cases: tbn.Evidence) -> answers.Answers:
        best = explain(cases)
        labels = [(name, answers.Labelled(best.codes[name], best.states[name])) for name in names]
        return answers.Answers([*labels, ("log_prob", best.log_prob)], best.possible)

    if output and kind in (".map", ".mpe", ".mmap"):
        best = explain(given.whole())
        answers.require_possible(best.possible)
        codes = np.column_stack([best.codes[name] for name in names])
        if kind == ".mmap":
            write_mmap(output, network.structure.variables(names), codes)
        else:
            write_map(output, codes, kind[1:].upper())
    elif given.single and answers.on_screen(output):
        best = explain(given.whole())
        show_assignment(best, given.case.codes, best.log_prob)
    else:
        answers.write_answers(given, ask, len(names), output, verbatim=verbatim)
    given.note_observed(names if targets or query else ())
