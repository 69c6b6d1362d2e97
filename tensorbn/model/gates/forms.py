"""The ways to write a gate as a product of factors, after Madsen and D'Ambrosio.

Within a form a variable is a number: the parents in order, then the effect, then hidden variables.
With F_i(c, l) = P(E_i <= l | c), the highest contribution is at most l with probability
prod_i F_i(c_i, l). The G factors hold the F_i, and H takes the differences between levels.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tensorbn.arrays import Array, namespace
from tensorbn.errors import TooExpensive

if TYPE_CHECKING:
    from tensorbn.model.gates.gate import Gate
    from tensorbn.model.gates.noisy import OrderedGate

MOST_ENTRIES = 2**27
"""The largest array that a gate is expanded into: 1 GiB."""


class Form(NamedTuple):
    factors: list[tuple[str, tuple[int, ...], Array]]
    """Each with its name and its scope."""
    hidden: list[tuple[str, int]]
    """The name and the size of each hidden variable."""


def check_size(name: str, what: str, entries: int) -> None:
    if entries > MOST_ENTRIES:
        raise TooExpensive(
            f'The {what} of gate "{name}" would have at least 2^{entries.bit_length() - 1} '
            f"entries, and the limit is {MOST_ENTRIES:,}. Queries do not need it: leave the "
            "choice of form to them.",
            8 * entries,
            8 * MOST_ENTRIES,
        )


def normalized_rows(gate: "Gate") -> Array:
    rows = gate.rows()
    return rows / rows.sum(-1, keepdims=True)


def table(gate: "Gate") -> Form:
    return Form([("P", tuple(range(len(gate.parents) + 1)), gate.table())], [])


def chain(gate: "Gate") -> Form:
    """Partial results, from the leak through the causes in turn. Nothing is subtracted."""
    count, rows = len(gate.parents), normalized_rows(gate)
    steps = gate.transitions(rows[:-1])
    partial = [*range(count + 1, 2 * count + 1), count]
    form = Form([("leak", (partial[0],), rows[-1])], [])
    for parent, (name, span) in enumerate(zip(gate.parents, gate.spans, strict=True)):
        form.hidden.append((f"{gate.name} before {name}", len(gate.states)))
        form.factors.append((f"T[{name}]", (parent, *partial[parent : parent + 2]), steps[span]))
    return form


def quiet(gate: "Gate") -> Form:
    """Only the probability of the gate's quiet state, which needs no hidden variable."""
    column = normalized_rows(gate)[:, gate.quiet_state(gate.family)]
    return Form([(name, scope, column[span]) for name, scope, span in _sources(gate)], [])


def _sources(gate: "Gate") -> list[tuple[str, tuple[int, ...], Any]]:
    """The leak and each cause: its name, its scope and its part of the rows."""
    causes = zip(gate.parents, zip(range(len(gate.parents)), strict=True), gate.spans, strict=True)
    return [("(leak)", (), -1), *causes]


def _cumulative(gate: "OrderedGate", rows: Array) -> Array:
    """F: for each row, the probability of each level or a lower one."""
    sums = rows[:, :: gate.direction].cumsum(-1)
    return sums / sums[:, -1:]


def _differences(gate: "OrderedGate") -> np.ndarray:
    """P(E = l) = P(E <= l) - P(E <= l - 1). Axes: the bound's level, the effect's state."""
    size = len(gate.states)
    return (np.eye(size) - np.eye(size, k=1))[:, :: gate.direction]


def compact(gate: "OrderedGate") -> Form:
    """One hidden variable, whose states are the levels."""
    effect, level = len(gate.parents), len(gate.parents) + 1
    below = _cumulative(gate, gate.rows())
    factors = [(f"G[{name}]", (*scope, level), below[span]) for name, scope, span in _sources(gate)]
    factors.append(("H", (level, effect), _differences(gate)))
    return Form(factors, [(f"{gate.name} bound", len(gate.states))])


def _bounds(gate: "OrderedGate") -> list[tuple[str, int]]:
    """A hidden variable for each level but the highest. Its states are the paper's v and I."""
    sign = "<=" if gate.direction > 0 else ">="
    return [(f"{gate.name}{sign}{state}", 2) for state in gate.states[:: gate.direction][:-1]]


def _g_factors(gate: "OrderedGate", below: Array, sources: list) -> list:
    first, bounds = len(gate.parents) + 1, _bounds(gate)
    xp = namespace(below)
    g = xp.stack([below, xp.ones_like(below)], axis=-1)
    return [
        (f"G[{bound}|{name}]", (*scope, first + level), g[span, level])
        for name, scope, span in sources
        for level, (bound, _) in enumerate(bounds)
    ]


def _selector(gate: "OrderedGate", count: int) -> np.ndarray:
    """Which of so many bounds is alone in state v, or `count` for none. Axes: the bounds, which."""
    check_size(gate.name, "H", 2**count * (count + 1))
    selector = np.zeros((2,) * count + (count + 1,))
    for which in range(count + 1):
        selector[(*(int(bound != which) for bound in range(count)), which)] = 1
    return selector


def _h_factor(gate: "OrderedGate") -> tuple[str, tuple[int, ...], Array]:
    effect, count = len(gate.parents), len(gate.states) - 1
    scope = (*range(effect + 1, effect + 1 + count), effect)
    return "H", scope, _selector(gate, count) @ _differences(gate)


def hg(gate: "OrderedGate") -> Form:
    """The paper's Table 1 and equation 1."""
    factors = _g_factors(gate, _cumulative(gate, gate.rows()), _sources(gate))
    return Form([_h_factor(gate), *factors], _bounds(gate))


def contributions(gate: "OrderedGate") -> Form:
    """The knowledge-acquisition form: each contribution is a variable, and G holds only 0 and 1."""
    rows, size = normalized_rows(gate), len(gate.states)
    form, explicit = Form([_h_factor(gate)], _bounds(gate)), []
    for name, scope, span in _sources(gate):
        variable = len(gate.parents) + 1 + len(form.hidden)
        form.hidden.append((f"{gate.name} from {name}", size))
        form.factors.append((f"P[{name}]", (*scope, variable), rows[span]))
        explicit.append((name, (variable,), slice(None)))
    form.factors.extend(_g_factors(gate, _cumulative(gate, np.eye(size)), explicit))
    return form


def divorced(gate: "OrderedGate") -> Form:
    """H as three factors: A and B each say which bound of their half is in state v, if any."""
    effect, count = len(gate.parents), len(gate.states) - 1
    half = count // 2
    a, b = effect + 1 + count, effect + 2 + count
    differences = _differences(gate)
    both = np.zeros((half + 1, count - half + 1, count + 1))
    both[:half, -1], both[-1] = differences[:half], differences[half:]
    factors = [
        ("F[A]", (*range(effect + 1, effect + 1 + half), a), _selector(gate, half)),
        ("F[B]", (*range(effect + 1 + half, a), b), _selector(gate, count - half)),
        ("F", (a, b, effect), both),
        *_g_factors(gate, _cumulative(gate, gate.rows()), _sources(gate)),
    ]
    halves = [(f"{gate.name} A", half + 1), (f"{gate.name} B", count - half + 1)]
    return Form(factors, _bounds(gate) + halves)


FORMS: dict[str, Callable[..., Form]] = {
    form.__name__: form for form in (table, chain, compact, hg, contributions, divorced)
}

SIGNED = frozenset({"compact", "hg", "contributions", "divorced"})
"""The forms with negative entries, in which digits can cancel."""
