"""The tables that a sampler draws from, planned the same way whatever came before."""

from typing import NamedTuple

import numpy as np

from tensorbn.backends.backend import NumpyEinsum
from tensorbn.engine.answers import call_for, impossible_evidence
from tensorbn.engine.chooser import check, one_program
from tensorbn.engine.eager import Attempt, Outcome, row_ports, settle
from tensorbn.engine.executables import Executable
from tensorbn.engine.options import Option
from tensorbn.engine.question import Question
from tensorbn.evidence.block import Block, Cases
from tensorbn.evidence.signature import rows_of
from tensorbn.model.factor_graph import Variable
from tensorbn.model.model import Model
from tensorbn.planner.problem import Goal
from tensorbn.program.derivatives import LOG_TOTAL
from tensorbn.program.program import ANSWERS, Scope
from tensorbn.runtime import status
from tensorbn.runtime.cache import remember


class Conditional(NamedTuple):
    """P(drawn | given). Some of the variables may be hidden variables of gates."""

    given: Scope
    drawn: Scope
    table: np.ndarray
    """Flat, in the order of the given variables and then the drawn."""
    sizes: tuple[int, ...]


class Conditionals(NamedTuple):
    """Either tables, in an order to draw from, or a cutset that has to be drawn first."""

    tables: list[Conditional]
    cutset: Scope
    case: Block
    """The evidence as it was used."""


def conditionals_of(model: Model, case: Block, cutset: Scope, memory: int) -> Conditionals:
    """Factor the posterior of the evidence's ancestors, and of all that has no table of its own.

    Raises:
        ImpossibleEvidence: The case has probability zero.
    """
    outputs = tuple(zip(model.structure.of_kind(Variable)))
    question = Question(outputs, True, Goal.CONDITIONALS, cutset=cutset)
    first, _ = call_for(model, question, Cases.of(case), case, 0, memory)
    found = [Conditionals([], (), first.block)]

    def run(attempt: Attempt, _: np.ndarray | None) -> Outcome:
        call = first._replace(numbers=attempt.numbers)
        check(call, route := one_program(call))
        plan, program = route.plan, route.plan.program
        if plan.cutset:
            found.append(Conditionals([], plan.cutset, call.block))
            return Outcome(np.zeros(1), np.array([status.FINE]))
        arguments = plan, Option(NumpyEinsum(), None, 0, 0, 0), attempt.numbers, model
        executable = remember(Executable, *arguments, key=(plan, attempt.numbers, model.digest))
        rows = row_ports(
            rows_of(model.structure, call.block, plan.task.signature)[0], attempt.shrinkage
        )
        written = executable.rows.pieces(executable.bound.constants, rows)
        tables = []
        for value, place, divisor in program.outputs:
            given = program.values[divisor].scope
            table = written[ANSWERS][place.offset : place.offset + program.entries[value], 0]
            sizes = tuple(program.sizes[v] for v in place.scope)
            tables.append(Conditional(given, place.scope[len(given) :], table, sizes))
        found.append(Conditionals(tables, (), call.block))
        return Outcome(written[LOG_TOTAL][0], written[status.STATUS][0])

    if settle(run, Attempt())[0] == -np.inf:
        raise impossible_evidence(model, case)
    return found[-1]
