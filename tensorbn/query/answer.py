"""What all exact queries share: reading the evidence, and answering it block by block."""

import numbers
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tensorbn.errors import ImpossibleEvidence, ModelError, TooExpensive
from tensorbn.evidence.block import BLOCK_ROWS, Block, Cases
from tensorbn.evidence.encode import cases_of
from tensorbn.model.labels import listing
from tensorbn.model.model import Model, structure_of
from tensorbn.query.question import DISTRIBUTIONS, Question
from tensorbn.query.routes import Routes
from tensorbn.query.signature import signature_of
from tensorbn.run.limits import progress
from tensorbn.run.machine import default_memory
from tensorbn.wording import size_text

_NEAR, _FAR = 2.0**30, 2.0**50


class Answers(NamedTuple):
    values: np.ndarray
    """The question's outputs, flattened and stacked, by rows. NaN in an impossible row."""
    log_total: np.ndarray
    """Minus infinity in an impossible row."""
    cases: Cases


def memory_limit(memory: float | None) -> int:
    if memory is None:
        return default_memory()
    if not isinstance(memory, numbers.Real) or not memory > 0:
        raise ModelError(f"memory= takes a positive number of bytes, not {memory!r}.")
    return int(min(memory, 2**62))


def check_result_size(size: int, memory: int) -> None:
    """A result is not working memory, so only one that the machine cannot hold is refused."""
    if size > (limit := max(memory, 2 * default_memory())):
        raise TooExpensive(
            f"The result alone would take {size_text(size)}, and this machine has "
            f"{size_text(limit)}. Ask about fewer variables, or fewer rows at a time.",
            size,
            limit,
        )


def answer(model: Model, question: Question, evidence: Any, memory: float | None) -> Answers:
    structure, limit = structure_of(model, *DISTRIBUTIONS), memory_limit(memory)
    return answer_cases(model.checked(), question, cases_of(structure, evidence), limit)


def answer_cases(model: Model, question: Question, cases: Cases, memory: int) -> Answers:
    width = sum(question.widths(model.structure.sizes))
    check_result_size(8 * width * max(cases.rows, 1), memory)
    values, log_total = np.empty((width, cases.rows)), np.empty(cases.rows)
    routes = Routes(model, question, cases.columns, memory)
    with progress(cases.rows, "rows") if cases.rows > BLOCK_ROWS else nullcontext() as bar:
        for start, block in cases.blocks():
            if not block.rows:
                continue
            here = slice(start, start + block.rows)
            log_total[here] = routes.solve(block, values[:, here], cases.rows - start)
            if width and block.log_likelihoods:
                _answer_far_rows(routes, block, log_total[here], values[:, here])
            if (impossible := log_total[here] == -np.inf).any():
                if cases.single and question.outputs:
                    raise impossible_evidence(model, block)
                values[:, here][:, impossible] = np.nan
            if bar is not None:
                bar.update(block.rows)
    return Answers(values, log_total, cases)


def _answer_far_rows(
    routes: Routes, block: Block, log_total: np.ndarray, answers: np.ndarray
) -> None:
    """Answer again the rows whose every explanation crosses a log-likelihood such as -1e30.

    An exponent of that size no longer counts single powers of two. Only the order of such
    logarithms matters, so they are scaled down together.
    """
    tops = {v: logs.max(1, keepdims=True) for v, logs in block.log_likelihoods.items()}
    with np.errstate(invalid="ignore"):  # In an impossible row.
        depth = sum(tops.values()) - log_total[:, None]
    if len(far := np.flatnonzero((depth > _FAR) & (depth < np.inf))):
        some, scale = block.take(far), _FAR / depth[far]
        gaps = {v: logs - tops[v][far] for v, logs in some.log_likelihoods.items()}
        nearer = {v: np.minimum(g * scale, np.maximum(g, -_NEAR)) for v, g in gaps.items()}
        found = np.empty((len(answers), len(far)))
        routes.solve(replace(some, log_likelihoods=nearer), found, len(far))
        answers[:, far] = found


def impossible_evidence(model: Model, block: Block) -> ImpossibleEvidence:
    signature = signature_of(model.structure, block)
    observed = [model.structure.names[v] for v in sorted({*signature.coded, *signature.weighted})]
    return ImpossibleEvidence(
        f"The evidence on {listing(observed)} has probability zero in this model, so nothing "
        "follows from it."
    )
