"""What belief propagation reports."""

from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from tensorbn.arrays import Array, is_traced
from tensorbn.errors import ModelError
from tensorbn.query.posterior import Posterior
from tensorbn.wording import counted

Links = tuple[tuple[str, str, int], ...]
"""Each variable of each node's factor: its name, the node's, and its number of states."""


class Progress(NamedTuple):
    """Axes: rows, unless there is a single case."""

    converged: Array
    iterations: Array
    residual: Array


@jax.tree_util.register_pytree_node_class
class LoopyPosterior(Posterior):
    """What `loopy_posterior` returns: a `Posterior` of beliefs, and how each row's iteration ended.

    Attributes:
        exact: Whether the model has no loops, so that the beliefs are the posteriors.
        iterations: By row, how many it took.
        residual: By row, the largest change in the last of them.
        converged: By row, whether that change was within the tolerance.
        possible: By row, false if the evidence is proved impossible. Unless `exact`, a row for
            which it is true may be impossible too.

    >>> beliefs = tbn.loopy_posterior(tbn.example("asia"), {"dysp": "yes"}, max_iter=2)
    >>> beliefs.exact, bool(beliefs.converged), int(beliefs.iterations)
    (False, False, 2)
    """

    def __init__(
        self, beliefs: Posterior, progress: Progress, messages: Array, links: Links, exact: bool
    ) -> None:
        vars(self).update(vars(beliefs))
        self.converged, self.iterations, self.residual = progress
        self._messages, self._links, self.exact = messages, links, exact

    def tree_flatten(self) -> tuple[Any, tuple]:
        beliefs, states = super().tree_flatten()
        progress = Progress(self.converged, self.iterations, self.residual)
        return (beliefs, progress, self._messages), (states, self._links, self.exact)

    @classmethod
    def tree_unflatten(cls, static: tuple, leaves: Any) -> Self:
        (states, links, exact), (beliefs, progress, messages) = static, leaves
        return cls(Posterior.tree_unflatten(states, beliefs), progress, messages, links, exact)

    def pi(self, variable: str, child: str | None = None) -> Array:
        """Pearl's causal support, over the variable's states and scaled to sum to one.

        With `child`, P(variable | the evidence on its own side of that arc). Without, P(variable |
        the evidence above it). In a factor graph, `child` is a potential.
        """
        return self._message(variable, child, outward=child is not None)

    def lambda_(self, variable: str, child: str | None = None) -> Array:
        """Pearl's diagnostic support, over the variable's states and scaled to sum to one.

        With `child`, P(the evidence on the child's side of that arc | variable). Without, the
        product of those and of the variable's own evidence.
        """
        return self._message(variable, child, outward=child is None)

    @cached_property
    def _spans(self) -> dict[tuple[str, str], tuple[int, int]]:
        starts = accumulate((2 * size for *_, size in self._links), initial=0)
        return {
            link[:2]: (start, link[2]) for link, start in zip(self._links, starts, strict=False)
        }

    def _message(self, variable: str, child: str | None, *, outward: bool) -> Array:
        if not self._links:
            raise ModelError("No messages were kept. Call loopy_posterior with messages=True.")
        span = self._spans.get((variable, variable if child is None else child))
        if span is None or child == variable:
            raise ModelError(
                f'The model has no table or gate for "{variable}".'
                if child is None
                else f'The model has no arc from "{variable}" to "{child}".'
            )
        start, size = span
        start += 0 if outward else size
        return self._messages[..., start : start + size]

    def __repr__(self) -> str:
        shown = super().__repr__()
        note = "Exact, as the model has no loops" if self.exact else "Approximate"
        if is_traced(self.possible):
            return shown
        if np.ndim(self.possible):
            left = int((self.possible & ~self.converged).sum())
            return f"{shown[:-1]}. {note}{f'; {left:,} NOT converged' * (left > 0)}>"
        if not self.exact:
            outcome = "converged" if self.converged else "NOT converged"
            note += f"; {outcome} after {counted(int(self.iterations), 'iteration')}"
        return f"{shown}\n{note}."
