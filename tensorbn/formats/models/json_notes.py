"""Notes as an object of the JSON format, which has a key for each field that says something."""

from typing import Any

from tensorbn.errors import ModelError
from tensorbn.model.labels import listing
from tensorbn.model.notes import NO_NOTES, Notes

_DEPTHS = {"title": 0, "comment": 0, "submodel": 0, "finding": 0, "badge": 0}
_DEPTHS |= {"state_titles": 1, "extras": 3}
"""By key: how many objects lie around its texts."""
_KEYS = (*_DEPTHS, "position")


def notes_entry(notes: Notes) -> dict[str, Any]:
    """Return `{"notes": ...}` to add to a record, or nothing if there are none."""
    said = {key: value for key, value in vars(notes).items() if value and key in _KEYS}
    return {"notes": said} if said else {}


def read_notes(record: dict[str, Any]) -> Notes:
    """Return the notes of a record, or raise `ModelError`."""
    if not isinstance(said := record.get("notes", {}), dict) or not set(said) <= set(_KEYS):
        raise ModelError(f'"notes" must be an object with some of the keys {listing(_KEYS)}.')
    for key, depth in _DEPTHS.items():
        if key in said and not _holds_texts(said[key], depth):
            raise ModelError(f'"{key}" must be {"an object, each value " * depth}a text.')
    return Notes(**said) if said else NO_NOTES


def _holds_texts(value: Any, depth: int) -> bool:
    if not depth:
        return isinstance(value, str)
    return isinstance(value, dict) and all(_holds_texts(v, depth - 1) for v in value.values())
