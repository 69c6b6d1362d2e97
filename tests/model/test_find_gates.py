import jax
import numpy as np
import pytest
from hypothesis import given, settings

import tensorbn as tbn
from tensorbn.formats.models.uai_tasks import read_evid
from tests.oracle import (
    assert_close,
    chain,
    fever,
    full_joint,
    generators,
    random_network,
    random_rows,
)

NO_YES = ["no", "yes"]


def as_tables(net):
    return tbn.Network(tbn.Table(n.name, n.states, n.table(), n.parents) for n in net.nodes)


def as_graph(net, random, scales=()):
    """With the potentials and their axes shuffled."""
    potentials = []
    for i, node in enumerate(net.nodes):
        scope, axes = [*node.parents, node.name], random.permutation(len(node.parents) + 1)
        table = node.table() / node.table().sum(-1, keepdims=True) * [*scales, *[1] * len(net)][i]
        potentials.append(tbn.Potential(f"f{i}", table.transpose(axes), [scope[a] for a in axes]))
    shuffled = [potentials[i] for i in random.permutation(len(net))]
    return tbn.FactorGraph(shuffled, {node.name: node.states for node in net.nodes})


def assert_same_joint(net, found):
    """Entry by entry and relatively, so that no evidence could tell them apart."""
    kept = [net.names.index(name) for name in found]
    assert kept == sorted(kept)
    expected = np.einsum(full_joint(net, {}), range(len(net)), kept)
    np.testing.assert_allclose(full_joint(found, {}), expected, rtol=1e-10, atol=0)


def divorced(random, zeros):
    """Roots, and a random tree of small gates over them, whose top is E. A root may recur."""
    size, kind = random.integers(2, 5), [tbn.NoisyMax, tbn.NoisyMin][random.integers(2)]
    roots = [
        tbn.Table(f"C{i}", range(n), random_rows(random, (n,), 0))
        for i, n in enumerate(random.integers(2, 4, random.integers(2, 4)))
    ]
    nodes, loose, count = list(roots), [], random.integers(1, 5)
    for i in range(count):
        last = i == count - 1
        causes = {}
        for root in roots:
            if last or not causes or random.random() < 0.4:
                causes[root.name] = random_rows(random, (len(root.states), size), zeros)
                causes[root.name][0] = np.eye(size)[:: kind.direction][0]
        while loose and (last or random.random() < 0.6):
            causes[loose.pop()] = np.eye(size)
        leak = random_rows(random, (size,), 0) if random.random() < 0.5 else None
        nodes.append(kind("E" if last else f"M{i}", range(size), causes, leak))
        loose.append(nodes[-1].name)
    return tbn.Network(nodes)


@settings(max_examples=150)
@given(generators)
def test_the_joint_of_the_remaining_variables_is_unchanged(random):
    net = random_network(random, gates=0.6, zeros=random.choice([0, 0.5, 0.95]))
    net = as_tables(net) if random.random() < 0.7 else net
    keep = [name for name in net if random.random() < 0.2]
    found, merged = tbn.find_gates(net, keep=keep, return_merged=True)
    assert_same_joint(net, found)
    assert set(merged) == set(net) - set(found) and set(merged.values()) <= set(found)
    inner = {parent for parent, _ in net.arcs} & {child for _, child in net.arcs}
    assert set(merged) <= inner - set(keep)


@settings(max_examples=100)
@given(generators)
def test_any_expanded_gate_is_recognized(random):
    size, zeros = random.integers(2, 6), random.choice([0, 0.5])
    sizes = random.integers(1, 5, random.integers(2, 5))
    roots = [tbn.Table(f"C{i}", range(n), np.ones(n) / n) for i, n in enumerate(sizes)]
    causes = {root.name: random_rows(random, (len(root.states), size), zeros) for root in roots}
    kind = [tbn.NoisyMax, tbn.NoisyMin][random.integers(2)]
    net = tbn.Network([*roots, kind("E", range(size), causes, random_rows(random, (size,), zeros))])
    found = tbn.find_gates(as_tables(net))
    assert isinstance(found["E"], tbn.Gate)
    assert_same_joint(net, found)


@settings(max_examples=100)
@given(generators)
def test_a_divorced_gate_becomes_one_gate(random):
    net = divorced(random, zeros=0)
    for form in net, as_tables(net), as_graph(net, random):
        found, merged = tbn.find_gates(form, return_merged=True)
        assert merged == {name: "E" for name in net if name.startswith("M")}
        assert isinstance(found["E"], tbn.Gate)
        assert_same_joint(net, found)


@settings(max_examples=50)
@given(generators)
def test_a_divorced_gate_with_zeros_keeps_its_joint(random):
    net = divorced(random, zeros=0.6)
    assert_same_joint(net, tbn.find_gates(as_tables(net)))


@settings(max_examples=50)
@given(generators)
def test_a_directed_factor_graph_becomes_a_network(random):
    net = random_network(random, nodes=random.integers(2, 8), gates=0.3)
    found = tbn.find_gates(as_graph(net, random, scales=[4, 0.25]), keep=net.names)
    assert isinstance(found, tbn.Network)
    assert_same_joint(net, found)


def test_a_factor_graph_whose_total_is_not_one_stays():
    scaled = as_graph(fever(3), np.random.default_rng(0), scales=[2])
    pair = [[0.9, 0.1], [0.1, 0.9]]
    cycle = tbn.FactorGraph({("A", "B"): pair, ("B", "C"): pair, ("C", "A"): pair})
    for graph in scaled, cycle, tbn.FactorGraph({("A", "B"): pair}), tbn.FactorGraph({"A": [0, 0]}):
        assert tbn.find_gates(graph) == graph


