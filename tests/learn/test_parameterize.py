import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given, settings

import tensorbn as tbn
from tensorbn.learn.parameters.pooling import pooling_of
from tests.oracle import assert_close, base, chain, generators, random_network, star

BINARY = ["0", "1"]


def gates():
    levels = [[1, 0, 0], [0.2, 0.5, 0.3]]
    return tbn.Network(
        [
            tbn.Table("A", BINARY, [0.7, 0.3]),
            tbn.Table("B", ["x", "y", "z"], [0.5, 0, 0.5]),
            tbn.NoisyOr("Or", BINARY, {"A": 0.8, "B": [0, 0.3, 1]}, leak=0.01),
            tbn.NoisyMax("Max", range(3), {"A": levels}, leak=[0.9, 0.1, 0]),
            tbn.NoisyAnd("And", BINARY, {"A": 0.4}),
            tbn.Gate("Sum", range(3), {"A": levels}, lambda a, b: min(a + b, 2)),
        ]
    )


def diagram():
    treat = tbn.Decision("Treat", BINARY, ["B"])
    utilities = [tbn.Utility("Cost", [0, -100], ["Treat"]), tbn.Utility("Gain", [5, 0], ["A"])]
    return tbn.InfluenceDiagram([*base().nodes, treat, *utilities])


def moved(params, scale=1.0):
    random = np.random.default_rng(0)
    return {key: a + scale * random.normal(size=a.shape) for key, a in params.items()}


@settings(max_examples=40)
@given(generators)
def test_rows_come_back_and_stay_distributions(random):
    net = random_network(random)
    frozen = net.names[: random.integers(3)]
    params, build = tbn.parameterize(net, frozen)
    assert np.isfinite(params["logits"]).all()
    same, other = build(params), build(moved(params)).checked()
    for node in net.nodes:
        table = node.table()
        fixed = ((table > 0).sum(-1, keepdims=True) == 1) | (node.name in frozen)
        expected = table if node.name in frozen else table / table.sum(-1, keepdims=True)
        assert_close(same[node.name].table(), expected)
        assert np.array_equal(other[node.name].table() == expected, fixed | (table == 0))


def test_gates_keep_their_own_parameters():
    net = gates()
    params, build = tbn.parameterize(net)
    assert params["logits"].shape == (2 + 2 + 3 + 5 + 2 + 3,)
    assert build(params).structure == net.structure
    assert_close(build(params).parameters, net.parameters)
    certain = np.isin(net.parameters, [0, 1])
    assert np.array_equal(build(moved(params)).checked().parameters == net.parameters, certain)


@pytest.mark.parametrize(("x64", "tolerance"), [(False, 1e-6), (True, 1e-14)])
@pytest.mark.parametrize("model", [gates(), diagram()])
def test_traced_values_and_derivatives(model, x64, tolerance):
    params, build = tbn.parameterize(model)
    weights = np.random.default_rng(1).random(len(model.parameters))
    step = {key: a - params[key] for key, a in moved(params).items()}
    ahead, behind = (build(moved(params, h)).parameters @ weights for h in (1e-5, -1e-5))
    with jax.enable_x64(x64):
        traced = jax.jit(build)
        gradient = jax.jit(jax.grad(lambda p: build(p).parameters @ weights))
        for scale in (0, 1, 1e4):
            point = moved(params, scale)
            assert traced(point).parameters.dtype == (np.float64 if x64 else np.float32)
            assert_close(traced(point).parameters, build(point).parameters, tolerance)
            assert np.isfinite(gradient(point)["logits"]).all()
        slope = sum(np.asarray(a) @ step[key] for key, a in gradient(params).items())
    assert_close(slope, (ahead - behind) / 2e-5, max(tolerance, 1e-8))


