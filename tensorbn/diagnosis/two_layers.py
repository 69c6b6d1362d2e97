"""Inference in two layers: independent roots, and binary findings that any of them can activate.

A quiet finding only reweights its roots. A root with a link to just one of a row's active findings
joins that finding's leak, and the other roots of active findings are swept by `cover`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tensorbn import costs
from tensorbn.backends.numbers import smallest_total
from tensorbn.diagnosis.coverage import Coverage, Stages, arrange, cover
from tensorbn.lazy import lazy
from tensorbn.ragged import members, run_starts

_GRID = 2.0**-20
"""Logarithms that are multiples of this add up exactly, however many they are."""
_LOWEST_MASK = -(2.0**20)
_LOG_SAFE, _LOG_PROMISED = np.log(1e-290), np.log(1e-305)
"""Underflow takes no digit that matters above the first. Nothing is promised below the second."""
_LEAST_DIFFERENCE = 1e-8
"""A smaller chance that is found as a ratio's difference from one has too few digits."""


class Pairs(NamedTuple):
    """Cells of a table of rows, in the order of the rows."""

    row: np.ndarray
    column: np.ndarray

    def where(self, chosen: np.ndarray | slice) -> "Pairs":
        return Pairs(self.row[chosen], self.column[chosen])

    def of_rows(self, chosen: np.ndarray) -> "Pairs":
        """The cells in the rows of a mask, with those rows numbered anew."""
        row, column = self.where(chosen[self.row])
        return Pairs((np.cumsum(chosen) - 1)[row], column)


