"""The backends. Each prices a segment from its shapes, and builds it into a stage."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from tensorbn import costs
from tensorbn.backends.arc_consistency import PossibleStates
from tensorbn.backends.circuit.expand import expand, product_shapes
from tensorbn.backends.circuit.levels import Levels, levels_price
from tensorbn.backends.circuit.loop import TileLoop
from tensorbn.backends.circuit.stage import CircuitStage
from tensorbn.backends.circuit.sums import MOST_TERMS, Sums
from tensorbn.backends.circuit.tiles import Style
from tensorbn.backends.einsum import Einsum, einsum_price
from tensorbn.backends.narrowed import Narrowed
from tensorbn.backends.numbers import Linear, Numbers
from tensorbn.backends.pattern import Patterns
from tensorbn.backends.stage import Price, Stage
from tensorbn.program.cost import Cost
from tensorbn.program.program import SHARED, Program
from tensorbn.program.stages import Segment, segments_in, stages_of

MOST_EXPANDED_TERMS = 4e7
"""Beyond this, a circuit's index tables take gigabytes, and whole arrays are about as fast."""
_SELDOM_TERMS = 10**6
"""Code that runs seldom gets matrix products only if it has more multiply-adds."""
_FEW_STEPS = 6
"""So many steps compile in less time than a loop over tiles."""
_MOST_GPU_STEPS = 1200
"""Beyond this, a GPU's compiler would take minutes over einsum steps, so it gets the circuit."""
_GPU_TILE_LANES = 2**15
_WIDE_BYTES = 2**26
"""What a CPU's wide steps should take for all their lanes. More gains nothing."""


class Backend(Protocol):
    """Hashable. Equal backends build equal stages."""

    @property
    def name(self) -> str:
        """As a plan shows it."""

    @property
    def dtype(self) -> Any: ...

    @property
    def compiles(self) -> bool:
        """Whether its stages are JAX code. If not, they take only NumPy arrays."""

    @property
    def uses_patterns(self) -> bool: ...

    def wide_terms(self, program: Program) -> float:
        """Return the multiply-adds past which a step should be in a wide segment."""

    def price(self, segment: Segment, numbers: Numbers, density: float) -> Price:
        """Estimate the price of a segment, in which this share of the terms are not zero."""

    def build(self, segment: Segment, numbers: Numbers, patterns: Patterns) -> Stage: ...


@dataclass(frozen=True)
class NumpyEinsum:
    """Needs no preparation, so it takes one-off queries."""

    name, dtype, compiles, uses_patterns = "NumPy einsum", np.float64, False, False

    def wide_terms(self, program: Program) -> float:
        return math.inf

    def price(self, segment: Segment, numbers: Numbers, density: float) -> Price:
        return einsum_price(segment.cost, numbers)

    def build(self, segment: Segment, numbers: Numbers, patterns: Patterns) -> Stage:
        return Einsum(segment, numbers, einsum_price(segment.cost, numbers))


@dataclass(frozen=True)
class NumpyNarrowed(NumpyEinsum):
    """Runs wide steps a row at a time. Only the rows themselves tell what that will take."""

    possible: PossibleStates
    name = "NumPy einsum, narrowed by row"

    def wide_terms(self, program: Program) -> float:
        return costs.NARROWED_TERMS

    def build(self, segment: Segment, numbers: Numbers, patterns: Patterns) -> Stage:
        if segment.wide:
            return Narrowed(segment, self.possible)
        return super().build(segment, numbers, patterns)


@dataclass(frozen=True)
class NumpyCircuit(NumpyEinsum):
    """Takes a few calls of NumPy for each level, in place of several for each step."""

    name, uses_patterns = "NumPy circuit", True

    def price(self, segment: Segment, numbers: Numbers, density: float) -> Price:
        cost = segment.cost
        if cost.multiply_adds > MOST_EXPANDED_TERMS:
            return Price(math.inf)
        terms, sums = density * cost.multiply_adds, math.sqrt(density) * cost.moved / 3
        price = levels_price(1.5 * cost.depth, terms, sums, sums)
        return _weighed(price, numbers).then(_expanding(cost.steps, cost.multiply_adds))

    def build(self, segment: Segment, numbers: Numbers, patterns: Patterns) -> Stage:
        circuit = expand(segment, patterns, MOST_TERMS)
        return CircuitStage(circuit, Levels(circuit.sums), numbers)


