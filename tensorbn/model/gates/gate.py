"""Independence of causal influence: an effect that combines one contribution from each cause."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np

from tensorbn.arrays import Array, namespace
from tensorbn.errors import ModelError
from tensorbn.model.axes import Axis
from tensorbn.model.gates import forms
from tensorbn.model.labels import listing
from tensorbn.model.node import (
    Family,
    Node,
    as_labels,
    as_states,
    assemble,
    draw_states,
    first_bad_row,
)
from tensorbn.model.parameters import as_parameters, frozen, labelled_parameters


class Layout(NamedTuple):
    """The static part of a gate, beyond its family."""

    sizes: tuple[int, ...]
    """The number of states of each parent."""
    form: str | None = None
    detail: Any = None
    """Whatever else the kind of gate needs to read its parameters."""


class NamedFactor(NamedTuple):
    """One array of a gate's factorization, with the name of each axis."""

    variables: tuple[str, ...]
    values: Array


class Gate(Node):
    """E = leak * E_1 * ... * E_n, where each contribution E_i depends only on its own cause.

    This is Definition 1 of Madsen and D'Ambrosio. `causes` gives each parent a row for each of its
    states: the distribution of its contribution. `leak` is the distribution of one more
    contribution, which has no cause. `operator` is commutative and associative: a function of two
    positions in `states`, such as `lambda a, b: min(a + b, 3)` for a capped sum, or its table.
    """

    __slots__ = ()
    forms: tuple[str, ...] = ("table", "chain")

    def __init__(
        self,
        name: str,
        states: Sequence[object],
        causes: Mapping[str, Any],
        operator: Callable[[int, int], int] | Any,
        leak: Any = None,
    ) -> None:
        labels = as_states(name, states)
        table = _operator_table(name, operator, len(labels))
        if leak is None:
            [neutral] = np.nonzero((table == np.arange(len(labels))).all(1))
            if not len(neutral):
                raise ModelError(
                    f'Gate "{name}": no state leaves the others as they are, so there is no way '
                    "to have no leak. Give a leak, or add such a state."
                )
            leak = np.arange(len(labels)) == neutral[0]
        detail = tuple(map(tuple, table.tolist()))
        self._init_rows(name, labels, *read_causes(name, causes, labels), leak, detail)

    def _init_rows(
        self,
        name: str,
        states: tuple[str, ...],
        parents: tuple[str, ...],
        blocks: Sequence[Array],
        axes: Sequence[Axis],
        leak: Any,
        detail: Any,
    ) -> None:
        for parent, block in zip(parents, blocks, strict=True):
            if block.shape[1:] != (len(states),):
                raise ModelError(
                    f'Gate "{name}": cause "{parent}" has shape {block.shape}, but needs a row of '
                    f"{len(states)} probabilities for each of its states."
                )
        leak, _ = labelled_parameters(name, leak, (), states)
        if leak.shape != (len(states),):
            raise ModelError(f'Gate "{name}": the leak needs {len(states)} probabilities.')
        rows = frozen(namespace(leak, *blocks).concatenate([*blocks, leak[None]]))
        layout = Layout(tuple(map(len, blocks)), None, detail)
        family = Family(type(self), name, states, parents, rows.shape, layout)
        Node.__init__(self, family, rows, axes=axes)

    def _reordered(self, orders: Sequence[list[int] | None]) -> tuple[Family, Array]:
        taken = [
            span.start + np.array(order or range(span.stop - span.start), int)
            for span, order in zip(self.spans, orders, strict=True)
        ]
        layout = self.layout._replace(sizes=tuple(map(len, taken)))
        return self.family._replace(options=layout), self.parameters[np.concatenate([*taken, [-1]])]

    @property
    def layout(self) -> Layout:
        return self.family.options

    @property
    def spans(self) -> list[slice]:
        """Each parent's part of `rows()`."""
        return [slice(*pair) for pair in pairwise([0, *accumulate(self.layout.sizes)])]

    def rows(self) -> Array:
        """P(contribution | cause) for each state of each parent in turn, and last the leak."""
        return self.parameters

    @property
    def causes(self) -> dict[str, Array]:
        """P(contribution | cause) by parent. Axes: the parent's states, this node's states."""
        rows = self.rows()
        return {parent: rows[span] for parent, span in zip(self.parents, self.spans, strict=True)}

    @property
    def leak(self) -> Array:
        """The distribution of the contribution that has no cause."""
        return self.rows()[-1]

    @property
    def operator(self) -> np.ndarray:
        """The state that each two states combine into, all by position."""
        return np.array(self.layout.detail)

    @classmethod
    def quiet_state(cls, family: Family) -> int | None:
        """A state that the effect has only if every contribution has it, as "absent" in an OR."""
        table = np.array(family.options.detail)
        alone = np.bincount(table.ravel(), minlength=len(table)) == 1
        quiet = np.flatnonzero(alone & (table.diagonal() == np.arange(len(table))))
        return int(quiet[0]) if len(quiet) else None

    def transitions(self, rows: Array) -> Array:
        """P(a * contribution = b). Axes: the rows, a, b."""
        size = len(self.states)
        steps = namespace(rows).zeros((len(rows), size, size), rows.dtype)
        at: Any = slice(None), np.arange(size)[:, None], self.operator
        if not isinstance(steps, np.ndarray):
            return steps.at[at].add(rows[:, None])
        np.add.at(steps, at, rows[:, None])
        return steps

    def using(self, form: str | None) -> Self:
        """This gate, to be used in inference in one of its `forms`. None lets cost decide."""
        if form is not None:
            self._check_form(form)
        family = self.family._replace(options=self.layout._replace(form=form))
        labels = self.parent_states, self.axes, self.notes, self.home
        return assemble(family, self.parameters, *labels)  # type: ignore[return-value]

    def with_causes(self, causes: Mapping[str, Array], leak: Array) -> Node:
        """Return a gate of this kind with other rows, in the order of each parent's states."""
        rows = namespace(leak, *causes.values()).concatenate([*causes.values(), leak[None]])
        layout = self.layout._replace(sizes=tuple(map(len, causes.values())))
        family = self.family._replace(parents=tuple(causes), shape=rows.shape, options=layout)
        return assemble(family, frozen(rows))

    def _few_numbers(self) -> str:
        return ""

    def _printed_rows(self) -> tuple[Sequence[str], Iterable[Sequence[str]], Array]:
        causes = zip(self.parents, self.parent_labels(self.layout.sizes), strict=True)
        labels = [(parent, state) for parent, states in causes for state in states]
        return ("cause", "state"), [*labels, ("leak", "")], self.rows()

    def factors(self, form: str) -> dict[str, NamedFactor]:
        """One of the `forms` as JAX arrays, by name.

        Their product, summed over the variables that are not in the model, is `table()`.
        """
        self._check_form(form)
        arrays, hidden = forms.arrays_of(self, form)
        names = (*self.parents, self.name, *(name for name, _ in hidden))
        return {
            name: NamedFactor(tuple(names[v] for v in scope), jnp.asarray(values))
            for (name, scope, *_), values in arrays
        }

    def _check_form(self, form: str) -> None:
        if form not in self.forms:
            raise ModelError(
                f'Gate "{self.name}" has no form "{form}". Its forms are {listing(self.forms)}.'
            )

    def table(self) -> Array:
        forms.check_size(self.name, "table", math.prod(self.layout.sizes) * len(self.states))
        rows = forms.normalized_rows(self)
        table, steps = rows[-1], self.transitions(rows)
        for span in self.spans:
            table = namespace(rows).tensordot(table, steps[span], (-1, 1))
        return table

    def draw(self, parents: Sequence[np.ndarray], n: int, random: np.random.Generator) -> Array:
        rows, operator = self.rows(), self.operator
        effect = draw_states(rows[-1], 0, n, random)
        for span, codes in zip(self.spans, parents, strict=True):
            effect = operator[effect, draw_states(rows[span], codes, n, random)]
        return effect

    def check(self, parent_states: Sequence[tuple[str, ...]]) -> None:
        self.check_parent_sizes(self.layout.sizes, parent_states)
        if isinstance(self.parameters, np.ndarray) and (bad := first_bad_row(self.rows())):
            [row], fault = bad
            pairs = zip(self.parents, parent_states, strict=True)
            sources = [f"{parent}={state}" for parent, states in pairs for state in states]
            raise ModelError(f'Gate "{self.name}", for {[*sources, "the leak"][row]}: {fault}.')


