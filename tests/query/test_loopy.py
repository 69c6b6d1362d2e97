"""Belief propagation, against enumeration on polytrees and the textbook's updates elsewhere."""

import pickle

import jax
import jax.numpy as jnp
import networkx as nx
import numpy as np
import pandas as pd
import pytest

import tensorbn as tbn
from tensorbn import costs
from tests.oracle import (
    assert_close,
    base,
    chain,
    enumerate_case,
    fever,
    grid,
    random_cases,
    random_gate,
    random_network,
    random_rows,
    star,
    weights_of,
)

BITS = ["0", "1"]


def seeds(quick, more):
    return [*range(quick), *(pytest.param(s, marks=pytest.mark.slow) for s in range(quick, more))]


@pytest.fixture(params=[False, True], ids=["float32", "float64"])
def tolerance(request):
    with jax.enable_x64(request.param):
        yield 1e-8 if request.param else 1e-4


@pytest.fixture(params=["numpy", pytest.param("compiled", marks=pytest.mark.slow)])
def either_way(request, monkeypatch):
    monkeypatch.setattr(costs, "COMPILE_SECONDS", np.inf if request.param == "numpy" else 0)


def random_polytree(random, zeros):
    sizes = random.integers(1, 5, random.integers(1, 10))
    parents = [{} for _ in sizes]
    for i in range(1, len(sizes)):
        if random.random() < 0.9:
            parent, child = random.permutation([i, random.integers(i)])
            parents[child][f"v{parent}"] = sizes[parent]
    return tbn.Network(
        random_gate(random, f"v{i}", range(size), own, zeros)
        if random.random() < 0.4
        else tbn.Table(f"v{i}", range(size), random_rows(random, (*own.values(), size), zeros), own)
        for i, (size, own) in enumerate(zip(sizes, parents, strict=True))
    )


def textbook(net, case):
    """Beliefs at a fixed point of damped, parallel updates on dense tables."""
    scopes = {node.name: (*node.parents, node.name) for node in net.nodes}
    tables = {n.name: n.table() / n.table().sum(-1, keepdims=True) for n in net.nodes}
    given = {n.name: weights_of(n, case.get(n.name, set(n.states))) for n in net.nodes}
    sent = {(f, v): np.ones(len(net[v].states)) for f in scopes for v in scopes[f]}

    def product(v, without=None):
        found = given[v] * np.prod([m for (f, u), m in sent.items() if u == v and f != without], 0)
        return found / found.sum()

    for _ in range(2000):
        fresh = {}
        for f, v in sent:
            others = [x for i, u in enumerate(scopes[f]) if u != v for x in (product(u, f), [i])]
            found = np.einsum(tables[f], range(len(scopes[f])), *others, [scopes[f].index(v)])
            fresh[f, v] = 0.8 * found / found.sum() + 0.2 * sent[f, v]
        if max(np.abs(fresh[link] - sent[link]).max() for link in sent) < 1e-13:
            return {v: product(v) for v in net}
        sent = fresh
    raise AssertionError("The reference did not converge.")


def disagreement(copy=0.9):
    """B and C copy a fair A, and D is on when they differ."""
    rows = [[copy, 1 - copy], [1 - copy, copy]]
    copies = [tbn.Table(name, BITS, rows, ["A"]) for name in "BC"]
    differ = tbn.Table("D", BITS, np.eye(2)[[[0, 1], [1, 0]]], ["B", "C"])
    return tbn.Network([tbn.Table("A", BITS, [0.5, 0.5]), *copies, differ])


def with_leaf(net, leaf):
    return jax.tree.unflatten(jax.tree.structure(net), [leaf])


@pytest.mark.parametrize("seed", range(10))
def test_polytrees_are_exact(seed, either_way):
    random = np.random.default_rng(seed)
    net = random_polytree(random, zeros=random.choice([0, 0.3]))
    cases = random_cases(random, net, 8)
    post = tbn.loopy_posterior(net, cases, damping=random.choice([0, 0.5]), messages=True)
    assert post.exact and (post.converged == post.possible).all() and (post.iterations == 1).all()
    for row, case in enumerate(cases):
        expected, log = enumerate_case(net, case, list(zip(net.names)))
        assert post.possible[row] == (log > -np.inf)
        assert_close(np.hstack([post[name][row] for name in net]), np.hstack(expected))
        for parent, child in net.arcs if post.possible[row] else ():
            rest = nx.Graph([arc for arc in net.arcs if arc != (parent, child)] + [(parent,) * 2])
            side = nx.node_connected_component(rest, parent)
            [above], _ = enumerate_case(net, {k: case[k] for k in side & set(case)}, [[parent]])
            assert_close(post.pi(parent, child)[row], above)
            for link in (parent, child), (child,):
                belief = post.pi(*link)[row] * post.lambda_(*link)[row]
                assert_close(belief / belief.sum(), post[link[0]][row])


