"""A file that is read, changed and written keeps what it said."""

import warnings
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

import tensorbn as tbn

GENIE = Path(__file__).with_name("genie.xdsl")
HARD = 'Says "ill"; {100%} // variable\n<b>é</b> \\ probability %41 '
NET = """net { HR_Desc = "All"; node_size = (80 40); }
node A { label = "An \\"A\\""; position = (10 20); states = ("x" "y"); Mine = "1; 2"; }
node B { subtype = number; states = ("" ""); state_values = (5 7); }
potential (A) { data = (0.5 0.5); experience = 10; }
potential (B | A) { data = (0 1 1 0); model_nodes = (); model_data = (if (A == "x", 7, 5)); }
"""


def facts(path):
    """Each element of an XML file with its place, its attributes and its text."""

    def walk(element, place):
        place, words = f"{place}/{element.tag}{element.get('id', '')}", (element.text or "").split()
        if element.tag in ("probabilities", "utilities", "weights", "parameters", "intervals"):
            words = list(map(float, words))
        yield place, str(sorted(item for item in element.items() if item[0] != "app")), str(words)
        for child in element:
            yield from walk(child, place)

    return Counter(walk(ElementTree.parse(path).getroot(), ""))


def saved(model, path):
    with warnings.catch_warnings(action="error"):
        tbn.write(model, path)
    return path


def test_xdsl_keeps_every_element_also_by_way_of_json(tmp_path):
    model = tbn.read(saved(tbn.read(GENIE), tmp_path / "m.json"))
    assert not facts(GENIE) - facts(saved(model, tmp_path / "m.xdsl"))


def test_public_xdsl_files_keep_every_element(data, tmp_path):
    for folder in ("plain", "decision", "noisymax"):
        for path in sorted((data / "xdsl" / folder).glob("*.xdsl")):
            assert not facts(path) - facts(saved(tbn.read(path), tmp_path / "m.xdsl")), path


def test_a_refit_changes_only_the_numbers(tmp_path):
    network = tbn.Network(tbn.read(GENIE).remove("Treat", "Cost", "Pain").nodes)
    fitted = tbn.fit(network, [{"Sign": "on"}], confidence=9).network
    before, after = saved(network, tmp_path / "a.xdsl"), saved(fitted, tmp_path / "b.xdsl")
    assert [fact[0].split("/")[-1] for fact in facts(before) - facts(after)] == ["probabilities"]


def test_references_follow_a_new_name_and_go_with_their_node(tmp_path):
    model = tbn.read(GENIE)
    renamed = model.rename({"Sign": "Total", "Cost": "Price"}, states={"Età": {"ill": "sick"}})
    text = saved(renamed, tmp_path / "m.xdsl").read_text()
    assert tbn.read(tmp_path / "m.xdsl") == renamed
    for piece in (
        '<evidence node="Total" state="on" />',
        '<arcformat parent="Età" child="Total"',
        '<mau id="Total_2"><parents>Price Pain</parents>',
        '<state id="sick" fault="true" label="Quite ill" />',
    ):
        assert piece in text
    text = saved(model.remove("Sign", "Cost", "Pain"), tmp_path / "m.xdsl").read_text()
    assert not [word for word in ("Sign", "Cost", "Total") if f'"{word}"' in text]


def test_a_changed_node_keeps_its_meaning(tmp_path):
    model = tbn.read(GENIE).with_row("Sign", {"Età": "ill"}, [0.5, 0.5])
    model = model.with_row("Pain", {"Età": "ill"}, value=-4).with_row(
        "Cost", {"Treat": "no"}, value=3
    )
    assert tbn.read(saved(model, tmp_path / "m.xdsl")) == model


@pytest.mark.parametrize("kind", ["bif", "json", "net", "xdsl", "xml"])
def test_titles_comments_and_positions_pass_to_every_format(tmp_path, kind):
    net = tbn.example("asia").annotate(title="Chest clinic", comment=HARD)
    net = net.annotate("lung", title=HARD, comment=HARD, position=(-30, 45))
    copy = tbn.read(saved(net, tmp_path / f"m.{kind}"))
    assert (copy, copy.title, copy.comment) == (net, "Chest clinic", HARD)
    assert copy["lung"].notes == net["lung"].notes


def test_a_layout_that_the_writer_made_up_is_no_note(tmp_path):
    copy = tbn.read(saved(tbn.example("asia"), tmp_path / "m.xdsl"))
    assert "notes" not in saved(copy, tmp_path / "m.json").read_text()


def test_a_writer_says_what_it_leaves_out(tmp_path):
    with pytest.warns(UserWarning, match="submodels.*colours.*deterministic.*MAU.*roles") as said:
        tbn.write(tbn.read(GENIE), tmp_path / "m.xml")
    assert len(said) == 1
    with pytest.warns(UserWarning) as said:
        tbn.write(tbn.example("asia").annotate("lung", comment="x"), tmp_path / "m.uai")
    assert "leaves out: comments." in str(said[-1].message)


def test_net_keeps_attributes_for_as_long_as_they_are_true(tmp_path):
    (path := tmp_path / "m.net").write_text(NET)
    net = tbn.read(path)
    text = saved(net, path).read_text()
    for piece in ('Mine = "1; 2"', "node_size = (80 40)", "(5 7)", "experience = 10", "if (A =="):
        assert piece in text
    with pytest.warns(UserWarning, match='the expressions of "B"'):
        tbn.write(net.with_row("B", {"A": "x"}, [0.5, 0.5]), path)
    assert "model_data" not in path.read_text()


def test_bif_keeps_properties_and_bytes_of_another_encoding(tmp_path):
    (path := tmp_path / "m.bif").write_bytes(
        b"network N { property version 1.1; }"
        b'variable A { type discrete [1] { a }; property "\xe9";}'
        b"probability (A) { table 1; property url = http://x ; }"
    )
    contents = saved(tbn.read(saved(tbn.read(path), tmp_path / "m.json")), path).read_bytes()
    for piece in (b"network N", b"property version 1.1 ;", b'"\xe9"', b"url = http://x ;"):
        assert piece in contents


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["bif", "xml", "net"])
def test_peers_read_files_with_notes(tmp_path, kind):
    net = tbn.example("asia").annotate(title="Chest clinic", comment="A comment")
    net = net.annotate("lung", title="Lung", comment=HARD * (kind != "net"), position=(-30.5, 45))
    path = str(saved(net, tmp_path / f"m.{'bifxml' if kind == 'xml' else kind}"))
    agrum, files = pytest.importorskip("pyagrum"), pytest.importorskip("pgmpy.readwrite")
    reader = {"bif": files.BIFReader, "xml": files.XMLBIFReader, "net": files.NETReader}[kind]
    for copy in (tbn.from_pyagrum(agrum.loadBN(path)), tbn.from_pgmpy(reader(path).get_model())):
        assert tbn.posterior(copy)["dysp"] == pytest.approx(tbn.posterior(net)["dysp"], abs=1e-6)
