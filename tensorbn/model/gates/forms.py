"""The ways to write a gate as a product of factors, after Madsen and D'Ambrosio.

Within a form a variable is a number: the parents in order, then the effect, then hidden variables.
With F_i(c, l) = P(E_i <= l | c), the highest contribution is at most l with probability
prod_i F_i(c_i, l). The G factors hold the F_i, and H takes the differences between levels.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tensorbn.arrays import Array, segment_sum
from tensorbn.errors import TooExpensive

if TYPE_CHECKING:
    from tensorbn.model.gates.gate import Gate
    from tensorbn.model.gates.noisy import OrderedGate

MOST_ENTRIES = 2**27
"""The largest array that a gate is expanded into: 1 GiB."""


class Recipe(NamedTuple):
    """How a factor's entries follow from a row of the gate. Each is a sum of that row's entries."""

    kind: str
    """One of "rows", "quiet", "chain", "below" (F for each level) or "bound" (for one)."""
    level: int = 0


class Piece(NamedTuple):
    """One factor of a form, without the gate's numbers."""

    name: str
    scope: tuple[int, ...]
    entries: Recipe | np.ndarray
    rows: slice = slice(0)
    """Those of the gate that a recipe is applied to."""


class Form(NamedTuple):
    pieces: list[Piece]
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


def terms_of(gate: Any, recipe: Recipe) -> tuple[np.ndarray, np.ndarray, tuple[int, ...]]:
    """Return a recipe as pairs of a state and the entry that it is added into, and their shape."""
    size = len(gate.states)
    states = np.arange(size, dtype=np.int32)
    if recipe.kind == "rows":
        return states, states, (size,)
    if recipe.kind == "quiet":
        return np.array([gate.quiet_state(gate.family)], np.int32), states[:1], ()
    if recipe.kind == "chain":  # T(c, a, b) sums the contributions that turn a into b.
        return np.tile(states, size), (size * states[:, None] + gate.operator).ravel(), (size, size)
    bounds = states if recipe.kind == "below" else np.array([recipe.level, size - 1])
    entries, levels = np.nonzero(states <= bounds[:, None])
    return states[:: gate.direction][levels], entries.astype(np.int32), (len(bounds),)


def applied(gate: "Gate", recipe: Recipe, rows: Array) -> Array:
    """Return a recipe's entries for some rows. Axes: the rows, then those of the recipe."""
    states, entries, shape = terms_of(gate, recipe)
    width = math.prod(shape)
    targets = (width * np.arange(len(rows))[:, None] + entries).ravel()
    return segment_sum(rows[:, states].ravel(), targets, width * len(rows)).reshape(-1, *shape)


def arrays_of(gate: "Gate", form: str) -> tuple[list[tuple[Piece, Array]], list[tuple[str, int]]]:
    """Return a form's pieces, each with its numbers, and its hidden variables."""
    if form == "table":
        return [(Piece("P", tuple(range(len(gate.parents) + 1)), Recipe("rows")), gate.table())], []
    rows, (pieces, hidden) = normalized_rows(gate), FORMS[form](gate)

    def values(piece: Piece) -> Array:
        if not isinstance(piece.entries, Recipe):
            return piece.entries
        array = applied(gate, piece.entries, rows[piece.rows])
        return array[0] if piece.rows.stop == len(rows) else array  # The leak has no cause.

    return [(piece, values(piece)) for piece in pieces], hidden


def _sources(gate: "Gate") -> list[tuple[str, tuple[int, ...], slice]]:
    """Return the leak and each cause: its name, its scope and its part of the rows."""
    causes = zip(gate.parents, zip(range(len(gate.parents)), strict=True), gate.spans, strict=True)
    count = sum(gate.layout.sizes)
    return [("(leak)", (), slice(count, count + 1)), *causes]


def chain(gate: "Gate") -> Form:
    """Partial results, from the leak through the causes in turn. Nothing is subtracted."""
    count, ((*_, leak), *causes) = len(gate.parents), _sources(gate)
    partial = [*range(count + 1, 2 * count + 1), count]
    form = Form([Piece("leak", (partial[0],), Recipe("rows"), leak)], [])
    for name, (parent,), rows in causes:
        form.hidden.append((f"{gate.name} before {name}", len(gate.states)))
        scope = (parent, *partial[parent : parent + 2])
        form.pieces.append(Piece(f"T[{name}]", scope, Recipe("chain"), rows))
    return form