def test_utilities_pass_through():
    params, build = tbn.parameterize(diagram(), frozen="Gain")
    assert params["utilities"].tolist() == [0, -100]
    built = build({**params, "utilities": np.array([3, -7])})
    assert isinstance(built, tbn.InfluenceDiagram)
    assert (built["Cost"].table().tolist(), built["Gain"].table().tolist()) == ([3, -7], [5, 0])
    assert list(tbn.parameterize(diagram(), frozen=["Gain", "Cost"])[0]) == ["logits"]


def test_tied_nodes_start_from_their_mean_and_move_together():
    net = star(4).replace(tbn.Table("F2", BINARY, [[0.6, 0.4], [0.4, 0.6]], ["C"]))
    params, build = tbn.parameterize(net, tied=[["F2", "F1"], ["F0", "F1"]])
    assert params["logits"].shape == (2 + 4 + 4,)
    assert_close(build(params)["F0"].table(), [[0.8, 0.2], [0.2, 0.8]])
    tables = [node.table().tolist() for node in build(moved(params)).nodes[1:]]
    assert tables[0] == tables[1] == tables[2] != tables[3]


def test_a_model_with_nothing_free_comes_back():
    params, build = tbn.parameterize(base(), frozen=["A", "B"])
    assert build(params) == base()
    assert_close(jax.jit(build)(params).parameters, base().parameters, 1e-7)


def test_the_trace_does_not_grow_with_the_model():
    def operations(net):
        params, build = tbn.parameterize(net, net.names[:2], [net.names[2::2]])
        return len(jax.make_jaxpr(build)(params).eqns)

    assert operations(chain(1000)) == operations(chain(10))


def test_optax_finds_a_strength():
    params, build = tbn.parameterize(gates())
    optimizer = optax.adam(0.1)

    def loss(params):
        return jnp.square(build(params)["Or"].causes["A"][1, 1] - 0.25)

    def step(_, carry):
        updates, state = optimizer.update(jax.grad(loss)(carry[0]), carry[1])
        return optax.apply_updates(carry[0], updates), state

    found, _ = jax.lax.fori_loop(0, 300, step, (params, optimizer.init(params)))
    assert_close(build(found).checked()["Or"].parameters, [0.25, 0, 0.3, 1, 0.01], 1e-5)


@pytest.mark.parametrize(("xp", "tolerance"), [(np, 1e-12), (jnp, 1e-6)])
def test_counts_become_parameters(xp, tolerance):
    ors = [tbn.NoisyOr(name, BINARY, {"A": 0.5}) for name in "XY"]
    pooling = pooling_of(tbn.Network([base()["A"], *ors]), ["A"], [["X", "Y"]])
    counts = xp.array([5.0, 5, *[9, 0, 1, 2, 9, 0], *[9, 0, 1, 4, 9, 0]])
    found = pooling.parameters(pooling.normalize(pooling.pool(counts)))
    assert_close(found, [0.7, 0.3, 0.75, 0, 0.75, 0], tolerance)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frozen": ["Summ"]}, 'Did you mean "Sum"'),
        ({"tied": ["A", "B"]}, "groups of names"),
        ({"tied": [["A", "B"]]}, r"shapes are \(2,\) and \(3,\)"),
        ({"tied": [["Max", "Sum"]]}, "a NoisyMax and the other a Gate"),
        ({"tied": [["A", "Sure"]]}, "zeros stay zero"),
        ({"tied": [["A", "Turned"]]}, "different orders"),
        ({"tied": [["A", "Sure"]], "frozen": ["A"]}, "only one is frozen"),
    ],
)
def test_bad_options_are_explained(options, message):
    extra = tbn.Table("Sure", BINARY, [0, 1]), tbn.Table("Turned", BINARY[::-1], [0.3, 0.7])
    with pytest.raises(tbn.ModelError, match=message):
        tbn.parameterize(gates().replace(*extra), **options)


def test_bad_arguments_are_explained():
    with pytest.raises(tbn.ModelError, match=r"\(6,\).*got.*\(5,\)"):
        tbn.parameterize(base())[1]({"logits": np.zeros(5)})
    with pytest.raises(tbn.ModelError, match="concrete"):
        jax.jit(tbn.parameterize)(base())
