"""Both dialects of .dsc."""

import re
from pathlib import Path

import numpy as np
import pytest

import tensorbn as tbn

SAMPLE = Path(__file__).with_name("rows.dsc")


def test_rows_go_by_their_positions():
    net = tbn.read(SAMPLE)
    assert net["C"].table()[..., 0].tolist() == [[0.1, 0.3, 0.5], [0.2, 0.4, 0.6]]
    assert (net["C"].states, net["B"].states) == (("no", "yes, sir"), ("0", "1", "2"))
    assert (net.title, net["B"].title, net["B"].position) == ("Rows", "Second", (30, 40))


def test_rows_whose_positions_are_all_zero_go_in_order(tmp_path):
    (path := tmp_path / "m.dsc").write_text(re.sub(r"\(\d, \d\)", "(0, 0, 0)", SAMPLE.read_text()))
    assert tbn.read(path)["C"].table()[..., 0].tolist() == [[0.1, 0.2, 0.3], [0.4, 0.5, 0.6]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(1, 0)", "(0, 0)", "line 10: .* twice"),
        ("(1, 0)", "(2, 0)", "a position from 0 for each parent"),
        ("(1, 0) : 0.2, 0.8;", "", "expected 6 rows, not 5"),
        ("(1, 0) : 0.2, 0.8", "function : max", '"function : max", which cannot be read'),
        ("discrete[3]", "continuous", "no other type"),
        ("discrete[3]", "discrete[4]", "declares 4 states"),
    ],
)
def test_faults_are_named(tmp_path, old, new, message):
    (path := tmp_path / "m.dsc").write_text(SAMPLE.read_text().replace(old, new))
    with pytest.raises(tbn.FormatError, match=message):
        tbn.read(path)


def test_public_files_equal_their_twins(data):
    assert tbn.read(data / "dsc/bnlearn_asia.dsc") == tbn.example("asia")
    twin = tbn.read(data / "dsc/DS_SMOTE.xdsl")
    for node in tbn.read(data / "dsc/genie_DS_SMOTE.dsc").nodes:
        np.testing.assert_allclose(node.table(), twin[node.name].table(), atol=1e-8)
