"""The best policies for rows of evidence that all force the same decisions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate, pairwise

import numpy as np

from tensorbn.arrays import Array
from tensorbn.engine import Goal, Question, answer_cases, tables_of
from tensorbn.errors import EvidenceError, ModelError, TooExpensive
from tensorbn.evidence.block import Block, Cases
from tensorbn.evidence.signature import Signature, signature_of
from tensorbn.lazy import lazy
from tensorbn.model.diagram import Decision, InfluenceDiagram, Utility
from tensorbn.model.structure import Structure
from tensorbn.planner.recall import Diagram, Recall
from tensorbn.planner.relevance import ancestors
from tensorbn.program.program import Scope, entries
from tensorbn.wording import size_text

ByFamily = dict[Scope, np.ndarray]

_TIE = 8
"""Expected utilities that differ by this many epsilons differ only by rounding."""
_POLICY_BYTES = 48
"""For an entry of a policy and its two answers, each with a copy."""


@lru_cache(maxsize=256)
def policies_fit(structure: Structure, recall: Recall, memory: int) -> bool:
    """Whether the policies' own tables fit in memory, which no cutset can shrink."""
    return _POLICY_BYTES * sum(entries(structure.sizes, f) for f in recall.families) <= memory


def recall_of(structure: Structure, signature: Signature, limited_memory: bool) -> Recall:
    decisions, names = set(structure.of_kind(Decision)), structure.names
    diagram = Diagram(
        structure.parents,
        tuple(node for node in structure.order if node in decisions),
        set(structure.of_kind(Utility)),
        set(signature.always),
        {*signature.sometimes, *signature.weighted},
    )
    for decision in sorted(diagram.weighted & decisions):
        raise EvidenceError(
            f'Evidence on the decision "{names[decision]}" forces it, so it must be one option, '
            "not a set or a likelihood."
        )
    if below := diagram.evidence_below_a_decision():
        decision, node = below
        raise EvidenceError(
            f'"{names[node]}" depends on the decision "{names[decision]}", so it cannot be known '
            f'before that is made. Give "{names[decision]}" as evidence too, or leave it out.'
        )
    if limited_memory:
        return diagram.with_limited_memory()
    if pair := diagram.unordered():
        raise ModelError(
            f'No path orders the decisions "{names[pair.first]}" and "{names[pair.second]}", and '
            "their order could change what each knows. Add an arc from the earlier to the later, "
            "or pass limited_memory=True if each knows only its parents."
        )
    return diagram.with_perfect_recall()