@pytest.mark.parametrize("seed", range(5))
def test_loops_reach_the_textbook_fixed_point(seed, either_way):
    random = np.random.default_rng(seed)
    net = random_network(random, nodes=7, zeros=0, gates=0.3)
    cases = random_cases(random, net, 3)
    post = tbn.loopy_posterior(net, cases, tol=1e-13, max_iter=1000, damping=seed % 2 / 3)
    for row, case in enumerate(cases):
        if post.possible[row]:
            assert post.converged[row]
            expected = textbook(net, case)
            assert_close(
                np.hstack([post[v][row] for v in net]), np.hstack([*expected.values()]), 1e-9
            )
        else:
            assert enumerate_case(net, case, [])[1] == -np.inf


@pytest.mark.parametrize("seed", range(5))
def test_a_zero_is_never_false(seed, either_way):
    random = np.random.default_rng(seed)
    net = random_network(random, nodes=8, zeros=0.4, gates=0.3)
    cases = random_cases(random, net, 30)
    post, exact = tbn.loopy_posterior(net, cases, max_iter=3), tbn.posterior(net, cases)
    assert post.possible[exact.possible].all()
    for name in net:
        assert (post[name][exact[name] > 0] > 0).all()
        assert np.isnan(post[name][~post.possible]).all()


def test_known_beliefs_and_what_is_said_of_them():
    post = tbn.loopy_posterior(tbn.example("asia"), {"dysp": "yes", "xray": "yes"}, "lung")
    assert_close(post["lung"][0], 0.6144087, 1e-6)
    assert isinstance(post, tbn.LoopyPosterior) and post.names == ("lung",)
    assert post.converged and post.residual < 1e-9 and not post.exact
    assert "Approximate; converged" in repr(post)
    assert_close(pickle.loads(pickle.dumps(post))["lung"], post["lung"])
    assert_close(tbn.loopy_posterior(disagreement())["D"], [0.5, 0.5])


def test_messages_by_hand():
    post = tbn.loopy_posterior(base(), {"B": "1"}, messages=True)
    assert_close(post.pi("A", "B"), [0.7, 0.3])
    assert_close(post.lambda_("A", "B"), np.array([0.2, 0.9]) / 1.1)
    assert_close(post.pi("B"), [0.59, 0.41])
    assert_close(post.lambda_("B"), [0, 1])
    assert "Exact" in repr(post)
    with pytest.raises(tbn.ModelError, match='no arc from "B" to "A"'):
        post.pi("B", "A")
    with pytest.raises(tbn.ModelError, match="messages=True"):
        tbn.loopy_posterior(base()).pi("A")


def test_each_row_stops_by_itself_whatever_its_batch():
    net = grid(4)
    rows = tbn.sample(net, 300).astype(object).set_axis(range(5, 305))
    rows = rows.mask(np.random.default_rng(0).random(rows.shape) < np.linspace(0, 1, 300)[:, None])
    post = tbn.loopy_posterior(net, rows)
    assert post.converged.all() and len(set(post.iterations)) > 3
    assert post.to_frame().index.equals(rows.index)
    for other in (
        tbn.loopy_posterior(net, tbn.encode(net, rows[::-1])),
        tbn.loopy_posterior(net, rows[::-1], memory=1e5),
    ):
        assert (other.iterations[::-1] == post.iterations).all()
        assert_close(other.to_frame().to_numpy()[::-1], post.to_frame().to_numpy())
    short = tbn.loopy_posterior(net, rows, max_iter=4)
    assert (short.converged == (post.iterations <= 4)).all() and "NOT converged" in repr(short)
    assert (tbn.loopy_posterior(net, rows, tol=0, max_iter=7).iterations == 7).all()
    assert tbn.loopy_posterior(net, rows[:0])["G0_0"].shape == (0, 2)


