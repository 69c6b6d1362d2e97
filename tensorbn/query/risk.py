"""Risk profiles: the distribution of a sum of utilities."""

import math
from collections.abc import Sequence
from itertools import count

import numpy as np
import pandas as pd

from tensorbn.engine import default_memory
from tensorbn.errors import TooExpensive
from tensorbn.evidence.evidence import Evidence
from tensorbn.model.network import Network
from tensorbn.model.node import Node
from tensorbn.model.table import Table
from tensorbn.query.joint import joint

_OUTCOME_BYTES = 64
"""What is held for each combination of the utilities' parents, sorting included."""
_FEW_OUTCOMES = 256
_MOST_SUBTOTAL_ENTRIES = 2**22
_SAME = 1e-12
"""Totals that differ by this share differ only by rounding, as 0.1 + 0.2 and 0.3 do."""


def risk_profile(network: Network, utilities: Sequence[Node], case: Evidence) -> pd.Series:
    """P(total utility | case), from the joint posterior of the utilities' parents.

    Where many combinations of parents have the same subtotal, it becomes a variable in their
    place. So the cost follows the number of different totals, not the number of utilities.
    """
    turn = {network.names[v]: position for position, v in enumerate(network.structure.order)}
    utilities = sorted(utilities, key=lambda node: max([0, *(turn[p] for p in node.parents)]))
    sizes = np.abs(np.concatenate([[], *(node.table().ravel() for node in utilities)]))
    least = sizes[sizes > 0].min(initial=np.finfo(float).max)
    unused = (name for k in count() if (name := f"subtotal {k}") not in network)
    subtotals: list[Table] = []
    names: list[str] = []
    totals = np.zeros(())
    for node in utilities:
        if totals.size > _FEW_OUTCOMES:
            values, which = _distinct(totals.ravel(), least)
            if len(values) <= min(totals.size // 2, _MOST_SUBTOTAL_ENTRIES // totals.size):
                table = which.reshape(*totals.shape, 1) == np.arange(len(values))
                subtotals.append(Table(next(unused), range(len(values)), table, names))
                names, totals = [subtotals[-1].name], values
        names, totals = _plus(names, totals, node)
    chances = joint(network.replace(*subtotals), names, case) if names else np.ones(())
    values, which = _distinct(totals[chances > 0], least)
    profile = np.bincount(which, chances[chances > 0])
    return pd.Series(profile, pd.Index(values, name="utility"), name="probability")


def _plus(names: list[str], totals: np.ndarray, utility: Node) -> tuple[list[str], np.ndarray]:
    """The variables and the totals, with one more utility. There is an axis for each variable."""
    own = dict(zip(utility.parents, utility.family.shape, strict=True))
    new = [name for name in own if name not in names]
    names, outcomes = names + new, totals.size * math.prod(map(own.__getitem__, new))
    if (needed := _OUTCOME_BYTES * outcomes) > default_memory():
        raise TooExpensive(
            f"The total utility has too many possible values for a risk profile: {outcomes:,} "
            f'outcomes once "{utility.name}" is added. Use sample() on the solution\'s network.',
            needed,
            default_memory(),
        )
    values = utility.table().transpose(np.argsort([names.index(name) for name in own]))
    spread = values.reshape([own.get(name, 1) for name in names])
    return names, totals.reshape(totals.shape + (1,) * len(new)) + spread


def _distinct(totals: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique` with its inverse. Near zero, rounding is relative to the `least` utility."""
    values, which = np.unique(totals, return_inverse=True)
    fresh = np.diff(values, prepend=-np.inf) > _SAME * np.maximum(np.abs(values), least)
    return values[fresh], (fresh.cumsum() - 1)[which]