@dataclass(frozen=True)
class Strategy:
    """In every array here, the axes are the rows and then a decision's family."""

    diagram: InfluenceDiagram
    block: Block
    limited_memory: bool
    memory: int

    @lazy
    def recall(self) -> Recall:
        structure = self.diagram.structure
        return recall_of(structure, signature_of(structure, self.block), self.limited_memory)

    def _ask(self, question: Question, block: Block) -> tuple[np.ndarray, ByFamily]:
        """The expected utility, NaN where the evidence is impossible, and each family's answer."""
        sizes = self.diagram.structure.sizes
        # With the same columns for every case, cases that observe other nodes can share a program.
        cases = Cases.of(block, self.recall.knowable)
        values = answer_cases(self.diagram, question, cases, self.memory).values
        halves = (2,) * (question.goal is Goal.POLICIES)
        spans = pairwise(accumulate(question.widths(sizes)))
        return values[0] * tables_of(self.diagram).utility_unit, {
            family: values[a:b].T.reshape(block.rows, *(sizes[v] for v in family), *halves)
            for family, (a, b) in zip(question.outputs[1:], spans, strict=True)
        }

    def solve(self) -> tuple[np.ndarray, ByFamily]:
        """The expected utility, and each family's choices, which have no axis for the options."""
        if self.limited_memory:
            return self._update_single_policies()
        families, stages = self.recall.families, self.recall.stages
        try:
            utility, options = self._ask(
                Question(((), *families), True, Goal.STRATEGY, stages), self.block
            )
        except TooExpensive as error:
            # One policy at a time, from the last, is as exact. It only sums, so it can be sliced.
            if not policies_fit(self.diagram.structure, self.recall, self.memory):
                raise self._too_much_recall(error) from None
            return self._update_single_policies()
        return utility, {family: best_options(own).argmax(-1) for family, own in options.items()}

    def _too_much_recall(self, error: TooExpensive) -> TooExpensive:
        """The error, with a remedy if a decision remembers more than its parents."""
        structure = self.diagram.structure
        *known, decision = max(self.recall.families, key=len, default=(0,))
        if set(known) <= set(structure.parents[decision]):
            return error
        return TooExpensive(
            f'With perfect recall, the decision "{structure.names[decision]}" depends on '
            f"{len(known)} variables. This needs at least {size_text(error.needed)}, and the limit "
            f"is {size_text(error.limit)}. With limited_memory=True, it knows only its parents.",
            error.needed,
            error.limit,
        )

    def _update_single_policies(self) -> tuple[np.ndarray, ByFamily]:
        """Improve one policy at a time, starting from policies that choose at random."""
        families, choices = self.recall.families, ByFamily()
        utility, options = self.consequences(families, choices)
        record = np.full(self.block.rows, -np.inf)
        while True:
            for family in families:
                best = best_options(options[family][..., 1])
                choice = best.argmax(-1)
                if (old := choices.get(family)) is not None:
                    kept = np.take_along_axis(best, old[..., None], -1)[..., 0]
                    choice = np.where(kept, old, choice)
                if old is None or (choice != old).any():
                    choices[family] = choice
                    utility, options = self.consequences(families, choices)
            # Rounding could make equally good policies take turns forever, but not set records.
            if not (utility > record).any():
                return utility, choices
            record = np.fmax(record, utility)

    def consequences(
        self, families: Sequence[Scope], choices: ByFamily
    ) -> tuple[np.ndarray, ByFamily]:
        """As `Goal.POLICIES` has them. An open decision with no choices is made at random."""
        sizes, rows = self.diagram.structure.sizes, self.block.rows
        policies = {}
        for family in families:
            policy = np.ones((rows, *(sizes[v] for v in family)))
            if family in choices:
                policy *= choices[family][..., None] == np.arange(sizes[family[-1]])
            policies[family[-1]] = policy.reshape(rows, -1)
        block = replace(self.block, likelihoods=self.block.likelihoods | policies)
        return self._ask(Question(((), *families), True, Goal.POLICIES), block)


@dataclass(frozen=True)
class Prospects:
    """What follows from some choices. Their families may have parents that do not matter."""

    strategy: Strategy
    choices: ByFamily

    def _given(self, choices: ByFamily) -> ByFamily:
        return self.strategy.consequences(list(self.choices), choices)[1]

    @lazy
    def _followed(self) -> ByFamily:
        return self._given(self.choices)

    def of(self, family: Scope) -> tuple[np.ndarray, np.ndarray]:
        """Each option's expected utility, and the chance of the parents' states.

        For states that the choices never reach, the decisions that lead there are made at random.
        """
        own, diagram = self._followed[family], self.strategy.diagram
        reach = own[..., 0].max(-1)
        if (reach == 0).any():
            parents = list(diagram.structure.parents)
            for other in self.strategy.recall.families:
                parents[other[-1]] = other[:-1]
            above = ancestors(parents, family[:-1])
            rest = {other: codes for other, codes in self.choices.items() if other[-1] not in above}
            own = np.where(reach[..., None, None] > 0, own, self._given(rest)[family])
        chance = np.where(own[..., 0] > 0, own[..., 0], np.nan)
        return own[..., 1] / chance * tables_of(diagram).utility_unit, reach


def best_options(options: Array) -> Array:
    """Whether each option is as good as any. All are, where nothing is known."""
    top = options.max(-1, keepdims=True)
    return ~(options < top - _TIE * np.finfo(top.dtype).eps * abs(top))
