"""Notes as attributes of Hugin's NET language."""

import hashlib
import re
from collections.abc import Iterator, Mapping

from tensorbn.formats.models.builder import extras_of, position_of
from tensorbn.formats.models.net_syntax import Block, Source, flat, quoted
from tensorbn.formats.models.writing import Unfit, leave_out
from tensorbn.model.intervals import edges_of
from tensorbn.model.node import Node
from tensorbn.model.notes import Notes

_TEXTS = {"label": "title", "HR_Desc": "comment"}
_STATE_KEYS = re.compile(r"subtype|state_values|HR_State_\d+")
_ATTRIBUTE = re.compile(r'[^\s=;"%{}]++ = (?:[^"%;{}]|"(?:[^"\\]|\\.)*+")*+', re.DOTALL)
_IN_POTENTIAL = "potential "


def read_notes(
    source: Source, block: Block, potential: Block | None = None, node: Node | None = None
) -> Notes:
    """Return the notes of the "net" block, or of a node from its two blocks.

    An attribute that is true only of the node as it was read is kept with a fingerprint of that.
    """
    topics: dict[str, dict[str, str]] = {}
    texts, position = {}, None
    for key, (text, _) in block.attributes.items():
        if key in _TEXTS:
            texts[_TEXTS[key]] = "".join(source.words(text))
        elif key == "position" and node:
            position = position_of(text)
        elif node and _STATE_KEYS.fullmatch(key):
            if key.startswith("HR") or not edges_of(node.states):
                topics.setdefault("levels", {})[key] = source.verbatim(text)
        elif key != "states":
            topics.setdefault("properties" if node else "settings", {})[key] = source.verbatim(text)
    for key, (text, _) in potential.attributes.items() if potential and node else ():
        if key.startswith("model_") or key == "samples_per_interval":
            model = potential and potential.attributes.get("model_data")
            if model and flat(model.text).strip():
                topics.setdefault("expressions", {})[key] = source.verbatim(text)
        elif key in ("experience", "fading"):
            topics.setdefault("experience", {})[key] = source.verbatim(text)
        elif key != "data":
            topics.setdefault("properties", {})[_IN_POTENTIAL + key] = source.verbatim(text)
    if node:
        bound = topics.keys() & {"levels", "expressions", "experience"}
        topics["fingerprints"] = {topic: _fingerprint(node, topic) for topic in sorted(bound)}
    title, comment = texts.get("title", ""), texts.get("comment", "")
    return Notes(title, comment, position, extras=extras_of("net", **topics))


def _fingerprint(node: Node, topic: str) -> str:
    above = [tuple(states) for states in node.parent_states]
    facts = {
        "levels": [tuple(node.states)],
        "experience": [above],
        "expressions": [above, node.parents, tuple(node.states), node.parameters.tobytes()],
    }
    return hashlib.sha256(repr(facts[topic]).encode()).hexdigest()[:16]


def _still_true(node: Node, topic: str) -> Mapping[str, str]:
    """Hugin would compute a table from stale expressions, in place of the one that is written."""
    extras = node.notes.extras.get("net", {})
    if topic not in extras:
        return {}
    if extras.get("fingerprints", {}).get(topic) == _fingerprint(node, topic):
        return extras[topic]
    leave_out(f'the {topic} of "{node.name}", which has changed since it was read')
    return {}


def block_attributes(notes: Notes, node: Node | None = None) -> Iterator[str]:
    """Return the lines for the "net" block, or for a node's own."""
    said = {key: quoted(text) for key, field in _TEXTS.items() if (text := getattr(notes, field))}
    if notes.position:
        said["position"] = f"({round(notes.position[0])} {round(notes.position[1])})"
    others = notes.extras.get("net", {}).get("properties" if node else "settings", {})
    said |= {key: text for key, text in others.items() if not key.startswith(_IN_POTENTIAL)}
    return _lines({**said, **(_still_true(node, "levels") if node else {})})


def potential_attributes(node: Node) -> Iterator[str]:
    others = node.notes.extras.get("net", {}).get("properties", {})
    own = {
        k.removeprefix(_IN_POTENTIAL): v for k, v in others.items() if k.startswith(_IN_POTENTIAL)
    }
    return _lines({**_still_true(node, "expressions"), **_still_true(node, "experience"), **own})


def _lines(attributes: Mapping[str, str]) -> Iterator[str]:
    for key, text in attributes.items():
        if key in ("states", "data") or not _ATTRIBUTE.fullmatch(line := f"{key} = {text}"):
            raise Unfit(f"The notes hold {key!r}, which is no attribute that NET can hold.")
        yield f"  {line};\n"
