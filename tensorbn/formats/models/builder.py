"""What all readers share: from a file's declarations to a model, with a line for each fault."""

import math
import re
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from tensorbn.advice import worded
from tensorbn.errors import FormatError, ModelError
from tensorbn.formats import limits
from tensorbn.formats.files import bad_file, shown
from tensorbn.model.diagram import InfluenceDiagram, Utility
from tensorbn.model.intervals import Intervals, as_number, spelled
from tensorbn.model.labels import suggestion
from tensorbn.model.model import Model
from tensorbn.model.network import Network
from tensorbn.model.node import Node, as_states
from tensorbn.model.notes import NO_NOTES, Notes
from tensorbn.model.table import Table

Place: TypeAlias = Any
"""Where something stands in a file: a line, an offset or an XML element."""

AnyModel = TypeVar("AnyModel", bound=Model)

_UNDECODED = re.compile("[\ud800-\udfff]")


def naming_encoding(name: str) -> str:
    """Return the way to read a model file in this encoding, for a message."""
    return worded(f'read(path, encoding="{name}")', f"tensorbn convert OLD NEW --encoding {name}")


def to_numbers(words: Sequence[str]) -> np.ndarray | None:
    """The words as float64, each correctly rounded, or None if one is no number."""
    try:
        return np.fromiter(map(float, words), np.float64, len(words))
    except ValueError:
        return None


def is_number(word: str) -> bool:
    return "_" not in word and to_numbers([word]) is not None  # Python alone reads 1_0 as ten.


def position_of(text: str) -> tuple[float, float] | None:
    """Return the two numbers in a text such as "(70, 240)", or None if it holds anything else."""
    numbers = list(map(as_number, re.findall(r"[^\s(),]+", text)))
    return (
        (numbers[0], numbers[1]) if len(numbers) == 2 and all(map(math.isfinite, numbers)) else None
    )


def extras_of(dialect: str, /, **topics: dict[str, str]) -> dict[str, dict[str, dict[str, str]]]:
    """Return the `extras` of notes, without the texts and the topics that are empty."""
    kept = {
        topic: {key: text for key, text in texts.items() if text}
        for topic, texts in topics.items()
        if any(texts.values())
    }
    return {dialect: kept} if kept else {}


def first_parent_fastest(values: np.ndarray) -> np.ndarray:
    """The table whose numbers are these, in the order that aGrUM gives them in XDSL and UAI."""
    *parents, own = values.shape
    return np.moveaxis(values.reshape(*parents[::-1], own).T, 0, -1)


