"""Which of a gate's causes produced its effect."""

from typing import Any

import numpy as np

from tensorbn.engine import Question, answer
from tensorbn.errors import ModelError
from tensorbn.model.gates.gate import Gate
from tensorbn.model.model import structure_of
from tensorbn.model.network import Network
from tensorbn.model.table import Table
from tensorbn.query.posterior import Posterior


def contributions(
    network: Network, gate: str, evidence: Any = None, *, memory: float | None = None
) -> Posterior:
    """Return the posterior of each cause's own contribution to a gate.

    A contribution is the state that the effect would have if that were its only cause: E_i in
    Madsen and D'Ambrosio. A cause can be present and yet contribute nothing.

    Args:
        network: A `Network`.
        gate: The name of one of its gates.
        evidence: A dict for a single case, or a batch: a list of dicts, a table or an `Evidence`.
            By default, nothing is observed.
        memory: A limit on working memory, in bytes. By default, half of what the process may use.

    Returns:
        A `Posterior` over the gate's states, for each cause's name and for "(leak)". Axes: rows,
        unless there is a single case, then states. The leak is left out if the gate's operator has
        no state that leaves the others as they are.

    Raises:
        EvidenceError: The evidence does not fit the network.
        ImpossibleEvidence: The evidence is a single concrete case, and has probability zero.
        ModelError: The name is no gate's, or a cause is itself named "(leak)".
        TooExpensive: The query is beyond the limits on memory or time.

    It works under `jit`, `vmap` and `grad`, where impossible or invalid values give NaN.

    >>> flu = tbn.Table("Flu", ["no", "yes"], [0.9, 0.1])
    >>> net = tbn.Network([flu, tbn.NoisyOr("Fever", ["no", "yes"], {"Flu": 0.8}, leak=0.05)])
    >>> tbn.contributions(net, "Fever", {"Fever": "yes"})
    Flu     no 0.3651  yes 0.6349
    (leak)  no 0.6032  yes 0.3968
    """
    structure, node = structure_of(network, Network), network[gate]
    if not isinstance(node, Gate):
        raise ModelError(
            f'"{gate}" is a table, so its causes have no contributions of their own. '
            "find_gates() turns the tables that are gates into gates."
        )
    if "(leak)" in node.parents:
        raise ModelError(f'A cause of "{gate}" is named "(leak)", as its leak is. Rename it.')
    prefix = f"{gate} from "
    while any(name.startswith(prefix) for name in structure.names):
        prefix += "'"
    parts = {c: Table(prefix + c, node.states, rows, [c]) for c, rows in node.causes.items()}
    same, leak = np.eye(len(node.states)), node.leak
    if (is_neutral := (node.operator == np.arange(len(same))).all(1)).any():
        parts["(leak)"], leak = Table(f"{prefix}(leak)", node.states, leak), same[is_neutral][0]
    combined = node.with_causes({part.name: same for part in parts.values()}, leak)
    explicit = network.replace(combined, *parts.values())
    variables = explicit.structure.variables([part.name for part in parts.values()])
    values, log_total, cases = answer(explicit, Question(tuple(zip(variables))), evidence, memory)
    rows, states = 0 if cases.single else slice(None), dict.fromkeys(parts, node.states)
    return Posterior(states, values[:, rows], log_total[rows] > -np.inf, cases.index)
