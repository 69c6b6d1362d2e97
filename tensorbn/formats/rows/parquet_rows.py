"""A Parquet file as a stream of Arrow tables."""

import shutil
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from tensorbn.evidence.block import BLOCK_ROWS

MAGIC = b"PAR1"


def seekable_copy(stream: IO[bytes], stack: ExitStack) -> IO[bytes]:
    """A pipe's contents in a temporary file, because Parquet's index is at its end."""
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    return copy


class ParquetRows:
    """Columns keep their types. Rows are numbered from one."""

    unit = "row"
    skipped = 0
    separator = ""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._plain = pq.ParquetFile(file)
        self.names: list[str] = self._plain.schema_arrow.names
        self.rows: int = self._plain.metadata.num_rows

    @cached_property
    def _first(self) -> pa.RecordBatch | None:
        return next(self._plain.iter_batches(100, use_threads=False), None)

    def sample(self, position: int) -> list[object]:
        return [] if self._first is None else self._first[position].to_pylist()

    def tables(self, labelled: Collection[int]) -> Iterator[tuple[pa.Table, Sequence[int]]]:
        """Rows with their numbers. Text at `labelled` is dictionary-encoded."""
        schema = self._plain.schema_arrow
        types = schema.types  # A column that is a dictionary already would lose its order.
        flat = [self.names[at] for at in labelled if types[at] in (pa.string(), pa.large_string())]
        file = pq.ParquetFile(self._file, read_dictionary=flat, pre_buffer=False, buffer_size=2**16)
        if not self.rows:
            yield schema.empty_table(), ()
        first = 1
        for batch in file.iter_batches(BLOCK_ROWS, use_threads=False):
            yield pa.Table.from_batches([batch]), range(first, first + len(batch))
            first += len(batch)