def test_damping_calms_an_oscillation(either_way):
    unlike = np.exp([[-1.5, 1.5], [1.5, -1.5]])
    pairs = dict.fromkeys(nx.complete_graph("ABCD").edges, unlike)
    graph = tbn.FactorGraph({**pairs, "A": [1, 2]})
    assert not tbn.loopy_posterior(graph, max_iter=1000).converged
    assert tbn.loopy_posterior(graph, max_iter=1000, damping=0.7).converged


def test_a_factor_graph_without_loops(either_way):
    potentials = {("A", "B"): [[1e200, 3e200], [0, 2e200]], ("C", "B"): [[1, 2], [3, 4]], (): 5}
    graph = tbn.FactorGraph(potentials, {"Alone": ["x", "y", "z"]})
    cases = [{}, {"C": "1", "Alone": {"x", "y"}}, {"A": "1", "B": "0"}]
    post = tbn.loopy_posterior(graph, cases, messages=True)
    assert_close(post.to_frame().to_numpy(), tbn.posterior(graph, cases).to_frame().to_numpy())
    assert_close(post.lambda_("B", "f(C, B)")[0], [0.4, 0.6])
    assert not tbn.loopy_posterior(graph.replace(tbn.Potential("f()", 0)), cases).possible.any()


@pytest.mark.slow
def test_a_gate_with_thousands_of_parents():
    net = fever(2000, prior=1e-3)
    cases = [{"E": "yes"}, {"E": "no", "C7": "yes"}]
    assert_close(tbn.loopy_posterior(net, cases)["C0"], tbn.posterior(net, cases, "C0")["C0"])


