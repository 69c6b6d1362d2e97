"""BIF's surface: comments, quoted names, blocks and line numbers."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tensorbn.errors import FormatError
from tensorbn.formats.files import bad_file, shown

# The patterns never give text back, so that damaged files take linear time too.
_QUOTE_OR_COMMENT = re.compile(
    r"""
      "(?P<quoted> (?:[^"\\\n]|\\.)*+ )(?P<closed> ")?
    | ://++                                             # An address is no comment.
    | (?i:discrete) \s*+ (?:\[\s*+\d*+\s*+\]\s*+)? \{          # A state may be named "property".
    | (?P<before> [{;]) (?:\s++|//[^\n]*+|/\*(?:[^*]++|\*(?!/))*+\*/)*+
      (?i:property)(?=[\s"=])                           # It runs to its ";", whatever it holds,
      (?P<property> (?:"(?:[^"\\\n]|\\.)*+"|[^;}]|
        \}(?!\s*+(?:(?i:variable|probability)\b|\Z)))*+ )  # or else to the end of its block.
    | //[^\n]*+
    | /\*(?s:.*?)(?:(?P<ended> \*/)|\Z)
    """,
    re.VERBOSE,
)
_HEAD = re.compile(
    r"\b(?:(probability)\s*+(\([^{};]*+)|(variable|network)\b\s*+([^{};\n]*+))\s*+(\{)?",
    re.IGNORECASE,
)
_BODY = re.compile(r"((?:[^{}]++|\{[^{}]*+\})*+)\}")
_PLAIN = re.compile(r'[^\s,|;(){}"]+')
_MARK = "\0"
_PROPERTY = re.compile(rf"{_MARK}p(\d+)")


class Block(NamedTuple):
    """`keyword head { body }`, with the positions of the keyword and the body in the text."""

    keyword: str
    head: str
    body: str
    start: int
    body_start: int


class Source:
    """A BIF file without its comments and quotation marks, line for line.

    A property, and a quoted name with spaces or punctuation, is replaced by a mark and a number,
    so that whole blocks can be taken apart with `str.split`.
    """

    def __init__(self, text: str, name: str) -> None:
        self._name = name
        self._quoted: list[str] = []
        self._properties: list[str] = []
        self._text = text
        if _MARK in text:
            raise self.error(self._text.index(_MARK), "this is not text, so it is not BIF.")
        if '"' in text or "/" in text or "property" in text:
            self._text = _QUOTE_OR_COMMENT.sub(self._simplified, self._text)

    def _simplified(self, match: re.Match[str]) -> str:
        found = match[0]
        if match["closed"]:
            name = re.sub(r'\\(["\\])', r"\1", match["quoted"]) if "\\" in found else found[1:-1]
            if _PLAIN.fullmatch(name):
                return f" {name} "
            self._quoted.append(name)
            return f" {_MARK}{len(self._quoted) - 1} "
        if match["before"]:
            self._properties.append(match["property"].strip())
            mark = f"{match['before']} property {_MARK}p{len(self._properties) - 1}"
            return mark + "\n" * found.count("\n")
        if found[0] != "/":
            return found
        if found[1] == "*" and not match["ended"]:
            raise self.error(match.start(), 'this comment is never closed with "*/".')
        return " " + "\n" * found.count("\n")

    def line(self, position: int) -> int:
        return self._text.count("\n", 0, position) + 1

    def error(self, position: int | None, fault: object) -> FormatError:
        return bad_file(self._name, None if position is None else self.line(position), fault)

    def blocks(self) -> Iterator[Block]:
        """The blocks in order. The format allows any text between them."""
        position = 0
        while head := _HEAD.search(self._text, position):
            keyword, position = (head[1] or head[3]).lower(), head.end()
            if not head[5]:
                continue
            if not (body := _BODY.match(self._text, position)):
                raise self.error(head.start(), f'this {keyword} block is never closed with "}}".')
            yield Block(keyword, (head[2] or head[4]).strip(), body[1], head.start(), position)
            position = body.end()

    def properties(self, block: Block) -> list[str]:
        """The text of each property in a block, as it is written."""
        marks = _PROPERTY.findall(block.body) if self._properties else ()
        return [self._properties[int(number)] for number in marks]

    def words(self, text: str) -> list[str]:
        """The names in a list, where spaces, commas and bars all separate."""
        words = text.replace(",", " ").replace("|", " ").split()
        return list(map(self._restored, words)) if _MARK in text else words

    def phrases(self, text: str, separators: str = ",") -> list[str]:
        """The names in a list that leaves names with spaces unquoted."""
        parts = (part.split() for part in re.split(f"[{separators}]", text))
        return [" ".join(map(self._restored, part)) for part in parts if part]

    def _restored(self, word: str) -> str:
        if word[0] != _MARK:
            return word
        return "..." if word[1] == "p" else self._quoted[int(word[1:])]

    def shown(self, text: str) -> str:
        """A piece of the file, short enough for a message."""
        return shown(" ".join(map(self._restored, text.split()[:40])))
