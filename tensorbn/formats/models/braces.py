"""The surface that .dne and .dsc files share: C's comments, strings, blocks and statements."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tensorbn.errors import FormatError
from tensorbn.formats import limits
from tensorbn.formats.files import bad_file, shown

# The patterns never give text back, so that damaged files take linear time too.
_STRING_OR_COMMENT = re.compile(
    r'"((?:[^"\\]++|\\.)*+)("?)|//[^\n]*+|/\*(?:[^*]++|\*(?!/))*+(\*/)?', re.DOTALL
)
_ESCAPE = re.compile(r"\\\n[ \t]*+(?:\\\|)?|\\(.)")
_LETTERS = {"n": "\n", "t": "\t", "r": "\r", '"': '"', "\\": "\\"}
_MARK = '"'
_AS_SPACES = str.maketrans("(),", "   ")


class Statement(NamedTuple):
    text: str
    start: int


class Block(NamedTuple):
    """`head { statement; ... }`, with the blocks inside it apart from its statements."""

    head: str
    start: int
    statements: list[Statement]
    blocks: list["Block"]


class Source:
    """A file without its comments, line for line. Each string is a mark and a number."""

    def __init__(self, text: str, name: str) -> None:
        self._name, self._text = name, text
        self._strings: list[str] = []
        self._text = _STRING_OR_COMMENT.sub(self._simplified, text)

    def _simplified(self, match: re.Match[str]) -> str:
        lines = "\n" * match[0].count("\n")
        if match[1] is None:
            if match[0][1] == "*" and not match[3]:
                raise self.error(match.start(), 'this comment is never closed with "*/".')
            return f" {lines}"
        if not match[2]:
            raise self.error(match.start(), "a quotation mark is never closed.")
        self._strings.append(match[1])
        return f" {_MARK}{len(self._strings) - 1} {lines}"

    def line(self, position: int) -> int:
        return self._text.count("\n", 0, position) + 1

    def error(self, position: int | None, fault: str) -> FormatError:
        return bad_file(self._name, None if position is None else self.line(position), fault)

    def tree(self) -> Block:
        """Return the whole file as one block."""
        path, position = [Block("", 0, [], [])], 0
        for number, brace in enumerate(re.finditer("[{}]", self._text)):
            if number > 2 * limits.MOST_ELEMENTS or len(path) > limits.MOST_DEPTH:
                fault = f"a file may have at most {limits.MOST_ELEMENTS:,} blocks, nested at most "
                raise self.error(brace.start(), f"{fault}{limits.MOST_DEPTH} deep.")
            *statements, last = self._statements(position, brace.start())
            path[-1].statements.extend(own for own in statements if own.text)
            position = brace.end()
            if brace[0] == "{":
                path.append(Block(last.text, last.start, [], []))
                path[-2].blocks.append(path[-1])
            elif len(path) == 1:
                raise self.error(brace.start(), 'this "}" closes nothing.')
            else:
                path.pop().statements.extend([last] if last.text else [])
        if len(path) > 1:
            fault = f'"{self.shown(path[-1].head)}" is never closed with "}}".'
            raise self.error(path[-1].start, fault)
        rest = self._statements(position, len(self._text))
        path[0].statements.extend(own for own in rest if own.text)
        return path[0]

    def _statements(self, start: int, stop: int) -> Iterator[Statement]:
        for piece in self._text[start:stop].split(";"):
            yield Statement(piece.strip(), start + len(piece) - len(piece.lstrip()))
            start += len(piece) + 1

    def words(self, text: str) -> list[str]:
        """Return the items of a list, whether strings or bare."""
        return [self._restored(word) if word[0] == _MARK else word for word in flat(text).split()]

    def _restored(self, word: str) -> str:
        string = self._strings[int(word[1:])]
        return _ESCAPE.sub(
            lambda found: _LETTERS.get(found[1], found[0]) if found[1] else "", string
        )

    def shown(self, text: str) -> str:
        return shown(re.sub(rf"{_MARK}\d+ ?", "...", text[:200]))


def flat(text: str) -> str:
    """Return a list without its parentheses and commas, which carry no meaning."""
    return text.translate(_AS_SPACES)
