"""The score of a graph, which is a sum over its families. Higher is better.

With n_jk rows in which a variable of r states has state k and its parents have the j-th of their q
joint states, and N rows in all:

    ln L = sum_jk n_jk ln(n_jk / n_j)
    AIC  = ln L - q (r - 1)
    BIC  = ln L - q (r - 1) ln(N) / 2
    BDeu = sum_jk ln [G(n_jk + 1/qr) / G(1/qr)] - sum_j ln [G(n_j + 1/q) / G(1/q)]

G is the gamma function, and BDeu's imaginary sample is one row. These are the conventions of R's
bnlearn.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import gammaln

from tensorbn.learn.counter import Counter
from tensorbn.learn.structure.constraints import Constraints
from tensorbn.learn.structure.graphs import members

SCORES = ("bic", "bdeu", "aic")
MOST_FAMILY_ENTRIES = 2**20
"""No learner chooses a parent that makes a table larger than this."""
_WIDE, _SHORTLIST = 128, 32
"""Among more variables than the first, most steps try only the second many for each child."""
_KEPT_GAINS = 2**23
"""Numbers in the cache of gains, which is emptied when it is full."""


def x_log_x(counts: np.ndarray) -> np.ndarray:
    """Return x ln x, and 0 at 0. It takes a third of the time of SciPy's `xlogy`."""
    logs = np.maximum(counts, 1e-300)
    np.log(logs, out=logs)
    logs *= counts
    return logs


class Scorer:
    """Scores families on rows without gaps, and remembers them. Parents are bits.

    Each row counts `share` times its weight, which is less than one where the rows are several
    completions of the same table.
    """

    def __init__(
        self, counter: Counter, score: str, constraints: Constraints, share: float = 1.0
    ) -> None:
        self.counter, self.constraints, self.share = counter, constraints, share
        self.variables = len(counter.sizes)
        weights = counter.weights
        rows = share * (counter.codes.shape[1] if weights is None else float(weights.sum()))
        self._penalty = {"bic": math.log(rows) / 2, "aic": 1.0, "bdeu": None}[score]
        self.rounding = 1e-12 * rows * max(math.log(rows), 1)
        """A gain up to this is none. Scores that are equal differ by about a thousandth of it."""
        self._sizes: list[int] = counter.sizes.tolist()
        self._scores: list[dict[int, float]] = [{} for _ in self._sizes]
        self._gains: dict[tuple[int, int, bool], np.ndarray] = {}
        self._sums: dict[int, np.ndarray] = {}
        self._shortlists: dict[int, np.ndarray] = {}
        self.is_wide = self.variables > _WIDE
        self._candidates = (
            constraints.allowed.T & (counter.sizes > 1) & (counter.sizes > 1)[:, None]
        )
        if self._penalty is not None:
            alone = np.array([self.family(v, 0) for v in range(self.variables)])
            self._entropies = -alone - self._penalty * (counter.sizes - 1)
            """N H(x), which bounds what x adds to any ln L."""

    def graph(self, parents: Sequence[int]) -> float:
        """Return the score of a whole graph."""
        return math.fsum(self.family(child, own) for child, own in enumerate(parents))

    def family(self, child: int, parents: int) -> float:
        """Return the score of a variable with these parents."""
        if (score := self._scores[child].get(parents)) is None:
            counts = self.counter.table([child, *members(parents)])
            totals = (counts := counts.reshape(len(counts), -1)).sum(0)
            fit = self._terms(counts, counts.size).sum() - self._terms(totals, totals.size).sum()
            score = float(fit) - self._price(child, totals.size)
            self._scores[child][parents] = score
        return score

    def additions(self, child: int, parents: int, shortlisted: bool = False) -> np.ndarray:
        """Return the gain in score from each variable as one more parent.

        It is minus infinity where the constraints rule that out, and may be so where it cannot be
        positive. If the table `is_wide`, `shortlisted` rules out all but the child's best single
        parents too.
        """
        key = child, parents, bool(shortlisted and parents and self.is_wide)
        if (gains := self._gains.get(key)) is None:
            if len(self._gains) * self.variables > _KEPT_GAINS:
                self._gains.clear()
                self._sums.clear()
            candidates = self._shortlist(child) if key[2] else self._candidates[child]
            gains = self._gains[key] = self._additions(child, parents, candidates)
        return gains

    def note_gain(self, child: int, parents: int, parent: int, gain: float) -> None:
        """Keep the score with one more parent, so that `family` need not count it."""
        self._scores[child].setdefault(parents | 1 << parent, self.family(child, parents) + gain)

    def _shortlist(self, child: int) -> np.ndarray:
        if (chosen := self._shortlists.get(child)) is None:
            chosen = self._shortlists[child] = np.zeros(self.variables, bool)
            chosen[np.argsort(-self.additions(child, 0), kind="stable")[:_SHORTLIST]] = True
            chosen &= self._candidates[child]
        return chosen

    def _additions(self, child: int, parents: int, candidates: np.ndarray) -> np.ndarray:
        given, sizes = members(parents), self.counter.sizes
        if len(given) >= self.constraints.max_parents:
            return np.full(self.variables, -np.inf)
        own, states = self.family(child, parents), math.prod(self._sizes[v] for v in given)
        wanted = candidates & (sizes <= MOST_FAMILY_ENTRIES // states // sizes[child])
        wanted[given] = False
        price = self._price(child, states)
        if self._penalty is not None:
            wanted &= price * (sizes - 1) < np.minimum(self._entropies, -own - price)
        whole, rest = self._sums_of(parents | 1 << child), self._sums_of(parents)
        if (unknown := wanted & np.isnan(whole - rest)).any():
            for variables, counts in self.counter.extensions([child, *given], unknown):
                widths = sizes[variables]
                starts, cells = widths.cumsum() - widths, states * widths.repeat(widths)
                terms = self._terms(counts, cells * len(counts)).sum((0, 1))
                whole[variables] = np.add.reduceat(terms, starts)
                rest[variables] = np.add.reduceat(self._terms(counts.sum(0), cells).sum(0), starts)
        return np.where(wanted, whole - rest - price * sizes - own, -np.inf)

    def _sums_of(self, variables: int) -> np.ndarray:
        """By variable, the sum of the `_terms` of its table with these variables, or NaN.

        Every score is a difference of two such sums, whichever of the variables is the child. So a
        family whose arcs are turned need not be counted again.
        """
        if (sums := self._sums.get(variables)) is None:
            sums = self._sums[variables] = np.full(self.variables, np.nan)
        return sums

    def _price(self, child: int, parent_states: int) -> float:
        return (self._penalty or 0.0) * parent_states * (self._sizes[child] - 1)

    def _terms(self, counts: np.ndarray, cells: Any) -> np.ndarray:
        """Each count's part in the score, in a table of this many cells."""
        if self.share != 1:
            counts = counts * self.share
        if self._penalty is not None:
            return x_log_x(counts)
        return gammaln(counts + 1 / cells) - gammaln(1 / cells)
