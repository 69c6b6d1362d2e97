"""Structure learning by R's bnlearn and by pyAgrum. A variable is its column's position."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.measure import timed
from benchmarks.processes import cores

Arcs = set[tuple[int, int]]


class Search(NamedTuple):
    seconds: float
    arcs: Arcs
    """A link without a direction is listed both ways."""


def rscript() -> str | None:
    """The Rscript that TENSORBN_RSCRIPT names, or else the one on the PATH, if it has bnlearn."""
    program = os.environ.get("TENSORBN_RSCRIPT") or shutil.which("Rscript")
    if program is None:
        return None
    loaded = subprocess.run([program, "-e", "library(bnlearn)"], capture_output=True)
    return None if loaded.returncode else program


def bnlearn_searches(program: str, rows: pd.DataFrame, methods: Sequence[str]) -> dict[str, Search]:
    """Each of "hill", "tabu", "pc" and "pc.cluster", timed inside R on rows that it has loaded."""
    found = {}
    for method, seconds, *ends in _bnlearn(program, rows, methods, ""):
        arcs = zip(map(int, ends[::2]), map(int, ends[1::2]), strict=True)
        found[method] = Search(float(seconds), set(arcs))
    return found


def bnlearn_scores(
    program: str, rows: pd.DataFrame, arcs: Iterable[tuple[int, int]]
) -> dict[str, float]:
    """The graph's "bic", "aic" and "bde"."""
    parents: list[list[str]] = [[] for _ in rows]
    for parent, child in arcs:
        parents[child].append(f"v{parent}")
    graph = "".join(f"[v{v}{'|' * bool(own)}{':'.join(own)}]" for v, own in enumerate(parents))
    lines = _bnlearn(program, rows, ["bic", "aic", "bde"], graph)
    return {name: float(value) for name, value in lines}


def _bnlearn(
    program: str, rows: pd.DataFrame, methods: Sequence[str], graph: str
) -> list[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        np.int32([len(rows[name].cat.categories) for name in rows]).tofile(Path(folder, "sizes"))
        np.int32([rows[name].cat.codes for name in rows]).tofile(Path(folder, "codes"))
        Path(folder, "graph").write_text(graph + "\n")
        command = [program, Path(__file__).with_name("bnlearn.R"), folder, str(cores()), *methods]
        printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return [line.split() for line in printed.splitlines()]


def agrum_searches(rows: pd.DataFrame, method: str, threads: Iterable[int]) -> Iterator[Search]:
    """ "hill", "tabu" or "pc" with each number of threads. Loading the rows is not timed."""
    import pyagrum

    template = pyagrum.BayesNet()
    for position, name in enumerate(rows):
        template.add(
            pyagrum.RangeVariable(f"v{position}", "", 0, len(rows[name].cat.categories) - 1)
        )
    codes = pd.DataFrame({f"v{i}": rows[name].cat.codes for i, name in enumerate(rows)})
    for count in threads:
        learner = pyagrum.BNLearner(codes, template)
        learner.setNumberOfThreads(count)
        learner.useNoPrior()
        if method == "pc":
            learner.usePC()
            learner.useG2Test()
            seconds, graph = timed(learner.learnPDAG)
            links = {end for edge in graph.edges() for end in (edge, edge[::-1])}
            yield Search(seconds, set(graph.arcs()) | links)
        else:
            learner.useScoreBIC()
            (
                learner.useGreedyHillClimbing
                if method == "hill"
                else learner.useLocalSearchWithTabuList
            )()
            seconds, graph = timed(learner.learnDAG)
            yield Search(seconds, set(graph.arcs()))
