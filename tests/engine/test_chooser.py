"""The chooser and the plans that it chooses among, asked directly."""

import math
from unittest.mock import patch

import numpy as np
import pytest

import tensorbn as tbn
from benchmarks import learning, workload
from tensorbn.backends.numbers import Linear, Scaled
from tensorbn.engine import Question, executables, plans
from tensorbn.engine.answers import call_for
from tensorbn.engine.chooser import ByDiagnosis, ByPattern, OneProgram, check, choose
from tensorbn.engine.history import Usage, usage_of
from tensorbn.engine.plans import MOST_EFFORT, effort_for, plan_for, unsliced
from tensorbn.evidence.encode import cases_of
from tests.engine.programs import tangled_findings
from tests.oracle import assert_close, enumerate_case, grid, random_cases
from tests.routes import ON_NUMPY, forgetting, on_backend


@pytest.fixture(autouse=True)
def _cold():
    with forgetting():
        yield


def call_of(net, evidence=None, memory=2**30, cutset=(), to_come=0, **settings):
    """For all marginals."""
    cases = cases_of(net.structure, evidence)
    question = Question(tuple(zip(range(len(net)))), cutset=cutset)
    call, _ = call_for(net, question, cases, cases.read(0, cases.rows), -to_come, memory)
    return call._replace(settings=call.settings._replace(**settings))


def scattered(net, rows):
    return tbn.Evidence(workload.scattered_rows(net, rows))


def past(calls, rows):
    """A history of so many calls, which have built nothing."""
    return lambda *_: Usage(calls, calls * rows)


def summary(route):
    return route.option, route.seconds, route.least_seconds, route.plan.cutset, route.plan.work()


def is_allowed(call, history):
    try:
        check(call, choose(call, history))
    except tbn.TooExpensive:
        return False
    return True


def spy(owner, name):
    return patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


@pytest.mark.parametrize("to_come", [0, 10**7])
def test_choosing_builds_nothing_records_nothing_and_repeats(to_come, compiles):
    net = grid(4)
    call = call_of(net, scattered(net, 32), to_come=to_come)
    with spy(executables.Executable, "__init__") as building:
        first, *later = (choose(call, usage_of) for _ in range(20))
        with forgetting():
            later.append(choose(call, usage_of))
    assert {summary(route) for route in later} == {summary(first)}
    assert usage_of(first.plan.task, Linear) == Usage()
    assert not building.called and not compiles


def test_the_choice_does_not_depend_on_the_numbers():
    rows = scattered(grid(4), 32)
    assert len({summary(choose(call_of(grid(4, seed=seed), rows))) for seed in range(3)}) == 1


def test_a_first_small_call_stays_on_numpy_and_a_large_one_compiles():
    net = grid(5)
    for rows in 1, 32, 1000:
        assert not choose(call_of(net, scattered(net, rows))).option.backend.compiles
    assert choose(call_of(net, scattered(net, 1000), to_come=10**7)).option.backend.compiles


def test_more_calls_only_ever_move_on_to_faster_code():
    net = grid(5)
    call = call_of(net, scattered(net, 256))
    options = [choose(call, past(calls, 256)).option for calls in (0, 1, 3, 10, 100, 10**5)]
    assert not options[1].backend.compiles and options[-1].backend.compiles
    assert [o.seconds for o in options] == sorted((o.seconds for o in options), reverse=True)


@pytest.mark.slow
def test_repeated_calls_compile_once_and_the_plan_says_when(compiles):
    net = grid(4)
    rows = scattered(net, 2048)
    expected = tbn.posterior(net, rows)["G0_0"]
    assert not compiles
    for _ in range(500):
        announced = tbn.plan(net, rows).backend.startswith("XLA")
        assert_close(tbn.posterior(net, rows)["G0_0"], expected)
        assert bool(compiles) == announced
        if announced:
            break
    assert (count := len(compiles))
    assert tbn.plan(net, rows).preparing_seconds == 0
    tbn.posterior(net, rows)
    assert len(compiles) == count


@pytest.mark.parametrize("memory", [2**30, 20_000])
@pytest.mark.parametrize("rows", [1, 500])
def test_no_history_changes_a_verdict(rows, memory):
    net = grid(6)
    call = call_of(net, scattered(net, rows), memory)
    least = choose(call).least_seconds
    limits = least * np.array([1e-3, 0.03, 0.3, 0.99, 1.01, 3, 1e3])
    calls = [call._replace(settings=call.settings._replace(seconds=limit)) for limit in limits]
    cold = [is_allowed(each, past(0, rows)) for each in calls]
    assert cold == sorted(cold) and not cold[0] and cold[-1]
    for history in past(1, rows), past(10**6, rows), past(3, 10**6):
        assert [is_allowed(each, history) for each in calls] == cold


@pytest.mark.slow
def test_a_compiled_program_does_not_change_a_verdict():
    net = grid(5)
    rows = scattered(net, 2048)
    calls = [call_of(net, rows, seconds=limit) for limit in np.geomspace(1e-5, 1, 40)]
    cold = [is_allowed(call, usage_of) for call in calls]
    with tbn.running(lowering="cpu"):
        tbn.posterior(net, rows, memory=calls[0].memory)
    assert choose(calls[-1], usage_of).option.backend.compiles
    assert [is_allowed(call, usage_of) for call in calls] == cold


def test_a_refusal_still_has_a_route_and_says_which_limit():
    slow = call_of(grid(16, states=8), {"G15_15": "0"})
    with pytest.raises(tbn.TooExpensive, match="would take"):
        check(slow, choose(slow))
    small = call_of(grid(3), memory=8)
    with pytest.raises(tbn.TooExpensive, match="working memory"):
        check(small, choose(small))


