"""A program cut into segments, each of which one backend runs on one level.

Shared steps come first, and run once. Then come the rows, in which a loop goes over any cutset's
slices. Shared steps that need a sum over the rows come last. A value that passes from one segment
to another lies in a *link*, which is a port like any other.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple, TypeAlias

from tensorbn.lazy import lazy
from tensorbn.program.cost import Cost, cost_of
from tensorbn.program.program import (
    ROW,
    SHARED,
    SLICE,
    UNIT,
    Factor,
    Output,
    Program,
    Slices,
    Source,
    Step,
)

Steps: TypeAlias = list[tuple[int, Step]]

TOTALS, ALARMS, MARGINS, DIVISORS = "totals", "alarms", "margins", "divisors"
"""Ports of the last segment for the rows. The outputs' values are in ports of their own names."""


@dataclass(frozen=True, eq=False)
class Segment:
    """Consecutive steps, as a function from ports to ports."""

    program: Program
    level: int
    inputs: Mapping[int, Factor]
    """Where it reads each value that it does not compute. None of them has picks."""
    steps: Steps
    results: Mapping[str, Sequence[int]]
    """The values that it writes into each port, one after another."""
    summed: Collection[str] = ()
    """The result ports whose steps sum over the lanes."""
    wide: bool = False
    alone: bool = False
    """Whether it has all the steps that the rows change."""

    @lazy
    def cost(self) -> Cost:
        return cost_of(self)

    def is_constant(self, value: int) -> bool:
        """Return whether a value is the same in all of this segment's many lanes."""
        return self.level > SHARED and self.program.levels[value] == SHARED


class Picking(NamedTuple):
    """Copies what each lane's codes select from some tables into the link `port`."""

    port: str
    factors: tuple[Factor, ...]
    """All in one port."""


class Scattering(NamedTuple):
    """The transpose of a `Picking`: adds the entries in the link `port` into the link `target`."""

    port: str
    factors: tuple[Factor, ...]
    target: str


class Loop(NamedTuple):
    """Runs some stages for every slice, and reduces their results."""

    slices: Slices
    stages: "list[Stage]"
    reduced: tuple[str, ...]
    """The ports that are reduced over each row's slices."""


Stage: TypeAlias = Segment | Picking | Scattering | Loop


class Stages(NamedTuple):
    program: Program
    before: Segment
    rows: list[Stage]
    after: Segment | None
    """If any result is shared."""
    sums: tuple[str, ...]
    """The links that are summed over all lanes, for `after` or as they are."""
    placed: Mapping[str, Sequence[Output]]
    """By result port: the outputs that the last segment of its level writes there."""
    scattered: Mapping[str, str]
    """By summed link: the result port to which it is added."""
    sizes: Mapping[str, int]
    """The entries of each link."""

    @property
    def nbytes(self) -> int:
        return 200 * len(self.program.values)


def stages_of(program: Program, wide_terms: float = math.inf) -> Stages:
    """Cut a program into stages.

    Args:
        wide_terms: Steps of more multiply-adds, and those between them, get their own segment.
    """
    return _Cutter(program, wide_terms).stages()


def segments_in(stages: Iterable[Stage], slices: int = 1) -> Iterable[tuple[Segment, int]]:
    """Yield each segment, with the number of times that it runs for one row."""
    for stage in stages:
        if isinstance(stage, Loop):
            yield from segments_in(stage.stages, slices * math.prod(stage.slices.sizes))
        elif isinstance(stage, Segment):
            yield stage, slices


def ports_read(stages: Iterable[Stage]) -> set[str]:
    """Return the ports that the segments among some stages read."""
    return {f.port for segment, _ in segments_in(stages) for f in segment.inputs.values()}


def ports_summed(stages: Iterable[Stage]) -> list[str]:
    """Return the ports in which some stages sum over their lanes."""
    ports: list[str] = []
    for stage in stages:
        if isinstance(stage, Loop):
            ports += ports_summed(stage.stages)
        elif not isinstance(stage, Picking):
            ports += stage.summed if isinstance(stage, Segment) else [stage.target]
    return ports


