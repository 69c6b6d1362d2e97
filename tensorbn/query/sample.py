"""Random cases, from the prior or from a posterior."""

import numbers
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tensorbn.errors import EvidenceError, ModelError
from tensorbn.evidence.block import Block, blank_codes
from tensorbn.evidence.encode import cases_of
from tensorbn.model.factor_graph import Variable
from tensorbn.model.model import structure_of
from tensorbn.model.node import draw_states
from tensorbn.plan.problem import Goal
from tensorbn.plan.program import Program, entries
from tensorbn.query.answer import check_result_size, impossible_evidence, memory_limit
from tensorbn.query.cutset import cutset_of
from tensorbn.query.question import DISTRIBUTIONS, Distribution, Question
from tensorbn.query.routes import Routes
from tensorbn.query.signature import rows_of, signature_of
from tensorbn.query.slicing import Slicing
from tensorbn.query.solver import Solver
from tensorbn.query.solvers import solver_of
from tensorbn.query.targets import frame_of_labels, states_of
from tensorbn.run import conditioning
from tensorbn.run.limits import progress
from tensorbn.run.numbers import Linear, Scaled

_PIECE_DRAWS = 2**13


def sample(
    network: Distribution,
    n: int,
    evidence: Any = None,
    seed: int | None = 0,
    *,
    memory: float | None = None,
    cutset: str | Iterable[str] | None = None,
) -> pd.DataFrame:
    """`n` exact, independent draws given one case, as a categorical column for each variable."""
    structure, network = structure_of(network, *DISTRIBUTIONS), network.checked()
    if not isinstance(n, numbers.Integral) or n < 0:
        raise ModelError(f"The number of cases must be a whole number, at least 0, not {n!r}.")
    if seed is not None and (not isinstance(seed, numbers.Integral) or seed < 0):
        raise ModelError(f"The seed must be a whole number, at least 0, or None, not {seed!r}.")
    n = int(n)
    check_result_size(n * (len(network) + 32), 0)
    if not (cases := cases_of(structure, evidence)).single:
        raise EvidenceError("sample() takes a single case as its evidence, such as a dict.")
    random = np.random.default_rng(seed)
    # A plan draws the evidence's ancestors, and all that has no table of its own to follow.
    case, outputs = cases.read(0, 1), tuple(zip(structure.of_kind(Variable)))
    question = Question(outputs, True, Goal.CONDITIONALS, cutset=cutset_of(structure, cutset))
    solver = solver_of(network, question, signature_of(structure, case))
    drawn = _draw(solver, case, max(n, 1), random, memory_limit(memory))
    codes = {variable: own[:n] for variable, own in drawn.items()}
    for variable in structure.order:
        if variable not in codes and structure.sizes[variable]:
            parents = [codes[parent] for parent in structure.parents[variable]]
            [codes[variable]] = blank_codes(structure, 1, n)
            node = network.node(variable)
            for some in _pieces(n, node.parameters.size):
                own = [column[some] for column in parents]
                codes[variable][some] = node.draw(own, some.stop - some.start, random)
    named = {structure.names[v]: codes[v] for v in structure.observable}
    return frame_of_labels(named, states_of(structure, structure.observable))


def _pieces(n: int, table_entries: int) -> list[slice]:
    """Few enough draws to stay in the cache, and enough to repay summing the table."""
    step = max(_PIECE_DRAWS, 8 * table_entries)
    return [slice(start, min(start + step, n)) for start in range(0, n, step)]


def _draw(
    solver: Solver, case: Block, n: int, random: np.random.Generator, memory: int
) -> dict[int, np.ndarray]:
    for kind in Linear, Scaled:
        if slicing := solver.slicing(memory, kind):
            return _draw_by_cases(slicing, case, n, random)
        runner = solver.runner(1, memory, kind)
        tables = np.empty((runner.job.program.width, 1))
        rows, _ = rows_of(solver.model.structure, case, solver.signature)
        if runner.run(rows, tables, 1, memory)[0] > -np.inf:
            return _decode(runner.job.program, tables, case, n, random)
    raise impossible_evidence(solver.model, case)


def _draw_by_cases(
    slicing: Slicing, case: Block, n: int, random: np.random.Generator
) -> dict[int, np.ndarray]:
    """Draw the cutset from its posterior, and then the rest for each case that was drawn."""
    slicing.check(slicing.cases)
    network, coded, memory = slicing.each.model, slicing.each.signature.coded, slicing.memory

    def as_block(codes: np.ndarray) -> Block:
        return replace(case.take(np.zeros(codes.shape[1], int)), variables=coded, codes=codes)

    totals = Routes(network, Question((), total=True), coded, memory)
    rows = slicing.rows_of(case)
    log_total, held = -np.inf, np.repeat(rows.codes, n, 1)
    with progress(slicing.cases, "cases") as bar:
        for _, own in conditioning.cases(slicing.cut(slicing.cutset), rows, slicing.chunk()):
            logs = totals.solve(as_block(own.codes), np.empty((0, own.size)), slicing.cases)
            bar.update(own.size)
            if (more := np.logaddexp.reduce(logs)) > -np.inf:
                # A draw moves to these cases with their share of the weight so far.
                log_total = np.logaddexp(log_total, more)
                [moved] = np.nonzero(random.random(n) < np.exp(more - log_total))
                chances = np.exp(logs - more)
                held[:, moved] = own.codes[
                    :, random.choice(own.size, len(moved), p=chances / chances.sum())
                ]
    if log_total == -np.inf:
        raise impossible_evidence(network, case)
    codes: dict[int, np.ndarray] = {}
    distinct, which, counts = np.unique(held, axis=1, return_inverse=True, return_counts=True)
    groups = np.split(np.argsort(which.ravel(), kind="stable"), counts.cumsum())
    for column, draws in zip(distinct.T, groups, strict=False):
        found = _draw(slicing.each, as_block(column[:, None]), len(draws), random, memory)
        for variable, own_codes in found.items():
            codes.setdefault(variable, np.empty(n, own_codes.dtype))[draws] = own_codes
    return codes


def _decode(
    program: Program, tables: np.ndarray, case: Block, n: int, random: np.random.Generator
) -> dict[int, np.ndarray]:
    """Draw from each of a program's conditionals in turn."""
    kind = np.min_scalar_type(-max(program.sizes))
    observed = zip(case.variables, case.codes[:, 0], strict=True)
    codes = {variable: np.full(n, code, kind) for variable, code in observed if code >= 0}
    start = 0
    for top, bottom in program.outputs:
        given = program.values[bottom].scope
        drawn = program.values[top].scope[len(given) :]
        table = tables[start : start + program.entries[top]]
        start += len(table)
        table = table.reshape(-1, entries(program.sizes, drawn))
        codes |= {variable: np.empty(n, kind) for variable in drawn}
        for some in _pieces(n, table.size):
            row = np.zeros(some.stop - some.start, np.intp)
            for variable in given:
                row = row * program.sizes[variable] + codes[variable][some]
            found = draw_states(table, row, len(row), random)
            for variable in reversed(drawn):
                rest = found // program.sizes[variable]  # NumPy's divmod is several times slower.
                codes[variable][some], found = found - rest * program.sizes[variable], rest
    return codes
