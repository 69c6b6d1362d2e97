"""From a segment to a circuit, with nothing needless left.

Terms with a zero go, products with one become their other operand, equal sums are shared, and
entries that no result depends on are dropped. A step that stays large and dense after that becomes
one matrix product. All this follows from the ports' patterns, and not from their numbers.
"""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from tensorbn import costs
from tensorbn.backends.circuit.growing import Growing
from tensorbn.backends.circuit.sums import CONSTANT_ONE, CONSTANT_ZERO, Product, Shape, Sums
from tensorbn.backends.numbers import Linear
from tensorbn.backends.pattern import ONE, ZERO, Patterns, pattern_found
from tensorbn.program.program import SHARED, Operation, Scope, Source, Step
from tensorbn.program.stages import Segment

_LANES = 128
"""About how many share the overhead of a matrix product."""
_LEAST_PRODUCT_TERMS = 128
_MOST_SHAPES, _LEAST_SHARE = 48, 0.02
"""Each shape of product is compiled, so only those with some share of the work are considered."""
_PRODUCT_MARGIN = 1.3
"""How much faster a product must be, since sums may yet be shared or dropped."""


class Circuit(NamedTuple):
    """Sums, and where their inputs and constants come from."""

    sums: Sums
    lines: np.ndarray
    states: np.ndarray
    """After zero and one, the inputs are indicators: of a line of the codes having a state."""
    reads: dict[str, np.ndarray]
    """Then come these entries of the lanes' ports."""
    literals: np.ndarray
    shared: dict[str, int]
    """The constants are the literals, from one and zero on, and so many entries of these ports."""
    orders: dict[str, np.ndarray]
    """For each summed port, its entries' places among its results and then the products' sums."""


def expand(segment: Segment, patterns: Patterns, most_terms: int, products: bool = True) -> Circuit:
    """Return the circuit of a segment, in which no sum has more than `most_terms` terms."""
    return _Expansion(segment, patterns, most_terms).circuit(products)


def product_shapes(segment: Segment) -> dict[int, Shape]:
    """Return the steps that may be worth a matrix product, before their zeros are known."""
    program, shapes, terms = segment.program, {}, Counter[Shape]()
    cost = segment.cost
    total = cost.looped + cost.moved + (cost.multiply_adds - cost.looped) // 8
    for i, step in segment.steps:
        own = program.terms(step)
        if own >= _LEAST_PRODUCT_TERMS and step.operation <= Operation.MAX:
            step = _constant_left(segment, step)
            lengths = (math.prod(program.sizes[v] for v in g) for g in _groups(segment, step))
            batch, height, inner, width, dropped = lengths
            constant = segment.is_constant(step.left)
            sums_lanes = step.reduced_to == SHARED and not constant
            shape = Shape(batch, height, inner, width, constant, sums_lanes, step.operation)
            if dropped == 1 and (inner > 1 or sums_lanes) and not segment.is_constant(step.right):
                shapes[i] = shape
                terms[shape] += own
    usual = {s for s, count in terms.most_common(_MOST_SHAPES) if count >= _LEAST_SHARE * total}
    return {i: shape for i, shape in shapes.items() if shape in usual}


def _constant_left(segment: Segment, step: Step) -> Step:
    if segment.is_constant(step.right) and not segment.is_constant(step.left):
        return step._replace(left=step.right, right=step.left)
    return step


def _groups(segment: Segment, step: Step) -> tuple[Scope, ...]:
    """Return a step's variables: batch, height, inner, width, and those of one operand alone."""
    left, right = (segment.program.values[side].scope for side in step[:2])
    kept = step.scope
    return (
        tuple(v for v in left if v in right and v in kept),
        tuple(v for v in left if v not in right and v in kept),
        tuple(v for v in left if v in right and v not in kept),
        tuple(v for v in right if v not in left and v in kept),
        tuple({*left}.symmetric_difference(right).difference(kept)),
    )


