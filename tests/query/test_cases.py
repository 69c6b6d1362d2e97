"""Cases with known answers, many of them faults that users have met in other libraries."""

import math
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import tensorbn as tbn
from tests.oracle import assert_close, base, chain, enumerate_case, grid, star

ON, OFF = 27 / 41, 3 / 59


def copying():
    return tbn.Network(
        [
            tbn.Table("X", ["0", "1"], [0.5, 0.5]),
            tbn.Table("Y", ["0", "1"], np.eye(2), ["X"]),
            tbn.Table("Z", ["0", "1"], [0.4, 0.6]),
        ]
    )


def test_rows_keep_their_order_and_index_and_sizes_share_a_compile(compiles):
    net, n = base(), 100_001
    index = np.random.default_rng(0).permutation(n)
    frame = pd.DataFrame({"B": 1 - np.arange(n) % 2}, index=index)
    with tbn.running(lowering="cpu"):
        found = tbn.posterior(net, frame).to_frame()
    assert found.index.equals(frame.index)
    assert_close(found["A=1"], np.where(frame["B"], ON, OFF))
    before = len(compiles)
    for size in (2, 77, 1000, 4097, 70_000):
        assert_close(tbn.posterior(net, frame[:size]).to_frame(), found[:size])
    assert len(compiles) == before


@pytest.mark.parametrize("gap", [None, math.nan, pd.NA, ""])
def test_gaps(gap):
    for rows in ([{"B": "1"}, {"B": gap}, {"B": "0"}], pd.DataFrame({"B": ["1", gap, "0"]})):
        assert_close(tbn.posterior(base(), rows)["A"][:, 1], [ON, 0.3, OFF])
        assert_close(np.exp(tbn.log_likelihood(base(), rows)), [0.41, 1, 0.59])


def test_likelihoods_are_multiplied_in_and_leave_no_trace():
    net = base()
    for scale in (1, 10, 1e300, 1e-300):
        case = {"A": tbn.Likelihood([0.2 * scale, 0.8 * scale])}
        assert tbn.posterior(net, case)["B"][1] == approx(0.244 / 0.38, abs=1e-12)
        assert tbn.log_likelihood(net, case) == approx(math.log(0.38 * scale), rel=1e-12)
    assert tbn.posterior(net)["B"][1] == approx(0.41, abs=1e-15)


def test_a_set_of_states():
    net = tbn.Network([tbn.Table("A", ["a", "b", "c"], [0.5, 0.3, 0.2])])
    assert_close(tbn.posterior(net, {"A": {"b", "c"}})["A"], [0, 0.6, 0.4])
    assert_close(tbn.log_likelihood(net, {"A": {"b", "c"}}), math.log(0.5))


def test_700_children():
    net = base()
    net = net.replace(
        *(tbn.Table(f"B{i}", ["0", "1"], net["B"].table(), ["A"]) for i in range(699))
    )
    post = tbn.posterior(net, {"B": "1"})
    assert_close(post["A"][1], ON)
    assert_close([post[f"B{i}"][1] for i in range(699)], [0.2 + 0.7 * ON] * 699)


def test_impossible_evidence_in_a_part_that_the_target_does_not_need():
    with pytest.raises(tbn.ImpossibleEvidence, match='"X", "Y"'):
        tbn.posterior(copying(), {"X": 0, "Y": 1}, "Z")
    assert tbn.log_likelihood(copying(), {"X": 0, "Y": 1}) == -np.inf
    post = tbn.posterior(copying(), [{"X": 0, "Y": 1}, {"X": 1, "Y": 1}], "Z")
    assert post.possible.tolist() == [False, True]
    assert_close(post["Z"], [[np.nan, np.nan], [0.4, 0.6]])


@pytest.mark.parametrize(
    "evidence",
    [{"B": tbn.Likelihood([0, 0])}, tbn.Evidence(codes={"B": 0}, likelihoods={"B": [0, 1]})],
)
def test_soft_evidence_can_be_impossible_on_its_own(evidence):
    with pytest.raises(tbn.ImpossibleEvidence):
        tbn.posterior(base().replace(copying()["Z"]), evidence, "Z")


@pytest.mark.parametrize("rows", [1, 300])
def test_findings_for_and_against_do_not_underflow(rows):
    net = star(2001)
    codes = {f"F{i}": np.full(rows, int(i <= 1000)) for i in range(2001)}
    codes["F0"][1:] = -1
    evidence = tbn.Evidence(codes)
    assert_close(tbn.posterior(net, evidence, "C")["C"][:, 1], [0.9] + [0.5] * (rows - 1))
    expected = 1000 * math.log(0.09) + np.log([0.5] + [1] * (rows - 1))
    assert_close(tbn.log_likelihood(net, evidence), expected)


