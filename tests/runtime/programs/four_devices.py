"""Run with four CPU devices. Each answer must equal that of one device."""

import jax
import numpy as np
import pandas as pd
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import tensorbn as tbn
from tests.diagrams import oil
from tests.oracle import assert_close, fever

net = tbn.example("asia")
frame = tbn.sample(net, 1003)
frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.5)
rows = tbn.encode(net, frame[:1000])


def queries():
    with jax.default_device(jax.devices()[0]):
        expected = tbn.posterior(net, frame).to_frame()
    for lowering in "cpu", "gpu":
        with tbn.running(lowering=lowering):
            for count in 1003, 130, 3:
                assert_close(tbn.posterior(net, frame[:count]).to_frame(), expected[:count])
    with jax.default_device(jax.devices()[0]):
        expected = tbn.mpe(net, frame).log_prob
    with tbn.running(lowering="cpu"):
        assert_close(tbn.mpe(net, frame).log_prob, expected)


def fitting():
    start = tbn.Network.from_data(frame, net.arcs)
    with jax.default_device(jax.devices()[0]):
        expected = tbn.fit(start, frame, max_iter=10, restarts=2)
    found = tbn.fit(start, frame, max_iter=10, restarts=2)
    assert_close(found.network.parameters, expected.network.parameters, 1e-10)


def loss(net, rows):
    return tbn.log_likelihood(net, rows).mean()


def the_callers_sharding():
    expected, slope = tbn.posterior(net, rows)["lung"], jax.jit(jax.grad(loss))(net, rows)
    for kind in AxisType.Auto, AxisType.Explicit:
        mesh = jax.make_mesh((4,), ("batch",), (kind,))
        split = jax.device_put(rows, NamedSharding(mesh, P("batch")))
        compiled = jax.jit(lambda n, e: tbn.posterior(n, e)["lung"]).lower(net, split).compile()
        found = compiled(net, split)
        assert_close(found, expected, 1e-5)
        assert found.sharding.shard_shape(found.shape) == (250, 2)
        assert "all-gather" not in compiled.as_text()
        with jax.set_mesh(mesh):
            assert_close(jax.jit(jax.grad(loss))(net, split).parameters, slope.parameters, 1e-5)
            codes = jax.device_put(np.array([0, 1, 2, -1]), P("batch"))
            utility = jax.jit(tbn.solve)(oil(), tbn.Evidence({"Oil": codes})).expected_utility
        assert_close(utility, [0, 50, 200, 22.5], 1e-5)

    def mapped(net, rows):
        specs = {"in_specs": (P(), P("batch")), "out_specs": P("batch")}
        return jax.shard_map(tbn.log_likelihood, mesh=mesh, **specs)(net, rows).mean()

    with jax.set_mesh(mesh):
        assert_close(jax.jit(jax.grad(mapped))(net, split).parameters, slope.parameters, 1e-5)


def uneven_rows():
    mesh = jax.make_mesh((2, 2), ("a", "b"), (AxisType.Auto,) * 2)
    gate = jax.device_put(fever(3), NamedSharding(mesh, P()))
    some = tbn.encode(fever(3), pd.DataFrame({"E": ["yes", "no", None] * 3}))
    assert_close(jax.jit(loss)(gate, some), loss(fever(3), some), 1e-5)


if __name__ == "__main__":
    assert jax.device_count() == 4
    for check in the_callers_sharding, uneven_rows, queries, fitting:
        check()
