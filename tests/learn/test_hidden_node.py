import networkx as nx
import numpy as np
import pytest

import tensorbn as tbn
from tests.oracle import assert_close, base


def triangle():
    """B and C share a cause that is not in the network, so a hidden node can match it exactly."""
    whole = tbn.Network(
        [
            tbn.Table("A", [0, 1], [0.6, 0.4]),
            tbn.Table("H", [0, 1], [[0.9, 0.1], [0.15, 0.85]], ["A"]),
            tbn.Table("B", [0, 1], [[0.8, 0.2], [0.3, 0.7]], ["H"]),
            tbn.Table("C", [0, 1], [[0.9, 0.1], [0.2, 0.8]], ["H"]),
        ]
    )
    abc = tbn.joint(whole, ["A", "B", "C"])
    ab = abc.sum(2)
    b = tbn.Table("B", [0, 1], ab / ab.sum(1, keepdims=True), ["A"])
    return tbn.Network([whole["A"], b, tbn.Table("C", [0, 1], abc / ab[..., None], ["A", "B"])])


def test_a_triangle_is_matched():
    found = tbn.break_loop(triangle())
    assert (found.link, found.cause, found.effects) == (("B", "C"), "A", ("B", "C"))
    assert set(found.network.arcs) == {("A", "H"), ("H", "B"), ("H", "C")}
    assert max(found.largest_error, found.divergence) < 1e-4
    assert_close(tbn.joint(found.network, list("ABC")), tbn.joint(triangle(), list("ABC")), 1e-3)


@pytest.mark.slow
def test_from_rows():
    found = tbn.break_loop(triangle(), tbn.sample(triangle(), 20_000), restarts=2)
    assert found.rms_error <= found.largest_error < 0.02


@pytest.mark.slow
def test_a_state_without_rows_stays_possible():
    rows = tbn.sample(triangle(), 500).query("B == '0'")
    assert tbn.break_loop(triangle(), rows, restarts=1).network.parameters.min() > 0


@pytest.mark.slow
def test_a_longer_loop_reports_what_it_loses():
    asia = tbn.example("asia")
    found = tbn.break_loop(asia, restarts=2)
    assert nx.is_forest(nx.Graph(found.network.arcs))
    old, new = (tbn.joint(net, asia.names) for net in (asia, found.network))
    assert_close(found.divergence, old[old > 0] @ np.log2(old[old > 0] / new[old > 0]), 1e-9)


def test_a_network_without_a_loop_is_refused():
    with pytest.raises(tbn.ModelError, match="no loop"):
        tbn.break_loop(base())
