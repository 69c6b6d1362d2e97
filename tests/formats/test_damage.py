"""Whatever a model file holds, reading it gives a model or a `FormatError`."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorbn as tbn
from tensorbn.formats import limits

JSON = Path(__file__).with_name("version_1.json")
PIECES = [*'(){}[]<>;,|"%#=&/\\\n\0 é', "", "-1", "0", "1e999", "nan", "9" * 30, "null", "A", "U"]
SAMPLES = {
    "dne": "netica.dne",
    "dsc": "rows.dsc",
    "psa.xml": "tree.xml",
    "genie.xdsl": "genie.xdsl",
}
TOKEN = re.compile(r"[\w.-]+|\s+|.")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damaged")

    def read(kind, text):
        (path := folder / f"m.{kind}").write_bytes(text.encode())
        return tbn.read(path)

    return read


@pytest.fixture(scope="module")
def tokens(tmp_path_factory):
    folder, tokens = tmp_path_factory.mktemp("whole"), {}
    for kind in ("json", "net", "uai", "xdsl", "xml"):
        source = JSON.with_name("version_1_graph.json") if kind == "uai" else JSON
        tbn.write(tbn.read(source), path := folder / f"m.{kind}")
        tokens[kind] = TOKEN.findall(path.read_text())
    samples = {kind: JSON.with_name(name) for kind, name in SAMPLES.items()}
    tbn.write(tbn.read(samples["genie.xdsl"]), folder / "genie.json")
    for kind, path in (samples | {"genie.json": folder / "genie.json"}).items():
        tokens[kind] = TOKEN.findall(path.read_text())
    return tokens


@pytest.mark.parametrize("kind", ["json", "net", "uai", "xdsl", "xml", "genie.json", *SAMPLES])
@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=100)
@given(st.lists(st.tuples(st.integers(0, 10**4), st.sampled_from(PIECES)), min_size=1, max_size=3))
def test_any_damage_gives_a_model_or_a_format_error(read, tokens, tmp_path, kind, edits):
    words = list(tokens[kind])
    for position, new in edits:
        words[position % len(words)] = new
    try:
        model = read(kind, "".join(words))
        assert len(model) > 0
        if kind.startswith("genie"):  # Damaged notes must not break the writer either.
            tbn.write(model, path := tmp_path / f"m.{kind}.xdsl")
            assert tbn.read(path).names == model.names
    except tbn.FormatError as error:
        assert f"m.{kind}" in str(error)


def wide(kind, parents):
    """A few lines that declare a table of 2^(parents + 1) entries."""
    names = [f"v{i}" for i in range(parents + 1)]
    if kind == "uai":
        return f"MARKOV {len(names)} {'2 ' * len(names)} 1 {len(names)} " + " ".join(
            map(str, range(len(names)))
        )
    if kind == "net":
        nodes = "".join(f"node {name} {{ states = (a b); }}" for name in names)
        return f"{nodes} potential (v0 | {' '.join(names[1:])}) {{ }}"
    if kind == "dne":
        nodes = "".join(f"node {name} {{ states = (a, b); }};" for name in names[1:])
        child = f"node v0 {{ states = (a, b); parents = ({', '.join(names[1:])}); }};"
        return f"bnet N {{ {nodes} {child} }};"
    if kind == "dsc":
        nodes = "".join(f'node {name} {{ type : discrete [2] = {{"a", "b"}}; }}' for name in names)
        return f"{nodes} probability (v0 | {', '.join(names[1:])}) {{ default : 1, 0; }}"
    if kind == "xml":
        states = "<OUTCOME>a</OUTCOME><OUTCOME>b</OUTCOME>"
        nodes = "".join(f"<VARIABLE><NAME>{name}</NAME>{states}</VARIABLE>" for name in names)
        given = "".join(f"<GIVEN>{name}</GIVEN>" for name in names[1:])
        return f"<BIF><NETWORK>{nodes}<DEFINITION><FOR>v0</FOR>{given}</DEFINITION></NETWORK></BIF>"
    body = f'<state id="a"/><state id="b"/><parents>{" ".join(names[1:])}</parents>'
    nodes = "".join(f'<deterministic id="{name}">{body}</deterministic>' for name in names)
    return f"<smile><nodes>{nodes}</nodes></smile>"


@pytest.mark.parametrize("kind", ["dne", "dsc", "net", "uai", "xdsl", "xml"])
def test_enormous_tables_are_refused_unallocated(read, kind):
    with pytest.raises(tbn.FormatError, match="at most 67,108,864"):
        read(kind, wide(kind, 40))
    with pytest.raises(tbn.FormatError, match=r"at most 63|to 64"):
        read(kind, wide(kind, 100))


LAUGHS = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(12))
DEFAULTS = "".join(f'<!ATTLIST a b{i} CDATA "x">' for i in range(1000))


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("xml", f'<!DOCTYPE BIF [<!ENTITY e0 "ha">{LAUGHS}]><BIF>&e12;</BIF>', 'entity "e0"'),
        ("xdsl", '<!DOCTYPE smile [<!ENTITY e SYSTEM "other.txt">]><smile/>', 'entity "e"'),
        ("xml", '<!DOCTYPE BIF SYSTEM "other.dtd"><BIF>&e;</BIF>', 'entity "e"'),
        ("xml", f"<!DOCTYPE BIF [{DEFAULTS}]><BIF/>", "at most 100 attributes"),
        ("xdsl", "<a>" * 100_000, "at most 100 deep"),
        ("json", "[" * 100_000, "nested too deep"),
        ("net", "net {" * 100_000, "never closed"),
        ("dne", "bnet N {" * 100_000, "at most 100 deep"),
        ("dne", "bnet N { node A { numstates = 99999999999; }; };", "from 1 to 4,194,304"),
        ("dsc", "/*" * 100_000 + " ", "never closed|expected"),
        ("dsc", '"' * 100_001, "never closed"),
        ("xml", "<opsa-mef>" + "<not>" * 100_000, "at most 100 deep"),
        ("uai", "MARKOV 999999999999", "from 1 to 1,048,576"),
    ],
    ids=lambda value: value[:20],
)
def test_endless_files_are_refused(read, kind, text, message):
    with pytest.raises(tbn.FormatError, match=message):
        read(kind, text)


def test_counts_are_limited(read, monkeypatch):
    monkeypatch.setattr(limits, "MOST_NODES", 3)
    with pytest.raises(tbn.FormatError, match="at most 3 nodes"):
        read("net", wide("net", 3))
    monkeypatch.setattr(limits, "MOST_ELEMENTS", 3)
    with pytest.raises(tbn.FormatError, match="at most 3 elements"):
        read("xml", wide("xml", 3))
    monkeypatch.setattr(limits, "MOST_ENTRIES", 3)
    with pytest.raises(tbn.FormatError, match="at most 3 values"):
        read("json", JSON.read_text())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 3', "its version is 3"),
        ('"tensorbn"', '"other"', '"format": "tensorbn"'),
        ('"InfluenceDiagram"', '"Network"', "belongs in an InfluenceDiagram"),
        ('"InfluenceDiagram"', "[]", 'as its "model" one of'),
        ("[0.3, 0.7]", "[0.3, 0.6]", 'line 2: Node "A": .* sum to 0.9'),
        ("[0.3, 0.7]", '[0.3, "0.7"]', "line 2: .* array of numbers"),
        ("[0.3, 0.7]", "[false, true]", "array of numbers"),
        ("[0.3, 0.7]", "[0.3, [0.7]]", "array of numbers"),
        ("[0.3, 0.7]", "[" * 70 + "1" + "]" * 70, "array of numbers"),
        ("[0.3, 0.7]", "[0.3, 0.7", "line 2: this is not JSON"),
        ('"leak": 1e-17', '"leak": 0, "leak": 1', '"leak" twice'),
        ('"form": "chain"', '"from": "chain"', 'line 4: .* cannot have "from"'),
        ('"form": "chain"', '"form": "other"', 'no form "other"'),
        ('"leak": 1e-17, ', "", 'needs "leak"'),
        ('["go", "stay"]', '["go", 1]', "list of texts"),
        ('["A", "B"]', '["A", "A"]', 'distinct "parents"'),
        ('"name": "B"', '"name": "A"', "line 3: .* already defined, on line 2"),
        (
            '"Decision", "states": ["only"], "parents": []',
            '"Variable", "states": ["a"]',
            "Variable",
        ),
    ],
)
def test_faults_in_json_are_named(read, old, new, message):
    with pytest.raises(tbn.FormatError, match=message):
        read("json", JSON.read_text().replace(old, new))


def test_json_may_be_laid_out_anew(read):
    text = json.dumps(json.loads(JSON.read_text()), indent=2, sort_keys=True)
    assert read("json", text) == tbn.read(JSON)
