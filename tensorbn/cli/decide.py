"""`tensorbn decide`."""

from typing import Annotated

import typer

import tensorbn as tbn
from tensorbn.cli import options
from tensorbn.cli.terminal import note, show_frame, show_heading


def decide(
    model: options.Diagram,
    rows: options.Rows = None,
    evidence: options.Findings = None,
    do: options.Interventions = None,
    output: options.Output = None,
    policy: Annotated[
        str | None,
        typer.Option(metavar="DECISION", help="Give this decision's whole table, for one case."),
    ] = None,
    limited_memory: options.LimitedMemory = False,
    memory: options.Memory = None,
    time_limit: options.TimeLimit = None,
    ignore: options.Ignore = None,
    unknown: options.Unknown = "error",
    separator: options.Separator = None,
    encoding: options.Encoding = None,
    counted: options.Counted = None,
    verbatim: options.Verbatim = False,
) -> None:
    """The best choices in an influence diagram, and their expected utility.

    The strategy:    tensorbn decide oil.net
    Force a choice:  tensorbn decide oil.net -e Test=no
    One policy:      tensorbn decide oil.net --policy Drill -o drill.csv
    A whole file:    tensorbn decide oil.net sites.csv -o choices.csv
    """
    from tensorbn.cli import answers
    from tensorbn.cli.findings import intervened
    from tensorbn.cli.given import RowOptions, parse_given
    from tensorbn.cli.inputs import load_diagram, parse_decision
    from tensorbn.cli.rules import rules

    answers.check_output(output)
    diagram = intervened(load_diagram(model), do)
    reading = RowOptions(encoding, separator, ignore or (), unknown)
    given = parse_given(diagram, rows, evidence, reading, counted)
    if not given.single:
        options.refuse("it is for one case, not for ROWS", policy=policy)
    decision = policy and parse_decision(diagram, policy)
    optimal = True

    def solve(cases: tbn.Evidence) -> tbn.Solution:
        nonlocal optimal
        solution = tbn.solve(diagram, cases, limited_memory=limited_memory, memory=memory)
        optimal &= solution.optimal
        return solution

    def ask(cases: tbn.Evidence) -> answers.Answers:
        solution = solve(cases)
        choices = [(name, rules(found)) for name, found in solution.policies.items()]
        utility = "expected_utility", solution.expected_utility
        return answers.Answers([*choices, utility], solution.possible)

    if decision:
        frame = solve(given.whole()).policies[decision].to_frame()
        answers.write_frame(frame, output, verbatim=verbatim)
    elif given.single and answers.on_screen(output):
        solution = solve(given.whole())
        show_heading(f"Expected utility {solution.expected_utility:,.10g}")
        for name, found in solution.policies.items():
            show_heading(f"\n{name}")
            frame = found.to_frame()
            show_frame(frame[found.reach.ravel() > 0])
    else:
        # The size of a policy is known only once it is solved, so the parameters stand in for it.
        answers.write_answers(given, ask, diagram.parameters.size + 1, output, verbatim=verbatim)
    if not optimal:
        note("No single policy can improve this strategy, but a better one may exist.")
