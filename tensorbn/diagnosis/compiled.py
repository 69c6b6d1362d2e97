"""The subset pass of `coverage` as a stage of fixed shapes, for a device.

All of a row's slots are open from the start, and its links are a scan, padded with links that do
nothing. The backward pass is JAX's transpose of that scan, which subtracts nothing either.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh

from tensorbn import costs
from tensorbn.arrays import Array
from tensorbn.backends.numbers import Linear
from tensorbn.backends.stage import Ports, Price
from tensorbn.diagnosis.coverage import Coverage, Stages
from tensorbn.program.program import CODES
from tensorbn.ragged import members, run_starts
from tensorbn.runtime.cache import remember
from tensorbn.runtime.host import Pieces, pieces_of

_MOST_LANE_ENTRIES = 2**20
"""The subsets of all of a chunk's rows together."""


class _SubsetPass:
    """The codes are each link's slot, and `last` is one at a cause's last link."""

    def __init__(self, width: int, links: int, states: int, backward: bool) -> None:
        self.width, self.links, self.states, self.backward = width, links, states, backward
        entries, lanes = states * 2**width, max(1, min(_MOST_LANE_ENTRIES >> width, 2**12))
        kept = 4 * (links if backward else 1)
        lane = costs.SUBSET_SECONDS * links * entries
        self.price = Price(lane=lane, lane_bytes=8 * kept * entries, lanes=lanes)

    def prepare(self, shared: Ports) -> Any:
        return ()

    def _total(self, leaks: Array, weights: Array, ports: Ports) -> Array:
        """Axes of `leaks`: a subset lacks the slot or holds it, slots, rows."""
        subsets = jnp.arange(2**self.width, dtype=jnp.int32)[:, None]
        g = jnp.ones((1, leaks.shape[2]))
        for without, within in leaks.swapaxes(0, 1):
            g = jnp.concatenate([g * without, g * within])

        def one_link(branches: Array, link: tuple[Array, ...]) -> tuple[Array, None]:
            slot, last, chances, weights = link
            bit = 1 << slot.astype(jnp.int32)
            p = jnp.where(subsets & bit > 0, chances[:, None], 0)
            rest = jnp.take_along_axis(branches, (subsets & ~bit)[None], 1)
            branches = (1 - p) * branches + p * rest
            return jnp.where(last, (weights[:, None] * branches).sum(0), branches), None

        chances = ports["chances"].reshape(weights.shape)
        start = jnp.broadcast_to(g, (self.states, *g.shape))
        return lax.scan(one_link, start, (ports[CODES], ports["last"], chances, weights))[0][0, -1]

    def __call__(self, _: Any, ports: Ports) -> Ports:
        leaks = jnp.stack([jnp.ones_like(ports["leaks"]), ports["leaks"]])
        weights = ports["weights"].reshape(self.links, self.states, -1)
        if not self.backward:
            return {"total": self._total(leaks, weights, ports)[None]}
        total, back = jax.vjp(partial(self._total, ports=ports), leaks, weights)
        by_leak, by_weight = (slope.reshape(-1, len(total)) for slope in back(jnp.ones_like(total)))
        return {"total": total[None], "by_leak": by_leak, "joint": by_weight * ports["weights"]}


def _compiled(stage: _SubsetPass, mesh: Mesh, memory: int) -> Pieces:
    width = 2 * (stage.links * stage.states + stage.width)
    return pieces_of(stage, (), Linear, stage.price, width, mesh, memory)


def cover_on_device(
    mesh: Mesh,
    memory: int,
    stages: Stages,
    leaks: np.ndarray,
    weights: np.ndarray,
    chances: np.ndarray,
    *,
    backward: bool,
) -> Coverage | None:
    """Do as `cover` does, or return None if a row would not fit in memory this way."""
    rows, states = len(leaks), len(weights)
    owner = np.arange(rows).repeat(stages.causes.sum(1))
    counts = np.bincount(owner, stages.links, rows).astype(int)
    cause, link = members(stages.first_link, stages.links)
    row = owner[cause]
    turn = np.arange(len(link)) - run_starts(counts)[row]
    ends = np.cumsum(stages.links) - 1
    found = Coverage(np.ones(rows), np.zeros(weights.shape), np.zeros((2, *leaks.shape)))
    # Rows are padded to few shapes, as each is compiled.
    widths = np.minimum(-(-stages.width // 4) * 4, np.maximum(stages.width, 16))
    for width in np.unique(widths[widths > 0]).tolist():
        chosen = widths == width
        shape = width, 1 << max(int(counts[chosen].max()) - 1, 15).bit_length(), states, backward
        if (stage := _SubsetPass(*shape)).price.lane_bytes > memory:
            return None
        lane, own, last = np.cumsum(chosen) - 1, chosen[row], ends[chosen[owner]]
        swept, size = np.arange(width) < stages.width[chosen, None], (stage.links, chosen.sum())
        padded = np.ones(swept.shape)
        padded[:, : leaks.shape[1]] = leaks[chosen, :width]
        ports = {CODES: np.zeros(size, np.int8), "last": np.zeros(size, bool)}
        ports |= {name: np.zeros((size[0], states, size[1])) for name in ("chances", "weights")}
        at, ending = (turn[own], lane[row[own]]), (turn[last], lane[row[last]])
        ports[CODES][at], ports["last"][ending] = stages.place[link[own]], True
        ports["chances"][at[0], :, at[1]] = chances[:, link[own]].T
        ports["weights"][ending[0], :, ending[1]] = weights[:, chosen[owner]].T
        ports = {name: array.reshape(-1, size[1]) for name, array in ports.items()}
        pieces = remember(_compiled, stage, mesh, memory, key=(shape, mesh, memory))
        written = pieces((), ports | {"leaks": np.where(swept, padded, 1).T})
        found.total[chosen] = written["total"][0]
        if backward:
            joint = written["joint"].reshape(size[0], states, -1)
            found.joint[:, chosen[owner]] = joint[ending[0], :, ending[1]].T
            by_leak = written["by_leak"].reshape(2, width, -1).mT * swept
            found.by_leak[:, chosen, :width] = by_leak[..., : leaks.shape[1]]
    return found
