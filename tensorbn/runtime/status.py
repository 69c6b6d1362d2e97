"""Each row's status, and what a rerun does with it."""

import numpy as np

from tensorbn.arrays import Array, namespace
from tensorbn.backends.numbers import LOWEST_LOG

STATUS = "status"
"""The port that holds it."""

FINE, IMPOSSIBLE, REPEAT, DECLINED, CANCELLED, UNDERFLOWED, MASKED = map(np.int8, range(7))
"""From `REPEAT` on, a row has to be run again:

- `REPEAT`: as before. Its chunk's sums over rows were dropped for another row's sake.
- `DECLINED`: by a program, as two-layer diagnosis does not apply to it.
- `CANCELLED`: with gates that do not subtract.
- `UNDERFLOWED`: with `Scaled` numbers.
- `MASKED`: with its logarithms drawn `nearer`, since every explanation crosses one like -1e30.
"""

DEEPEST = -(2.0**50)
"""A total with a lower logarithm has an exponent that no longer counts single powers of two."""
_NEAR, _DRAWN_TO = -(2.0**30), -(2.0**46)


def shrunk(status: Array, log_total: Array, shrinkage: Array) -> Array:
    """Return the factor for each row's masks in its next run, given that of its last."""
    xp, masked = namespace(status), status == MASKED
    return xp.where(masked, _DRAWN_TO / xp.where(masked, log_total, 1), shrinkage)


def nearer(logs: Array, shrinkage: Array) -> Array:
    """Scale a row's masks down together. Those that would no longer be masks keep their order."""
    xp = namespace(logs, shrinkage)
    ordered = _NEAR * (1 + xp.log(xp.maximum(logs / _NEAR, 1)))
    return xp.where((logs < _NEAR) & (shrinkage < 1), xp.minimum(logs * shrinkage, ordered), logs)


def true_log_total(earlier: Array, latest: Array, shrinkage: Array) -> Array:
    """Return ln of the total of rows that have been run again.

    A masked row keeps that of its first run, unless it was too low even for `Scaled` numbers.
    """
    xp = namespace(earlier, latest)
    undone = xp.maximum(latest, np.finfo(np.float64).min * shrinkage) / shrinkage
    masked = xp.where(earlier > LOWEST_LOG, earlier, xp.maximum(undone, np.finfo(np.float64).min))
    return xp.where(shrinkage < 1, masked, latest)
