"""A generated network of QMR-DT's size, cases for it, and Heckerman's Quickscore."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensorbn import Network, NoisyOr, Table

STATES = ("absent", "present")
DISEASES = tuple(f"d{i}" for i in range(600))
FINDINGS = tuple(f"f{j}" for j in range(4_000))
LINKS = 40_000
MOST_CAUSES = 150

_WIDEST_FINDINGS = 20
_STRENGTHS = (0.025, 0.2, 0.5, 0.8, 0.985)
"""One for each of five grades, from "rarely" to "nearly always"."""
_PRESENT = range(5, 13)
_ABSENT = 30


class Findings(NamedTuple):
    """One case, by position in `FINDINGS`."""

    present: np.ndarray
    absent: np.ndarray

    def labelled(self) -> dict[str, str]:
        pairs = zip(STATES, (self.absent, self.present), strict=True)
        return {FINDINGS[j]: state for state, findings in pairs for j in findings}


@dataclass(frozen=True)
class Numbers:
    priors: np.ndarray
    leaks: np.ndarray
    strengths: np.ndarray
    """Axes: findings, diseases. A zero is no link."""


def generate() -> Numbers:
    """Priors and leaks are log-uniform from 1e-5 to 1e-2, and the numbers of causes log-normal."""
    random = np.random.default_rng(0)
    degrees = np.full(len(FINDINGS), 1)
    degrees[:_WIDEST_FINDINGS] = MOST_CAUSES
    appeal = random.lognormal(0, 1, len(FINDINGS))
    while missing := LINKS - degrees.sum():
        appeal[degrees == MOST_CAUSES] = 0
        more = random.multinomial(missing, appeal / appeal.sum())
        degrees = np.minimum(degrees + more, MOST_CAUSES)
    strengths = np.zeros((len(FINDINGS), len(DISEASES)))
    for row, degree in zip(strengths, degrees, strict=True):
        row[random.choice(len(row), degree, replace=False)] = random.choice(_STRENGTHS, degree)
    priors, leaks = (10 ** random.uniform(-5, -2, len(names)) for names in (DISEASES, FINDINGS))
    return Numbers(priors, leaks, strengths)


def network_of(numbers: Numbers) -> Network:
    priors = zip(DISEASES, numbers.priors, strict=True)
    gates = zip(FINDINGS, numbers.strengths, numbers.leaks, strict=True)
    return Network(
        [Table(name, STATES, [1 - prior, prior]) for name, prior in priors]
        + [
            NoisyOr(name, STATES, {DISEASES[i]: row[i] for i in np.flatnonzero(row)}, leak)
            for name, row, leak in gates
        ]
    )


def draw_cases(numbers: Numbers, count: int, *, caused: bool) -> list[Findings]:
    """Present findings are drawn evenly, or by their chance given one to three random diseases."""
    random, cases = np.random.default_rng(1), []
    for _ in range(count):
        chances = np.ones(len(FINDINGS))
        if caused:
            ill = random.choice(len(DISEASES), random.integers(1, 4), replace=False)
            chances = 1 - (1 - numbers.leaks) * (1 - numbers.strengths[:, ill]).prod(1)
        present = random.choice(
            len(FINDINGS), random.choice(_PRESENT), replace=False, p=chances / chances.sum()
        )
        rest = np.delete(np.arange(len(FINDINGS)), present)
        cases.append(Findings(present, random.choice(rest, _ABSENT, replace=False)))
    return cases


def given_absent(numbers: Numbers, case: Findings) -> np.ndarray:
    """P(disease present | the case's absent findings)."""
    ill = numbers.priors * (1 - numbers.strengths[case.absent]).prod(0)
    return ill / (ill + (1 - numbers.priors))


def quickscore(numbers: Numbers, case: Findings) -> np.ndarray:
    """P(disease present | case), from an alternating sum over subsets of the present findings."""
    posterior = given_absent(numbers, case)
    linked = numbers.strengths[case.present].any(0)
    signs, ills = np.ones(1), posterior[None, linked]
    for j in case.present:
        signs = np.concatenate([signs, signs * (numbers.leaks[j] - 1)])
        ills = np.concatenate([ills, ills * (1 - numbers.strengths[j, linked])])
    either = ills + (1 - posterior[linked])
    terms = signs * either.prod(1)
    with np.errstate(divide="ignore", invalid="ignore"):
        posterior[linked] = terms @ (ills / either) / terms.sum()
    return posterior
