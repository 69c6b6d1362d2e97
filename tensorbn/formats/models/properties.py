"""Notes as the properties of BIF and XMLBIF, which are free texts such as "position = (1, 2)"."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from tensorbn.formats.models.builder import extras_of, position_of
from tensorbn.formats.models.writing import EDGES
from tensorbn.model.intervals import edge_text
from tensorbn.model.notes import Notes

_NOTE = re.compile(r"\s*+(title|comment|position) ?= ?(.*)", re.DOTALL)


def read_properties(
    dialect: str, properties: Iterable[tuple[str, str]], of_table: Iterable[str] = ()
) -> Notes:
    """Return the notes in properties, each as it is written and as it reads.

    `of_table` are those that stood beside the node's numbers.
    """
    fields: dict[str, Any] = {}
    others: dict[str, str] = {}
    spelling: dict[str, str] = {}
    for written, text in properties:
        found, value = _NOTE.match(text), None
        if found and found[1] not in fields:
            value = position_of(found[2]) if found[1] == "position" else found[2]
        if found and value:
            fields[found[1]] = value
            if dialect == "bif" and found[1] == "position" and written.startswith('"'):
                spelling["position"] = written  # JavaBayes wants it so, and aGrUM does not.
        elif text.strip() and not EDGES.search(text):
            others[str(len(others))] = written
    others |= {f"table {at}": written for at, written in enumerate(of_table) if written.strip()}
    return Notes(**fields, extras=extras_of(dialect, properties=others, spelling=spelling))


def note_texts(notes: Notes, *, title: bool = True) -> Iterator[str]:
    """Return the properties that `read_properties` reads as these notes."""
    if notes.title and title:
        yield f"title = {notes.title}"
    if notes.comment:
        yield f"comment = {notes.comment}"
    if notes.position:
        yield f"position = ({', '.join(map(edge_text, notes.position))})"


def other_properties(notes: Notes, dialect: str, *, of_table: bool = False) -> list[str]:
    """Return the properties that were no notes, as they were written."""
    others = notes.extras.get(dialect, {}).get("properties", {})
    return [text for key, text in others.items() if key.startswith("table") == of_table]