class Builder:
    """Collects the nodes of one file: first all are declared, then each is defined.

    `line` turns a place into a line, for errors only.
    """

    def __init__(self, file: str, line: Callable[[Place], int | None] = int) -> None:
        self._file, self._line = file, line
        self.states: dict[str, tuple[str, ...]] = {}
        """By declared node. A utility has none."""
        self.notes: dict[str, Notes] = {}
        self.home = NO_NOTES
        """What the file says of each node, and of the whole, beyond the distribution."""
        self._declared: dict[str, Place] = {}
        self._defined: dict[str, tuple[Place, Node]] = {}
        self._entries = 0
        self._parsed: dict[tuple[str, int], np.ndarray] = {}
        """By their text and count. Networks with repeated parts repeat whole tables."""

    def error(self, place: Place | None, fault: object) -> FormatError:
        return bad_file(self._file, None if place is None else self._line(place), fault)

    def declare(self, place: Place, name: str, states: Iterable[str] | None) -> None:
        if name in self._declared:
            raise self.twice(place, self._declared[name], name, "declared")
        if len(self._declared) == limits.MOST_NODES:
            raise self.error(place, f"a model may have at most {limits.MOST_NODES:,} nodes.")
        try:
            self.states[name] = () if states is None else as_states(name, states)
        except ModelError as error:
            raise self.error(place, error) from None
        for label in (name, *self.states[name]):
            if not label.isascii() and _UNDECODED.search(label):
                raise self.error(
                    place,
                    f'"{shown(label)}" is not UTF-8. Save the file as UTF-8, '
                    f"or name its encoding, as in {naming_encoding('cp1252')}.",
                )
        self._declared[name] = place

    def intervals(
        self, place: Place, name: str, edges: Sequence[str], labels: Sequence[str]
    ) -> tuple[str, ...]:
        """Return the states for a file's edges, as words, and its labels, which may be blank.

        They stay plain labels where `Intervals` cannot hold them, as when one is a single point.
        """
        numbers = list(map(as_number, edges))
        if len(edges) != len(labels) + 1 or any(map(math.isnan, numbers)):
            fault = f'Node "{name}" has {len(labels):,} intervals, and so needs {len(labels) + 1:,}'
            raise self.error(place, f'{fault} numbers as edges, not "{shown(" ".join(edges))}".')
        pairs = zip(labels, spelled(numbers), strict=True)
        filled = tuple(label if label.strip() else default for label, default in pairs)
        try:
            return Intervals(numbers, filled)
        except ModelError:
            return filled

    def twice(self, place: Place, first: Place, name: str, what: str) -> FormatError:
        line = self._line(first)
        return self.error(
            place, f'Node "{name}" is already {what}{f", on line {line}" * bool(line)}.'
        )

    def states_of(self, place: Place, name: str) -> tuple[str, ...]:
        if name not in self.states:
            fault = f'"{shown(name)}" is not a declared variable.{suggestion(name, self.states)}'
            raise self.error(place, fault)
        return self.states[name]

    def sizes(self, place: Place, name: str, parents: Sequence[str]) -> list[int]:
        """The number of states of each parent."""
        sizes = [len(self.states_of(place, parent)) for parent in parents]
        if 0 in sizes:
            parent = parents[sizes.index(0)]
            raise self.error(
                place, f'Node "{name}" has the parent "{parent}", which has no states.'
            )
        return sizes

    def shape(self, place: Place, name: str, parents: Sequence[str]) -> tuple[int, ...]:
        """The shape of a node's table, which now counts towards the limits."""
        own = len(self.states_of(place, name))
        if len(parents) > limits.MOST_PARENTS:
            fault = f'Node "{name}" has {len(parents):,} parents. A table may have at most '
            raise self.error(place, f"{fault}{limits.MOST_PARENTS}.")
        shape = (*self.sizes(place, name, parents), *([own] if own else []))
        self.reserve(place, name, math.prod(shape))
        return shape

    def reserve(self, place: Place, name: str, entries: int) -> None:
        self._entries += entries
        if self._entries > limits.MOST_ENTRIES:
            raise self.error(
                place,
                f'Node "{name}" has a table of {entries:,} entries. A file\'s tables may have '
                f"at most {limits.MOST_ENTRIES:,} in all.",
            )

    def numbers(self, place: Place, name: str, text: str, shape: tuple[int, ...]) -> np.ndarray:
        """The numbers in a text that begins at `place`. The last axis changes fastest."""
        key = text, math.prod(shape)
        if key not in self._parsed:
            self._parsed[key] = self._parse(place, name, *key)
        return self._parsed[key].reshape(shape).copy()

    def _parse(self, place: Place, name: str, text: str, count: int) -> np.ndarray:
        words = text.split(None, count)
        values = to_numbers(words[:count])
        if values is None or "_" in text:
            for word in words[:count]:
                if not is_number(word):
                    line = self._line(place)
                    line = line and line + text.count("\n", 0, text.find(word))
                    fault = f'Node "{name}": "{shown(word)}" is not a number.'
                    raise bad_file(self._file, line, fault)
        if values is None or len(words) != count:
            found = "more" if len(words) > count else f"{len(words):,}"
            raise self.error(
                place, f'Node "{name}": expected {count:,} numbers, but found {found}.'
            )
        return values

    def define(self, place: Place, kind: Callable[..., Node], name: str, *arguments: Any) -> None:
        if name in self._defined:
            raise self.twice(place, self._defined[name][0], name, "defined")
        try:
            self._defined[name] = place, kind(name, *arguments)
        except ModelError as error:
            raise self.error(place, error) from None

    def define_table(self, place: Place, name: str, parents: Sequence[str], values: Any) -> None:
        """A chance node, or a utility if it was declared without states."""
        if states := self.states[name]:
            self.define(place, Table, name, states, values, parents)
        else:
            self.define(place, Utility, name, values, parents)

    def check_complete(self, defined: Container[str]) -> None:
        for name, place in self._declared.items():
            if name not in defined:
                raise self.error(place, f'Node "{name}" is declared, but has no table.')

    def annotated(self, model: AnyModel) -> AnyModel:
        """Return the model with the file's notes."""
        if not self.notes and self.home is NO_NOTES:
            return model
        names = model.structure.names
        own = model.structure.notes or [NO_NOTES] * len(names)
        said = (self.notes.get(name, NO_NOTES) for name in names)
        notes = (
            new if old is NO_NOTES else old.over(new) for old, new in zip(own, said, strict=True)
        )
        return model.noted(notes, NO_NOTES if self.home == NO_NOTES else self.home)

    def model(self, kind: type[Model] | None = None) -> Model:
        """The nodes in the order of their declaration. By default they decide the kind."""
        self.check_complete(self._defined)
        nodes = [self._defined[name][1] for name in self._declared]
        kind = kind or (Network if all(node.is_chance for node in nodes) else InfluenceDiagram)
        try:
            return self.annotated(kind(nodes))
        except ModelError as error:
            for place, node in self._defined.values():
                try:
                    above = [self.states_of(place, parent) for parent in node.parents]
                    node.placed(self.states).check(above)
                except ModelError as fault:
                    raise self.error(place, fault) from None
            raise self.error(None, error) from None
