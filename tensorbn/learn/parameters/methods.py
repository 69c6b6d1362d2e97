"""How a restart moves. A method names the entries to try, and is told their value and counts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
import optax

from tensorbn.engine import own_settings
from tensorbn.learn.parameters.pooling import Pooling

_LONGEST_STEP = 1.0
"""In logits. Longer steps saturate probabilities early, where their gradients vanish."""
_BACKTRACK = 0.3
_WARM_UP = 100
"""Adam's steps. It finds better optima than L-BFGS does from afar, but is slow to settle."""
_ADAM = optax.adam(0.1, b2=0.99, eps=1e-12)
_LBFGS = optax.chain(optax.scale_by_lbfgs(20), optax.scale(-1.0))


class Method(Protocol):
    """Its state is a pytree of arrays."""

    @property
    def patience(self) -> int:
        """How many iterations in a row must gain too little for it to have converged."""

    @property
    def climbs(self) -> bool:
        """Whether an iteration that loses is taken back, and followed by `retreat`."""

    def start(self, entries: np.ndarray) -> Any: ...

    def entries(self, state: Any) -> np.ndarray: ...

    def advance(self, state: Any, counts: np.ndarray) -> Any: ...

    def retreat(self, state: Any) -> Any: ...


@dataclass(frozen=True)
class ExpectationMaximization:
    pooling: Pooling
    patience = 1
    climbs = False

    def start(self, entries: np.ndarray) -> np.ndarray:
        return entries

    def entries(self, state: np.ndarray) -> np.ndarray:
        return state

    retreat = entries

    def advance(self, state: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """A distribution with no count stays as it is."""
        totals = self.pooling.totals(counts)
        return np.divide(counts, totals, out=state.copy(), where=totals > 0)


class _Walk(NamedTuple):
    logits: np.ndarray
    step: np.ndarray
    """The point to try is their sum."""
    steps: int
    optimizers: tuple


@dataclass(frozen=True)
class Descent:
    """Steps on the logits of a softmax, so that every point is a network."""

    pooling: Pooling
    weight: float
    """Of all rows. The optimizer sees the mean loss, as in any training loop."""
    optimizer: optax.GradientTransformation | None
    """None for Adam and then L-BFGS, both with backtracking."""
    patience = 5

    @property
    def climbs(self) -> bool:
        return self.optimizer is None

    def _fresh(self, logits: np.ndarray) -> tuple:
        return tuple(optimizer.init(logits) for optimizer, _ in self._optimizers)

    @cached_property
    def _optimizers(self) -> list[tuple[optax.GradientTransformation, Any]]:
        chosen = [self.optimizer] if self.optimizer else [_ADAM, _LBFGS]
        return [(optimizer, jax.jit(optimizer.update)) for optimizer in chosen]

    def start(self, entries: np.ndarray) -> _Walk:
        logits = np.log(entries)
        with own_settings():
            return _Walk(logits, np.zeros_like(logits), 0, self._fresh(logits))

    def entries(self, state: _Walk) -> np.ndarray:
        return self.pooling.softmax(state.logits + state.step)

    def advance(self, state: _Walk, counts: np.ndarray) -> _Walk:
        logits, inner = state.logits + state.step, list(state.optimizers)
        slope = (self.entries(state) * self.pooling.totals(counts) - counts) / self.weight
        _, update = self._optimizers[stage := 0 if state.steps < _WARM_UP else -1]
        with own_settings():
            step, inner[stage] = update(slope, inner[stage], logits)
            if self.climbs and not np.dot(slope, step) < 0:  # Its memory has misled it.
                step, inner[stage] = update(slope, self._fresh(logits)[stage], logits)
            step = np.asarray(step)
        if self.climbs:
            step = step * (_LONGEST_STEP / np.abs(step).max(initial=_LONGEST_STEP))
        return _Walk(logits, step, state.steps + 1, tuple(inner))

    def retreat(self, state: _Walk) -> _Walk:
        return state._replace(step=_BACKTRACK * state.step)
