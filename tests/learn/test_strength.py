import numpy as np
import pandas as pd
import pytest

import tensorbn as tbn
from tests.oracle import base

ROWS = tbn.sample(tbn.example("sprinkler"), 3000).assign(noise=np.arange(3000) % 3)


@pytest.mark.parametrize("method", ["search", "pc"])
def test_true_arcs_are_strong_and_only_colliders_are_directed(method):
    found = tbn.arc_strength(ROWS, 20, method)
    assert list(found.columns) == ["parent", "child", "strength", "direction"]
    assert found.strength.is_monotonic_decreasing
    sure, net = found[found.strength > 0.8], tbn.example("sprinkler")
    assert {frozenset(arc) for arc in sure[["parent", "child"]].values} == {
        frozenset(arc) for arc in net.arcs
    }
    assert sure[sure.direction > 0.8].child.tolist() == [net.names[-1]] * 2


def test_a_borderline_arc_is_as_strong_in_rows_as_in_their_counts():
    patterns = pd.DataFrame({"A": [0, 0, 1, 1], "B": [0, 1, 0, 1], "n": [271, 229, 229, 271]})
    rows = patterns.loc[patterns.index.repeat(patterns.n), ["A", "B"]]
    for found in tbn.arc_strength(rows), tbn.arc_strength(patterns, weights="n"):
        [(strength, direction)] = found[["strength", "direction"]].values
        assert 0.4 < strength < 0.6  # Its gain in ln L is just the price of BIC.
        assert direction == 0.5


def test_the_seed_repeats_and_constraints_hold():
    found = tbn.arc_strength(ROWS[:200], 5, required=[("noise", ROWS.columns[0])])
    assert found.equals(tbn.arc_strength(ROWS[:200], 5, required=[("noise", ROWS.columns[0])]))
    assert ["noise", ROWS.columns[0], 1, 1] in found.values.tolist()


def test_no_arcs_and_bad_input():
    assert tbn.arc_strength([{"A": 0, "B": 1}] * 5, 3).empty
    with pytest.raises(tbn.ModelError, match="at least 1"):
        tbn.arc_strength(ROWS, 0)
    with pytest.raises(tbn.ModelError, match="resamples rows"):
        tbn.arc_strength(base())
