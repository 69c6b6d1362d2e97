"""Writing XDSL."""

import re
from collections.abc import Iterator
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
from tensorbn.formats.models.xdsl_ids import NAME, STATES, ids_for, names_text
from tensorbn.formats.models.xml_tree import DECLARATION, NOT_XML, tagged
from tensorbn.model.diagram import Decision, Utility
from tensorbn.model.gates.noisy import OrderedGate
from tensorbn.model.intervals import edge_text, edges_of
from tensorbn.model.model import Model
from tensorbn.model.node import Node

_TEXT = re.compile(rf"[^{NOT_XML}]+")


def write_xdsl(model: Model) -> Iterator[str]:
    nodes, ids = model.nodes, ids_for(model.names, "Node")
    gates = {n.name: kind_of(n) for n in nodes if isinstance(n, OrderedGate) and is_noisymax(n)}
    steps = {node.name: -1 if is_reversed(gates.get(node.name)) else 1 for node in nodes}
    # SMILE wants parents before their children.
    order = list(nx.lexicographical_topological_sort(model.structure.graph))
    moved = order != sorted(order)
    yield f'{DECLARATION}<smile version="1.0" id="Network">\n  <nodes>\n'
    for position in order:
        node = nodes[position]
        check_names(node, _TEXT, _TEXT, "XML has no control characters")
        tag = {Decision: "decision", Utility: "utility"}.get(type(node), "cpt")
        tag = "noisymax" if node.name in gates else tag
        states = ids_for(node.states, "State")
        properties = {
            NAME: names_text([(node.name, ids[node.name])]),
            STATES: names_text(states.items()),
            POSITION: str(position) if moved else None,
        }
        yield f'    <{tag} id="{ids[node.name]}">\n'
        for state in node.states[:: steps[node.name]]:
            yield f'      <state id="{states[state]}" />\n'
        if edges := edges_of(node.states):
            yield f"      {tagged('intervals', ' '.join(map(edge_text, edges)))}\n"
        if node.parents:
            yield f"      {tagged('parents', ' '.join(ids[parent] for parent in node.parents))}\n"
        if isinstance(node, OrderedGate) and node.name in gates:
            yield from _gate(node, steps)
            properties |= {KIND: gates[node.name], ACTIVE: active_of(node)}
        elif tag != "decision":
            yield from _table(node, steps)
        for key, text in properties.items():
            if text:
                yield f'      <property id="{key}">{escape(text)}</property>\n'
        yield f"    </{tag}>\n"
    yield '  </nodes>\n  <extensions>\n    <genie version="1.0" app="tensorbn" name="Network">\n'
    for at, position in enumerate(order):
        name, x, y = nodes[position].name, 20 + 140 * (at % 8), 20 + 80 * (at // 8)
        yield f'      <node id="{ids[name]}">{tagged("name", name)}'
        yield '<interior color="ffffff" /><outline color="000000" />'
        yield '<font color="000000" name="Arial" size="8" />'
        yield f"<position>{x} {y} {x + 100} {y + 40}</position></node>\n"
    yield "    </genie>\n  </extensions>\n</smile>\n"


def _numbers(tag: str, values: np.ndarray) -> Iterator[str]:
    yield f"      <{tag}>"
    yield from joined(" ", rows_of(values))
    yield f"</{tag}>\n"


def _table(node: Node, steps: dict[str, int]) -> Iterator[str]:
    axes = tuple(axis for axis, parent in enumerate(node.parents) if steps[parent] < 0)
    return _numbers("probabilities" if node.states else "utilities", np.flip(table_of(node), axes))


def _gate(gate: OrderedGate, steps: dict[str, int]) -> Iterator[str]:
    step, rows, strengths = steps[gate.name], [], []
    for parent, given in gate.causes.items():
        block = np.asarray(given)[:: steps[parent], ::step]
        order = strengths_of(block)
        rows.append(block[order])
        strengths += order
    yield f"      <strengths>{' '.join(map(str, strengths))}</strengths>\n"
    yield from _numbers("parameters", np.vstack([*rows, gate.leak[::step]]))
