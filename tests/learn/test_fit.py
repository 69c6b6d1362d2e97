"""Fitting, against enumeration, counting and published likelihoods."""

import itertools

import numpy as np
import optax
import pandas as pd
import pytest

import tensorbn as tbn
from tests.oracle import assert_close, base, full_joint, random_network, seeds

METHODS = ["em", "gradient"]


def with_gaps(frame, share, seed=0):
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < share)


def redrawn(net, seed=0):
    """Other numbers, with the same zeros."""
    params, build = tbn.parameterize(net)
    return build({"logits": np.random.default_rng(seed).normal(size=params["logits"].shape)})


def latent(uniform=False):
    rows = [[0.5, 0.5]] * 2 if uniform else base()["B"].table()
    root = tbn.Table("A", [0, 1], [0.5, 0.5] if uniform else [0.7, 0.3])
    return tbn.Network([root, *(tbn.Table(name, [0, 1], rows, ["A"]) for name in "XYZ")])


def patterns():
    frame = pd.DataFrame(itertools.product([0, 1], repeat=3), columns=list("XYZ"))
    return frame.assign(chance=np.exp(tbn.log_likelihood(latent(), frame)))


@pytest.mark.parametrize("seed", seeds(2, 8))
def test_an_iteration_of_em_against_enumeration(seed):
    random = np.random.default_rng(seed)
    net = random_network(random, nodes=5, zeros=0.2)
    frame = with_gaps(tbn.sample(net, 30, seed=seed), 0.3, seed)
    cases = [row.dropna().to_dict() for _, row in frame.iterrows()]
    weights = random.random(30)
    joints = [full_joint(net, case) for case in cases]
    expected = sum(w * joint / joint.sum() for w, joint in zip(weights, joints, strict=True))
    prior = {node.name: 0.5 * (node.table() > 0) for node in net.nodes}
    result = tbn.fit(net, frame, weights=weights, prior=prior, max_iter=1)
    for node in net.nodes:
        axes = [net.names.index(name) for name in (*node.parents, node.name)]
        counts = np.einsum(expected, range(len(net)), axes) + prior[node.name]
        assert_close(result.network[node.name].table(), counts / counts.sum(-1, keepdims=True))
    assert_close(result.history, [tbn.log_likelihood(result.network, frame) @ weights], 1e-9)


def test_a_probability_that_only_rounds_to_one_is_fitted():
    start = base().replace(tbn.Table("B", [0, 1], [[1, 1e-20], [0.1, 0.9]], ["A"]))
    frame = with_gaps(tbn.sample(base(), 200), 0.5)
    result = tbn.fit(start, frame, max_iter=5)
    assert_close(result.log_likelihood, tbn.log_likelihood(result.network, frame).sum())


@pytest.mark.parametrize("seed", seeds(1, 6))
@pytest.mark.parametrize("method", METHODS)
def test_the_objective_never_falls_and_a_seed_repeats(seed, method):
    net = random_network(np.random.default_rng(seed), nodes=6, zeros=0.15, gates=0.5)
    frame = with_gaps(tbn.sample(net, 200, seed=seed), 0.2).iloc[:, 1:]
    first, again = (
        tbn.fit(redrawn(net), frame, method, restarts=2, max_iter=80, seed=3) for _ in range(2)
    )
    assert (np.diff(first.history) > -1e-9).all()
    assert first.log_likelihood > tbn.log_likelihood(net, frame).sum()
    assert_close(first.log_likelihood, tbn.log_likelihood(first.network, frame).sum(), 1e-9)
    assert first.network == again.network
    assert first.network.structure == net.structure
    assert (first.network.parameters[net.parameters == 0] == 0).all()


@pytest.mark.parametrize("method", METHODS)
def test_a_hidden_class_from_uniform_tables(method):
    result = tbn.fit(latent(uniform=True), patterns(), method, weights="chance", tol=1e-14)
    order = np.argsort(result.network["X"].table()[:, 1])
    assert result.converged
    assert_close(result.network["A"].table()[order], [0.7, 0.3], 1e-5)
    assert_close(result.network["Z"].table()[order, 1], [0.2, 0.9], 1e-5)


def test_complete_rows_are_counted(compiles):
    rows = pd.DataFrame({"A": [0, 0, 0], "B": [1, 1, 0]})
    result = tbn.fit(base(), rows)
    assert not compiles
    assert (result.converged, result.iterations, result.free_parameters) == (True, 1, 3)
    assert_close(result.network["B"].table(), [[1 / 3, 2 / 3], [0.1, 0.9]])
    assert_close(result.bic, -2 * np.log(4 / 27) + 3 * np.log(3))
    smoothed = tbn.fit(base(), rows, prior={"A": [1, 2], "B": 1}).network
    assert_close(smoothed.parameters, [4 / 6, 2 / 6, 0.4, 0.6, 0.5, 0.5])


def test_frozen_and_tied_nodes():
    rows = tbn.sample(latent(), 500, seed=1)
    start = latent(uniform=True)
    net = tbn.fit(start, rows, frozen="A", tied=[["X", "Y"]]).network
    pooled = pd.concat([rows.groupby("A", observed=True)[name].value_counts() for name in "XY"])
    counts = pooled.groupby(level=[0, 1], observed=True).sum().to_numpy().reshape(2, 2)
    assert_close(net["A"].table(), [0.5, 0.5])
    for name in "XY":
        assert_close(net[name].table(), counts / counts.sum(1, keepdims=True))


