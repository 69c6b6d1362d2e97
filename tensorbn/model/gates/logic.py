"""The gates of fault trees, which are functions of their inputs.

Each is a short way to write nodes of the other kinds, and a model holds it as those.
"""

import numbers
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tensorbn.errors import ModelError
from tensorbn.model.gates.gate import Gate
from tensorbn.model.gates.noisy import Active, NoisyAnd, NoisyOr, Polarity
from tensorbn.model.node import Family, Node, as_labels, assemble
from tensorbn.model.notes import COUNTER, Notes
from tensorbn.model.parameters import frozen
from tensorbn.model.table import Table

_MOST_IN_A_TABLE = 8
"""Inputs of a vote. Up to here its table is about as small as a chain of counts."""


class Or(NoisyOr):
    """A binary node that is active if any input is: a `NoisyOr` whose strengths are all one.

    Args:
        name: The node's name.
        states: Its two labels.
        inputs: The names of its parents. Its cost is linear in their number.
        active: The state that counts, by the name of an input or of the gate itself. By default
            it is the second. Naming an input's first state negates it.

    Raises:
        ModelError: As `NoisyOr` does.

    >>> tbn.Or("Top", ["ok", "fail"], ["A", "B"]).table()[..., 1].tolist()
    [[0.0, 1.0], [1.0, 1.0]]
    """

    __slots__ = ()

    def __init__(
        self, name: str, states: Sequence[object], inputs: Iterable[str], *, active: Active = None
    ) -> None:
        super().__init__(name, states, _certain(name, inputs), active=active)


class And(NoisyAnd):
    """A binary node that is active if every input is: a `NoisyAnd` whose strengths are all one.

    The arguments and the errors are those of `Or`.

    >>> tbn.And("Top", ["ok", "fail"], ["A", "B"]).table()[..., 1].tolist()
    [[0.0, 0.0], [0.0, 1.0]]
    """

    __slots__ = ()

    def __init__(
        self, name: str, states: Sequence[object], inputs: Iterable[str], *, active: Active = None
    ) -> None:
        either = Or(name, states, inputs, active=active)  # It reads the labels.
        # Each input passes its own state on, and the leak prevents nothing.
        rows = np.eye(2)[[*(0, 1) * len(either.parents), 1], :: either.direction]
        layout = either.layout._replace(detail=Polarity(either.layout.detail.flipped))
        family = either.family._replace(kind=NoisyAnd, shape=rows.shape, options=layout)
        Node.__init__(self, family, frozen(np.ascontiguousarray(rows)), axes=either.axes)


class AtLeast(Table):
    """A binary node that is active if `k` or more of its inputs are.

    With up to eight inputs it is a `Table`. With more, it brings along a `Gate` named
    "NAME (count)", which counts the inputs as far as it must, and is its one parent. So its cost is
    linear in the inputs. The other arguments are those of `Or`.

    Raises:
        ModelError: `k` is not a whole number from 1 to the number of inputs, or as `Or` does.

    >>> parts = [tbn.Table(name, ["ok", "fail"], [0.9, 0.1]) for name in "ABC"]
    >>> vote = tbn.AtLeast("Vote", ["ok", "fail"], ["A", "B", "C"], k=2)
    >>> tbn.posterior(tbn.Network([*parts, vote]))["Vote"].round(6).tolist()
    [0.972, 0.028]
    """

    __slots__ = ("_arguments", "_counter")
    _arguments: tuple[Any, ...]
    _counter: tuple[Node, ...]

    def __init__(
        self,
        name: str,
        states: Sequence[object],
        inputs: Iterable[str],
        k: int,
        *,
        active: Active = None,
    ) -> None:
        either = Or(name, states, inputs, active=active)  # It reads the labels.
        parents, axes, count = either.parents, either.axes, len(either.parents)
        if not isinstance(k, numbers.Integral) or not 1 <= k <= count:
            raise ModelError(
                f'Gate "{name}": k= takes a whole number from 1 to its {count:,} inputs, not {k!r}.'
            )
        counter: tuple[Node, ...] = ()
        if count <= _MOST_IN_A_TABLE:
            is_active = np.indices((2,) * count).sum(0) >= k
        else:
            gate, is_active = _counter(either, int(k))
            counter, parents, axes = (gate,), (gate.name,), ()
        table = np.stack([~is_active, is_active][:: either.direction], -1).astype(float)
        family = Family(Table, name, either.states, parents, table.shape)
        Node.__init__(self, family, frozen(table), axes=axes)
        object.__setattr__(self, "notes", Notes(badge=f"{k}/{count}"))
        object.__setattr__(self, "_counter", counter)
        object.__setattr__(self, "_arguments", (name, either.states, either.parents, k, active))

    def parts(self) -> tuple[Node, ...]:
        return *self._counter, self

    def __reduce__(self) -> tuple[Any, ...]:
        return _at_least, self._arguments


def _at_least(name: str, states: Any, inputs: Any, k: int, active: Active) -> AtLeast:
    return AtLeast(name, states, inputs, k, active=active)


def _certain(name: str, inputs: Iterable[str]) -> dict[str, float]:
    if not (parents := as_labels(name, "inputs", inputs)) or hasattr(inputs, "items"):
        raise ModelError(f'Gate "{name}" takes a list of one or more inputs, not {inputs!r}.')
    return dict.fromkeys(parents, 1.0)


def _counter(either: Or, k: int) -> tuple[Node, np.ndarray]:
    """Return a gate that counts the inputs, and for each of its states whether `k` are active.

    It counts the inputs that are not active if that needs fewer states.
    """
    spare = len(either.parents) - k
    counts_active, most = k <= spare + 1, min(k, spare + 1)
    word = "active" if counts_active else "inactive"
    counts = np.arange(most + 1)
    states = [f"{count}{'+' * (count == most)} {word}" for count in counts.tolist()]
    rows = np.eye(2, most + 1)[:: 1 if counts_active else -1]
    capped_sum = np.minimum(np.add.outer(counts, counts), most)
    gate = Gate(f"{either.name} (count)", states, dict.fromkeys(either.parents, rows), capped_sum)
    counter = assemble(gate.family, gate.parameters, axes=either.axes, notes=Notes(badge=COUNTER))
    return counter, (counts == most) == counts_active
