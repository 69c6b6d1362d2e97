"""What tests run in a process of its own. Each is a generator, for `results_of`."""

import multiprocessing
import os
import resource
import signal
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import psutil

import tensorbn as tbn
from benchmarks import h100, learning, workload
from benchmarks.measure import peak_growth
from benchmarks.processes import yielded_within
from tests.diagrams import oil
from tests.oracle import base, fever, grid
from tests.routes import by_diagnosis


def results_of(program, *arguments):
    """What it yields. A hang fails the test, in place of stopping the suite."""
    results, fault = yielded_within(600, program, *arguments)
    assert not fault, f"After {len(results)} results: {fault}"
    return results


def tangled_findings(count):
    """Two layers and a case, in which every finding is present and shares all its causes."""
    random, states = np.random.default_rng(0), ["no", "yes"]
    roots = [tbn.Table(f"D{i}", states, [0.99, 0.01]) for i in range(200)]
    gates = [
        tbn.NoisyOr(f"F{j}", states, {root.name: random.random() for root in roots}, 0.01)
        for j in range(count)
    ]
    return tbn.Network([*roots, *gates]), {gate.name: "yes" for gate in gates}


def interrupted_diagnosis():
    """Yields the route, and the seconds from Ctrl-C to the end of the call."""
    net, case = tangled_findings(21)
    rows, targets, sent = [case] * 40, ["D0", "D1"], []

    def interrupt():
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    with by_diagnosis():
        yield tbn.plan(net, rows, targets).route
        threading.Timer(1.5, interrupt).start()
        try:
            tbn.posterior(net, rows, targets)
        except KeyboardInterrupt:
            yield time.monotonic() - sent[0]


def threads_with_cutsets(path):
    """Yields each case's answer from one of seven threads, beside that of a plain call."""
    net = tbn.read(path)
    cases, cutset = workload.scattered_cases(net, 56), tbn.loop_cutset(net)[:2]
    with ThreadPoolExecutor(7) as pool:
        answers = list(pool.map(lambda case: tbn.posterior(net, case, cutset=cutset), cases))
    for case, answer in zip(cases, answers, strict=True):
        yield [np.concatenate([*post.values()]) for post in (answer, tbn.posterior(net, case))]


def queries_in_a_fork():
    """Yields the parent's answer, and the child's for few and many rows: each one or its error."""
    net = grid(4)
    rows = tbn.Evidence(workload.scattered_rows(net, 100_000))

    def ask(rows):
        return tbn.posterior(net, rows)["G3_3"][0].tolist()

    def child():
        for lowering, count in (None, 1), (None, len(rows)), ("cpu", len(rows)):
            try:
                with tbn.running(lowering=lowering):
                    sender.send(ask(rows[:count]))
            except tbn.TensorBNError as error:
                sender.send(str(error))

    with tbn.running(lowering="cpu"):
        yield ask(rows)
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    with warnings.catch_warnings(action="ignore"):  # JAX and Python both advise against it.
        (process := context.Process(target=child)).start()
    sender.close()
    try:
        for _ in range(3):
            if not receiver.poll(120):
                raise TimeoutError("The child hangs.")
            yield receiver.recv()
    finally:
        process.kill()


def within_an_address_space(spare):
    """Yields the default memory under `ulimit -v`, and the answer of a query that wants more."""
    net, posterior, plan = grid(9, states=5), tbn.posterior, tbn.plan
    case = {"G8_8": "0"}
    limit = psutil.Process().memory_info().vms + spare
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    yield plan(net, case).memory_limit
    yield posterior(net, case)["G8_8"]


def jitted_gradient(path, rows, memory):
    """Yields by how much running it raises the resident size, and whether it is finite."""
    net = learning.random_start(tbn.read(path))
    given = jax.device_put((net, tbn.Evidence(workload.scattered_rows(net, rows))))
    slope = jax.jit(jax.grad(lambda net, rows: tbn.log_likelihood(net, rows, memory=memory).sum()))
    compiled = slope.lower(*given).compile()
    growth, found = peak_growth(lambda: jax.block_until_ready(compiled(*given)))
    yield growth
    yield bool(jnp.isfinite(found.parameters).all())


def compiled_for_an_h100():
    """Yields a name and the launches for each traceable query, its gradient and a step of EM."""
    net = fever(3).replace(tbn.Table("T", ["a", "b", "c"], np.ones((2, 2, 3)) / 3, ["C0", "E"]))
    codes = np.zeros(4096, np.int32)
    rows = tbn.Evidence({"E": codes, "T": codes}, {"C1": np.ones((len(codes), 2), np.float32)})
    queries = {
        "posterior": (lambda *given: tbn.posterior(*given)["C0"], net, rows),
        "joint, by a cutset": (lambda m, e: tbn.joint(m, ["C1", "E"], e, cutset="C0"), net, rows),
        "log_likelihood": (tbn.log_likelihood, net, rows),
        "loopy_posterior": (lambda *given: tbn.loopy_posterior(*given)["C0"], net, rows),
        "solve": (lambda *given: tbn.solve(*given).expected_utility, oil(), None),
    }
    for name, (query, *given) in queries.items():
        slope = jax.grad(lambda *given, query=query: (query(*given) ** 2).sum())
        yield name, h100.compile_for_h100(query, *given).work.launches
        yield f"the gradient of {name}", h100.compile_for_h100(slope, *given).work.launches

    def em_step(tables, rows):
        """A table's expected counts are the posteriors of its family, added up."""
        nodes = [tbn.Table(n.name, n.states, tables[n.name], n.parents) for n in pair.nodes]
        model = tbn.Network(nodes)
        counts = {n.name: tbn.joint(model, [*n.parents, n.name], rows).sum(0) for n in nodes}
        return {name: count / count.sum(-1, keepdims=True) for name, count in counts.items()}

    pair = base()
    with jax.enable_x64(True):
        step = h100.compile_for_h100(em_step, learning.tables(pair), tbn.Evidence({"B": codes}))
    yield "a step of EM", step.work.launches
