"""The promise on accuracy, against exact fractions.

Each probability is in [0, 1], within 1e-9, and within a millionth of itself down to 1e-300.
ln P(evidence) is within 1e-9 * max(1, |ln P(evidence)|).
"""

import math
from fractions import Fraction
from itertools import product
from zlib import crc32

import numpy as np
import pytest

import tensorbn as tbn
from tests.routes import COMPILED, ON_NUMPY, by_diagnosis, forgetting, on_backend

exact = np.vectorize(Fraction, [object])


def normalized(rows):
    return exact(rows) / exact(rows).sum(-1, keepdims=True)


def lopsided(random, shape, digits):
    """Distributions along the last axis, most of whose entries are tiny, and some zero."""
    rows = 10 ** -(digits * random.random(shape) ** 2) * (random.random(shape) > 0.1)
    np.put_along_axis(rows, random.integers(shape[-1], size=(*shape[:-1], 1)), 1, -1)
    return rows / rows.sum(-1, keepdims=True)


class ExactNetwork:
    """A network, and each node's distribution in fractions, from the numbers that it was given."""

    def __init__(self, random, digits):
        self.random, self.digits = random, digits
        self.nodes, self.sizes, self.rows = [], {}, {}

    def add(self, kind, size, parents):
        name, random, digits = f"v{len(self.nodes)}", self.random, self.digits
        states, sizes = [f"s{k}" for k in range(size)], [self.sizes[p] for p in parents]
        if kind == "table":
            values = lopsided(random, (*sizes, size), digits)
            node, row_of = tbn.Table(name, states, values, parents), normalized(values).__getitem__
        elif kind == "or":
            leak, *own = (lopsided(random, (count, 2), digits)[:, 1] for count in (1, *sizes))
            node = tbn.NoisyOr(name, states, dict(zip(parents, own, strict=True)), leak[0])
            row_of = _extreme([np.stack([1 - exact(p), exact(p)], 1) for p in (leak, *own)], 1)
        else:
            leak, *own = (lopsided(random, (count, size), digits) for count in (1, *sizes))
            gate, direction = {"max": (tbn.NoisyMax, 1), "min": (tbn.NoisyMin, -1)}[kind]
            node = gate(name, states, dict(zip(parents, own, strict=True)), leak[0])
            row_of = _extreme([*map(normalized, (leak, *own))], direction)
        self.nodes.append(node)
        self.sizes[name] = size
        self.rows[name] = {given: row_of(given) for given in np.ndindex(*sizes)}

    def case(self, names, hard, soft):
        """Each of the names is observed, or has a likelihood, with these chances."""
        case = {}
        for name in names:
            if (draw := self.random.random()) < hard:
                case[name] = f"s{self.random.integers(self.sizes[name])}"
            elif draw < hard + soft:
                weights = lopsided(self.random, (self.sizes[name],), self.digits)
                case[name] = tbn.Likelihood(weights * 10 ** self.random.uniform(-20, 20))
        return case

    def answer(self, case):
        """P(state, evidence) by name, and P(evidence)."""
        names = list(self.sizes)
        seen = {name: [int(cell[1:])] for name, cell in case.items() if isinstance(cell, str)}
        soft = {name: exact(cell.weights) for name, cell in case.items() if name not in seen}
        sums = {name: [Fraction()] * size for name, size in self.sizes.items()}
        for states in product(*(seen.get(name, range(self.sizes[name])) for name in names)):
            at = dict(zip(names, states, strict=True))
            factors = [weights[at[name]] for name, weights in soft.items()]
            for node in self.nodes:
                factors.append(self.rows[node.name][*map(at.get, node.parents)][at[node.name]])
            if all(factors):
                term = math.prod(factors)
                for name, state in at.items():
                    sums[name][state] += term
        return sums, sum(sums[names[0]])

    def check(self, cases, targets=None, **options):
        """Returns the smallest positive posterior that the promise covers."""
        net, smallest = tbn.Network(self.nodes), 1
        post = tbn.posterior(net, cases, targets, **options)
        logs = tbn.log_likelihood(net, cases, **options)
        for row, case in enumerate(cases):
            sums, total = self.answer(case)
            assert post.possible[row] == (total > 0)
            if not total:
                assert logs[row] == -np.inf
                continue
            log = math.log(total.numerator) - math.log(total.denominator)
            assert logs[row] == pytest.approx(log, rel=1e-9, abs=1e-9)
            for name in post:
                found, expected = post[name][row], np.array([float(s / total) for s in sums[name]])
                covered = expected >= 1e-300
                assert ((found >= 0) & (found <= 1)).all(), (name, found.tolist())
                np.testing.assert_allclose(found, expected, 0, 1e-9)
                np.testing.assert_allclose(found[covered], expected[covered], 1e-6, 0)
                smallest = min(smallest, expected[covered].min())
        return smallest


