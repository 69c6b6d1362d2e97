"""The recipe in docs/devices.md, on a cluster of two local processes."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tensorbn as tbn
from tests.oracle import assert_close

PAGE = Path(__file__).parents[2] / "docs" / "devices.md"


@pytest.mark.slow
def test_each_worker_plans_once_and_compiles_once(tmp_path):
    distributed = pytest.importorskip("distributed")
    recipe = {"__name__": "recipe"}
    exec(re.search(r"```py\n(import dask.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1], recipe)

    net, random, parts = tbn.example("asia"), np.random.default_rng(0), []
    for part, rows in enumerate([20_000, 1, 0, 700, 8192, 50, 3000, 9000]):
        frame = tbn.sample(net, rows, seed=part)[["either", "lung", "xray"]].astype("string")
        frame = frame.mask(random.random(frame.shape) < [0, part % 2 * 0.3, part % 3 / 2])
        frame.loc[frame.index[5:6], ["either", "lung"]] = "no", "yes"  # Impossible.
        frame["id"], smoke = 10**5 * part + np.arange(rows), ["yes", "no"][part % 2]
        (folder := tmp_path / "in" / f"smoke={smoke}").mkdir(parents=True, exist_ok=True)
        frame.to_parquet(folder / f"{part}.parquet")
        parts.append(frame.assign(smoke=smoke))

    def start_counting(dask_worker):
        import jax

        from tensorbn.planner.planner import Planner

        events, plan = dask_worker.__dict__.setdefault("counted", []), Planner.__init__
        Planner.__init__ = lambda *given: events.append("plan") or plan(*given)
        jax.monitoring.register_event_duration_secs_listener(
            lambda event, *_, **__: "backend_compile" in event and events.append("compile")
        )

    here = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=2, host="127.0.0.1", **here) as on,
        distributed.Client(on) as client,
    ):
        client.run(start_counting)
        recipe["score_folder"](tmp_path / "in", tmp_path / "out", net, ["tub", "bronc"])
        counted = client.run(lambda dask_worker: dask_worker.counted)
    assert list(counted.values()) == [["plan", "compile"]] * 2

    rows, found = pd.concat(parts), pd.read_parquet(tmp_path / "out").sort_values("id")
    expected = tbn.posterior(net, rows, ["tub", "bronc"]).to_frame()
    assert found["id"].tolist() == rows["id"].tolist()
    assert expected.isna().any(axis=None)
    assert_close(found[expected.columns], expected, 1e-9)
