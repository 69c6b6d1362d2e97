"""The numbers of a node, and the choices of a policy, as tables."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from tensorbn.arrays import is_traced
from tensorbn.display.cards import Card, card_part
from tensorbn.display.parts import Part, flow, noted
from tensorbn.display.results import position
from tensorbn.display.tables import MOST_COLUMNS, MOST_ROWS, Cell, Column, scale_of, shaded, table
from tensorbn.display.text import number, percent
from tensorbn.errors import ImpossibleEvidence, ModelError
from tensorbn.model.diagram import Decision, Utility
from tensorbn.model.gates.gate import Gate
from tensorbn.model.node import Node
from tensorbn.query.policy import Policy
from tensorbn.query.solve import Solution

States = Mapping[str, Sequence[str]]


def node_part(node: Node) -> Part:
    if is_traced(node.parameters) or np.shape(node.parameters) != node.family.shape:
        raise ModelError(f'Node "{node.name}" is traced or stacked by JAX, and has no one table.')
    if isinstance(node, Gate):
        return _gate_part(node)
    if not node.parameters.size:
        kind = "decision" if isinstance(node, Decision) else "chance"
        return card_part(Card(node.name, kind, state=" | ".join(node.states)))
    values = np.asarray(node.table())
    states = _parent_states(node, values.shape)
    rows = values.reshape(math.prod(map(len, states.values())), -1)
    keys = _keys(states, range(len(rows))[:MOST_ROWS])
    if node.states:
        columns = _distributions(node, rows)
    else:
        heading = "utility" if isinstance(node, Utility) else "value"
        columns = [Column(node.name, heading, shaded(rows[:MOST_ROWS, 0], scale_of(rows)))]
    return table("", keys + columns, len(rows), len(states) + rows.shape[1])


def _parent_states(node: Node, sizes: Sequence[int]) -> States:
    return dict(zip(node.parents, node.parent_labels(sizes), strict=True))


def _keys(states: States, which: Iterable[int]) -> list[Column]:
    """A column for each parent, in some rows. A state that repeats the row above is muted."""
    shape = tuple(map(len, states.values()))
    rows = [
        [own[int(c)] for own, c in zip(states.values(), np.unravel_index(i, shape), strict=True)]
        for i in which
    ]
    columns = []
    for axis, name in enumerate(states, 1):
        cells = [
            Cell(row[axis - 1], style="muted" * (i > 0 and rows[i - 1][:axis] == row[:axis]))
            for i, row in enumerate(rows)
        ]
        columns.append(Column("", name, cells, key=True))
    return columns


def _distributions(node: Node, rows: np.ndarray) -> list[Column]:
    corner = rows[:MOST_ROWS, :MOST_COLUMNS].T
    return [Column(node.name, s, shaded(p)) for s, p in zip(node.states, corner, strict=False)]


def _gate_part(gate: Gate) -> Part:
    """A row for each contribution, so the size of the gate's full table does not matter."""
    states, rows = _parent_states(gate, gate.layout.sizes), np.asarray(gate.rows())
    sources = [(p if i == 0 else "", s) for p in states for i, s in enumerate(states[p])]
    causes, labels = zip(*[*sources, ("leak", "")][:MOST_ROWS], strict=True)
    keys = [
        Column("", "cause", list(map(Cell, causes)), key=True),
        Column("", "state", list(map(Cell, labels)), key=True),
    ]
    title = f"{type(gate).__name__}: each cause alone"
    return table(title, keys + _distributions(gate, rows), len(rows), 2 + rows.shape[1])


def policy_part(policy: Policy, row: int | None) -> Part:
    """The choice and each option's expected utility. Rows that are never reached are faint."""
    batch = policy.codes.ndim > len(policy.parents)
    at = position(row, len(policy.codes), "policy") if batch else ...
    codes, reach = policy.codes[at].ravel(), policy.reach[at].ravel()
    if codes.min() < 0:
        raise ImpossibleEvidence("That row's evidence is impossible, so it has no policy to draw.")
    utilities = policy.expected_utilities[at].reshape(len(codes), -1)
    [possible] = np.nonzero(~np.isnan(utilities).all(1))
    kept = np.sort(possible[np.argsort(-reach[possible], kind="stable")[:MOST_ROWS]])
    styles = {i: "strong" if reach[i] else "faint" for i in kept}

    def worth(i: int, option: int) -> Cell:
        text = number(utilities[i, option])
        if option != codes[i]:
            return Cell(text, 0, "muted")
        return Cell(text, 0.6 if reach[i] else 0.2, styles[i])

    columns = _keys({parent: policy.states[parent] for parent in policy.parents}, kept)
    choices = [Cell(policy.options[codes[i]], 0, styles[i]) for i in kept]
    columns.append(Column(policy.name, "choice", choices))
    for option, name in enumerate(policy.options):
        columns.append(Column("expected utility", name, [worth(i, option) for i in kept]))
    if policy.parents:
        columns.append(Column("", "reach", [Cell(percent(p), 0, "muted") for p in reach[kept]]))
    cut = f"{len(kept)} of {len(codes):,} rows: the likeliest of those that can occur."
    return noted(table("", columns, len(kept)), [cut] * (len(kept) < len(codes)))


def solution_part(solution: Solution, row: int | None) -> Part:
    utility = solution.expected_utility
    if np.ndim(utility):
        utility = utility[position(row, len(utility), "solution")]
    doubt = (
        "" if solution.optimal else " No single policy can improve it, but it may not be the best."
    )
    policies = [policy_part(policy, row) for policy in solution.policies.values()]
    return noted(flow(policies), [f"Expected utility {utility:,.10g}.{doubt}"])
