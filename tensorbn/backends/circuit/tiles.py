"""A circuit cut into tiles of equal height, for a loop whose code is the same for any circuit."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tensorbn import costs
from tensorbn.arrays import Array
from tensorbn.backends.circuit.sums import MOST_TERMS, Shape, Sums
from tensorbn.backends.pattern import ZERO
from tensorbn.program.program import Operation

WIDTHS = (1, 2, 3, 4, 6, MOST_TERMS)
"""The numbers of terms that the loop has code for. A tile's sums are padded to one of them."""

_STYLES = 2 * len(Operation)
_HEIGHTS = tuple(2**power for power in range(1, 14))
_SUM_TERMS = 4
"""A sum of average length, with its writing."""


class Style(NamedTuple):
    """How a platform wants its tiles."""

    lanes: int
    tile_terms: int
    """The loop's overhead for a tile, as a number of terms."""
    most_entries: int
    """In a tile's results, which should stay in the cache until they are written."""
    branchless: bool = False
    """Whether all tiles have one width and share their code, which compiles in less time."""
    nested: bool = False
    """Whether the loop is part of a caller's `jit`, to which no options for XLA can be passed."""


class Kind(NamedTuple):
    """What a tile computes: sums of `width` products of an entry with a constant or an entry."""

    width: int
    constant: bool
    operation: Operation


class Stack(NamedTuple):
    """All the matrix products of one shape, along the first axis."""

    left: Array
    right: Array
    """Slots or, for a constant operand, its places among the constants."""
    target: Array


class Tiles(NamedTuple):
    """The loop's data. Entries live in slots, which are reused once nothing reads them."""

    kind: Array
    source: Array
    target: Array
    """For each tile: its position in the kinds, in `operands`, and among the slots."""
    operands: Array
    """Tile after tile. The axes of each: term, left and right, sum."""
    stacks: tuple[Stack, ...]
    phases: Array
    """A phase runs some tiles, and then some products from each stack. Where each of those
    begins. Axes: the phases and their end, the tiles and the stacks."""
    results: Mapping[str, Array]


class Tiling(NamedTuple):
    tiles: Tiles
    constants: np.ndarray
    """Those that the tiles read, in the order that they know them by."""
    kinds: tuple[Kind, ...]
    shapes: tuple[Shape, ...]
    height: int
    slots: int
    work: float
    """For each lane, as a number of terms, with padding and overheads."""


