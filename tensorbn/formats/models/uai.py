"""The models of the UAI inference competitions. Variables and states are named by position."""

import math
import re
import warnings
from collections.abc import Iterator

import numpy as np

from tensorbn.formats import limits
from tensorbn.formats.files import bad_file, decoded
from tensorbn.formats.models.builder import Builder, first_parent_fastest
from tensorbn.formats.models.uai_words import Words
from tensorbn.formats.models.writing import rows_of, table_of
from tensorbn.model.factor_graph import FactorGraph, Potential, Variable
from tensorbn.model.model import Model
from tensorbn.model.network import Network
from tensorbn.model.node import ROW_SUM_TOLERANCE

# aGrUM departs from the format's order. Its files are known by the comments that it writes.
_AGRUM_BAYES = re.compile(rb"BAYES\r?\n\d++\r?\n(?:\d++ )++\r?\n\d++\r?\n(?:\d++ )++  # ")
_AGRUM_MARKOV = re.compile(rb"MARKOV\r?\n\d++ # nbr Nodes")


def read_uai(contents: bytes, name: str, encoding: str | None) -> Model:
    if _AGRUM_MARKOV.match(contents):
        fault = "aGrUM wrote it, and its Markov files do not tell the order of a factor's axes. "
        raise bad_file(name, None, f"{fault}Build a FactorGraph from the arrays instead.")
    words = Words(decoded(contents, name, encoding), name)
    builder = Builder(name, words.line)
    directed = words.keyword("BAYES", "MARKOV") == "BAYES"
    names = _declare_variables(words, builder)
    scopes = []
    for at in range(words.integer("the number of factors", limits.MOST_NODES)):
        place = words.at
        width = words.integer("the size of a scope", limits.MOST_PARENTS + 1, int(directed))
        scope = [names[words.integer("a variable", len(names) - 1)] for _ in range(width)]
        shape = tuple(len(builder.states[variable]) for variable in scope)
        builder.reserve(place, scope[-1] if directed else f"f{at}", math.prod(shape))
        scopes.append((scope, shape))
    factors, by_agrum = [], _AGRUM_BAYES.match(contents)
    for at, (scope, shape) in enumerate(scopes):
        place, entries = words.at, math.prod(shape)
        words.integer(f"the size of factor {at}", entries, entries)
        values = words.numbers(f"factor {at}", entries).reshape(shape)
        factors.append((place, scope, first_parent_fastest(values) if by_agrum else values))
    words.finish()

    if directed and not _is_conditioned([values for _, _, values in factors]):
        for place, (*parents, child), values in factors:
            builder.define_table(place, child, parents, values)
        return builder.model(Network)
    for at, variable in enumerate(names):
        builder.define(2 + at, Variable, variable, builder.states[variable])
    for at, (place, scope, values) in enumerate(factors):
        builder.declare(place, f"f{at}", None)
        builder.define(place, Potential, f"f{at}", values, scope)
    return builder.model(FactorGraph)


def _declare_variables(words: Words, builder: Builder) -> list[str]:
    count = words.integer("the number of variables", limits.MOST_NODES, 1)
    sizes = [words.integer("a number of states", limits.MOST_STATES, 1) for _ in range(count)]
    if sum(sizes) > limits.MOST_STATES:
        fault = f"the variables have {sum(sizes):,} states in all, and may have at most "
        raise words.error(2, f"{fault}{limits.MOST_STATES:,}.")
    labels = {size: tuple(map(str, range(size))) for size in set(sizes)}
    for variable, size in enumerate(sizes):
        builder.declare(2 + variable, str(variable), labels[size])
    return list(builder.states)


def _is_conditioned(tables: list[np.ndarray]) -> bool:
    """Whether evidence has cut states out of a network, as in the competition's pedigrees.

    An observed variable is left with one state, whose entries are likelihoods. Only the product
    of the tables still has a meaning.
    """
    observed = (table for table in tables if table.shape[-1] == 1)
    return any(0 <= table.min() < 1 - ROW_SUM_TOLERANCE for table in observed)


def write_uai(model: Model) -> Iterator[str]:
    """Variables and states keep their positions, and lose their names."""
    index, count = model.structure.index, len(model)
    variables = model.structure.families[:count]
    if any(
        (family.name, *family.states) != tuple(map(str, [at, *range(len(family.states))]))
        for at, family in enumerate(variables)
    ):
        warnings.warn(
            'UAI has no names: variables and states become "0", "1", ..., in their order.',
            stacklevel=4,
        )
    undirected = isinstance(model, FactorGraph)
    factors = model.nodes[count if undirected else 0 :]
    yield f"{'MARKOV' if undirected else 'BAYES'}\n{count}\n"
    yield f"{' '.join(str(len(family.states)) for family in variables)}\n{len(factors)}\n"
    for node in factors:
        scope = [index[name] for name in (*node.parents, *[node.name] * (not undirected))]
        yield f"{' '.join(map(str, [len(scope), *scope]))}\n"
    for node in factors:
        values = table_of(node)
        yield f"\n{values.size}\n"
        yield from (f" {row}\n" for row in rows_of(values, text=_positional))


def _positional(number: float) -> str:
    """pgmpy reads no exponent in this format."""
    text = repr(number)
    return np.format_float_positional(number, trim="0") if "e" in text else text
