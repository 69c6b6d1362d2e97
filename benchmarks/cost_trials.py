"""Timings of the planner and of each backend, each with the engine's own estimate of it.

Unlike the other benchmarks, this reaches below the public functions, to run one backend alone.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from jax.sharding import Mesh

import tensorbn as tbn
from benchmarks import generated, latent_trees, workload
from tensorbn import costs
from tensorbn.backends.backend import Backend, NumpyCircuit, NumpyEinsum, Xla
from tensorbn.backends.numbers import Linear
from tensorbn.diagnosis.route import diagnosis_of
from tensorbn.engine.eager import row_ports
from tensorbn.engine.executables import Executable
from tensorbn.engine.options import Option, staged
from tensorbn.engine.plans import Planned, Task
from tensorbn.engine.question import Question
from tensorbn.evidence.block import Block
from tensorbn.evidence.encode import cases_of
from tensorbn.evidence.signature import rows_of, signature_of
from tensorbn.runtime.estimate import Estimate
from tensorbn.runtime.host import host_estimate
from tensorbn.runtime.xla import local_mesh

_MEMORY = 2**31
_TIMED_SECONDS = 0.03
_BANDED = (2, 3, 1), (20, 2, 3), (150, 2, 4), (60, 3, 5), (30, 5, 4), (16, 8, 3), (12, 16, 2)
"""Nodes, states and window."""


class Trial(NamedTuple):
    kind: str
    """A key of `CONSTANTS`."""
    seconds: float
    estimate: Callable[[], float]
    """Of those seconds, by the constants as they are when it is called."""


CONSTANTS = {
    "planning": ["PLAN_VALUE_SECONDS"],
    "planning gates": ["PLAN_CAUSE_SECONDS"],
    "NumPy einsum": [
        *("EINSUM_STEP_SECONDS", "EINSUM_ENTRY_SECONDS"),
        *("EINSUM_TERM_SECONDS", "BLAS_TERM_SECONDS"),
    ],
    "building the NumPy circuit": ["EXPAND_STEP_SECONDS", "EXPAND_TERM_SECONDS"],
    "NumPy circuit": ["LEVEL_SECONDS", "LEVEL_TERM_SECONDS", "LEVEL_SUM_SECONDS"],
    "building XLA for a CPU": ["COMPILE_SECONDS", "COMPILE_STEP_SECONDS"],
    "XLA for a CPU": ["TILE_TERM_SECONDS", "COMPILED_CALL_SECONDS", "ANSWER_SECONDS"],
    "diagnosis": [
        *("DIAGNOSIS_CALL_SECONDS", "ROOT_STATE_SECONDS", "LINK_STATE_SECONDS"),
        *("SUBSET_SECONDS", "SUBSET_ROW_SECONDS", "SUBSET_TILE_SECONDS"),
    ],
}
"""The constants that each kind of trial measures."""


def trials() -> Iterator[Trial]:
    networks = [generated.banded(*size) for size in _BANDED]
    for network in *networks, latent_trees.generate("chain", 64):
        plan = _planned(network)
        yield Trial("planning", _seconds(_planned, network), lambda p=plan: p.planning_seconds)
        yield from _backend_trials(network, plan, NumpyEinsum(), None)
        yield from _backend_trials(network, plan, NumpyCircuit(), None)
        yield from _backend_trials(network, plan, Xla(False, 256), local_mesh(one_device=True))
    network = latent_trees.generate("chain", 256)  # Nearly all of its time is in BLAS.
    yield from _backend_trials(network, _planned(network), NumpyEinsum(), None)
    for network in generated.banded(3, 3, 2), generated.banded(8, 3, 3):
        # A GPU's lowering compiles every step on its own. Only its compiling is of use here.
        steps, mesh = Xla(True, 256), local_mesh(one_device=True)
        compiling = next(_backend_trials(network, _planned(network), steps, mesh))
        yield compiling._replace(kind="building XLA for a CPU")
    for findings, causes in (10, 5), (5, 20), (20, 10):
        network, links = _two_layers(40, findings, causes), findings * causes
        seconds = _seconds(_planned, network)
        yield Trial("planning gates", seconds, lambda n=links: n * costs.PLAN_CAUSE_SECONDS)
    for roots, causes in (30, 6), (600, 6), (100, 40):
        network = _two_layers(roots, 200, causes)
        for rows, present, absent in (1, 2, 10), (1, 12, 10), (100, 1, 100), (100, 8, 10):
            yield _diagnosis_trial(network, rows, present, absent)


def _seconds(function: Callable[..., Any], *arguments: Any) -> float:
    """The CPU time of the quickest of some calls."""
    spent: list[float] = []
    while len(spent) < 2 or sum(spent) < _TIMED_SECONDS:
        start = time.process_time()
        function(*arguments)
        spent.append(time.process_time() - start)
    return min(spent)


def _block(network: tbn.Network, codes: workload.Codes) -> Block:
    return cases_of(network.structure, tbn.Evidence(codes)).read(0, workload.row_count(codes))


def _planned(network: tbn.Network) -> Planned:
    """For all marginals, with gaps in every column."""
    block = _block(network, dict.fromkeys(network.names, np.array([-1, 0])))
    question, structure = Question(tuple(zip(range(len(network))))), network.structure
    task = Task(structure, network.sparsity, question, signature_of(structure, block), _MEMORY)
    return Planned(task, (), 1)


def _backend_trials(
    network: tbn.Network, plan: Planned, backend: Backend, mesh: Mesh | None
) -> Iterator[Trial]:
    stages = staged(plan.program, backend)

    def estimate() -> Estimate:
        price = partial(backend.price, numbers=Linear, density=plan.density)
        return host_estimate(stages, Linear, mesh, _MEMORY, price)

    start, model = time.process_time(), network.checked()
    executable = Executable(plan, Option(backend, mesh, 0, 0, 0), Linear, model)
    run = partial(executable.rows.pieces, executable.bound_to(model).constants)
    building = time.process_time() - start
    for count in 1, 64, 2048:
        block = _block(network, workload.scattered_rows(network, count))
        ports = row_ports(rows_of(network.structure, block, plan.task.signature)[0])
        start = time.process_time()
        run(ports)
        if count == 1 and backend.uses_patterns:  # XLA compiles at the first call.
            kind = "building " + "the " * (mesh is None) + backend.name
            yield Trial(kind, building + time.process_time() - start, lambda: estimate().build)
        seconds = _seconds(run, ports)
        yield Trial(backend.name, seconds, lambda n=count: estimate().seconds(n, _MEMORY, 1))


def _two_layers(roots: int, findings: int, causes: int) -> tbn.Network:
    random, states = np.random.default_rng(0), ("absent", "present")
    nodes: list = [tbn.Table(f"D{i}", states, [0.99, 0.01]) for i in range(roots)]
    for j in range(findings):
        strengths = {f"D{i}": random.uniform(0.1, 0.9) for i in random.permutation(roots)[:causes]}
        nodes.append(tbn.NoisyOr(f"F{j}", states, strengths, 0.01))
    return tbn.Network(nodes)


def _diagnosis_trial(network: tbn.Network, rows: int, present: int, absent: int) -> Trial:
    findings = [name for name in network.names if name.startswith("F")]
    row = np.repeat([1, 0, -1], [present, absent, len(findings) - present - absent])
    codes = np.random.default_rng(0).permuted(np.tile(row, (rows, 1)), axis=1)
    block = _block(network, dict(zip(findings, codes.T, strict=True)))
    roots = len(network) - len(findings)
    route = partial(diagnosis_of, network.checked(), tuple(zip(range(roots))), block, _MEMORY)
    seconds = _seconds(lambda: route().run(np.empty((2 * roots, rows))))
    return Trial("diagnosis", seconds, lambda: route().seconds)
