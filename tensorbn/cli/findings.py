"""The words of -e and --do: VAR=STATE, or VAR=STATE:NUMBER,STATE:NUMBER."""

import re
from typing import Any, TypeVar

import numpy as np

from tensorbn.cli.inputs import find_name, splits_of
from tensorbn.errors import BadCell, EvidenceError, ModelError
from tensorbn.evidence.evidence import Evidence
from tensorbn.model.factor_graph import FactorGraph
from tensorbn.model.intervals import NUMBER
from tensorbn.model.intervene import do
from tensorbn.model.labels import GAP, Labels, listing
from tensorbn.model.model import Model
from tensorbn.model.structure import Structure

AnyModel = TypeVar("AnyModel", bound=Model)

_WEIGHT = re.compile(rf":\s*({NUMBER})\s*(?:,|$)")


def parse_case(structure: Structure, words: list[str] | None) -> Evidence:
    """Return the single case that -e options describe. Numbers are a likelihood."""
    given = _by_name(structure, words, "Evidence")
    likelihoods = {}
    for name, weights in given.items():
        if isinstance(weights, dict):
            states = structure.families[structure.index[name]].states
            if missing := [state for code, state in enumerate(states) if code not in weights]:
                fault = f"soft evidence needs a weight for each state, and {listing(missing)} has"
                raise BadCell(None, name, f"{fault} none. A weight of 0 rules a state out.")
            likelihoods[name] = np.array([weights[code] for code in range(len(states))])
    return Evidence({v: code for v, code in given.items() if v not in likelihoods}, likelihoods)


def parse_event(structure: Structure, word: str) -> dict[str, str]:
    """Return the variable and the state of a target that is written VAR=STATE."""
    name, text, code = _parsed(structure, word, "The target")
    if isinstance(code, dict):
        raise EvidenceError(f'The target takes one state of "{name}", not "{text}".')
    return {name: structure.families[structure.index[name]].states[code]}


def intervened(model: AnyModel, words: list[str] | None) -> AnyModel:
    """Return the model after the --do options. Numbers are the distribution to set."""
    if not words:
        return model
    if isinstance(model, FactorGraph):
        raise ModelError("--do needs arcs to cut, and a factor graph has none.")
    settings: dict[str, Any] = {}
    for name, given in _by_name(model.structure, words, "An intervention").items():
        states = model[name].states
        is_soft = isinstance(given, dict)
        settings[name] = (
            {states[code]: p for code, p in given.items()} if is_soft else states[given]
        )
    return do(model, settings)  # type: ignore[type-var]


def _by_name(structure: Structure, words: list[str] | None, what: str) -> dict[str, Any]:
    """Return, for each variable, a state's code or a dict of numbers by code."""
    given: dict[str, Any] = {}
    first: dict[str, str] = {}
    for word in words or ():
        name, text, value = _parsed(structure, word, what)
        first.setdefault(name, text)
        if given.setdefault(name, value) != value:
            raise BadCell(
                None, name, f'it is given as both "{first[name]}" and "{text}". Keep one.'
            )
    return given


def _parsed(structure: Structure, word: str, what: str) -> tuple[str, str, Any]:
    """Names and states may both hold "=", so the word is split wherever that gives a pair."""
    if not (splits := splits_of(word, "=")):
        raise EvidenceError(f'{what} is written VAR=STATE, but "{word}" has no "=".')
    failure = EvidenceError(structure.unknown(splits[0][0]))
    for left, text in splits:
        if (name := find_name(structure.observable_index, left)) is not None:
            try:
                return name, text, _value(structure.labels[structure.index[name]], text)
            except EvidenceError as error:
                failure = BadCell(None, name, error)
    raise failure


def _value(labels: Labels, text: str) -> int | dict[int, float]:
    """A state comes first, as its label may hold a colon too."""
    try:
        return _code(labels, text)
    except EvidenceError:
        *pieces, rest = _WEIGHT.split(text)
        if rest or not pieces:
            raise
    weights = {_code(labels, s): float(w) for s, w in zip(pieces[::2], pieces[1::2], strict=True)}
    if 2 * len(weights) < len(pieces):
        raise EvidenceError(f'"{text}" has a state twice.')
    return weights


def _code(labels: Labels, text: str) -> int:
    if (code := labels.code(text)) == GAP:
        raise EvidenceError(f"the state is missing. The states are {listing(labels.states)}.")
    return code
