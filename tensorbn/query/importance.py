"""The importance measures of reliability analysis."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tensorbn.engine import memory_limit
from tensorbn.errors import ModelError
from tensorbn.model.axes import ends_absent
from tensorbn.model.model import structure_of
from tensorbn.model.network import Network
from tensorbn.model.pooled import cells_of
from tensorbn.query.case import event_of, single_case
from tensorbn.query.swings import swings_of


def importance(
    network: Network,
    target: Mapping[str, object],
    evidence: Any = None,
    *,
    active: Mapping[str, object] | None = None,
    memory: float | None = None,
) -> pd.DataFrame:
    """Return how much each root, such as a fault tree's basic event, matters to a target.

    Args:
        network: A `Network`.
        target: One variable with a state, as in `{"Top": "fail"}`.
        evidence: A single case. By default, nothing is observed.
        active: By root, the state in which it has failed. By default that is the one with the
            target's label. Failing that, it is the last, or the first if the last reads "absent".
        memory: A limit on working memory, in bytes. By default, half of what the process may use.

    Returns:
        A DataFrame with a row for each root, by falling `birnbaum`. With P the target's
        probability, P1 that if the root has failed and P0 that if it has not, `birnbaum` is
        P1 - P0, `fussell_vesely` 1 - P0 / P, `achievement` P1 / P and `reduction` P / P0. A measure
        is NaN if its condition contradicts the evidence. It does not work under `jit`.

    Raises:
        EvidenceError: The evidence does not fit the network, or is several cases.
        ImpossibleEvidence: The evidence has probability zero.
        ModelError: The target is not as described, or `active` names anything but roots' states.
        TooExpensive: The query is beyond the limits on memory or time.

    >>> tbn.importance(tbn.example("asia"), {"lung": "yes"}).loc["smoke"].round(2).to_dict()
    {'birnbaum': 0.09, 'fussell_vesely': 0.82, 'achievement': 1.82, 'reduction': 5.5}
    """
    structure = structure_of(network, Network)
    event, case = event_of(structure, target), single_case(structure, evidence)
    wanted = structure.families[event[0]].states[event[1]]
    failed = {
        v: _failure(family.states, wanted)
        for v, family in enumerate(structure.families)
        if not family.parents and len(family.states) > 1
    }
    if not isinstance(active, Mapping | None):
        raise ModelError(f"active= takes a dict of states, not {active!r}.")
    for name, label in (active or {}).items():
        root, state = event_of(structure, {name: label})
        if root not in failed:
            raise ModelError(f'active= names "{name}", which is not a root with several states.')
        failed[root] = state
    swings = swings_of(network.checked(), *event, case, memory_limit(memory))
    cells = cells_of(structure).offsets[list(failed)] + np.array(list(failed.values()), int)
    now, low, high = swings.now, swings.low[cells], swings.high[cells]
    with np.errstate(divide="ignore", invalid="ignore"):
        measures = {
            "birnbaum": high - low,
            "fussell_vesely": 1 - low / now,
            "achievement": high / now,
            "reduction": now / low,
        }
    frame = pd.DataFrame(measures, pd.Index([structure.names[v] for v in failed], name="root"))
    return frame.sort_values("birnbaum", ascending=False, kind="stable")


def _failure(states: tuple[str, ...], wanted: str) -> int:
    if wanted in states:
        return states.index(wanted)
    return 0 if ends_absent(states) else len(states) - 1