@dataclass(frozen=True)
class Xla:
    """JAX code for a CPU or a GPU.

    A CPU gets the circuit's loop, with its matrix products, and einsum steps only where the index
    tables would be too large. A GPU gets einsum steps, which fuse, unless there are thousands.
    """

    gpu: bool
    lanes: int
    """The most that a chunk may have."""
    dtype: Any = np.float64
    memory: float = math.inf
    """In bytes, for the circuits while they are built and compiled."""
    nested: bool = False
    """Whether the code is part of a caller's `jit`, where reruns must be compiled in advance."""
    compiles = uses_patterns = True

    @property
    def name(self) -> str:
        return "XLA for a GPU" if self.gpu else "XLA for a CPU"

    def wide_terms(self, program: Program) -> float:
        most = min(MOST_EXPANDED_TERMS, self.memory / (4 * costs.EXPAND_TERM_BYTES))
        terms = sorted(program.terms(step) for _, step in program.steps())
        if sum(terms) <= most:
            return math.inf
        stages = stages_of(program)
        segments = [stages.before, *(segment for segment, _ in segments_in(stages.rows))]
        if sum(_expanded_terms(segment) for segment in segments) <= most:
            return math.inf
        fitting = np.searchsorted(np.cumsum(np.array(terms, float)), most / 4)
        return terms[fitting] - 1

    def _takes_steps(self, segment: Segment, numbers: Numbers) -> bool:
        most = (_MOST_GPU_STEPS if self.gpu else _FEW_STEPS) if numbers is Linear else 1
        if segment.level == SHARED and _expanded_terms(segment) > MOST_EXPANDED_TERMS / 4:
            return True
        few = len(segment.steps) <= most and len(segment.inputs) <= 4 * most
        return segment.wide or few

    def _einsum_price(self, cost: Cost, numbers: Numbers) -> Price:
        price = einsum_price(cost, numbers)
        if self.gpu:
            call, lane = costs.GPU_LAUNCH_SECONDS * cost.steps, costs.GPU_ENTRY_SECONDS * cost.moved
            return _weighed(Price(0, call, lane, 0, 8 * cost.peak_entries, self.lanes), numbers)
        lane_bytes = 2 * price.lane_bytes  # XLA does not run the steps in their order.
        lanes = max(1, min(self.lanes, int(_WIDE_BYTES / lane_bytes)))
        return Price(0, 0, price.lane, 0, lane_bytes, lanes)

    def price(self, segment: Segment, numbers: Numbers, density: float) -> Price:
        cost, slower = segment.cost, 1 if numbers is Linear else 2
        if self._takes_steps(segment, numbers):
            compiling = slower * costs.COMPILE_STEP_SECONDS * (cost.steps + 1)
            return self._einsum_price(cost, numbers)._replace(build=compiling)
        by_blas = costs.MATRIX_TERM * (cost.multiply_adds - cost.looped)
        work = min(2 * density * cost.multiply_adds, cost.looped + by_blas + cost.moved)
        lane = (costs.GPU_ENTRY_SECONDS * 4 if self.gpu else costs.TILE_TERM_SECONDS) * work
        price = _weighed(Price(0, 0, lane, 0, 8 * density * cost.peak_entries, self.lanes), numbers)
        expanding = _expanding(cost.steps, _expanded_terms(segment))
        return price.then(expanding).then(Price(expanding.build + slower * costs.COMPILE_SECONDS))

    def build(self, segment: Segment, numbers: Numbers, patterns: Patterns) -> Stage:
        if self._takes_steps(segment, numbers):
            price = self._einsum_price(segment.cost, numbers)
            return Einsum(segment, numbers, price, self.dtype, fuses=self.gpu)
        # Code that runs once, or seldom, should rather be quick to compile.
        branchless = self.gpu or segment.level == SHARED or (self.nested and numbers is not Linear)
        products = not branchless or segment.cost.multiply_adds > _SELDOM_TERMS
        most_terms = (4 if self.gpu else 2) if branchless else MOST_TERMS
        circuit = expand(segment, patterns, most_terms, products)
        style = self.style(circuit.sums)._replace(branchless=branchless)
        style = style._replace(lanes=1) if segment.level == SHARED else style
        return CircuitStage(circuit, TileLoop(circuit.sums, style), numbers, self.dtype)

    def style(self, sums: Sums) -> Style:
        """Return how to tile a circuit."""
        if self.gpu:
            return Style(min(self.lanes, _GPU_TILE_LANES), costs.GPU_TILE_TERMS, 2**22, True)
        # With fewer than 64, LLVM unrolls the loop over lanes in place of vectorizing it.
        lanes = min(self.lanes, 128 if len(sums.count) < 50_000 else 64)
        return Style(lanes, costs.TILE_TERMS, 4096, nested=self.nested)


def _expanded_terms(segment: Segment) -> float:
    """Return the size of a circuit's tables, if every step that may be a product becomes one."""
    if segment.cost.multiply_adds < 10**5:
        return segment.cost.multiply_adds
    saved = sum(
        shape.batch * shape.inner * (shape.height * shape.width - shape.height - shape.width)
        for shape in product_shapes(segment).values()
    )
    return min(segment.cost.multiply_adds - saved, 2**900)


def _expanding(steps: int, terms: float) -> Price:
    seconds = costs.EXPAND_STEP_SECONDS * (steps + 4) + costs.EXPAND_TERM_SECONDS * terms
    return Price(seconds, held_bytes=costs.EXPAND_TERM_BYTES * terms)


def _weighed(price: Price, numbers: Numbers) -> Price:
    if numbers is Linear:
        return price
    call, lane = costs.SCALED_TIME * price.call, costs.SCALED_TIME * price.lane
    return price._replace(call=call, lane=lane, lane_bytes=costs.SCALED_MEMORY * price.lane_bytes)
