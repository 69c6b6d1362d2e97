"""What a fit starts from: a model and a file of rows, or the file alone."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import tensorbn as tbn
from tensorbn.cli.given import note_title, note_unknown
from tensorbn.cli.inputs import find_name, load_model, splits_of
from tensorbn.cli.structure_options import parse_bins
from tensorbn.cli.terminal import note
from tensorbn.errors import EvidenceError, ImpossibleEvidence, ModelError
from tensorbn.formats.files import extension
from tensorbn.formats.models.read_write import FORMATS
from tensorbn.formats.rows.cases import RowOptions, joined, open_rows
from tensorbn.formats.rows.numbers import observed_rows, weights_of
from tensorbn.formats.rows.table import find_column
from tensorbn.model.examples import EXAMPLES
from tensorbn.model.labels import listing
from tensorbn.wording import counted


@dataclass(frozen=True)
class Start:
    network: tbn.Network
    rows: Any
    weights: np.ndarray
    """Zero where nothing is observed, so that blank rows and totals do not raise the BIC."""

    def impossible(self) -> ImpossibleEvidence | None:
        """The error for rows that the network rules out, counted from one as in `infer`."""
        lost = tbn.log_likelihood(self.network, self.rows) == -np.inf
        if not len(rows := np.flatnonzero(lost * self.weights)):
            return None
        return ImpossibleEvidence(
            f"The model gives probability zero to {counted(len(rows), 'row')}, and zeros stay "
            f"zero. The first is row {rows[0] + 1:,} below the header. Correct the rows, start "
            "from tables that allow them, or set --prior."
        )


def from_model(model: str, rows: str, weights: str | None, options: RowOptions) -> Start:
    network = load_model(model)
    if not isinstance(network, tbn.Network):
        raise ModelError(f"{model} is no Bayesian network, and only those can be fitted or scored.")
    cases, counts = [], []
    with open_rows(rows, network, options) as file:
        note_title(file)
        position = None if weights is None else find_column(file.source, weights)
        if position is not None and file.source.headers[position] not in file.carried:
            raise EvidenceError(f'"{weights}" is a variable, so it cannot hold the weights.')
        for batch in file.batches():
            cases.append(batch.evidence)
            observed = observed_rows(batch.evidence.codes.values())
            if position is None:
                counts.append(observed)
            else:
                cells = batch.carried[file.source.headers[position]]
                counts.append(weights_of(file.source, position, cells, batch.numbers, observed))
    note_unknown(file)
    seen = set(file.variables)
    if hidden := [name for name in network.names if name not in seen]:
        note(f"Hidden, because they have no column: {listing(hidden)}.")
    return Start(network, joined(cases), np.concatenate(counts))


def table_alone(
    rows: str, weights: str | None, match_case: bool | None, options: RowOptions
) -> pd.DataFrame:
    if extension(rows) in FORMATS or rows in EXAMPLES:
        raise EvidenceError(f"{rows} is a model. Name a file of rows after it.")
    return tbn.read_table(
        rows,
        ignore=list(options.ignore),
        weights=weights,
        match_case=match_case,
        separator=options.separator,
        encoding=options.encoding,
    )


def from_table(
    table: pd.DataFrame,
    arcs: Sequence[str],
    hidden: Sequence[str],
    weights: str | None,
    seed: int,
    bins: Sequence[str] | None,
) -> Start:
    counts = (table.notna().any(axis=1) if weights is None else table.pop(weights)).to_numpy()
    sizes = dict(map(_hidden, hidden))
    pairs = [parse_arc(word, [*table, *sizes]) for word in arcs]
    childless = [name for name in sizes if all(parent != name for parent, _ in pairs)]
    own = set(pairs)
    pairs += [(name, child) for name in childless for child in table if (child, name) not in own]
    if not pairs:
        note("No --arc or --hidden is given, so the columns are fitted as independent.")
    return Start(
        tbn.Network.from_data(table, pairs, sizes, seed, parse_bins(table, bins)), table, counts
    )


def _hidden(word: str) -> tuple[str, int]:
    name, _, states = word.rpartition("=")
    if not (name.strip() and states.strip().isdecimal()):
        raise ModelError(f'--hidden takes a name and a number of states, as in Class=3: "{word}".')
    return name.strip(), int(states)


def parse_arc(word: str, names: Collection[str]) -> tuple[str, str]:
    """Names may hold ":" too, so the word is split wherever that gives two of them."""
    if not (splits := splits_of(word, ":")):
        raise ModelError(f'An arc is written PARENT:CHILD, but "{word}" has no ":".')
    for left, right in splits:
        if (parent := find_name(names, left)) and (child := find_name(names, right)):
            return parent, child
    left, right = splits[0]  # from_data says which of them is unknown.
    return find_name(names, left) or left, find_name(names, right) or right
