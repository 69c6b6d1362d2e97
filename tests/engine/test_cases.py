"""Inputs at the edges of the engine, each with its right result."""

import math
import os
import pkgutil
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import tensorbn as tbn
from benchmarks import qmr, workload
from tensorbn.runtime import machine
from tests.engine import programs
from tests.engine.programs import results_of, tangled_findings
from tests.oracle import assert_close, assert_drawn_from, base, fever, grid, traced_peak, with_leaf
from tests.routes import ON_NUMPY, by_diagnosis, forgetting, on_backend

BINARY = ["no", "yes"]
FAIR = tbn.Table("A", BINARY, [0.5, 0.5])
BACKENDS = [*ON_NUMPY, *(pytest.param(name, marks=pytest.mark.slow) for name in ("cpu", "gpu"))]


def seen_with(*chances):
    """Fair A, and X, which is yes with these chances by A."""
    return [FAIR, tbn.Table("X", BINARY, [[1 - p, p] for p in chances], ["A"])]


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_top_of_a_fault_tree_does_not_cancel(backend):
    parts = [(a, b) for a in range(5) for b in range(a, 5)]
    nodes = [tbn.Table(f"P{a}{b}", BINARY, [1 - 1e-6, 1e-6]) for a, b in parts]
    for train in range(5):
        nodes.append(tbn.Or(f"T{train}", BINARY, [f"P{a}{b}" for a, b in parts if train in (a, b)]))
    net = tbn.Network([*nodes, tbn.And("Top", BINARY, [f"T{train}" for train in range(5)])])
    # By inclusion and exclusion over the k trains that work, which have 5k - k(k - 1)/2 parts.
    works = 1 - Fraction(1, 10**6)
    exact = sum((-1) ** k * math.comb(5, k) * works ** (5 * k - math.comb(k, 2)) for k in range(6))
    assert float(exact) == approx(4.49999e-17, rel=1e-5, abs=0)
    with on_backend(backend):
        assert tbn.posterior(net, targets="Top")["Top"][1] == approx(float(exact), rel=1e-6, abs=0)


@pytest.mark.slow
def test_seven_threads_with_cutsets(data):
    results = results_of(programs.threads_with_cutsets, data / "bnlearn/alarm.bif")
    assert len(results) == 56
    for found, expected in results:
        assert_close(found, expected)


@pytest.mark.slow
def test_seeded_draws_do_not_depend_on_earlier_calls():
    random, nodes = np.random.default_rng(0), grid(9).nodes
    net = tbn.Network(node for node in nodes if int(node.name[-1]) < 3)
    case = {name: tbn.Likelihood(random.random(2)) for name in net.names}
    with forgetting():
        first = tbn.sample(net, 5, case, seed=0)
        assert [n for n in range(400) if not tbn.sample(net, 5, case, seed=0).equals(first)] == []


@pytest.mark.slow
def test_the_plan_for_cases_of_qmr_is_diagnosis():
    numbers = qmr.generate()
    cases = [case.labelled() for case in qmr.draw_cases(numbers, 20, caused=True)]
    plan = tbn.plan(qmr.network_of(numbers), cases, qmr.DISEASES)
    assert (plan.route, plan.cliques) == ("two-layer diagnosis", ())
    assert plan.seconds < 10


def test_a_plan_after_a_prior_is_replaced():
    net, case = fever(6), {"E": "yes"}
    tbn.posterior(net, case)
    plan = tbn.plan(net.replace(tbn.Table("C0", BINARY, [0.4, 0.6])), case)
    assert {name for clique in plan.cliques for name in clique.variables} >= {"C0", "C5"}
    assert "clique 0" in plan.describe()


def test_a_time_limit_has_one_verdict_cold_and_warm():
    net = grid(5)
    rows = tbn.Evidence(workload.scattered_rows(net, 64))

    def answered(seconds):
        try:
            with tbn.limits(seconds=seconds):
                return bool(tbn.posterior(net, rows))
        except tbn.TooExpensive:
            return False

    limits, cold = np.geomspace(1e-6, 1, 13), []
    for seconds in limits:
        with forgetting():
            cold.append(answered(seconds))
    assert cold == sorted(cold) and not cold[0] and cold[-1]
    with forgetting():
        for _ in range(10):
            tbn.posterior(net, rows)
        assert [answered(seconds) for seconds in limits] == cold


MASKS = pytest.mark.parametrize("low", [-1e9, -1e30, np.finfo(float).min])
MASKED = np.array([0, 0.03, 0.56]) / 0.59


