"""XDSL's ids, which start with a letter and hold only letters, digits and "_".

Any other name gets an id that is close to it. A property of the node holds the true name under
that id, so that it stays right if the states are reordered or renamed in GeNIe.
"""

import json
import re
import unicodedata
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from itertools import count

NAME, STATES = "tensorbn_name", "tensorbn_states"
"""The ids of the properties. Each holds a JSON object of names by id."""

_ID = re.compile(r"[A-Za-z]\w*", re.ASCII)
_SIGNS = str.maketrans({"<": "lt_", ">": "gt_", "+": "_plus"})


def is_foreign_id(text: str) -> bool:
    """Return whether a text is an id with letters beyond ASCII, as only newer GeNIes write them."""
    return not text.isascii() and bool(re.fullmatch(r"[^\W\d_]\w*", text))


def ids_for(names: Sequence[str], prefix: str, known: Container[str] = ()) -> dict[str, str]:
    """Return a distinct id for each name. `prefix` leads one that would start with no letter.

    A name that is `known` from an XDSL file may have letters of any script.
    """
    fit = {name for name in names if _ID.fullmatch(name) or (name in known and is_foreign_id(name))}
    taken = {name.lower() for name in fit}
    numbers, ids = count(2), {}
    for name in names:
        ids[name] = stem = name if name in fit else _nearest_id(name, prefix)
        while stem != name and ids[name].lower() in taken:
            ids[name] = f"{stem}_{next(numbers)}"
        taken.add(ids[name].lower())
    return ids


def _nearest_id(name: str, prefix: str) -> str:
    letters = unicodedata.normalize("NFKD", name.translate(_SIGNS)).encode("ascii", "ignore")
    stem = "_".join(re.findall("[A-Za-z0-9]+", letters.decode()))
    return stem if _ID.fullmatch(stem) else prefix + stem


def names_text(pairs: Iterable[tuple[str, str]]) -> str | None:
    """Return the property for these (name, id) pairs, or None if each name is its own id."""
    changed = {id_: name for name, id_ in pairs if id_ != name}
    return json.dumps(changed) if changed else None


def true_names(ids: Iterable[str], text: str | None) -> list[str]:
    """Return the name that a property gives each id, or else the id itself."""
    names = {}
    if text:
        with suppress(ValueError, AttributeError, RecursionError):
            names = {id_: name for id_, name in json.loads(text).items() if isinstance(name, str)}
    return [names.get(id_, id_) for id_ in ids]
