"""Reading fault trees in the Open-PSA Model Exchange Format.

Each event and gate is a node with the states "ok" and "fail". A formula inside another is a node
too, named after its gate: "G (1)".
"""

import math
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from tensorbn.errors import FormatError, ModelError
from tensorbn.formats.files import shown
from tensorbn.formats.models.builder import Builder, extras_of
from tensorbn.formats.models.xml_tree import Document, text_of
from tensorbn.model.gates.gate import Gate
from tensorbn.model.gates.logic import And, AtLeast, Or
from tensorbn.model.intervals import as_number
from tensorbn.model.model import Model
from tensorbn.model.node import Node
from tensorbn.model.notes import Notes
from tensorbn.model.table import Table

ROOT = "opsa-mef"
_STATES = ("ok", "fail")
_CONTAINERS = ("define-fault-tree", "define-component", "model-data")
_EVENTS = ("define-gate", "define-basic-event", "define-house-event")
_REFERENCES = ("gate", "basic-event", "house-event", "event")
_REMARKS = ("label", "attributes")
_ARITIES = {"not": 1, "null": 1, "iff": 2, "imply": 2}
_CONNECTIVES = ("and", "or", "atleast", "xor", "nand", "nor", *_ARITIES)


class _Literal(NamedTuple):
    name: str
    state: str = "fail"
    """The one in which it is true."""

    def negated(self) -> "_Literal":
        return _Literal(self.name, "ok" if self.state == "fail" else "fail")


def read_open_psa(document: Document) -> Model:
    return _Reader(document).model()


