"""Reading XDSL, the format of GeNIe and SMILE."""

import math
import re
from collections.abc import Sequence
from graphlib import CycleError
from itertools import accumulate, pairwise
from xml.etree.ElementTree import Element

import numpy as np

from tensorbn.formats.files import shown
from tensorbn.formats.models.builder import Builder, first_parent_fastest, to_numbers
from tensorbn.formats.models.xdsl_gates import ACTIVE, KIND, as_gate, is_reversed
from tensorbn.formats.models.xdsl_ids import NAME, STATES, true_names
from tensorbn.formats.models.xdsl_mau import Terms, total_weights
from tensorbn.formats.models.xdsl_notes import NotesReader
from tensorbn.formats.models.xml_tree import Document, text_of
from tensorbn.model.diagram import Decision
from tensorbn.model.labels import listing
from tensorbn.model.model import Model

POSITION = "tensorbn_position"
"""The id of the property that gives a node's place in the model."""

_AGRUM = re.compile(r"aGrUM (\d{1,9})\.(\d{1,9})")
_LAST_KNOWN_AGRUM = (3, 3)
_KINDS = ("cpt", "deterministic", "noisymax", "decision", "utility", "mau")


def read_xdsl(contents: bytes, name: str, encoding: str | None) -> Model:
    return _Reader(Document(contents, name, encoding, "smile")).model()