class _Cutter:
    def __init__(self, program: Program, wide_terms: float) -> None:
        self.program, self.wide_terms = program, wide_terms
        self.names = (f"link {number}" for number in count())
        self.sums: list[str] = []
        self.summed_links: dict[int, Factor] = {}
        self.scattered: dict[str, str] = {}
        self.sizes: dict[str, int] = {}

    def run_level(self, step: Step) -> int:
        return max(self.program.levels[step.left], self.program.levels[step.right])

    def stages(self) -> Stages:
        program, levels = self.program, self.program.levels
        placed: dict[str, list[Output]] = {port: [] for port in program.results}
        picked = [output for output in program.outputs if output.place.picks]
        for output in program.outputs:
            if not output.place.picks:
                placed[output.place.port].append(output)
        results: list[dict[str, Sequence[int]]] = [{}, {TOTALS: program.totals}]
        for port, outputs in placed.items():
            results[program.results[port].level][port] = [output.value for output in outputs]
        if any(output.divisor for output in program.outputs):
            results[ROW][DIVISORS] = [output.divisor for output in program.outputs]
        checks = {ALARMS: program.alarms, MARGINS: program.margins}
        results[ROW] |= {port: values for port, values in checks.items() if values}

        needed = program.under(program.roots)
        early: Steps = []
        by_row: Steps = []
        late: dict[int, Step] = {}
        summed = set()
        for i, step in program.steps():
            if i not in needed:
                continue
            if levels[i] > SHARED or step.reduced_to is not None:
                by_row.append((i, step))
                if levels[i] == SHARED:
                    summed.add(i)
            elif summed and any(operand in summed or operand in late for operand in step[:2]):
                late[i] = step
            else:
                early.append((i, step))
        self.row_steps = len(by_row)
        links: dict[int, Factor] = {}
        read = _operands([*by_row, *late.items()]) | program.roots
        before = self.segment(SHARED, early, read, links)
        rows = self.block(ROW, by_row, results[ROW], picked, dict(links))
        after = None
        if results[SHARED]:
            links |= self.summed_links
            after = self.segment(SHARED, list(late.items()), (), links, results[SHARED])
        return Stages(
            program, before, rows, after, tuple(self.sums), placed, self.scattered, self.sizes
        )

    def block(
        self,
        level: int,
        steps: Steps,
        results: Mapping[str, Sequence[int]],
        picked: Sequence[Output],
        links: dict[int, Factor],
    ) -> list[Stage]:
        """Return the stages for the steps of one level and those above it.

        Slices are never kept. A step that needs a sum over them starts a new round, and each
        round's loop computes its slices again.
        """
        program, levels = self.program, self.program.levels
        here = [output for output in picked if levels[output.value] == level]
        deeper = [output for output in picked if levels[output.value] > level]
        rounds: dict[int, int] = {}
        own: dict[int, Steps] = {0: steps}
        if level < ROW + len(program.slices):
            own = {}
            for i, step in steps:
                rounds[i] = max(rounds.get(step.left, 0), rounds.get(step.right, 0))
                if self.run_level(step) == level:
                    own.setdefault(rounds[i], []).append((i, step))
                elif levels[i] <= level:
                    rounds[i] += 1
        last = max([0, *rounds.values(), *(rounds.get(o.value, 0) + 1 for o in deeper)])
        inner = [(i, step) for i, step in steps if rounds and self.run_level(step) > level]
        leaving = {value for values in results.values() for value in values}
        leaving |= {i for i, step in steps if step.reduced_to is not None and levels[i] < level}
        leaving |= {output.value for output in here}

        stages = self.pickings(level, _operands(steps) | leaving, links)
        for turn in range(last + 1):
            if turn:
                outputs = [o for o in deeper if rounds.get(o.value, 0) + 1 == turn]
                ends = [i for i, _ in inner if rounds[i] == turn and levels[i] <= level]
                stages.append(self.loop(level + 1, inner, ends, outputs, links))
            later = _operands([*inner, *(s for t in own if t > turn for s in own[t])]) | leaving
            final = dict(results) if turn == last else {}
            scatterings = [
                self.scattering(outputs, final)
                for outputs in _by_port(here if turn == last else ())
            ]
            if turn == last:  # What it writes into `final` needs no link.
                later = {i for i in leaving if levels[i] < level}
            stages += self.segments(level, own.get(turn, []), later, links, final)
            stages += scatterings
        return stages

    def loop(
        self,
        level: int,
        steps: Steps,
        ends: Collection[int],
        picked: Sequence[Output],
        links: dict[int, Factor],
    ) -> Loop:
        """Return a loop that computes the reductions `ends`, and link those."""
        needed = {*ends, *(output.value for output in picked)}
        for i, step in reversed(steps):
            if i in needed and i not in links:
                needed.update(step[:2])
        inside = dict(links)
        steps = [(i, step) for i, step in steps if i in needed and i not in links]
        stages = self.block(level, steps, {}, picked, inside)
        links |= {i: inside[i] for i in ends if i in inside}
        reduced = {links[i].port for i in ends if self.program.levels[i] > SHARED}
        return Loop(self.program.slices[level - SLICE], stages, tuple(sorted(reduced)))

    def pickings(self, level: int, read: Iterable[int], links: dict[int, Factor]) -> list[Stage]:
        tables: dict[str, dict[int, Factor]] = {}
        for i in sorted(read):
            factor = self.program.values[i]
            if type(factor) is Factor and factor.picks and factor.level == level:
                tables.setdefault(factor.port, {})[i] = factor
        return [Picking(self.link(own, links), tuple(own.values())) for own in tables.values()]

    def scattering(self, outputs: list[Output], results: dict[str, Sequence[int]]) -> Scattering:
        port, target = next(self.names), next(self.names)
        results[port] = [output.value for output in outputs]
        self.sums.append(target)
        self.scattered[target] = outputs[0].place.port
        self.sizes[target] = self.program.results[outputs[0].place.port].size
        return Scattering(port, tuple(output.place for output in outputs), target)

    def link(self, values: Iterable[int], links: dict[int, Factor]) -> str:
        """Lay some values out in a new link, and return its name."""
        program, port, offset = self.program, next(self.names), 0
        for i in values:
            links[i] = Factor(Source.PORT, program.values[i].scope, program.levels[i], port, offset)
            offset += program.entries[i]
        self.sizes[port] = offset
        return port

    def segments(
        self,
        level: int,
        steps: Steps,
        read_later: set[int],
        links: dict[int, Factor],
        results: Mapping[str, Sequence[int]],
    ) -> list[Segment]:
        """Return one segment, or the steps before the wide ones, those between, and the rest."""
        program = self.program
        late = set()
        if self.wide_terms < math.inf:
            late = {i for i, step in steps if program.terms(step) > self.wide_terms}
        if not late:
            needed = steps or results
            return [self.segment(level, steps, read_later, links, results)] if needed else []
        early = set(late)
        for i, step in steps:
            if not late.isdisjoint(step[:2]) or step.reduced_to is not None:
                late.add(i)
        for i, step in reversed(steps):
            if i in early:
                early.update(step[:2])
        first = [(i, step) for i, step in steps if i not in late]
        middle = [(i, step) for i, step in steps if i in late and i in early]
        last = [(i, step) for i, step in steps if i in late and i not in early]
        read = read_later.union(_operands(last), *results.values())
        found = [
            self.segment(level, first, read | _operands(middle), links),
            self.segment(level, middle, read, links, wide=True),
            self.segment(level, last, read_later, links, results),
        ]
        return [segment for segment in found if segment.results]

    def segment(
        self,
        level: int,
        steps: Steps,
        read_later: Collection[int],
        links: dict[int, Factor],
        results: Mapping[str, Sequence[int]] | None = None,
        *,
        wide: bool = False,
    ) -> Segment:
        """Return the segment of some steps, and link those of their values that are read later."""
        program, results = self.program, dict(results or {})
        computed = dict(steps)
        outside = _operands(steps).union([UNIT], *results.values()) - computed.keys()
        inputs: dict = {i: links.get(i) or program.values[i] for i in sorted(outside)}
        by_level: dict[int, list[int]] = {}
        for i in computed:
            if i in read_later:
                by_level.setdefault(program.levels[i], []).append(i)
        summed = []
        for own_level, values in by_level.items():
            results[port := self.link(values, links)] = values
            if own_level == SHARED < level:
                summed.append(port)
                self.summed_links |= {i: links[i] for i in values}
        self.sums += summed
        alone = level == ROW and len(steps) == self.row_steps
        return Segment(program, level, inputs, steps, results, summed, wide, alone)


def _operands(steps: Iterable[tuple[int, Step]]) -> set[int]:
    return {operand for _, step in steps for operand in step[:2]}


def _by_port(outputs: Iterable[Output]) -> Iterable[list[Output]]:
    groups: dict[str, list[Output]] = {}
    for output in outputs:
        groups.setdefault(output.place.port, []).append(output)
    return groups.values()
