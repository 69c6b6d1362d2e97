"""Reading .dsc files, in the dialects of R's bnlearn and of GeNIe's export."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbn.formats.files import decoded
from tensorbn.formats.models.braces import Block, Source, Statement, flat
from tensorbn.formats.models.builder import Builder, extras_of, position_of
from tensorbn.model.model import Model
from tensorbn.model.notes import Notes

_NETWORK = re.compile(r"(?:belief\s++)?network\s++([^\s]++)\s*+")
_NODE = re.compile(r"node\s++(\S++)")
_PROBABILITY = re.compile(r"probability\s*+\(([^()|]*+)(?:\|([^()|]*+))?\)")
_TYPE = re.compile(
    r"type\s*+(?:[:=]|is\b)?\s*+discrete\s*+\[\s*+(\d{1,18})\s*+\]\s*+(?:[:=]|is|choice of)?"
)
_ATTRIBUTE = re.compile(r"(\w++)\s*+(?:[:=]|is\b)(.*)", re.DOTALL)
_POSITION = re.compile(r"[0-9]{1,18}")


def read_dsc(contents: bytes, name: str, encoding: str | None) -> Model:
    source = Source(decoded(contents, name, encoding), name)
    builder, file, tables = Builder(name, source.line), source.tree(), []
    for text, start in file.statements:
        if not _NETWORK.fullmatch(text):
            raise source.error(start, f'expected "node NAME {{", not "{source.shown(text)}".')
    for block in file.blocks:
        if named := _NETWORK.match(block.head):  # The first line has no block, and no ";".
            title = "".join(source.words(named[1]))
            builder.home = Notes("" if title == "unknown" else title)
            block = block._replace(head=block.head[named.end() :], start=block.start + named.end())
        if found := _NODE.fullmatch(block.head):
            _declare(source, builder, block, "".join(source.words(found[1])))
        elif (found := _PROBABILITY.fullmatch(block.head)) and len(source.words(found[1])) == 1:
            tables.append((block, source.words(found[1])[0], source.words(found[2] or "")))
        elif block.head not in ("", "properties"):
            fault = 'expected "node NAME" or "probability (NAME | PARENTS)", not '
            raise source.error(block.start, f'{fault}"{source.shown(block.head)}".')
    for block, node, parents in tables:
        shape = builder.shape(block.start, node, parents)
        builder.define_table(
            block.start, node, parents, _table(source, builder, block, node, shape)
        )
    return builder.model()


def _declare(source: Source, builder: Builder, block: Block, node: str) -> None:
    lists = [(found, own) for own in block.blocks if (found := _TYPE.fullmatch(own.head))]
    if len(lists) != 1:
        fault = (
            f'Node "{node}" needs its states once, as in type : discrete [2] = {{"no", "yes"}}; '
        )
        raise source.error(block.start, f"{fault}and no other type can be read.")
    [(declared, listed)] = lists
    states = [word for text, _ in listed.statements for word in source.words(text)]
    if len(states) != int(declared[1]):
        fault = f'Node "{node}" declares {int(declared[1]):,} states, but lists {len(states):,}.'
        raise source.error(listed.start, fault)
    builder.declare(
        block.start, node, [own if own.strip() else str(at) for at, own in enumerate(states)]
    )
    said = {own[1]: own[2] for text, _ in block.statements if (own := _ATTRIBUTE.match(text))}
    position = position_of(said.pop("position", ""))
    texts = {key: " ".join(source.words(text)) for key, text in said.items()}
    title, comment = texts.pop("name", ""), texts.pop("comment", "")
    extras = extras_of("dsc", properties=texts)
    builder.notes[node] = Notes("" if title == node else title, comment, position, extras=extras)


def _table(
    source: Source, builder: Builder, block: Block, node: str, shape: tuple[int, ...]
) -> np.ndarray:
    """Each row is `(i, j) : p, q;`, with the positions of its parents' states."""
    *sizes, width = shape
    count, rows, labels, default = math.prod(sizes), [], [], None
    for inner in block.blocks:
        raise source.error(inner.start, f'Node "{node}": a table cannot hold "{{".')
    for text, start in block.statements:
        label, _, numbers = text.rpartition(":")
        if label.strip() == "default":
            default = builder.numbers(start, node, flat(numbers), (width,))
            continue
        if not all(map(_POSITION.fullmatch, words := flat(label).split())):
            fault = f'Node "{node}": expected a row such as "(0, 1) : 0.2, 0.8;", not '
            raise source.error(start, f'{fault}"{source.shown(text)}", which cannot be read.')
        rows.append(Statement(flat(numbers), start))
        labels.append(list(map(int, words)))
    if len(rows) > count or (len(rows) < count and default is None):
        raise source.error(
            block.start, f'Node "{node}": expected {count:,} rows, not {len(rows):,}.'
        )
    # GeNIe writes only zeros as positions, and the rows in order. bnlearn's order is another.
    in_order = len(rows) == count and not any(map(any, labels))
    order = range(count) if in_order else _places(source, node, sizes, rows, labels)
    table: Any = np.empty((count, width))
    table[:] = 0 if default is None else default
    for at, (numbers, start) in zip(order, rows, strict=True):
        table[at] = builder.numbers(start, node, numbers, (width,))
    return table.reshape(shape)


def _places(
    source: Source,
    node: str,
    sizes: Sequence[int],
    rows: Sequence[Statement],
    labels: Sequence[list[int]],
) -> list[int]:
    places: dict[int, None] = {}
    for row, label in zip(rows, labels, strict=True):
        if len(label) != len(sizes) or any(map(int.__ge__, label, sizes)):
            fault = f'Node "{node}": this row needs a position from 0 for each parent, whose '
            raise source.error(row.start, f"{fault}numbers of states are {list(sizes)}.")
        place = 0
        for position, size in zip(label, sizes, strict=True):
            place = place * size + position
        if place in places:
            raise source.error(row.start, f'Node "{node}": the row {label} is given twice.')
        places[place] = None
    return list(places)
