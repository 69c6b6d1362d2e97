"""XML as a tree of elements, read within limits, and text for XML."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, cached_property
from itertools import count
from typing import NoReturn
from xml.etree.ElementTree import Element, ParseError, fromstring
from xml.parsers import expat
from xml.sax.saxutils import escape

from tensorbn.errors import FormatError
from tensorbn.formats import limits
from tensorbn.formats.files import bad_file
from tensorbn.formats.models.builder import naming_encoding
from tensorbn.formats.models.writing import Unfit, leave_out

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
NOT_XML = r"\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff"
"""The characters that XML cannot hold, for a class in a regular expression."""

_LINE_ENDS = {"\r": "&#13;", "\n": "&#10;"}
_IN_ATTRIBUTES = _LINE_ENDS | {'"': "&quot;", "\t": "&#9;"}
_SPECIAL, _ILLEGAL = re.compile(f'[&<>"\t\r\n{NOT_XML}]'), re.compile(f"[{NOT_XML}]")
_NAME = re.compile(r"(?!xmlns)[^\W\d][\w.-]*")
_MOST_DEFAULTS = 100  # Each declared attribute costs the parser time at every element.


class _RootReached(Exception):
    pass


class Document:
    """A parsed file. Tags are in lower case and without a namespace. No other file is opened.

    ElementTree builds the tree in C, but knows neither lines nor limits. `_scan` knows both and is
    three times slower, so it reads beyond the DOCTYPE only for a fault or a very large file.
    """

    def __init__(self, contents: bytes, name: str, encoding: str | None, *roots: str) -> None:
        self.name = name
        try:
            self._source = contents.decode(encoding) if encoding else contents
            self._scan(whole=len(contents) > len("<a/>") * limits.MOST_ELEMENTS)
            self.root = fromstring(self._source)
        except ParseError as error:
            self._scan()
            fault = f"this is not valid XML: {expat.ErrorString(error.code)}."
            raise bad_file(name, error.position[0], fault) from None
        except (LookupError, ValueError) as error:
            if isinstance(error, FormatError):
                raise
            fault = f"its encoding cannot be read ({error}). Name it, as in "
            raise bad_file(name, None, f"{fault}{naming_encoding('gbk')}.") from None
        self._simplify_tags()
        if self.root.tag not in map(str.lower, roots):
            wanted = " or ".join(f"<{root}>" for root in roots)
            raise self._error(self.root, f"expected the element {wanted}, not <{self.root.tag}>.")

    def line(self, element: Element) -> int:
        return self._lines[element]

    def only(self, parent: Element, tag: str) -> Element:
        """The one child with this tag."""
        found = parent.findall(tag.lower())
        if len(found) != 1:
            fault = f"expected one <{tag}> here, not {len(found):,}."
            raise self._error(found[1] if found else parent, fault)
        return found[0]

    def _error(self, element: Element, fault: str) -> FormatError:
        return bad_file(self.name, self.line(element), fault)

    @cached_property
    def _lines(self) -> dict[Element, int]:
        return dict(zip(self.root.iter(), self._scan(), strict=True))

    def _simplify_tags(self) -> None:
        level, simple = [self.root], cache(_simple)
        for _ in range(limits.MOST_DEPTH):
            for element in level:
                element.tag = simple(element.tag)
            level = [child for element in level if len(element) for child in element]
        if level:
            self._scan()

    def _scan(self, *, whole: bool = True) -> list[int]:
        """The line of each element, or the first fault. Unless `whole`, it stops at the root."""
        parser, defaults = expat.ParserCreate(), count(1)
        lines: list[int] = []
        path: list[tuple[str, int]] = []

        def refuse(fault: str) -> NoReturn:
            raise bad_file(self.name, parser.CurrentLineNumber, fault)

        def start(tag: str, _: object) -> None:
            if not whole:
                raise _RootReached
            if len(path) == limits.MOST_DEPTH:
                refuse(f"elements may be nested at most {limits.MOST_DEPTH} deep.")
            if len(lines) == limits.MOST_ELEMENTS:
                refuse(f"a file may have at most {limits.MOST_ELEMENTS:,} elements.")
            lines.append(parser.CurrentLineNumber)
            path.append((tag, lines[-1]))

        def entity(name: str | None, *_: object) -> NoReturn:
            refuse(
                f'the entity "{name}" is refused, as entities can expand without end. Spell it out.'
            )

        def default(*_: object) -> None:
            if next(defaults) > _MOST_DEFAULTS:
                refuse(f"a DOCTYPE may declare at most {_MOST_DEFAULTS} attributes.")

        parser.StartElementHandler = start
        parser.EndElementHandler = lambda _: path.pop()
        parser.EntityDeclHandler = parser.SkippedEntityHandler = entity
        parser.AttlistDeclHandler = default
        try:
            with suppress(_RootReached):
                parser.Parse(self._source, True)
        except expat.ExpatError as error:
            inside = f", inside the <{_simple(path[-1][0])}> of line {path[-1][1]}" if path else ""
            fault = f"this is not valid XML{inside}: {expat.ErrorString(error.code)}."
            raise bad_file(self.name, error.lineno, fault) from None
        return lines


def _simple(tag: str) -> str:
    return tag.rpartition("}")[2].rpartition(":")[2].lower()


def children(parent: Element, *tags: str) -> list[Element]:
    return [child for child in parent if child.tag in tags]


def text_of(element: Element) -> str:
    """Its own text, without that of its children."""
    text = element.text or ""
    return text + "".join(child.tail or "" for child in element) if len(element) else text


def tagged(tag: str, text: str) -> str:
    """An element that holds a text, which stays text."""
    return f"<{tag}>{_escaped(text, _LINE_ENDS)}</{tag}>"


def _escaped(text: str, entities: dict[str, str]) -> str:
    if not _SPECIAL.search(text):
        return text
    legal, replaced = _ILLEGAL.subn("\ufffd", text)
    if replaced:
        leave_out("characters of the notes that are not text, or were read in the wrong encoding")
    return escape(legal, entities)


def attributes_text(attributes: Mapping[str, str]) -> str:
    """Return attributes as they follow a tag. Those of other namespaces are left out."""
    pairs = attributes.items()
    return "".join(
        [f' {k}="{_escaped(v, _IN_ATTRIBUTES)}"' for k, v in pairs if _NAME.fullmatch(k)]
    )


def markup(element: Element, skip: Callable[[Element], bool] | None = None) -> str:
    """Return an element as text, without any element in it, or itself, that `skip` picks."""
    if skip and skip(element):
        return ""
    inner = _escaped(text_of(element), _LINE_ENDS)
    if len(element):
        inner = "".join(
            [inner if text_of(element).strip() else "", *(markup(own, skip) for own in element)]
        )
    start = element.tag + attributes_text(element.attrib)
    return f"<{start}>{inner}</{element.tag}>" if inner else f"<{start} />"


def fragment(text: str) -> Element:
    """Return an element that holds those of some `markup`, or raise `Unfit`."""
    try:
        return Document(f"<a>{text}</a>".encode(), "", None, "a").root if text else Element("a")
    except (FormatError, UnicodeError):
        raise Unfit("The notes hold markup that is not valid XML.") from None
