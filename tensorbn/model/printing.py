"""A node's numbers as plain text."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

_MOST_ROWS, _MOST_COLUMNS = 40, 12


def table_text(
    keys: Sequence[str], labels: Iterable[Sequence[str]], columns: Sequence[str], rows: np.ndarray
) -> str:
    """Return aligned lines: a heading, and for each row its `labels` and then its numbers.

    Of a large table only a corner is shown, and a last line says so.
    """
    corner = rows[:_MOST_ROWS, :_MOST_COLUMNS]
    lines = [[*keys, *columns[:_MOST_COLUMNS]]]
    for own, row in zip(islice(labels, len(corner)), corner.tolist(), strict=True):
        lines.append([*own, *map(_digits, row)])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    texts = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    if corner.shape != rows.shape:
        texts.append(f"... {rows.shape[0]:,} rows of {rows.shape[1]:,} in all")
    return "\n".join(texts)


def _digits(value: float) -> str:
    """Six digits, or more where those would show a certainty that is none."""
    text = f"{value:.6g}"
    return f"{value:.15g}" if text == "1" else text
