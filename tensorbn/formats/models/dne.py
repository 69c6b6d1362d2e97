"""Reading Netica's .dne files."""

import math
import re
import warnings
from collections.abc import Sequence

import numpy as np

from tensorbn.errors import EvidenceError, FormatError
from tensorbn.formats import limits
from tensorbn.formats.files import decoded, shown
from tensorbn.formats.models.braces import Block, Source, Statement, flat
from tensorbn.formats.models.builder import Builder, extras_of, position_of
from tensorbn.model.diagram import Decision
from tensorbn.model.intervals import as_number
from tensorbn.model.labels import GAP, Labels
from tensorbn.model.model import Model
from tensorbn.model.notes import Notes

_FIELD = re.compile(r"(\w++)\s*+=([^=]*+)")
_NODE = re.compile(r'(?:node|param)\s++([^\s"()]++)')
_OTHER_BLOCK = re.compile(r"(?!(?:node|param|define)\b)\w++\s*+=?\s*+\S*+")
_OF_A_NODE = re.compile(r"(?:states|parents|probs|functable)\b")
_IMPOSSIBLE = "@imposs"
"""Stands for the numbers of parents' states that cannot occur together."""
_TOPICS = {"numcases": "experience", "equation": "expressions", "levels": "levels"}


def read_dne(contents: bytes, name: str, encoding: str | None) -> Model:
    source = Source(decoded(contents, name, encoding), name)
    nets = [block for block in source.tree().blocks if block.head.split()[:1] == ["bnet"]]
    if len(nets) != 1:
        fault = f'expected one "bnet NAME {{" block, not {len(nets):,}.'
        raise source.error(nets[1].start if nets else None, fault)
    builder, net = Builder(name, source.line), _Fields(source, nets[0], "The network")
    nodes, constants = {}, {}
    for block in net.block.blocks:
        if found := _NODE.fullmatch(block.head):
            node = _Node(source, builder, block, found[1])
            if node.kind == "CONSTANT":
                constants[node.name] = node.text("title") or node.name
            else:
                node.declare()
                nodes[node.name] = node
        elif not _OTHER_BLOCK.fullmatch(block.head) or _defines_a_node(block):
            fault = f'expected "node NAME", not "{source.shown(block.head)}". Classes of nodes, '
            raise source.error(block.start, f"{fault}and inheritance, cannot be read.")
    for node in nodes.values():
        if constant := next((own for own in node.words("parents") if own in constants), None):
            raise node.error(f'has the constant "{constant}" as a parent, which cannot be read.')
        node.define()
    title = net.text("title") or " ".join(source.words(net.block.head)[1:])
    extras = extras_of("dne", canvas=constants, properties=net.user_fields())
    builder.home = Notes(title, net.text("comment"), extras=extras)
    return builder.model()


def _defines_a_node(block: Block) -> bool:
    """Return whether skipping this block would lose a node. Users' own fields may have any name."""
    is_users = block.head.split()[:1] == ["user"]
    return not is_users and any(_OF_A_NODE.match(text) for text, _ in block.statements)


class _Fields:
    """The `key = value;` statements of a block. `subject` begins its errors."""

    def __init__(self, source: Source, block: Block, subject: str) -> None:
        self.source, self.block, self.subject = source, block, subject
        self.fields: dict[str, Statement] = {}
        for text, start in block.statements:
            if not (found := _FIELD.fullmatch(text)):
                fault = f'expected "name = value;", not "{source.shown(text)}". Is a ";" missing?'
                raise source.error(start, fault)
            if found[1] in self.fields:
                raise self.error(f'has "{found[1]}" twice.', found[1])
            self.fields[found[1]] = Statement(found[2], start + found.start(2))
        for inner in block.blocks:
            if "=" in inner.head and not re.fullmatch(r"\w++\s*+=\s*+\w*+", inner.head):
                raise source.error(inner.start, f'"{source.shown(inner.head)}" lacks a ";".')
        for key in ("delays", "persist", "numdimensions"):
            if any(as_number(word) != 0 for word in self.words(key)):
                fault = f'has "{key}", but networks in time cannot be read. '
                raise self.error(f"{fault}Expand time in Netica first.", key)

    def error(self, fault: str, key: str = "") -> FormatError:
        start = self.fields[key].start if key in self.fields else self.block.start
        return self.source.error(start, f"{self.subject} {fault}")

    def words(self, key: str) -> list[str]:
        return self.source.words(self.fields[key].text) if key in self.fields else []

    def text(self, key: str) -> str:
        return " ".join(self.words(key))

    def inner(self, kind: str) -> dict[str, str]:
        """Return the fields of the blocks of one kind, such as "visual". The first block wins."""
        blocks = [own for own in self.block.blocks if own.head.split()[:1] == [kind]]
        found = (_FIELD.fullmatch(text) for own in blocks[::-1] for text, _ in own.statements)
        return {own[1]: " ".join(self.source.words(own[2])) for own in found if own}

    def user_fields(self) -> dict[str, str]:
        return self.inner("user")