def test_a_prior_below_the_range_of_floats():
    net = chain(6, [[1, 0], [1 - 1e-100, 1e-100]])
    assert_close(tbn.log_likelihood(net, {"X5": 1}), math.log(0.5) - 500 * math.log(10))
    assert_close(tbn.posterior(net, {"X5": 1})["X0"], [0, 1])


@pytest.mark.parametrize("low", [-5000.0, -1e30])
def test_a_log_likelihood_below_the_range_of_floats(low):
    evidence = tbn.Evidence(codes={"X": 1}, log_likelihoods={"Y": [0, low]})
    assert_close(tbn.log_likelihood(copying(), evidence), low + math.log(0.5))
    assert_close(tbn.posterior(copying(), evidence)["Y"], [0, 1])


@pytest.mark.parametrize("low", [-1e12, -1e17, -1e30, -1e290])
def test_masks_that_every_explanation_crosses_leave_the_rest_as_it_is(low):
    net = base().replace(tbn.Table("C", [0, 1], np.eye(2), ["A"]))
    logs = {"A": [[0, low], [0, 0], [0, low]], "C": [[low, 0], [0, 0], [low / 2, 0]]}
    post = tbn.posterior(net, tbn.Evidence({"B": 1}, log_likelihoods=logs))
    assert_close(post["A"][:, 1], [27 / 41, 27 / 41, 0])


def test_asia():
    net = tbn.example("asia")
    assert tbn.posterior(net, {"dysp": "yes", "xray": "yes"})["lung"][0] == approx(
        0.6212527967, abs=1e-10
    )
    soft = {"dysp": "yes", "xray": tbn.Likelihood([0.8, 0.2])}
    assert tbn.log_likelihood(net, soft) == approx(-2.0433319504, abs=1e-10)


def test_no_rows():
    assert tbn.posterior(base(), [])["A"].shape == (0, 2)
    assert tbn.joint(base(), ["A", "B"], pd.DataFrame({"B": []})).shape == (0, 2, 2)
    assert tbn.log_likelihood(base(), []).shape == (0,)


def test_a_plan_does_not_outlive_its_zeros():
    net, rows = copying(), [{"Y": 1}] * 5000 + [{"X": 0}]
    for _ in range(3):
        assert_close(tbn.posterior(net, rows)["X"][0], [0, 1])
    noisy = net.replace(tbn.Table("Y", ["0", "1"], [[0.75, 0.25], [0.25, 0.75]], ["X"]))
    assert_close(tbn.posterior(noisy, rows)["X"][0], [0.25, 0.75])


def test_one_off_queries_compile_nothing(compiles):
    net = grid(5, seed=1)
    for name in net.names:
        tbn.posterior(net, {name: "1"})
    assert not compiles


def test_results_are_float64_whatever_the_callers_setting(compiles):
    net = grid(4, seed=2)
    frame = tbn.sample(net, 50_000)[["G3_3", "G0_2"]]
    [expected], _ = enumerate_case(net, frame.iloc[0].to_dict(), [["G1_1"]])
    found = []
    with tbn.running(lowering="cpu"):
        jax.jit(lambda x: found.append(tbn.posterior(net, frame)["G1_1"]) or x).lower(1.0)
    assert len(compiles) == 1
    assert found[0].dtype == np.float64
    assert_close(found[0][0], expected)
    assert not jax.config.jax_enable_x64


def test_threads():
    net = grid(4, seed=3)
    frame = tbn.sample(net, 20_000)

    def ask(task):
        rows = frame.iloc[: [1, 40, 20_000][task % 3], [task % 4, 15]]
        [expected], _ = enumerate_case(net, rows.iloc[-1].to_dict(), [["G2_2"]])
        assert_close(tbn.posterior(net, rows)["G2_2"][-1], expected)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(ask, range(24)))


def test_bad_questions():
    with pytest.raises(tbn.ModelError, match='Did you mean "lung"'):
        tbn.posterior(tbn.example("asia"), targets=["lnug"])
    with pytest.raises(KeyError, match="not a target"):
        tbn.posterior(base(), targets="A")["B"]
    with pytest.raises(tbn.ModelError, match="each once"):
        tbn.joint(base(), ["A", "A"])
    with pytest.raises(tbn.ModelError, match="Expected a Network or FactorGraph, not str"):
        tbn.posterior("asia")
    with pytest.raises(tbn.ModelError, match="positive number of bytes"):
        tbn.posterior(base(), memory="1GB")