class _Expansion:
    """`numbered` holds the circuit's number for each entry of each value that is still needed."""

    def __init__(self, segment: Segment, patterns: Patterns, most_terms: int) -> None:
        self.segment, self.program, self.patterns = segment, segment.program, patterns
        self.numbered: dict[int, np.ndarray] = {}
        self.constants = self._number_constants()
        self.inputs, first = self._number_inputs()
        self.growing = Growing(first, self.program.maximizes_negatives, most_terms)
        self.depths = dict.fromkeys(self.numbered, 0)
        self.constant = {i for i, numbers in self.numbered.items() if numbers.max() <= ZERO}
        self.lane_sums: dict[int, np.ndarray] = {}

    def _pattern(self, value: int) -> np.ndarray:
        factor, size = self.segment.inputs[value], self.program.entries[value]
        if (known := self.patterns.get(factor.port)) is None:
            return np.arange(2 + factor.offset, 2 + factor.offset + size)
        return known[factor.offset : factor.offset + size]

    def _number_constants(self) -> tuple[np.ndarray, dict[str, int]]:
        segment, size = self.segment, self.program.entries
        fixed = {i: f for i, f in segment.inputs.items() if f.source is Source.LITERAL}
        literals = np.concatenate([[1, 0], *(np.frombuffer(f.content) for f in fixed.values())])
        found, stops = pattern_found(Linear, literals[:, None]), accumulate(size[i] for i in fixed)

        def number(value: int, pattern: np.ndarray, start: int) -> None:
            special = np.where(pattern == ONE, CONSTANT_ONE, ZERO)
            numbers = np.where(pattern > ONE, 1 - start - pattern, special)
            self.numbered[value] = numbers.astype(np.int32)

        for i, stop in zip(fixed, stops, strict=True):
            number(i, found[2 + stop - size[i] : 2 + stop], 0)
        tables = [i for i in segment.inputs if segment.is_constant(i) and i not in fixed]
        ports = {segment.inputs[i].port: 0 for i in tables}
        for i in tables:
            factor = segment.inputs[i]
            ports[factor.port] = max(ports[factor.port], factor.offset + size[i])
        starts = dict(zip(ports, accumulate([len(literals), *ports.values()]), strict=False))
        for i in tables:
            number(i, self._pattern(i), starts[segment.inputs[i].port])
        return literals, ports

    def _number_inputs(self) -> tuple[tuple[np.ndarray, np.ndarray, dict], int]:
        inputs, size = self.segment.inputs, self.program.entries
        lines: list[int] = []
        states: list[int] = []
        by_port: dict[str, list[int]] = {}
        for i, factor in inputs.items():
            if factor.source is Source.INDICATOR:
                self.numbered[i] = np.arange(size[i], dtype=np.int32) + (2 + len(lines))
                lines += [factor.offset] * size[i]
                states += range(size[i])
            elif i not in self.numbered:
                by_port.setdefault(factor.port, []).append(i)
        count, reads = 2 + len(lines), {}
        for port, values in by_port.items():
            pattern = np.concatenate([self._pattern(i) for i in values])
            distinct, which = np.unique(np.r_[ZERO, ONE, pattern], return_inverse=True)
            numbers = np.where(pattern > ONE, which[2:] + (count - 2), pattern).astype(np.int32)
            stops = np.cumsum([size[i] for i in values])
            self.numbered.update(zip(values, np.split(numbers, stops[:-1]), strict=True))
            reads[port] = (distinct[2:] - 2).astype(np.int32)
            count += len(reads[port])
        return (np.array(lines, np.int32), np.array(states, np.int32), reads), count

    def circuit(self, products: bool) -> Circuit:
        segment, program, numbered = self.segment, self.program, self.numbered
        written = {value for values in segment.results.values() for value in values}
        steps, decoding = list(segment.steps), None
        if program.decodes and segment.alone:
            collecting = program.under(program.totals)
            steps.sort(key=lambda pair: pair[0] not in collecting)
            decoding = next((i for i, _ in steps if i not in collecting), None)
        last_read = {operand: i for i, step in steps for operand in step[:2]}
        shapes = product_shapes(segment) if products else {}
        self.zeros = {i: numbered[i] == ZERO for i in program.masks.values() if i in numbered}
        for i, step in steps:
            if i == decoding:
                self._drop_dead_entries()
            step = _constant_left(segment, step)
            if not (i in shapes and self._add_product(i, step, shapes[i])):
                self._add_sums(i, step)
            for side in set(step[:2]) - written:
                if last_read[side] == i:
                    del numbered[side]
        for i in sorted(written - self.lane_sums.keys()):
            self._widen(i)
        results, orders = {}, {}
        for port, values in segment.results.items():
            results[port] = _joined(self.lane_sums.get(i, numbered.get(i)) for i in values)
            if port in segment.summed:
                in_buffer = results[port] >= 0
                entries, which = np.unique(results[port][in_buffer], return_inverse=True)
                orders[port] = len(entries) + ~results[port]
                orders[port][in_buffer], results[port] = which, entries
        return Circuit(self.growing.finish(results), *self.inputs, *self.constants, orders)

    def _widen(self, value: int) -> None:
        """Give a constant entries of its own, which every lane has."""
        if value in self.constant:
            self.constant.remove(value)
            numbers, one = self.numbered[value], np.array([ONE], np.int32)
            widened = self.growing.add_step(numbers, one, len(numbers), 1, Operation.SUM)
            self.numbered[value], self.depths[value] = widened

    def _drop_dead_entries(self) -> None:
        """Decoding reads each operand apart, and would revive entries that only meet zeros."""
        totals = [self.numbered[i] for i in self.program.totals if i not in self.constant]
        live = self.growing.under(totals)
        for i in self.numbered.keys() - self.constant:
            self.numbered[i] = np.where(live[self.numbered[i]], self.numbered[i], ZERO)

    def _laid_out(self, value: int, axes: Iterable[int]) -> np.ndarray:
        """Return a value's numbers with these axes, of length one where it lacks the variable."""
        sizes = self.program.sizes
        own = [v for v in self.program.values[value].scope if sizes[v] > 1]
        array = self.numbered[value].reshape([sizes[v] for v in own])
        array = array.transpose([own.index(v) for v in axes if v in own])
        return array.reshape([sizes[v] if v in own else 1 for v in axes if sizes[v] > 1] or 1)

    def _add_sums(self, i: int, step: Step) -> None:
        operation, values = step.operation, self.program.values
        if operation is Operation.ADD:
            self._widen(step.left)
        if step.right in self.constant and step.left not in self.constant:
            step = step._replace(left=step.right, right=step.left)
        self._widen(step.right)
        axes = dict.fromkeys(step.scope + values[step.left].scope + values[step.right].scope)
        left, right = (self._laid_out(side, axes) for side in step[:2])
        if operation is Operation.ADD:
            left, right = np.array([CONSTANT_ONE], np.int32), np.stack([left, right], -1)
            operation = Operation.SUM
        depth, size = 1 + max(self.depths[step.left], self.depths[step.right]), self.program.entries
        numbers, self.depths[i] = self.growing.add_step(left, right, size[i], depth, operation)
        self.numbered[i] = np.where(self._unwanted(i), ZERO, numbers)

    def _unwanted(self, i: int) -> np.ndarray | bool:
        """Return where a derivative is by an entry that is fixed at zero."""
        values, of = self.program.values, self.program.masks.get(i, -1)
        if of not in self.zeros or {*values[i].scope} != {*values[of].scope}:
            return False
        own = [v for v in values[of].scope if self.program.sizes[v] > 1]
        zeros = self.zeros[of].reshape([self.program.sizes[v] for v in own])
        return zeros.transpose([own.index(v) for v in values[i].scope if v in own]).ravel()

    def _add_product(self, i: int, step: Step, shape: Shape) -> bool:
        """Add a step as a matrix product, if that is faster than its non-zero terms."""
        batch, height, inner, width, _ = _groups(self.segment, step)
        if step.right in self.constant or (step.left in self.constant and not shape.constant):
            return False
        left = self._laid_out(step.left, batch + height + inner).reshape(shape[:3])
        right = self._laid_out(step.right, batch + inner + width).reshape(-1, *shape[2:4])
        terms = ((left != ZERO).sum(1) * (right != ZERO).sum(2)).sum()
        work = (terms + costs.SUM_TERMS * min(terms, shape.entries)) * (1 + shape.sums_lanes)
        # Where there are zeros there are equal sums too, which a product would not share.
        margin = _PRODUCT_MARGIN * (1 if terms == math.prod(shape[:4]) else 2)
        if margin * shape.work(_LANES) > work * (1 - np.mean(self._unwanted(i))):
            return False
        depth = self.depths[i] = 1 + max(self.depths[step.left], self.depths[step.right])
        operand = np.where(left == ZERO, CONSTANT_ZERO, left) if shape.constant else left
        numbers = self.growing.add_product(Product(depth, shape, operand, right, 0))
        if shape.sums_lanes:
            numbers = ~numbers
        elif not (left.all() and right.all()):
            possible = (left != ZERO).astype(np.float32) @ (right != ZERO).astype(np.float32)
            numbers = np.where(possible.ravel() > 0, numbers, ZERO)
        axes = [v for v in batch + height + width if self.program.sizes[v] > 1]
        numbers = numbers.reshape([self.program.sizes[v] for v in axes])
        numbers = numbers.transpose([axes.index(v) for v in step.scope if v in axes]).ravel()
        (self.lane_sums if shape.sums_lanes else self.numbered)[i] = numbers
        return True


def _joined(pieces: Iterable) -> np.ndarray:
    return np.concatenate([np.zeros(0, np.int32), *pieces], dtype=np.int32)
