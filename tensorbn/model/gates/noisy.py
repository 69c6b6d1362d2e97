"""The gates in which the highest or the lowest contribution wins."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from tensorbn.arrays import Array, namespace
from tensorbn.errors import ModelError
from tensorbn.model.axes import Axis, Switched, code_of, ends_absent
from tensorbn.model.gates.forms import FORMS
from tensorbn.model.gates.gate import Gate, Layout, read_causes
from tensorbn.model.labels import listing, suggestion
from tensorbn.model.node import Family, Node, as_states, assemble
from tensorbn.model.parameters import as_parameters, frozen, labelled_parameters

Active: TypeAlias = Mapping[str, object] | None


class Polarity(NamedTuple):
    """Which states are the active ones: the `detail` of an ordered gate's layout."""

    flipped: bool = False
    """Whether the gate's first state is its highest, rather than its last."""
    causes: tuple[int | None, ...] = ()
    """For each cause of a `NoisyOr`: the state that has its one strength, or None if all have."""


class _Direction:
    """A gate's own direction. Asked of a kind of gate, it is the direction without `active`."""

    def __get__(self, gate: "OrderedGate | None", kind: type["OrderedGate"]) -> int:
        return kind._direction(Polarity() if gate is None else gate.layout.detail)


class OrderedGate(Gate):
    """A gate whose states are levels: the contribution of the highest level wins."""

    __slots__ = ()
    forms = tuple(FORMS)
    direction = _Direction()
    """1 if a later state wins over an earlier one, and -1 if it loses."""
    highest_wins: ClassVar[bool] = True
    _doubts_labels: ClassVar[bool] = True
    """Whether a last state that reads "absent" is refused, unless `active` says what is meant."""

    def __init__(
        self,
        name: str,
        states: Sequence[object],
        causes: Mapping[str, Any],
        leak: Any = None,
        *,
        active: Active = None,
    ) -> None:
        labels = as_states(name, states)
        polarity = Polarity(self._is_flipped(name, labels, active))
        if leak is None:
            leak = (np.arange(len(labels)) == 0)[:: self._direction(polarity)]
        parents, blocks, axes = read_causes(name, causes, labels)
        axes = _with_switches(name, parents, axes, [False] * len(parents), active)
        self._init_rows(name, labels, parents, blocks, axes, leak, polarity)

    @classmethod
    def as_listed(
        cls,
        name: str,
        states: Sequence[str],
        causes: Mapping[str, Any],
        leak: Any,
        active: Active = None,
    ) -> Self:
        """Make a gate whose meaning is settled, as that of a saved one is.

        Where `active` is silent, the last state is the active one whatever its label says.
        """
        own = {name: as_states(name, states)[-1]}
        gate = cls(name, states, causes, leak, active={**own, **(active or {})})
        axes = tuple(None if axis == Switched() else axis for axis in gate.axes)
        return assemble(gate.family, gate.parameters, axes=axes)  # type: ignore[return-value]

    @classmethod
    def _is_flipped(cls, name: str, states: tuple[str, ...], active: Active) -> bool:
        if not isinstance(active, Mapping | None):
            raise ModelError(f'Gate "{name}": active= takes a dict of states, not {active!r}.')
        if active and name in active:
            code = code_of(active[name], states, f'Gate "{name}", active=')
            if 0 < code < len(states) - 1:
                raise ModelError(
                    f'Gate "{name}": active= names its highest state, which must be the first or '
                    f"the last of {listing(states)}."
                )
            return code < len(states) - 1
        if cls._doubts_labels and ends_absent(states):
            raise ModelError(
                f'Gate "{name}" would take its last state as the one in which the effect is '
                f'present, but that is "{states[-1]}". Say which it is, as in '
                f'active={{"{name}": "{states[0]}"}}.'
            )
        return False

    @classmethod
    def _direction(cls, polarity: Polarity) -> int:
        return 1 if cls.highest_wins != polarity.flipped else -1

    @property
    def operator(self) -> np.ndarray:
        winner = np.maximum if self.direction > 0 else np.minimum
        return winner.outer(*[np.arange(len(self.states))] * 2)

    @classmethod
    def quiet_state(cls, family: Family) -> int:
        return range(len(family.states))[:: cls._direction(family.options.detail)][0]

    def transitions(self, rows: Array) -> Array:
        step, size = self.direction, len(self.states)
        levels = rows[:, None, ::step]
        rises = levels * np.triu(np.ones((size, size)), 1)
        steps = namespace(rows).where(np.eye(size, dtype=bool), levels.cumsum(-1), rises)
        return steps[:, ::step, ::step]