class _Reader:
    def __init__(self, document: Document) -> None:
        root, self._only = document.root, document.only
        self._builder = Builder(document.name, document.line)
        self._nodes: dict[str, Element] = {}
        self._names: dict[str, str] = {}
        """By id."""
        self._reversed: set[str] = set()
        """The gates that were written with their states reversed."""
        self._root = root
        self._as_written: dict[str, dict[str, dict[str, str]]] = {}
        """By node, the extras that let its numbers be written as the file had them."""
        self._agrum = _agrum_version(root)
        for element in _in_order(list(self._only(root, "nodes"))):
            self._declare(element)
        if dynamic := root.findall("dynamic"):
            fault = "<dynamic> networks cannot be read. Unroll the network in GeNIe first."
            raise self._builder.error(dynamic[0], fault)

    def _declare(self, element: Element) -> None:
        builder, id_ = self._builder, element.get("id", "")
        [name] = true_names([id_], _property(element, NAME))
        if element.tag not in _KINDS:
            fault = f'Node "{name}" is of the kind <{element.tag}>, which cannot be read. '
            raise builder.error(element, f"{fault}The kinds are {listing(_KINDS)}.")
        if role := element.get("dynamic"):
            fault = f'Node "{name}" has dynamic="{role}", but dynamic networks cannot be read. '
            raise builder.error(element, f"{fault}Unroll the network in GeNIe first.")
        if not name or name in self._nodes or id_ in self._names:
            raise builder.error(
                element, f'each node needs an id of its own, and "{name}" is not one.'
            )
        self._nodes[name], self._names[id_] = element, name
        if element.tag == "utility":
            builder.declare(element, name, None)
        elif element.tag != "mau":
            states: Sequence[str] = true_names(_state_ids(element), _property(element, STATES))
            if element.findall("intervals"):
                edges = self._words(element, "intervals")
                states = builder.intervals(element, name, edges, states)
            if element.tag == "noisymax" and is_reversed(_property(element, KIND)):
                self._reversed.add(name)
                states = states[::-1]
            builder.declare(element, name, states)

    def model(self) -> Model:
        builder, weights = self._builder, self._weights()
        for name, element in self._nodes.items():
            parents = self._parents(element)
            match element.tag:
                case "cpt" | "utility":
                    shape = builder.shape(element, name, parents)
                    tag = "probabilities" if element.tag == "cpt" else "utilities"
                    place, values = self._numbers(name, tag, shape)
                    if name in weights:
                        given = self._arranged(place, parents, values).ravel().tolist()
                        text = " ".join(map(repr, given))
                        self._as_written[name] = {"unweighted": {"values": text}}
                        with np.errstate(all="ignore"):  # The node refuses what is not finite.
                            values *= weights[name]
                    self._define_table(place, name, parents, values)
                case "deterministic":
                    self._deterministic(name, parents)
                case "noisymax":
                    self._gate(name, parents)
                case "decision":
                    builder.define(element, Decision, name, builder.states[name], parents)
        self._read_notes()
        return builder.model()

    def _read_notes(self) -> None:
        ids = {id_: name for id_, name in self._names.items() if name in self._builder.states}
        reader = NotesReader(self._root, ids)
        self._builder.home = reader.home
        for name in ids.values():
            element, step = self._nodes[name], -1 if name in self._reversed else 1
            labels = self._builder.states[name][::step]
            self._builder.notes[name] = reader.of(element, labels, **self._as_written.get(name, {}))

    def _define_table(
        self, place: Element, name: str, parents: Sequence[str], values: np.ndarray
    ) -> None:
        self._builder.define_table(place, name, parents, self._arranged(place, parents, values))

    def _arranged(self, place: Element, parents: Sequence[str], values: np.ndarray) -> np.ndarray:
        """Return a table in the order of the model's axes and states."""
        if self._agrum and len(parents) > 1:
            if self._agrum > _LAST_KNOWN_AGRUM:
                fault = "aGrUM 3.3 and older depart from XDSL's order of rows, and a newer one "
                raise self._builder.error(place, f"{fault}wrote this file. Save it as BIF instead.")
            values = first_parent_fastest(values)
        if axes := [axis for axis, parent in enumerate(parents) if parent in self._reversed]:
            values = np.flip(values, tuple(axes))
        return values

    def _words(self, element: Element, tag: str) -> list[str]:
        return text_of(self._only(element, tag)).split() if element.findall(tag) else []

    def _parents(self, element: Element) -> list[str]:
        return [self._names.get(id_, id_) for id_ in self._words(element, "parents")]

    def _numbers(self, name: str, tag: str, shape: tuple[int, ...]) -> tuple[Element, np.ndarray]:
        element = self._only(self._nodes[name], tag)
        return element, self._builder.numbers(element, name, text_of(element), shape)

    def _deterministic(self, name: str, parents: Sequence[str]) -> None:
        builder, element = self._builder, self._nodes[name]
        shape = builder.shape(element, name, parents)
        results = self._only(element, "resultingstates")
        words, count = text_of(results).split(), math.prod(shape[:-1])
        if len(words) != count:
            fault = f'Node "{name}": expected {count:,} resulting states, not {len(words):,}.'
            raise builder.error(results, fault)
        codes = {state: code for code, state in enumerate(_state_ids(element))}
        for word in words:
            if word not in codes:
                fault = f'"{shown(word)}" is not a state of "{name}". Its states are '
                raise builder.error(results, f"{fault}{listing(codes)}.")
        table = np.equal.outer([codes[word] for word in words], np.arange(shape[-1]))
        self._define_table(results, name, parents, table.reshape(shape))

    def _gate(self, name: str, parents: Sequence[str]) -> None:
        """The first state is the most severe, so the lowest position wins.

        Each parent has a block of rows, and `strengths` names the parent's state for each row.
        """
        builder, element = self._builder, self._nodes[name]
        states, sizes = builder.states[name], builder.sizes(element, name, parents)
        shape = (sum(sizes) + 1, len(states))
        builder.reserve(element, name, math.prod(shape))
        place, rows = self._numbers(name, "parameters", shape)
        starts = [0, *accumulate(sizes)]
        if element.findall("strengths"):
            at, strengths = self._numbers(name, "strengths", (sum(sizes),))
            first_rows = np.repeat(starts[:-1], sizes)
            order = np.lexsort((strengths, first_rows))
            if len(wrong := np.flatnonzero(strengths[order] != np.arange(len(order)) - first_rows)):
                parent = parents[np.searchsorted(starts, wrong[0], "right") - 1]
                fault = f'Node "{name}": the strengths must number each state of "{parent}" once.'
                raise builder.error(at, fault)
            rows[:-1] = rows[order]
            if not _property(element, KIND):
                text = " ".join(map(str, strengths.astype(int).tolist()))
                self._as_written[name] = {"strengths": {"order": text}}
        rows = rows[:, ::-1] if name in self._reversed else rows
        blocks = [
            rows[start:stop][:: -1 if parent in self._reversed else 1]
            for parent, (start, stop) in zip(parents, pairwise(starts), strict=True)
        ]
        properties = _property(element, KIND), _property(element, ACTIVE)
        builder.define(place, as_gate, name, *properties, builder.states, parents, blocks, rows[-1])

    def _weights(self) -> dict[str, float]:
        """What each utility below a <mau> counts in the total: its weights along every path."""
        terms: Terms = {}
        for name, element in self._nodes.items():
            if element.tag == "mau":
                parents = self._parents(element)
                for parent in parents:
                    if parent not in self._nodes or self._nodes[parent].tag not in _KINDS[-2:]:
                        fault = (
                            f'The <mau> "{name}" has the parent "{parent}", which is no utility.'
                        )
                        raise self._builder.error(element, fault)
                _, given = self._numbers(name, "weights", (len(parents),))
                terms[name] = list(zip(parents, given.tolist(), strict=True))
        try:
            return total_weights(terms)
        except CycleError as error:
            cycle = error.args[1]
            fault = f"The arcs form a cycle: {' -> '.join(cycle)}."
            raise self._builder.error(self._nodes[cycle[0]], fault) from None


def _state_ids(element: Element) -> list[str]:
    return [state.get("id", "") for state in element.findall("state")]


def _property(element: Element, key: str) -> str | None:
    return next((text_of(p) for p in element.findall("property") if p.get("id") == key), None)


def _in_order(elements: list[Element]) -> list[Element]:
    """As they were before they were sorted for writing, if they all say where that was."""
    positions = to_numbers([_property(element, POSITION) or "" for element in elements])
    return elements if positions is None else [elements[at] for at in positions.argsort()]


def _agrum_version(root: Element) -> tuple[int, int] | None:
    for extensions in root.findall("extensions"):
        for genie in extensions.findall("genie"):
            if found := _AGRUM.match(genie.get("app", "")):
                return int(found[1]), int(found[2])
    return None
