"""Gradients by a model's cells, summed over fixed rows, again and again. This is fitting's door."""

import math
from collections.abc import Set
from typing import NamedTuple

import numpy as np

from tensorbn import costs
from tensorbn.backends.backend import NumpyCircuit, NumpyEinsum
from tensorbn.backends.stage import Ports
from tensorbn.engine.chooser import Call, best_for, check
from tensorbn.engine.eager import Attempt, Outcome, row_ports, settle
from tensorbn.engine.executables import best_plan
from tensorbn.engine.history import Usage
from tensorbn.engine.options import Option, staged
from tensorbn.engine.plans import Planned, Task
from tensorbn.engine.ports import CELLS, Layout, logs_of
from tensorbn.engine.question import Question
from tensorbn.engine.tables import UNKNOWN, Tables, arguments_of, known_cells, patterns_of, sums_of
from tensorbn.evidence.block import Block
from tensorbn.evidence.signature import Rows, rows_of, signature_of
from tensorbn.floats import quotient
from tensorbn.model.model import Model
from tensorbn.program.derivatives import LOG_TOTAL, ROW_WEIGHTS
from tensorbn.program.program import ANSWERS
from tensorbn.runtime import status
from tensorbn.runtime.cache import remember
from tensorbn.runtime.executable import SharedSteps, structural_patterns
from tensorbn.runtime.host import HostRows
from tensorbn.runtime.machine import without_collection
from tensorbn.runtime.settings import current_settings

_TINY = 1e-250


class _Executable(NamedTuple):
    layout: Layout
    shared: SharedSteps
    rows: HostRows

    @property
    def nbytes(self) -> float:
        return self.rows.nbytes


