"""Hugin's NET language."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from tensorbn.formats.files import decoded
from tensorbn.formats.models.builder import Builder
from tensorbn.formats.models.net_notes import block_attributes, potential_attributes, read_notes
from tensorbn.formats.models.net_syntax import Block, Source, flat, quoted
from tensorbn.formats.models.writing import check_names, rows_of, table_of
from tensorbn.model.diagram import Decision, Utility
from tensorbn.model.intervals import edge_text, edges_of
from tensorbn.model.labels import suggestion
from tensorbn.model.model import Model

_NODE = re.compile(
    r'(?:(discrete|continuous)\s++)?(node|decision|utility|function)\s++([^\s"()|]++)'
)
_IDENTIFIER = re.compile(r"(?!\d)\w+")
_STATE = re.compile(r"[^\r\0]+")
_POTENTIAL = re.compile(r'potential\s*+\(\s*+([^\s"()|]++)\s*+(?:\|([^"()|]*+))?\)')


def read_net(contents: bytes, name: str, encoding: str | None) -> Model:
    source = Source(decoded(contents, name, encoding), name)
    builder = Builder(name, source.line)
    decisions, potentials, blocks = set(), [], {}
    for block in source.blocks():
        if found := _POTENTIAL.fullmatch(block.head):
            potentials.append((block, found[1], (found[2] or "").split()))
        elif found := _NODE.fullmatch(block.head):
            category, kind, node = found.groups()
            if category == "continuous" or kind == "function":
                fault = f'Node "{node}" is a {"function" if kind == "function" else category} node,'
                raise source.error(block.start, f"{fault} which cannot be read.")
            states = None if kind == "utility" else _states(source, builder, block, node)
            builder.declare(block.start, node, states)
            blocks[node] = block
            if kind == "decision":
                decisions.add(node)
        elif block.head == "net":
            builder.home = read_notes(source, block)
        else:
            fault = 'expected "node NAME", "decision NAME", "utility NAME" or "potential (NAME | '
            raise source.error(block.start, f'{fault}PARENTS)", not "{source.shown(block.head)}".')

    for block, node, parents in potentials:
        if node in decisions:  # Its data, if any, are a policy to start from.
            builder.define(block.start, Decision, node, builder.states[node], parents)
        else:
            _define(builder, block, node, parents)
    model = builder.model()
    for block, node, _ in potentials:
        if block.attributes.keys() - {"data"} or blocks[node].attributes.keys() != {"states"}:
            builder.notes[node] = read_notes(source, blocks[node], block, model[node])
    return builder.annotated(model)


def _states(source: Source, builder: Builder, block: Block, node: str) -> Sequence[str]:
    """The labels. Hugin leaves them blank where a node's subtype names the states."""
    labels, subtype, values = (
        source.words(block.attributes[key].text) if key in block.attributes else []
        for key in ("states", "subtype", "state_values")
    )
    edges = values if subtype == ["interval"] else []
    if edges:
        values = [f"{low} - {high}" for low, high in pairwise(edges)]
    elif subtype == ["boolean"]:
        values = ["false", "true"]
    labels = labels or values
    if len(values) != len(labels):
        values = list(map(str, range(len(labels))))
    labels = [label if label.strip() else own for label, own in zip(labels, values, strict=True)]
    return builder.intervals(block.start, node, edges, labels) if edges else labels


def _define(builder: Builder, block: Block, node: str, parents: list[str]) -> None:
    shape, size = builder.shape(block.start, node, parents), len(builder.states[node])
    if data := block.attributes.get("data"):
        values = builder.numbers(data.start, node, flat(data.text), shape)
    elif misspelt := [key for key in block.attributes if suggestion(key, ["data"])]:
        raise builder.error(block.start, f'Node "{node}" has "{misspelt[0]}", but no "data".')
    else:
        values = np.full(shape, float(size > 0))
    # A row that nobody has filled in is all ones, and such a utility all zeros.
    unfilled = (values == 1).all(-1) if size else ~values.any()
    model = block.attributes.get("model_data")
    if model and flat(model.text).strip() and size != 1 and unfilled.any():
        fault = f'Node "{node}" is given by expressions ("model_data"), which cannot be read. '
        raise builder.error(model.start, f"{fault}Have Hugin generate its table and save that.")
    if size:
        values[unfilled] = 1 / size
    builder.define_table(data.start if data else block.start, node, parents, values)


def write_net(model: Model) -> Iterator[str]:
    rule = "NET's names are letters, digits and _, not led by a digit, and its states are text"
    yield from ["net\n{\n", *block_attributes(model.structure.home), "}\n"]
    for node in model.nodes:
        check_names(node, _IDENTIFIER, _STATE, rule)
        kind = {Decision: "decision", Utility: "utility"}.get(type(node), "node")
        yield f"{kind} {node.name}\n{{\n"
        if node.states:
            yield f"  states = ({' '.join(map(quoted, node.states))});\n"
        if edges := edges_of(node.states):
            words = " ".join(map(edge_text, edges)).replace("inf", "infinity")
            yield f"  subtype = interval;\n  state_values = ({words});\n"
        yield from block_attributes(node.notes, node)
        yield "}\n"
    for node in model.nodes:
        given = f" | {' '.join(node.parents)}" if node.parents else ""
        yield f"potential ({node.name}{given})\n{{\n"
        if not isinstance(node, Decision):
            yield "  data =\n"
            yield from _nested(np.atleast_1d(table_of(node)))
        yield from potential_attributes(node)
        yield "}\n"


def _nested(values: np.ndarray) -> Iterator[str]:
    """A line for each row, with a pair of parentheses for each axis."""
    periods = np.cumprod(values.shape[-2::-1] if values.ndim > 1 else [], dtype=int).tolist()
    opened, last = values.ndim, values.size // values.shape[-1]
    for done, row in enumerate(rows_of(values), 1):
        closed = 1 + sum(done % period == 0 for period in periods)
        yield f"    {'(' * opened:>{values.ndim}}{row}{')' * closed}{';' * (done == last)}\n"
        opened = closed
