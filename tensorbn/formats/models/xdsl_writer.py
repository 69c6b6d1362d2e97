"""Writing XDSL."""

import re
from collections.abc import Iterator, Mapping
from xml.etree.ElementTree import Element, SubElement
from xml.sax.saxutils import escape

import networkx as nx
import numpy as np

from tensorbn.formats.models.writing import check_names, joined, rows_of, table_of
from tensorbn.formats.models.xdsl import POSITION
from tensorbn.formats.models.xdsl_gates import (
    ACTIVE,
    KIND,
    active_of,
    is_noisymax,
    is_reversed,
    kind_of,
    strengths_of,
)
from tensorbn.formats.models.xdsl_ids import NAME, STATES, names_text
from tensorbn.formats.models.xdsl_layout import Names, genie, section, topic
from tensorbn.formats.models.xdsl_mau import restored
from tensorbn.formats.models.xdsl_notes import ROOT
from tensorbn.formats.models.xml_tree import (
    DECLARATION,
    NOT_XML,
    attributes_text,
    fragment,
    markup,
    tagged,
)
from tensorbn.model.diagram import Decision, Utility
from tensorbn.model.gates.noisy import NoisyMin, OrderedGate
from tensorbn.model.intervals import edge_text, edges_of, spelled
from tensorbn.model.model import Model
from tensorbn.model.node import Node
from tensorbn.model.table import Table

_TEXT = re.compile(rf"[^{NOT_XML}]+")


def write_xdsl(model: Model) -> Iterator[str]:
    nodes, home = model.nodes, model.structure.home
    maus = list(fragment(topic(home, "mau").get("markup", "")))
    names = Names(model, [mau.get("id", "") for mau in maus])
    maus, unweighted = restored(maus, [node for node in nodes if isinstance(node, Utility)], names)
    ids = names.ids
    gates = {n.name: kind_of(n) for n in nodes if isinstance(n, OrderedGate) and is_noisymax(n)}
    steps = {node.name: -1 if is_reversed(gates.get(node.name)) else 1 for node in nodes}
    # SMILE wants parents before their children.
    order = list(nx.lexicographical_topological_sort(model.structure.graph))
    moved = order != sorted(order)
    yield f"{DECLARATION}<smile{attributes_text({**ROOT, **topic(home, 'root')})}>\n"
    yield from section(model, names, "before")
    yield "  <nodes>\n"
    for position in order:
        node = nodes[position]
        check_names(node, _TEXT, _TEXT, "XML has no control characters")
        tag, states = "noisymax" if node.name in gates else _tag(node), names.states[node.name]
        if tag == "cpt" and _has_blank_ids(node):
            states = dict.fromkeys(states, "")
        properties = {
            NAME: names_text([(node.name, ids[node.name])]),
            STATES: names_text(pair for pair in states.items() if pair[1]),
            POSITION: str(position) if moved else None,
        }
        roles = {key: text for key, text in topic(node.notes, "roles").items() if key != "id"}
        yield f"    <{tag}{attributes_text({'id': ids[node.name], **roles})}>\n"
        for state in node.states[:: steps[node.name]]:
            yield f"      {_state(node, state, states[state])}\n"
        if edges := edges_of(node.states):
            yield f"      {tagged('intervals', ' '.join(map(edge_text, edges)))}\n"
        if node.parents:
            yield f"      {tagged('parents', ' '.join(ids[parent] for parent in node.parents))}\n"
        if isinstance(node, OrderedGate) and node.name in gates:
            yield from _gate(node, steps)
            if gates[node.name] != NoisyMin.__name__:  # That is what a <noisymax> means anyway.
                properties |= {KIND: gates[node.name], ACTIVE: active_of(node)}
        elif tag != "decision":
            values = unweighted[node.name] if node.name in unweighted else table_of(node)
            yield from _table(tag, node, values, steps, states)
        for own in fragment(topic(node.notes, "properties").get("markup", "")):
            yield f"      {markup(own)}\n"
        for key, text in properties.items():
            if text:
                yield f'      <property id="{key}">{escape(text)}</property>\n'
        yield f"    </{tag}>\n"
    for position, mau in enumerate(maus, len(nodes)):
        if moved:
            SubElement(mau, "property", id=POSITION).text = str(position)
        yield f"    {markup(mau)}\n"
    yield "  </nodes>\n"
    yield from section(model, names, "after")
    yield "  <extensions>\n"
    yield from genie(model, names, [nodes[position] for position in order])
    yield from section(model, names, "extensions")
    yield "  </extensions>\n</smile>\n"


def _tag(node: Node) -> str:
    if isinstance(node, Table) and topic(node.notes, "deterministic"):
        values = node.table()
        if ((values == 0) | (values == 1)).all():
            return "deterministic"
    return {Decision: "decision", Utility: "utility"}.get(type(node), "cpt")


def _has_blank_ids(node: Node) -> bool:
    """Return whether its file left the node's intervals unnamed, and they still are."""
    kept, edges = topic(node.notes, "states"), edges_of(node.states)
    unnamed = bool(edges and tuple(node.states) == spelled(edges))
    return unnamed and all(' id=""' in kept.get(state, "") for state in node.states)


def _state(node: Node, label: str, id_: str) -> str:
    if not (text := topic(node.notes, "states").get(label, "")) and not node.notes.state_titles:
        return f'<state id="{id_}" />'
    kept = fragment(text)
    state = kept[0] if len(kept) else Element("state")
    state.set("id", id_)
    if title := node.notes.state_titles.get(label):
        state.set("label", title)
    return markup(state)


def _numbers(tag: str, values: np.ndarray) -> Iterator[str]:
    yield f"      <{tag}>"
    yield from joined(" ", rows_of(values))
    yield f"</{tag}>\n"


def _table(
    tag: str, node: Node, values: np.ndarray, steps: dict[str, int], ids: Mapping[str, str]
) -> Iterator[str]:
    axes = tuple(axis for axis, parent in enumerate(node.parents) if steps[parent] < 0)
    values = np.flip(values, axes)
    if tag == "deterministic":
        results = (ids[node.states[code]] for code in values.argmax(-1).ravel().tolist())
        yield f"      {tagged('resultingstates', ' '.join(results))}\n"
    else:
        yield from _numbers("probabilities" if node.states else "utilities", values)


def _gate(gate: OrderedGate, steps: dict[str, int]) -> Iterator[str]:
    step, rows = steps[gate.name], []
    strengths: list[int] = []
    as_written = topic(gate.notes, "strengths").get("order", "").split()
    for parent, given in gate.causes.items():
        block = np.asarray(given)[:: steps[parent], ::step]
        order = strengths_of(block, as_written[len(strengths) : len(strengths) + len(block)])
        rows.append(block[order])
        strengths += order
    yield f"      <strengths>{' '.join(map(str, strengths))}</strengths>\n"
    yield from _numbers("parameters", np.vstack([*rows, gate.leak[::step]]))
