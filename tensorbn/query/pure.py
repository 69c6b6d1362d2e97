"""A question as a pure function of a model's cells and of evidence arrays."""

import math
import threading
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import cachetools
import jax
import jax.numpy as jnp
import numpy as np

from tensorbn.arrays import Array, segment_sum
from tensorbn.evidence.block import BLOCK_ROWS
from tensorbn.model.diagram import Utility
from tensorbn.model.factor_graph import Variable
from tensorbn.model.gates.gate import Gate
from tensorbn.model.model import Model
from tensorbn.model.pooled import cells_of
from tensorbn.model.structure import Structure
from tensorbn.plan.derivatives import Mode, Slot, function_of, gradients
from tensorbn.plan.planner import Planner
from tensorbn.plan.program import Factor, Program, Scope, Source, entries
from tensorbn.query.factors import Factors
from tensorbn.query.gates import Part
from tensorbn.query.question import Question
from tensorbn.query.signature import Signature
from tensorbn.run.inputs import list_inputs
from tensorbn.run.job import Job, Rows
from tensorbn.run.limits import too_expensive
from tensorbn.run.numbers import Linear
from tensorbn.run.primitive import Setting, call
from tensorbn.run.styles import CpuStyle

_TERM_BYTES = 200
"""For the circuits of a program and of its gradient, while they are built and compiled."""
_MOST_CACHED_TERMS = 10**7
_FLOAT32_SURPRISE = 60
"""Beyond e^60 possible rows, many would come near underflow in float32 and have to be rerun."""
_TABLES, _WEIGHTS, _PICKED = range(3)
_ONE = -1
"""Stands for the number one among the cells."""


class Request(NamedTuple):
    """All that a pure function depends on."""

    structure: Structure
    question: Question
    signature: Signature
    logged: Scope
    """The weighted variables that also have a factor in logarithms, which has no derivative."""
    known: bytes
    """By cell, an int8: 0 or 1 if it is fixed at that, or -1. Derivatives by fixed cells are 0."""
    batch: bool
    memory: int
    style: CpuStyle
    outputs: int | None = None
    """How many of the question's outputs to answer, if not all."""
    nested: bool = True
    """Whether the caller compiles it."""


