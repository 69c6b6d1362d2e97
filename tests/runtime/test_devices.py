"""The GPU's lowering, float32, several devices and several processes."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pytest

import tensorbn as tbn
from tests.diagrams import oil
from tests.oracle import assert_close, base, chain, fever, random_cases, random_network, seeds, star
from tests.runtime.programs.one_of_two import fitted, problem

ROOT = Path(__file__).parents[2]


def start_python(*arguments, **settings):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", **settings}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True)


@pytest.mark.parametrize("seed", seeds(1, 4))
@pytest.mark.parametrize(("precision", "tolerance"), [("float64", 1e-12), ("float32", 1e-4)])
def test_the_gpus_lowering_gives_the_same_answers(seed, precision, tolerance, compiles):
    random = np.random.default_rng(seed)
    net = random_network(random, nodes=8, zeros=0.1, gates=0.4)
    cases = random_cases(random, net, 20)

    def answers():
        return tbn.posterior(net, cases).to_frame(), tbn.mpe(net, cases).log_prob

    expected, before = answers(), len(compiles)
    with tbn.running(lowering="gpu", precision=precision):
        for found, wanted in zip(answers(), expected, strict=True):
            assert_close(found, wanted, tolerance)
    assert len(compiles) > before
    assert_close(answers()[0], expected[0])  # float32 stays inside its block.


def test_float32_is_safe_from_underflow_and_cancellation():
    findings = {f"F{i}": int(i <= 100) for i in range(201)}
    rare = fever(30, prior=1e-6, strength=1e-4, leak=0)
    with tbn.running(lowering="cpu", precision="float32"):
        assert_close(tbn.posterior(star(201), [findings, {}], "C")["C"][:, 1], [0.9, 0.5], 1e-4)
        assert_close(tbn.log_likelihood(rare, [{"E": "yes"}, {}]), [np.log(3e-9), 0], 1e-4)


def test_float32_keeps_tiny_entries_and_the_cases_of_a_cutset():
    tiny = chain(3, [[1, 0], [1, 1e-100]])
    rare = base().replace(tbn.Table("B", [0, 1], [[1, 2e-25], [1, 2e-25]], ["A"]))
    with tbn.running(lowering="cpu", precision="float32"):
        logs = tbn.log_likelihood(tiny, [{"X2": 1}, {"X1": 1, "X0": 0}])
        post = tbn.posterior(rare, [{"B": 1}, {}], "A", cutset="A")
    assert_close(logs, [np.log(0.5e-200), -np.inf], 1e-4)
    assert_close(post["A"], [[0.7, 0.3]] * 2, 1e-4)


@pytest.mark.slow
def test_the_gpus_lowering_has_no_branch_in_its_loop_and_differentiates():
    def utility(diagram):
        return tbn.solve(diagram).expected_utility

    with tbn.running(lowering="gpu"):
        lowered = jax.jit(lambda net: tbn.log_likelihood(net, {"E": "yes"})).lower(fever(5))
        value, slope = jax.jit(jax.value_and_grad(utility))(oil())
    assert " conditional(" not in lowered.compile().as_text()
    assert_close([value, *slope["Fee"].table()], [22.5, 1, 0], 1e-5)


def test_unknown_settings_are_refused():
    for options in {"precision": "float16"}, {"lowering": "tpu"}:
        with pytest.raises(tbn.ModelError, match=" or "), tbn.running(**options):
            pass


@pytest.mark.slow
def test_four_devices():
    program = start_python("-m", "tests.runtime.programs.four_devices", JAX_NUM_CPU_DEVICES="4")
    program.communicate(timeout=600)
    assert program.returncode == 0


@pytest.mark.slow
def test_two_processes_equal_one(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    module = "tests.runtime.programs.one_of_two"
    pair = [start_python("-m", module, port, rank, tmp_path / "fit") for rank in (0, 1)]
    try:
        first, second = (json.loads(p.communicate(timeout=600)[0].splitlines()[-1]) for p in pair)
    finally:
        for process in pair:
            process.kill()
    by_em, by_gradient = fitted(*problem())
    assert first["found"] == second["found"]
    assert_close(first["found"], [by_em, by_gradient, by_em], 1e-9)
    assert_close(first["score"] + second["score"], tbn.log_likelihood(*problem()).sum())
    assert ["same options" in each["errors"][0] for each in (first, second)] == [True, True]
    assert "Process 1" in first["errors"][1]
    assert "weights" in second["errors"][1]


@pytest.mark.slow
def test_a_killed_fit_resumes(tmp_path):
    path = tmp_path / "fit"
    script = (
        "import sys, tensorbn as tbn, tensorbn.learn.parameters.checkpoint as c; c._SECONDS = 0; "
        "from tests.runtime.programs.one_of_two import problem; "
        "tbn.fit(*problem(), max_iter=10**9, tol=0, checkpoint=sys.argv[1])"
    )
    process, sizes = start_python("-c", script, path), set()
    while len(sizes) < 5 and process.poll() is None:  # It grows with every iteration.
        sizes.add(path.exists() and path.stat().st_size)
        time.sleep(0.002)
    process.kill()
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    done = tbn.fit(*problem(), max_iter=0, tol=0, checkpoint=path).iterations
    options = {"max_iter": done + 20, "tol": 0}
    resumed, whole = tbn.fit(*problem(), checkpoint=path, **options), tbn.fit(*problem(), **options)
    assert done > 0
    assert resumed.network == whole.network
    assert resumed.history.tolist() == whole.history.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("lowering", ["cpu", "gpu"])
def test_a_float32_gradient_is_summed_over_many_rows(lowering):
    net, random = tbn.example("asia"), np.random.default_rng(0)
    codes = tbn.encode(net, tbn.sample(net, 1000, seed=0)).codes
    rows = tbn.Evidence({k: np.where(random.random(1000) < 0.25, v, -1) for k, v in codes.items()})
    with tbn.running(lowering=lowering):
        slope = jax.jit(jax.grad(lambda net: tbn.log_likelihood(net, rows).mean()))(net)
    for node in net.nodes:
        table, counts = node.table(), tbn.joint(net, [*node.parents, node.name], rows).mean(0)
        expected = counts - table * counts.sum(-1, keepdims=True)
        assert_close(table * slope[node.name].table(), expected, 1e-5)
