"""XMLBIF, versions 0.2 and 0.3."""

import re
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from tensorbn.formats.models import open_psa
from tensorbn.formats.models.builder import Builder
from tensorbn.formats.models.properties import note_texts, other_properties, read_properties
from tensorbn.formats.models.writing import (
    EDGES,
    check_names,
    edges_property,
    joined,
    rows_of,
    table_of,
)
from tensorbn.formats.models.xml_tree import (
    DECLARATION,
    NOT_XML,
    Document,
    children,
    tagged,
    text_of,
)
from tensorbn.model.diagram import Decision, Utility
from tensorbn.model.model import Model
from tensorbn.model.notes import Notes

_OLD_DECLARATION = b'<?XML VERSION="1.0"?>'  # Version 0.2 has it. XML forbids it.
_PROLOG_BYTES = 2**14
_TEXT = re.compile(rf"(?!\s)[^{NOT_XML}]+(?<!\s)")
_CHANCE = ("nature", "chance", "discrete")


def read_xml(contents: bytes, name: str, encoding: str | None) -> Model:
    """Read XMLBIF, or a fault tree, whose files have the same extension."""
    if _OLD_DECLARATION in contents[:_PROLOG_BYTES]:
        contents = contents.replace(_OLD_DECLARATION, b"", 1)
    document = Document(contents, name, encoding, "BIF", open_psa.ROOT)
    if document.root.tag == open_psa.ROOT:
        return open_psa.read_open_psa(document)
    only, builder = document.only, Builder(name, document.line)
    network = only(document.root, "NETWORK")
    title = network.findtext("name", "").strip()
    builder.home = _notes(network).over(Notes(title * (title != "Network")))
    decisions, variables = {}, {}
    for element in network.findall("variable"):
        node = text_of(only(element, "NAME")).strip()
        kind = _kind(element)
        if kind not in (*_CHANCE, "decision", "utility"):
            fault = f'Node "{node}" is of the type "{kind}", but only discrete chance nodes, '
            raise builder.error(element, f"{fault}decisions and utilities can be read.")
        states: Sequence[str] = [text_of(s).strip() for s in children(element, "outcome", "value")]
        for own in element.findall("property"):
            if edges := EDGES.search(text_of(own)):
                states = builder.intervals(own, node, edges[1].split(), states)
        builder.declare(element, node, None if kind == "utility" else states)
        variables[node] = element
        if element.find("property") is not None:
            builder.notes[node] = _notes(element)
        if kind == "decision":
            decisions[node] = element

    observed: dict[str, list[str]] = {}
    for element in children(network, "definition", "probability"):
        node = text_of(only(element, "FOR")).strip()
        parents = [text_of(given).strip() for given in element.findall("given")]
        if node in variables and (of_table := list(map(text_of, element.findall("property")))):
            builder.notes[node] = _notes(variables[node], of_table)
        if node in decisions:
            if observed.get(node) != parents:  # Saying the same twice does no harm.
                builder.define(element, Decision, node, builder.states[node], parents)
            observed[node] = parents
            continue
        for part in children(element, "entry", "default"):
            fault = f'Node "{node}": <{part.tag.upper()}> cannot be read. Give a whole <TABLE>.'
            raise builder.error(part, fault)
        shape, table = builder.shape(element, node, parents), only(element, "TABLE")
        values = builder.numbers(table, node, text_of(table).replace(",", " "), shape)
        if element.tag == "probability" and builder.states[node]:  # Version 0.2: child slowest.
            values = np.reshape(values.reshape(shape[-1], -1).T, shape)
        builder.define_table(table, node, parents, values)
    for node, element in decisions.items():
        if node not in observed:
            builder.define(element, Decision, node, builder.states[node])
    return builder.model()


def _notes(element: Element, of_table: Sequence[str] = ()) -> Notes:
    texts = map(text_of, element.findall("property"))
    return read_properties("xmlbif", ((text, text) for text in texts), of_table)


def _properties(*texts: str) -> Iterator[str]:
    return (f"  {tagged('PROPERTY', text)}\n" for text in texts)


def _kind(variable: Element) -> str:
    """Version 0.3 has the type as an attribute, and 0.2 as an element."""
    given = [value for key, value in variable.items() if key.lower() == "type"]
    given += [text_of(element) for element in variable.findall("type")]
    return next((kind for text in given if (kind := text.strip().lower()) not in _CHANCE), "nature")


def write_xmlbif(model: Model) -> Iterator[str]:
    home = model.structure.home
    yield f'{DECLARATION}<BIF VERSION="0.3">\n<NETWORK>\n'
    yield f"{tagged('NAME', home.title or 'Network')}\n"
    yield from _properties(*note_texts(home, title=False), *other_properties(home, "xmlbif"))
    for node in model.nodes:
        check_names(node, _TEXT, _TEXT, "XMLBIF keeps neither outer spaces nor control characters")
        kind = {Decision: "decision", Utility: "utility"}.get(type(node), "nature")
        yield f'<VARIABLE TYPE="{kind}">\n  {tagged("NAME", node.name)}\n'
        for state in node.states or ["0"]:  # aGrUM wants a state even of a utility.
            yield f"  {tagged('OUTCOME', state)}\n"
        if edges := edges_property(node):
            yield f"  {tagged('PROPERTY', edges)}\n"
        yield from _properties(*note_texts(node.notes), *other_properties(node.notes, "xmlbif"))
        yield "</VARIABLE>\n"
    for node in model.nodes:
        yield f"<DEFINITION>\n  {tagged('FOR', node.name)}\n"
        for parent in node.parents:
            yield f"  {tagged('GIVEN', parent)}\n"
        if not isinstance(node, Decision):
            yield "  <TABLE>"
            yield from joined(" ", rows_of(table_of(node)))
            yield "</TABLE>\n"
        yield from _properties(*other_properties(node.notes, "xmlbif", of_table=True))
        yield "</DEFINITION>\n"
    yield "</NETWORK>\n</BIF>\n"