def test_a_noisy_or_comes_back_with_its_strengths():
    gate = tbn.find_gates(as_tables(fever(4, strength=1e-7, leak=1e-9)))["E"]
    assert isinstance(gate, tbn.NoisyOr)
    np.testing.assert_allclose(gate.parameters, [1e-7] * 4 + [1e-9], rtol=1e-12)


def test_a_rounded_table_needs_a_tolerance():
    net = fever(3, strength=1 / 3, leak=1 / 7)
    rounded = net.replace(tbn.Table("E", NO_YES, net["E"].table().round(6), net["E"].parents))
    assert tbn.find_gates(rounded) == rounded
    gate = tbn.find_gates(rounded, tolerance=1e-5)["E"]
    assert isinstance(gate, tbn.NoisyOr)
    assert np.abs(gate.table() - rounded["E"].table()).max() <= 1e-5


def test_a_tiny_entry_counts_as_much_as_a_large_one():
    on = np.array([[0, 1e-15], [1e-15, 5e-15]])
    net = fever(2).replace(tbn.Table("E", NO_YES, np.stack([1 - on, on], -1), ["C0", "C1"]))
    assert tbn.find_gates(net) == net


def test_what_is_not_a_link_of_one_gate_stays():
    noisy = fever(2).replace(tbn.NoisyOr("F", NO_YES, {"E": 0.5}))
    shared = fever(2).replace(*(tbn.NoisyOr(name, NO_YES, {"E": 1.0}) for name in "FG"))
    for net in noisy, shared, chain(4, np.eye(2)):
        assert tbn.find_gates(net) == net


def test_a_long_chain_and_a_protected_link():
    net = fever(1500)
    links = [tbn.NoisyOr("M0", NO_YES, {"C0": 0.5}, 0.01)]
    links += [tbn.NoisyOr(f"M{i}", NO_YES, {f"M{i - 1}": 1, f"C{i}": 0.5}) for i in range(1, 1500)]
    found = tbn.find_gates(tbn.Network([*net.nodes[:-1], *links]), keep="M9")
    assert [len(found[name].parents) for name in found.names[1500:]] == [10, 1491]
    assert_close(found["M9"].parameters, [0.5] * 10 + [0.01])


def test_an_influence_diagram_keeps_what_its_decisions_see():
    nodes = [*as_tables(fever(2)).nodes, tbn.NoisyOr("F", NO_YES, {"E": 1.0}, 0.1)]
    nodes += [tbn.Decision("D", NO_YES, ["E"]), tbn.Utility("U", [[1, 0], [0, 3]], ["D", "F"])]
    found = tbn.find_gates(diagram := tbn.InfluenceDiagram(nodes))
    assert found.names == diagram.names and isinstance(found["E"], tbn.NoisyOr)
    assert_close(tbn.solve(found).expected_utility, tbn.solve(diagram).expected_utility)


def test_bad_arguments():
    net = fever(2)
    for tolerance in -1, np.nan, "0.1":
        with pytest.raises(tbn.ModelError, match="tolerance"):
            tbn.find_gates(net, tolerance=tolerance)
    with pytest.raises(tbn.ModelError, match="not a variable"):
        tbn.find_gates(net, keep=["C9"])
    with pytest.raises(tbn.ModelError, match="outside jit"):
        jax.jit(tbn.find_gates)(net)


@pytest.mark.slow
@pytest.mark.parametrize("number", range(11, 38, 2))
def test_promedus(data, number):
    path = data / "uai" / f"Promedus_{number}.uai"
    graph = tbn.read(path)
    net, evidence = tbn.find_gates(graph), read_evid(f"{path}.evid", graph)[0]
    assert sum(clique.entries for clique in tbn.plan(net, evidence).cliques) < 5000
    [total], marginals = (
        np.array(path.with_suffix(f".uai.{task}").read_text().split()[1:], float)
        for task in ("PR", "MAR")
    )
    np.testing.assert_allclose(tbn.log_likelihood(net, evidence) / np.log(10), total, rtol=5e-6)
    expected = marginals[1:].reshape(-1, 3)[:, 1:]
    for name, found in tbn.posterior(net, evidence).items():
        np.testing.assert_allclose(found, expected[int(name)], rtol=6e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cpcs179", "cpcs360b", "cpcs422b"])
def test_cpcs_is_all_gates_to_its_printed_digits(data, name):
    net = tbn.read(data / "uai" / "cpcs" / f"{name}.uai")
    found = tbn.find_gates(net, tolerance=1e-5, keep=net.names)
    assert found.parameters.size < 2500
    for node in net.nodes:
        assert np.abs(found[node.name].table() - node.table()).max() < 2e-5


@pytest.mark.slow
def test_munin_keeps_its_answers(data):
    net = tbn.read(data / "bnlearn" / "munin2.bif")
    found = tbn.find_gates(net)
    leaves = sorted(set(net) - {parent for parent, _ in net.arcs})
    case = tbn.sample(net, 1).iloc[0][leaves].to_dict()
    assert len(found) < len(net)
    expected = tbn.posterior(net, case)
    for name, posterior in tbn.posterior(found, case).items():
        assert_close(posterior, expected[name], 1e-9)
