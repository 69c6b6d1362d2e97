"""A part's measurements as Markdown."""

import platform
import statistics
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import jax
import psutil

from benchmarks.processes import cores

Cells = dict[str, float | str]
"""A line of a table, by heading."""


class Skipped(Exception):
    """The peer cannot do this work. The message says why."""


@dataclass(frozen=True)
class Row:
    cells: Cells
    ratio: float
    """The peer's time over tensorbn's."""
    difference: float
    """The largest between their answers."""


@dataclass(frozen=True)
class Report:
    title: str
    note: str
    peer: Sequence[str]
    """The distributions whose versions matter."""
    tolerance: float
    rows: dict[str, Row | Skipped]

    @property
    def measured(self) -> dict[str, Row]:
        return {name: row for name, row in self.rows.items() if isinstance(row, Row)}

    @property
    def mismatches(self) -> list[str]:
        return [k for k, row in self.measured.items() if not row.difference <= self.tolerance]

    def __str__(self) -> str:
        paragraphs = [f"## {self.title}", self.note]
        if self.measured:
            paragraphs += [_table(self.measured), self._summary()]
        paragraphs += [
            f"Skipped {name}: {' '.join(str(row).split())}"
            for name, row in self.rows.items()
            if isinstance(row, Skipped)
        ]
        return "\n\n".join([*paragraphs, _machine(self.peer)])

    def _summary(self) -> str:
        ratios = {name: row.ratio for name, row in self.measured.items()}
        worst = min(ratios, key=ratios.__getitem__)
        verdict = (
            f"**MISMATCH** beyond {self.tolerance:.0e} on {', '.join(self.mismatches)}."
            if self.mismatches
            else f"The answers agree within {self.tolerance:.0e}."
        )
        return (
            f"Ratio: geometric mean **{shown(statistics.geometric_mean(ratios.values()))}**, "
            f"minimum **{shown(ratios[worst])}** ({worst}). {verdict}"
        )


@dataclass(frozen=True)
class Reports:
    """Of a part that does several kinds of work."""

    reports: Sequence[Report]

    @property
    def mismatches(self) -> list[str]:
        return [name for report in self.reports for name in report.mismatches]

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.reports))


@dataclass(frozen=True)
class Findings:
    """The report of a part that is not one ratio for each network."""

    title: str
    paragraphs: Sequence[str]
    mismatches: Sequence[str]
    """The checks that failed."""
    packages: Sequence[str] = ()

    def __str__(self) -> str:
        verdict = (
            f"**MISMATCH** in {'; '.join(self.mismatches)}."
            if self.mismatches
            else "Every check passed."
        )
        return "\n\n".join([f"## {self.title}", *self.paragraphs, verdict, _machine(self.packages)])


def measure_each(files: Iterable[Path], measure: Callable[[Path], Row]) -> dict[str, Row | Skipped]:
    """A row for each file, with progress on standard error."""
    rows: dict[str, Row | Skipped] = {}
    for path in files:
        print(f"{path.stem}: ", end="", file=sys.stderr, flush=True)
        try:
            row = rows[path.stem] = measure(path)
            print(f"ratio {shown(row.ratio)}", file=sys.stderr)
        except Skipped as reason:
            rows[path.stem] = reason
            print("skipped", file=sys.stderr)
    return rows


def shown(cell: float | str) -> str:
    """Counts in full, measurements to three digits."""
    if isinstance(cell, str):
        return cell
    return f"{cell:,}" if isinstance(cell, int) else f"{float(f'{cell:.3g}'):,.12g}"


def markdown(lines: Sequence[Cells]) -> str:
    """A table of every heading in the lines. A line that lacks one has a dash there."""
    headings = list(dict.fromkeys(heading for line in lines for heading in line))
    rows = [headings, ["---", *["--:"] * (len(headings) - 1)]]
    rows += [[shown(line.get(heading, "-")) for heading in headings] for line in lines]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _table(rows: dict[str, Row]) -> str:
    return markdown(
        [
            {
                "Network": name,
                "Ratio": row.ratio,
                **row.cells,
                "Difference": f"{row.difference:.0e}",
            }
            for name, row in rows.items()
        ]
    )


def _processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def _machine(peer: Sequence[str]) -> str:
    packages = ["tensorbn", "jax", "numpy", "pandas", *peer]
    return (
        f"{_processor()}, {cores()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"{platform.system()} {platform.machine()}; JAX on {jax.devices()[0].device_kind}. "
        f"Python {platform.python_version()}, "
        f"{', '.join(f'{package} {version(package)}' for package in packages)}."
    )
