"""Cutsets by name."""

from collections.abc import Iterable

from tensorbn.engine import DISTRIBUTIONS, Distribution
from tensorbn.model.model import structure_of
from tensorbn.model.structure import Structure
from tensorbn.planner.cutset import loop_breakers
from tensorbn.program.program import Scope
from tensorbn.query.targets import targets_of


def loop_cutset(network: Distribution, given: str | Iterable[str] = ()) -> tuple[str, ...]:
    """Variables that leave a singly connected network once they, and those `given`, are observed.

    Observing a variable cuts the arcs out of it. Pass the result to a query as its `cutset`.
    """
    structure = structure_of(network, *DISTRIBUTIONS)
    found = loop_breakers(structure.parents, structure.sizes, {*cutset_of(structure, given)})
    return tuple(structure.names[variable] for variable in found)


def cutset_of(structure: Structure, names: str | Iterable[str] | None) -> Scope:
    if names is None or not (listed := [names] if isinstance(names, str) else list(names)):
        return ()
    return tuple(sorted(targets_of(structure, listed)))
