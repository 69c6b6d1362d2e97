"""What a query would do, and what it would cost."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple, TypeAlias

from tensorbn.engine import DISTRIBUTIONS, Distribution, Question, memory_limit, report_on
from tensorbn.evidence.encode import cases_of
from tensorbn.model.model import structure_of
from tensorbn.notebook import Drawable
from tensorbn.planner.problem import Schedule
from tensorbn.program.program import entries
from tensorbn.query.cutset import cutset_of
from tensorbn.query.targets import targets_of
from tensorbn.wording import count_text, counted, size_text, time_text

Names: TypeAlias = tuple[str, ...]

_SHOWN = 12


class Clique(NamedTuple):
    variables: Names
    entries: int
    """The size of its table, which lazy propagation seldom has to form."""


class Message(NamedTuple):
    sender: int
    receiver: int
    """Positions in the plan's cliques."""
    separator: Names
    factors: tuple[Names, ...]
    """The scope of each factor that is sent."""


@dataclass(frozen=True, repr=False)
class Plan(Drawable):
    """What `plan` returns: a query's route, its backend, its junction trees and its cost.

    Printing it shows the largest cliques, and `describe()` gives them all.

    >>> plan = tbn.plan(tbn.example("asia"), {"dysp": "yes"}, cutset="smoke")
    >>> plan.cutset, plan.cases
    (('smoke',), 2)
    """

    cliques: tuple[Clique, ...]
    messages: tuple[Message, ...]
    """In each tree, those towards the root and then those away from it."""
    barren: Names
    """The variables that cannot affect the answer, having no evidence or target at or below."""
    observed: Names
    """The variables that every row observes. They are in no clique with others."""
    rows: int
    steps: int
    multiply_adds: int
    """For one case, zeros included."""
    shared_multiply_adds: int
    """The part of `multiply_adds` that is done once for all rows."""
    peak_memory: int
    """The least working memory that the query runs in, in bytes."""
    memory_limit: int
    cutset: Names
    """The variables that are conditioned on. The cliques and steps are those of one of `cases`."""
    cases: int
    extra_work: float
    """`multiply_adds`, over what they would be without the cutset."""
    seconds: float
    """A rough estimate for all rows, without planning and compiling."""
    route: str
    """How the rows are answered. Where that takes several programs, the cliques, the steps and
    the memory are those of the first."""
    backend: str
    """What runs the steps, if this call is made next. Repeated calls move on to faster ones."""
    preparing_seconds: float
    """A rough estimate of the compiling, or other building, that this call would start with."""

    @property
    def separators(self) -> dict[tuple[int, int], Names]:
        """By pair of neighbouring cliques."""
        return {(m.sender, m.receiver): m.separator for m in self.messages if m.sender < m.receiver}

    def describe(self, cliques: int | None = None) -> str:
        """The plan as text, with its largest `cliques` or all of them."""
        verdict = "within" if self.peak_memory <= self.memory_limit else "too expensive: over"
        conditioned = f": {count_text(self.cases)} cases, {self.extra_work:.3g} times the work"
        lines = [
            f"Plan for {counted(self.rows, 'case')}: {counted(len(self.cliques), 'clique')}, "
            f"{counted(len(self.separators), 'separator')}, "
            f"{counted(len(self.messages), 'message')}, {counted(self.steps, 'step')}",
            f"route          {self.route}, on {self.backend}",
            f"multiply-adds  {count_text(self.multiply_adds)} for one case, "
            f"{count_text(self.shared_multiply_adds)} of them shared by all cases",
            f"peak memory    {size_text(self.peak_memory)}, "
            f"{verdict} the limit of {size_text(self.memory_limit)}",
            f"time           roughly {time_text(self.seconds)}"
            + f", after {time_text(self.preparing_seconds)} to prepare"
            * (self.preparing_seconds > 0),
            f"cutset         {_some(self.cutset)}" + conditioned * bool(self.cutset),
            f"observed       {_some(self.observed)}",
            f"barren         {_some(self.barren)}",
        ]
        by_size = sorted(range(len(self.cliques)), key=lambda i: -self.cliques[i].entries)
        sent: dict[int, list[Message]] = {i: [] for i in sorted(by_size[:cliques])}
        for message in self.messages:
            sent.get(message.sender, []).append(message)
        for i, messages in sent.items():
            variables, size = self.cliques[i]
            lines.append(f"clique {i} {{{_some(variables, 40)}}}, {count_text(size)} entries")
            for _, receiver, separator, factors in messages[:cliques]:
                scopes = " ".join(f"f({_some(scope, 40)})" for scope in factors)
                lines.append(
                    f"  message to {receiver} over separator {{{_some(separator, 40)}}}: {scopes}"
                )
            if hidden := len(messages) - len(messages[:cliques]):
                lines.append(f"  and {counted(hidden, 'more message')}")
        if hidden := len(self.cliques) - len(sent):
            lines.append(f"and {counted(hidden, 'smaller clique')}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.describe(_SHOWN)


def _some(names: Names, most: int = _SHOWN) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return (", ".join(names[:most]) or "none") + more


def plan(
    network: Distribution,
    evidence: Any = None,
    targets: str | Iterable[str] | None = None,
    *,
    memory: float | None = None,
    cutset: str | Iterable[str] | None = None,
) -> Plan:
    """Return what `posterior` would do with these arguments, without computing or refusing it.

    Args:
        network: A `Network` or a `FactorGraph`.
        evidence: Any form of evidence. A long table's route is judged by its first 65,536 rows.
        targets: The variables to ask about. By default, all.
        memory: A limit on working memory, in bytes.
        cutset: Variables to condition on, even if the query fits in memory without.

    Returns:
        The route, its backend, its junction trees and its cost. It does not work under `jit`.

    Raises:
        EvidenceError: The evidence does not fit the network.
        ModelError: A name is not a variable.

    >>> plan = tbn.plan(tbn.example("asia"), {"smoke": "yes"}, "lung")
    >>> plan.observed, plan.cliques[0].variables
    (('smoke',), ('lung',))
    """
    structure, limit = structure_of(network, *DISTRIBUTIONS), memory_limit(memory)
    cases, outputs = cases_of(structure, evidence), tuple(zip(targets_of(structure, targets)))
    question = Question(outputs, cutset=cutset_of(structure, cutset))
    report = report_on(network.checked(), question, cases, limit)
    schedule, work, whole = report.schedule, report.multiply_adds, report.unsliced_multiply_adds
    cliques, messages = _trees(schedule, report.names) if schedule else ((), ())
    return Plan(
        cliques,
        messages,
        barren=_named(structure.names, schedule.barren if schedule else ()),
        observed=_named(structure.names, report.observed),
        rows=cases.rows,
        steps=report.steps,
        multiply_adds=work,
        shared_multiply_adds=report.shared_multiply_adds,
        peak_memory=report.peak_memory,
        memory_limit=limit,
        cutset=_named(structure.names, report.cutset),
        cases=report.slices,
        extra_work=float(Decimal(work) / max(whole, 1)) if report.cutset else 1.0,
        seconds=report.seconds,
        route=report.route,
        backend=report.backend,
        preparing_seconds=report.build_seconds,
    )


def _named(names: Names, variables: Iterable[int]) -> Names:
    return tuple(names[variable] for variable in sorted(variables))


def _trees(schedule: Schedule, names: Names) -> tuple[tuple[Clique, ...], tuple[Message, ...]]:
    program = schedule.program
    cliques: list[Clique] = []
    messages: list[Message] = []

    def scopes(values: Iterable[int]) -> tuple[Names, ...]:
        return tuple(_named(names, program.values[value].scope) for value in values)

    for collected, adjoints in schedule.trees:
        position = {clique: len(cliques) + i for i, clique in enumerate(collected)}
        returning = []
        for clique, values in collected.items():
            size = entries(program.sizes, clique.variables)
            cliques.append(Clique(_named(names, clique.variables), size))
            if clique.parent is not None:
                here, there = position[clique], position[clique.parent]
                separator = _named(names, clique.separator)
                messages.append(Message(here, there, separator, scopes(values)))
                if back := [adjoints[value] for value in values if value in adjoints]:
                    returning.append(Message(there, here, separator, scopes(back)))
        messages += reversed(returning)
    return tuple(cliques), tuple(messages)
