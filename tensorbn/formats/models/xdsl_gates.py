"""Gates as XDSL's <noisymax>, in which the first state is the highest and wins.

A gate whose last state wins is written with its states reversed. A property of the node names its
kind, by which the reader turns it back.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from tensorbn.model.gates.noisy import NoisyAnd, NoisyMax, NoisyMin, NoisyOr, OrderedGate
from tensorbn.model.intervals import edges_of
from tensorbn.model.node import Node, as_labels

KIND, ACTIVE = "tensorbn_kind", "tensorbn_active"
"""The ids of the properties: the kind of gate, and the `causes` of a noisy-OR's polarity."""

_FLIPPED = ", first state active"


def kind_of(gate: OrderedGate) -> str:
    """Return the text of the property."""
    return type(gate).__name__ + _FLIPPED * gate.layout.detail.flipped


def active_of(gate: OrderedGate) -> str:
    """Return, for each cause of a noisy-OR, the position of its active state, or "-"."""
    return " ".join("-" if at is None else str(at) for at in gate.layout.detail.causes)


def is_reversed(kind: str | None) -> bool:
    """Return whether a gate of this kind is written with its states reversed."""
    name, flipped, _ = (kind or "").partition(_FLIPPED)
    return (name in (NoisyMax.__name__, NoisyOr.__name__)) != bool(flipped)


def is_noisymax(node: Node) -> bool:
    """Whether the node is an ordered gate each of whose parents has a state without effect."""
    if not isinstance(node, OrderedGate) or (edges_of(node.states) and node.direction > 0):
        return False  # Intervals cannot be reversed.
    return all(len(_inactive(block[:, :: -node.direction])) for block in node.causes.values())


def _inactive(block: np.ndarray) -> np.ndarray:
    return np.flatnonzero((block[:, -1] == 1) & ~block[:, :-1].any(1))


def strengths_of(block: np.ndarray, given: Sequence[str] = ()) -> list[int]:
    """A parent's states in the order of their rows, of which the last must have no effect.

    It is the order that a file has `given`, if that still fits. Otherwise it is one swap, which is
    its own inverse, so that it does not matter which way a reader applies it.
    """
    if sorted(given) == sorted(map(str, range(len(block)))) and int(given[-1]) in _inactive(block):
        return list(map(int, given))
    order, inactive = list(range(len(block))), _inactive(block)[-1]
    order[inactive], order[-1] = order[-1], order[inactive]
    return order


def as_gate(
    name: str,
    kind: str | None,
    positions: str | None,
    states: Mapping[str, Sequence[str]],
    parents: Sequence[str],
    blocks: Sequence[np.ndarray],
    leak: np.ndarray,
) -> OrderedGate:
    """The gate of this kind, or the nearest that holds these very rows. Default: `NoisyMin`.

    `kind` and `positions` are the two properties, and `states` are those of every variable.
    """
    causes = dict(zip(as_labels(name, "parents", parents), blocks, strict=True))
    kind, flipped, _ = (kind or "").partition(_FLIPPED)
    own, on = states[name], 0 if flipped else -1
    active = {name: own[on]}
    if kind not in (NoisyMax.__name__, NoisyOr.__name__):
        binary = kind == NoisyAnd.__name__ and len(own) == 2
        return (NoisyAnd if binary else NoisyMin).as_listed(name, own, causes, leak, active)
    gate = NoisyMax.as_listed(name, own, causes, leak, active)
    rows = gate.rows()
    if kind == NoisyMax.__name__ or len(own) != 2 or (rows[:, -1 - on] != 1 - rows[:, on]).any():
        return gate
    strengths = {parent: block[:, on] for parent, block in causes.items()}
    said = dict(zip(parents, (positions or "").split(), strict=False))
    for parent, each in strengths.items():
        word = said.get(parent, "1" if len(each) == 2 else "-")
        at = next((at for at in range(len(each)) if str(at) == word), None)
        if at is not None and not np.delete(each, at).any():
            strengths[parent], active[parent] = each[at], states[parent][at]
    return NoisyOr.as_listed(name, own, strengths, leak[on], active)
