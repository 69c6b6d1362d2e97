"""Reading what an XDSL file says beyond its distribution. `xdsl_layout` writes it back.

What no other format understands is kept as markup, in the extras of the notes.
"""

from collections.abc import Iterator, Mapping, Sequence
from xml.etree.ElementTree import Element

from tensorbn.formats.models.builder import extras_of
from tensorbn.formats.models.xdsl_ids import is_foreign_id
from tensorbn.formats.models.xml_tree import markup, text_of
from tensorbn.model.intervals import edge_text
from tensorbn.model.notes import Notes

APP, UNTITLED = "tensorbn", "Network"
ROOT = {"version": "1.0", "id": UNTITLED}
LOOK = (
    '<interior color="ffffff" /><outline color="000000" />'
    '<font color="000000" name="Arial" size="8" />'
)
SIZE = (100, 40)
"""What tensorbn writes where the notes say nothing, and therefore does not read as notes."""

_NOTES = ("name", "position", "comment")
_DEFINITION = {
    *("state", "intervals", "parents", "probabilities", "resultingstates"),
    *("strengths", "parameters", "utilities"),
}


def slot(at: int, top: float = 0) -> tuple[float, float]:
    """Return the centre of a node that has no position: a place in a grid below `top`."""
    return 70 + 140 * (at % 8), top + 40 + 80 * (at // 8)


def is_own_property(element: Element) -> bool:
    return element.tag == "property" and element.get("id", "").startswith("tensorbn_")


class NotesReader:
    """The notes of a file's nodes, and of the whole. `ids` are those of the model's nodes."""

    def __init__(self, root: Element, ids: Mapping[str, str]) -> None:
        self._root, self._ids = root, ids
        self._genie = next(root.iterfind("extensions/genie"), Element("genie"))
        self._icons = dict(self._icons_in(self._genie, ""))
        self._unplaced = self._genie.get("app") == APP and all(
            _box(icon)[0] == slot(at) for at, (icon, _) in enumerate(self._icons.values())
        )
        self.home = self._home()
        self._is_named = self.home.extras.get("xdsl", {}).keys() & {"sections", "canvas", "mau"}
        """Whether other parts of the file may refer to a node by its id."""
        self._styles: dict[tuple[object, ...], str] = {}

    def _markup(self, element: Element) -> str:
        """Most icons have the same colours and fonts."""
        if len(element):
            return markup(element)
        if (key := (element.tag, element.text, *element.items())) not in self._styles:
            self._styles[key] = markup(element)
        return self._styles[key]

    def _icons_in(self, canvas: Element, name: str) -> Iterator[tuple[str, tuple[Element, str]]]:
        for child in canvas:
            if self._is_icon(child):
                yield child.attrib["id"], (child, name)
            elif child.tag == "submodel":
                yield from self._icons_in(child, child.get("id", ""))

    def _is_icon(self, element: Element) -> bool:
        return element.tag == "node" and element.get("id") in self._ids

    def _home(self) -> Notes:
        root, genie = self._root, self._genie
        sections, side = {"before": "", "after": "", "extensions": ""}, "before"
        for child in root:
            if child.tag == "nodes":
                side = "after"
            elif child.tag == "extensions":
                sections["extensions"] += "".join(markup(own) for own in child if own is not genie)
            elif child.tag != "dynamic":
                sections[side] += markup(child)
        canvas = (markup(own, self._is_icon) for own in genie if own.tag != "comment")
        maus = (markup(own, is_own_property) for own in root.iterfind("nodes/mau"))
        extras = extras_of(
            "xdsl",
            root={key: text for key, text in root.items() if ROOT.get(key) != text},
            genie={k: text for k, text in genie.items() if k not in ("version", "app", "name")},
            sections=sections,
            canvas={"markup": "".join(canvas)},
            mau={"markup": "".join(maus)},
        )
        title = genie.get("name", "")
        return Notes("" if title == UNTITLED else title, _text(genie, "comment"), extras=extras)

    def of(self, element: Element, labels: Sequence[str], **topics: dict[str, str]) -> Notes:
        """Return the notes of a node. `labels` are its states in order, `topics` more extras."""
        id_ = element.get("id", "")
        icon, submodel = self._icons.get(id_) or (Element("node"), "")
        titles, states = {}, {}
        for label, state in zip(labels, element.findall("state"), strict=False):
            if title := state.attrib.pop("label", ""):
                titles[label] = title
            name = state.get("id", "")
            if len(state.attrib) > 1 or len(state) or not name or is_foreign_id(name):
                states[label] = markup(state)
        position, size = _box(icon)
        look = "".join([self._markup(own) for own in icon if own.tag not in _NOTES])
        others = (own for own in element if own.tag not in _DEFINITION)
        extras = extras_of(
            "xdsl",
            id={"node": id_ if self._is_named or is_foreign_id(id_) else ""},
            roles={key: text for key, text in element.items() if key not in ("id", "dynamic")},
            states=states,
            properties={"markup": "".join(markup(own, is_own_property) for own in others)},
            appearance={
                "markup": "" if look == LOOK else look,
                "size": "" if size == SIZE else " ".join(map(edge_text, size)),
            },
            deterministic={"tag": element.tag if element.tag == "deterministic" else ""},
            **topics,
        )
        title = _text(icon, "name")
        return Notes(
            "" if title == self._ids[id_] else title,
            _text(icon, "comment"),
            None if self._unplaced else position,
            submodel,
            titles,
            extras=extras,
        )


def _text(parent: Element, tag: str) -> str:
    return "" if (child := parent.find(tag)) is None else text_of(child)


def _box(icon: Element) -> tuple[tuple[float, float] | None, tuple[float, float]]:
    """Return an icon's centre and its size."""
    try:
        left, top, right, bottom = map(float, icon.findtext("position", "").split())
    except ValueError:
        return None, SIZE
    if not abs(left) + abs(top) + abs(right) + abs(bottom) < 1e9:
        return None, SIZE
    return ((left + right) / 2, (top + bottom) / 2), (right - left, bottom - top)
