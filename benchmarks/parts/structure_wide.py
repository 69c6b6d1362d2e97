"""`learn_network` alone on 1,000 columns and 100,000 rows, each method in a fresh process.

The rows are generated, so the folder is not read. They come from a seeded random network in which
a variable has two to four states and one to three parents, with its columns shuffled. Peak memory
is the growth of the resident set.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

import tensorbn as tbn
from benchmarks.measure import peak_growth, timed
from benchmarks.processes import in_fresh_process
from benchmarks.report import Cells, Findings, markdown

_COLUMNS, _ROWS = 1000, 100_000
CASES = ("hill", 0.0), ("search", 0.0), ("pc", 0.0), ("search", 0.1)


def run(folder: Path, names: Sequence[str]) -> Findings:
    lines = [in_fresh_process(measure, *case) for case in CASES]
    return Findings(f"A network of {_COLUMNS:,} columns and {_ROWS:,} rows", [markdown(lines)], [])


def measure(method: str, gaps: float) -> Cells:
    random = np.random.default_rng(0)
    sizes, tables = random.integers(2, 5, _COLUMNS), []
    for child, size in enumerate(sizes):
        parents = random.permutation(child)[: random.integers(1, 4)]
        values = random.dirichlet([0.6] * size, sizes[parents])
        tables.append(tbn.Table(f"v{child}", range(size), values, [f"v{p}" for p in parents]))
    network = tbn.Network(tables[i] for i in random.permutation(_COLUMNS))
    rows = tbn.sample(network, _ROWS)
    for name in rows.columns if gaps else ():
        rows[name] = rows[name].mask(random.random(_ROWS) < gaps)
    growth, (seconds, found) = peak_growth(lambda: timed(tbn.learn_network, rows, method))
    true, learned = (set(map(frozenset, own.arcs)) for own in (network, found.network))
    return {
        "Method": method,
        "Gaps": f"{gaps:.0%}",
        "Seconds": seconds,
        "Peak, MB": growth // 10**6,
        f"Links missed, of {len(true):,}": len(true - learned),
        "False links": len(learned - true),
    }
