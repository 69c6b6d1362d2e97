"""The words of a UAI file, in which line ends mean nothing."""

import re
from collections.abc import Iterator
from itertools import chain, islice, takewhile

import numpy as np

from tensorbn.errors import FormatError
from tensorbn.formats.files import bad_file, shown
from tensorbn.formats.models.builder import is_number

_COMMENT = re.compile(r"#.*|^[ \t]*+c\b.*", re.MULTILINE)  # aGrUM's, and the competition's.
_CHUNK = re.compile(r".{1,65536}\S*+", re.DOTALL)  # A list of all words would dwarf the file.


class Words:
    """Read in order. A place is a word's position among them."""

    def __init__(self, text: str, name: str) -> None:
        self._text = _COMMENT.sub("", text) if "#" in text or "c" in text else text
        self._name, self._rest = name, self._all()
        self.at = 0
        """The place of the next word."""
        if "_" in self._text:  # `float` would pass over it.
            self.at = next(at for at, word in enumerate(self._rest) if "_" in word)
            raise self._expected("a number")

    def _all(self) -> Iterator[str]:
        return chain.from_iterable(chunk[0].split() for chunk in _CHUNK.finditer(self._text))

    def __len__(self) -> int:
        return sum(1 for _ in self._all())

    def _find(self, place: int) -> re.Match[str] | None:
        return next(islice(re.finditer(r"\S+", self._text), place, None), None)

    def line(self, place: int) -> int:
        word = self._find(place)
        return self._text.count("\n", 0, word.start() if word else len(self._text.rstrip())) + 1

    def error(self, place: int, fault: str) -> FormatError:
        return bad_file(self._name, self.line(place), fault)

    def _expected(self, what: str) -> FormatError:
        found = f'not "{shown(word[0])}"' if (word := self._find(self.at)) else "but the file ends"
        return self.error(self.at, f"expected {what}, {found}.")

    def keyword(self, *choices: str) -> str:
        if (word := next(self._rest, "").upper()) not in choices:
            raise self._expected(" or ".join(choices))
        self.at += 1
        return word

    def integer(self, what: str, most: int, least: int = 0) -> int:
        word = next(self._rest, "")
        if not (word.isdecimal() and len(word) < 20 and least <= int(word) <= most):
            bounds = f"from {least} to {most:,}" if least < most else f"which is {most:,}"
            raise self._expected(f"{what}, {bounds}")
        self.at += 1
        return int(word)

    def numbers(self, what: str, count: int) -> np.ndarray:
        try:
            values = np.fromiter(map(float, self._rest), np.float64, count)
        except ValueError:
            self.at += sum(1 for _ in takewhile(is_number, islice(self._all(), self.at, None)))
            raise self._expected(f"{count:,} numbers for {what}") from None
        self.at += count
        return values

    def finish(self) -> None:
        if next(self._rest, None):
            raise self._expected("the end of the file")
