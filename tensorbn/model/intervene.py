"""Interventions."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from tensorbn.errors import BadCell, EvidenceError, ModelError
from tensorbn.model.diagram import InfluenceDiagram
from tensorbn.model.labels import GAP
from tensorbn.model.model import structure_of
from tensorbn.model.network import Network
from tensorbn.model.table import Table

AnyModel = TypeVar("AnyModel", Network, InfluenceDiagram)


def do(model: AnyModel, states: Mapping[str, object]) -> AnyModel:
    """The model in which these variables are set from outside, cut off from their causes.

    Args:
        model: A `Network` or an `InfluenceDiagram`.
        states: The state to set, by the name of a chance node.

    Returns:
        A new model of the same kind. It works under `jit` if `states` is concrete.

    Raises:
        ModelError: A name is not that of a chance node.
        EvidenceError: A label is not one of its variable's states.

    >>> forced = tbn.do(tbn.example("asia"), {"lung": "yes"})
    >>> tbn.posterior(forced)["smoke"].round(6).tolist()
    [0.5, 0.5]
    """
    structure = structure_of(model, Network, InfluenceDiagram)
    if not isinstance(states, Mapping):
        raise EvidenceError(f"do() takes a dict of states by variable, not {states!r}.")
    nodes = []
    for name, state in states.items():
        if not model[name].is_chance:
            raise ModelError(
                f'"{name}" is a {type(model[name]).__name__}, and do() sets only chance nodes. '
                "To force a decision, give it to solve() as evidence."
            )
        labels = structure.labels[structure.variable(name)]
        try:
            if (code := labels.code(state)) == GAP:
                raise EvidenceError("an intervention needs a state.")
        except EvidenceError as error:
            raise BadCell(None, name, error) from None
        nodes.append(Table(name, labels.states, np.arange(len(labels.states)) == code))
    return model.replace(*nodes)
