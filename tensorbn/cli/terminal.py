"""What people see: notes, probability bars and progress. Users' text is never read as markup."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from tensorbn.display.text import percent
from tensorbn.wording import counted

if TYPE_CHECKING:
    import pandas as pd

_MOST_LINES = 200
"""Of a table on the screen."""


def printable(text: str) -> str:
    """Text from a file, with the characters that would steer a terminal spelled out."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def note(message: str, label: str = "") -> None:
    """A line on standard error."""
    text = Text.assemble((label and f"{label}: ", "bold red"), printable(message))
    Console(stderr=True, soft_wrap=True).print(text)


def _name(name: str, observed: Collection[str]) -> Text:
    return Text.assemble(printable(name), (" (observed)" * (name in observed), "dim"))


def show_bars(distributions: Mapping[str, Mapping[str, float]], observed: Collection[str]) -> None:
    """A bar for each state of each variable."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", overflow="fold")
    table.add_column(overflow="fold")
    table.add_column(justify="right", no_wrap=True)
    table.add_column(max_width=30)
    for name, distribution in distributions.items():
        if table.row_count:
            table.add_row()
        heading = _name(name, observed)
        colour = "yellow" if name in observed else "cyan"
        for state, probability in distribution.items():
            bar = ProgressBar(1, probability, complete_style=colour, finished_style=colour)
            table.add_row(heading, Text(printable(state)), percent(probability, 2), bar)
            heading = Text()
    Console().print(table)


def show_assignment(states: Mapping[str, str], observed: Collection[str], log_prob: float) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", overflow="fold")
    table.add_column(overflow="fold")
    for name, state in states.items():
        colour = "yellow" if name in observed else "cyan"
        table.add_row(_name(name, observed), Text(printable(state), colour))
    Console().print(table, Text(f"\nln P(these states, evidence) = {log_prob:.10g}"))


def show_heading(text: str) -> None:
    Console().print(Text(printable(text), "bold"))


def show_frame(frame: "pd.DataFrame") -> None:
    """Without its index, and with numbers to eight digits."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header, kind in frame.dtypes.items():
        numeric = kind.kind in "fi"
        table.add_column(
            Text(printable(header)), justify="right" if numeric else "left", overflow="fold"
        )
    for cells in frame.head(_MOST_LINES).itertuples(index=False):
        texts = (f"{c:,.8g}".replace("nan", "") if isinstance(c, float) else str(c) for c in cells)
        table.add_row(*(Text(printable(text)) for text in texts))
    Console().print(table)
    if (hidden := len(frame) - _MOST_LINES) > 0:
        note(f"There are {counted(hidden, 'more line')}. A file or a pipe gets them all.")
