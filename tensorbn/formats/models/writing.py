"""What all writers share. A writer yields a model's text in pieces, or raises `Unfit`."""

import math
import re
from collections.abc import Callable, Iterator
from contextvars import ContextVar

import numpy as np

from tensorbn.formats import limits
from tensorbn.model.gates.gate import Gate
from tensorbn.model.intervals import edge_text, edges_of, recognized
from tensorbn.model.node import Node

_PIECE = 2**16  # Numbers turned into text at a time, so that memory stays flat.

EDGES = re.compile(r"tensorbn_edges\s*+=([\w\s.+-]*+)")
"""The property of a variable in BIF and XMLBIF that holds the edges of its intervals."""


class Unfit(Exception):
    """The format cannot hold something in the model. The message says what."""


LEFT_OUT: ContextVar[list[str]] = ContextVar("left_out")
"""What the running `write` has had to leave out so far. It ends with one warning of them all."""


def leave_out(what: str) -> None:
    LEFT_OUT.get([]).append(what)


def check_names(node: Node, name: re.Pattern[str], state: re.Pattern[str], rule: str) -> None:
    """Refuse a node unless its name and its states match in full."""
    if not name.fullmatch(node.name):
        raise Unfit(f"The name {node.name!r} cannot be written, as {rule}.")
    for label in node.states:
        if not state.fullmatch(label):
            raise Unfit(f'The state {label!r} of "{node.name}" cannot be written, as {rule}.')


def edges_property(node: Node) -> str | None:
    """Return the text that `EDGES` matches, unless the node's labels alone say all."""
    if (edges := edges_of(node.states)) == edges_of(recognized(tuple(node.states))) or not edges:
        return None
    return f"tensorbn_edges = {' '.join(map(edge_text, edges))}"


def table_of(node: Node) -> np.ndarray:
    """The node's table. A gate is expanded only if it is small."""
    if isinstance(node, Gate):
        entries = math.prod(node.layout.sizes) * len(node.states)
        if entries > limits.MOST_EXPANDED or len(node.parents) > limits.MOST_PARENTS:
            raise Unfit(
                f'The format has no gate like "{node.name}", which has {len(node.parents):,} '
                f"causes, and a gate is expanded to at most {limits.MOST_EXPANDED:,} entries."
            )
        leave_out("the forms of gates (they become tables)")
    return np.asarray(node.table())


def rows_of(
    values: np.ndarray, gap: str = " ", text: Callable[[float], str] = repr
) -> Iterator[str]:
    """The text of each last-axis row. `repr` has the fewest digits that give the same bits."""
    rows = values.reshape(-1, values.shape[-1] if values.ndim else 1)
    step = max(1, _PIECE // rows.shape[1])
    for start in range(0, len(rows), step):
        for row in rows[start : start + step].tolist():
            yield gap.join(map(text, row))


def joined(gap: str, texts: Iterator[str]) -> Iterator[str]:
    """`gap.join(texts)`, in pieces."""
    yield next(texts, "")
    for text in texts:
        yield gap + text
