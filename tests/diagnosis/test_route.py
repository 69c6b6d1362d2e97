"""The route for two-layer networks, called directly and through the public queries."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import example, given, settings

import tensorbn as tbn
from tensorbn.diagnosis import coverage
from tensorbn.diagnosis.route import diagnosis_of
from tensorbn.evidence.encode import cases_of
from tests.oracle import (
    assert_close,
    base,
    enumerate_case,
    generators,
    random_cases,
    random_rows,
    some_names,
)

STATES = ["no", "yes"]


def route_for(net, cases, targets, memory=2**32):
    outputs, block = zip(net.structure.variables(targets)), cases_of(net.structure, cases)
    return diagnosis_of(net, tuple(outputs), block.read(0, len(cases)), memory)


def diagnosed(net, cases, targets=(), memory=2**32):
    """Each row's posteriors, flattened, and its ln P(evidence). NaN if the row is declined."""
    answers = np.full((sum(len(net[name].states) for name in targets), len(cases)), np.nan)
    route = route_for(net, cases, targets, memory)
    return answers.T, route.run(answers) if route else np.full(len(cases), np.nan)


def random_layers(random):
    zeros, sizes = random.choice([0, 0, 0.3]), random.choice([1, 2, 2, 3], random.integers(1, 6))
    nodes = [
        tbn.Table(f"d{i}", range(size), random_rows(random, (size,), zeros))
        for i, size in enumerate(sizes)
    ]
    for j in range(random.integers(1, 7)):
        parents = random.permutation(len(sizes))[: random.integers(1, len(sizes) + 1)]
        causes = {f"d{i}": random_rows(random, (sizes[i], 2), zeros) for i in parents}
        leak = random_rows(random, (2,), zeros)
        kind = random.choice([tbn.NoisyOr, tbn.NoisyAnd, tbn.NoisyMax, tbn.NoisyMin])
        if kind is tbn.NoisyOr:
            causes = {name: rows[:, 1].clip(0, 1) for name, rows in causes.items()}
            leak = min(leak[1], 1)
        nodes.append(kind(f"f{j}", STATES, causes, leak))
    return tbn.Network(nodes[i] for i in random.permutation(len(nodes)))


def noisy_ors(priors, leaks, strengths):
    """Axes of `strengths`: findings, diseases. A zero is no arc."""
    diseases = [tbn.Table(f"d{i}", STATES, [1 - p, p]) for i, p in enumerate(priors)]
    findings = [
        tbn.NoisyOr(f"f{j}", STATES, {f"d{i}": row[i] for i in np.flatnonzero(row)}, leak)
        for j, (row, leak) in enumerate(zip(strengths, leaks, strict=True))
    ]
    return tbn.Network(diseases + findings), [node.name for node in diseases]


def rare(random, diseases, findings, density):
    strengths = random.uniform(0.02, 0.98, (findings, diseases))
    strengths *= random.random(strengths.shape) < density
    strengths[np.arange(findings), random.integers(diseases, size=findings)] = 0.5
    priors, leaks = (10 ** random.uniform(-5, -2, count) for count in (diseases, findings))
    return priors, leaks, strengths


def case_of(present, absent=()):
    return {f"f{j}": "yes" for j in present} | {f"f{j}": "no" for j in absent}


def quickscore(priors, leaks, strengths, present, absent):
    """Heckerman's alternating sum, with 150 digits: P(each disease | e), and ln P(e)."""
    with localcontext(prec=150):
        priors, leaks, strengths = map(np.vectorize(Decimal), (priors, leaks, strengths))
        signs, ill = np.array([np.prod(1 - leaks[absent])], object), priors[None]
        ill = ill * np.prod(1 - strengths[absent], 0)
        for j in present:
            signs = np.concatenate([signs, signs * (leaks[j] - 1)])
            ill = np.concatenate([ill, ill * (1 - strengths[j])])
        terms = signs * np.prod(ill + 1 - priors, 1)
        posteriors = terms @ (ill / (ill + 1 - priors)) / terms.sum()
        return posteriors.astype(float), float(terms.sum().ln())


def over_diseases(priors, leaks, strengths, present, absent):
    """The same by summing over every set of diseases, which costs nothing more for 20 findings."""
    ill = np.array(list(np.ndindex((2,) * len(priors))), bool)
    log_quiet = np.log1p(-leaks) + ill @ np.log1p(-strengths).T
    joint = np.where(ill, priors, 1 - priors).prod(1) * np.exp(log_quiet[:, absent].sum(1))
    joint *= (-np.expm1(log_quiet[:, present])).prod(1)
    return joint @ ill / joint.sum(), np.log(joint.sum())


def check_rows(numbers, rows, oracle, **options):
    net, diseases = noisy_ors(*numbers)
    answers, logs = diagnosed(net, [case_of(*row) for row in rows], diseases, **options)
    for row, found, log in zip(rows, answers, logs, strict=True):
        expected, expected_log = oracle(*numbers, *map(list, row))
        assert_close(found[1::2], expected)
        assert_close(log, expected_log)


