"""Which of a model's numbers matter to an answer."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from tensorbn.engine import memory_limit, remember
from tensorbn.errors import ModelError
from tensorbn.evidence.block import Cases
from tensorbn.evidence.encode import to_evidence
from tensorbn.model.diagram import InfluenceDiagram
from tensorbn.model.gates.gate import Gate
from tensorbn.model.model import structure_of
from tensorbn.model.network import Network
from tensorbn.model.pooled import cells_of
from tensorbn.model.structure import Structure
from tensorbn.model.table import Table
from tensorbn.query.case import event_of, single_case
from tensorbn.query.solve import solve
from tensorbn.query.swings import Swings, swings_of

COLUMNS = ["node", "given", "state", "value", "derivative", "low", "high"]


def sensitivity(
    model: Network | InfluenceDiagram,
    target: Mapping[str, object] | None = None,
    evidence: Any = None,
    *,
    limited_memory: bool = False,
    memory: float | None = None,
) -> pd.DataFrame:
    """Return how a posterior, or a diagram's expected utility, moves with each number of the model.

    As one probability changes, the others of its distribution change in proportion, or equally if
    they are all zero. A diagram's strategy stays the one that is best now.

    Args:
        model: A `Network` or an `InfluenceDiagram`.
        target: For a network, one variable with a state, as in `{"lung": "yes"}`. A diagram has
            none.
        evidence: A single case. By default, nothing is observed.
        limited_memory: For a diagram, as in `solve`.
        memory: A limit on working memory, in bytes. By default, half of what the process may use.

    Returns:
        A DataFrame with a row for each number, the steepest first. `node`, `given` and `state` say
        where it stands, `value` is the number, and `derivative` that of the answer by it. `low` and
        `high` are the answer with it at 0 and at 1, or NaN if the evidence is then impossible. For
        a utility, they have it at the least and the greatest value of its node. `attrs["answer"]`
        is the answer now. It does not work under `jit`.

    Raises:
        EvidenceError: The evidence does not fit the model, or is several cases.
        ImpossibleEvidence: The evidence has probability zero.
        ModelError: The target is not as described.
        TooExpensive: The query is beyond the limits on memory or time.

    >>> found = tbn.sensitivity(tbn.example("asia"), {"lung": "yes"})
    >>> found.query("node == 'smoke' and state == 'yes'").round(3).values.tolist()
    [['smoke', '', 'yes', 0.5, 0.09, 0.01, 0.1]]
    """
    structure, limit = structure_of(model, Network, InfluenceDiagram), memory_limit(memory)
    case = single_case(structure, evidence)
    if isinstance(model, Network):
        swings = swings_of(model.checked(), *event_of(structure, target), case, limit)
        name = "P({}={})".format(*next(iter(dict(target or {}).items())))
    elif target is None:
        given = to_evidence(structure, Cases(1, lambda *_: case, single=True))
        network = solve(model, given, limited_memory=limited_memory, memory=memory).network
        swings, name = _of_utility(model.checked(), network, given, limit), "Expected utility"
    else:
        raise ModelError(
            "A diagram's answer is its expected utility, so it takes no target. Pass evidence as "
            "evidence=, or ask about a posterior of solve(diagram).network."
        )
    places = remember(_places, structure)
    order = np.argsort(-abs(swings.derivative[places.index]), kind="stable")
    cells = places.index.to_numpy()[order]
    columns = [*(places[c].array.take(order) for c in places), *(a[cells] for a in swings[1:])]
    frame = pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)), copy=False)
    frame.attrs.update(target=name, answer=float(swings.now))
    return frame


def _of_utility(diagram: InfluenceDiagram, network: Network, evidence: Any, memory: int) -> Swings:
    """Return the swings of the expected utility, by the diagram's cells.

    `network` follows the strategy. Each utility joins it as a binary node whose probability is the
    utility, rescaled (Cooper). The expected utility is then a weighted sum of posteriors.
    """
    ranges, nodes = {}, list(network.nodes)
    for name in diagram.utilities:
        values = diagram[name].table()
        ranges[name] = least, span = values.min(), np.ptp(values)
        chance = (values - least) / (span or 1)
        rows = np.stack([chance, 1 - chance], -1)
        nodes.append(Table(name, ["high", "low"], rows, diagram[name].parents))
    whole = Network(nodes)
    case, offsets = single_case(whole.structure, evidence), cells_of(whole.structure).offsets
    spans = {name: np.arange(*offsets[v : v + 2]) for v, name in enumerate(whole.names)}
    spans |= {name: spans[name][::2] for name in diagram.utilities}
    spans |= {name: spans[name][:0] for name in diagram.decisions}
    now, (derivative, low, high) = 0.0, np.zeros((3, offsets[-1]))
    for name, (least, span) in ranges.items():
        own = swings_of(whole, whole.structure.index[name], 0, case, memory)
        scaled = span * own.derivative
        scaled[spans[name]] = own.derivative[spans[name]]
        now += least + span * own.now
        derivative += scaled
        low += least + span * own.low
        high += least + span * own.high
    cells = np.concatenate([spans[name] for name in diagram.names])
    value = cells_of(diagram.structure).of(diagram.parameters)
    return Swings(now, value, derivative[cells], low[cells], high[cells])


def _places(structure: Structure) -> pd.DataFrame:
    """Return the node, the condition and the state of each cell that is a free number, by cell."""
    nodes, givens, states = list[str](), list[str](), list[str]()
    for family, parents in zip(structure.families, structure.parents, strict=True):
        if not family.kind.is_chance and family.states:
            continue  # A decision has no numbers.
        above = (structure.families[parent] for parent in parents)
        labels = [[f"{parent.name}={state}" for state in parent.states] for parent in above]
        if issubclass(family.kind, Gate):
            rows = [*(label for own in labels for label in own), "(leak)"]
        else:
            rows = list(map(", ".join, product(*labels)))
        own = family.states or ("",)
        nodes += [family.name] * (len(rows) * len(own))
        givens += [row for row in rows for _ in own]
        states += own * len(rows)
    layout = cells_of(structure)
    is_free = (layout.sign > 0) & (np.array(structure.sizes) != 1)[layout.node]
    columns = dict(zip(COLUMNS, (nodes, givens, states), strict=False))
    return pd.DataFrame(columns, dtype=object)[is_free]