def tile(sums: Sums, style: Style) -> Tiling:
    """Cut a circuit into tiles, and give every entry a slot."""
    count, first, lanes = sums.count, sums.first, style.lanes
    starts = np.cumsum(count) - count
    code = 2 * sums.operation + (sums.left[starts] < 0)
    group = _STYLES * sums.level.astype(np.int64) + code
    order = np.argsort(group * (MOST_TERMS + 1) - count, kind="stable")
    members = np.bincount(group)
    height = min(
        (height for height in _HEIGHTS if height * lanes <= max(style.most_entries, 2 * lanes)),
        key=lambda h: (-(-members // h)).sum() * (style.tile_terms + _SUM_TERMS * h * lanes),
    )
    padded = -(-members // height) * height
    padding = np.cumsum(padded - members) - (padded - members)
    place = np.empty(len(count), np.int64)
    place[order] = np.arange(len(count)) + padding[group[order]]
    tile_of, line_of = np.divmod(place, height)
    leaders = order[line_of[order] == 0]  # The longest sum of each tile.
    width = np.array(WIDTHS)[np.searchsorted(WIDTHS, count[leaders])]
    if style.branchless:
        width[:] = count.max(initial=1)
    kinds, kind = np.unique(_STYLES * width + code[leaders], return_inverse=True)

    blocks = _blocks(sums, sums.level[leaders], tile_of, height)
    target = first + height * blocks
    own = [(p, at) for p, at in zip(sums.products, target[len(leaders) :], strict=True)]
    slots = [at + np.arange(p.shape.entries) for p, at in own if not p.shape.sums_lanes]
    slot = np.concatenate([np.arange(first), target[tile_of] + line_of, *slots]).astype(np.uint32)

    extent = 2 * width * height
    source = np.cumsum(extent) - extent
    operands = np.zeros(extent.sum(), np.uint32)  # Idle lines multiply by the slot `ZERO`.
    used = np.zeros(-sums.left.min(initial=-1), bool)
    used[np.maximum(~sums.left, 0)] = used[0] = True
    constant = (np.cumsum(used) - 1)[np.maximum(~sums.left, 0)]
    left, right = np.where(sums.left < 0, constant, slot[sums.left.clip(ZERO)]), slot[sums.right]
    # A sum is padded with zeros. A maximum repeats its last term, which may be negative.
    lengths = np.where(sums.operation == Operation.MAX, width[tile_of], count)
    line = source[tile_of] + line_of
    for term in range(MOST_TERMS):
        some = np.flatnonzero(term < lengths)
        at, read = line[some] + 2 * height * term, starts[some] + np.minimum(term, count[some] - 1)
        operands[at], operands[at + height] = left[read], right[read]

    shapes = tuple(sorted({p.shape for p in sums.products}))
    stacks, levels = [], [sums.level[leaders]]
    for shape in shapes:
        alike = [(p, at) for p, at in own if p.shape == shape]
        lefts = [~p.left if shape.constant else slot[p.left] for p, _ in alike]
        targets = [p.first if shape.sums_lanes else at for p, at in alike]
        columns = lefts, [slot[p.right] for p, _ in alike], targets
        stacks.append(Stack(*(np.array(column, np.uint32) for column in columns)))
        levels.append(np.array([p.level for p, _ in alike]))
    ends = [-1, *sorted({p.level for p in sums.products if not p.shape.sums_lanes}), 2**31 - 1]
    phases = np.array([np.searchsorted(some, ends, "right") for some in levels], np.uint32).T
    tables = [table.astype(np.uint32) for table in (kind, source, target[: len(leaders)], operands)]
    results = {port: slot[entries] for port, entries in sums.results.items()}
    work = (width + costs.SUM_TERMS).sum() * height + len(leaders) * style.tile_terms / lanes
    return Tiling(
        Tiles._make([*tables, tuple(stacks), phases, results]),
        np.flatnonzero(used),
        tuple(Kind(k // _STYLES, bool(k % 2), Operation(k % _STYLES // 2)) for k in kinds.tolist()),
        shapes,
        height,
        max(int(slot.max()) + 1, int(target.max(initial=first)) + height),
        work + sum(p.shape.work(lanes) for p in sums.products) + 3 * first,
    )


def _blocks(sums: Sums, levels: np.ndarray, tile_of: np.ndarray, height: int) -> np.ndarray:
    """Return the first block of slots for each tile, and then for each product.

    Each takes the lowest blocks that nothing reads any more, so the buffer stays small.
    """
    tiles, products = len(levels), sums.products
    entries = [0 if p.shape.sums_lanes else p.shape.entries for p in products]
    lengths = [1] * tiles + [-(-size // height) for size in entries]
    # In each level, the tiles run before the products.
    sequence = np.argsort(np.r_[2 * levels, [2 * p.level + 1 for p in products]], kind="stable")
    turn = np.argsort(sequence)
    never = len(sequence)
    home = np.r_[np.full(sums.first, never), tile_of, np.arange(tiles, never).repeat(entries)]
    last_read = np.zeros(never + 1, np.int64)
    reader = turn[tile_of].repeat(sums.count)
    np.maximum.at(last_read, home[sums.right], reader)
    np.maximum.at(last_read, home[sums.left.clip(ZERO)], reader)
    for unit, product in enumerate(products, tiles):
        for operand in product.left.clip(ZERO), product.right:
            np.maximum.at(last_read, home[operand.ravel()], turn[unit])
    for read in sums.results.values():
        last_read[home[read]] = never

    taken, blocks = bytearray(sum(lengths)), [0] * never
    freed_by: dict[int, list[int]] = {}
    for now, (unit, until) in enumerate(
        zip(sequence.tolist(), last_read[sequence].tolist(), strict=True)
    ):
        for spent in freed_by.pop(now, ()):
            taken[blocks[spent] : blocks[spent] + lengths[spent]] = bytes(lengths[spent])
        blocks[unit] = start = taken.find(bytes(lengths[unit]))
        taken[start : start + lengths[unit]] = b"\1" * lengths[unit]
        freed_by.setdefault(until, []).append(unit)
    return np.array(blocks, np.int64)
