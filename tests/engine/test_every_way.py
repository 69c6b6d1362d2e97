"""Query x backend x kind of number x transformation, with any cutset, against enumeration."""

from itertools import product
from zlib import crc32

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tensorbn as tbn
from tensorbn.engine import Passes, Question, tables_of
from tensorbn.evidence.encode import cases_of
from tests.oracle import (
    assert_close,
    enumerate_case,
    full_joint,
    random_cases,
    random_network,
    some_names,
)
from tests.routes import COMPILED, LOG_RARE, ON_NUMPY, on_backend, with_rare_findings

QUERIES = "posterior", "joint", "log_likelihood", "marginal_map", "counts"
TRANSFORMATIONS = {
    "jit": jax.jit,
    "vmap": lambda query: jax.jit(jax.vmap(query, (None, 0))),
    "grad": None,
}


class Problem:
    """A generated network, some cases and a question. `model` and `rows` are what is asked."""

    def __init__(self, random, numbers, rows):
        self.net = random_network(random, random.integers(3, 8), 4, gates=random.choice([0, 0.5]))
        self.cases, self.targets = (
            random_cases(random, self.net, rows),
            some_names(random, self.net, 3),
        )
        self.cutset = some_names(random, self.net, 3) if random.random() < 0.4 else None
        self.model, self.rows, self.log_scale = self.net, self.cases, 0
        if numbers == "scaled":
            self.model, _ = with_rare_findings(self.net, {})
            self.rows = [with_rare_findings(self.net, case)[1] for case in self.cases]
            self.log_scale = LOG_RARE

    def ask(self, query, model, rows):
        if query == "posterior":
            post = tbn.posterior(model, rows, self.targets, cutset=self.cutset)
            return [post[name] for name in self.targets]
        if query == "joint":
            return [tbn.joint(model, self.targets, rows, cutset=self.cutset)]
        return [tbn.log_likelihood(model, rows, cutset=self.cutset)]

    def expected(self, query):
        scopes = [self.targets] if query == "joint" else list(zip(self.targets))
        each = [enumerate_case(self.net, case, scopes) for case in self.cases]
        if query == "log_likelihood":
            return [np.array([log for _, log in each]) + self.log_scale]
        return list(map(np.array, zip(*(answers for answers, _ in each), strict=True)))

    def check(self, query, transform=lambda query: query, tolerance=1e-11):
        rows = tbn.encode(self.model, self.rows)
        found = transform(lambda model, rows: self.ask(query, model, rows))(self.model, rows)
        for answer, expected in zip(found, self.expected(query), strict=True):
            assert_close(answer, expected, tolerance)

    def check_best(self):
        best = tbn.marginal_map(self.model, self.targets, self.rows, cutset=self.cutset)
        for row, case in enumerate(self.cases):
            [joint], log = enumerate_case(self.net, case, [self.targets])
            assert best.possible[row] == (log > -np.inf)
            if log > -np.inf:
                assert_close(best.log_prob[row], self.log_scale + log + np.log(joint.max()))
                assert_close(
                    joint[tuple(best.codes[name][row] for name in self.targets)], joint.max()
                )

    def check_counts(self, random):
        """A table's expected counts are its family's posteriors, added up."""
        structure, weights = self.model.structure, random.random(len(self.rows))
        block = cases_of(structure, self.rows).read(0, len(self.rows))
        passes = Passes(self.model, block, set(range(len(self.model))), 2**30)
        question = Question((), True, cutset=tuple(sorted(structure.variables(self.cutset or []))))
        logs, counts = passes.counts(question, tables_of(self.model).cells, weights[None])
        assert_close(logs, *self.expected("log_likelihood"))
        offsets = np.cumsum([0, *(getattr(n, "rows", n.table)().size for n in self.model.nodes)])
        for position, node in enumerate(self.net.nodes):
            own, possible = counts[slice(*offsets[position : position + 2])], logs > -np.inf
            if isinstance(node, tbn.Table):
                family = [[*node.parents, node.name]]
                each = np.array(
                    [enumerate_case(self.net, case, family)[0][0] for case in self.cases]
                )
                assert_close(own, np.tensordot(weights[possible], each[possible], 1).ravel(), 1e-10)
            elif len(node.states) > 1:  # Each cause contributes once, and so does the leak.
                assert_close(own.sum(), weights[possible].sum() * (len(node.parents) + 1), 1e-10)

    def check_gradient(self, random, query):
        """Along a random direction in the parameters, zeros included, against enumeration's."""
        net, rows = self.net, tbn.encode(self.model, self.rows)
        possible = np.array([full_joint(net, case).any() for case in self.cases])
        mixes = [random.normal(size=a.shape) * (a > -np.inf) for a in self.expected(query)]
        direction = np.zeros(len(self.model.parameters))
        direction[: len(net.parameters)] = random.random(len(net.parameters)) * (net.parameters < 1)

        def score(model):
            pairs = zip(self.ask(query, model, rows), mixes, strict=True)
            return sum((jnp.where(possible, a.T, 0).T * mix).sum() for a, mix in pairs)

        def by_enumeration(step):
            """The imaginary part of a complex step is a derivative that loses no digits."""
            leaf = net.parameters + step * direction[: len(net.parameters)]
            self.net = jax.tree.unflatten(jax.tree.structure(net), [leaf])
            with np.errstate(all="ignore"):
                pairs = zip(self.expected(query), mixes, strict=True)
                return sum((a[possible] * mix[possible]).sum() for a, mix in pairs).imag / step.imag

        slope = jax.jit(jax.grad(score))(self.model).parameters
        assert_close(slope @ direction, by_enumeration(1e-40j), 1e-8)


def ways():
    """All on NumPy. XLA is slow to compile, so it gets a spread of the combinations."""
    kinds = "linear", "scaled"
    for backend, numbers, query in product(ON_NUMPY, kinds, QUERIES):
        yield pytest.param(query, backend, numbers, "eager", 12)
    compiled = [
        (query, backend, numbers, how)
        for how in ("eager", *TRANSFORMATIONS)
        for backend, numbers, query in product(
            COMPILED, kinds, QUERIES[: 5 if how == "eager" else 3]
        )
    ]
    for turn, way in enumerate(compiled):
        if way[3] == "eager" or turn % 4 == 0:
            yield pytest.param(*way, 1, marks=[pytest.mark.slow] * (turn % 28 != 12))


@pytest.mark.parametrize(("query", "backend", "numbers", "how", "count"), list(ways()))
def test_against_enumeration(query, backend, numbers, how, count):
    random = np.random.default_rng(crc32(f"{query} {backend} {numbers} {how}".encode()))
    for _ in range(count):
        problem = Problem(random, numbers, random.choice([1, 3, 18]) if count > 1 else 7)
        with on_backend(backend), jax.enable_x64(how != "eager"):
            if query == "marginal_map":
                problem.check_best()
            elif query == "counts":
                problem.check_counts(random)
            elif how == "grad":
                problem.check_gradient(random, query)
            else:
                problem.check(query, TRANSFORMATIONS.get(how, lambda query: query))
