"""The states that a row's evidence leaves possible, as far as single tables' zeros can tell.

This is arc consistency: a state goes if, in some table, all its non-zero entries have a state
that has gone. Rows are bits, so 64 of them take the time of one.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from tensorbn.backends.stage import indicator
from tensorbn.program.program import Scope
from tensorbn.ragged import members, run_starts

_MOST_ROUNDS, _MOST_ENTRIES = 24, 2**15
"""Stopping early, or passing over a large table, only leaves some impossible states in."""


class PossibleStates:
    """States are numbered one variable after another."""

    def __init__(
        self, sizes: Sequence[int], coded: Scope, tables: Iterable[tuple[Scope, np.ndarray]]
    ) -> None:
        self.sizes = np.array(sizes)
        self.first = run_starts(self.sizes)
        self._code, self._coded = members(self.first[list(coded)], self.sizes[list(coded)])
        self._state = self._coded - self.first[list(coded)][self._code]
        entries, claims, claimed = [np.zeros(0, int)], [np.zeros(0, int)], [np.zeros(0, int)]
        lengths, count = [np.zeros(0, int)], 0
        for scope, table in tables:
            if scope and table.size > np.count_nonzero(table) <= _MOST_ENTRIES:
                # A claim is a state in one table, which needs one of the entries that have it.
                found, own = np.argwhere(table), self.sizes[list(scope)]
                entries.append((found + self.first[list(scope)]).ravel())
                claims.append((found + count + run_starts(own)).ravel())
                claimed.append(members(self.first[list(scope)], own)[1])
                lengths.append(np.full(len(found), len(scope)))
                count += own.sum()
        self._entries, self._claimed = np.concatenate(entries), np.concatenate(claimed)
        length, claim = np.concatenate(lengths), np.concatenate(claims)
        order = np.argsort(claim, kind="stable")
        self._entry_starts = run_starts(length)
        self._by_claim = np.arange(len(length)).repeat(length)[order]
        self._met, self._claim_starts = np.unique(claim[order], return_index=True)
        self.nbytes = 40 * len(claim)

    def __call__(self, codes: np.ndarray) -> np.ndarray:
        """Whether each state is possible. Axes: states, rows. Every variable keeps at least one."""
        rows = codes.shape[1]
        possible = np.ones((self.sizes.sum(), -(-rows // 64) * 64), bool)
        seen = indicator(codes[self._code], self._state[:, None], bool)
        np.logical_and.at(possible[:, :rows], self._coded, seen)  # A cutset repeats variables.
        words = np.packbits(possible, 1).view(np.uint64)
        for word in words.T if len(self._entries) else ():
            self._prune(word)
        possible = np.unpackbits(words.view(np.uint8), 1, rows).view(bool)
        first = self.first[self.sizes > 0]
        possible[first] |= ~np.logical_or.reduceat(possible, first)
        return possible

    def _prune(self, word: np.ndarray) -> None:
        met = np.zeros(len(self._claimed), np.uint64)
        for _ in range(_MOST_ROUNDS):
            alive = np.bitwise_and.reduceat(word[self._entries], self._entry_starts)
            met[self._met] = np.bitwise_or.reduceat(alive[self._by_claim], self._claim_starts)
            before = word.copy()
            np.bitwise_and.at(word, self._claimed, met)
            if (word == before).all():
                break
