import numpy as np
import pytest
from hypothesis import given, settings

import tensorbn as tbn
from tests.oracle import (
    assert_close,
    base,
    enumerate_case,
    generators,
    random_cases,
    random_network,
)


@settings(max_examples=40)
@given(generators)
def test_information_gain_against_enumeration(random):
    net = random_network(random, nodes=5, gates=0.3)
    cases = random_cases(random, net, 2)
    found = tbn.information_gain(net, "v2", evidence=cases)
    assert sorted(found) == ["v0", "v1", "v3", "v4"]
    for (row, case), test in zip([*enumerate(cases)] * 2, found, strict=True):
        [joint], _ = enumerate_case(net, case, [["v2", test]])
        apart, some = np.outer(joint.sum(1), joint.sum(0)), joint != 0
        assert_close(found[test][row], (joint[some] * np.log2(joint[some] / apart[some])).sum())


def test_the_best_test_on_child(data):
    case = {"LowerBodyO2": "<5", "CO2Report": ">=7.5", "XrayReport": "Oligaemic", "Age": "0-3_days"}
    bits = tbn.information_gain(tbn.read(data / "bnlearn/child.bif"), "Disease", evidence=case)
    assert bits["LVHreport"] == pytest.approx(0.3611132972, abs=1e-9)
    assert bits.is_monotonic_decreasing


def test_doing_is_not_seeing():
    assert_close(tbn.posterior(tbn.do(base(), {"B": 1}))["A"], [0.7, 0.3])
    assert_close(tbn.posterior(tbn.do(base(), {"A": 1}))["B"], [0.1, 0.9])
    with pytest.raises(tbn.EvidenceError, match='"7" is not a state'):
        tbn.do(base(), {"A": "7"})


def test_information_gain_of_many_rows_equals_that_of_each(monkeypatch):
    monkeypatch.setattr("tensorbn.query.information._PIECE_ENTRIES", 0)
    monkeypatch.setattr("tensorbn.query.information._LEAST_ROWS", 2)
    net = tbn.example("asia")
    cases = [{}, {"lung": "no"}, {"xray": "yes"}, {"either": "no"}, {"dysp": "no", "tub": "yes"}]
    found = tbn.information_gain(net, "lung", None, [*cases, {"either": "no", "tub": "yes"}])
    for row, case in enumerate(cases):
        alone = tbn.information_gain(net, "lung", None, case)
        assert abs(found.loc[row] - alone).max(skipna=False) < 1e-12
    assert found.iloc[-1].isna().all()
