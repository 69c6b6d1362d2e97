"""Reading and writing a model in whichever format its extension names."""

import os
import warnings
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from tensorbn.arrays import is_traced
from tensorbn.errors import ModelError
from tensorbn.formats import limits
from tensorbn.formats.files import (
    STANDARD,
    PathLike,
    bad_file,
    extension,
    input_name,
    open_output,
    read_whole,
    reporting,
)
from tensorbn.formats.models.bif import read_bif
from tensorbn.formats.models.bif_writer import write_bif
from tensorbn.formats.models.json_model import read_json, write_json
from tensorbn.formats.models.net import read_net, write_net
from tensorbn.formats.models.uai import read_uai, write_uai
from tensorbn.formats.models.writing import Unfit
from tensorbn.formats.models.xdsl import read_xdsl
from tensorbn.formats.models.xdsl_writer import write_xdsl
from tensorbn.formats.models.xmlbif import read_xmlbif, write_xmlbif
from tensorbn.model.diagram import InfluenceDiagram
from tensorbn.model.factor_graph import FactorGraph
from tensorbn.model.labels import listing
from tensorbn.model.model import Model, structure_of
from tensorbn.model.network import Network


class Format(NamedTuple):
    read: Callable[[bytes, str, str | None], Model]
    """From a file's contents, its name and the caller's encoding."""
    write: Callable[[Model], Iterator[str]]
    holds: tuple[type[Model], ...]


_XMLBIF = Format(read_xmlbif, write_xmlbif, (Network, InfluenceDiagram))
FORMATS = {
    ".bif": Format(read_bif, write_bif, (Network,)),
    ".json": Format(read_json, write_json, (Network, InfluenceDiagram, FactorGraph)),
    ".net": Format(read_net, write_net, (Network, InfluenceDiagram)),
    ".uai": Format(read_uai, write_uai, (Network, FactorGraph)),
    ".xdsl": Format(read_xdsl, write_xdsl, (Network, InfluenceDiagram)),
    **dict.fromkeys([".xml", ".xmlbif", ".bifxml", ".xbif"], _XMLBIF),
}


def format_of(path: PathLike) -> tuple[str, Format]:
    name = input_name(path) if path != STANDARD else STANDARD
    if extension(path) not in FORMATS:
        fault = f'a model file\'s name must end in {listing(FORMATS)}, with or without ".gz".'
        raise bad_file(name, None, fault)
    return name, FORMATS[extension(path)]


def read(path: PathLike, *, encoding: str | None = None) -> Model:
    """The model in a BIF, JSON, NET, UAI, XDSL or XMLBIF file, which may be gzipped.

    The text is UTF-8, unless a byte-order mark, an XML declaration or `encoding` says otherwise.
    A file that cannot be read raises `FormatError`, with the line and the cause.
    """
    name, chosen = format_of(path)
    with reporting(name, "read"):
        return chosen.read(read_whole(path), name, encoding)


def write(model: Model, path: PathLike) -> None:
    """Save a model in the format that the extension names, gzipped if ".gz" follows it.

    Numbers keep every bit. What the format cannot hold raises `FormatError`, and any failure
    leaves an existing file as it was. JSON holds every model.
    """
    _write(model, path, open_output)


def check_writable(model: Model, path: PathLike) -> None:
    """Raise what `write` would about the model, without touching the file."""
    with warnings.catch_warnings(action="ignore"):
        _write(model, path, lambda _: open(os.devnull, "wb"))  # noqa: SIM115


def _write(model: Model, path: PathLike, opened: Callable[[PathLike], Any]) -> None:
    structure_of(model)
    name, chosen = format_of(path)
    if is_traced(model.parameters):
        raise ModelError("A model cannot be written inside jit, grad or vmap. Return it first.")
    if not isinstance(model, chosen.holds):
        able = [key for key, other in FORMATS.items() if isinstance(model, other.holds)]
        fault = f"this format cannot hold this {type(model).__name__}. Use {listing(able)}."
        raise bad_file(name, None, fault)
    if model.parameters.size > limits.MOST_ENTRIES:
        fault = f"a file's tables may have at most {limits.MOST_ENTRIES:,} entries in all."
        raise bad_file(name, None, fault)
    pieces, size = chosen.write(model.checked()), 0
    try:
        with opened(path) as stream:
            while batch := list(islice(pieces, 256)):
                if (size := size + stream.write("".join(batch).encode())) > limits.MOST_BYTES:
                    fault = f"a model file may hold at most {limits.MOST_BYTES:,} bytes, unpacked."
                    raise bad_file(name, None, fault)
    except Unfit as error:
        advice = "" if chosen.write is write_json else " A .json file holds every model."
        raise bad_file(name, None, f"{error}{advice}") from None
