"""Traced evidence, joined into the few arrays that a program takes."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorbn.arrays import Array
from tensorbn.evidence.signature import Scope, Signature, rows_of, signature_of
from tensorbn.evidence.traced import TracedCases
from tensorbn.floats import quotient, sum_of_logs
from tensorbn.model.labels import GAP
from tensorbn.model.structure import Structure
from tensorbn.ragged import members, run_starts


class Arrays(NamedTuple):
    """The last axis of each array is the rows."""

    signature: Signature
    codes: Array
    weights: Array
    logs: Array
    """An entry of a likelihood is weight * exp(log). Only the weight has a derivative."""
    has_logs: bool
    """Whether the caller gave logarithms."""
    log_scale: Array
    """ln of the factor taken out of each row. NaN in a row that is not valid."""

    def with_weights(self, structure: Structure, more: Mapping[int, Array]) -> "Arrays":
        """Return these with the likelihoods of more variables, each of (entries, rows)."""
        weighted = self.signature.weighted
        lengths = np.array([*(structure.sizes[v] for v in weighted), *map(len, more.values())], int)
        turn = np.argsort([*weighted, *more])
        order = members(run_starts(lengths)[turn], lengths[turn])[1].astype(np.int32)
        return self._replace(
            signature=self.signature._replace(weighted=tuple(sorted([*weighted, *more]))),
            weights=jnp.concatenate([self.weights, *more.values()])[order],
            logs=jnp.concatenate([self.logs, *map(jnp.zeros_like, more.values())])[order],
        )


def arrays_of(structure: Structure, evidence: TracedCases, gapless: Scope = ()) -> Arrays:
    """Lay out evidence that is partly traced.

    A traced column of codes may have gaps anywhere, so that new gaps need no new program. For the
    `gapless` variables it may not.
    """
    block, codes, likelihoods, log_likelihoods, cases = evidence
    concrete, rows = signature_of(structure, block), cases.rows
    weighted = {*concrete.weighted, *likelihoods, *log_likelihoods}
    certain = {*concrete.always, *(v for v in gapless if v in codes)} - weighted
    always, sometimes = tuple(sorted(certain)), tuple(sorted({*concrete.coded, *codes} - certain))
    quiet = tuple(v for v in concrete.quiet if v not in weighted)
    signature = Signature(always, sometimes, tuple(sorted(weighted)), quiet)

    def to_rows(array: np.ndarray, dtype: type) -> Array:
        with np.errstate(over="ignore"):
            return jnp.broadcast_to(jnp.asarray(array, dtype), (len(array), rows))

    known = tuple(v for v in signature.coded if v not in codes)
    laid_out, taken = rows_of(structure, block, Signature(known, (), concrete.weighted))
    kind = laid_out.codes.dtype.type
    matrix, log_scale = to_rows(laid_out.codes, kind), to_rows(taken[None], float)[0]
    if codes:
        given = _joined(list(codes.values()))
        sizes = np.array([structure.sizes[variable] for variable in codes], np.int32)[:, None]
        least = np.array([0 if v in certain else GAP for v in codes], np.int32)[:, None]
        valid = (given >= least) & (given < sizes) & (given == jnp.round(given))
        log_scale = jnp.where(valid.all(0), log_scale, np.nan)
        place = {variable: i for i, variable in enumerate([*known, *codes])}
        matrix = jnp.concatenate([matrix, jnp.where(valid, given, 0).astype(kind)])
        matrix = _reordered(matrix, np.array([place[variable] for variable in signature.coded]))

    sizes = np.array(structure.sizes)[list(signature.weighted)]
    starts = dict(zip(signature.weighted, run_starts(sizes), strict=True))

    def spread(variables: list[int], parts: list[Array], blank: int) -> Array:
        """Lay out some variables' entries among those of all the weighted variables."""
        order = np.full(sizes.sum(), -1)
        lengths = np.array([structure.sizes[v] for v in variables], int)
        places = members(np.array([starts[v] for v in variables], int), lengths)[1]
        order[places] = np.arange(len(places))
        blanks = [jnp.full((1, rows), blank, float)] * (len(places) < len(order) or not parts)
        return _reordered(jnp.concatenate([*parts, *blanks]), order)

    least_log = np.where(
        laid_out.log_weights > -np.inf, np.finfo(jnp.result_type(float)).min, -np.inf
    )
    known_logs = to_rows(np.maximum(laid_out.log_weights, least_log), float)
    weights, logs = spread([], [], 1), spread(list(concrete.weighted), [known_logs], 0)
    for arrays, scaled in (likelihoods, _scaled_weights), (log_likelihoods, _scaled_logs):
        if arrays:
            groups = list(_by_size(arrays))
            variables = [variable for own, _ in groups for variable in own]
            values, own_logs, scales = zip(*(scaled(stack) for _, stack in groups), strict=True)
            weights *= spread(variables, [part.reshape(-1, rows) for part in values], 1)
            logs += spread(variables, [part.reshape(-1, rows) for part in own_logs], 0)
            tops = jnp.concatenate(scales)[:, 0]
            lowest = jnp.where((tops > -np.inf).all(0), np.finfo(tops.dtype).min, -np.inf)
            log_scale = sum_of_logs(log_scale, jnp.maximum(tops.sum(0), lowest))
    has_logs = bool(log_likelihoods or block.log_likelihoods)
    return Arrays(signature, matrix, weights, logs, has_logs, log_scale)


@jax.jit
def _scaled_weights(stack: Array) -> tuple[Array, Array, Array]:
    """Return weights and logarithms whose largest product is one, and ln of what was taken out."""
    valid = ((stack >= 0) & (stack < np.inf)).all(1, keepdims=True)
    stack = jnp.where(valid, stack, 1)  # NaN would reach every row's gradient.
    top = lax.stop_gradient(stack).max(1, keepdims=True)
    return *quotient(stack, jnp.where(top > 0, top, 1)), jnp.where(valid, jnp.log(top), np.nan)


@jax.jit
def _scaled_logs(stack: Array) -> tuple[Array, Array, Array]:
    valid = (stack < np.inf).all(1, keepdims=True)
    stack = jnp.where(valid, stack, 0)
    top = (logs := lax.stop_gradient(stack)).max(1, keepdims=True)
    gaps = jnp.maximum(logs - jnp.where(top > -np.inf, top, 0), np.finfo(logs.dtype).min)
    return _ones(stack), jnp.where(logs > -np.inf, gaps, logs), jnp.where(valid, top, np.nan)


@jax.custom_jvp
def _ones(logs: Array) -> Array:
    """exp(logs - logs held fixed): the values go in as logarithms, and their derivatives here."""
    return jnp.ones_like(logs)


@_ones.defjvp
def _ones_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    ones = _ones(*primals)
    return ones, ones * tangents[0]


def _by_size(arrays: Mapping[int, Array]) -> Iterator[tuple[list[int], Array]]:
    """Yield stacks of equal shapes, so that thousands of arrays trace as a few operations.

    Axes: variables, states, rows.
    """
    groups: dict[int, list[int]] = {}
    for variable, array in arrays.items():
        groups.setdefault(array.shape[-1], []).append(variable)
    for variables in groups.values():
        yield variables, _joined([arrays[variable] for variable in variables]).astype(float).mT


def _joined(arrays: list[Array]) -> Array:
    """Stack arrays once. XLA would otherwise copy the stacking into each of its readers."""
    return lax.optimization_barrier(jnp.stack(arrays))


def _reordered(array: Array, order: np.ndarray) -> Array:
    same = len(order) == len(array) and (order == np.arange(len(order))).all()
    return array if same else array[order.astype(np.int32)]
