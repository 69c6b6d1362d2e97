"""From the words of a command to a model, variables and evidence."""

from collections.abc import Collection
from itertools import chain
from pathlib import Path

from tensorbn.errors import ModelError
from tensorbn.formats.files import bad_file
from tensorbn.formats.models.read_write import read, writer_of
from tensorbn.formats.models.uai_tasks import read_query
from tensorbn.model.diagram import InfluenceDiagram
from tensorbn.model.examples import example
from tensorbn.model.factor_graph import FactorGraph
from tensorbn.model.labels import fold, listing
from tensorbn.model.model import Model
from tensorbn.model.network import Network
from tensorbn.query.targets import targets_of


def load_model(model: str, encoding: str | None = None) -> Model:
    """A file, or an example where the word has no extension."""
    if Path(model).suffix:
        return read(model, encoding=encoding)
    try:
        return example(model)
    except ModelError as error:
        raise ModelError(f"{error} A model file needs its extension, such as .bif.") from None


def check_model_output(output: str | None) -> None:
    """Refuse a name that cannot be written, before the work that would be lost."""
    if output is not None:
        writer_of(output)
        if not Path(output).expanduser().parent.is_dir():
            raise bad_file(output, None, "cannot write it. Its folder does not exist.")


def load_distribution(model: str) -> Network | FactorGraph:
    found = load_model(model)
    if not isinstance(found, Network | FactorGraph):
        raise ModelError(f'{model} is an influence diagram. Use "tensorbn decide" for it.')
    return found


def load_diagram(model: str) -> InfluenceDiagram:
    found = load_model(model)
    if not isinstance(found, InfluenceDiagram):
        raise ModelError(f'{model} has no decision or utility. Use "tensorbn infer" for it.')
    return found


def find_name(names: Collection[str], word: str) -> str | None:
    """The name that a word means: exactly, or else without case and outer spaces."""
    if word in names:
        return word
    options = [name for name in names if fold(name) == fold(word)]
    if len(options) > 1:
        raise ModelError(f'"{word}" could be any of {listing(options)}. Spell it exactly.')
    return next(iter(options), None)


def parse_names(names: Collection[str], words: list[str] | None) -> list[str]:
    """Each word is a name, or several between commas. An unknown one is left as it is."""
    pieces = ([word] if find_name(names, word) else word.split(",") for word in words or ())
    return [find_name(names, piece) or piece for piece in chain.from_iterable(pieces)]


def parse_targets(model: Model, words: list[str] | None, query: str | None = None) -> list[str]:
    """The variables named and those of a .query file, once each, or else all of them."""
    structure = model.structure
    names = parse_names(structure.observable_index, words)
    names += read_query(query, model) if query else []
    return [structure.names[v] for v in targets_of(structure, names if words or query else None)]


def parse_decision(diagram: InfluenceDiagram, word: str) -> str:
    if (name := find_name(diagram.decisions, word)) is None:
        raise ModelError(
            f'"{word}" is not a decision. The decisions are {listing(diagram.decisions)}.'
        )
    return name


def splits_of(word: str, mark: str) -> list[tuple[str, str]]:
    """What comes before and after each of the marks in a word."""
    return [(word[:at], word[at + 1 :]) for at, letter in enumerate(word) if letter == mark]