class NoisyMax(OrderedGate):
    """An effect that takes the highest of its causes' independent contributions.

    Args:
        name: The effect's name.
        states: Its labels, from lowest to highest.
        causes: By parent, a row for each of its states: the distribution of the effect if that were
            its only cause, with no leak. A DataFrame is placed by its labels.
        leak: The distribution of the effect with no cause at all. By default there is no leak.
        active: `{name: states[0]}` says that the states run from highest to lowest.

    Raises:
        ModelError: The shapes are wrong, or the last state reads "absent" and `active` is silent.

    The numbers may be traced.

    >>> pain = tbn.NoisyMax("Pain", ["none", "mild", "bad"], {"Flu": [[1, 0, 0], [0.2, 0.5, 0.3]]})
    >>> pain.table()[1].tolist()
    [0.2, 0.5, 0.3]
    """

    __slots__ = ()


class NoisyMin(OrderedGate):
    """An effect that takes the lowest of its causes' independent contributions.

    The arguments are those of `NoisyMax`, but the labels are never doubted: with the states
    "present" and "absent", this is how GeNIe writes a noisy-OR.

    >>> flow = tbn.NoisyMin("Flow", ["low", "high"], {"Pump": [[0.9, 0.1], [0, 1]]})
    >>> flow.table()[0].tolist()
    [0.9, 0.1]
    """

    __slots__ = ()
    highest_wins = False
    _doubts_labels = False


class NoisyOr(OrderedGate):
    """A binary effect that is present if any cause, or the leak, brings it about.

    Args:
        name: The effect's name.
        states: Its two labels.
        causes: By parent, its strength: the chance that its active state alone, without the leak,
            brings the effect about. Or a strength for each of its states, such as `[0, 0.3, 0.8]`.
        leak: The chance of the effect with no cause.
        active: The state that means "present", by the name of a cause or of the gate itself. By
            default it is the second.

    Raises:
        ModelError: The shapes are wrong, or a second state reads "absent" (no, false, off, 0, ...)
            and `active` is silent. A cause's states are checked when the gate joins a model.

    The numbers may be traced.

    >>> cough = tbn.NoisyOr("cough", ["no", "yes"], {"lung": 0.8}, active={"lung": "yes"})
    >>> tbn.posterior(tbn.example("asia").replace(cough), {"lung": "yes"})["cough"].round(6)
    array([0.2, 0.8])
    """

    __slots__ = ()

    def __init__(
        self,
        name: str,
        states: Sequence[object],
        causes: Mapping[str, Any],
        leak: Any = 0.0,
        *,
        active: Active = None,
    ) -> None:
        labels = _two_states(name, states)
        flipped = self._is_flipped(name, labels, active)
        parents, strengths, axes = read_causes(name, causes)
        leak = as_parameters(name, 0.0 if leak is None else leak)
        if leak.ndim or any(strength.ndim > 1 for strength in strengths):
            raise ModelError(
                f'Gate "{name}": a NoisyOr takes a number as its leak, and for each cause a number '
                "or one for each state. NoisyMax takes whole distributions."
            )
        values = frozen(
            namespace(leak, *strengths).concatenate([s.ravel() for s in (*strengths, leak)])
        )
        single = [not strength.ndim for strength in strengths]
        sizes = tuple(len(strength) if strength.ndim else 2 for strength in strengths)
        layout = Layout(sizes, None, Polarity(flipped, tuple(1 if one else None for one in single)))
        family = Family(NoisyOr, name, labels, parents, values.shape, layout)
        Node.__init__(
            self, family, values, axes=_with_switches(name, parents, axes, single, active)
        )

    @property
    def stored(self) -> np.ndarray:
        """For each of `rows()`, whether its strength is a parameter. The others are zero."""
        sizes, _, polarity = self.layout
        causes = zip(sizes, polarity.causes, strict=True)
        return np.array([*(own in (None, at) for size, own in causes for at in range(size)), True])

    def rows(self) -> Array:
        xp, stored = namespace(self.parameters), self.stored
        on = xp.where(stored, self.parameters[np.maximum(stored.cumsum() - 1, 0)], 0)
        return xp.stack([1 - on, on][:: self.direction], axis=-1)

    def with_causes(self, causes: Mapping[str, Array], leak: Array) -> Node:
        """A cause that had one strength keeps just that. A new one has one for each state."""
        _, form, polarity = self.layout
        known = dict(zip(self.parents, polarity.causes, strict=True))
        polarity = polarity._replace(causes=tuple(map(known.get, causes)))
        whole = super().with_causes(causes, leak)
        layout = Layout(whole.family.options.sizes, form, polarity)
        gate: Any = assemble(whole.family._replace(options=layout), None)
        strengths = whole.parameters[gate.stored, 1 - self.quiet_state(self.family)]
        return assemble(gate.family._replace(shape=strengths.shape), frozen(strengths))

    def _reordered(self, orders: Sequence[list[int] | None]) -> tuple[Family, Array]:
        _, form, polarity = self.layout
        taken: list[int] = []
        sizes, states = list(self.layout.sizes), list(polarity.causes)
        for cause, (order, state) in enumerate(zip(orders, polarity.causes, strict=True)):
            start = len(taken)
            if state is None:
                taken += [start + position for position in order or range(sizes[cause])]
                continue
            taken.append(start)
            if order:
                sizes[cause], states[cause] = len(order), order.index(state)
        layout = Layout(tuple(sizes), form, polarity._replace(causes=tuple(states)))
        return self.family._replace(options=layout), self.parameters[np.array([*taken, -1])]


