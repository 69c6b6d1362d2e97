import gzip
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorbn as tbn
from tensorbn.formats import limits

pytestmark = pytest.mark.filterwarnings("ignore:UAI has no names")

NAMED = ["bif", "xml", "net", "xdsl", "json"]
EVERY = [*NAMED, "uai"]
OFF_ON, LEVELS = ["off", "on"], ["low", "mid", "high"]
A = tbn.Table("A", OFF_ON, [0.3, 0.7])
B = tbn.Table("B", LEVELS, [1 / 3, 2 / 3, 5e-324])
ROWS = [[0.2, 0.5, 0.3], [1, 0, 0], [0.1, 0.1, 0.8]]
ORDERED = [
    tbn.NoisyOr("Or", OFF_ON, {"A": 0.1, "B": [0.3, 0, 0.8]}, leak=1e-17),
    tbn.NoisyAnd("And", OFF_ON, {"Or": 0.6, "A": 0.25}, leak=0.01),
    tbn.NoisyMax("Max", LEVELS, {"B": ROWS, "Or": ROWS[1:]}, leak=[0.9, 0.1, 0]),
    tbn.NoisyMin("Min", LEVELS, {"Max": [row[::-1] for row in ROWS]}),
]
CHILD = tbn.Table("Child", OFF_ON, [[[p, 1 - p]] * 2 for p in (0.125, 0.25, 0.75)], ["Max", "A"])
SUM = tbn.Gate("Sum", LEVELS, {"B": ROWS, "A": ROWS[:2]}, lambda a, b: min(a + b, 2))
CHOICES = [
    tbn.Decision("D", ["go", "stay"], ["A"]),
    tbn.Decision("E", ["only"]),
    tbn.Utility("U", [[-1e300, 0.1, 3], [4, -5.5, 6]], ["D", "B"]),
    tbn.Utility("Fixed", -7),
]
GRAPH = tbn.FactorGraph({("0", "1"): [[1e300, 0, 2], [1e-300, 1 / 3, 5]], "1": [1, 2, 3], (): 4})
EVERYTHING = tbn.InfluenceDiagram(
    [A, B, ORDERED[0].using("chain"), *ORDERED[1:], SUM.using("table"), CHILD, *CHOICES]
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


def again(model, path):
    tbn.write(model, path)
    return tbn.read(path)


def random_network(seed):
    """Its nodes are in no topological order, and its numbers of all sizes."""
    random = np.random.default_rng(seed)
    sizes, nodes = random.integers(2, 5, 6), []
    for v, size in enumerate(sizes):
        parents = random.permutation(v)[:3]
        values = random.random((*sizes[parents], size)) ** 12
        values /= values.sum(-1, keepdims=True)
        states = [f"s{i}" for i in range(size)]
        nodes.append(tbn.Table(f"v{v}", states, values, [f"v{p}" for p in parents]))
    return tbn.Network(nodes[v] for v in random.permutation(len(nodes)))


@pytest.mark.parametrize("kind", [*NAMED, "bif.gz", "XDSL.GZ"])
@pytest.mark.parametrize("seed", range(3))
def test_a_network_survives_to_the_last_bit(folder, kind, seed):
    assert again(random_network(seed), folder / f"m.{kind}") == random_network(seed)


def test_gzip_is_gzip(folder):
    tbn.write(GRAPH, folder / "m.uai.gz")
    assert gzip.decompress((folder / "m.uai.gz").read_bytes()).startswith(b"MARKOV")


def test_uai_keeps_positions_and_warns_of_names(folder, recwarn):
    network = random_network(0)
    with pytest.warns(UserWarning, match="no names"):
        back = again(network, folder / "m.uai")
    assert back.structure.parents == network.structure.parents
    assert np.array_equal(back.parameters, network.parameters)
    assert again(back, folder / "m.uai") == back
    graph = again(GRAPH, folder / "m.uai")
    assert [p.parents for p in graph.potentials] == [p.parents for p in GRAPH.potentials]
    assert np.array_equal(graph.parameters, GRAPH.parameters)
    assert not recwarn


@pytest.mark.parametrize("kind", ["xml", "net", "xdsl", "json"])
def test_a_diagram_survives(folder, kind):
    diagram = tbn.InfluenceDiagram([*CHOICES, A, B])
    assert again(diagram, folder / f"m.{kind}") == diagram


@pytest.mark.parametrize("model", [EVERYTHING, GRAPH, tbn.InfluenceDiagram([A])])
def test_json_holds_every_model(folder, model):
    assert again(model, folder / "m.json") == model


def test_version_1_of_json_stays_readable():
    assert tbn.read(Path(__file__).with_name("version_1.json")) == EVERYTHING
    assert tbn.read(Path(__file__).with_name("version_1_graph.json")) == GRAPH


def test_gates_stay_gates_in_xdsl(folder):
    network = tbn.Network([A, B, *ORDERED, CHILD])
    assert again(network, folder / "m.xdsl") == network


def test_xdsl_means_the_same_to_a_reader_that_ignores_our_properties(folder):
    network, path = tbn.Network([A, B, *ORDERED, CHILD]), folder / "m.xdsl"
    tbn.write(network, path)
    path.write_text(path.read_text().replace("tensorbn_", "other_"))
    plain = tbn.read(path)
    assert plain["Or"].states == ("on", "off")
    for gate in ORDERED:
        assert type(plain[gate.name]) is tbn.NoisyMin
    for node in network.nodes:
        family = (*node.parents, node.name)
        at = np.ix_(*([plain[v].states.index(s) for s in network[v].states] for v in family))
        np.testing.assert_allclose(plain[node.name].table()[at], node.table(), rtol=1e-14)


@pytest.mark.parametrize("kind", ["bif", "xml", "net", "xdsl"])
def test_small_gates_that_a_format_lacks_become_tables(folder, kind):
    restless = tbn.NoisyOr("Restless", OFF_ON, {"A": [0.2, 0.4]})
    back = again(tbn.Network([A, B, SUM, restless]), folder / f"m.{kind}")
    for gate in (SUM, restless):
        assert back[gate.name] == tbn.Table(gate.name, gate.states, gate.table(), gate.parents)


@pytest.mark.parametrize("kind", EVERY)
def test_a_wide_gate_is_kept_or_refused_and_the_old_file_stays(tmp_path, kind):
    causes = [tbn.Table(f"c{i}", OFF_ON, [0.9, 0.1]) for i in range(40)]
    network = tbn.Network([*causes, tbn.NoisyOr("X", OFF_ON, {c.name: 0.5 for c in causes}, 0.01)])
    path = tmp_path / f"m.{kind}"
    path.write_text("old")
    if kind in ("xdsl", "json"):
        assert again(network, path) == network
    else:
        with pytest.raises(tbn.FormatError, match=r'"X", which has 40 causes.*\.json'):
            tbn.write(network, path)
        assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def named(name, state):
    parent = tbn.Table(name, [state, "other"], [0.25, 0.75])
    return tbn.Network([parent, tbn.Table("Child", [state, "other"], np.eye(2), [name])])


AWKWARD = ["a b", 'say "hi"', "it's", "<5", ">=7.5", "a,b", "(x)", "{;|}", "50%", "//", "/*", "\\"]
AWKWARD += ["größe", "温度", "007", "table", "default", "variable", "</a>&amp;", "a=b"]


@pytest.mark.parametrize("kind", NAMED)
def test_awkward_states_survive_everywhere_and_names_where_they_can(folder, kind):
    for text in AWKWARD:
        fits = kind != "net" or text.isidentifier()
        model = named(text if fits else "Parent", text)
        assert again(model, folder / f"m.{kind}") == model
        if not fits:
            with pytest.raises(tbn.FormatError, match=r"The name .* cannot be written"):
                tbn.write(named(text, "state"), folder / f"m.{kind}")


PIECES = [*AWKWARD, *" \t\n\r\0\x0b\x1c\x85\xa0\u2028\ufeff\ud800:/*n[]", "probability", "type"]
TEXTS = st.lists(st.sampled_from(PIECES) | st.characters(), min_size=1, max_size=4).map("".join)


@pytest.mark.parametrize("kind", NAMED)
@settings(max_examples=100)
@given(name=st.just("Parent") | TEXTS, state=TEXTS.filter(str.strip))
def test_any_name_survives_or_is_refused(folder, kind, name, state):
    try:
        tbn.write(named(name, state), folder / f"m.{kind}")
    except tbn.FormatError as error:
        assert "cannot be written" in str(error) or "surrogates" in str(error)
    else:
        assert tbn.read(folder / f"m.{kind}") == named(name, state)


def test_what_cannot_be_written_is_refused(tmp_path, monkeypatch):
    network = tbn.Network([A])
    for model, name, message in [
        (EVERYTHING, "m.bif", "cannot hold this InfluenceDiagram"),
        (GRAPH, "m.xdsl", r'Use "\.json", "\.uai"'),
        (network, "m.txt", "must end in"),
        (network, "absent/m.bif", "cannot write"),
        ("asia", "m.bif", "Expected a model"),
        (jax.tree.map(lambda p: 2 * p, network), "m.bif", "sum to 2"),
    ]:
        with pytest.raises(tbn.TensorBNError, match=message):
            tbn.write(model, tmp_path / name)
    with pytest.raises(tbn.ModelError, match="inside jit"):
        jax.eval_shape(lambda model: tbn.write(model, tmp_path / "m.bif"), network)
    monkeypatch.setattr(limits, "MOST_BYTES", 50)
    with pytest.raises(tbn.FormatError, match="at most 50 bytes"):
        tbn.write(network, tmp_path / "m.bif")
    monkeypatch.setattr(limits, "MOST_ENTRIES", 1)
    with pytest.raises(tbn.FormatError, match="at most 1 entries"):
        tbn.write(network, tmp_path / "m.bif")
    assert not list(tmp_path.iterdir())
