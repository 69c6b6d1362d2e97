"""Every lowering, with either kind of number and either planning effort, against enumeration."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings

import tensorbn as tbn
from benchmarks.workload import scattered_rows
from tensorbn.evidence.encode import cases_of
from tensorbn.plan.planner import Planner
from tensorbn.plan.problem import Goal
from tensorbn.query.factors import Factors
from tensorbn.query.question import Question
from tensorbn.query.signature import rows_of, signature_of
from tensorbn.run import narrowed
from tensorbn.run.circuit import expand
from tensorbn.run.compiled import Compiled
from tensorbn.run.dense import Dense, fold_constants
from tensorbn.run.job import Job
from tensorbn.run.levels import Levels
from tensorbn.run.numbers import Linear, Scaled
from tensorbn.run.support import Support
from tensorbn.run.target import current_target
from tests.oracle import (
    assert_close,
    enumerate_case,
    generators,
    random_cases,
    random_network,
    some_names,
)


def check(random, numbers, count, lowerings):
    net = random_network(random, nodes=random.integers(3, 9), most_states=7, most_parents=4)
    cases, targets = random_cases(random, net, count), some_names(random, net)
    block = cases_of(net.structure, cases).read(0, count)
    signature, variables = signature_of(net.structure, block), net.structure.variables(targets)
    outputs = tuple(zip(variables))
    for question in Question(outputs, True), Question(outputs, True, Goal.BEST, (variables,)):
        factors = Factors(net, question, signature)
        planned = Planner(factors.problem, rows=int(random.choice([1, 20_000]))).schedule()
        job = Job(planned.program, factors.table, signature.coded, factors.weights_at, numbers)
        rows, log_scale = rows_of(net.structure, block, signature)
        for lowering in lowerings(job, planned, fold_constants(job), rows):
            answers, log_total = lowering(rows)
            for row in {0, count // 2, count - 1}:
                found = answers[:, row], log_total[row] + log_scale[row]
                compare(question.goal, *found, *enumerate_case(net, cases[row], [targets]))


def compare(goal, answers, log_total, joints, log):
    [joint] = joints
    if log == -np.inf:
        assert log_total == log
    elif goal is Goal.BEST:
        assert_close(log_total, log + np.log(joint.max()))
        assert_close(joint[tuple(answers.astype(int))], joint.max())
    else:
        assert_close(log_total, log)
        axes = range(joint.ndim)
        assert_close(answers, np.hstack([np.einsum(joint, axes, [axis]) for axis in axes]))


@pytest.mark.parametrize("numbers", [Linear, Scaled])
@settings(max_examples=60)
@given(generators)
def test_numpy(numbers, random):
    def lowerings(job, planned, constants, _):
        return Dense(job, constants, planned.per_row), Levels(expand(job, constants))

    check(random, numbers, random.integers(1, 4), lowerings)


@pytest.mark.parametrize(
    ("numbers", "count", "lowering"),
    [
        (Linear, 150, "cpu"),
        (Scaled, 150, "cpu"),
        (Linear, 1, "cpu"),
        (Linear, 9, "gpu"),
        (Scaled, 9, "gpu"),
    ],
)
@settings(max_examples=2)
@given(generators)
def test_compiled(numbers, count, lowering, random):
    def lowerings(job, _, constants, rows):
        with tbn.running(lowering=lowering):
            target = current_target(one_device=True)
        circuit = expand(job, constants, target.style.most_terms)
        return [Compiled(circuit, target, count, rows, 2**30)]

    check(random, numbers, count, lowerings)


@settings(max_examples=150)
@given(generators)
def test_narrowed(random):
    """With any steps counted as wide. All rows but the first are drawn from the network."""
    net = random_network(random, random.integers(3, 9), 5, 4, gates=random.choice([0, 0.3]))
    cases = random_cases(random, net, 70)
    for case, (_, drawn) in zip(cases[1:], tbn.sample(net, 69).iterrows(), strict=True):
        case |= {name: drawn[name] for name, cell in case.items() if isinstance(cell, str)}
    block, targets = cases_of(net.structure, cases).read(0, 70), some_names(random, net)
    signature, variables = signature_of(net.structure, block), net.structure.variables(targets)
    factors = Factors(net, Question(tuple(zip(variables)), True, signed=False), signature)
    planned = Planner(factors.problem).schedule()
    job = Job(planned.program, factors.table, signature.coded, factors.weights_at, Linear)
    rows, log_scale = rows_of(net.structure, block, signature)
    with patch.object(narrowed, "_WIDE_TERMS", random.choice([0, 4, 20, 100])):
        lowering = narrowed.Narrowed(
            job, fold_constants(job), planned.per_row, factors.support(), rows
        )
    answers, log_total = lowering(rows)
    for row in 0, 1, 63, 69:
        found = answers[:, row], log_total[row] + log_scale[row]
        compare(Goal.POSTERIOR, *found, *enumerate_case(net, cases[row], [targets]))


def test_support_follows_zeros_up_and_down():
    """A = B = C, and D = 1 needs C = 2. States are numbered A0, A1, A2, B0, ..."""
    same, sign = np.eye(3), np.array([[1, 0], [1, 0], [0.5, 0.5]])
    support = Support([3, 3, 3, 2], (0, 3), [((0, 1), same), ((1, 2), same), ((2, 3), sign)])
    possible = support(np.array([[-1, 1, -1], [1, -1, -1]]))
    assert [np.flatnonzero(row).tolist() for row in possible.T[:2]] == [[2, 5, 8, 10], [1, 4, 7, 9]]
    assert possible[:, 2].all()


def test_a_compiled_loop_hands_no_kernel_to_other_threads():
    """XLA splits those that read a large buffer, unless the pass that it is told to skip exists."""
    random = np.random.default_rng(0)
    tables = random.dirichlet(np.ones(8), (30, 8))
    net = tbn.Network(
        tbn.Table(f"X{i}", list("abcdefgh"), t if i else t[0], [f"X{i - 1}"] * (i > 0))
        for i, t in enumerate(tables)
    )
    rows = tbn.Evidence({name: random.integers(-1, 8, 500) for name in net.names})
    original = Compiled.__call__
    with (
        patch.object(Compiled, "__call__", autospec=True, side_effect=original) as call,
        tbn.running(lowering="cpu"),
    ):
        tbn.posterior(net, rows)
    compiled = call.call_args.args[0]
    assert 8 * compiled.tiling.slots * compiled.lanes > 2**19
    assert '"outer_dimension_partitions":["' not in compiled.executable.as_text()


def test_a_chosen_lowering_does_not_compile_for_each_pattern(data):
    net = tbn.read(data / "bnlearn" / "insurance.bif")
    rows = tbn.Evidence({k: np.resize(c, 256) for k, c in scattered_rows(net, 31).items()})
    with (
        patch("tensorbn.run.runner.Compiled", wraps=Compiled) as compiled,
        tbn.running(lowering="cpu"),
    ):
        tbn.posterior(net, rows)
    assert compiled.call_count == 1
