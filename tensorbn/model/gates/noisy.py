"""The gates in which the highest or the lowest contribution wins."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tensorbn.arrays import Array, namespace
from tensorbn.errors import ModelError
from tensorbn.model.gates.forms import FORMS
from tensorbn.model.gates.gate import Gate, Layout, read_causes
from tensorbn.model.node import Family, Node, as_parameters, as_states, frozen


class OrderedGate(Gate):
    """A gate whose states are levels: the contribution of the highest level wins."""

    __slots__ = ()
    forms = tuple(FORMS)
    direction = 1
    """1 if levels rise with the states, and -1 if they fall."""

    def __init__(
        self, name: str, states: Sequence[object], causes: Mapping[str, Any], leak: Any = None
    ) -> None:
        labels = as_states(name, states)
        if leak is None:
            leak = (np.arange(len(labels)) == 0)[:: self.direction]
        self._init_rows(name, labels, causes, leak)

    @property
    def operator(self) -> np.ndarray:
        winner = np.maximum if self.direction > 0 else np.minimum
        return winner.outer(*[np.arange(len(self.states))] * 2)

    @classmethod
    def quiet_state(cls, family: Family) -> int:
        return range(len(family.states))[:: cls.direction][0]

    def transitions(self, rows: Array) -> Array:
        step, size = self.direction, len(self.states)
        levels = rows[:, None, ::step]
        rises = levels * np.triu(np.ones((size, size)), 1)
        steps = namespace(rows).where(np.eye(size, dtype=bool), levels.cumsum(-1), rises)
        return steps[:, ::step, ::step]


class NoisyMax(OrderedGate):
    """The highest contribution wins. `states` run from lowest to highest.

    `causes` gives each parent a row for each of its states: the distribution of the effect if that
    were its only cause, with no leak. `leak` is its distribution with no cause at all.
    """

    __slots__ = ()


class NoisyMin(OrderedGate):
    """The lowest contribution wins. The arguments are those of `NoisyMax`."""

    __slots__ = ()
    direction = -1


class NoisyOr(OrderedGate):
    """A binary effect that is in its second state if any cause, or the leak, puts it there.

    A cause's strength is the chance that its second state does so alone, without the leak. A
    cause with more states takes a strength for each, such as `[0, 0.3, 0.8]`.
    """

    __slots__ = ()

    def __init__(
        self, name: str, states: Sequence[object], causes: Mapping[str, Any], leak: Any = 0.0
    ) -> None:
        labels = _two_states(name, states)
        parents, strengths = read_causes(name, causes)
        leak = as_parameters(name, 0.0 if leak is None else leak)
        if leak.ndim or any(strength.ndim > 1 for strength in strengths):
            raise ModelError(
                f'Gate "{name}": a NoisyOr takes a number as its leak, and for each cause a number '
                "or one for each state. NoisyMax takes whole distributions."
            )
        values = frozen(
            namespace(leak, *strengths).concatenate([s.ravel() for s in (*strengths, leak)])
        )
        sizes = tuple(len(strength) if strength.ndim else 2 for strength in strengths)
        layout = Layout(sizes, None, tuple(not strength.ndim for strength in strengths))
        Node.__init__(self, Family(NoisyOr, name, labels, parents, values.shape, layout), values)

    def rows(self) -> Array:
        # A cause with a single strength has a first state of strength zero, which is not stored.
        sizes, _, single = self.layout
        stored = np.ones(sum(sizes) + 1, bool)
        stored[(np.cumsum(sizes, dtype=int) - sizes)[np.array(single, bool)].astype(int)] = False
        xp = namespace(self.parameters)
        on = xp.where(stored, self.parameters[stored.cumsum() - 1], 0)
        return xp.stack([1 - on, on], axis=-1)


class NoisyAnd(NoisyMin):
    """The binary `NoisyMin`: an effect that is in its second state only if nothing prevents it.

    A single number may stand for a cause's rows: the chance that its first state alone prevents
    the effect. A number as the leak is the chance that the effect is prevented regardless.
    """

    __slots__ = ()

    def __init__(
        self, name: str, states: Sequence[object], causes: Mapping[str, Any], leak: Any = None
    ) -> None:
        def row(chance: Array) -> Array:
            return namespace(chance).stack([chance, 1 - chance], axis=-1)

        parents, given = read_causes(name, causes)
        blocks = [block if block.ndim else row(block * np.array([1, 0])) for block in given]
        leak = as_parameters(name, 0.0 if leak is None else leak)
        causes = dict(zip(parents, blocks, strict=True))
        super().__init__(name, _two_states(name, states), causes, leak if leak.ndim else row(leak))


def _two_states(name: str, states: Sequence[object]) -> tuple[str, ...]:
    if len(labels := as_states(name, states)) != 2:
        raise ModelError(
            f'Gate "{name}" has {len(labels)} states, but this kind has two. '
            "NoisyMax and NoisyMin take any number."
        )
    return labels
