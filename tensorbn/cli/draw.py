"""`tensorbn draw`."""

import sys
from typing import Annotated, Any

import typer

import tensorbn as tbn
from tensorbn.cli import options
from tensorbn.display.theme import Theme


def draw(
    model: options.Model,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="OUT", help="The .svg file to write."),
    ] = None,
    evidence: options.Findings = None,
    do: options.Interventions = None,
    targets: Annotated[
        list[str] | None,
        typer.Option("--target", "-t", metavar="VAR", help="A node to show bars in. Repeatable."),
    ] = None,
    bars: Annotated[
        bool | None,
        typer.Option(
            help="Show posteriors. By default, only with -e, -t or --do.", show_default=False
        ),
    ] = None,
    around: Annotated[
        list[str] | None,
        typer.Option(metavar="VAR", help="Draw only this node and its neighbours. Repeatable."),
    ] = None,
    depth: Annotated[int, typer.Option(min=0, help="How many arcs --around reaches.")] = 1,
    tree: Annotated[bool, typer.Option("--tree", help="Draw the query's junction tree.")] = False,
    notes: Annotated[bool, typer.Option(help="Use the titles and positions in MODEL.")] = True,
    theme: Annotated[Theme, typer.Option(help="auto follows the viewer's theme.")] = "auto",
    memory: options.Memory = None,
) -> None:
    """Draw a model as SVG.

    The graph:        tensorbn draw asia -o asia.svg
    With posteriors:  tensorbn draw asia -e xray=yes -e dysp=yes -o asia.svg
    A part:           tensorbn draw alarm.bif --around HR --depth 2 --bars -o heart.svg
    """
    if output is None and sys.stdout.isatty():
        raise typer.BadParameter("A terminal cannot show SVG. Name a file.", param_hint="--output")
    if tree:
        options.refuse("A junction tree is drawn whole and without bars", around=around, bars=bars)

    from tensorbn.cli.findings import intervened, parse_case
    from tensorbn.cli.inputs import load_distribution, load_model, parse_names, parse_targets
    from tensorbn.formats.files import STANDARD

    found: Any = intervened(load_distribution(model) if tree else load_model(model), do)
    case = parse_case(found.structure, evidence)
    names = parse_targets(found, targets) if targets else None
    if tree:
        picture = tbn.draw(tbn.plan(found, case, names, memory=memory), theme=theme)
    else:
        result: Any = None
        if bool(evidence or targets or do) if bars is None else bars:
            if isinstance(found, tbn.InfluenceDiagram):
                result = tbn.solve(found, case, memory=memory)
            if names or result is None:
                network = found if result is None else result.network
                result = tbn.posterior(network, case, names, memory=memory)
        centres = parse_names(found.structure.index, around) or None
        picture = tbn.draw(
            found, result, case, around=centres, depth=depth, notes=notes, theme=theme
        )
    picture.save(output or STANDARD)
