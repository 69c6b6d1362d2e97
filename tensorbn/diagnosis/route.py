"""Diagnosis: rows that each have their own few active findings, among thousands.

No one program fits such a batch, and planning for each row would take longer than answering it.
This route needs no plan. It takes the rows that observe nothing but roots and findings, as
`layers` defines them, if each output is one root or one finding.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from jax.sharding import Mesh

from tensorbn import costs
from tensorbn.diagnosis import two_layers
from tensorbn.diagnosis.compiled import cover_on_device
from tensorbn.diagnosis.layers import Roles, layers_of, roles_of
from tensorbn.diagnosis.two_layers import Cost, Explained, Pairs, Slots
from tensorbn.evidence.block import Block
from tensorbn.evidence.signature import Signature, rows_of
from tensorbn.lazy import lazy
from tensorbn.model.network import Network
from tensorbn.ragged import members, pieces, run_starts
from tensorbn.runtime.cache import remember
from tensorbn.runtime.machine import cores, in_threads

_PIECE_BYTES = 2**29
"""Larger pieces gain nothing. The estimates are upper bounds, so most use far less."""
_CELL_BYTES = 64
"""For reading one cell of evidence."""


def diagnosis_of(
    network: Network, outputs: Sequence[tuple[int, ...]], block: Block, memory: int
) -> "Diagnosis | None":
    """Return the route for these outputs and rows, or None if it would decline every row."""
    roles = remember(roles_of, network.structure)
    if roles is None or any(len(scope) != 1 for scope in outputs):
        return None
    targets = np.array([variable for [variable] in outputs], np.intp)
    if (np.maximum(roles.root[targets], roles.finding[targets]) < 0).any():
        return None
    diagnosis = Diagnosis(network, roles, targets, block, memory)
    return diagnosis if (diagnosis.cost.seconds < np.inf).any() else None


class _Seen(NamedTuple):
    """What some rows observe: findings by their numbers, and the states of roots."""

    quiet: Pairs
    active: Pairs
    states: Pairs
    others: Pairs
    """The variables that are neither."""

    @property
    def findings(self) -> Pairs:
        return Pairs(*np.concatenate([self.quiet, self.active], 1))

    def of_rows(self, chosen: np.ndarray) -> "_Seen":
        return self if chosen.all() else _Seen(*(pairs.of_rows(chosen) for pairs in self))


class Diagnosis:
    """One question about one block."""

    def __init__(
        self, network: Network, roles: Roles, targets: np.ndarray, block: Block, memory: int
    ) -> None:
        self.network, self.roles, self.block, self.memory = network, roles, block, memory
        self.links, self.variables = roles.links, np.array(block.variables, np.intp)
        self.cell_bytes = _CELL_BYTES * len(block.variables)
        weighted = block.likelihoods.keys() | block.log_likelihoods.keys()
        self.weighted = tuple(v for v in sorted(weighted) if roles.root[v] >= 0)

        root, finding = roles.root[targets], roles.finding[targets]
        sizes = np.where(root < 0, 2, self.links.sizes[root])
        first, is_root = run_starts(sizes), root >= 0
        _, self.root_answers = members(first[is_root], sizes[is_root])
        _, self.root_states = members(self.links.first_state[root[is_root]], sizes[is_root])
        self.asked, self.finding_answers = finding[~is_root], first[~is_root]
        self.backward = bool(is_root.any())

    def _seen(self, rows: slice) -> _Seen:
        roles, codes = self.roles, self.block.codes[:, rows]
        column, row = np.divmod(np.flatnonzero(codes >= 0), codes.shape[1])
        by_row = np.argsort(row.astype(np.min_scalar_type(codes.shape[1])), kind="stable")
        column, row = column[by_row], row[by_row]
        variable, code = self.variables[column], codes[column, row]
        root, finding = roles.root[variable], roles.finding[variable]
        findings, is_quiet = Pairs(row, finding), code == roles.quiet[finding]
        return _Seen(
            findings.where((finding >= 0) & is_quiet),
            findings.where((finding >= 0) & ~is_quiet),
            Pairs(row, self.links.first_state[root] + code).where(root >= 0),
            Pairs(row, variable).where((root < 0) & (finding < 0)),
        )

    def _unweighted(self) -> np.ndarray:
        """The rows in which nothing but roots has soft evidence."""
        block, plain = self.block, np.ones(self.block.rows, bool)
        for given, neutral in [(block.likelihoods, 1), (block.log_likelihoods, 0)]:
            for variable, weights in given.items():
                if self.roles.root[variable] < 0:
                    plain &= (weights == neutral).all(1)
        return plain

    def _surveyed(self, rows: slice, applies: np.ndarray) -> Iterator[tuple[np.ndarray, Cost]]:
        """Those of these rows that the route applies to, and their cost, some at a time."""
        seen = self._seen(rows)
        applies[seen.others.row] = False
        seconds, needed, terms = two_layers.reading_cost(self.links, len(applies), seen.findings)
        needed += _CELL_BYTES * len(self.asked)
        applies &= needed <= self.memory
        for piece in pieces(needed * applies, min(self.memory, _PIECE_BYTES)):
            chosen = np.zeros(len(applies), bool)
            chosen[piece] = applies[piece]
            slots = Slots(self.links, int(chosen.sum()), seen.active.of_rows(chosen))
            more = two_layers.sweeping_cost(
                self.links, slots, self.block.rows, len(self.asked), backward=self.backward
            )
            found = Cost(
                *(
                    own[chosen] + rest
                    for own, rest in zip((seconds, needed, terms), more, strict=True)
                )
            )
            yield rows.start + np.flatnonzero(chosen), found

    @lazy
    def cost(self) -> Cost:
        """Infinite seconds and no bytes for a row that is declined."""
        rows, applies, cells = self.block.rows, self._unweighted(), self.cell_bytes
        cost = Cost(np.full(rows, np.inf), np.zeros(rows), np.zeros(rows))
        for slab in pieces(np.full(rows, cells), min(self.memory, _PIECE_BYTES)):
            for some, found in self._surveyed(slab, applies[slab]):
                fits = found.bytes <= self.memory - cells
                for whole, part in zip(cost, found, strict=True):
                    whole[some[fits]] = part[fits]
        return cost

    @property
    def seconds(self) -> float:
        """The time to expect for the rows that it takes."""
        each = self.cost.seconds[self.cost.seconds < np.inf]
        return float(max(each.sum() / cores(), each.max()))

    @property
    def work(self) -> int:
        """Roughly the multiply-adds of all those rows."""
        return int(self.cost.terms.sum())

    @property
    def least_bytes(self) -> int:
        return int(self.cost.bytes.max()) + self.cell_bytes

    def run(self, answers: np.ndarray, mesh: Mesh | None = None) -> np.ndarray:
        """Fill `answers`, of (entries, rows), and return ln P(evidence).

        The subset pass is compiled for a mesh if one is given. The rest is done on NumPy.

        That is NaN for a row that is left to a program: one that this route does not apply to,
        that would not fit in memory, or whose numbers are too small to trust.
        """
        cost, log_total = self.cost, np.full(self.block.rows, np.nan)
        applies = cost.seconds < np.inf
        seconds, needed = np.where(applies, cost.seconds, 0), cost.bytes + self.cell_bytes
        worthwhile = 1 + seconds.sum() // costs.DIAGNOSIS_THREAD_SECONDS
        threads = int(max(1, min(cores(), worthwhile, self.memory // needed.max())))
        share = self.memory // threads
        on_device = mesh and partial(cover_on_device, mesh, self.memory // (2 * cores()))
        # Where findings are asked about, half of a share is left for doing many of them at once.
        budget = min(share, _PIECE_BYTES) / (2 if len(self.asked) else 1)
        # Pieces of about equal time, equally many for each thread, with slack against a remnant.
        count = threads * np.ceil(needed.sum() / budget / threads)
        loads = np.maximum(needed / budget, 0.95 * count * seconds / seconds.sum())

        def task(rows: slice) -> None:
            if applies[rows].any():
                spare = min(share - needed[rows].sum(), _PIECE_BYTES)
                self._answer(
                    rows, applies[rows], answers[:, rows], log_total[rows], spare, on_device
                )

        list(in_threads(task, pieces(loads, 1), threads))
        return log_total

    def _root_weights(self, rows: np.ndarray, states: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """ln of the evidence on each state of each root, and of the factor taken out of a row."""
        links = self.links
        logs = np.zeros((links.sizes.sum(), len(rows)))
        soft = replace(self.block, variables=(), codes=self.block.codes[:0]).take(rows)
        found, log_scale = rows_of(self.network.structure, soft, Signature((), (), self.weighted))
        root = self.roles.root[list(self.weighted)]
        logs[members(links.first_state[root], links.sizes[root])[1]] = found.log_weights
        root = np.searchsorted(links.first_state, states.column, "right") - 1
        pair, state = members(links.first_state[root], links.sizes[root])
        others = state != states.column[pair]
        logs[state[others], states.row[pair[others]]] = -np.inf
        return logs, log_scale

    def _answer(
        self,
        rows: slice,
        chosen: np.ndarray,
        answers: np.ndarray,
        log_total: np.ndarray,
        spare: float,
        on_device: Callable | None,
    ) -> None:
        """Answer the `chosen` of these rows, into their part of the results."""
        network, seen = self.network, self._seen(rows).of_rows(chosen)
        layers = remember(layers_of, network, self.roles, key=(network.structure, network.digest))
        [own] = chosen.nonzero()
        logs, log_scale = self._root_weights(rows.start + own, seen.states)
        logs, log_rest = two_layers.reweighted(layers, seen.quiet, logs)
        slots = Slots(self.links, len(own), seen.active)
        diagnosis = Explained(
            layers, slots, np.exp(logs), backward=self.backward, on_device=on_device
        )
        trusted = diagnosis.log_total > -np.inf
        if self.backward:
            at = (self.root_answers,) if chosen.all() else np.ix_(self.root_answers, own)
            answers[at] = (posteriors := diagnosis.posteriors())[self.root_states]
            trusted &= ~diagnosis.lost_digits(logs, posteriors)
        if len(self.asked):
            quiet = self._log_quiet(diagnosis, seen, trusted, spare)
            trusted &= ~np.isnan(quiet).any(0)
            state = self.roles.quiet[self.asked]
            answers[np.ix_(self.finding_answers + state, own)] = np.exp(quiet)
            answers[np.ix_(self.finding_answers + 1 - state, own)] = 0 - np.expm1(quiet)
        log_rest += log_scale
        log_total[own] = np.where(
            trusted | (log_rest == -np.inf), log_rest + diagnosis.log_total, np.nan
        )

    def _log_quiet(
        self, diagnosis: Explained, seen: _Seen, trusted: np.ndarray, spare: float
    ) -> np.ndarray:
        """Return ln P(quiet | evidence). Axes: the findings that are asked about, rows."""
        asked, back = np.unique(self.asked, return_inverse=True)
        logs = np.full((len(trusted), len(asked)), np.nan)
        for (row, finding), log in [(seen.quiet, 0), (seen.active, -np.inf)]:
            known = np.isin(finding, asked)
            logs[row[known], np.searchsorted(asked, finding[known])] = log
        row, column = (np.isnan(logs) & trusted[:, None]).nonzero()
        for piece in pieces(two_layers.asking_bytes(self.links, diagnosis.slots)[row], spare):
            pairs = Pairs(row[piece], asked[column[piece]])
            logs[row[piece], column[piece]] = diagnosis.log_chance_of_quiet(pairs)
        return logs.T[back]
