"""Ways to make a query take a backend, or a kind of number, that the chooser would not."""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np

import tensorbn as tbn
from tensorbn import costs
from tensorbn.backends import backend
from tensorbn.backends.circuit import expand
from tensorbn.backends.numbers import Linear
from tensorbn.engine import chooser, options
from tensorbn.planner.problem import Goal
from tensorbn.runtime import cache
from tensorbn.runtime.xla import local_mesh

ON_NUMPY = "einsum", "circuit", "products", "narrowed"
COMPILED = "cpu", "cpu products", "cpu wide", "gpu", "gpu circuit"

_CHANGES = {
    "products": [(expand, "_LEAST_PRODUCT_TERMS", 0), (expand, "_PRODUCT_MARGIN", 0)],
    "narrowed": [(costs, "NARROWED_TERMS", 10)],
    "cpu": [(backend, "_FEW_STEPS", 0)],
    "cpu products": [(expand, "_LEAST_PRODUCT_TERMS", 8), (expand, "_PRODUCT_MARGIN", 0)],
    "cpu wide": [(backend.Xla, "wide_terms", lambda *_: 20)],
    "gpu circuit": [(backend, "_MOST_GPU_STEPS", 0)],
}


@contextmanager
def forgetting():
    """Start with nothing cached, and leave nothing behind."""
    with patch.object(cache, "_cache", cache._Cache()):
        yield


@contextmanager
def on_backend(name):
    """Every program in the block runs there, with thresholds lowered so that small ones qualify."""

    def only(call, plan, _):
        chosen, mesh = backend.NumpyEinsum(), None
        sums = call.question.goal is Goal.POSTERIOR and not call.question.slopes
        if name in COMPILED:
            chosen, mesh = backend.Xla("gpu" in name, 4), local_mesh(one_device=True)
        elif name in ("circuit", "products"):
            chosen = backend.NumpyCircuit()
        elif name == "narrowed" and sums and call.numbers is Linear and not plan.program.margins:
            chosen, _ = options._narrowed(call, plan)
        return [options.Option(chosen, mesh, 1e-9, 0, 1e-9)], 0

    patches = [patch.object(chooser, "options_for", only)]
    patches += [patch.object(*change) for change in _CHANGES.get(name, [])]
    with forgetting(), tbn.running(lowering=name[:3] if name in COMPILED else None):
        try:
            for each in patches:
                each.start()
            yield
        finally:
            for each in patches:
                each.stop()


LOG_RARE = 12 * np.log(1e-30)


def with_rare_findings(net, case):
    """A network and a case with the same posteriors, whose total is `LOG_RARE` lower."""
    rows = [[1 - 1e-30, 1e-30]] * 2
    nodes = [tbn.Table("rare", ["0", "1"], [0.5, 0.5])]
    nodes += [tbn.Table(f"rare{i}", ["0", "1"], rows, ["rare"]) for i in range(12)]
    return net.replace(*nodes), case | {f"rare{i}": "1" for i in range(12)}


@contextmanager
def by_diagnosis():
    """Two-layer diagnosis takes every query that it can, since planning seems so dear."""
    with forgetting(), patch.object(costs, "PLAN_CAUSE_SECONDS", 10.0):
        yield
