"""The UAI competitions' problems, against the printed digits of their answers."""

import math

import numpy as np
import pytest

import tensorbn as tbn
from benchmarks.uai import distance, read_answers
from tensorbn.formats.models.uai_tasks import read_evid
from tests.oracle import assert_close

QUICK = ["CSP_12", "Grids_12", "Pedigree_12", "Promedus_29"]
SLOW = [
    *("DBN_11", "Grids_11", "Grids_15", "ObjectDetection_28", "Pedigree_11", "Segmentation_11"),
    *("linkage_14", "linkage_16", *(f"Promedus_{n}" for n in range(11, 38, 2) if n != 29)),
]


def check(path, **options):
    model = tbn.read(path)
    evidence = read_evid(f"{path}.evid", model)
    found = tbn.posterior(model, evidence, **options)
    [log_total] = tbn.log_likelihood(model, evidence, **options)
    numbers = np.hstack([*(found[name][0] for name in model.names), log_total / math.log(10)])
    assert distance(numbers, read_answers(path)) <= 1


@pytest.mark.parametrize("name", QUICK + [pytest.param(n, marks=pytest.mark.slow) for n in SLOW])
def test_marginals_and_total(data, name):
    check(data / f"uai/{name}.uai")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Grids_15", "linkage_14"])
def test_in_a_small_memory(data, name):
    check(data / f"uai/{name}.uai", memory=2**26)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["barley", "munin1", "link"])
def test_a_batch_on_a_wide_network_equals_its_rows_alone(data, name):
    net = tbn.read(data / f"bnlearn/{name}.bif")
    rows = tbn.sample(net, 70)
    rows = rows.where(np.random.default_rng(0).random(rows.shape) < 0.25)
    together = tbn.posterior(net, rows).to_frame()
    for row in 0, 69:
        alone = tbn.posterior(net, rows.iloc[row].dropna().to_dict()).to_frame()
        assert_close(together.iloc[row], alone.iloc[0], 1e-10)
