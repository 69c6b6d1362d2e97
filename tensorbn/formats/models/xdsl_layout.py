"""Writing a model's notes into XDSL, fitted to the nodes, states and arcs that it has now."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import count
from xml.etree.ElementTree import Element

from tensorbn.formats.models.builder import position_of
from tensorbn.formats.models.writing import leave_out
from tensorbn.formats.models.xdsl_ids import ids_for
from tensorbn.formats.models.xdsl_notes import APP, LOOK, SIZE, UNTITLED, slot
from tensorbn.formats.models.xml_tree import attributes_text, fragment, markup, tagged, text_of
from tensorbn.model.model import Model
from tensorbn.model.node import Node
from tensorbn.model.notes import Notes

_STYLE = ("interior", "outline", "font")


def topic(notes: Notes, name: str) -> Mapping[str, str]:
    """Return one topic of the extras that an XDSL file left in these notes."""
    return notes.extras.get("xdsl", {}).get(name, {})


class Names:
    """The ids that a model's nodes and states get, and those that they had in their file."""

    def __init__(self, model: Model, others: Sequence[str]) -> None:
        """`others` are the ids of the file's MAU nodes."""
        nodes = model.nodes
        had = {node.name: old for node in nodes if (old := topic(node.notes, "id").get("node"))}
        self.ids = ids_for(model.names, "Node", {*had.values()})
        self.states = {
            node.name: ids_for(node.states, "State", topic(node.notes, "states")) for node in nodes
        }
        self.by_old_id = {old: self.ids[name] for name, old in had.items()}
        taken = {id_.lower() for id_ in self.ids.values()}
        for old in others:
            options = (f"{old}_{number}" if number > 1 else old for number in count(1))
            self.by_old_id[old] = next(new for new in options if new.lower() not in taken)
            taken.add(self.by_old_id[old].lower())
        self.arcs = {(self.ids[parent], self.ids[child]) for parent, child in model.arcs}
        self._state_ids = {self.ids[name]: {*own.values()} for name, own in self.states.items()}

    def updated(self, parent: Element) -> Element:
        """Return the element with the new ids, and without what names a thing that is gone."""
        parent[:] = [self.updated(child) for child in parent if self._update(child)]
        return parent

    def _update(self, element: Element) -> bool:
        for key in ("node", "parent", "child", *["id"] * (element.tag == "node")):
            if (old := element.get(key)) is not None:
                if old not in self.by_old_id:
                    return False
                element.set(key, self.by_old_id[old])
        for parents in element.findall("parents"):
            new = [self.by_old_id.get(old, "") for old in text_of(parents).split()]
            if not all(new):
                leave_out(f'the costs of "{element.get("id")}", which depend on a removed node')
                return False
            parents.text = " ".join(new)
        node, state = element.get("node"), element.get("state")
        if node and state and state not in self._state_ids.get(node, ()):
            leave_out(f'the saved cases\' finding "{state}", which is no state of "{node}" now')
            return False
        arc = element.get("parent"), element.get("child")
        return None in arc or arc in self.arcs


def section(model: Model, names: Names, side: str) -> Iterator[str]:
    """Return what stood "before" or "after" the nodes, or among the "extensions"."""
    kept = fragment(topic(model.structure.home, "sections").get(side, ""))
    return (f"  {markup(own)}\n" for own in (kept if side == "extensions" else names.updated(kept)))


def genie(model: Model, names: Names, nodes: Sequence[Node]) -> Iterator[str]:
    """Return the <genie> element, with an icon for each of `nodes` in turn."""
    home = model.structure.home
    canvas = names.updated(fragment(topic(home, "canvas").get("markup", "")))
    submodels = {own.get("id"): own for own in canvas.iter("submodel")}
    top = max((node.position[1] + SIZE[1] for node in nodes if node.position), default=0)
    slots = (slot(at, top) for at in count())
    attributes = {"version": "1.0", "app": APP, "name": home.title or UNTITLED}
    yield f"    <genie{attributes_text({**topic(home, 'genie'), **attributes})}>\n"
    if home.comment:
        yield f"      {tagged('comment', home.comment)}\n"
    for node in nodes:
        icon = _icon(node, names, node.position or next(slots))
        if node.notes.submodel in submodels:
            submodels[node.notes.submodel].extend(fragment(icon))
        else:
            yield f"      {icon}\n"
    yield from (f"      {markup(own)}\n" for own in canvas)
    yield "    </genie>\n"


def _icon(node: Node, names: Names, centre: tuple[float, float]) -> str:
    appearance, states = topic(node.notes, "appearance"), {None, *names.states[node.name].values()}
    style, others = _look(appearance.get("markup", LOOK))
    wide, high = (position_of(appearance["size"]) if "size" in appearance else None) or SIZE
    left, top = round(centre[0] - wide / 2), round(centre[1] - high / 2)
    return (
        f'<node id="{names.ids[node.name]}">{tagged("name", node.title or node.name)}{style}'
        f"<position>{left} {top} {round(left + wide)} {round(top + high)}</position>"
        f"{tagged('comment', node.comment) if node.comment else ''}"
        f"{''.join(text for state, text in others if state in states)}</node>"
    )


@lru_cache(256)
def _look(text: str) -> tuple[str, list[tuple[str | None, str]]]:
    """Return what precedes an icon's position, and each other element with the state it is for."""
    elements = fragment(text)
    style = "".join(markup(own) for own in elements if own.tag in _STYLE)
    others = (own for own in elements if own.tag not in _STYLE)
    return style, [(own.get("id") if own.tag == "state" else None, markup(own)) for own in others]