def masked(low, gates=0):
    """The one state that the mask spares has no prior. Other findings have causes of their own."""
    nodes = [tbn.Table("A", ["a", "b", "c"], [0, 0.3, 0.7])]
    nodes.append(tbn.NoisyOr("X", BINARY, {"A": [0, 0.1, 0.8]}))
    for i in range(gates):
        nodes += [
            tbn.Table(f"D{i}", BINARY, [0.5, 0.5]),
            tbn.NoisyOr(f"F{i}", BINARY, {f"D{i}": 1}),
        ]
    codes = dict.fromkeys(["X", *(f"F{i}" for i in range(gates))], 1)
    return tbn.Network(nodes), tbn.Evidence(codes, log_likelihoods={"A": [0, low, low]})


@MASKS
@pytest.mark.parametrize("backend", ON_NUMPY)
@pytest.mark.parametrize("cutset", [None, "A"])
def test_a_mask_that_every_explanation_crosses(low, backend, cutset):
    net, case = masked(low)
    with on_backend(backend):
        assert_close(tbn.posterior(net, case, cutset=cutset)["A"], MASKED, 1e-9)
        assert_close(tbn.joint(net, ["X", "A"], case, cutset=cutset)[1], MASKED, 1e-9)
        assert tbn.log_likelihood(net, case, cutset=cutset) == approx(low + math.log(0.59), 1e-9)
        assert tbn.mpe(net, case, cutset=cutset)["A"] == "c"
        assert_drawn_from(tbn.sample(net, 20_000, case, cutset=cutset)[["A"]], MASKED)


@MASKS
def test_a_mask_in_diagnosis_and_in_loopy_propagation(low):
    net, case = masked(low, gates=12)
    with by_diagnosis():
        assert_close(tbn.posterior(net, case, "A")["A"], MASKED, 1e-9)
    assert_close(tbn.loopy_posterior(net, case)["A"], MASKED, 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("cutset", [None, "A"])
def test_a_mask_under_jit(cutset, tolerance):
    query = jax.jit(lambda net, case: tbn.posterior(net, case, cutset=cutset)["A"])
    for low in -1e9, -1e30, float(jnp.finfo(jnp.zeros(()).dtype).min):
        assert_close(query(*masked(low)), MASKED, max(tolerance, 1e-9))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_gate_that_is_off_below_the_range_of_floats(backend):
    causes = {"A": [[1e-170, 1], [3e-170, 1]], "C": [[1e-170, 1]] * 2}
    net = tbn.Network([FAIR, tbn.Table("C", BINARY, [0.5, 0.5]), tbn.NoisyMax("G", BINARY, causes)])
    with on_backend(backend):
        found = tbn.posterior(net, [{"G": "no"}, {"G": "yes"}])["A"]
    assert_close(found, [[0.25, 0.75], [0.5, 0.5]])


@pytest.mark.parametrize("backend", BACKENDS)
def test_potentials_at_both_ends_of_the_range(backend):
    values = np.exp([400, -400])
    graph = tbn.FactorGraph(
        [tbn.Potential("f", values, ["A"]), tbn.Potential("g", values[::-1], ["A"])]
    )
    with on_backend(backend):
        assert_close(tbn.log_likelihood(graph), math.log(2))
        assert_close(tbn.posterior(graph)["A"], [0.5, 0.5])


@pytest.mark.slow
def test_a_potential_against_soft_evidence_in_float32():
    graph = tbn.FactorGraph({"A": np.exp([45, -45])})
    case = tbn.Evidence(log_likelihoods={"A": np.array([-100.0, 0])})
    found, log = jax.jit(lambda *a: (tbn.posterior(*a)["A"], tbn.log_likelihood(*a)))(graph, case)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, np.array([math.exp(-10), 1]) / (1 + math.exp(-10)), 1e-4)
    assert log == approx(-45, abs=1e-3)


@pytest.mark.slow
def test_subnormal_entries_under_jit():
    net, case = tbn.Network(seen_with(1e-310, 3e-310)), tbn.Evidence({"X": 1})
    with jax.enable_x64(True):
        found, log = jax.jit(lambda *a: (tbn.posterior(*a)["A"], tbn.log_likelihood(*a)))(net, case)
    assert_close(found, [0.25, 0.75], 1e-9)
    assert_close(log, math.log(2e-310), 1e-9)


@pytest.mark.parametrize("backend", BACKENDS)
def test_subnormal_entries_in_a_fit(backend):
    net = tbn.Network(seen_with(1e-310, 3e-310))
    with on_backend(backend):
        fit = tbn.fit(net, pd.DataFrame({"X": ["yes"]}), frozen="X", max_iter=1)
    assert_close(fit.network["A"].table(), [0.25, 0.75], 1e-9)
    assert_close(fit.log_likelihood, math.log(2.5e-310), 1e-9)


