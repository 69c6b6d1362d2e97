"""Queries inside the caller's `jit`, `vmap` or `grad`: in the caller's precision, with no rerun."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorbn.arrays import Array, is_traced, namespace, segment_max, segment_sum
from tensorbn.errors import ModelError
from tensorbn.evidence.traced import TracedCases, has_tracers, traced_cases
from tensorbn.model.diagram import Utility
from tensorbn.model.factor_graph import Variable
from tensorbn.model.labels import GAP
from tensorbn.model.model import Model, structure_of
from tensorbn.model.pooled import cells_of
from tensorbn.model.structure import Structure
from tensorbn.plan.program import Scope
from tensorbn.query.answer import Answers, answer, memory_limit
from tensorbn.query.pure import Pure, Request, pure_of
from tensorbn.query.question import DISTRIBUTIONS, Question
from tensorbn.query.signature import Signature, rows_of, signature_of
from tensorbn.run.job import Rows
from tensorbn.run.sharded import over_rows, with_inferred_sharding
from tensorbn.run.target import current_target

M = TypeVar("M", bound=Model)


def is_traced_query(model: Model, evidence: Any) -> bool:
    return is_traced(model.parameters) or has_tracers(evidence)


def answer_anywhere(
    model: Model, question: Question, evidence: Any, memory: float | None
) -> Answers:
    """As `answer`, also for traced arguments. Nothing is then raised for an impossible case."""
    structure = structure_of(model, *DISTRIBUTIONS)
    if not is_traced_query(model, evidence):
        return answer(model, question, evidence, memory)

    def find(model: Model, cases: TracedCases) -> tuple[Array, Array]:
        arrays = arrays_of(structure, cases)
        values, logs = evaluate(
            structure, normalized(model), question, arrays, memory_limit(memory)
        )
        return values, logs[None]

    cases = traced_cases(structure, evidence)
    values, [log_total] = on_any_mesh(find, model, cases)
    return Answers(values, log_total, cases.cases)


def on_any_mesh(function: Callable[[M, TracedCases], Any], model: M, cases: TracedCases) -> Any:
    """`function(model, cases)`, whose results have the axes entries and rows."""

    def rejoined(traced: M | None, fields: tuple) -> Any:
        return function(traced or model, TracedCases._make([cases.known, *fields, cases.cases]))

    traced = model if is_traced(model.parameters) else None
    return with_inferred_sharding(rejoined, traced, cases[1:4], cases.known.rows)


class Normalized(NamedTuple):
    """A model's cells, with each distribution divided by its sum. Only utilities exceed one."""

    cells: Array
    known: bytes
    log_scale: Array
    """ln of what was taken out of a factor graph. NaN if the parameters are not valid."""


def normalized(model: Model) -> Normalized:
    structure, layout = model.structure, cells_of(model.structure)
    if traced := is_traced(model.parameters):
        if model.parameters.shape != structure.offsets[-1:]:
            raise ModelError(f"The model's leaf has shape {model.parameters.shape}. Use vmap.")
        cells = layout.of(model.parameters.astype(float))
    else:
        cells = layout.of(model.checked().parameters)
    xp, count, plain = (
        namespace(cells),
        len(layout.row),
        lax.stop_gradient(cells) if traced else cells,
    )
    is_utility = np.isin(layout.node, structure.of_kind(Utility))
    log_scale = xp.where(((plain >= 0) | is_utility).all(), 0, np.nan)
    divisors = xp.where(is_utility, 1, segment_sum(cells, layout.row, count)[layout.row])
    if variables := structure.of_kind(Variable):
        tops = segment_max(plain, layout.row, count)
        tops = xp.where(tops > 0, tops, 1)
        divisors = tops[layout.row]
        log_scale += xp.log(tops).sum() + sum(
            np.log([structure.sizes[v] for v in variables]).tolist()
        )
    if traced:
        cells = _with_finite_slopes(cells / divisors, plain == 0)
        values = np.where(layout.sign == 0, layout.base, GAP)
    else:
        values = cells = cells / divisors
        if not variables:  # Beside 1e-20, a one is only rounded, and fitting must move it.
            has_others = np.bincount(layout.row, cells > 0)[layout.row] > 1
            values = np.where(has_others & (cells == 1), GAP, cells)
    known = np.where(np.isin(values, (0, 1)), values, GAP).astype(np.int8)
    return Normalized(cells, known.tobytes(), log_scale)


def _with_finite_slopes(cells: Array, zeros: Array) -> Array:
    """The same cells, but reverse mode keeps the derivatives by the `zeros` finite.

    The evidence may favour a state that is ruled out by more than a float can hold. The chain rule
    multiplies that by the zero, and infinity would make NaN of the whole distribution's gradient.
    A linear solve is JAX's one way to give a transpose its own code and keep forward mode.
    """
    most = float(np.finfo(cells.dtype).max) / 1024

    def bounded(_: Any, slopes: Array) -> Array:
        return jnp.where(zeros, jnp.nan_to_num(slopes).clip(-most, most), slopes)

    return lax.custom_linear_solve(lambda same: same, cells, lambda _, same: same, bounded)


class Arrays(NamedTuple):
    """Evidence laid out for a pure function."""

    signature: Signature
    logged: Scope
    rows: Rows
    weights: dict[int, Array]
    """By weighted variable. Axes: entries, rows."""
    log_scale: Array
    """ln of the factor taken out of each row. NaN in a row that is not valid."""

    @property
    def stacked(self) -> Array:
        """The entries of all the `weights`."""
        return _stacked([self.weights[v] for v in self.signature.weighted], self.rows.size)


