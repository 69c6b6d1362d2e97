"""Cutsets by name."""

from collections.abc import Iterable

from tensorbn.engine import DISTRIBUTIONS, Distribution
from tensorbn.model.model import structure_of
from tensorbn.model.structure import Structure
from tensorbn.planner.cutset import loop_breakers
from tensorbn.program.program import Scope
from tensorbn.query.targets import targets_of


def loop_cutset(network: Distribution, given: str | Iterable[str] = ()) -> tuple[str, ...]:
    """Return variables that leave a singly connected network once they are observed.

    Observing a variable cuts the arcs out of it. By Becker and Geiger's algorithm, the number of
    their joint states is at most the square of the least possible.

    Args:
        network: A `Network` or a `FactorGraph`.
        given: A name, or a list of names, that are observed in any case.

    Returns:
        Their names, which a query takes as its `cutset`. None of them is spare, or among `given`.
        Only the arcs and the numbers of states are read, so it works under `jit` too.

    Raises:
        ModelError: A name is not a variable.

    >>> tbn.loop_cutset(tbn.example("asia"))
    ('smoke',)
    """
    structure = structure_of(network, *DISTRIBUTIONS)
    found = loop_breakers(structure.parents, structure.sizes, {*cutset_of(structure, given)})
    return tuple(structure.names[variable] for variable in found)


def cutset_of(structure: Structure, names: str | Iterable[str] | None) -> Scope:
    if names is None or not (listed := [names] if isinstance(names, str) else list(names)):
        return ()
    return tuple(sorted(targets_of(structure, listed)))