def test_tiny_utilities_under_rare_evidence():
    payoff = tbn.Utility("U", [[0, 0], [-1e-100, 1e-100]], ["D", "A"])
    nodes = [*seen_with(1e-240, 3e-240), tbn.Decision("D", ["wait", "act"]), payoff]
    solution = tbn.solve(tbn.InfluenceDiagram(nodes), {"X": "yes"})
    assert solution.policies["D"].choose() == "act"
    assert solution.expected_utility == approx(5e-101, rel=1e-9, abs=0)


@pytest.mark.parametrize("field", ["likelihoods", "log_likelihoods"])
def test_a_solution_keeps_its_own_copy_of_the_evidence(field):
    payoff = tbn.Utility("U", [[-9, -9], [1, 2]], ["D", "A"])
    diagram = tbn.InfluenceDiagram([FAIR, tbn.Decision("D", ["wait", "act"]), payoff])
    weights = np.array([[0.2, 0.8]]) if field == "likelihoods" else np.log([[0.2, 0.8]])
    solution = tbn.solve(diagram, tbn.Evidence(**{field: {"A": weights}}))
    weights[:] = weights[:, ::-1].copy()
    assert solution.risk_profile().to_dict() == approx({1: 0.2, 2: 0.8})
    assert_close(solution.policies["D"].expected_utilities, [[-9, 1.8]])


@pytest.mark.slow
def test_a_traced_table_that_is_no_distribution_gives_nan():
    @jax.jit
    def query(table):
        net = base().replace(tbn.Table("B", ["0", "1"], table, ["A"]))
        return tbn.log_likelihood(net, {"B": "1"}), tbn.posterior(net, {"B": "1"})["A"]

    for row in [0, 0], [np.inf, 1], [1, np.inf]:
        log, found = query(jnp.array([row, [0.1, 0.9]]))
        assert np.isnan(log) and np.isnan(found).all(), row


@pytest.mark.parametrize("case", [{}, {"E": "no"}, {"E": "yes"}])
def test_a_gate_with_seventy_parents_of_one_state(case):
    roots = [tbn.Table(f"C{i}", ["on"], [1]) for i in range(70)]
    net = tbn.Network([*roots, tbn.NoisyMax("E", BINARY, {r.name: [[0.99, 0.01]] for r in roots})])
    prior = {"no": 0.99**70, "yes": 1 - 0.99**70}
    expected = [case["E"] == state for state in BINARY] if case else [*prior.values()]
    assert_close(tbn.posterior(net, case)["E"], np.array(expected, float))
    assert_close(tbn.log_likelihood(net, case), math.log(prior[case["E"]]) if case else 0)
    assert tbn.mpe(net, case)["E"] == case.get("E", "yes")
    assert (tbn.sample(net, 3, case)["C69"] == "on").all()


def test_diagnosis_keeps_to_the_time_limit():
    net, case = tangled_findings(17)
    with tbn.limits(seconds=0.05), pytest.raises(tbn.TooExpensive, match="would take"):
        tbn.posterior(net, case)


@pytest.mark.slow
def test_diagnosis_stops_soon_after_an_interrupt():
    route, seconds = results_of(programs.interrupted_diagnosis)
    assert route == "two-layer diagnosis"
    assert seconds < 2


@pytest.mark.slow
def test_a_jitted_gradient_keeps_to_its_memory(data):
    growth, finite = results_of(programs.jitted_gradient, data / "bnlearn/water.bif", 512, 850e6)
    assert finite
    assert growth < 850e6


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork")
def test_a_forked_child_answers_or_names_spawn():
    expected, single, *batches = results_of(programs.queries_in_a_fork)
    assert_close(single, expected)
    for found in batches:
        assert "spawn" in found if isinstance(found, str) else found == approx(expected)


