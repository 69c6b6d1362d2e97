"""A model's numbers as a program's arguments, for concrete and traced models alike.

Every distribution is divided by its sum. Utilities and potentials are scaled so that no partial sum
exceeds one, which is what lets a total tell whether anything that matters has underflowed.
"""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorbn.arrays import Array, is_traced, namespace, segment_max, segment_sum
from tensorbn.backends.pattern import Patterns, pattern_of
from tensorbn.backends.stage import Ports
from tensorbn.engine.ports import CELLS, CellSums, Layout, holds_tables, logs_of
from tensorbn.errors import ModelError
from tensorbn.floats import fixed, quotient, split
from tensorbn.model.diagram import Utility
from tensorbn.model.factor_graph import Potential, Variable
from tensorbn.model.model import Model
from tensorbn.model.pooled import cells_of
from tensorbn.model.structure import Structure
from tensorbn.runtime.cache import remember

UNKNOWN = -1
_TINY = 1e-250
"""Concrete probabilities above this need no logarithms."""


class Tables(NamedTuple):
    """Cell i is cells[i] * exp(logs[i])."""

    cells: Array
    logs: Array | None
    log_scale: Array = 0.0
    """ln of what was taken out of a factor graph. NaN if traced parameters are not valid."""
    utility_unit: Array = 1.0
    """A power of two that no utility exceeds in size. Programs count in this unit."""

    @property
    def nbytes(self) -> int:
        return 2 * self.cells.nbytes


def tables_of(model: Model) -> Tables:
    """Return a model's normalized cells. Those of a concrete model are made only once."""
    if not is_traced(model.parameters):
        model = model.checked()
        key = model.structure, model.digest
        return remember(_normalized, model.structure, model.parameters, key=key)
    if model.parameters.shape != model.structure.offsets[-1:]:
        raise ModelError(f"The model's leaf has shape {model.parameters.shape}. Use vmap.")
    return remember(_jitted, model.structure)(model.parameters.astype(float))


def _jitted(structure: Structure) -> Any:
    """Under `grad` alone, each of its many small operations would be compiled by itself."""
    return jax.jit(partial(_normalized, structure))


def _normalized(structure: Structure, parameters: Array) -> Tables:
    layout, xp, traced = cells_of(structure), namespace(parameters), is_traced(parameters)
    utilities, potentials = structure.of_kind(Utility), structure.of_kind(Potential)
    undirected = bool(structure.of_kind(Variable))
    logs, log_scale, unit, valid = None, 0.0, 1.0, True
    if traced or utilities or undirected or ((parameters < _TINY) & (parameters > 0)).any():
        node = np.arange(len(structure.sizes), dtype=np.int32).repeat(np.diff(structure.offsets))
        is_utility = np.isin(node, utilities) if utilities else False
        if traced:
            valid = (jnp.isfinite(parameters) & ((parameters >= 0) | is_utility)).all()
            parameters = _with_finite_slopes(parameters)
        divisors = xp.ones((), parameters.dtype)
        if utilities:
            largest = xp.where(is_utility, abs(fixed(parameters)), 0).max()
            unit = xp.exp2(split(largest)[1].clip(-100, np.finfo(parameters.dtype).maxexp - 1))
            divisors = xp.where(is_utility, unit, 1)
        elif potentials:
            tops = segment_max(parameters, node, len(structure.sizes))
            tops = xp.where(tops > 0, tops, 1)
            divisors, log_scale = tops[node], xp.log(tops).sum()
        parameters, logs = quotient(parameters, divisors)
    plain = cells = layout.of(parameters)
    if logs is not None:
        plain = layout.of(parameters * xp.exp(logs))
        if not layout.are_parameters:  # Only a strength can be tiny, and not its complement.
            cells = xp.where(layout.sign > 0, cells, plain)
            logs = xp.where(layout.sign > 0, logs[layout.source], 0)
    if undirected:
        owned = remember(_owned_sums, structure)
        sums = segment_sum(fixed(plain), owned.groups, len(owned.nodes))
        divisors = xp.maximum(segment_max(sums, owned.nodes, len(structure.sizes)), 1)
        log_scale += xp.log(divisors).sum() + owned.log_free
        divisors = divisors[node]
    else:
        divisors = layout.row_sums(plain)
        if utilities:
            is_utility = np.isin(layout.node, utilities)
            divisors, plain = xp.where(is_utility, 1, divisors), xp.where(is_utility, 0, plain)
        valid = valid & (divisors > 0).all() & (plain >= 0).all() if traced else True
    if not traced and logs is not None and not logs.any():
        logs = None
    return Tables(cells / divisors, logs, xp.where(valid, log_scale, np.nan), unit)


def _with_finite_slopes(parameters: Array) -> Array:
    """Return the same numbers, but with finite derivatives by those that are zero or nearly so.

    The evidence may favour a state that is ruled out by more than a float can hold. The chain rule
    multiplies that by the zero, and infinity would make NaN of the whole distribution's gradient.
    A linear solve is JAX's one way to give a transpose its own code and keep forward mode.
    """
    kind = np.finfo(parameters.dtype)
    most, zeros = float(kind.max) / 1024, abs(fixed(parameters)) < kind.tiny

    def bounded(_: Any, slopes: Array) -> Array:
        return jnp.where(zeros, jnp.nan_to_num(slopes).clip(-most, most), slopes)

    return lax.custom_linear_solve(lambda same: same, parameters, lambda _, same: same, bounded)


