"""One iteration of belief propagation as a circuit.

Its inputs are `ZERO`, `ONE`, the weights of the evidence, and the messages that are carried over.
Its constants begin with the number one.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from tensorbn.arrays import Array
from tensorbn.backends.circuit.sums import Sums
from tensorbn.backends.pattern import ONE, ZERO
from tensorbn.backends.stage import indicator
from tensorbn.planner.wiring import Given, Message, Relation, Wiring, schedule
from tensorbn.program.program import Operation
from tensorbn.ragged import members, run_starts

_MOST_FACTORS = 16
"""A message is divided by its sum once its terms have more factors, so that it stays in range."""


@dataclass(frozen=True, eq=False)
class Iteration:
    sums: Sums
    """Its results are the "answers" and the messages to be "carried" over, all normalized, and the
    "totals" that the beliefs had."""
    uniform: np.ndarray
    """The carried messages that the first iteration reads."""
    variables: np.ndarray
    states: np.ndarray
    """For each weight of the evidence."""

    @property
    def exact(self) -> bool:
        """Whether there is no loop."""
        return not len(self.uniform)

    @property
    def nbytes(self) -> int:
        return 3 * self.sums.nbytes

    def allowed(self, codes: Array) -> Array:
        """Return whether each state of each variable agrees with a line of codes for each."""
        return indicator(codes[self.variables], self.states, bool)


class _Vector(NamedTuple):
    start: int
    """The first entry, or -1 - c for constant c."""
    size: int
    level: int = 0
    factors: int = 1


_UNIT = _Vector(-1, 1)


@dataclass(frozen=True, eq=False)
class _Form:
    """Sums of products of the entries of two vectors, by position. -1 on the right is zero."""

    count: np.ndarray
    left: np.ndarray
    right: np.ndarray
    operation: Operation = Operation.SUM
    then: "_Form | None" = None
    """Adds up the results, if they are only partial sums."""


def circuit_of(
    wiring: Wiring,
    states: Sequence[int],
    beliefs: Sequence[int],
    shown: Sequence[Message],
    most_terms: int,
) -> Iteration:
    """The answers are the beliefs on some wires, and then the messages that are `shown`."""
    sent, carried = schedule(wiring)
    builder = _Builder(wiring, sum(states), carried, most_terms)
    for message in sent:
        builder.send(message)
    pairs = [list(map(builder.read, wiring.messages(wire))) for wire in beliefs]
    others = list(map(builder.read, [*shown, *carried]))
    builder.least_level = builder.last_level  # The rest is alike, and fills the same tiles.
    products = [builder.product(*pair) for pair in pairs]
    results, totals = zip(*map(builder.normalize, products + others), strict=True)
    answers = len(beliefs) + len(shown)
    parts = {
        "answers": results[:answers],
        "carried": results[answers:],
        "totals": totals[: len(pairs)],
    }
    readout = {port: _entries(vectors) for port, vectors in parts.items()}
    sizes = np.array([wiring.sizes[message.wire] for message in carried], int)
    variable, state = members(np.zeros(len(states), int), np.array(states))
    numbered = variable.astype(np.int32), state.astype(np.int32)[:, None]
    return Iteration(builder.finish(readout), 1 / sizes.repeat(sizes), *numbered)


def _entries(vectors: Iterable[_Vector]) -> np.ndarray:
    return members(*np.array([vector[:2] for vector in vectors], int).reshape(-1, 2).T)[1]


class _Builder:
    """Notes steps on whole vectors, and expands all steps of one form together."""

    def __init__(
        self, wiring: Wiring, weights: int, carried: Sequence[Message], most_terms: int
    ) -> None:
        self.wiring, self.most_terms = wiring, most_terms
        self.size, self.least_level, self.last_level = 2 + weights, 0, 0
        self.messages = {m: self._new(wiring.sizes[m.wire], 0, 1) for m in carried}
        self.first = self.size
        for wire, given in wiring.given.items():
            [junction] = wiring.ends[wire]
            self.messages[Message(wire, junction)] = _Vector(_start(given), wiring.sizes[wire])
        self.steps: dict[_Form, list[tuple[int, ...]]] = defaultdict(list)
        self._sending, self._forms = cache(self._sending_form), cache(self._forms_of_size)

    def send(self, message: Message) -> None:
        sender = self.wiring.far_end(*message)
        relation, wires = self.wiring.junctions[sender]
        left, right = (self.messages[Message(w, sender)] for w in wires if w != message.wire)
        form = self._sending(relation, wires.index(message.wire), self.wiring.sizes[message.wire])
        found = self._step(form, left, right)
        self.messages[message] = (
            found if found.factors <= _MOST_FACTORS else self.normalize(found)[0]
        )

    def read(self, message: Message) -> _Vector:
        """A message to the outside is only sent if it is read."""
        if message not in self.messages:
            self.send(message)
        return self.messages[message]

    def product(self, left: _Vector, right: _Vector) -> _Vector:
        return self._step(self._forms(left.size)[0], left, right)

    def normalize(self, vector: _Vector) -> tuple[_Vector, _Vector]:
        """The vector over its sum, and that sum."""
        _, adding, scaling = self._forms(vector.size)
        total = self._step(adding, _UNIT, vector)
        scaled = self._step(scaling, self._step(_RECIPROCAL, _UNIT, total), vector)
        return scaled._replace(factors=1), total

    def _new(self, size: int, level: int, factors: int) -> _Vector:
        self.size += size
        self.last_level = max(self.last_level, level)
        return _Vector(self.size - size, size, level, factors)

    def _step(self, form: _Form, left: _Vector, right: _Vector) -> _Vector:
        level = 1 + max(left.level, right.level, self.least_level)
        factors = right.factors + (0 if left is _UNIT else left.factors)
        result = self._new(len(form.count), level, factors)
        self.steps[form].append((result.start, left.start, right.start, level))
        return result if form.then is None else self._step(form.then, _UNIT, result)

    def _sending_form(self, relation: Relation, port: int, size: int) -> _Form:
        results = relation.terms[port]
        empty = np.flatnonzero(np.bincount(results, minlength=size) == 0)
        left, right = np.delete(relation.terms, port, 0)
        results = np.concatenate([results, empty])
        order = np.argsort(results, kind="stable")
        left, right = np.r_[left, 0 * empty][order], np.r_[right, 0 * empty - 1][order]
        return self._split(np.bincount(results), left, right)

    def _forms_of_size(self, size: int) -> tuple[_Form, _Form, _Form]:
        """To multiply two vectors, to add one up, and to multiply one by a number."""
        each, ones = np.arange(size), np.ones(size, int)
        adding = self._split(np.array([size]), 0 * each, each)
        return _Form(ones, each, each), adding, _Form(ones, 0 * each, each)

    def _split(self, count: np.ndarray, left: np.ndarray, right: np.ndarray) -> _Form:
        if count.max() <= self.most_terms:
            return _Form(count, left, right)
        pieces = -(-count // self.most_terms)
        lengths = np.full(pieces.sum(), self.most_terms)
        lengths[run_starts(pieces)] = count - (pieces - 1) * self.most_terms
        each = np.arange(len(lengths))
        return _Form(lengths, left, right, then=self._split(pieces, 0 * each, each))

    def finish(self, readout: dict[str, np.ndarray]) -> Sums:
        columns = zip(*(_expand(*group) for group in self.steps.items()), strict=True)
        old, level, operation, count, left, right = map(np.concatenate, columns)
        order = np.lexsort((operation, level))
        terms = members(run_starts(count)[order], count[order])[1]
        level, operation, count = level[order], operation[order], count[order]
        left, right, new = left[terms], right[terms], np.arange(self.size, dtype=np.int32)
        new[old[order]] = np.arange(self.first, self.size)
        left = np.where(left < 0, left, new[np.maximum(left, ZERO)])
        results = {port: new[entries] for port, entries in readout.items()}
        return Sums(self.first, level, operation, count, left, new[right], results)


_RECIPROCAL = _Form(np.array([1]), np.array([0]), np.array([0]), Operation.RECIPROCAL)


def _start(given: Given | None) -> int:
    if given is None:
        return ONE
    return -2 - given.start if given.constant else 2 + given.start


def _expand(form: _Form, steps: list[tuple[int, ...]]) -> list[np.ndarray]:
    """By sum: its number, level, operation and count. Then by term: its two operands."""
    result, left, right, level = np.array(steps).T[..., None]
    numbers = result + np.arange(len(form.count))
    columns = [
        *np.broadcast_arrays(numbers, level, form.operation, form.count),
        np.where(left < 0, left - form.left, left + form.left),
        np.where(form.right < 0, ZERO, right + form.right),
    ]
    return [column.astype(np.int32).ravel() for column in columns]