class _Node(_Fields):
    def __init__(self, source: Source, builder: Builder, block: Block, name: str) -> None:
        super().__init__(source, block, f'Node "{name}"')
        self.builder, self.name, self.kind = builder, name, self.text("kind") or "NATURE"

    def declare(self) -> None:
        if self.kind == "DISCONNECTED":
            raise self.error("is DISCONNECTED: it stands for a node of another file.", "kind")
        if self.kind not in ("NATURE", "DECISION", "UTILITY"):
            raise self.error(f'is of the kind "{shown(self.kind)}", which cannot be read.', "kind")
        states = None if self.kind == "UTILITY" else self._states()
        self.builder.declare(self.block.start, self.name, states)
        labels = self.builder.states[self.name]
        topics = {topic: {key: self.text(key)} for key, topic in _TOPICS.items()}
        if self.text("discrete") == "FALSE":
            del topics["levels"]
        self.builder.notes[self.name] = Notes(
            self.text("title"),
            self.text("comment"),
            position_of(self.inner("visual").get("center", "")),
            state_titles={
                s: t for s, t in zip(labels, self.words("statetitles"), strict=False) if t
            },
            finding=self._finding(labels),
            extras=extras_of("dne", properties=self.user_fields(), **topics),
        )

    def _states(self) -> Sequence[str]:
        states, levels = self.words("states"), self.words("levels")
        if self.text("discrete") == "FALSE":
            if len(levels) < 2:
                raise self.error('is continuous and has no "levels". Discretize it in Netica.')
            labels = states or [""] * (len(levels) - 1)
            return self.builder.intervals(self.block.start, self.name, levels, labels)
        if states := states or levels or self.words("statetitles"):
            return states
        if not 1 <= (count := as_number(self.text("numstates"))) <= limits.MOST_STATES:
            raise self.error(f'needs "states", or "numstates" from 1 to {limits.MOST_STATES:,}.')
        self.builder.reserve(self.block.start, self.name, 16 * int(count))  # A label's memory
        return list(map(str, range(int(count))))

    def _finding(self, states: tuple[str, ...]) -> str | None:
        if "likelihood" in self.fields:
            message = f"{self.subject} has a likelihood as its saved finding, which is not read."
            warnings.warn(message, stacklevel=5)
        key = "evidence" if "evidence" in self.fields else "value"
        if not (states and (word := self.text(key))):
            return None
        return states[self._code(key, word, Labels(states))]

    def _code(self, key: str, word: str, labels: Labels) -> int:
        """Return the state that a word means: by name, as "#2", or by the number it stands for."""
        if re.fullmatch("#[0-9]{1,9}", word) and int(word[1:]) < len(labels.states):
            return int(word[1:])
        if word not in labels.exact and not labels.intervals and self.text("discrete") != "FALSE":
            levels = list(map(as_number, self.words("levels")))[: len(labels.states)]
            if not math.isnan(number := as_number(word)) and number in levels:
                return levels.index(number)
        try:
            if (code := labels.code(word)) == GAP:
                raise EvidenceError("a state is missing.")
        except EvidenceError as error:
            raise self.error(f'has a fault in "{key}": {error}', key) from None
        return code

    def define(self) -> None:
        builder, start, parents = self.builder, self.block.start, self.words("parents")
        states = builder.states[self.name]
        if self.kind == "DECISION":  # Its table is the policy that Netica found.
            builder.define(start, Decision, self.name, states, parents)
            return
        shape = builder.shape(start, self.name, parents)
        key = "probs" if states and "probs" in self.fields else "functable"
        if key not in self.fields:
            if "equation" in self.fields:
                fault = 'has only an "equation", which cannot be read. Have Netica build its table.'
                raise self.error(fault, "equation")
            values = np.full(shape, 1 / len(states) if states else 0.0)
        elif states and key == "functable":
            values = self._function(Labels(states), shape)
        else:
            text, start = self.fields[key]
            values = builder.numbers(start, self.name, flat(text).replace(_IMPOSSIBLE, "0"), shape)
            if states and _IMPOSSIBLE in text:
                values[~values.any(-1)] = 1 / len(states)
        builder.define_table(start, self.name, parents, values)

    def _function(self, labels: Labels, shape: tuple[int, ...]) -> np.ndarray:
        words, count = self.words("functable"), math.prod(shape[:-1])
        if len(words) != count:
            raise self.error(
                f'needs {count:,} states in "functable", not {len(words):,}.', "functable"
            )
        distinct = dict.fromkeys(word for word in words if word != _IMPOSSIBLE)
        by_word = {word: self._code("functable", word, labels) for word in distinct}
        codes = np.array([by_word.get(word, GAP) for word in words])[:, None]
        return np.where(codes == GAP, 1 / shape[-1], codes == np.arange(shape[-1])).reshape(shape)
