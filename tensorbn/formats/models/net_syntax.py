"""The surface of Hugin's NET language: comments, strings, blocks and attributes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tensorbn.errors import FormatError
from tensorbn.formats.files import bad_file, shown

# The patterns never give text back, so that damaged files take linear time too.
_STRING_OR_COMMENT = re.compile(r'"((?:[^"\\]++|\\.)*+)("?)|%[^\n]*+', re.DOTALL)
_BLOCK = re.compile(r"\s*+([^{}]*+)(?:(\{)([^{}]*+)(\})?)?")
_ATTRIBUTE = re.compile(r"\s*+([^\s=;]++)\s*+=([^;]*+);")
_ESCAPE = re.compile(r'\\(["\\n])')
_MARK = '"'


class Attribute(NamedTuple):
    text: str
    start: int


class Block(NamedTuple):
    """`head { name = value; ... }`"""

    head: str
    attributes: dict[str, Attribute]
    start: int


class Source:
    """A NET file without its comments, line for line. Each string is a mark and a number."""

    def __init__(self, text: str, name: str) -> None:
        self._name, self._text = name, text
        self._strings: list[str] = []
        self._text = _STRING_OR_COMMENT.sub(self._simplified, text)

    def _simplified(self, match: re.Match[str]) -> str:
        if (string := match[1]) is None:
            return ""
        if not match[2]:
            raise self.error(match.start(), "a quotation mark is never closed.")
        self._strings.append(string)
        return f" {_MARK}{len(self._strings) - 1} " + "\n" * string.count("\n")

    def line(self, position: int) -> int:
        return self._text.count("\n", 0, position) + 1

    def error(self, position: int, fault: str) -> FormatError:
        return bad_file(self._name, self.line(position), fault)

    def blocks(self) -> Iterator[Block]:
        position = 0
        while (found := _BLOCK.match(self._text, position)) and found.start(1) < len(self._text):
            head, start, position = found[1].strip(), found.start(1), found.end()
            if head.split(None, 1)[:1] == ["class"]:
                fault = 'object-oriented networks, with "class" and "instance", cannot be read. '
                raise self.error(start, f"{fault}Save the runtime domain from Hugin instead.")
            if not found[2]:
                rest = self._text[start : start + 200]
                raise self.error(start, f'expected "node NAME {{", not "{self.shown(rest)}".')
            if not found[4]:
                raise self.error(start, f'"{self.shown(head)}" is never closed with "}}".')
            yield Block(head, self._attributes(*found.span(3)), start)

    def _attributes(self, position: int, end: int) -> dict[str, Attribute]:
        attributes: dict[str, Attribute] = {}
        while found := _ATTRIBUTE.match(self._text, position, end):
            if found[1] in attributes and found[1] in ("data", "states"):
                raise self.error(found.start(1), f'"{found[1]}" is given twice.')
            if "=" in found[2] and found[1] != "model_data":  # It has swallowed the next one.
                raise self.error(found.start(1), f'"{self.shown(found[1])}" does not end in ";".')
            attributes[found[1]], position = Attribute(found[2], found.start(2)), found.end()
        if rest := self._text[position:end].lstrip():
            raise self.error(
                end - len(rest), f'expected "name = value;", not "{self.shown(rest)}".'
            )
        return attributes

    def words(self, text: str) -> list[str]:
        """The items of a list, whether strings or bare."""
        return [self._restored(word) if word[0] == _MARK else word for word in flat(text).split()]

    def verbatim(self, text: str) -> str:
        """An attribute's value on one line, with its strings as the file has them."""
        tidy = " ".join(text.split())
        return re.sub(rf"{_MARK}(\d+)", lambda mark: f'"{self._strings[int(mark[1])]}"', tidy)

    def _restored(self, word: str) -> str:
        string = self._strings[int(word[1:])]
        if "\\" not in string:
            return string
        return _ESCAPE.sub(lambda escape: "\n" if escape[1] == "n" else escape[1], string)

    def shown(self, text: str) -> str:
        return shown(re.sub(rf"{_MARK}\d+ ?", "...", text[:200]))


def flat(text: str) -> str:
    """A list without its parentheses, which carry no meaning."""
    return text.replace("(", " ").replace(")", " ")


def quoted(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text).replace("\r\n", "\n").replace("\n", r"\n") + '"'