@pytest.mark.slow
def test_the_default_memory_follows_ulimit():
    default, found = results_of(programs.within_an_address_space, 2**30)
    assert default <= 2**29
    assert_close(found, [1, 0, 0, 0, 0])


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Gives this process a made-up control group, on a machine with 64 cores."""

    def enter(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        forget()

    def forget():
        for value in vars(machine).values():
            getattr(value, "cache_clear", lambda: None)()

    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    with forgetting():
        yield enter
    forget()


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": 2**29}),
        ("0::/pod/box", {"pod/memory.max": 2**29, "pod/box/memory.max": "max"}),
        ("0::/pod/box", {"pod/memory.max": 2**30, "pod/box/memory.max": 2**29}),
        ("5:memory:/box\n0::/", {"memory/box/memory.limit_in_bytes": 2**29}),
        ("5:memory:/docker/box", {"memory/memory.limit_in_bytes": 2**29}),
    ],
)
def test_the_default_memory_follows_a_control_group(container, membership, files):
    container(membership, files)
    assert tbn.plan(base()).memory_limit == 2**28


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/pod/box", {"pod/cpu.max": "250000 100000", "pod/box/cpu.max": "max 100000"}, 3),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": 400, "cpu/cpu.cfs_period_us": 100}, 4),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 64),
    ],
)
def test_the_threads_follow_a_quota(container, membership, files, cores):
    container(membership, files)
    assert machine.cores() == cores


@pytest.mark.slow
def test_many_cores_do_not_put_a_fit_beyond_its_memory(container, data):
    container("0::/", {})
    net = tbn.read(data / "bnlearn/pigs.bif")
    rows = tbn.Evidence(workload.scattered_rows(net, 256))
    fit = tbn.fit(net, rows, max_iter=1, memory=2**32)
    assert fit.log_likelihood == approx(tbn.log_likelihood(fit.network, rows).sum(), rel=1e-9)


ROWS = tbn.Evidence({"B": np.array([0, 1, -1, 1])})
EXPECTED = np.array([[0.56, 0.03], [0.14, 0.27], [0.7, 0.3], [0.14, 0.27]])
EXPECTED /= EXPECTED.sum(1, keepdims=True)


def of_a(net, rows):
    return tbn.posterior(net, rows)["A"]


@pytest.mark.parametrize("lowering", [None, pytest.param("cpu", marks=pytest.mark.slow)])
@pytest.mark.parametrize("method", ["em", pytest.param("gradient", marks=pytest.mark.slow)])
def test_a_fit_under_the_callers_mesh(method, lowering):
    expected = tbn.fit(base(), ROWS, method, max_iter=3).network.parameters
    mesh = jax.make_mesh((1,), ("rows",), (jax.sharding.AxisType.Explicit,))
    with forgetting(), jax.set_mesh(mesh), tbn.running(lowering=lowering):
        assert_close(tbn.fit(base(), ROWS, method, max_iter=3).network.parameters, expected, 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("lowering", ["cpu", "gpu"])
def test_queries_under_strict_promotion(lowering, tolerance):
    with forgetting(), jax.numpy_dtype_promotion("strict"), tbn.running(lowering=lowering):
        eager = of_a(base(), ROWS)
        traced = jax.jit(lambda *given: of_a(*given))(base(), ROWS)
        slope = jax.grad(lambda net: tbn.log_likelihood(net, ROWS).sum())(base())
    assert_close(eager, EXPECTED)
    assert_close(traced, EXPECTED, tolerance)
    counts = EXPECTED.sum(0)
    assert_close(slope.parameters[:2], counts / [0.7, 0.3] - len(ROWS), tolerance)


@pytest.mark.slow
def test_export_with_evidence():
    net = base()
    exported = jax.export.export(jax.jit(of_a))(net, ROWS)
    assert_close(exported.call(net, ROWS), EXPECTED, 1e-5)
    changed = with_leaf(net, np.array([0.5, 0.5, *net.parameters[2:]]))
    assert_close(exported.call(changed, ROWS), of_a(changed, ROWS), 1e-5)


@pytest.mark.slow
def test_export_with_evidence_can_be_saved():
    exported = jax.export.export(jax.jit(lambda rows: of_a(base(), rows)))(ROWS)
    assert_close(jax.export.deserialize(exported.serialize()).call(ROWS), EXPECTED, 1e-5)


@pytest.mark.slow
def test_export_with_a_symbolic_batch():
    codes = jax.ShapeDtypeStruct(jax.export.symbolic_shape("rows"), np.int32)
    exported = jax.export.export(jax.jit(lambda b: of_a(base(), tbn.Evidence({"B": b}))))(codes)
    for count in 3, 1001:
        found = exported.call(np.resize(ROWS.codes["B"], count).astype(np.int32))
        assert_close(found, np.resize(EXPECTED, (count, 2)), 1e-5)


def test_a_set_of_one_state_is_that_state():
    net = fever(60)
    found, expected = (tbn.mpe(net, {"E": cell}) for cell in ({"no"}, "no"))
    assert dict(found) == dict(expected) == dict.fromkeys(net.names, "no")
    assert_close([found.log_prob, expected.log_prob], [math.log(0.9**60 * 0.99)] * 2)


def test_no_package_shares_a_public_name():
    assert {module.name for module in pkgutil.iter_modules(tbn.__path__)}.isdisjoint(tbn.__all__)


def test_information_gain_at_a_thousand_states_takes_memory_in_step_with_the_table():
    table = np.random.default_rng(0).dirichlet(np.ones(1000), 1000)
    prior = tbn.Table("A", range(1000), np.full(1000, 1e-3))
    net = tbn.Network([prior, tbn.Table("B", range(1000), table, ["A"])])
    with traced_peak() as peak:
        gain = tbn.information_gain(net, "A")["B"]
    assert_close(gain, (table * np.log2(table / table.mean(0))).sum() / 1000, 1e-9)
    assert peak[0] < 40 * table.nbytes