@pytest.mark.parametrize("traced", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_evidence_that_underflows_and_then_cancels(traced):
    net = star(801)
    rows = tbn.encode(net, [{f"F{i}": BITS[i > 400] for i in range(801)}, {"F0": "1"}])
    with jax.enable_x64(traced):
        post = jax.jit(lambda n: tbn.loopy_posterior(n, rows))(net) if traced else None
        post = post or tbn.loopy_posterior(net, rows)
        assert_close(post["C"], [[0.9, 0.1], [0.1, 0.9]], 1e-9)


@pytest.mark.slow
def test_tiny_numbers_are_not_zeros(either_way):
    net = chain(3, [[1, 1e-320], [1, 3e-320]])
    assert_close(tbn.loopy_posterior(net, {"X1": "1"})["X0"], [0.25, 0.75])
    rows = tbn.Evidence({"B": [1, 0]}, log_likelihoods={"A": [0, -2000]})
    post = tbn.loopy_posterior(disagreement(1.0), rows)
    assert_close(post["A"], [[0, 1], [1, 0]])
    graph = tbn.FactorGraph({"A": [1e300, 1e-300], ("A", "B"): [[1, 1], [1, 3]]})
    assert_close(tbn.loopy_posterior(graph, {"A": "1"})["B"], [0.25, 0.75])


@pytest.mark.slow
def test_a_masked_state_that_is_observed_anyway(tolerance):
    masked = tbn.Evidence({"B": 1}, log_likelihoods={"B": [0, -1e30]})
    for query in tbn.loopy_posterior, jax.jit(tbn.loopy_posterior):
        assert_close(query(base(), masked)["A"], np.array([0.14, 0.27]) / 0.41, tolerance)


@pytest.mark.slow
def test_a_loop_that_squares_its_messages_stays_finite():
    graph = tbn.FactorGraph(
        {**{pair: np.eye(2) for pair in nx.complete_graph("ABCD").edges}, "A": [1, 2]}
    )
    post = tbn.loopy_posterior(graph, tol=0, max_iter=3000)
    assert_close(post["D"], [0, 1])


def test_impossible_evidence(either_way):
    net, case = tbn.example("asia"), {"either": "no", "tub": "yes"}
    with pytest.raises(tbn.ImpossibleEvidence):
        tbn.loopy_posterior(net, case)
    post = tbn.loopy_posterior(net, pd.DataFrame([case, {}]), damping=0.5)
    assert post.possible.tolist() == post.converged.tolist() == [False, True]
    assert np.isnan(post["smoke"][0]).all() and "1 of them impossible" in repr(post)


@pytest.mark.parametrize(
    "bad", [{"damping": 1}, {"damping": -0.1}, {"tol": np.nan}, {"max_iter": 0}, {"max_iter": 2.5}]
)
def test_bad_options(bad):
    with pytest.raises(tbn.ModelError, match=next(iter(bad))):
        tbn.loopy_posterior(base(), **bad)


@pytest.mark.parametrize("seed", seeds(1, 3))
def test_traced_equals_concrete(seed, tolerance):
    random = np.random.default_rng(seed)
    net = random_network(random, nodes=7, zeros=0.1, gates=0.3)
    cases = random_cases(random, net, 70)
    rows = tbn.encode(net, cases)

    def run(net, rows):
        return tbn.loopy_posterior(net, rows, tol=0, max_iter=8, damping=0.2, messages=True)

    function = [run, lambda a, _: run(a, cases), jax.vmap(lambda _, b: run(net, b), (None, 0))]
    post, expected = jax.jit(function[seed % 3])(net, rows), run(net, rows)
    assert (post.possible == expected.possible).all()
    for name in net:
        assert_close(post[name], expected[name], tolerance)
        assert_close(post.pi(name), expected.pi(name), tolerance)


@pytest.mark.parametrize("seed", seeds(0, 1))
def test_gradients_against_finite_differences(seed, tolerance):
    random = np.random.default_rng(seed)
    net = random_network(random, nodes=6, zeros=0, gates=0.3)
    leaf = np.where(net.parameters < 0.01, 1e-4, net.parameters)
    rows = tbn.encode(net, tbn.sample(net, 3).iloc[:, :2])
    name = net.names[-1]
    soft = random.random((3, len(net[name].states))) + 0.1
    mix = random.normal(size=(3, sum(len(node.states) for node in net.nodes)))

    def loss(leaf, soft):
        post = tbn.loopy_posterior(with_leaf(net, leaf), tbn.Evidence(rows.codes, {name: soft}))
        parts = np.split(mix, np.cumsum([len(node.states) for node in net.nodes]), 1)
        return sum((post[v] * part).sum() for v, part in zip(net, parts, strict=False))

    gradients = jax.jit(jax.grad(loss, (0, 1)))(leaf, soft)
    steps = [random.normal(size=a.shape) * np.minimum(a, 0.1) * (a < 1) for a in (leaf, soft)]
    up, down = (loss(leaf + h * steps[0], soft + h * steps[1]) for h in (1e-4, -1e-4))
    slope = sum(np.vdot(g, step) for g, step in zip(gradients, steps, strict=True))
    assert_close(slope, (up - down) / 2e-4, max(tolerance, 1e-6))


@pytest.mark.slow
def test_gradients_on_a_polytree_are_exact_even_at_zeros(tolerance):
    net = chain(3, [[1, 0], [0.3, 0.7]])
    rows = tbn.encode(net, [{"X2": "1"}, {"X0": "0", "X2": "1"}, {"X2": "0"}])

    def gradient(query):
        return jax.jit(jax.grad(lambda n: jnp.nansum(query(n, rows)["X1"][:, 0])))(net).parameters

    found = gradient(tbn.loopy_posterior)
    assert np.isfinite(found).all()
    assert_close(found, gradient(tbn.posterior), tolerance)


@pytest.mark.slow
def test_second_derivatives_and_log_likelihoods(tolerance):
    net = star(2)

    def hessian(query):
        def belief(logs):
            return query(net, tbn.Evidence(log_likelihoods={"F0": logs}))["F1"][0]

        return jax.jit(jax.hessian(belief))(jnp.array([-900.0, -901.0]))

    assert_close(hessian(tbn.loopy_posterior), hessian(tbn.posterior), tolerance)


def test_what_cannot_be_raised_is_flagged():
    rows = tbn.Evidence({"B": np.array([1, 2, 0])}, {"A": np.array([[1, 1], [1, 1], [1, -1.0]])})
    post = jax.jit(tbn.loopy_posterior)(base(), rows)
    assert post.possible.tolist() == [True, False, False] and np.isnan(post["A"][1:]).all()


def test_concrete_arguments_keep_float64_inside_jit():
    seen = []
    jax.jit(lambda: seen.append(tbn.loopy_posterior(base(), {"B": "1"})["A"]))()
    assert_close(seen[0], np.array([0.14, 0.27]) / 0.41)


def test_new_rows_and_numbers_compile_nothing(compiles):
    tbn.loopy_posterior(grid(3), [{"G0_0": "1"}] * 3)
    assert not compiles
    tbn.loopy_posterior(grid(3), [{"G0_0": "1"}] * 5000)
    compiles.clear()
    tbn.loopy_posterior(grid(3, seed=1), [{"G1_1": "0", "G2_2": "1"}] * 500, damping=0.3, tol=1e-3)
    assert not compiles