def _extreme(contributions, direction):
    """The highest, or lowest, of a leak and each cause's contribution, by the causes' states."""

    def row_of(given):
        pairs = zip(contributions, (0, *given), strict=True)
        within = math.prod(rows[state][::direction].cumsum() for rows, state in pairs)
        return np.diff(within, prepend=0)[::direction]

    return row_of


def layered(random, gates, digits):
    model = ExactNetwork(random, digits)
    for count in range(random.integers(3, 7)):
        parents = random.permutation(list(model.sizes))[: random.integers(1, 5)].tolist()
        kind = random.choice(["or", "max", "min"]) if count and random.random() < gates else "table"
        size = 2 if kind == "or" else random.choice([2, 2, 3])
        model.add(kind, size, parents[: 2 if kind == "table" else None])
    return model


FEATURES = {
    "tables": {},
    "gates": {"gates": 0.8},
    "soft evidence": {"gates": 0.4, "soft": 0.4},
    "cutsets": {"gates": 0.4, "soft": 0.2, "cutset": 2},
}


def check_one(random, gates=0, soft=0, cutset=0):
    model = layered(random, gates, random.choice([8, 40, 150, 280]))
    names = list(model.sizes)
    cases = [model.case(names, 0.3, soft) for _ in range(random.choice([1, 3]))]
    targets = random.permutation(names)[: random.choice([1, len(names)])].tolist()
    return model.check(cases, targets, cutset=random.permutation(names)[:cutset].tolist() or None)


@pytest.mark.parametrize("feature", FEATURES)
@pytest.mark.parametrize("backend", [None, *ON_NUMPY])
@pytest.mark.parametrize("count", [15, pytest.param(150, marks=pytest.mark.slow)])
def test_rare_posteriors(feature, backend, count):
    random = np.random.default_rng(crc32(f"{feature} {backend} {count}".encode()))
    with on_backend(backend) if backend else forgetting():
        smallest = min(check_one(random, **FEATURES[feature]) for _ in range(count))
    assert smallest < (1e-200 if count > 15 else 1e-20)


@pytest.mark.slow
@pytest.mark.parametrize("backend", COMPILED)
def test_rare_posteriors_when_compiled(backend):
    random = np.random.default_rng(crc32(backend.encode()))
    with on_backend(backend):
        for options in FEATURES.values():  # Each compiles, so stop at the first with a rare one.
            assert any(check_one(random, **options) < 1e-20 for _ in range(20))


@pytest.mark.parametrize("digits", [5, 25, 100, 280])
@pytest.mark.parametrize("count", [1, pytest.param(6, marks=pytest.mark.slow)])
def test_rare_posteriors_by_diagnosis(digits, count):
    random = np.random.default_rng([digits, count])
    for _ in range(count):
        model = ExactNetwork(random, digits)
        for size in 2, 2, 3:
            model.add("table", size, [])
        roots = list(model.sizes)
        for _ in range(12):
            model.add("or", 2, random.permutation(roots)[: random.integers(1, 4)].tolist())
        findings = list(model.sizes)[len(roots) : -1]
        cases = [model.case(findings, 1, 0) | model.case(roots, 0, soft) for soft in (0, 0, 0.5)]
        with by_diagnosis():
            assert tbn.plan(tbn.Network(model.nodes), cases, roots).route == "two-layer diagnosis"
            model.check(cases, roots)
            model.check(cases)


@pytest.mark.parametrize("power", [20, 100, 200, 299])
@pytest.mark.parametrize("form", tbn.NoisyOr("E", ["no", "yes"], {"A": 1, "B": 1}).forms)
def test_a_rare_effect_with_no_evidence(power, form):
    """A form that subtracts gets this as the difference of two numbers near one."""
    rare, states = 10.0**-power, ["no", "yes"]
    roots = [tbn.Table(f"C{i}", states, [1 - rare, rare]) for i in range(6)]
    gate = tbn.NoisyOr("E", states, {root.name: 0.5 for root in roots}).using(form)
    expected = 1 - (1 - normalized([1 - rare, rare])[1] / 2) ** 6
    found = tbn.posterior(tbn.Network([*roots, gate]), targets="E")["E"][1]
    assert found == pytest.approx(float(expected), rel=1e-6, abs=0)
