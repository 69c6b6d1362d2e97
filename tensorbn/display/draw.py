"""`draw`: from a thing to its picture."""

import numbers
from collections.abc import Iterable
from typing import Any, get_args

import pandas as pd

from tensorbn.display.curve import fit_part
from tensorbn.display.junction_tree import plan_part
from tensorbn.display.models import model_part
from tensorbn.display.nodes import node_part, policy_part, solution_part
from tensorbn.display.parts import Part
from tensorbn.display.picture import Picture
from tensorbn.display.results import result_part
from tensorbn.display.strength import is_strength, strength_part
from tensorbn.display.tables import frame_part
from tensorbn.display.theme import Theme
from tensorbn.display.tornado import influences_part, is_sensitivity, tornado_part
from tensorbn.errors import ModelError
from tensorbn.learn.parameters.fit import Fit
from tensorbn.learn.structure.result import LearnedGraph
from tensorbn.model.labels import listing
from tensorbn.model.model import Model
from tensorbn.model.node import Node
from tensorbn.query.explain import Influences
from tensorbn.query.plan import Plan
from tensorbn.query.policy import Policy
from tensorbn.query.solve import Solution
from tensorbn.query.targets import ByTarget


def draw(
    thing: object,
    result: ByTarget | Solution | None = None,
    evidence: Any = None,
    *,
    row: int | None = None,
    around: str | Iterable[str] | None = None,
    depth: int = 1,
    notes: bool = True,
    theme: Theme = "auto",
) -> Picture:
    """A picture of a model, a node, a DataFrame, or what a query or a learner returned.

    Args:
        thing: What to draw. The next three arguments and `around` go with a model.
        result: A `Posterior`, an `Explanation` or a diagram's `Solution`, to show in the nodes.
        evidence: That which gave the result, in any form. The nodes that it observes are marked.
        row: The position of one case, where the thing, the result or the evidence is a batch.
        around: Names of nodes. Only those within `depth` arcs of them are drawn.
        notes: Whether to use the nodes' titles and positions, where they have any.
        theme: "light", "dark", or "auto" to follow the viewer's.

    Returns:
        A `Picture`, which shows in a notebook and saves as SVG. It does not work under `jit`.

    Raises:
        ModelError: The thing cannot be drawn, or the result is of another model or other evidence.
        TooExpensive: The graph is too large.

    >>> tbn.draw(tbn.example("asia"), evidence={"xray": "yes"}).svg[:4]
    '<svg'
    """
    if theme not in get_args(Theme):
        raise ModelError(f"{theme!r} is not a theme. The themes are {listing(get_args(Theme))}.")
    if not isinstance(depth, numbers.Integral) or depth < 0:
        raise ModelError(f"depth is a number of arcs, from 0 up; got {depth!r}.")
    if not isinstance(result, ByTarget | Solution | None):
        raise ModelError(
            f"The result must be a Posterior or an Explanation, or a diagram's Solution, not a "
            f"{type(result).__name__}. Write draw(model, posterior(model, evidence), evidence), or "
            "draw(model, evidence=...)."
        )
    if isinstance(thing, Model | LearnedGraph):
        return Picture.of(model_part(thing, result, evidence, row, around, depth, notes), theme)
    if not (result is None and evidence is None and around is None):
        raise ModelError(
            f"result, evidence and around go with a model, not with a {type(thing).__name__}."
        )
    return Picture.of(_part(thing, row), theme)


def _part(thing: object, row: int | None) -> Part:
    match thing:
        case Node():
            return node_part(thing)
        case ByTarget():
            return result_part(thing, row)
        case Plan():
            return plan_part(thing)
        case Policy():
            return policy_part(thing, row)
        case Solution():
            return solution_part(thing, row)
        case Fit():
            return fit_part(thing)
        case Influences():
            return influences_part(thing)
        case pd.DataFrame() if is_sensitivity(thing):
            return tornado_part(thing)
        case pd.DataFrame():
            return strength_part(thing) if is_strength(thing) else frame_part(thing)
    raise ModelError(
        f"A {type(thing).__name__} cannot be drawn. Pass a model, a node, a DataFrame, or what "
        "posterior, mpe, explain, plan, solve, fit or a learner of structure returned."
    )
