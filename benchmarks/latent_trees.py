"""Trees of hidden variables with many states, and what a JAX user would write for them by hand."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

import tensorbn as tbn

Arrays = dict[str, jax.Array]

SYMBOLS = 16
SHAPES = {"tree": (15, 2), "chain": (12, 1)}
"""The number of hidden variables, and the most hidden children that one has."""


def generate(shape: str, states: int) -> tbn.Network:
    """Hidden variables H0, H1, ..., of which each childless one, or each in a chain, has an X."""
    (count, branches), random = SHAPES[shape], np.random.default_rng(0)

    def table(name: str, size: int, parents: list[str]) -> tbn.Table:
        rows = random.dirichlet(np.ones(size), [states] * len(parents))
        return tbn.Table(name, [f"s{k}" for k in range(size)], rows, parents)

    nodes = [table(f"H{i}", states, [f"H{(i - 1) // branches}"] * (i > 0)) for i in range(count)]
    emitting = range(0 if branches == 1 else count // branches, count)
    return tbn.Network([*nodes, *(table(f"X{i}", SYMBOLS, [f"H{i}"]) for i in emitting)])


@dataclass(frozen=True)
class ByHand:
    """One upward pass of matrix products, rescaled at each variable. JAX derives the rest."""

    network: tbn.Network

    @property
    def hidden(self) -> list[str]:
        return [name for name in self.network.names if name.startswith("H")]

    def log_likelihoods(self, tables: Arrays, codes: Arrays, weights: Arrays) -> jax.Array:
        """By row. `weights` multiply the states of any hidden variables, with axes rows, states."""
        below, log_scale = dict(weights), 0.0
        for node in reversed(self.network.nodes[1:]):
            if node.name in codes:
                message = tables[node.name].T[codes[node.name]]
            else:
                message = jnp.dot(below[node.name], tables[node.name].T, precision="highest")
                scale = jax.lax.stop_gradient(message.sum(1, keepdims=True))
                message, log_scale = message / scale, log_scale + jnp.log(scale[:, 0])
            [parent] = node.parents
            below[parent] = below[parent] * message if parent in below else message
        return jnp.log(jnp.dot(below["H0"], tables["H0"], precision="highest")) + log_scale

    def em_step(self, tables: Arrays, codes: Arrays) -> Arrays:
        """An expected count is an entry times the slope of the log-likelihood by it."""
        slopes = jax.grad(lambda tables: self.log_likelihoods(tables, codes, {}).sum())(tables)
        counts = jax.tree.map(jnp.multiply, tables, slopes)
        return {name: count / count.sum(-1, keepdims=True) for name, count in counts.items()}

    def loss(self, logits: Arrays, codes: Arrays) -> jax.Array:
        return -self.log_likelihoods(jax.tree.map(jax.nn.softmax, logits), codes, {}).mean()

    def posterior(self, tables: Arrays, codes: Arrays) -> Arrays:
        """Of every hidden variable: the slope of the log-likelihood by a weight on each state."""
        shape = len(next(iter(codes.values()))), len(tables["H0"])
        ones = {name: jnp.ones(shape) for name in self.hidden}
        return jax.grad(lambda weights: self.log_likelihoods(tables, codes, weights).sum())(ones)
