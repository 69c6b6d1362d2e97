"""What a model says that a format cannot hold."""

from collections.abc import Collection

from tensorbn.model.model import Model

NOTES = {
    "title": "titles",
    "comment": "comments",
    "position": "positions",
    "submodel": "submodels",
    "state_titles": "the titles of states",
    "finding": "saved findings",
}
"""By field of `Notes`, what messages call it."""

_EXTRAS = {
    "appearance": "colours, fonts and sizes",
    "canvas": "text boxes and other things on the canvas",
    "deterministic": "which nodes are deterministic",
    "experience": "experience counts",
    "expressions": "expressions",
    "levels": "the numbers that states stand for",
    "mau": "MAU nodes (their weights are in the utilities)",
    "properties": "user properties",
    "roles": "diagnostic roles",
    "sections": "cases, costs and properties of the network",
    "settings": "program settings",
    "states": "properties of states",
}
"""By topic of `Notes.extras`. Any other topic only helps to write the same file again."""


def left_out(model: Model, holds: Collection[str], dialect: str) -> list[str]:
    """Return what is lost in a format that `holds` these notes, and the extras of one dialect."""
    notes = [model.structure.home, *model.structure.notes]
    fields = [field for field in NOTES if field not in holds]
    topics = {
        topic
        for own in notes
        for kind, said in own.extras.items()
        if kind != dialect
        for topic in said
    }
    return [
        *(NOTES[field] for field in fields if any(getattr(own, field) for own in notes)),
        *(phrase for topic, phrase in _EXTRAS.items() if topic in topics),
    ]