@pytest.mark.slow
def test_a_query_far_beyond_the_limits_is_refused_after_few_plans():
    call, plan = call_of(grid(30), {"G29_29": "0"}), plans.Planned.__init__

    def counted(*arguments):
        assert planning.call_count <= 30
        plan(*arguments)

    with spy(plans.Planned, "__init__") as planning:
        planning.side_effect = counted
        assert not is_allowed(call, usage_of)


def test_a_named_lowering_compiles_the_smallest_call():
    for lowering in "cpu", "gpu":
        backend = choose(call_of(grid(2), lowering=lowering)).option.backend
        assert backend.compiles and backend.gpu == (lowering == "gpu")


def test_tangled_findings_go_to_diagnosis_without_a_plan():
    with spy(plans.Planned, "__init__") as planning:
        assert isinstance(choose(call_of(*tangled_findings(8))), ByDiagnosis)
    assert not planning.called


def test_rows_that_are_too_wide_together_are_answered_apart():
    net = grid(12, states=4)
    black = np.array([sum(divmod(i, 12)) % 4 < 2 for i in range(len(net))])
    cases = [dict.fromkeys(np.array(net.names)[side].tolist(), "0") for side in (black, ~black)]
    route = choose(call := call_of(net, cases))
    assert isinstance(route, ByPattern)
    assert sorted(group.tolist() for group in route.groups) == [[0], [1]]
    check(call, route)


@pytest.mark.slow
def test_the_estimate_in_a_small_memory_counts_every_rows_own_plan(data):
    net = tbn.read(data / "bnlearn/pigs.bif")
    rows = scattered(net, 40)
    each = [choose(call_of(net, rows[row], 10**6)) for row in range(len(rows))]
    total = sum(route.seconds + route.plan.planning_seconds for route in each)
    assert total / 3 < tbn.plan(net, rows, memory=1e6).seconds < 3 * total


def test_effort_grows_with_the_rows():
    efforts = [effort_for(rows) for rows in (0, 1, 100, 1000, 10**4, 10**12)]
    assert efforts == sorted(efforts)
    assert (efforts[0], efforts[-1]) == (1, MOST_EFFORT)


@pytest.mark.parametrize("numbers", [Linear, Scaled])
def test_a_cutset_is_taken_only_as_far_as_memory_needs_it(numbers):
    net, case = grid(6, states=3), {"G5_5": "0"}

    def plan_within(memory):
        route = choose(call_of(net, case, memory, seconds=math.inf)._replace(numbers=numbers))
        return (
            plan_for(route.asked, numbers, 1, math.inf) if isinstance(route, OneProgram) else None
        )

    whole = plan_within(2**30)
    assert whole is unsliced(whole.task) and (whole.cutset, whole.slices) == ((), 1)
    needed = whole.least_bytes(numbers)
    assert plan_within(needed).cutset == ()
    for memory in needed - 1, needed // 3:
        plan = plan_within(memory)
        assert plan.least_bytes(numbers) <= memory
        assert plan.slices == 3 ** len(plan.cutset) > 1


def test_a_named_cutset_is_kept_except_where_it_is_observed():
    net = grid(3)
    plan = choose(call_of(net, {net.names[4]: "0"}, cutset=(1, 4))).plan
    assert (plan.cutset, plan.slices) == ((1,), 2)


def test_a_hopeless_plan_gets_no_steps():
    plan = choose(call_of(grid(22, states=8), {"G21_21": "0"})).plan
    assert plan.hopeless and plan.least_seconds(1) > 1e6
    assert "stages" not in vars(plan)


BACKENDS = [*ON_NUMPY, *(pytest.param(name, marks=pytest.mark.slow) for name in ("cpu", "gpu"))]


def assert_right(net, cases):
    post = tbn.posterior(net, cases)
    for row, case in enumerate(cases):
        expected, _ = enumerate_case(net, case, list(zip(net.names)))
        assert_close(np.concatenate([a[row] for a in post.values()]), np.concatenate(expected))


@pytest.mark.parametrize("backend", BACKENDS)
def test_new_numbers_with_the_same_pattern_neither_plan_nor_compile(backend, compiles):
    def with_a_zero(seed):
        return grid(3, seed=seed).replace(tbn.Table("G0_0", range(2), [0, 1]))

    cases = random_cases(np.random.default_rng(0), grid(3), 5)
    with on_backend(backend):
        assert_right(with_a_zero(0), cases)
        compiles.clear()
        with (
            spy(plans.Planned, "__init__") as planning,
            spy(executables.Executable, "__init__") as building,
        ):
            for seed in range(1, 5):
                assert_right(with_a_zero(seed), cases)
    assert not planning.called and not compiles
    assert not building.called or backend == "narrowed"  # It lists each model's possible states.


@pytest.mark.parametrize("backend", BACKENDS)
def test_zeros_ones_and_ties_that_change_stay_right(backend):
    net = learning.random_start(grid(2, states=3))
    cases = [{}, {"G1_1": "0"}, {"G0_1": "2", "G1_0": "1"}, {"G0_0": "0", "G0_1": "1"}]
    eye, even, tiny = np.eye(3), np.full((3, 3), 1 / 3), np.eye(3) + 1e-200
    tables = [even, eye, eye[::-1], (1 - eye) / 2, net["G0_1"].table(), tiny, eye, even]
    with on_backend(backend):
        for table in tables:
            assert_right(net.replace(tbn.Table("G0_1", range(3), table, ["G0_0"])), cases)