class NoisyAnd(NoisyMin):
    """A binary effect that is present only if no cause, nor the leak, prevents it.

    Args:
        name: The effect's name.
        states: Its two labels.
        causes: By parent, the chance that its absence alone prevents the effect. Or a row for each
            of its states, as for `NoisyMin`.
        leak: The chance that the effect is prevented regardless, or a distribution.
        active: The state that means "present", by the name of a cause or of the gate itself. By
            default it is the second.

    Raises:
        ModelError: As `NoisyOr` does.

    The numbers may be traced.

    >>> tbn.NoisyAnd("Fire", ["no", "yes"], {"Fuel": 1, "Spark": 0.75}).table()[1, 0].tolist()
    [0.75, 0.25]
    """

    __slots__ = ()
    _doubts_labels = True

    def __init__(
        self,
        name: str,
        states: Sequence[object],
        causes: Mapping[str, Any],
        leak: Any = None,
        *,
        active: Active = None,
    ) -> None:
        labels = _two_states(name, states)
        polarity = Polarity(self._is_flipped(name, labels, active))

        def row(chance: Array) -> Array:
            pair = [1 - chance, chance][:: self._direction(polarity)]
            return namespace(chance).stack(pair, axis=-1)

        parents, given, axes = read_causes(name, causes, labels)
        axes = _with_switches(name, parents, axes, [not block.ndim for block in given], active)
        blocks = [block if block.ndim else row(block * np.array([1, 0])) for block in given]
        leak, _ = labelled_parameters(name, 0.0 if leak is None else leak, (), labels)
        leak = leak if leak.ndim else row(leak)
        self._init_rows(name, labels, parents, blocks, axes, leak, polarity)


def _with_switches(
    name: str, parents: Sequence[str], axes: Sequence[Axis], single: Sequence[bool], active: Active
) -> tuple[Axis, ...]:
    """Return the causes' axes, with the active state of each that has a `single` number."""
    active, is_single = active or {}, dict(zip(parents, single, strict=True))
    for cause in active:
        if cause != name and cause not in is_single:
            raise ModelError(
                f'Gate "{name}": active= names "{cause}", which is neither the gate nor one of '
                f"its causes.{suggestion(str(cause), [name, *parents])}"
            )
        if cause != name and not is_single[cause]:
            raise ModelError(
                f'Gate "{name}": "{cause}" has numbers for each of its states, so it has no one '
                "active state. Leave it out of active=."
            )
    return tuple(
        Switched(str(active[parent]) if parent in active else None) if is_single[parent] else axis
        for parent, axis in zip(parents, axes, strict=True)
    )


def _two_states(name: str, states: Sequence[object]) -> tuple[str, ...]:
    if len(labels := as_states(name, states)) != 2:
        raise ModelError(
            f'Gate "{name}" has {len(labels)} states, but this kind has two. '
            "NoisyMax and NoisyMin take any number."
        )
    return labels
