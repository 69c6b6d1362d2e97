"""The chance that independent causes cover all of a row's slots, with no subtraction of totals.

A slot stands for an active finding. A cause in state s covers each slot j that it has a link to
with chance p[s, j]. For every subset S of the slots, g[S] is the chance that the causes so far
have covered all of S:

    a link   T g[S] = (1 - p) g[S] + p g[S - j]    for every S that holds j
    a cause  g'     = sum over s of weight[s] * (product of its links' T) g

Heckerman's Quickscore gets the same total from 2^k terms of alternating sign, which cancel.

Slots are opened one at a time, and a cause is swept in the stage that opens the last of its slots.
Slots with many causes come first, so most causes meet a short g. The transposed sweep gives every
cause's posterior. All rows advance together, each through its own links.
"""

import math
from collections.abc import Iterator
from functools import cache, reduce
from itertools import starmap
from operator import iadd
from typing import Any, NamedTuple

import numpy as np

from tensorbn import costs
from tensorbn.ragged import members, run_starts
from tensorbn.runtime.machine import stop_if_interrupted

MOST_SLOTS = 26
"""Beyond this a single g takes a gigabyte."""

_TILE_ENTRIES = 2**16
"""Rows are swept in tiles of this size: smaller ones take more calls, larger leave the cache."""
_SCRATCH = 10
"""The arrays of the size of g that a stage holds, besides those kept for the way back."""


