"""The edges of intervals in files."""

import json

import pytest

import tensorbn as tbn

INF = float("inf")
EDGES = (-INF, 1e-7, 0.1 + 0.2, 65.0, INF)


def network(labels):
    age = tbn.Table("Age", tbn.Intervals(EDGES, labels), [0.25] * 4)
    level = tbn.NoisyMax(
        "Level", tbn.Intervals([0, 1, 2], labels and labels[:2]), {"Age": [[1, 0]] * 4}
    )
    return tbn.Network([age, level])


@pytest.mark.parametrize("suffix", ["json", "bif", "net", "xdsl", "xml"])
@pytest.mark.parametrize("labels", [None, ["a", "b", "c d", "<e"]], ids=["spelled", "named"])
def test_edges_survive_to_the_last_bit(tmp_path, suffix, labels):
    tbn.write(net := network(labels), path := tmp_path / f"net.{suffix}")
    copy = tbn.read(path)
    assert copy["Age"] == net["Age"]
    assert (copy["Age"].states.edges, copy["Level"].states.edges) == (EDGES, (0, 1, 2))
    if suffix == "json":
        json.loads(path.read_text(), parse_constant=pytest.fail)


@pytest.mark.parametrize("suffix", ["bif", "net", "xdsl", "xml"])
def test_pyagrum_still_opens_such_files(tmp_path, suffix):
    gum = pytest.importorskip("pyagrum")
    path = tmp_path / f"net.{suffix.replace('xml', 'bifxml')}"
    ages = tbn.Intervals([0, 30, INF], ["young", "old"])
    tbn.write(tbn.Network([tbn.Table("Age", ages, [0.25, 0.75])]), path)
    assert gum.loadBN(str(path)).cpt("Age").tolist() == [0.25, 0.75]


def test_pyagrums_discretized_variables():
    gum = pytest.importorskip("pyagrum")
    net = tbn.from_pyagrum(gum.fastBN("A[0,1.5,3]->B"))
    assert net["A"].states.edges == (0, 1.5, 3)
    assert tbn.encode(net, {"A": 2}).codes["A"] == 1


def hugin(tmp_path, values):
    (path := tmp_path / "net.net").write_text(
        f'node A {{ states = ("" "high"); subtype = interval; state_values = ({values}); }}\n'
        "potential (A) { data = (0.5 0.5); }"
    )
    return tbn.read(path)["A"].states


def test_hugins_intervals(tmp_path):
    assert hugin(tmp_path, "-infinity 2.5 9") == tbn.Intervals(
        [-INF, 2.5, 9], ["-infinity - 2.5", "high"]
    )
    assert hugin(tmp_path, "0 2.5 9").edges == (0, 2.5, 9)
    assert type(hugin(tmp_path, "0 0 9")) is tuple  # A single point is no interval.
    with pytest.raises(tbn.FormatError, match=r"line 1: .* needs 3 numbers as edges"):
        hugin(tmp_path, "0 9")


def test_genies_intervals(data):
    net = tbn.read(data / "xdsl/plain/HeparII_intervals.xdsl")
    assert net["age"].states.edges == (0, 30, 50, 65, INF)
    assert tbn.posterior(net, {"age": 50}, "age")["age"].tolist() == [0, 0, 1, 0]