class Passes:
    """Passes over some rows, for any cells that keep the zeros and ones of a model.

    The cells are not normalized, so derivatives are those of polynomials in them. Earlier calls
    play no part in the choice of backend, so a run repeats to the last bit.
    """

    def __init__(self, model: Model, block: Block, kept: Set[int], memory: int) -> None:
        """The `kept` variables are not barren, even if no row observes them."""
        self.model, self.block, self.memory = model, block, memory
        signature = signature_of(model.structure, block)
        sometimes = tuple(sorted({*signature.sometimes, *kept}.difference(signature.always)))
        self.signature, self.known = signature._replace(sometimes=sometimes), known_cells(model)
        self.rows, self.log_scale = rows_of(model.structure, block, self.signature)
        self._executables: dict[tuple, _Executable] = {}

    def answers(self, question: Question, cells: np.ndarray) -> np.ndarray:
        """Return the answers, of (entries, rows). They are NaN in an impossible row."""
        log_total, answers, _ = self._run(question, cells, {})
        return np.where(log_total > -np.inf, answers, np.nan)

    def counts(
        self, question: Question, cells: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return ln of each row's total, and each cell times a derivative by it.

        The derivative is that of the sum of weights * ln(total), which gives EM's expected counts.
        If the question has outputs, it is that of the sum of weights * answers.

        Args:
            weights: Axes: one or the answers' entries, rows.
        """
        port = f"d1 {ANSWERS}" if question.outputs else ROW_WEIGHTS
        log_total, _, counts = self._run(question._replace(slopes=True), cells, {port: weights})
        # A gate that subtracts can leave a count that is truly zero just below it.
        return log_total, counts if question.outputs else np.maximum(counts, 0)

    def derivatives(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return ln of each row's total, and the derivative of their sum by each cell, even a zero.

        No gate takes a form that subtracts, so a total is linear in each distribution.
        """
        question = Question((), total=True, slopes=True)
        weights = {ROW_WEIGHTS: np.ones((1, self.block.rows))}
        return self._run(question, cells, weights, plain=True)[::2]

    def _run(
        self, question: Question, cells: np.ndarray, given: Ports, plain: bool = False
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`plain` asks for `derivatives` in place of `counts`."""
        tables = Tables(cells, None)
        if ((cells < _TINY) & (cells > 0)).any():
            tables = Tables(*quotient(cells, np.ones(())))
        width = 0 if question.slopes else sum(question.widths(self.model.structure.sizes))
        answers, counts = np.empty((width, self.block.rows)), np.zeros(len(cells))

        def run(attempt: Attempt, some: np.ndarray | None) -> Outcome:
            at = slice(None) if some is None else some
            rows = Rows(*(array[:, at] for array in self.rows))
            layout, shared, host = self._executable(question, attempt, rows.codes.shape[1], plain)
            arguments = arguments_of(layout, tables, shared.stages.program.arguments)
            with np.errstate(all="ignore"):
                ports = shared.before(arguments)
                by_row = row_ports(rows, attempt.shrinkage) | {
                    p: a[:, at] for p, a in given.items()
                }
                written = host.pieces(host.pieces.prepare(ports), by_row)
                sums = {port: written[port] for port in shared.stages.sums}
                for name, slopes in shared.after(ports, sums, arguments).items():
                    counts[:] += (_derivatives if plain else _counts)(
                        layout, name.removeprefix("d1 "), slopes, tables, arguments
                    )
            if width:
                answers[:, at] = written[ANSWERS]
            return Outcome(written[LOG_TOTAL][0], written[status.STATUS][0], self.log_scale[at])

        return settle(run, Attempt(signed=not plain)), answers, counts

    def _executable(
        self, question: Question, attempt: Attempt, rows: int, plain: bool
    ) -> _Executable:
        # All numbers of rows up to a power of sixteen share an executable.
        size = min(self.block.rows, 16 ** math.ceil(math.log(rows, 16)))
        question, model = question._replace(signed=attempt.signed), self.model
        if (key := (question, attempt.numbers, size, plain)) not in self._executables:
            settings = current_settings()._replace(precision="float64")
            call = Call(
                model, question, self.block, size, self.memory, settings, None, attempt.numbers
            )
            task = Task(model.structure, model.sparsity, question, self.signature, self.memory)
            calls = 0 if plain else costs.EXPECTED_ITERATIONS / costs.EXPECTED_CALLS_PER_PAST_CALL
            known = np.full(len(self.known), UNKNOWN, np.int8).tobytes() if plain else self.known
            check(call, route := best_for(call, task.interned(), Usage(calls, calls * size)))
            assert route.option is not None
            option = Option(*route.option[:2], 0, 0, 0)
            self._executables[key] = remember(_built, route.plan, option, attempt.numbers, known)
        return self._executables[key]


def _counts(
    layout: Layout, port: str, slopes: np.ndarray, tables: Tables, arguments: Ports
) -> np.ndarray:
    """Return each cell times the derivative by it, through one port."""
    if port == CELLS:
        return np.where(tables.cells == 0, 0, tables.cells * slopes[:, 0])
    sums = sums_of(layout, port)
    terms = tables.cells[sums.cells] * slopes[sums.entries, 0]
    if tables.logs is not None:
        terms *= np.exp(
            tables.logs[sums.cells] - arguments[layout.ports[port].logs][sums.entries, 0]
        )
    terms[tables.cells[sums.cells] == 0] = 0
    return np.bincount(sums.cells, terms, len(tables.cells))


def _derivatives(
    layout: Layout, port: str, slopes: np.ndarray, tables: Tables, arguments: Ports
) -> np.ndarray:
    """Return the derivative by each cell, through one port."""
    if tables.logs is not None:
        slopes = slopes * np.exp(-arguments[logs_of(port)])
    if port == CELLS:
        return slopes[:, 0]
    sums = sums_of(layout, port)
    return np.bincount(sums.cells, slopes[sums.entries, 0], len(tables.cells))


@without_collection()
def _built(plan: Planned, option: Option, numbers: type, known: bytes) -> _Executable:
    backend, built = option.backend, dict[Planned, _Executable]()

    def build(plan: Planned) -> _Executable:
        stages, layout = staged(plan.program, backend), plan.factors.layout
        patterns = structural_patterns(stages, patterns_of(layout, known, plan.program.arguments))
        segments = list(filter(None, [stages.before, stages.after]))

        def seconds(candidate: NumpyEinsum) -> float:
            prices = [candidate.price(segment, numbers, 1) for segment in segments]
            return sum(p.build / costs.EXPECTED_ITERATIONS + p.call + p.lane for p in prices)

        shared = SharedSteps(
            stages, numbers, min(NumpyEinsum(), NumpyCircuit(), key=seconds), patterns
        )
        rows = HostRows(stages, numbers, backend, patterns, option.mesh, plan.room)
        return _Executable(layout, shared, rows)

    def work_of(candidate: Planned) -> float:
        built[candidate] = build(candidate)
        return built[candidate].rows.estimate.seconds(2**16, plan.task.memory, 1)

    best = best_plan(plan, numbers, work_of) if backend.compiles else plan
    return built.get(best) or build(best)