class Pure:
    """A ratio of polynomials in cells that it does not normalize. Gates never subtract."""

    def __init__(self, request: Request) -> None:
        structure, question, signature, logged, known, *_ = request
        self.model, self._offsets = _stand_in(structure, signature), cells_of(structure).offsets
        self._spans = cache(self._new_spans)
        factors = Factors(self.model, question, signature)
        program = self._plan(factors, request)

        tables = [f for _, f in program.factors() if f.source is Source.TABLE]
        renamed = {f: _uniform(structure, f) for f in tables if self._kind(f) is Variable}
        tables = [factor for factor in tables if factor not in renamed]
        sizes = [entries(program.sizes, factor.picked + factor.scope) for factor in tables]
        starts = dict(zip(tables, accumulate([0, *sizes]), strict=False))
        terms = [self._terms(f.key.part) + np.array([[starts[f]], [0]]) for f in tables]
        self._targets, self._cells = np.concatenate(
            [np.zeros((2, 0), int), *terms], 1, dtype=np.int32
        )
        fixed = np.append(np.frombuffer(known, np.int8), np.int8(1))[self._cells]
        fixed = segment_sum(np.where(fixed < 0, np.nan, fixed), self._targets, sum(sizes))
        self._size = len(fixed)
        self._copies = np.array_equal(self._targets, np.arange(self._size))

        picked = [factor for factor in tables if factor.picked]
        stops = list(accumulate(entries(program.sizes, f.scope) for f in picked))
        renamed |= {f: Factor(Source.SHARED, f.scope, (_TABLES, starts[f])) for f in tables}
        for factor, start in zip(picked, [0, *stops], strict=False):
            renamed[factor] = Factor(Source.ROWWISE, factor.scope, (_PICKED, start))
        positions = {f.key: _positions(program, f, starts[f]) for f in picked}
        picking = Program(program.sizes, tuple(picked), (), ())
        self._picks, _ = list_inputs(
            Job(picking, positions.__getitem__, signature.coded, {}, Linear)
        )

        def rename(factor: Factor) -> Factor:
            if factor.source is Source.LIKELIHOOD and factor.key in factors.weights_at:
                return Factor(
                    Source.ROWWISE, factor.scope, (_WEIGHTS, factors.weights_at[factor.key][0])
                )
            return renamed.get(factor, factor)

        arguments = (
            Slot(Mode.SHARED, len(fixed), np.where(np.isin(fixed, (0, 1)), fixed, np.nan)),
            Slot(Mode.ROWWISE, sum(map(len, factors.weights_at.values()))),
            Slot(Mode.ROWWISE, max(stops, default=0)),
        )
        self.function = function_of(program, arguments, rename)
        ends = accumulate(structure.sizes[variable] for variable in logged)
        places = (
            ((v,), range(end - structure.sizes[v], end))
            for v, end in zip(logged, ends, strict=True)
        )
        observed = {*signature.coded, *signature.weighted}
        surprise = sum(math.log(structure.sizes[variable]) for variable in observed)
        float64 = request.style.has_float64 and (surprise > _FLOAT32_SURPRISE or bool(logged))
        float64 |= bool(structure.of_kind(Utility))  # No total tells if they leave float32's range.
        self.setting = Setting(
            signature.coded, tuple(places), request.memory, request.style, request.nested, float64
        )

    def _plan(self, factors: Factors, request: Request) -> Program:
        problem, memory = factors.problem, request.memory
        scales = {v: [Factor(Source.LIKELIHOOD, (v,), (v,))] for v in request.logged}
        problem = replace(
            problem,
            factors=lambda node: [*factors.problem.factors(node), *scales.get(node, ())],
            matters=problem.matters and (lambda _: True),  # Any entry may turn out to be zero.
        )
        planner = Planner(problem, BLOCK_ROWS // 4 if request.batch else 1)
        self.terms = int(planner.entries)
        if self.terms < 1000 * memory:
            planned = planner.schedule()
            self.terms = planned.once.multiply_adds + planned.per_row.multiply_adds
        if _TERM_BYTES * self.terms > memory:
            raise too_expensive(_TERM_BYTES * self.terms, self.terms, memory)
        return replace(planned.program, outputs=planned.program.outputs[: request.outputs]).pruned()

    def _kind(self, factor: Factor) -> type:
        return self.model.structure.families[factor.key.part.node].kind

    def _new_spans(self, gate: int) -> list[tuple[int, int]]:
        stops = [0, *accumulate(self.model.structure.families[gate].options.sizes)]
        return [(stops[-1], stops[-1] + 1), *pairwise(stops)]

    def _terms(self, part: Part) -> np.ndarray:
        """Pairs of an entry of the part's array and a cell that is added into it."""
        node = self.model.node(part.node)
        start, stop = self._offsets[part.node : part.node + 2]
        if isinstance(node, Gate):  # Its first part is the leak, which is its last row.
            rows = self._spans(part.node)[part.position]
            start, stop = (start + len(node.states) * row for row in rows)
        cells: np.ndarray = np.arange(start, stop)
        if isinstance(node, Utility):
            cells = np.stack([np.full_like(cells, _ONE), cells], -1)
        elif isinstance(node, Gate):
            size = len(node.states)
            cells = cells.reshape(-1, size)
            if part.form == "quiet":
                cells = cells[:, node.quiet_state(node.family)]
            elif part.position:  # T(c, a, b) sums the contributions that turn a into b.
                before = np.arange(len(cells) * size).reshape(-1, size, 1)
                targets, cells = np.broadcast_arrays(before * size + node.operator, cells[:, None])
                return np.array([targets.ravel(), cells.ravel()])
        return np.array([np.arange(cells.size), cells.ravel()])

    def __call__(self, cells: Array, rows: Rows, weights: Array) -> list[Array]:
        """ln of the total, and the answers if there are any. Axes: entries, rows.

        `weights` has the entries of all likelihoods, and `rows` the logarithms of the `logged`.
        """
        tables, picks = self._looked_up(rows, cells)
        return call(self.function, self.setting, rows, tables, weights, picks)

    def with_slope(self, cells: Array, rows: Rows, weights: Array, counted: Array) -> list[Array]:
        """ln of the totals, and the gradient by the cells of their sum, in a single pass.

        `counted` has each row's weight in the sum.
        """
        (tables, picks), back = jax.vjp(partial(self._looked_up, rows), cells)
        derived = self.function.once(gradients, (_TABLES, _PICKED), True)
        [log], *slopes = call(derived, self.setting, rows, tables, weights, picks, counted[None])
        return [log, *back(tuple(slopes))]

    def _looked_up(self, rows: Rows, cells: Array) -> tuple[Array, Array]:
        """The tables, and what each row picks from them."""
        terms = jnp.append(cells, 1)[self._cells]
        tables = terms if self._copies else segment_sum(terms, self._targets, self._size)
        picks = self._picks._replace(pool=tables[self._picks.pool.astype(np.int32) - 1])
        return tables, picks(Linear, rows)[2:]


pure_of = cachetools.cached(
    cachetools.LRUCache(
        _MOST_CACHED_TERMS, lambda pure: min(pure.terms + 10**5, _MOST_CACHED_TERMS)
    ),
    lock=threading.Lock(),
)(Pure)


def _stand_in(structure: Structure, signature: Signature) -> Model:
    """A model with arbitrary numbers, whose gates take the forms that are linear in their cells."""
    families = list(structure.families)
    for gate in structure.of_kind(Gate):
        layout = families[gate].options._replace(form=None if gate in signature.quiet else "chain")
        families[gate] = families[gate]._replace(options=layout)
    changed = Structure(families) if structure.of_kind(Gate) else structure
    return Model.tree_unflatten(changed, [np.full(structure.offsets[-1], 0.5)])


def _uniform(structure: Structure, factor: Factor) -> Factor:
    size = structure.sizes[factor.key.part.node]
    return Factor(
        Source.LITERAL, factor.scope, (1 / size,) * entries(structure.sizes, factor.scope)
    )


def _positions(program: Program, factor: Factor, start: int) -> np.ndarray:
    """A table of its own entries' places among all tables, from one, laid out for picking."""
    shape = [program.sizes[variable] for variable in factor.picked + factor.scope]
    axes = [*factor.key.axes, *range(len(factor.key.axes), len(shape))]
    places = np.arange(math.prod(shape)) + start + 1
    return places.reshape([shape[axis] for axis in np.argsort(axes)]).transpose(axes)