@dataclass(frozen=True, eq=False)
class Links:
    """The arcs. Roots come in order of size, and their states are numbered one after another."""

    sizes: np.ndarray
    """For each root: how many states it has."""
    degree: np.ndarray
    """For each finding: how many of the next links are its own."""
    root: np.ndarray
    """For each link."""

    @lazy
    def most_states(self) -> int:
        return int(self.sizes[self.root].max(initial=1))

    @lazy
    def first_state(self) -> np.ndarray:
        return run_starts(self.sizes)

    @lazy
    def first_link(self) -> np.ndarray:
        return run_starts(self.degree)

    @lazy
    def first_entry(self) -> np.ndarray:
        """Each link has an entry for each state of its root."""
        return run_starts(self.sizes[self.root])

    def of(self, findings: Pairs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each link of these findings: its pair, its number, and its cause (row and root)."""
        pair, link = members(self.first_link[findings.column], self.degree[findings.column])
        return pair, link, findings.row[pair] * len(self.sizes) + self.root[link]


class Quieting(NamedTuple):
    """The terms of ln P(finding is quiet | its roots), other than the zeros and the leak's."""

    length: np.ndarray
    """For each finding: how many of the next terms are its own."""
    state: np.ndarray
    coarse: np.ndarray
    fine: np.ndarray
    """For each term: the root's state, and the logarithm in two parts."""


@dataclass(frozen=True, eq=False)
class TwoLayers:
    links: Links
    priors: np.ndarray
    """For each state of each root."""
    effects: np.ndarray
    """P(quiet) and P(active), from that root alone. Axes: 2, the links' entries."""
    leaks: np.ndarray
    """The same from no root. Axes: 2, findings."""

    @lazy
    def log_weakest(self) -> float:
        """ln of the smallest chance, other than zero, with which a root activates a finding."""
        return np.log(self.effects[1].min(initial=1, where=self.effects[1] > 0))

    @lazy
    def quieting(self) -> Quieting:
        links = self.links
        link, state = members(links.first_state[links.root], links.sizes[links.root])
        finding = np.arange(len(links.degree)).repeat(links.degree)[link]
        acts = self.effects[0] < 1
        logs = _log(self.effects[0, acts])
        coarse = np.round(logs / _GRID) * _GRID
        fine = np.subtract(logs, coarse, np.zeros(len(logs)), where=logs > -np.inf)
        count = np.bincount(finding[acts], minlength=len(links.degree))
        return Quieting(count, state[acts], coarse, fine)


def _log(values: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(values)


def _log_quiet(quiet: np.ndarray, active: np.ndarray) -> np.ndarray:
    """ln P(quiet), from whichever of the two chances has more digits."""
    return np.where(active < 0.5, np.log1p(-np.minimum(active, 0.5)), _log(quiet))


def _hazard(chance: np.ndarray) -> np.ndarray:
    """-ln(1 - chance), which adds up over independent causes and keeps small chances exact."""
    return -np.log1p(-np.minimum(chance, 1 - 2.0**-53))


def _shares(values: np.ndarray) -> np.ndarray:
    """Divided by their sums over the first axis, unless those are zero."""
    total = values.sum(0)
    return values / np.where(total > 0, total, 1)


def reweighted(
    layers: TwoLayers, quiet: Pairs, log_weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return ln P(roots | quiet findings, weights), and ln of each row's total.

    The total is NaN where a root must cross so low a mask that its other logarithms are rounded
    away. The axes of the first, and of `log_weights`, which it overwrites: the roots' states, rows.
    """
    terms, rows = layers.quieting, log_weights.shape[1]
    pair, term = members(run_starts(terms.length)[quiet.column], terms.length[quiet.column])
    at = terms.state[term] * rows + quiet.row[pair]
    coarse, fine = (
        np.bincount(at, part[term], log_weights.size).reshape(log_weights.shape)
        for part in (terms.coarse, terms.fine)
    )
    log_weights += _log(layers.priors)[:, None]
    log_weights += coarse
    log_total = np.zeros(rows)
    log_total += np.bincount(quiet.row, _log(layers.leaks[0, quiet.column]), rows)
    sizes, first = np.unique(layers.links.sizes, return_index=True)
    edges = [*layers.links.first_state[first], len(log_weights)]
    for size, (start, stop) in zip(sizes, pairwise(edges), strict=True):
        weights = log_weights[start:stop].reshape(-1, size, rows)
        top = weights.max(1, keepdims=True)
        weights -= np.where(top > -np.inf, top, 0)
        weights += fine[start:stop].reshape(weights.shape)
        total = np.exp(weights).sum(1, keepdims=True)
        weights -= np.log(np.where(total > 0, total, 1))
        masked = (top < _LOWEST_MASK) & (top > -np.inf)
        log_total += np.where(masked, np.nan, top + _log(total)).sum((0, 1))
    return log_weights, log_total


class Slots:
    """The active findings of some rows, and their links: private to a root, or shared."""

    def __init__(self, links: Links, rows: int, active: Pairs) -> None:
        self.rows, self.active = rows, active
        slot, link, cause = links.of(active)
        shared = np.bincount(cause)[cause] > 1
        [private], [shared] = (~shared).nonzero(), shared.nonzero()
        self.stages, self.place, order = arrange(rows, active.row, slot[shared], cause[shared])
        self.private_slot, self.private_link = slot[private], link[private]
        self.private_cause = cause[private]
        self.shared_link = link[shared[order]]
        self.shared_cause = cause[shared[order[self.stages.first_link]]]


class Explained:
    """Some rows, given their active findings and the `reweighted` roots.

    Arrays over causes or links have the states as their first axis, padded with zeros.
    """

    def __init__(
        self,
        layers: TwoLayers,
        slots: Slots,
        weights: np.ndarray,
        *,
        backward: bool,
        on_device: Callable | None = None,
    ) -> None:
        """`on_device` may stand in for `cover`, unless it returns None."""
        self._on_device = on_device
        self.layers, self.slots, self._weights = layers, slots, weights
        active = slots.active
        self._states = np.arange(layers.links.most_states)[:, None]
        self._private = self._weights_of(slots.private_cause)
        self._private_chances = self._effects(1, slots.private_link)
        self._shared = self._weights_of(slots.shared_cause)
        self._shared_chances = self._effects(1, slots.shared_link)

        self._own_hazard = _hazard((self._private * self._private_chances).sum(0))
        hazard = _hazard(layers.leaks[1, active.column])
        hazard += np.bincount(slots.private_slot, self._own_hazard, len(hazard))
        self._hazards = np.full((slots.rows, slots.place.max(initial=0) + 1), np.inf)
        self._hazards[active.row, slots.place] = hazard
        self._private_place = slots.place[slots.private_slot]
        self._coverage, factors = self._cover(slots.stages, self._hazards, self._shared, backward)
        self.log_total = _log(np.where(factors > smallest_total(factors), factors, 0)).sum(1)
        """ln P(active findings | the rest), or -inf where that is too small to trust."""
        self._log_scale = _log(factors[:, 0]) + _log(factors[:, 1:].min(1))
        """ln of the least that a cause's joints add up to."""

    def _cover(
        self, stages: Stages, hazards: np.ndarray, weights: np.ndarray, backward: bool
    ) -> tuple[Coverage, np.ndarray]:
        """Also returns the factors of each row's total: the sweep's, and the other slots' leaks."""
        leaks = -np.expm1(-hazards)
        given = stages, leaks, weights, self._shared_chances
        found = self._on_device(*given, backward=backward) if self._on_device else None
        found = found or cover(*given, backward=backward)
        swept = np.arange(leaks.shape[1]) < stages.width[:, None]
        found.by_leak[1, ~swept] = 1
        return found, np.column_stack([found.total, np.where(swept, 1, leaks)])

    def _cells(self, causes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where these causes' states are among the flattened weights, and which of them exist."""
        links = self.layers.links
        row, root = np.divmod(causes, len(links.sizes))
        cells = (links.first_state[root] + self._states) * self.slots.rows + row
        return cells, self._states < links.sizes[root]

    def _weights_of(self, causes: np.ndarray) -> np.ndarray:
        cells, exist = self._cells(causes)
        return self._weights.take(cells, mode="clip") * exist

    def _effects(self, which: int, link: np.ndarray) -> np.ndarray:
        links = self.layers.links
        found = self.layers.effects[which].take(links.first_entry[link] + self._states, mode="clip")
        return found * (self._states < links.sizes[links.root[link]])

    def posteriors(self) -> np.ndarray:
        """After a backward sweep. Axes: the roots' states, rows."""
        slots, found = self.slots, self._coverage
        at = slots.active.row[slots.private_slot] * self._hazards.shape[1] + self._private_place
        # What this subtraction loses is small beside the slot's whole leak, which divides it.
        others = -np.expm1(np.minimum(self._own_hazard - self._hazards.take(at), 0))
        leak = others + (1 - others) * self._private_chances
        by_weight = found.by_leak[0].take(at) + found.by_leak[1].take(at) * leak
        result = self._weights.copy()
        for causes, joint in [
            (slots.private_cause, self._private * by_weight),
            (slots.shared_cause, found.joint),
        ]:
            cells, exist = self._cells(causes)
            result.reshape(-1)[cells[exist]] = _shares(joint)[exist]
        return result

    @lazy
    def _positions(self) -> np.ndarray:
        """Each cause's position among the private ones, and among the shared, or -1."""
        positions = np.full((2, self.slots.rows * len(self.layers.links.sizes)), -1)
        kinds = self.slots.private_cause, self.slots.shared_cause
        for position, causes in zip(positions, kinds, strict=True):
            position[causes] = np.arange(len(causes))
        return positions

    def lost_digits(self, log_weights: np.ndarray, posteriors: np.ndarray) -> np.ndarray:
        """Return, for each row, whether underflow may have reached a posterior that is promised.

        A joint that is not zero is at least a root's weight times one way to cover each finding.
        """
        layers, active = self.layers, self.slots.active
        matters = log_weights > _LOG_PROMISED + self.log_total
        least = log_weights.min(0, initial=0, where=matters)
        leaks = layers.leaks[1, active.column]
        ways = np.where(leaks > 0, _log(leaks), least[active.row] + layers.log_weakest)
        swept = self.slots.place < self.slots.stages.width[active.row]
        bound = least + layers.log_weakest + np.bincount(active.row, ways * swept, len(least))
        doubtful = bound < _LOG_SAFE
        if doubtful.any():
            doubtful &= (matters & (_log(posteriors) + self._log_scale < _LOG_SAFE)).any(0)
        return doubtful

    def log_chance_of_quiet(self, asked: Pairs) -> np.ndarray:
        """Return ln P(quiet | the row), for findings that rows with a total leave open.

        It is NaN where it is too near zero to give the chance that the finding is active.
        """
        pair, link, cause = self.layers.links.of(asked)
        private, shared = self._positions[:, cause]
        joint = (weights := self._weights_of(cause)) * self._effects(0, link)
        is_private, is_shared = private >= 0, shared >= 0
        logs = _log_quiet(*self.layers.leaks[:, asked.column])
        each = _log_quiet(joint.sum(0), (weights * self._effects(1, link)).sum(0))
        logs += np.bincount(pair, np.where(is_shared, 0, each), len(logs))

        # Only a finding that has a root in common with an active one changes their total.
        touches = np.bincount(pair, is_private | is_shared, len(logs)) > 0
        rows, lane = asked.row[touches], (np.cumsum(touches) - 1)[pair]
        stages, causes = self.slots.stages.take(rows)
        weights, hazards = self._shared[:, causes], self._hazards[rows]
        moved = run_starts(stages.causes.sum(1)) - run_starts(self.slots.stages.causes.sum(1))[rows]
        weights[:, shared[is_shared] + moved[lane[is_shared]]] = joint[:, is_shared]
        private = private[is_private]
        chance = (_shares(joint[:, is_private]) * self._private_chances[:, private]).sum(0)
        change = _hazard(chance) - self._own_hazard[private]
        np.add.at(hazards, (lane[is_private], self._private_place[private]), change)
        _, factors = self._cover(stages, np.maximum(hazards, 0), weights, False)
        logs[touches] += _log(factors).sum(1) - self.log_total[rows]
        return np.where(touches & (logs > -_LEAST_DIFFERENCE), np.nan, np.minimum(logs, 0))


class Cost(NamedTuple):
    """For each row."""

    seconds: np.ndarray
    bytes: np.ndarray
    terms: np.ndarray


def reading_cost(links: Links, rows: int, findings: Pairs) -> Cost:
    """The part of the cost that is known before the `Slots` are, given the observed findings."""
    states = links.sizes.sum()
    entries = np.bincount(findings.row, links.degree[findings.column], rows) * links.most_states
    # Every row's leaks are padded to the most findings that any has.
    padding = np.bincount(findings.row).max(initial=0)
    return Cost(
        costs.ROOT_STATE_SECONDS * states + costs.LINK_STATE_SECONDS * entries,
        costs.ROOT_STATE_BYTES * (states + padding) + costs.LINK_STATE_BYTES * entries,
        states + entries,
    )


def sweeping_cost(links: Links, slots: Slots, company: int, asked: int, *, backward: bool) -> Cost:
    """The other cost, among `company` rows, if `log_chance_of_quiet` is `asked` of so many."""
    stages, states = slots.stages, links.most_states
    seconds = costs.DIAGNOSIS_CALL_SECONDS / company + stages.seconds(company) * (
        1 + backward
    ) * max(states - 1, 1)
    needed = stages.bytes(backward=backward)
    if asked:
        each = costs.LINK_STATE_SECONDS * links.degree.mean() * states + stages.seconds(
            company * asked
        )
        seconds, needed = seconds + asked * each, needed + asking_bytes(links, slots)
    return Cost(seconds, needed, stages.terms() * (1 + backward + asked) * max(states - 1, 1))


def asking_bytes(links: Links, slots: Slots) -> np.ndarray:
    """For each row, what `log_chance_of_quiet` needs for one finding."""
    entries = (links.degree.max() + slots.stages.causes.sum(1)) * links.most_states
    leaks = costs.ROOT_STATE_BYTES * slots.place.max(initial=0)
    return costs.LINK_STATE_BYTES * entries + leaks + slots.stages.bytes(backward=False)
