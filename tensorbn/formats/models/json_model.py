"""tensorbn's own format, which holds every model without loss. The manual describes it."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from tensorbn.errors import ModelError
from tensorbn.formats import limits
from tensorbn.formats.files import bad_file, decoded, shown
from tensorbn.formats.models.builder import Builder
from tensorbn.formats.models.json_notes import notes_entry, read_notes
from tensorbn.formats.models.writing import Unfit, joined
from tensorbn.model.diagram import Decision, InfluenceDiagram, Utility
from tensorbn.model.factor_graph import FactorGraph, Potential, Variable
from tensorbn.model.gates.gate import Gate
from tensorbn.model.gates.noisy import NoisyAnd, NoisyMax, NoisyMin, NoisyOr, OrderedGate
from tensorbn.model.intervals import Intervals, edge_text, edges_of
from tensorbn.model.labels import listing
from tensorbn.model.model import Model
from tensorbn.model.network import Network
from tensorbn.model.node import Node
from tensorbn.model.notes import Notes
from tensorbn.model.table import Table

VERSION = 2
"""Version 1 is version 2 without the optional keys "active", "edges" and "notes"."""

_MODELS = {kind.__name__: kind for kind in (Network, InfluenceDiagram, FactorGraph)}
_FIELDS: dict[type[Node], tuple[str, ...]] = {
    Table: ("states", "values", "parents"),
    **dict.fromkeys([NoisyOr, NoisyAnd, NoisyMax, NoisyMin], ("states", "causes", "leak")),
    Gate: ("states", "causes", "operator", "leak"),
    Decision: ("states", "parents"),
    Utility: ("values", "parents"),
    Variable: ("states",),
    Potential: ("values", "parents"),
}
"""The arguments of each kind's constructor, after the name."""
_KINDS = {kind.__name__: kind for kind in _FIELDS}


def write_json(model: Model) -> Iterator[str]:
    kind = next(name for name, kind in _MODELS.items() if isinstance(model, kind))
    encoder = json.JSONEncoder(ensure_ascii=False, default=lambda array: array.tolist())
    head = {"format": "tensorbn", "version": VERSION, "model": kind}
    yield f'{encoder.encode(head | notes_entry(model.structure.home))[:-1]}, "nodes": [\n'
    yield from joined(",\n", (encoder.encode(_record(node)) for node in model.nodes))
    yield "\n]}\n"


def _record(node: Node) -> dict[str, Any]:
    if type(node) not in _FIELDS:
        raise Unfit(f'Node "{node.name}" is a {type(node).__name__}, which no file can hold.')
    given: dict[str, Any] = {"states": node.states}
    if edges := edges_of(node.states):  # JSON has no number for infinity.
        given["edges"] = [edge_text(edge) if math.isinf(edge) else edge for edge in edges]
    given |= {"parents": node.parents, "values": node.parameters}
    if isinstance(node, Gate):
        causes, leak = _strengths(node) if isinstance(node, NoisyOr) else (node.causes, node.leak)
        given |= {"causes": list(causes.values()), "leak": leak, "form": node.layout.form}
        given["operator"] = node.layout.detail
    if isinstance(node, OrderedGate):
        given["active"] = _active(node) or None
    allowed = _keys(type(node)) | _optional_keys(type(node))
    keys = [key for key in given if key in allowed and given[key] is not None]
    head = {"name": node.name, "kind": type(node).__name__}
    return head | {key: given[key] for key in keys} | notes_entry(node.notes)


def _keys(kind: type[Node]) -> set[str]:
    """All that a record must have. A gate's causes are a list, as JSON's objects have no order."""
    return {"name", "kind", *_FIELDS[kind], *(["parents"] * issubclass(kind, Gate))}


def _optional_keys(kind: type[Node]) -> set[str]:
    allowed = {
        "notes": True,
        "form": issubclass(kind, Gate),
        "active": issubclass(kind, OrderedGate),
        "edges": "states" in _FIELDS[kind],
    }
    return {key for key in allowed if allowed[key]}


def _strengths(gate: NoisyOr) -> tuple[dict[str, Any], Any]:
    on = 1 - gate.quiet_state(gate.family)
    causes = zip(gate.causes.items(), gate.layout.detail.causes, strict=True)
    strengths = {name: rows[... if one is None else one, on] for (name, rows), one in causes}
    return strengths, gate.leak[on]


def _active(gate: OrderedGate) -> dict[str, str]:
    """The active states that are not the second of two, or the gate's own last."""
    flipped, positions = gate.layout.detail
    causes = zip(gate.parents, gate.parent_states, positions, strict=False)
    return ({gate.name: gate.states[0]} if flipped else {}) | {
        parent: states[at]
        for parent, states, at in causes
        if at is not None and (at, len(states)) != (1, 2)
    }


