"""GeNIe's MAU nodes, which weigh utilities. A diagram has the weights multiplied in."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import TypeAlias
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from tensorbn.formats.models.builder import to_numbers
from tensorbn.formats.models.writing import Unfit
from tensorbn.formats.models.xdsl_layout import Names, topic
from tensorbn.model.intervals import edge_text
from tensorbn.model.node import Node

Terms: TypeAlias = dict[str, list[tuple[str, float]]]
"""By MAU node: each parent, with its weight."""


def _parents_first(terms: Terms) -> list[str]:
    graph = {name: [parent for parent, _ in pairs] for name, pairs in terms.items()}
    return list(TopologicalSorter(graph).static_order())


def total_weights(terms: Terms) -> dict[str, float]:
    """Return what each node below a MAU counts in the total: its weights along every path.

    A cycle raises `graphlib.CycleError`.
    """
    weights: dict[str, float] = {}
    for name in reversed(_parents_first(terms)):
        for parent, weight in terms.get(name, ()):
            weights[parent] = weights.get(parent, 0.0) + weights.get(name, 1.0) * weight
    return weights


def restored(
    maus: Sequence[Element], utilities: Sequence[Node], names: Names
) -> tuple[list[Element], dict[str, np.ndarray]]:
    """Return a file's MAU nodes over the utilities that remain, and those ones' unweighted values.

    A utility of weight zero that has since been given values leaves its MAU, so that it counts.
    """
    by_id = {names.ids[node.name]: node for node in utilities}
    elements = {names.by_old_id[mau.get("id", "")]: mau for mau in maus}
    terms = {id_: _terms_of(mau, names.by_old_id) for id_, mau in elements.items()}
    try:
        order, weights = _parents_first(terms), total_weights(terms)
    except CycleError:
        raise Unfit("The MAU nodes in the notes form a cycle.") from None
    alive = {id_ for id_, node in by_id.items() if weights.get(id_) or not node.table().any()}
    kept = []
    for id_ in (id_ for id_ in order if id_ in terms):
        if not (pairs := [pair for pair in terms[id_] if pair[0] in alive]):
            names.by_old_id.pop(elements[id_].get("id", ""), None)
            continue
        alive.add(id_)
        names.arcs |= {(parent, id_) for parent, _ in pairs}
        kept.append(mau := Element("mau", elements[id_].attrib, id=id_))
        SubElement(mau, "parents").text = " ".join(parent for parent, _ in pairs)
        SubElement(mau, "weights").text = " ".join(edge_text(weight) for _, weight in pairs)
        mau.extend([own for own in elements[id_] if own.tag not in ("parents", "weights")])
    weighted = alive & weights.keys() & by_id.keys()
    return kept, {by_id[id_].name: _unweighted(by_id[id_], weights[id_]) for id_ in weighted}


def _terms_of(mau: Element, new_ids: Mapping[str, str]) -> list[tuple[str, float]]:
    parents = mau.findtext("parents", "").split()
    weights = to_numbers(mau.findtext("weights", "").split())
    if weights is None or len(weights) != len(parents):
        raise Unfit("A MAU node in the notes lacks a weight for each parent.")
    return [
        (new_ids[old], w)
        for old, w in zip(parents, weights.tolist(), strict=True)
        if old in new_ids
    ]


def _unweighted(utility: Node, weight: float) -> np.ndarray:
    """Return the file's own numbers wherever they still give the utility's."""
    values = np.asarray(utility.table())
    divided = values / (weight or 1)
    given = to_numbers(topic(utility.notes, "unweighted").get("values", "").split())
    if given is None or given.size != values.size:
        return divided
    given = given.reshape(values.shape)
    return np.where(given * weight == values, given, divided)
