"""Interventions."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from tensorbn.errors import BadCell, EvidenceError, ModelError
from tensorbn.model.diagram import InfluenceDiagram
from tensorbn.model.editing import distribution
from tensorbn.model.labels import GAP, Labels
from tensorbn.model.model import structure_of
from tensorbn.model.network import Network
from tensorbn.model.notes import INTERVENED, NO_NOTES, Notes
from tensorbn.model.table import Table

AnyModel = TypeVar("AnyModel", Network, InfluenceDiagram)


def do(model: AnyModel, states: Mapping[str, object]) -> AnyModel:
    """The model in which these variables are set from outside, cut off from their causes.

    Args:
        model: A `Network` or an `InfluenceDiagram`.
        states: By the name of a chance node, the state to set. For a soft intervention, the
            distribution to draw it from: a dict or a Series of probabilities by label, or a list.

    Returns:
        A new model of the same kind. It works under `jit`, where probabilities may be traced.

    Raises:
        ModelError: A name is not that of a chance node, or probabilities are no distribution.
        EvidenceError: A label is not one of its variable's states.

    >>> forced = tbn.do(tbn.example("asia"), {"lung": "yes"})
    >>> tbn.posterior(forced)["smoke"].round(6).tolist()
    [0.5, 0.5]
    >>> fewer = tbn.do(tbn.example("asia"), {"smoke": {"yes": 0.1, "no": 0.9}})
    >>> tbn.posterior(fewer)["lung"].round(6).tolist()
    [0.019, 0.981]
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
        if isinstance(state, Mapping | list | tuple) or getattr(state, "shape", None):
            row = distribution(name, labels.states, state)
        else:
            row = np.arange(len(labels.states)) == _code(name, labels, state)
        nodes.append(Table(name, labels.states, row).noted(Notes(badge=INTERVENED), NO_NOTES))
    return model.replace(*nodes)


def _code(name: str, labels: Labels, state: object) -> int:
    try:
        if (code := labels.code(state)) == GAP:
            raise EvidenceError("an intervention needs a state.")
    except EvidenceError as error:
        raise BadCell(None, name, error) from None
    return code
