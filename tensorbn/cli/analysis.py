"""`tensorbn explain` and `tensorbn sensitivity`."""

from typing import Annotated, Any

import typer

import tensorbn as tbn
from tensorbn.cli import options

Output = Annotated[
    str | None,
    typer.Option(
        "--output", "-o", metavar="OUT", help="A table to write, such as out.csv, or a .svg file."
    ),
]


def explain(
    model: options.Model,
    target: Annotated[
        str,
        typer.Option(
            "--target",
            "-t",
            metavar="VAR[=STATE]",
            help="What to explain. The state is by default the most probable.",
        ),
    ],
    evidence: options.Findings = None,
    do: options.Interventions = None,
    output: Output = None,
    memory: options.Memory = None,
    time_limit: options.TimeLimit = None,
    verbatim: options.Verbatim = False,
) -> None:
    """What each finding does: the posterior without it, and its weight of evidence in bits.

    A table:    tensorbn explain asia -t lung=yes -e smoke=yes -e xray=yes
    A picture:  tensorbn explain asia -t lung=yes -e smoke=yes -e xray=yes -o why.svg
    """
    from tensorbn.cli.answers import check_output, write_frame
    from tensorbn.cli.findings import intervened, parse_case, parse_event
    from tensorbn.cli.inputs import find_name, load_distribution
    from tensorbn.cli.terminal import note

    kind = check_output(output, ".svg")
    network = intervened(load_distribution(model), do)
    goal: Any = find_name(network.names, target)
    if goal is None:
        goal = parse_event(network.structure, target) if "=" in target else target
    found = tbn.explain(network, goal, parse_case(network.structure, evidence), memory=memory)
    note(found.summary())
    if output and kind == ".svg":
        tbn.draw(found).save(output)
    else:
        write_frame(found.to_frame().reset_index(), output, verbatim=verbatim)


def sensitivity(
    model: options.Model,
    target: Annotated[
        str | None,
        typer.Option(
            "--target",
            "-t",
            metavar="VAR=STATE",
            help="The posterior to watch. An influence diagram takes none.",
        ),
    ] = None,
    evidence: options.Findings = None,
    do: options.Interventions = None,
    top: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Keep only the N steepest numbers.")
    ] = None,
    limited_memory: options.LimitedMemory = False,
    output: Output = None,
    memory: options.Memory = None,
    time_limit: options.TimeLimit = None,
    verbatim: options.Verbatim = False,
) -> None:
    """How a posterior, or a diagram's expected utility, moves with each number of the model.

    A table:    tensorbn sensitivity asia -t lung=yes -e xray=yes --top 10
    A tornado:  tensorbn sensitivity asia -t lung=yes -e xray=yes -o tornado.svg
    """
    from tensorbn.cli.answers import check_output, write_frame
    from tensorbn.cli.findings import intervened, parse_case, parse_event
    from tensorbn.cli.inputs import load_model
    from tensorbn.cli.terminal import note

    kind = check_output(output, ".svg")
    loaded: Any = intervened(load_model(model), do)
    if isinstance(loaded, tbn.InfluenceDiagram):
        options.refuse("A diagram's answer is its expected utility", target=target)
    elif target is None:
        raise typer.BadParameter("A network needs one, as in lung=yes.", param_hint="--target")
    goal = parse_event(loaded.structure, target) if target else None
    case = parse_case(loaded.structure, evidence)
    found = tbn.sensitivity(loaded, goal, case, limited_memory=limited_memory, memory=memory)
    note(f"{found.attrs['target']} is {found.attrs['answer']:.6g}.")
    if output and kind == ".svg":
        tbn.draw(found.iloc[:top]).save(output)
    else:
        write_frame(found.iloc[:top], output, verbatim=verbatim)
