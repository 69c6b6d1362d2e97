import re
from xml.etree import ElementTree

import numpy as np
import pytest

import tensorbn as tbn


def assert_valid_ids(net, path):
    tbn.write(net, path)
    assert tbn.read(path) == net
    nodes = ElementTree.parse(path).find("nodes")
    for elements in (list(nodes), *(node.findall("state") for node in nodes)):
        ids = [element.get("id") for element in elements]
        assert len(set(ids)) == len(ids)
        assert all(re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", id_) for id_ in ids)


@pytest.mark.parametrize("name", ["child", "link", "water"])
def test_public_networks_get_ids_that_smile_takes(data, tmp_path, name):
    [source] = (data / "bnlearn").glob(f"{name}.bif*")
    assert_valid_ids(tbn.read(source), tmp_path / "net.xdsl")


def test_ids_that_would_collide_stay_distinct(tmp_path):
    names = ["0", "State0", "Node0", "a b", "a-b", "a_b", "<5", "é", "年", "齢", '"&']
    roots = [tbn.Table(name, names, np.ones(len(names)) / len(names)) for name in names]
    gate = tbn.NoisyOr("an effect", ["0", "1"], {"a b": np.linspace(0, 1, len(names))})
    assert_valid_ids(tbn.Network([gate, *roots]), tmp_path / "net.xdsl")


def test_a_state_that_genie_has_renamed_keeps_its_new_name(tmp_path):
    tbn.write(tbn.Network([tbn.Table("A", ["0", "1"], [0.5, 0.5])]), path := tmp_path / "net.xdsl")
    path.write_text(path.read_text().replace('<state id="State0"', '<state id="low"'))
    assert tbn.read(path)["A"].states == ("low", "1")