def test_soft_evidence_and_an_optimizer_of_the_callers():
    cases = [{"B": tbn.Likelihood([0.2, 0.8])}, {"A": 0, "B": 0}, {"A": 1}, {"B": {0, 1}}]
    options = {"prior": 1, "max_iter": 600}
    by_adam = tbn.fit(base(), cases, "gradient", optimizer=optax.adam(0.05), **options)
    assert_close(
        by_adam.network.parameters, tbn.fit(base(), cases, **options).network.parameters, 1e-4
    )


def test_the_squared_error_finds_the_conditional():
    rows = pd.DataFrame({"A": [0, 1, 0, 1, None], "B": [0, 0, 1, 1, 1], "n": [3, 1, 1, 1, 5]})
    result = tbn.fit(base(), rows, "gradient", loss="squared", target="A", weights="n")
    assert_close(tbn.posterior(result.network, [{"B": 0}, {"B": 1}])["A"][:, 1], [0.25, 0.5], 1e-4)
    assert_close(result.history[-1], 2.5, 1e-8)
    assert_close(result.log_likelihood, tbn.log_likelihood(result.network, rows) @ rows.n)


def test_impossible_rows_are_named():
    net = base().replace(tbn.Table("B", [0, 1], np.eye(2), ["A"]))
    rows = pd.DataFrame({"A": [0, 0, 1, 1], "B": [0, 1, 0, 0]}, index=list("wxyz"))
    with pytest.raises(tbn.ImpossibleEvidence, match=r"rows 1 \(index x\), 3 \(index z\), and"):
        tbn.fit(net, rows, weights=[1, 1, 0, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "EM"}, "method="),
        ({"loss": "squared"}, "go together"),
        ({"loss": "squared", "target": "A"}, "need method"),
        ({"restarts": 0}, "restarts="),
        ({"restarts": 10**12}, "would take"),
        ({"tol": -1}, "tol="),
        ({"prior": -1}, "not negative"),
        ({"prior": {"B": [1, 2, 3]}}, r"shape \(2, 2\)"),
        ({"weights": [0]}, "nothing to fit"),
        ({"weights": "count"}, "not a column"),
        ({"method": "gradient", "loss": "squared", "target": "A"}, 'value for "A"'),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(tbn.TensorBNError, match=message):
        tbn.fit(base(), [{"B": 1}], **options)


@pytest.mark.parametrize("method", ["em", pytest.param("gradient", marks=pytest.mark.slow)])
def test_a_checkpoint_resumes_to_the_same_result(method, tmp_path):
    def run(**options):
        start = latent(uniform=True)
        return tbn.fit(start, patterns(), method, weights="chance", restarts=2, **options)

    run(max_iter=7, checkpoint=tmp_path / "fit")
    resumed, whole = run(max_iter=90, checkpoint=tmp_path / "fit"), run(max_iter=90)
    assert resumed.network == whole.network
    assert resumed.history.tolist() == whole.history.tolist()
    with pytest.raises(tbn.FormatError, match="other options"):
        run(prior=1, checkpoint=tmp_path / "fit")
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(tbn.FormatError, match="not a checkpoint"):
        run(checkpoint=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("name", "classes", "complete", "expected"),
    [
        ("carcinoma", 2, False, -317.2568),
        ("carcinoma", 3, False, -293.705),
        ("carcinoma", 4, False, -289.2858),
        ("election", 3, True, -16714.6591),
        ("election", 3, False, -21311.53567),
    ],
)
def test_published_latent_classes(data, method, name, classes, complete, expected):
    rows = pd.read_csv(data / "tables" / f"{name}.csv").iloc[:, :12]
    rows = rows.dropna() if complete else rows
    net = tbn.Network.from_data(rows, [("Class", c) for c in rows], {"Class": classes})
    result = tbn.fit(net, rows, method, restarts=20)
    assert abs(result.log_likelihood - expected) < 1e-4
    if len(rows) == 1785:
        assert (result.free_parameters, round(result.bic, 2)) == (110, 43446.66)


@pytest.mark.slow
def test_a_noisy_or_with_hidden_causes_is_recovered():
    strengths = np.random.default_rng(0).uniform(0.1, 0.9, 50)
    causes, hidden = [f"C{i}" for i in range(50)], [f"C{i}" for i in range(5)]
    known = [tbn.Table(name, [0, 1], [0.96, 0.04]) for name in causes]
    known += [tbn.Table(f"T{c}", [0, 1], [[0.98, 0.02], [0.1, 0.9]], [c]) for c in hidden]

    def network(values, leak):
        gate = tbn.NoisyOr("E", [0, 1], dict(zip(causes, values, strict=True)), leak)
        return tbn.Network([*known, gate])

    rows = tbn.sample(network(strengths, 0.02), 60_000).drop(columns=hidden)
    frozen = [node.name for node in known]
    gate = tbn.fit(network([0.5] * 50, 0.2), rows, frozen=frozen, tol=1e-8).network["E"]
    assert isinstance(gate, tbn.NoisyOr)
    assert_close(gate.parameters, [*strengths, 0.02], 0.07)