def arrays_of(structure: Structure, evidence: TracedCases, gapless: Scope = ()) -> Arrays:
    """A traced column of codes may have gaps anywhere, so that new gaps need no new program.

    For the `gapless` variables it may not.
    """
    block, codes, likelihoods, log_likelihoods, _ = evidence
    concrete = signature_of(structure, block)
    weighted = {*concrete.weighted, *likelihoods, *log_likelihoods}
    certain = {*concrete.always, *(v for v in gapless if v in codes)} - weighted
    always, sometimes = tuple(sorted(certain)), tuple(sorted({*concrete.coded, *codes} - certain))
    quiet = tuple(v for v in concrete.quiet if v not in weighted)
    signature = Signature(always, sometimes, tuple(sorted(weighted)), quiet)

    known = tuple(v for v in signature.coded if v not in codes)
    rows, taken = rows_of(structure, block, Signature(known, (), concrete.weighted))
    matrix: Array = rows.codes
    log_scale: Array = taken
    if codes:
        given = jnp.stack(list(codes.values()))
        sizes = np.array([structure.sizes[variable] for variable in codes])[:, None]
        least = np.array([0 if variable in certain else GAP for variable in codes])[:, None]
        valid = (given >= least) & (given < sizes)
        log_scale = jnp.where((valid & (given == jnp.round(given))).all(0), log_scale, np.nan)
        place = {variable: i for i, variable in enumerate([*known, *codes])}
        matrix = jnp.concatenate([matrix, given.astype(jnp.int32)])
        matrix = matrix[np.array([place[variable] for variable in signature.coded])]

    stops = np.cumsum([0, *(structure.sizes[variable] for variable in concrete.weighted)])
    logs = dict(zip(concrete.weighted, np.split(rows.log_weights, stops[1:]), strict=False))
    weights = {v: jnp.ones((structure.sizes[v], block.rows), float) for v in signature.weighted}
    for variables, stack in _by_size(likelihoods):
        valid = ((stack >= 0) & (stack < np.inf)).all(1, keepdims=True)
        stack = jnp.where(valid, stack, 1)  # NaN would reach every row's gradient.
        top = lax.stop_gradient(stack).max(1, keepdims=True)
        log_scale = log_scale + jnp.where(valid, jnp.log(top), np.nan).sum((0, 1))
        weights |= zip(variables, stack / jnp.where(top > 0, top, 1), strict=True)
    for variables, stack in _by_size(log_likelihoods):
        valid = (stack < np.inf).all(1, keepdims=True)
        stack = jnp.where(valid, stack, 0)
        fixed = lax.stop_gradient(stack)
        top = fixed.max(1, keepdims=True)
        log_scale = log_scale + jnp.where(valid, top, np.nan).sum((0, 1))
        # The values go in as logarithms, and their derivatives through a factor of one.
        ones = jnp.exp(jnp.where(jnp.isfinite(fixed), stack - fixed, 0))
        shifted = fixed - jnp.where(jnp.isfinite(top), top, 0)
        for variable, one, own in zip(variables, ones, shifted, strict=True):
            weights[variable] = weights[variable] * one if variable in likelihoods else one
            logs[variable] = logs[variable] + own if variable in logs else own
    logged = tuple(sorted(logs))
    log_weights = _stacked([logs[variable] for variable in logged], block.rows)
    return Arrays(signature, logged, Rows(jnp.asarray(matrix), log_weights), weights, log_scale)


def _by_size(arrays: Mapping[int, Array]) -> list[tuple[list[int], Array]]:
    """Stacks of equal shapes, so that thousands of them trace as few operations.

    Axes: variables, states, rows.
    """
    groups: dict[tuple[int, ...], list[int]] = {}
    for variable, array in arrays.items():
        groups.setdefault(array.shape, []).append(variable)
    return [(own, jnp.stack([arrays[v] for v in own], dtype=float).mT) for own in groups.values()]


def _stacked(arrays: list[Array], rows: int) -> Array:
    return jnp.concatenate([np.zeros((0, rows), np.float32), *arrays], dtype=float)


def pure_for(
    structure: Structure,
    known: bytes,
    question: Question,
    arrays: Arrays,
    memory: int,
    outputs: int | None = None,
    *,
    nested: bool = True,
) -> Pure:
    target = current_target(one_device=True)
    how = arrays.rows.size > 1, target.room(memory), target.style, outputs, nested
    return pure_of(Request(structure, question, arrays.signature, arrays.logged, known, *how))


def evaluate(
    structure: Structure,
    model: Normalized,
    question: Question,
    arrays: Arrays,
    memory: int,
    outputs: int | None = None,
) -> tuple[Array, Array]:
    """The answers, by rows, and ln of the totals. Both are NaN where the input is not valid."""
    pure = pure_for(structure, model.known, question, arrays, memory, outputs)
    rows, stacked, log_scale = arrays.rows, arrays.stacked, arrays.log_scale
    cells = jnp.asarray(model.cells, float)
    [log_total], *answers = over_rows(lambda a, b: pure(a, *b), cells, (rows, stacked))
    # Exponents this large no longer count single powers of two, so only the total is right.
    exact = log_total > -(2.0 ** np.finfo(float if pure.setting.float64 else cells.dtype).nmant)
    log_total = jnp.where(exact, log_total, lax.stop_gradient(log_total))
    log_total = log_total + jnp.asarray(log_scale, float) + jnp.asarray(model.log_scale, float)
    values = answers[0] if answers else jnp.zeros((0, rows.size))
    return jnp.where(exact & (log_total > -np.inf), values, np.nan), log_total