def read_causes(
    name: str, causes: Any, states: tuple[str, ...] = ()
) -> tuple[tuple[str, ...], list[Array], tuple[Axis, ...]]:
    """Return a gate's parents, the numbers of each, and what labels say of each one's axis.

    `states` are the gate's own, if the numbers have an axis for them.
    """
    if not isinstance(causes, Mapping):
        raise ModelError(f'Gate "{name}": the causes must be a dict by parent, not {causes!r}.')
    parents = as_labels(name, "parents", causes)
    read = [
        labelled_parameters(name, values, [parent], states)
        for parent, values in zip(parents, causes.values(), strict=True)
    ]
    return parents, [block for block, _ in read], tuple(a[0] if a else None for _, a in read)


def _operator_table(name: str, operator: Any, states: int) -> np.ndarray:
    every = range(states)
    given = [[operator(a, b) for b in every] for a in every] if callable(operator) else operator
    values = as_parameters(name, given)
    if values.shape != (states, states) or not np.isin(values, every).all():
        raise ModelError(
            f'Gate "{name}": the operator must give a position from 0 to {states - 1} for each '
            "two such positions."
        )
    table = values.astype(np.intp)
    if len(wrong := np.argwhere(table != table.T)):
        a, b = wrong[0]
        raise ModelError(f'Gate "{name}": the operator is not commutative: {a} * {b} != {b} * {a}.')
    for a, row in enumerate(table):
        if len(wrong := np.argwhere(table[row] != row[table])):
            b, c = wrong[0]
            raise ModelError(
                f'Gate "{name}": the operator is not associative: '
                f"({a} * {b}) * {c} != {a} * ({b} * {c})."
            )
    return table
