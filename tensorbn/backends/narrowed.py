"""Wide steps a row at a time, on the states that the row leaves possible. Only NumPy can do this.

A row's own evidence, and the zeros that it implies, can remove all but a thousandth of a wide
network's terms. The plan stays the same for all rows, and so do the small steps around the wide.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from operator import itemgetter

import numpy as np

from tensorbn import costs
from tensorbn.backends.arc_consistency import PossibleStates
from tensorbn.backends.einsum import Einsum
from tensorbn.backends.numbers import FAINT, Linear, times
from tensorbn.backends.stage import Ports, Price
from tensorbn.program.program import CODES, Scope
from tensorbn.program.stages import Segment

MOST_ROWS = 64
"""Arc consistency takes this many rows in the time of one."""


class Narrowed(Einsum):
    """For plain numbers, and segments that only sum."""

    def __init__(self, segment: Segment, possible: PossibleStates) -> None:
        super().__init__(segment, Linear, Price())
        program, self.possible = segment.program, possible

        def sizes(scope: Scope) -> list[int]:
            return [program.sizes[v] for v in scope]

        self.entrances = [
            (i, sizes(self.layouts[i]), *_picking(self.layouts[i])) for i in segment.inputs
        ]
        self.outlets = []
        for port, values in segment.results.items():
            start = 0
            for i in values:
                layout, scope = self.layouts[i], self.axes(i)
                places = np.arange(start, start := start + program.entries[i]).reshape(sizes(scope))
                places = places.transpose([scope.index(v) for v in layout])
                self.outlets.append((i, port, places, *_picking(layout)))
        self.widths = {
            port: sum(program.entries[i] for i in v) for port, v in segment.results.items()
        }
        self.variables = sorted({v for i in segment.inputs for v in self.layouts[i]})

        # Every length in every shape is the product of the counts of a group of variables.
        groups: list[Sequence[int]] = []

        def shape(value: int, axes: Iterable[Scope] | None = None) -> slice:
            start, layout = len(groups), self.layouts[value]
            groups.extend(zip(layout) if axes is None else ([layout[a] for a in g] for g in axes))
            return slice(start, len(groups))

        self.narrowed = [
            (
                *step[:4],
                step.contraction.left.axes[:-1],
                shape(step.left, step.contraction.left.groups),
                step.contraction.right.axes[:-1],
                shape(step.right, step.contraction.right.groups),
                shape(step.result),
                step.spent,
            )
            for step in self.products
        ]
        self._members = np.array([v for group in groups for v in (-1, *group)], np.intp)
        self._starts = list(accumulate((len(group) + 1 for group in groups), initial=0))[:-1]
        written = sum(self.widths.values())
        read = sum(program.entries[i] for i in segment.inputs)
        self.price = Price(
            held_bytes=possible.nbytes + 16 * len(self._members) + 8 * written,
            call_bytes=8 * (segment.cost.peak_entries + read),
            lane_bytes=8 * (written + 2 * len(self._members)),
            lanes=MOST_ROWS,
        )

    def _lengths(self, possible: np.ndarray) -> np.ndarray:
        """Return every length in every shape. Axes: lengths, rows."""
        counts = np.tile(np.array([*self.segment.program.sizes, 1])[:, None], possible.shape[1])
        [known] = self.possible.sizes.nonzero()
        counts[known] = np.add.reduceat(possible, self.possible.first[known], dtype=int)
        return np.multiply.reduceat(counts[self._members], self._starts)

    def seconds(self, codes: np.ndarray) -> float:
        """Return the mean time that rows like these will take."""
        lengths = self._lengths(self.possible(codes[:, :MOST_ROWS])).astype(float)
        moves = len(self.narrowed) + len(self.entrances) + len(self.outlets)
        moved = terms = 0.0
        for *_, left, _, right, _, _ in self.narrowed:
            first, width = lengths[left].prod(0), lengths[right.stop - 1]
            moved += first + lengths[right].prod(0) + first / lengths[left.stop - 1] * width
            terms += first * width
        seconds = costs.NARROWED_ENTRY_SECONDS * moved + 2 * costs.BLAS_TERM_SECONDS * terms
        return costs.NARROWED_STEP_SECONDS * moves + float(np.mean(seconds))

    def __call__(self, constants: Ports, ports: Ports) -> Ports:
        values, rows = self.load(constants, ports), ports[CODES].shape[1]
        possible = self.possible(ports[CODES])
        lengths = self._lengths(possible)
        given = {
            i: np.broadcast_to(values[i].T.reshape(-1, *shape), (rows, *shape))
            for i, shape, *_ in self.entrances
        }
        written = {port: np.zeros((rows, width)) for port, width in self.widths.items()}
        for row in range(rows):
            ranges, lists = self._states(possible[:, row])
            own = {
                i: _narrow(given[i][row, ...], index(ranges), axes, lists)
                for i, _, index, axes in self.entrances
            }
            self._multiply(own, lengths[:, row].tolist())
            for i, port, places, index, axes in self.outlets:
                written[port][row].put(_narrow(places, index(ranges), axes, lists), own[i])
        return {port: array.T for port, array in written.items()}

    def _states(self, possible: np.ndarray) -> tuple[dict, dict[int, np.ndarray]]:
        """Return each variable's possible states: a range and, if it has gaps, the places in it."""
        ranges: dict = dict.fromkeys(self.variables, slice(None)) | {-1: ...}
        lists, first, sizes = {}, self.possible.first, self.possible.sizes
        for v in self.variables:
            if v < len(sizes):
                [states] = possible[first[v] : first[v] + sizes[v]].nonzero()
                low, high = int(states[0]), int(states[-1]) + 1
                ranges[v] = slice(low, high)
                if high - low > len(states):
                    lists[v] = states - low
        return ranges, lists

    def _multiply(self, values: dict[int, np.ndarray], lengths: list[int]) -> None:
        for i, a, b, operation, a_axes, a_shape, b_axes, b_shape, shape, spent in self.narrowed:
            left = values[a].transpose(a_axes).reshape(lengths[a_shape])
            right = values[b].transpose(b_axes).reshape(lengths[b_shape])
            if operation is FAINT:
                right = times(Linear, left, right, FAINT)
            if left.ndim == 4:
                left = left.sum(0)
            if right.ndim == 4:
                right = right.sum(0)
            product = left * right if left.shape[2] == 1 else left @ right
            values[i] = product.reshape(lengths[shape])
            for value in spent:
                del values[value]


def _picking(layout: Scope) -> tuple[itemgetter, list[tuple[int, int]]]:
    """Return what gets an index from a row's ranges, and each variable with its axis."""
    return itemgetter(*layout, -1), list(enumerate(layout))


def _narrow(
    array: np.ndarray, ranges: tuple, axes: list[tuple[int, int]], lists: dict[int, np.ndarray]
) -> np.ndarray:
    array = array[ranges]
    for axis, variable in axes:
        if variable in lists:
            array = array.take(lists[variable], axis)
    return array