class Stages(NamedTuple):
    """The order of each row's sweep. Causes are numbered by row, then by stage."""

    width: np.ndarray
    """For each row: the number of its slots that are swept."""
    causes: np.ndarray
    """How many are swept. Axes: rows, stages."""
    first_link: np.ndarray
    links: np.ndarray
    """For each cause: where its links begin, and how many there are."""
    place: np.ndarray
    """For each link: the stage that opens its slot, which is also the slot's bit in S."""

    def take(self, rows: np.ndarray) -> tuple["Stages", np.ndarray]:
        """These rows, which may repeat, and the number that each of their causes has here."""
        counts = self.causes.sum(1)
        _, old = members(run_starts(counts)[rows], counts[rows])
        by_row = self.width[rows], self.causes[rows]
        return Stages(*by_row, self.first_link[old], self.links[old], self.place), old

    def _by_stage(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's links in each stage, and the subsets in each stage."""
        rows, stages = self.causes.shape
        home = np.arange(rows * stages).repeat(self.causes.ravel())
        links = np.bincount(home, self.links, rows * stages).reshape(rows, stages)
        return links, 2.0 ** np.arange(1, stages + 1)

    def terms(self) -> np.ndarray:
        """Return each row's multiply-adds, for one direction and one state."""
        return np.matmul(*self._by_stage())

    def seconds(self, company: int) -> np.ndarray:
        """For each row, one direction and one state, among so many rows that share the calls."""
        links, entries = self._by_stage()
        tiles = np.clip(entries / _TILE_ENTRIES, 1 / company, 1)
        seconds = (
            links
            * (
                costs.SUBSET_SECONDS * entries
                + costs.SUBSET_ROW_SECONDS
                + costs.SUBSET_TILE_SECONDS * tiles
            )
        ).sum(1)
        return np.where(self.width > MOST_SLOTS, np.inf, seconds)

    def bytes(self, *, backward: bool) -> np.ndarray:
        """For each row, a bound on the working memory."""
        stage = np.arange(self.causes.shape[1])
        entries = 2.0 ** (stage + 1)
        kept = np.where(entries > _TILE_ENTRIES, 2 * np.sqrt(self.causes) + 2, self.causes)
        return 8 * ((_SCRATCH + backward * kept) * entries * (stage < self.width[:, None])).sum(1)


def arrange(
    rows: int, slot_row: np.ndarray, slot: np.ndarray, cause: np.ndarray
) -> tuple[Stages, np.ndarray, np.ndarray]:
    """Order a sweep, given the row of each slot, in rising order, and each link's two ends.

    No slot or cause is in two rows. Also returns each slot's place in its row, those without links
    last, and the links in the order that `Stages` has them.
    """
    degree = np.bincount(slot, minlength=len(slot_row))
    place = np.empty(len(slot_row), np.intp)
    ranks = np.arange(len(slot_row)) - run_starts(np.bincount(slot_row))[slot_row]
    place[np.lexsort((-degree, slot_row))] = ranks
    width = np.bincount(slot_row[degree > 0], minlength=rows)
    stages = min(width.max(initial=0), MOST_SLOTS) + 1

    bit = np.minimum(place[slot], MOST_SLOTS)
    by_cause = np.argsort(cause * stages - bit)
    first = np.flatnonzero(np.diff(cause[by_cause], prepend=-1))
    links, leading = np.diff(first, append=len(cause)), by_cause[first]
    home = slot_row[slot[leading]] * stages + bit[leading]
    # Causes with many links first, so that rows which advance together do equal work.
    turn = np.argsort(home * (links.max(initial=0) + 1) - links)
    first, links = first[turn], links[turn]
    order = by_cause[members(first, links)[1]]
    causes = np.bincount(home, minlength=rows * stages).reshape(rows, stages)
    return Stages(width, causes, run_starts(links), links, bit[order]), place, order


class Coverage(NamedTuple):
    total: np.ndarray
    """For each row, the chance that its swept slots are all covered."""
    joint: np.ndarray
    """The part of the total in which a cause has a state. Axes: states, causes."""
    by_leak: np.ndarray
    """The total is by_leak[0] + by_leak[1] * leak, for each leak. Axes: 2, rows, places."""


def cover(
    stages: Stages, leaks: np.ndarray, weights: np.ndarray, chances: np.ndarray, *, backward: bool
) -> Coverage:
    """Sweep every row. Without `backward`, only the totals are filled in.

    `leaks` (rows, places) are the chances that slots are covered with no cause. The axes of
    `weights` are (states, causes), and those of `chances` (states, links).
    """
    sweep = _Sweep(stages, leaks, weights, chances, backward)
    sweep.stage(0, np.arange(len(leaks)), np.ones((len(leaks), 1)))
    return sweep.found


class _Link(NamedTuple):
    """One link for each of some rows of a tile."""

    rows: np.ndarray | None
    """None stands for all of a step's rows, if their bits are the same too."""
    bits: np.ndarray
    chances: np.ndarray

    def apply(self, g: np.ndarray, state: int, *, transposed: bool) -> None:
        """T g, in place."""
        view: np.ndarray
        without: Any
        within: Any
        if self.rows is None:
            view = g.reshape(len(g), -1, 2, 1 << self.bits[0])
            without, within = np.s_[:, :, 0], np.s_[:, :, 1]
        else:
            view, without = g.reshape(-1), _subsets_without(g.shape[1])[self.bits]
            without += g.shape[1] * self.rows[:, None, None]
            within = without + (1 << self.bits)[:, None, None]
        p, low, high = self.chances[state], view[without], view[within]
        if transposed:
            low += p * high
            view[without] = low
        high *= 1 - p
        if not transposed:
            high += p * low
        view[within] = high


@cache
def _subsets_without(size: int) -> np.ndarray:
    """For each bit, the subsets that lack it. Only tiles of several rows ask, so it is small."""
    rest, masks = np.arange(size // 2), 1 << np.arange(size.bit_length() - 1)
    return rest + (rest & -masks[:, None, None])


class _Step:
    """One cause for each of a tile's first rows."""

    def __init__(self, sweep: "_Sweep", causes: np.ndarray) -> None:
        self.causes, self.rows, self.acts = causes, len(causes), sweep.acts
        self.weights = sweep.weights[:, causes, None]
        first, counts = sweep.stages.first_link[causes], sweep.stages.links[causes]
        self.links = []
        for turn in range(counts.max()):
            [rows] = (counts > turn).nonzero()
            links = first[rows] + turn
            bits = sweep.stages.place[links]
            alike = len(rows) == self.rows and (bits == bits[0]).all()
            chances = sweep.chances.take(links, 1)[..., None, None]
            self.links.append(_Link(None if alike else rows, bits, chances))

    def _branches(self, g: np.ndarray, *, transposed: bool) -> Iterator[np.ndarray]:
        """For each state: its weight, times the product of its links' T, times g."""
        stop_if_interrupted()
        for state, weight in enumerate(self.weights):
            branch = weight * g
            for link in self.links if self.acts[state] else ():
                link.apply(branch, state, transposed=transposed)
            yield branch

    def forward(self, g: np.ndarray) -> np.ndarray:
        """The g of a tile after this step. Rows that have no cause in it are left out."""
        return reduce(iadd, self._branches(g[: self.rows], transposed=False))

    def backward(self, adjoint: np.ndarray, g: np.ndarray, joint: np.ndarray) -> None:
        """Take a tile's adjoint back in place, given the g before this step."""
        adjoint, g = adjoint[: self.rows], g[: self.rows]

        def recorded(state: int, branch: np.ndarray) -> np.ndarray:
            joint[state, self.causes] = _dot(branch, g)
            return branch

        branches = enumerate(self._branches(adjoint, transposed=True))
        adjoint[:] = reduce(iadd, starmap(recorded, branches))


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("rs,rs->r", left, right)


class _Sweep:
    """Depth first: as g doubles with each stage, a tile of rows splits."""

    def __init__(
        self,
        stages: Stages,
        leaks: np.ndarray,
        weights: np.ndarray,
        chances: np.ndarray,
        backward: bool,
    ) -> None:
        self.stages, self.leaks, self.weights, self.chances = stages, leaks, weights, chances
        self.backward, self.acts = backward, [state.any() for state in chances]
        self.first_cause = run_starts(stages.causes.ravel()).reshape(stages.causes.shape)
        self.found = Coverage(
            np.empty(len(leaks)), np.zeros(weights.shape), np.zeros((2, *leaks.shape))
        )

    def stage(self, stage: int, rows: np.ndarray, g: np.ndarray) -> np.ndarray:
        """Finish these rows from g, over the slots before `stage`. Returns d total / d g."""
        done = self.stages.width[rows] == stage
        self.found.total[rows[done]] = g[done, -1]
        adjoint = np.zeros(g.shape)
        adjoint[done, -1] = 1
        [going] = (~done).nonzero()
        going = going[np.argsort(-self.stages.causes[rows[going], stage], kind="stable")]
        height = max(1, _TILE_ENTRIES >> (stage + 1))
        for start in range(0, len(going), height):
            tile = going[start : start + height]
            if (found := self._tile(stage, rows[tile], g[tile])) is not None:
                adjoint[tile] = found
        return adjoint

    def _tile(self, stage: int, rows: np.ndarray, below: np.ndarray) -> np.ndarray | None:
        leak = self.leaks[rows, stage, None]
        g = np.concatenate([below, leak * below], 1)
        first, counts = self.first_cause[rows, stage], self.stages.causes[rows, stage]
        steps = [_Step(self, first[counts > turn] + turn) for turn in range(counts[0])]
        # Of a long g only some versions are kept, and the rest are computed again.
        stride = max(math.isqrt(len(steps)), 1) if g.size > _TILE_ENTRIES else 1
        kept, after = [], np.empty(g.shape)
        for turn, step in enumerate(steps):
            if self.backward and turn % stride == 0:
                kept.append(g)
            after[step.rows : len(g)] = g[step.rows :]
            g = step.forward(g)
        after[: len(g)] = g
        adjoint = self.stage(stage + 1, rows, after)
        if not self.backward:
            return None
        for start in reversed(range(0, len(steps), stride)):
            some, versions = steps[start : start + stride], [kept.pop()]
            for step in some[:-1]:
                versions.append(step.forward(versions[-1]))
            for step in reversed(some):
                step.backward(adjoint, versions.pop(), self.found.joint)
        without, within = adjoint[:, : below.shape[1]], adjoint[:, below.shape[1] :]
        self.found.by_leak[:, rows, stage] = _dot(without, below), _dot(within, below)
        return without + leak * within
