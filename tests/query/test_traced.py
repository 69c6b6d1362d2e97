"""Queries under the caller's transformations, against enumeration and finite differences."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import tensorbn as tbn
from tests.oracle import (
    assert_close,
    base,
    enumerate_case,
    fever,
    random_cases,
    random_network,
    seeds,
    some_names,
    star,
    with_leaf,
)


@pytest.mark.parametrize("seed", seeds(2, 12))
def test_values_against_enumeration(seed, tolerance):
    random = np.random.default_rng(seed)
    net = random_network(random, nodes=6, zeros=0.15, gates=0.4)
    cases, names = random_cases(random, net, 4), some_names(random, net)
    rows = tbn.encode(net, cases)
    # The model is traced, or the evidence, or both.
    function = [
        lambda a, b: tbn.posterior(a, b, names),
        lambda a, _: tbn.posterior(a, cases, names),
        lambda _, b: tbn.posterior(net, b, names),
    ][seed % 3]
    post = jax.jit(function)(net, rows)
    for row, case in enumerate(cases):
        expected, log = enumerate_case(net, case, list(zip(names)))
        assert post.possible[row] == (log > -np.inf)
        assert_close(np.hstack([post[name][row] for name in names]), np.hstack(expected), tolerance)


@pytest.mark.parametrize("seed", seeds(2, 12))
def test_gradients_against_finite_differences(seed, tolerance):
    random = np.random.default_rng(seed)
    net = random_network(random, nodes=5, zeros=0, gates=0.4)
    leaf = np.maximum(net.parameters, 0.002 / len(net.parameters))
    rows = tbn.encode(net, tbn.sample(net, 3, seed=seed).iloc[:, seed % 2 : 4])
    pair = net.names[3:]
    soft = [random.random((3, len(net[name].states))) + 0.1 for name in pair]

    def score(leaf, linear, logs):
        given = with_leaf(net, leaf), tbn.Evidence(rows.codes, {pair[0]: linear}, {pair[1]: logs})
        if seed % 2:
            return (tbn.joint(given[0], net.names[::4], given[1]) ** 2).sum()
        return (tbn.log_likelihood(*given) * np.arange(3)).sum()

    point = [leaf, *soft]
    gradient = jax.jit(jax.grad(score, (0, 1, 2)))(*point)
    for i, own in enumerate(point):
        direction = own * random.uniform(-1, 1, own.shape)
        moved = ([*point[:i], own + h * direction, *point[i + 1 :]] for h in (1e-6, -1e-6))
        slope = np.subtract(*(score(*arguments) for arguments in moved)) / 2e-6
        assert_close((gradient[i] * direction).sum(), slope, max(tolerance, 1e-7))


def by_hand(leaf):
    prior, rows = leaf[:2] / leaf[:2].sum(), leaf[2:].reshape(2, 2)
    joint = prior * (rows / rows.sum(1, keepdims=True))[:, 1]
    return jnp.log(joint.sum()) * joint[1] / joint.sum()


@pytest.mark.slow
@pytest.mark.parametrize("outer", [jax.jacfwd, jax.jacrev])
@pytest.mark.parametrize("inner", [jax.jacfwd, jax.jacrev])
def test_second_derivatives_in_every_mode(outer, inner):
    def ours(leaf):
        net = with_leaf(base(), leaf)
        return tbn.log_likelihood(net, {"B": 1}) * tbn.posterior(net, {"B": 1}, "A")["A"][1]

    leaf = jnp.asarray(base().parameters)
    assert_close(jax.jit(outer(inner(ours)))(leaf), jax.hessian(by_hand)(leaf), 1e-5)


def test_the_derivative_at_a_zero_entry():
    net = base().replace(
        tbn.Table("A", [0, 1], [0.5, 0.5]), tbn.Table("B", [0, 1], np.eye(2), ["A"])
    )
    slope = jax.grad(lambda n, w: tbn.log_likelihood(n, {"B": tbn.Likelihood(w)}), (0, 1))
    by_net, by_weights = slope(net, jnp.array([0.0, 1.0]))
    assert_close(by_net["B"].table()[0, 1], 1, 1e-6)
    assert_close(by_weights, [1, 1], 1e-6)


def test_the_derivative_by_a_log_likelihood(tolerance):
    def log(logs):
        return tbn.log_likelihood(
            tbn.example("asia"), tbn.Evidence({"dysp": 0}, {}, {"xray": logs})
        )

    value, slope = jax.value_and_grad(log)(jnp.log(jnp.array([0.8, 0.2])))
    assert_close([value, slope[0]], [-2.0433319504, 0.4362480620], max(tolerance, 1e-9))


def test_log_likelihoods_too_far_apart_for_floats():
    net = base().replace(tbn.Table("B", [0, 1], np.eye(2), ["A"]))
    ask = jax.jit(lambda logs: tbn.posterior(net, tbn.Evidence(log_likelihoods=logs))["A"])
    assert_close(ask({"A": np.array([0, -200.0]), "B": np.array([-200.0, 0])}), [0.7, 0.3], 1e-4)


def test_concrete_and_traced_weights_on_one_variable_multiply():
    def log(logs):
        return tbn.log_likelihood(base(), tbn.Evidence({}, {"A": [0.2, 0.8]}, {"A": logs}))

    assert_close(jax.jit(log)(np.array([0, -1.0])), np.log(0.14 + 0.24 / np.e), 1e-6)


def test_no_row_spoils_the_gradient_of_the_others():
    """Three favour a state that is ruled out, one is impossible, and one crosses a mask."""
    params, build = tbn.parameterize(tbn.Network([tbn.Table("A", range(3), [0.4, 0.6, 0])]))
    logs = np.array([[-200, -201, 0]] * 3 + [[-np.inf, -np.inf, 0], [-1e30, -1e30, 0]])
    logs[2] = -1e9, -np.inf, 0
    rows = tbn.Evidence(log_likelihoods={"A": logs})

    def total(params):
        each = tbn.log_likelihood(build(params), rows)
        return each.sum(), (each, tbn.posterior(build(params), rows)["A"])

    slope, (each, post) = jax.jit(jax.grad(total, has_aux=True))(params)
    first = 0.4 / (0.4 + 0.6 / np.e)
    assert_close(slope["logits"], (2 * first + 1 + 0.4 - 1.6) * np.array([1, -1]), 1e-4)
    assert_close(each[3:], [-np.inf, -1e30], 1e-6)
    assert_close(post[1:, 0], [first, 1, np.nan, 0.4], 1e-4)


def test_rows_with_bad_weights_can_be_left_out_of_a_gradient():
    linear, logs = np.ones((6, 2)), np.zeros((6, 2))
    linear[1:4, 0], logs[4:, 0] = [np.nan, np.inf, -1], [np.nan, np.inf]

    def total(net, rows):
        each = tbn.log_likelihood(net, rows)
        return jnp.nansum(each), each

    rows = tbn.Evidence({"B": 1}, {"A": linear}, {"A": logs})
    slope, each = jax.jit(jax.grad(total, has_aux=True))(base(), rows)
    assert_close(each, [np.log(0.41), *[np.nan] * 5], 1e-6)
    assert_close(slope["A"].table(), [0.2 / 0.41 - 1, 0.9 / 0.41 - 1], 1e-6)


@pytest.mark.slow
def test_second_derivatives_at_a_zero_entry():
    def ours(leaf):
        net = with_leaf(base(), leaf)
        return tbn.log_likelihood(net, {"B": 1}) * tbn.posterior(net, {"B": 1}, "A")["A"][1]

    leaf = jnp.array([0.7, 0.3, 1, 0, 0.1, 0.9])
    assert_close(jax.jit(jax.hessian(ours))(leaf), jax.hessian(by_hand)(leaf), 1e-5)


@pytest.mark.parametrize("children", [101, pytest.param(2001, marks=pytest.mark.slow)])
def test_many_findings(children, tolerance):
    net, half = star(children), children // 2
    case = {f"F{i}": int(i <= half) for i in range(children)}
    log, slope = jax.jit(jax.value_and_grad(lambda n: tbn.log_likelihood(n, case)))(net)
    assert_close(log, np.log(0.5) + half * np.log(0.09), tolerance)
    assert_close(slope["C"].table(), [-0.8, 0.8], tolerance)


def test_rare_findings_in_float32():
    net = fever(30, prior=1e-6, strength=1e-4, leak=0)
    post, log = jax.jit(
        lambda n: (tbn.posterior(n, {"E": "yes"}, "C3"), tbn.log_likelihood(n, {"E": "yes"}))
    )(net)
    assert_close([post["C3"][1], log], [1 / 30, np.log(3e-9)], 1e-4)


def test_vmap_over_cases_and_over_models():
    codes = tbn.Evidence({"B": np.array([1, -1, 0] * 70)})
    each = jax.jit(jax.vmap(lambda case: tbn.posterior(base(), case)))(codes)
    assert_close(each["A"][:, 1], [0.658537, 0.3, 0.050847] * 70, 1e-5)
    leaves = np.array([base().parameters, [0.5, 0.5, 0.8, 0.2, 0.1, 0.9]])
    logs = jax.vmap(lambda leaf: tbn.log_likelihood(with_leaf(base(), leaf), codes))(leaves)
    assert_close(np.exp(logs[:, -3:]), [[0.41, 1, 0.59], [0.55, 1, 0.45]], 1e-6)


def test_the_gradient_of_a_batch_of_several_chunks():
    codes = tbn.Evidence({"B": np.array([1, -1, 0] * 100)})
    slope = jax.jit(jax.grad(lambda n, e: tbn.log_likelihood(n, e).sum()))(base(), codes)
    assert_close(slope["A"].table()[1], 100 * (0.9 / 0.41 + 0.1 / 0.59 - 2), 1e-4)


def test_new_values_and_gaps_do_not_compile_again(compiles):
    rows = tbn.Evidence({"A": np.array([0, -1]), "B": np.array([1, 1])})
    score = tbn.compile(base(), rows, "A")
    assert isinstance(score(base(), rows)["A"], jax.Array)
    other = base().replace(tbn.Table("A", [0, 1], [0.5, 0.5]))
    before = len(compiles)
    post = score(other, tbn.Evidence({"A": np.array([-1, -1]), "B": np.array([-1, 7])}))
    assert len(compiles) == before
    assert_close(post["A"], [[0.5, 0.5], [np.nan, np.nan]], 1e-6)
    assert post.possible.tolist() == [True, False]


def test_a_factor_graph():
    graph = tbn.FactorGraph(
        {("A", "B"): [[2e20, 1e20], [1e20, 2e20]], "A": [1e30, 3e30]}, {"C": ["x", "z"]}
    )
    log, slope = jax.value_and_grad(lambda g: tbn.log_likelihood(g, {"B": 1}))(graph)
    assert_close(log, np.log(14e50), 1e-6)
    assert_close(slope.parameters * graph.parameters, np.array([0, 1, 0, 6, 1, 6]) / 7, 1e-5)


def test_what_cannot_be_traced_says_so():
    with pytest.raises(tbn.ModelError, match="Only posterior"):
        jax.jit(tbn.mpe)(base())
    with pytest.raises(tbn.EvidenceError, match="one dict or as Evidence"):
        jax.grad(lambda w: tbn.log_likelihood(base(), [{"A": tbn.Likelihood(w)}]))(np.ones(2))


@pytest.mark.slow
def test_a_neural_network_learns_digits_from_their_sum():
    random = np.random.default_rng(0)
    digits = random.integers(3, size=(2, 512))
    images = np.eye(3)[digits] @ random.normal(size=(3, 8)) + 0.1 * random.normal(size=(2, 512, 8))
    sums = np.eye(5)[np.add.outer(range(3), range(3))]
    roots = [tbn.Table(name, range(3), np.ones(3) / 3) for name in "AB"]
    net = tbn.Network([*roots, tbn.Table("Sum", range(5), sums, ["A", "B"])])

    def loss(weights):
        logs = dict(zip("AB", jax.nn.log_softmax(images @ weights), strict=True))
        return -tbn.log_likelihood(net, tbn.Evidence({"Sum": digits.sum(0)}, {}, logs)).mean()

    optimizer, weights = optax.adam(0.1), jnp.zeros((8, 3))
    state, slope = optimizer.init(weights), jax.jit(jax.grad(loss))
    for _ in range(100):
        updates, state = optimizer.update(slope(weights), state)
        weights = optax.apply_updates(weights, updates)
    assert ((images @ weights).argmax(-1) == digits).mean() > 0.99