class _OwnedSums(NamedTuple):
    """Each variable of a factor graph is owned by one potential.

    That is scaled so that its sums over what it owns are at most one, as a directed network's are.
    """

    groups: np.ndarray
    """By cell: the sum that it is in."""
    nodes: np.ndarray
    """By sum: its potential."""
    log_free: float
    """ln of the number of joint states of the variables that are in no potential."""


def _owned_sums(structure: Structure) -> _OwnedSums:
    groups, nodes = np.zeros(structure.offsets[-1], np.int32), list[int]()
    for node, axes in _owners(structure):
        shape = structure.families[node].shape
        kept = [1 if axis in axes else size for axis, size in enumerate(shape)]
        own = groups[slice(*structure.offsets[node : node + 2])].reshape(shape)
        own[...] = np.arange(len(nodes), len(nodes) + math.prod(kept)).reshape(kept)
        nodes += [node] * math.prod(kept)
    free = free_variables(structure)
    log_free = math.fsum(math.log(structure.sizes[variable]) for variable in free)
    return _OwnedSums(groups, np.array(nodes, np.int32), log_free)


def free_variables(structure: Structure) -> set[int]:
    """Return the variables of a factor graph that are in no potential."""
    held = (structure.parents[node] for node in structure.of_kind(Potential))
    return set(structure.of_kind(Variable)).difference(*held)


def _owners(structure: Structure) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Yield each potential with the axes that it owns: of the variables that no later one has."""
    holders: dict[int, set[int]] = {}
    for node in (left := dict.fromkeys(structure.of_kind(Potential))):
        for variable in structure.parents[node]:
            holders.setdefault(variable, set()).add(node)
    ready = [node for own in holders.values() if len(own) == 1 for node in own]
    waiting = list(left)
    while left:
        if (node := (ready or waiting).pop()) in left:
            del left[node]
            scope = structure.parents[node]
            yield node, tuple(axis for axis, v in enumerate(scope) if len(holders[v]) == 1)
            for variable in scope:
                holders[variable].remove(node)
                ready += holders[variable] if len(holders[variable]) == 1 else ()


def in_callers_precision(tables: Tables) -> Tables:
    """Return concrete tables with logarithms for the cells that the caller's floats would lose."""
    least = np.finfo(jnp.result_type(float)).tiny ** 0.8
    if (
        is_traced(tables.cells)
        or not (tiny := (abs(tables.cells) < least) & (tables.cells != 0)).any()
    ):
        return tables
    logs = np.log(np.where(tiny, abs(tables.cells), 1)) + (
        0 if tables.logs is None else tables.logs
    )
    return tables._replace(cells=np.where(tiny, np.sign(tables.cells), tables.cells), logs=logs)


def layout_of(structure: Structure) -> Layout:
    return remember(Layout, structure)


def sums_of(layout: Layout, port: str) -> CellSums:
    return remember(Layout.sums, layout, port)


def arguments_of(layout: Layout, tables: Tables, ports: Iterable[str]) -> Ports:
    """Return those of some ports that hold a model's numbers, with any logarithms."""
    arguments = {}
    for port in filter(holds_tables, ports):
        values, logs = tables[:2] if port == CELLS else sums_of(layout, port)(*tables[:2])
        arguments[port] = values[:, None]
        if logs is not None:
            arguments[logs_of(port)] = logs[:, None]
    return arguments


def known_cells(model: Model) -> bytes:
    """Return an int8 for each cell: 0 or 1 if derivatives leave it at that, or else `UNKNOWN`."""
    layout = cells_of(model.structure)
    if is_traced(model.parameters):
        if layout.are_parameters:
            return np.full(layout.offsets[-1], UNKNOWN, np.int8).tobytes()
        return np.where(layout.sign == 0, layout.base, UNKNOWN).astype(np.int8).tobytes()
    cells, logs, *_ = tables_of(model)
    ones = (cells == 1) & (True if logs is None else logs == 0)
    if not model.structure.of_kind(Variable):  # Beside 1e-20, a one is only rounded.
        ones &= layout.row_sums((cells != 0).astype(float)) == 1
    return np.where(cells == 0, 0, np.where(ones, 1, UNKNOWN)).astype(np.int8).tobytes()


def patterns_of(layout: Layout, known: bytes, ports: Iterable[str]) -> Patterns:
    """Return the patterns that some `known_cells` give to some ports."""
    cells = np.frombuffer(known, np.int8)
    marks = arguments_of(layout, Tables(np.where(cells == UNKNOWN, np.nan, cells), None), ports)
    return {port: pattern_of(own[:, 0] == 0, own[:, 0] == 1) for port, own in marks.items()}


def floors_of(model: Model) -> list[float]:
    """Return, for each node of a concrete model, log2 of its smallest cell that is not zero."""
    return remember(_floors, model, key=(model.structure, model.digest))


def _floors(model: Model) -> list[float]:
    sizes, offsets = np.abs(tables_of(model).cells), cells_of(model.structure).offsets
    least = np.minimum.reduceat(np.append(np.where(sizes > 0, sizes, 1), 1), offsets[:-1])
    return np.log2(np.minimum(least, 1)).tolist()
