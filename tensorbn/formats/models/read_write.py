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
from tensorbn.formats.models.dne import read_dne
from tensorbn.formats.models.dsc import read_dsc
from tensorbn.formats.models.json_model import read_json, write_json
from tensorbn.formats.models.left_out import left_out
from tensorbn.formats.models.net import read_net, write_net
from tensorbn.formats.models.uai import read_uai, write_uai
from tensorbn.formats.models.writing import LEFT_OUT, Unfit
from tensorbn.formats.models.xdsl import read_xdsl
from tensorbn.formats.models.xdsl_writer import write_xdsl
from tensorbn.formats.models.xmlbif import read_xml, write_xmlbif
from tensorbn.model.diagram import InfluenceDiagram
from tensorbn.model.factor_graph import FactorGraph
from tensorbn.model.labels import listing
from tensorbn.model.model import Model, structure_of
from tensorbn.model.network import Network


class Format(NamedTuple):
    read: Callable[[bytes, str, str | None], Model]
    """From a file's contents, its name and the caller's encoding."""
    write: Callable[[Model], Iterator[str]] | None = None
    holds: tuple[type[Model], ...] = ()
    dialect: str = ""
    """The key of its own extras in the notes."""
    notes: tuple[str, ...] = ("title", "comment", "position")
    """The fields of the notes that it holds."""
    undecoded: str = "surrogateescape"
    """How it writes the bytes of a comment that was read in the wrong encoding."""


_MOST_NAMED = 20
_DIRECTED = (Network, InfluenceDiagram)
_XDSL_NOTES = ("title", "comment", "position", "submodel", "state_titles")
FORMATS = {
    ".bif": Format(read_bif, write_bif, (Network,), "bif"),
    **dict.fromkeys([".dne", ".dnet"], Format(read_dne)),
    ".dsc": Format(read_dsc),
    ".json": Format(read_json, write_json, (*_DIRECTED, FactorGraph), undecoded="backslashreplace"),
    ".net": Format(read_net, write_net, _DIRECTED, "net"),
    ".uai": Format(read_uai, write_uai, (Network, FactorGraph), notes=()),
    ".xdsl": Format(read_xdsl, write_xdsl, _DIRECTED, "xdsl", _XDSL_NOTES),
    **dict.fromkeys(
        [".xml", ".xmlbif", ".bifxml", ".xbif"], Format(read_xml, write_xmlbif, _DIRECTED, "xmlbif")
    ),
}


def format_of(path: PathLike) -> tuple[str, Format]:
    name = input_name(path) if path != STANDARD else STANDARD
    if extension(path) not in FORMATS:
        fault = f'a model file\'s name must end in {listing(FORMATS, 20)}, with or without ".gz".'
        raise bad_file(name, None, fault)
    return name, FORMATS[extension(path)]


def writer_of(path: PathLike) -> Callable[[Model], Iterator[str]]:
    """Return the writer that a file's name asks for, or raise `FormatError`."""
    name, chosen = format_of(path)
    if chosen.write is None:
        able = [key for key, other in FORMATS.items() if other.write]
        raise bad_file(name, None, f"this format can only be read. Use {listing(able)}.")
    return chosen.write


def read(path: PathLike, *, encoding: str | None = None) -> Model:
    """Read the model in a file, with its titles, comments, positions and saved `findings`.

    Args:
        path: A BIF, DSC, JSON, Hugin NET, Netica DNE, Open-PSA, UAI, XDSL or XMLBIF file, told by
            its extension. It may be gzipped.
        encoding: That of the text, unless it is UTF-8 or the file itself says.

    Returns:
        A `Network`, an `InfluenceDiagram` or a `FactorGraph`, which a jitted function may use.

    Raises:
        FormatError: The file cannot be read. The message has the line and the cause.

    >>> tbn.write(tbn.example("asia"), path := getfixture("tmp_path") / "asia.bif")
    >>> tbn.read(path)
    <Network of 8 nodes, 8 arcs and 36 parameters>
    """
    name, chosen = format_of(path)
    with reporting(name, "read"):
        return chosen.read(read_whole(path), name, encoding)


def write(model: Model, path: PathLike) -> None:
    """Save a model in the format that the extension names, gzipped if ".gz" follows it.

    Numbers keep every bit. A warning names any notes that the format cannot hold; JSON holds all.
    It does not work under `jit`.

    Raises:
        FormatError: The format cannot hold the model, or the file cannot be written. An existing
            file then stays as it was.

    >>> net = tbn.example("asia").annotate("dysp", title="Breathless")
    >>> tbn.write(net, path := getfixture("tmp_path") / "asia.xdsl")
    >>> tbn.read(path)["dysp"].title
    'Breathless'
    """
    if lost := _write(model, path, open_output):
        shown = "; ".join(lost[:_MOST_NAMED]) + f"; and {len(lost) - _MOST_NAMED:,} more" * (
            len(lost) > _MOST_NAMED
        )
        warnings.warn(
            f"{os.fspath(path)} leaves out: {shown}. A .json file holds everything.", stacklevel=2
        )


def check_writable(model: Model, path: PathLike) -> None:
    """Raise what `write` would about the model, without touching the file."""
    with warnings.catch_warnings(action="ignore"):
        _write(model, path, lambda _: open(os.devnull, "wb"))  # noqa: SIM115


def _write(model: Model, path: PathLike, opened: Callable[[PathLike], Any]) -> list[str]:
    """Write the model, and return what is left out."""
    structure = structure_of(model)
    (name, chosen), writer = format_of(path), writer_of(path)
    if is_traced(model.parameters):
        raise ModelError("A model cannot be written inside jit, grad or vmap. Return it first.")
    if not isinstance(model, chosen.holds):
        able = [key for key, other in FORMATS.items() if isinstance(model, other.holds)]
        fault = f"this format cannot hold this {type(model).__name__}. Use {listing(able)}."
        raise bad_file(name, None, fault)
    if model.parameters.size > limits.MOST_ENTRIES:
        fault = f"a file's tables may have at most {limits.MOST_ENTRIES:,} entries in all."
        raise bad_file(name, None, fault)
    with reporting(name, "write"):  # Only notes may hold bytes that are no text.
        for family in structure.families:
            "".join([family.name, *family.states]).encode()
    pieces, size = writer(model.checked()), 0
    lost = [] if writer is write_json else left_out(model, chosen.notes, chosen.dialect)
    token = LEFT_OUT.set(lost)
    try:
        with opened(path) as stream:
            while batch := list(islice(pieces, 256)):
                size += stream.write("".join(batch).encode(errors=chosen.undecoded))
                if size > limits.MOST_BYTES:
                    fault = f"a model file may hold at most {limits.MOST_BYTES:,} bytes, unpacked."
                    raise bad_file(name, None, fault)
    except Unfit as error:
        advice = "" if writer is write_json else " A .json file holds every model."
        raise bad_file(name, None, f"{error}{advice}") from None
    finally:
        LEFT_OUT.reset(token)
    return list(dict.fromkeys(lost))
