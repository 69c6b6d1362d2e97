"""Hill climbing, the default search and PC, beside R's bnlearn and pyAgrum.

Each network gives 20,000 and 200,000 rows, as a categorical DataFrame. tensorbn's time is that of
all of `learn_network`, with encoding and tables, in a fresh process for each method: the first
call, and then the median of later ones. The peers' is that of the search alone, on rows that they
have loaded. They use BIC or the G-test, and otherwise their defaults.

On the fewer rows, pyAgrum races with one thread and with one for each core, and bnlearn's PC with
and without a cluster. The winners run on the larger table. pyAgrum's PC is stopped once it is
slower than bnlearn's, and then does not run again.

Every graph is scored by tensorbn, whose scores are checked against
bnlearn's. The distance is the number of pairs whose link or direction differs between the
equivalence classes of a graph and of the true one.
"""

import statistics
import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

import tensorbn as tbn
from benchmarks.measure import timed
from benchmarks.networks import bif_files
from benchmarks.processes import cores, in_fresh_process, yielded_within
from benchmarks.report import Cells, Findings, markdown, shown
from benchmarks.structure_peers import (
    Arcs,
    Search,
    agrum_searches,
    bnlearn_scores,
    bnlearn_searches,
    rscript,
)
from tensorbn.learn.structure.constraints import constraints_of
from tensorbn.learn.structure.equivalence import decided_arcs
from tensorbn.learn.structure.graphs import parents_of
from tensorbn.learn.structure.search import Search as Method
from tensorbn.learn.structure.sources import source_of

EIGHT = ("child", "insurance", "water", "alarm", "barley", "hailfinder", "hepar2", "win95pts")
ROWS = (20_000, 200_000)
_PEERS_METHODS = {"hill": "hill", "search": "tabu", "pc": "pc"}
_START_SECONDS = 4
"""For pyAgrum's process to start, and to load 100,000 rows."""

Lines = dict[str, list[Cells]]
"""By tensorbn's method."""


def run(folder: Path, names: Sequence[str]) -> Findings:
    import pyagrum  # noqa: F401  So that the part is skipped without it.

    if (program := rscript()) is None:
        raise SystemExit("It needs R with bnlearn, on the PATH or named by TENSORBN_RSCRIPT.")
    return findings([measure(path, program) for path in bif_files(folder, names, EIGHT)])


def findings(measured: Sequence[tuple[Lines, list[str]]]) -> Findings:
    paragraphs = []
    for method, theirs in _PEERS_METHODS.items():
        lines = [line for own, _ in measured for line in own[method]]
        lines.sort(key=lambda line: line["Rows"])
        paragraphs += [f'`"{method}"`, beside the faster of the peers\' {theirs}:', markdown(lines)]
        for count in ROWS:
            ratios = [float(line["Ratio"]) for line in lines if line["Rows"] == count]
            mean, lowest = shown(statistics.geometric_mean(ratios)), shown(min(ratios))
            paragraphs.append(f"{count:,} rows: geometric mean **{mean}**, minimum **{lowest}**.")
    faults = [fault for _, own in measured for fault in own]
    return Findings("Learning a network", paragraphs, faults, ["pyagrum"])


def measure(path: Path, program: str) -> tuple[Lines, list[str]]:
    """One network's lines, and the checks that failed."""
    network, faults = tbn.read(path), []
    lines: Lines = {method: [] for method in _PEERS_METHODS}
    threads = {method: sorted({1, cores()}) for method in _PEERS_METHODS.values()}
    bnlearn_pc = ["pc", "pc.cluster"]
    true_arcs = set(network.structure.graph.edges)
    for count in ROWS:
        print(f"{path.stem}, {count:,} rows", file=sys.stderr, flush=True)
        rows = tbn.sample(network, count)
        bnlearn = bnlearn_searches(program, rows, ["hill", "tabu", *bnlearn_pc])
        bnlearn_pc = [min(bnlearn_pc, key=lambda method: bnlearn[method].seconds)]
        bnlearn["pc"], agrum = bnlearn[bnlearn_pc[0]], {}
        for method, counts in threads.items():
            patience = _START_SECONDS * (1 + count / 100_000) + bnlearn["pc"].seconds
            timings = {}
            for each in counts:
                if method != "pc":
                    [timings[each]] = agrum_searches(rows, method, [each])
                elif ended := yielded_within(patience, agrum_searches, rows, method, [each])[0]:
                    [timings[each]] = ended
            threads[method] = sorted(timings, key=lambda each: timings[each].seconds)[:1]
            if timings:
                agrum[method] = timings[threads[method][0]]
        judge = _Judge(rows, true_arcs)
        scored = [own[m] for own in (bnlearn, agrum) for m in ("hill", "tabu")]
        for method, theirs in _PEERS_METHODS.items():
            first, ours, score = in_fresh_process(_ours, path, count, method)
            peers = {"bnlearn": bnlearn[theirs], "pyAgrum": agrum.get(theirs)}
            ran = {name: peer for name, peer in peers.items() if peer}
            line: Cells = {"Network": path.stem, "Rows": count}
            line["Ratio"] = min(peer.seconds for peer in ran.values()) / ours.seconds
            line |= {"tensorbn, s": ours.seconds, "First call, s": first}
            line |= {f"{name}, s": peer.seconds for name, peer in ran.items()}
            if method == "search":
                lead = judge.bic(ours.arcs) - max(judge.bic(peer.arcs) for peer in scored)
                line["BIC above the peers' best"] = round(lead)
                line["Distance"] = judge.distance(judge.class_of(ours.arcs))
                line["The peers' least"] = min(
                    judge.distance(judge.class_of(p.arcs)) for p in scored
                )
                if abs(bnlearn_scores(program, rows, ours.arcs)["bic"] / score - 1) > 1e-10:
                    faults.append(f"the BIC on {path.stem}")
            elif method == "pc":
                line["Distance"] = judge.distance(ours.arcs)
                line["The peers' least"] = min(judge.distance(peer.arcs) for peer in ran.values())
            lines[method].append(line)
    return lines, faults


def _ours(path: Path, count: int, method: str) -> tuple[float, Search, float]:
    """The first call's seconds, a later call, and its score."""
    rows, learn = tbn.sample(tbn.read(path), count), tbn.learn_network
    first, found = timed(learn, rows, method)
    later = [timed(learn, rows, method)[0] for _ in range(5 if first < 0.5 else 1)]
    arcs = [*found.network.arcs, *(arc[::-1] for arc in found.undecided if method == "pc")]
    index = found.network.structure.index
    positions = {(index[parent], index[child]) for parent, child in arcs}
    return first, Search(statistics.median(later), positions), found.score


class _Judge:
    def __init__(self, rows: pd.DataFrame, true_arcs: Arcs) -> None:
        source, self._count = source_of(rows), rows.shape[1]
        self._free = constraints_of(source.structure, (), (), ())
        self._scorer = Method().scorer(source, self._free, None)
        self._true = self.class_of(true_arcs)

    def bic(self, arcs: Arcs) -> float:
        return self._scorer.graph(parents_of(arcs, self._count))

    def class_of(self, arcs: Arcs) -> Arcs:
        undecided = arcs - decided_arcs(parents_of(arcs, self._count), self._free)
        return arcs | {(child, parent) for parent, child in undecided}

    def distance(self, arcs: Arcs) -> int:
        return len(set(map(frozenset, arcs ^ self._true)))