@settings(max_examples=100)
@given(generators)
@example(np.random.default_rng(30000))
def test_generated_networks_match_enumeration(random):
    net = random_layers(random)
    cases = [
        {name: cell for name, cell in case.items() if isinstance(cell, str) or name[0] == "d"}
        for case in random_cases(random, net, 4)
    ]
    cases.append({name: random.choice(STATES) for name in net.names if name[0] == "f"})
    targets = some_names(random, net) * int(random.random() < 0.9)
    answers, logs = diagnosed(net, cases, targets)
    for case, found, log in zip(cases, answers, logs, strict=True):
        expected, expected_log = enumerate_case(net, case, [[name] for name in targets])
        if expected_log == -np.inf:
            assert not log > -np.inf
            continue
        if np.isnan(log):  # Left to a program, for a target that is certain.
            assert any((own == 0).any() for own in expected)
            posterior, log = tbn.posterior(net, case, targets), tbn.log_likelihood(net, case)
            found = np.concatenate([posterior[name] for name in targets])
        assert_close(log, expected_log)
        assert_close(found, np.concatenate([[], *expected]))


@pytest.mark.parametrize("density", [0.03, 0.3])
def test_rare_findings_match_quickscore_in_long_decimals(density):
    numbers = rare(np.random.default_rng(0), 30, 25, density)
    rows = [(range(10), range(12, 25)), ([], [3]), ([7], []), (range(14, 20), range(5))]
    check_rows(numbers, rows, quickscore)


@pytest.mark.parametrize("present", [17, pytest.param(20, marks=pytest.mark.slow)])
def test_many_rare_findings_among_ordinary_rows(present):
    numbers = rare(np.random.default_rng(1), 12, 24, 0.4)
    rows = [([0, 5], [1]), (range(present), [22, 23]), ([], []), (range(9, 18), range(4))]
    check_rows(numbers, rows, over_diseases)


def test_tiles_and_recomputation_change_nothing(monkeypatch):
    monkeypatch.setattr(coverage, "_TILE_ENTRIES", 8)
    random = np.random.default_rng(2)
    rows = [np.split(random.permutation(12)[:9], [random.integers(8)]) for _ in range(20)]
    check_rows(rare(random, 12, 12, 0.6), rows, over_diseases)


def test_open_findings_are_predicted_beside_rare_ones():
    numbers = rare(np.random.default_rng(3), 12, 30, 0.15)
    present, absent = list(range(10)), [10, 11]
    names = [f"f{j}" for j in range(12, 30)]
    [found], [log] = diagnosed(noisy_ors(*numbers)[0], [case_of(present, absent)], names)
    totals = [over_diseases(*numbers, [*present, j], absent)[1] for j in range(12, 30)]
    assert_close(found[1::2], np.exp(np.array(totals) - log))


def test_weak_links_lose_no_digits():
    strengths = np.array([[1e-13, 3e-14, 0], [2e-15, 0, 1e-17], [0, 0, 1e-16]])
    numbers = np.array([1e-3, 0.2, 0.5]), np.array([0, 1e-18, 0]), strengths
    check_rows(numbers, [([0], []), ([0, 1], [2]), ([0, 1, 2], [])], quickscore)


def test_thousands_of_quiet_findings_nearly_cancel():
    chances = [[0.9, 0]] * 3001 + [[0, 0.9]] * 3000
    findings = [tbn.NoisyOr(f"f{j}", STATES, {"d": p}) for j, p in enumerate(chances)]
    net = tbn.Network([tbn.Table("d", STATES, [0.5, 0.5]), *findings])
    [found], [log] = diagnosed(net, [case_of([], range(6001))], ["d"])
    assert_close(found, np.array([1, 10]) / 11)
    assert_close(log, 3000 * np.log(0.1) + np.log(0.55))


def test_any_number_of_findings_with_no_cause_in_common():
    net, diseases = noisy_ors([1e-3] * 200, [0] * 200, np.eye(200) / 2)
    [found], [log] = diagnosed(net, [case_of(range(200))], diseases)
    assert_close(found[1::2], np.ones(200))
    assert_close(log, 200 * np.log(5e-4))


def test_impossible_rows_and_totals_too_small_to_trust():
    net, _ = noisy_ors([0.5], [0] * 3, np.array([[1], [1e-200], [1e-200]]))
    cases = [{"d0": "yes", "f0": "no"}, case_of([1, 2]), case_of([1])]
    assert_close(diagnosed(net, cases, ["d0"])[1], np.array([-np.inf, np.nan, np.log(5e-201)]))


def test_only_the_rows_and_questions_that_fit_are_taken():
    net, _ = noisy_ors([0.1, 0.2], [0.01] * 3, np.full((3, 2), 0.5))
    net = net.replace(tbn.Table("t", STATES, np.eye(2), ["f0"]), net["f2"].using("chain"))
    cases = [{"f0": "yes"}, {"t": "no"}, {"f1": tbn.Likelihood([1, 2])}, {"f2": "no"}, {}]
    taken = [True, False, False, False, True]
    assert np.isfinite(diagnosed(net, cases, ["d0"])[1]).tolist() == taken
    assert np.isfinite(route_for(net, cases, ["d0"]).cost.seconds).tolist() == taken
    assert np.isnan(diagnosed(net, cases, ["d0", "t"])[1]).all()
    assert np.isnan(diagnosed(base(), [{"B": "1"}], ["A"])[1]).all()
    assert diagnosis_of(net, ((0, 1),), cases_of(net.structure, cases).read(0, 5), 2**30) is None


