"""The door for queries: a model, a question and evidence of any form go in, and arrays come out."""

from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from tensorbn.arrays import Array
from tensorbn.engine.chooser import Call
from tensorbn.engine.eager import answer_block
from tensorbn.engine.question import DISTRIBUTIONS, Question
from tensorbn.engine.refusals import check_result_size, memory_limit
from tensorbn.engine.traced import TracedModel, evaluate, is_traced_query, on_any_mesh
from tensorbn.errors import ImpossibleEvidence
from tensorbn.evidence.arrays import arrays_of
from tensorbn.evidence.block import BLOCK_ROWS, Block, Cases
from tensorbn.evidence.encode import cases_of
from tensorbn.evidence.signature import signature_of, with_certain_findings
from tensorbn.evidence.traced import TracedCases, traced_cases
from tensorbn.model.labels import listing
from tensorbn.model.model import Model, structure_of
from tensorbn.runtime.settings import current_settings, progress


class Answers(NamedTuple):
    values: Array
    """The question's outputs, flattened and stacked, by rows. NaN in an impossible row."""
    log_total: Array
    """Minus infinity in an impossible row."""
    cases: Cases


def answer(model: Model, question: Question, evidence: Any, memory: float | None) -> Answers:
    """Answer a question about a network or a factor graph. Any argument may be traced.

    Raises:
        ImpossibleEvidence: The evidence is a single concrete case, and has probability zero.
        TooExpensive: No route is within the limits on memory and time.
    """
    structure, limit = structure_of(model, *DISTRIBUTIONS), memory_limit(memory)
    if not is_traced_query(model, evidence):
        return answer_cases(model.checked(), question, cases_of(structure, evidence), limit)

    def traced(model: Model, cases: TracedCases) -> tuple[Array, Array]:
        values, logs = evaluate(TracedModel.of(model), question, arrays_of(structure, cases), limit)
        return values, logs[None]

    cases = traced_cases(structure, evidence)
    values, [log_total] = on_any_mesh(traced, model, cases)
    return Answers(values, log_total, cases.cases)


def answer_cases(
    model: Model, question: Question, cases: Cases, memory: int, to_come: int = 0
) -> Answers:
    """Answer a question about a `checked` model, a block of concrete rows at a time.

    Args:
        to_come: How many more rows like these are known to follow in other calls.
    """
    width = sum(question.widths(model.structure.sizes))
    check_result_size(8 * width * max(cases.rows, 1), memory)
    values, log_total = np.empty((width, cases.rows)), np.empty(cases.rows)
    with progress(cases.rows, "rows") if cases.rows > BLOCK_ROWS else nullcontext() as bar:
        for start, block in cases.blocks():
            if not block.rows:
                continue
            here = slice(start, start + block.rows)
            call, log_scale = call_for(model, question, cases, block, start - to_come, memory)
            log_total[here] = answer_block(call, values[:, here]) + log_scale
            if (impossible := log_total[here] == -np.inf).any():
                if cases.single and question.outputs:
                    raise impossible_evidence(model, block)
                values[:, here][:, impossible] = np.nan
            if bar is not None:
                bar.update(block.rows)
    return Answers(values, log_total, cases)


def call_for(
    model: Model, question: Question, cases: Cases, block: Block, start: int, memory: int
) -> tuple[Call, np.ndarray | float]:
    """Return what the chooser is told of a block, and ln of a factor taken out of its rows."""
    log_scale: np.ndarray | float = 0.0
    if block.likelihoods and not question.goal.has_utilities:
        block, log_scale = with_certain_findings(model.structure, block)
    expected, settings = cases.rows - start, current_settings()
    return Call(model, question, block, expected, memory, settings, cases.columns), log_scale


def impossible_evidence(model: Model, block: Block) -> ImpossibleEvidence:
    signature = signature_of(model.structure, block)
    observed = [model.structure.names[v] for v in sorted({*signature.coded, *signature.weighted})]
    return ImpossibleEvidence(
        f"The evidence on {listing(observed)} has probability zero in this model, so nothing "
        "follows from it."
    )