class _Reader:
    def __init__(self, document: Document) -> None:
        self._root, self._builder = document.root, Builder(document.name, document.line)
        self._parameters: dict[str, Element] = {}
        self._values: dict[str, float] = {}
        self._numbers: Iterator[int] = count(1)
        """For the formulas inside the gate that is being read."""

    def model(self) -> Model:
        builder, events = self._builder, list(self._events(self._root))
        for element in events:
            builder.declare(element, element.get("name", ""), _STATES)
            builder.notes[element.get("name", "")] = _notes(element)
        for element in events:
            name, body, self._numbers = element.attrib["name"], self._body(element), count(1)
            if element.tag == "define-basic-event":
                self._define_event(body, name, self._probability(name, body))
            else:
                self._define(body, name, name)
        trees = self._root.findall("define-fault-tree")
        about = trees[0] if len(trees) == 1 else self._root
        builder.home = _notes(about).over(Notes(about.get("name", "")))
        return builder.model()

    def _events(self, container: Element) -> Iterator[Element]:
        for element in container:
            if element.tag in _EVENTS:
                yield element
            elif element.tag in _CONTAINERS:
                yield from self._events(element)
            elif element.tag == "define-parameter":
                name = element.get("name", "")
                if self._parameters.setdefault(name, element) is not element:
                    raise self._builder.error(element, f'the parameter "{name}" is defined twice.')
            elif element.tag not in _REMARKS:
                raise self._unread(element, "Fault trees, with their events and parameters, can.")

    def _unread(self, element: Element, remedy: str) -> FormatError:
        return self._builder.error(element, f"<{element.tag}> cannot be read. {remedy}")

    def _body(self, element: Element) -> Element:
        parts = [own for own in element if own.tag not in _REMARKS]
        if not parts and element.tag == "define-house-event":
            return Element("constant", value="false")  # The standard's default
        if len(parts) != 1:
            fault = f'"{element.get("name")}" needs one formula or value, not {len(parts):,}.'
            raise self._builder.error(element, fault)
        return parts[0]

    def _probability(self, name: str, body: Element) -> float:
        try:
            value = self._value(body)
        except RecursionError:
            fault = f'the parameters of "{name}" refer to each other in a cycle, or too deeply.'
            raise self._builder.error(body, fault) from None
        if not 0 <= value <= 1:
            raise self._builder.error(body, f'"{name}" needs a probability, not {value:.6g}.')
        return value

    def _value(self, element: Element) -> float:
        if element.tag in ("float", "int"):
            if math.isnan(value := as_number(text := element.get("value", ""))):
                raise self._builder.error(element, f'"{shown(text)}" is not a number.')
            return value
        if element.tag == "parameter":
            if (name := element.get("name", "")) not in self._parameters:
                raise self._builder.error(element, f'the parameter "{name}" is not defined.')
            if name not in self._values:
                self._values[name] = self._value(self._body(self._parameters[name]))
            return self._values[name]
        if element.tag == "exponential" and len(element) == 2:  # A rate and a time
            return -math.expm1(min(-math.prod(map(self._value, element)), 1))
        if element.tag == "mul" and len(element):
            return math.prod(map(self._value, element))
        remedy = "A probability is a <float>, a <parameter>, or a <mul> or <exponential> of those."
        raise self._unread(element, remedy)

    def _define_event(self, place: Element, name: str, chance: float) -> None:
        self._builder.define(place, Table, name, _STATES, [1 - chance, chance])

    def _define(self, formula: Element, name: str, owner: str) -> None:
        builder, tag = self._builder, formula.tag
        if tag == "constant":
            if (value := formula.get("value")) not in ("true", "false"):
                raise builder.error(formula, 'a <constant> has the value "true" or "false".')
            self._define_event(formula, name, float(value == "true"))
            return
        if tag not in (*_CONNECTIVES, *_REFERENCES):
            raise self._unread(formula, f"The connectives are {', '.join(_CONNECTIVES)}.")
        arguments = [formula] if tag in _REFERENCES else list(formula)
        if not arguments or len(arguments) != _ARITIES.get(tag, len(arguments)):
            wanted = _ARITIES.get(tag, "one or more")
            raise builder.error(formula, f"<{tag}> takes {wanted} arguments, not {len(arguments)}.")
        literals = [self._literal(argument, owner) for argument in arguments]
        if tag in ("not", "imply", "iff"):
            literals[0] = literals[0].negated()
        if tag not in ("atleast", "xor", "iff"):
            literals = list(dict.fromkeys(literals))
        inputs: dict[str, str] = {}
        for literal in literals:
            if literal.name in inputs:  # A node cannot be a parent twice, so it gets a copy.
                builder.define(
                    formula, Or, copy := self._declare(formula, owner), _STATES, [literal.name]
                )
                literal = literal._replace(name=copy)
            inputs[literal.name] = literal.state
        if name in inputs:
            raise builder.error(formula, f"The arcs form a cycle: {name} -> {name}.")
        try:
            parts = self._gate(formula, name, inputs).parts()
        except ModelError as error:
            raise builder.error(formula, error) from None
        for part in parts:
            if part.name != name:
                builder.declare(formula, part.name, part.states)
            builder.define(formula, lambda _, node: node, part.name, part)

    def _gate(self, formula: Element, name: str, inputs: dict[str, str]) -> Node:
        tag, names = formula.tag, list(inputs)
        if tag in ("xor", "iff"):
            rows = {own: np.eye(2)[:: 1 if inputs[own] == "fail" else -1] for own in inputs}
            return Gate(name, _STATES, rows, [[0, 1], [1, 0]])
        active = inputs | {name: "ok" if tag in ("nand", "nor") else "fail"}
        if tag != "atleast":
            return (And if tag in ("and", "nand") else Or)(name, _STATES, names, active=active)
        least = as_number(formula.get("min", ""))
        if not (1 <= least <= len(names) and least.is_integer()):
            raise ModelError(f'<atleast> needs a "min" from 1 to its {len(names):,} arguments.')
        counts = min(int(least), len(names) - int(least) + 1) + 1
        self._builder.reserve(formula, name, len(names) * counts**2)
        return AtLeast(name, _STATES, names, int(least), active=active)

    def _literal(self, formula: Element, owner: str) -> _Literal:
        if formula.tag in _REFERENCES:
            self._builder.states_of(formula, name := formula.get("name", ""))
            return _Literal(name)
        if formula.tag == "not" and len(formula) == 1:
            return self._literal(formula[0], owner).negated()
        self._define(formula, name := self._declare(formula, owner), owner)
        return _Literal(name)

    def _declare(self, place: Element, owner: str) -> str:
        self._builder.declare(place, name := f"{owner} ({next(self._numbers)})", _STATES)
        return name


def _notes(element: Element) -> Notes:
    labels: Sequence[Element] = element.findall("label")
    attributes = element.findall("attributes/attribute") if len(element) > 1 else ()
    properties = {own.get("name", ""): own.get("value", "") for own in attributes}
    title = " ".join(text_of(labels[0]).split()) if labels else ""
    return Notes(title, extras=extras_of("open-psa", properties=properties))
