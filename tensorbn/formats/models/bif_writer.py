"""Writing BIF, in the dialect of the bnlearn repository."""

import re
from collections.abc import Iterator
from itertools import product

from tensorbn.formats.models.writing import check_names, edges_property, rows_of, table_of
from tensorbn.model.model import Model

_LINE = re.compile(r"[^\r\n\0]+")
_BARE = re.compile(r'(?:[^\s,|;(){}"/\\]|/(?![/*]))+')


def write_bif(model: Model) -> Iterator[str]:
    yield "network unknown {\n}\n"
    states = {}
    for node in model.nodes:
        check_names(node, _LINE, _LINE, "a name in BIF is one line of text")
        labels = states[node.name] = list(map(_word, node.states))
        yield f"variable {_word(node.name)} {{\n"
        yield f"  type discrete [ {len(labels)} ] {{ {', '.join(labels)} }};\n"
        if edges := edges_property(node):
            yield f"  property {edges};\n"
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
        yield "}\n"


def _word(name: str) -> str:
    return name if _BARE.fullmatch(name) else '"' + re.sub(r'(["\\])', r"\\\1", name) + '"'
