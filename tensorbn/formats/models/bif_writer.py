"""Writing BIF, in the dialect of the bnlearn repository."""

import re
from collections.abc import Iterator
from itertools import product

from tensorbn.formats.models.builder import position_of
from tensorbn.formats.models.properties import note_texts, other_properties
from tensorbn.formats.models.writing import Unfit, check_names, edges_property, rows_of, table_of
from tensorbn.model.model import Model
from tensorbn.model.notes import Notes

_LINE = re.compile(r"[^\r\n\0]+")
_BARE = re.compile(r'(?:[^\s,|;(){}"/\\]|/(?![/*]))+')
_NETWORK_NAME = re.compile(r"(?!(?i:network|variable|probability))[A-Za-z]\w*", re.ASCII)
# Other readers look for BIF's marks and keywords even inside quotation marks.
_MISLEADING = re.compile(
    r"""[\x00-\x1f"\\;{}%/]|v(?=ariable)|p(?=robability|roperty)|n(?=etwork)|t(?=ype|able)| $"""
)
_PROPERTY = re.compile(r'(?:"(?:[^"\\\n\0]|\\.)*+"|[^;\0])*+')


def write_bif(model: Model) -> Iterator[str]:
    home = model.structure.home
    is_named = bool(_NETWORK_NAME.fullmatch(home.title))
    yield f"network {home.title if is_named else 'unknown'} {{\n"
    yield from [*_notes(home, title=not is_named), "}\n"]
    states = {}
    for node in model.nodes:
        check_names(node, _LINE, _LINE, "a name in BIF is one line of text")
        labels = states[node.name] = list(map(_word, node.states))
        yield f"variable {_word(node.name)} {{\n"
        yield f"  type discrete [ {len(labels)} ] {{ {', '.join(labels)} }};\n"
        if edges := edges_property(node):
            yield f"  property {edges};\n"
        yield from _notes(node.notes)
        yield "}\n"
    for node in model.nodes:
        rows = rows_of(table_of(node), ", ")
        if node.parents:
            yield f"probability ( {_word(node.name)} | {', '.join(map(_word, node.parents))} ) {{\n"
            for given, row in zip(
                product(*map(states.__getitem__, node.parents)), rows, strict=True
            ):
                yield f"  ({', '.join(given)}) {row};\n"
        else:
            yield f"probability ( {_word(node.name)} ) {{\n  table {next(rows)};\n"
        yield from map(_property, other_properties(node.notes, "bif", of_table=True))
        yield "}\n"


def _notes(notes: Notes, *, title: bool = True) -> Iterator[str]:
    as_written = notes.extras.get("bif", {}).get("spelling", {}).get("position", "")
    for text in note_texts(notes, title=title):
        key, _, value = text.partition(" = ")
        if key == "position":
            same = position_of(as_written.strip('"').partition("=")[2]) == notes.position
            yield _property(as_written if same else text)
        else:
            coded = _MISLEADING.sub(lambda found: f"%{ord(found[0]):02X}", value)
            yield _property(f'{key} = "{coded}"')
    yield from map(_property, other_properties(notes, "bif"))


def _property(text: str) -> str:
    if not _PROPERTY.fullmatch(text):
        raise Unfit(f"The notes hold {text[:60]!r}, which is no property that BIF can hold.")
    return f"  property {text} ;\n"


def _word(name: str) -> str:
    return name if _BARE.fullmatch(name) else '"' + re.sub(r'(["\\])', r"\\\1", name) + '"'
