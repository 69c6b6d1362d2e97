"""Writing XDSL."""

import re
from collections.abc import Iterator
from xml.sax.saxutils import quoteattr

import networkx as nx
import numpy as np

from tensorbn.formats.models.writing import check_names, joined, rows_of, table_of
from tensorbn.formats.models.xdsl import POSITION
from tensorbn.formats.models.xdsl_gates import KIND, RISING, is_noisymax, strengths_of
from tensorbn.formats.models.xml_tree import DECLARATION, NOT_XML, tagged
from tensorbn.model.diagram import Decision, Utility
from tensorbn.model.gates.gate import Gate
from tensorbn.model.model import Model
from tensorbn.model.node import Node

_NAME = re.compile(rf"[^\s{NOT_XML}]+")
_STATE = re.compile(rf"[^{NOT_XML}]+")


def write_xdsl(model: Model) -> Iterator[str]:
    nodes = model.nodes
    gates = {node.name for node in nodes if is_noisymax(node)}
    steps = {n.name: -1 if n.name in gates and type(n).__name__ in RISING else 1 for n in nodes}
    # SMILE wants parents before their children.
    order = list(nx.lexicographical_topological_sort(model.structure.graph))
    moved = order != sorted(order)
    yield f'{DECLARATION}<smile version="1.0" id="Network">\n  <nodes>\n'
    for position in order:
        node = nodes[position]
        check_names(node, _NAME, _STATE, "XML has no control characters, and XDSL's ids no spaces")
        tag = {Decision: "decision", Utility: "utility"}.get(type(node), "cpt")
        tag = "noisymax" if node.name in gates else tag
        yield f"    <{tag} id={quoteattr(node.name)}>\n"
        for state in node.states[:: steps[node.name]]:
            yield f"      <state id={quoteattr(state)} />\n"
        if node.parents:
            yield f"      {tagged('parents', ' '.join(node.parents))}\n"
        if isinstance(node, Gate) and node.name in gates:
            yield from _gate(node, steps)
        elif tag != "decision":
            yield from _table(node, steps)
        if moved:
            yield f'      <property id="{POSITION}">{position}</property>\n'
        yield f"    </{tag}>\n"
    yield '  </nodes>\n  <extensions>\n    <genie version="1.0" app="tensorbn" name="Network">\n'
    for at, position in enumerate(order):
        name, x, y = nodes[position].name, 20 + 140 * (at % 8), 20 + 80 * (at // 8)
        yield f"      <node id={quoteattr(name)}>{tagged('name', name)}"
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


def _gate(gate: Gate, steps: dict[str, int]) -> Iterator[str]:
    step, rows, strengths = steps[gate.name], [], []
    for parent, given in gate.causes.items():
        block = np.asarray(given)[:: steps[parent], ::step]
        order = strengths_of(block)
        rows.append(block[order])
        strengths += order
    yield f"      <strengths>{' '.join(map(str, strengths))}</strengths>\n"
    yield from _numbers("parameters", np.vstack([*rows, gate.leak[::step]]))
    yield f'      <property id="{KIND}">{type(gate).__name__}</property>\n'