def read_json(contents: bytes, name: str, encoding: str | None) -> Model:
    text = decoded(contents, name, encoding)
    document = _document(text, name)
    records = document["nodes"]

    def line(place: int) -> int | None:
        """JSON's parser keeps no positions, but each record has the one key "kind"."""
        keys = [key.start() for key in re.finditer(r'(?<!\\)"kind"\s*+:', text)]
        return text.count("\n", 0, keys[place]) + 1 if len(keys) == len(records) else None

    def notes(place: int | None, record: dict[str, Any]) -> Notes:
        try:
            return read_notes(record)
        except ModelError as error:
            raise builder.error(place, error) from None

    builder = Builder(name, line)
    builder.home = notes(None, document)
    for place, record in enumerate(records):
        if not isinstance(record, dict) or not isinstance(node := record.get("name"), str):
            raise builder.error(place, f'node {place + 1:,} must be an object with a "name".')
        builder.define(place, _node, node, record)
        builder.declare(place, node, record.get("states"))
        builder.notes[node] = notes(place, record)
        if (record["kind"] in ("Variable", "Potential")) != (document["model"] == "FactorGraph"):
            fault = f'Node "{node}" is a {record["kind"]}, which no {document["model"]} has.'
            raise builder.error(place, fault)
    return builder.model(_MODELS[document["model"]])


def _document(text: str, name: str) -> dict[str, Any]:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            [(twice, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise bad_file(name, None, f'an object has the key "{shown(twice)}" twice.')
        return members

    if text.count(",") > limits.MOST_ENTRIES:
        raise bad_file(name, None, f"it may hold at most {limits.MOST_ENTRIES:,} values.")
    try:
        document = json.loads(text, parse_int=float, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise bad_file(name, error.lineno, f"this is not JSON. {error.msg}.") from None
    except RecursionError:
        raise bad_file(name, None, "it is nested too deep. A table has at most 64 axes.") from None
    if not isinstance(document, dict) or document.get("format") != "tensorbn":
        raise bad_file(name, None, 'a model in JSON has "format": "tensorbn", and this has not.')
    if (version := document.get("version")) not in (1, VERSION):
        given = f"{version:g}" if isinstance(version, float) else shown(repr(version))
        fault = f"its version is {given}, and this tensorbn reads up to version {VERSION}. "
        raise bad_file(name, None, f"{fault}Try a newer tensorbn.")
    if document.get("model") not in list(_MODELS) or not isinstance(document.get("nodes"), list):
        fault = f'it needs a list of "nodes", and as its "model" one of {listing(_MODELS)}.'
        raise bad_file(name, None, fault)
    return document


def _node(name: str, record: dict[str, Any]) -> Node:
    if record.get("kind") not in list(_KINDS):
        raise ModelError(f'Node "{name}" needs as its "kind" one of {listing(_KINDS)}.')
    kind = _KINDS[record["kind"]]
    if wrong := sorted((_keys(kind) ^ set(record)) - _optional_keys(kind)):
        fault = "cannot have" if wrong[0] in record else "needs"
        raise ModelError(f'Node "{name}" is a {kind.__name__}, and {fault} "{shown(wrong[0])}".')
    given = dict(record)
    for key in ("states", "parents"):
        texts = record.get(key, [])
        if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
            raise ModelError(f'Node "{name}": "{key}" must be a list of texts.')
    for key in ("values", "leak", "operator"):
        if key in record:
            given[key] = _array(name, key, record[key])
    if "causes" in record:
        parents, causes = record["parents"], record["causes"]
        if not isinstance(causes, list) or not len(causes) == len(parents) == len(set(parents)):
            raise ModelError(f'Gate "{name}" needs distinct "parents", and "causes" for each.')
        given["causes"] = {
            p: _array(name, "causes", v) for p, v in zip(parents, causes, strict=True)
        }
    if "edges" in record:
        given["states"] = _intervals(record["edges"], record["states"])
    arguments: list[Any] = [given[key] for key in _FIELDS[kind]]
    if issubclass(kind, OrderedGate):
        if not isinstance(active := record.get("active", {}), dict):
            raise ModelError(f'Gate "{name}": "active" must be an object of states by name.')
        return kind.as_listed(name, *arguments, active=active).using(record.get("form"))  # type: ignore[misc]
    node = kind(name, *arguments)  # type: ignore[arg-type]
    return node.using(record.get("form")) if isinstance(node, Gate) else node


def _intervals(edges: Any, labels: list[str]) -> Intervals:
    if isinstance(edges, list):
        edges = [float(edge) if edge in ("-inf", "inf") else edge for edge in edges]
    return Intervals(edges, labels)


def _array(name: str, key: str, values: Any) -> np.ndarray:
    try:
        array = np.array(values, object)  # NumPy itself would take true, null and "1" as numbers.
        if set(map(type, array.ravel())) <= {float}:
            return array.astype(np.float64)
    except ValueError:
        pass
    raise ModelError(f'Node "{name}": "{key}" must be a rectangular array of numbers.')