def quiet(gate: "Gate") -> Form:
    """Only the probability of the gate's quiet state, which needs no hidden variable."""
    pieces = [Piece(name, scope, Recipe("quiet"), rows) for name, scope, rows in _sources(gate)]
    return Form(pieces, [])


def _differences(gate: "OrderedGate") -> np.ndarray:
    """P(E = l) = P(E <= l) - P(E <= l - 1). Axes: the bound's level, the effect's state."""
    size = len(gate.states)
    return (np.eye(size) - np.eye(size, k=1))[:, :: gate.direction]


def compact(gate: "OrderedGate") -> Form:
    """One hidden variable, whose states are the levels."""
    effect, level = len(gate.parents), len(gate.parents) + 1
    pieces = [
        Piece(f"G[{name}]", (*scope, level), Recipe("below"), rows)
        for name, scope, rows in _sources(gate)
    ]
    pieces.append(Piece("H", (level, effect), _differences(gate)))
    return Form(pieces, [(f"{gate.name} bound", len(gate.states))])


def _bounds(gate: "OrderedGate") -> list[tuple[str, int]]:
    """A hidden variable for each level but the highest. Its states are the paper's v and I."""
    sign = "<=" if gate.direction > 0 else ">="
    return [(f"{gate.name}{sign}{state}", 2) for state in gate.states[:: gate.direction][:-1]]


def _g_factors(gate: "OrderedGate", sources: list) -> list[Piece]:
    first = len(gate.parents) + 1
    return [
        Piece(f"G[{bound}|{name}]", (*scope, first + level), Recipe("bound", level), rows)
        for name, scope, rows in sources
        for level, (bound, _) in enumerate(_bounds(gate))
    ]


def _selector(gate: "OrderedGate", count: int) -> np.ndarray:
    """Which of so many bounds is alone in state v, or `count` for none. Axes: the bounds, which."""
    check_size(gate.name, "H", 2**count * (count + 1))
    selector = np.zeros((2,) * count + (count + 1,))
    for which in range(count + 1):
        selector[(*(int(bound != which) for bound in range(count)), which)] = 1
    return selector


def _h_factor(gate: "OrderedGate") -> Piece:
    effect, count = len(gate.parents), len(gate.states) - 1
    scope = (*range(effect + 1, effect + 1 + count), effect)
    return Piece("H", scope, _selector(gate, count) @ _differences(gate))


def hg(gate: "OrderedGate") -> Form:
    """The paper's Table 1 and equation 1."""
    return Form([_h_factor(gate), *_g_factors(gate, _sources(gate))], _bounds(gate))


def contributions(gate: "OrderedGate") -> Form:
    """The knowledge-acquisition form: each contribution is a variable, and G holds only 0 and 1."""
    size = len(gate.states)
    form, explicit = Form([_h_factor(gate)], _bounds(gate)), []
    for name, scope, rows in _sources(gate):
        variable = len(gate.parents) + 1 + len(form.hidden)
        form.hidden.append((f"{gate.name} from {name}", size))
        form.pieces.append(Piece(f"P[{name}]", (*scope, variable), Recipe("rows"), rows))
        explicit.append((name, (variable,), slice(0)))
    for piece in _g_factors(gate, explicit):
        assert isinstance(piece.entries, Recipe)
        form.pieces.append(piece._replace(entries=applied(gate, piece.entries, np.eye(size))))
    return form


def divorced(gate: "OrderedGate") -> Form:
    """H as three factors: A and B each say which bound of their half is in state v, if any."""
    effect, count = len(gate.parents), len(gate.states) - 1
    half = count // 2
    a, b = effect + 1 + count, effect + 2 + count
    differences = _differences(gate)
    both = np.zeros((half + 1, count - half + 1, count + 1))
    both[:half, -1], both[-1] = differences[:half], differences[half:]
    pieces = [
        Piece("F[A]", (*range(effect + 1, effect + 1 + half), a), _selector(gate, half)),
        Piece("F[B]", (*range(effect + 1 + half, a), b), _selector(gate, count - half)),
        Piece("F", (a, b, effect), both),
        *_g_factors(gate, _sources(gate)),
    ]
    halves = [(f"{gate.name} A", half + 1), (f"{gate.name} B", count - half + 1)]
    return Form(pieces, _bounds(gate) + halves)


FORMS: dict[str, Callable[..., Form]] = {
    "table": chain,  # A table is its chain, multiplied out.
    **{form.__name__: form for form in (chain, compact, hg, contributions, divorced)},
}

SIGNED = frozenset({"compact", "hg", "contributions", "divorced"})
"""The forms with negative entries, in which digits can cancel."""
