"""A model's graph, with evidence and results in its nodes."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np

from tensorbn.advice import worded
from tensorbn.display.cards import Card, card_part
from tensorbn.display.layout import Link, check_size, graph_at
from tensorbn.display.outlook import outlook_fields
from tensorbn.display.parts import Part, box, noted, tooltip
from tensorbn.display.results import position, remarks, result_fields
from tensorbn.errors import ModelError
from tensorbn.evidence.encode import cases_of
from tensorbn.learn.structure.polytree import Polytree
from tensorbn.learn.structure.result import LearnedGraph
from tensorbn.model.diagram import Decision, Utility
from tensorbn.model.factor_graph import FactorGraph, Potential
from tensorbn.model.gates.gate import Gate
from tensorbn.model.labels import GAP, listing
from tensorbn.model.model import Model
from tensorbn.model.node import Family, Node
from tensorbn.model.notes import INTERVENED, NO_NOTES, Notes
from tensorbn.model.structure import Structure
from tensorbn.query.solve import Solution
from tensorbn.query.targets import ByTarget

_KINDS: dict[type, str] = {Decision: "decision", Utility: "utility"}
_SQUARE = 12


def model_part(
    thing: Model | LearnedGraph,
    result: ByTarget | Solution | None,
    evidence: Any,
    row: int | None,
    around: str | Iterable[str] | None,
    depth: int,
    use_notes: bool,
) -> Part:
    model = thing.network if isinstance(thing, LearnedGraph) else thing
    structure, directed = model.structure, not isinstance(model, FactorGraph)
    # In a factor graph, a variable's neighbours lie beyond a potential.
    shown = _near(structure, around, depth if directed else 2 * depth)
    arcs = [(p, child) for child in shown for p in structure.parents[child] if p in shown]
    part = worded('around="NAME"', "--around NAME")
    check_size(len(shown), len(arcs), f"Draw a part of it, with {part}.")
    known = _evidence_fields(structure, evidence, row)
    found: Mapping[str, dict[str, Any]]
    if isinstance(result, Solution):
        found, *said = outlook_fields(model, result, evidence, row)
    else:
        found, said = _checked(structure, result, row), remarks(result, row)
    parts, positions = [], []
    for variable in shown:
        family = structure.families[variable]
        cut = not all(v in shown for v in nx.all_neighbors(structure.graph, variable))
        _check_agreement(family, known.get(variable, {}), found.get(family.name, {}))
        fields = found.get(family.name, {}) | known.get(variable, {})
        notes = structure.notes[variable] if structure.notes else NO_NOTES
        notes = notes if use_notes else Notes(badge=notes.badge)
        if notes.badge == INTERVENED:
            fields = _setting(model.node(variable)) | fields
        parts.append(_node_part(family, notes, cut=cut, **fields))
        positions.append(None if notes.submodel else notes.position)  # Each has its own canvas.
    styles, legend = _learned_styles(thing) if isinstance(thing, LearnedGraph) else ({}, [])
    links = []
    for parent, child in arcs:
        informs = structure.families[child].kind is Decision
        style = styles.get((structure.names[parent], structure.names[child]), "dotted" * informs)
        links.append(Link(shown[parent], shown[child], style, directed and style != "dashed"))
    if len(shown) < len(structure.names):
        legend.append(f"{len(shown):,} of {len(structure.names):,} nodes.")
        legend.append("A second edge marks more neighbours.")
    return noted(graph_at(parts, links, positions, directed=directed), legend + said)


def _near(structure: Structure, around: str | Iterable[str] | None, depth: int) -> dict[int, int]:
    """By variable to show, its position in the picture."""
    shown: Collection[int] = range(len(structure.names))
    if around is not None:
        if not (centres := set(structure.variables(around))):
            raise ModelError("around names no node. Name some, or pass None for the whole model.")
        either_way = structure.graph.to_undirected(as_view=True)
        shown = sorted(nx.multi_source_dijkstra_path_length(either_way, centres, depth))
    return {variable: i for i, variable in enumerate(shown)}


def _setting(node: Node) -> dict[str, Any]:
    """The fields of the `Card` of a node that is set from outside."""
    values, fields = node.parameters, {"intervened": True}
    if isinstance(values, np.ndarray) and values.ndim == 1 and np.count_nonzero(values) == 1:
        return {**fields, "state": node.states[int(values.argmax())]}
    return fields


def _node_part(family: Family, notes: Notes, **fields: Any) -> Part:
    if family.kind is Potential:
        square = box(0, 0, _SQUARE, _SQUARE, "solid", 1)
        return Part(_SQUARE, _SQUARE, [tooltip(family.name), square])
    card = Card(family.name, _KINDS.get(family.kind, "chance"), states=family.states, **fields)
    kind = family.kind.__name__.removeprefix("Noisy") if issubclass(family.kind, Gate) else ""
    badge = (kind or notes.badge).upper()
    return card_part(replace(card, badge=badge, title=notes.title, comment=notes.comment))


def _checked(
    structure: Structure, result: ByTarget | None, row: int | None
) -> Mapping[str, dict[str, Any]]:
    if result is None:
        return {}
    for name, states in result.states.items():
        if (own := structure.families[structure.variable(name)].states) != states:
            raise ModelError(
                f'The result is of another model: its "{name}" has the states {listing(states)}, '
                f"not {listing(own)}."
            )
    return result_fields(result, row)


def _check_agreement(family: Family, known: dict[str, Any], found: dict[str, Any]) -> None:
    """Refuse a result in which an observed state is not certain. Both are fields of a `Card`."""
    if (state := known.get("state")) is None:
        return
    doubted = "chances" in found and found["chances"][family.states.index(state)] < 0.999
    if doubted or found.get("state", state) != state:
        raise ModelError(
            f'The result is for other evidence: it does not have "{family.name}" in its observed '
            f'state "{state}". Pass the evidence that gave the result.'
        )


def _evidence_fields(structure: Structure, evidence: Any, row: int | None) -> dict[int, dict]:
    """By observed variable, the fields of its `Card`."""
    cases = cases_of(structure, evidence)
    first = 0 if cases.single else position(row, cases.rows, "evidence")
    block = cases.read(first, first + 1).without_blanks()
    soft = [*block.likelihoods, *block.log_likelihoods]
    fields: dict[int, dict] = {variable: {"observed": True, "soft": True} for variable in soft}
    for variable, [code] in zip(block.variables, block.codes, strict=True):
        if code != GAP:
            fields[variable] = {
                "observed": True,
                "state": structure.families[variable].states[code],
            }
    return fields


def _learned_styles(found: LearnedGraph) -> tuple[dict[tuple[str, str], str], list[str]]:
    contested = found.contested if isinstance(found, Polytree) else ()
    styles = dict.fromkeys(found.undecided, "dashed") | dict.fromkeys(contested, "dotted")
    legend = ["Dashed: the data give no direction."] * bool(found.undecided)
    return styles, legend + ["Dotted: the direction is contested."] * bool(contested)
