"""Reading BIF, the Interchange Format for Bayesian Networks: variables and their families."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from tensorbn.errors import ModelError
from tensorbn.formats.files import decoded
from tensorbn.formats.models.bif_syntax import Block, Source
from tensorbn.formats.models.bif_tables import RowNumbers, TableReader
from tensorbn.formats.models.builder import Builder
from tensorbn.formats.models.properties import read_properties
from tensorbn.formats.models.writing import EDGES
from tensorbn.model.network import Network
from tensorbn.model.notes import Notes

_TYPE = re.compile(
    r"(?:^|;)\s*+type\s++(\w++)\s*+(?:\[\s*+(\d{1,18})\s*+\]\s*+)?(?:\{([^{}]*+)\})?", re.IGNORECASE
)
_KEY_AND_TEXT = re.compile(r'(\w++)\s*+=\s*+"([^"]*+)"')


def read_bif(contents: bytes, name: str, encoding: str | None) -> Network:
    source = Source(decoded(contents, name, encoding), name)
    builder = Builder(name, source.line)
    blocks, properties = list(source.blocks()), {}
    for block in blocks:
        if block.keyword == "network":
            title = " ".join(source.phrases(block.head, ";"))
            builder.home = _notes(source.properties(block)).over(
                Notes(title * (title != "unknown"))
            )
        elif block.keyword == "variable":
            variable = " ".join(source.phrases(block.head, ";"))
            states: Sequence[str] = _states(source, block, variable)
            properties[variable] = source.properties(block)
            if edges := EDGES.search(";".join(properties[variable])):
                states = builder.intervals(block.start, variable, edges[1].split(), states)
            builder.declare(block.start, variable, states)
    if not builder.states:
        raise source.error(None, 'no "variable" block was found, so this is not a BIF network.')

    tables = _table_readers(source, builder, blocks)
    for variable, own in properties.items():
        if (of_table := source.properties(tables[variable].block)) or own:
            builder.notes[variable] = _notes(own, of_table)
    try:
        return builder.annotated(Network([tables[variable].read() for variable in builder.states]))
    except ModelError as error:
        for table in tables.values():
            table.check()  # Finds the line, where the fault is in the numbers.
        raise source.error(None, error) from None


def _notes(properties: list[str], of_table: Sequence[str] = ()) -> Notes:
    return read_properties("bif", ((own, _plain(own)) for own in properties), of_table)


def _plain(written: str) -> str:
    """Return a property without quotes. In `key = "value"`, "%" begins a character's code."""
    if found := _KEY_AND_TEXT.fullmatch(written):
        return f"{found[1]} = {unquote(found[2], errors='surrogateescape')}"
    return written.strip('"')


def _states(source: Source, block: Block, variable: str) -> list[str]:
    found = _TYPE.search(block.body)
    if found and found[1].lower() != "discrete":
        fault = f'Node "{variable}" is {found[1]}, but only discrete variables can be read.'
        raise source.error(block.body_start + found.start(1), fault)
    if not found or found[3] is None:
        fault = f'Node "{variable}" needs its states, as in "type discrete [2] {{ no, yes }};".'
        raise source.error(block.start, fault)
    position = block.body_start + found.start(1)
    if '"' in block.head or '"' in found[3]:
        where = block.start if '"' in block.head else position
        raise source.error(where, "a quotation mark is never closed.")
    states = source.words(found[3])
    if found[2] and len(states) != int(found[2]):
        if "," in found[3]:
            states = source.phrases(found[3])
        if len(states) != int(found[2]):
            fault = f'Node "{variable}" declares {int(found[2]):,} states, but lists {len(states)}.'
            raise source.error(position, fault)
    return states


def _family(source: Source, block: Block, states: dict[str, tuple[str, ...]]) -> list[str]:
    """The names in `( child | parents )`."""
    inner = block.head[1:-1]
    if not block.head.endswith(")") or not (names := source.words(inner)):
        fault = f'expected "( child | parents )", not "{source.shown(block.head)}".'
        raise source.error(block.start, fault)
    phrases = source.phrases(inner, ",|")
    return phrases if all(name in states for name in phrases) else names


def _table_readers(source: Source, builder: Builder, blocks: list[Block]) -> dict[str, TableReader]:
    """A reader for each variable's block, once it is known that all the tables fit."""
    tables: dict[str, TableReader] = {}
    known: RowNumbers = {}
    for block in blocks:
        if block.keyword == "probability":
            child, *parents = _family(source, block, builder.states)
            if child in tables:
                raise builder.twice(block.start, tables[child].block.start, child, "defined")
            builder.shape(block.start, child, parents)
            tables[child] = TableReader(source, block, child, parents, builder.states, known)
    builder.check_complete(tables)
    return tables