def test_rows_with_too_many_findings_are_declined():
    net, diseases = noisy_ors([0.1] * 3, [0.01] * 70, np.full((70, 3), 0.5))
    cases = [case_of(range(count)) for count in (70, 3, 18)]
    assert np.isfinite(diagnosed(net, cases, diseases, 2**22)[1]).tolist() == [False, True, False]
    assert np.isfinite(diagnosed(net, cases[:2], diseases, 2**62)[1]).tolist() == [False, True]


@pytest.mark.parametrize(("rows", "findings"), [(150, []), (12, range(40))])
def test_memory_is_respected(rows, findings):
    random = np.random.default_rng(4)
    net, diseases = noisy_ors(*rare(random, 40, 40, 0.15))
    cases = [case_of(*np.split(random.permutation(40)[:25], [10])) for _ in range(rows)]
    targets = diseases + [f"f{j}" for j in findings]
    expected, expected_logs = diagnosed(net, cases, targets)
    answers, memory = np.empty_like(expected.T), 2**21
    route = route_for(net, cases, targets, memory)
    tracemalloc.start()
    logs = route.run(answers)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < memory
    assert_close(answers.T, expected)
    assert_close(logs, expected_logs)


def test_threads_share_a_network():
    net, diseases = noisy_ors(*rare(np.random.default_rng(5), 20, 20, 0.3))
    batches = [[case_of(range(i, i + 6))] for i in range(8)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda cases: diagnosed(net, cases, diseases)[0][0], batches))
    assert_close(np.array(found), diagnosed(net, [case for [case] in batches], diseases)[0])


def test_public_queries_answer_a_batch_with_no_compiling(compiles):
    random = np.random.default_rng(6)
    numbers = rare(random, 9, 300, 0.3)
    net, diseases = noisy_ors(*numbers)
    rows = [np.split(random.permutation(300)[:40], [random.integers(13)]) for _ in range(60)]
    cases = [case_of(*row) for row in rows]
    post, logs = tbn.posterior(net, cases, diseases), tbn.log_likelihood(net, cases)
    expected, expected_logs = zip(*(over_diseases(*numbers, *row) for row in rows), strict=True)
    assert_close(np.column_stack([post[name][:, 1] for name in diseases]), np.array(expected))
    assert_close(logs, np.array(expected_logs))
    assert not compiles


def test_public_queries_finish_the_rows_that_the_route_leaves():
    priors, leaks, strengths = rare(np.random.default_rng(7), 3, 12, 0.7)
    leaks[:3], strengths[:3] = 0, [[1, 0, 0], [1e-200, 0, 0], [1e-200, 0, 0]]
    net, _ = noisy_ors(priors, leaks, strengths)
    cases = [
        case_of(range(3, 12)),
        case_of([3], range(4, 12)) | {"f4": tbn.Likelihood([0.2, 0.7])},
        case_of([], [0]) | {"d0": "yes"},
        case_of([0]) | {"d0": "no"},
        case_of([1, 2]),
    ]
    post, logs = tbn.posterior(net, cases), tbn.log_likelihood(net, cases)
    assert post.possible.tolist() == [True, True, False, False, True]
    for row in 0, 1:
        expected, log = enumerate_case(net, cases[row], [[name] for name in net.names])
        assert_close(post.to_frame().to_numpy()[row], np.concatenate(expected), 1e-9)
        assert_close(logs[row], log, 1e-9)
    assert_close(post["d0"][4], np.array([0, 1]))
    assert_close(logs[4], np.log(priors[0]) + 2 * np.log(1e-200))


@pytest.mark.parametrize("density", [0.3, pytest.param(0.08, marks=pytest.mark.slow)])
def test_the_compiled_pass_gives_the_same_answers(density, compiles):
    random = np.random.default_rng(8)
    numbers = rare(random, 9, 60, density)
    net, diseases = noisy_ors(*numbers)
    rows = [np.split(random.permutation(59)[:20], [count]) for count in (0, 1, 3, 4, 7, 8)]
    cases = [case_of(*row) for row in rows]
    with tbn.running(lowering="gpu"):
        assert tbn.plan(net, cases, diseases).backend == "XLA"
        post = tbn.posterior(net, cases, [*diseases, "f59"])
    assert compiles
    for row, (present, absent) in enumerate(rows):
        expected, log = over_diseases(*numbers, present, absent)
        assert_close([post[name][row, 1] for name in diseases], expected)
        assert_close(
            post["f59"][row, 1], np.exp(over_diseases(*numbers, [*present, 59], absent)[1] - log)
        )
