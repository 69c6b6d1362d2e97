"""Putting one question to one case or to every row of a file, and writing the answers."""

import sys
from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from tensorbn.cli.given import Given
from tensorbn.cli.terminal import note, show_frame
from tensorbn.errors import EvidenceError, ImpossibleEvidence, ModelError
from tensorbn.evidence.block import BLOCK_ROWS
from tensorbn.evidence.evidence import Evidence
from tensorbn.formats.files import STANDARD, bad_file, extension
from tensorbn.formats.rows.results import open_results
from tensorbn.model.labels import listing
from tensorbn.progress import progress_bar
from tensorbn.wording import counted

_BATCH_CELLS = 2**21
"""Of results: 16 MiB as numbers, and about five times that while they become text."""

_FEWEST_ROWS = 256

_TABLES = (".csv", ".tsv", ".txt", ".parquet", ".pq")


class Labelled(NamedTuple):
    """A column of text, as positions in its labels."""

    codes: Any
    labels: Sequence[str]


class Answers(NamedTuple):
    """A question's results for some rows, or for a single case."""

    columns: Sequence[tuple[str, Any]]
    """Each header with numbers or a `Labelled`."""
    possible: Any

    def table(self, carried: pa.Table, variables: Container[str]) -> pa.Table:
        """The carried columns, then the results, which are empty in impossible rows.

        The ignored column of a variable gives way to a result of that name.
        """
        headers = Counter(header for header, _ in self.columns)
        if twice := [header for header, count in headers.items() if count > 1]:
            raise ModelError(f'Two results would be named "{twice[0]}". Rename that variable.')
        names = [
            f"{name} (ignored)" if name in headers and name in variables else name
            for name in carried.column_names
        ]
        if clash := headers.keys() & names:
            raise EvidenceError(
                f'The rows already have a column "{min(clash)}", which is the name of a result. '
                "Rename or remove it."
            )
        empty = None if np.all(self.possible) else ~self.possible
        results = [_column(values, empty) for _, values in self.columns]
        return pa.table([*carried.columns, *results], names=[*names, *headers])


def _column(values: Any, empty: np.ndarray | None) -> pa.Array:
    if not isinstance(values, Labelled):
        return pa.array(np.atleast_1d(values), mask=empty)
    codes = pa.array(np.atleast_1d(values.codes), pa.int32(), mask=empty)
    return pa.DictionaryArray.from_arrays(codes, pa.array(values.labels, pa.string()))


def check_output(output: str | None, *others: str) -> str:
    """The output's extension, which must name a table or be one of `others`."""
    kind = extension(output or STANDARD)
    if kind and kind not in (*_TABLES, *map(str.lower, others)):
        fault = f'cannot write "{kind}" results. The name may end in {listing(_TABLES + others)}.'
        raise bad_file(str(output), None, fault)
    return kind


@contextmanager
def writing(output: str | None, *, verbatim: bool) -> Iterator[Callable[[pa.Table], None]]:
    """A function that writes a table. One table is written while the next is computed."""
    pending: list[Future[None]] = []

    def write(table: pa.Table) -> None:
        if pending:
            pending.pop().result()
        pending.append(thread.submit(writer.write, table))

    with (
        open_results(output or STANDARD, verbatim=verbatim) as writer,
        ThreadPoolExecutor(1) as thread,
    ):
        yield write
        for future in pending:
            future.result()
    if writer.guarded:
        note(
            f"Put an apostrophe before {counted(writer.guarded, 'cell')} that a spreadsheet would "
            "run as a formula. --verbatim or a .parquet output leaves them as they are."
        )


def on_screen(output: str | None) -> bool:
    return output in (None, STANDARD) and sys.stdout.isatty()


def progress(rows: int | None, output: str | None) -> Any:
    """A bar, unless the results themselves go to the terminal."""
    return progress_bar(rows, "rows", False if on_screen(output) else None)


def table_of(frame: pd.DataFrame) -> pa.Table:
    """Without the index, and with NaN as an empty cell."""
    return pa.table([pa.array(cells) for _, cells in frame.items()], names=list(frame.columns))


def write_frame(frame: pd.DataFrame, output: str | None, *, verbatim: bool) -> None:
    if on_screen(output):
        show_frame(frame)
        return
    with writing(output, verbatim=verbatim) as write:
        write(table_of(frame))


def batch_rows(width: int) -> int:
    """How many rows of this many results to hold at a time."""
    return min(max(_BATCH_CELLS // width, _FEWEST_ROWS), BLOCK_ROWS)


def write_answers(
    given: Given,
    ask: Callable[[Evidence], Answers],
    width: int,
    output: str | None,
    *,
    verbatim: bool,
) -> None:
    """Write a line for each case. `ask` gives about `width` numbers for a row."""
    done = impossible = first = 0
    with (
        writing(output, verbatim=verbatim) as write,
        progress(None, output) as bar,
        closing(given.batches(batch_rows(width))) as batches,
    ):
        for batch in batches:
            answers = ask(batch.evidence)
            write(answers.table(batch.carried, given.model))
            if len(lost := np.flatnonzero(np.logical_not(answers.possible))):
                first = first or done + int(lost[0]) + 1
            done, impossible = done + np.size(answers.possible), impossible + len(lost)
            bar.total = round(done / batch.done) if batch.done else None
            bar.update(np.size(answers.possible))
    if impossible:
        note(
            f"Left {impossible:,} of {counted(done, 'row')} empty, because the evidence is "
            f"impossible. The first is row {first:,} below the header."
        )


def require_possible(possible: Any) -> None:
    """For the UAI competitions' results, which have no way to leave a case empty."""
    if not np.all(possible):
        raise ImpossibleEvidence(
            f"The evidence of case {int(np.argmin(possible)) + 1:,} is impossible, which this "
            "format cannot say. Remove the case, or write CSV, which leaves it empty."
        )
