import gzip
import itertools
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorbn as tbn
from tensorbn.formats import limits

VARIABLES = """\
network demo { }
variable A { type discrete [ 2 ] { a0, a1 }; }
variable B { type discrete [ 3 ] { b0, b1, b2 }; }
variable X { type discrete [ 2 ] { no, yes }; }
probability ( A ) { table 0.3, 0.7; }
probability ( B ) { table 0.2, 0.3, 0.5; }
"""
ROWS = [
    "(a0, b0) 0.1, 0.9;",
    "(a0, b1) 0.2, 0.8;",
    "(a0, b2) 0.3, 0.7;",
    "(a1, b0) 0.4, 0.6;",
    "(a1, b1) 0.6, 0.4;",
    "(a1, b2) 0.6, 0.4;",
]
EXPECTED = tbn.Network(
    [
        tbn.Table("A", ["a0", "a1"], [0.3, 0.7]),
        tbn.Table("B", ["b0", "b1", "b2"], [0.2, 0.3, 0.5]),
        tbn.Table(
            "X",
            ["no", "yes"],
            [[[0.1, 0.9], [0.2, 0.8], [0.3, 0.7]], [[0.4, 0.6], [0.6, 0.4], [0.6, 0.4]]],
            ["A", "B"],
        ),
    ]
)


def with_rows(*rows):
    """The block begins on line 7, and its rows on line 8."""
    return VARIABLES + "\n".join(["probability ( X | A, B ) {", *rows, "}\n"])


CLEAN = with_rows(*ROWS)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bif")

    def read(contents, name="demo.bif", **options):
        (folder / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return tbn.read(folder / name, **options)

    return read


SAME = {
    "clean": CLEAN,
    "shuffled": with_rows(*(ROWS[i] for i in (4, 0, 5, 2, 1, 3))),
    "default first": with_rows("default 0.6 0.4;", *ROWS[:4]),
    "default last": with_rows(*ROWS[:4], "default 0.6, 0.4;"),
    "table has the child first": with_rows("table .1 .2 .3 .4 .6 .6\n .9 .8 .7 6e-1 4.0E-1 .4;"),
    "no separators": CLEAN.replace(",", " ").replace("|", " "),
    "no spaces": CLEAN.replace(", ", ",").replace(" (", "(").replace(" {", "{").replace(" [", "["),
    "one line": CLEAN.replace("\n", " "),
    "braces on their own lines": CLEAN.replace(" {", "\n{"),
    "no last semicolon": CLEAN.replace(";\n}", "\n}").replace("; }", " }"),
    "capitals": CLEAN.replace("variable", "Variable").replace("table", "TABLE"),
    "quoted": CLEAN.replace("a0", '"a0"').replace("X", '"X"'),
    "line comments": CLEAN.replace("\n", ' // p(x | "y); } /*\n'),
    "block comments": CLEAN.replace("0.9;", '/* variable Y {\n // " ; */ 0.9;'),
    "properties": CLEAN.replace(
        "{ type", '{ property "at = (1, 2); }" ; property url http://a/b {c}; type'
    ).replace("(a1, b0)", "property at = (1, 2);\n(a1, b0)"),
    "text between blocks": CLEAN.replace("}\n", "}\nEach variable has a probability (or two).\n"),
    "tables first": CLEAN[len(VARIABLES) :] + VARIABLES,
    "CRLF": CLEAN.replace("\n", " // note\r\n"),
    "CR": CLEAN.replace("\n", " // note\r"),
    "BOM": CLEAN.partition("\n")[2].encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "comment in another encoding": f"// café\n{CLEAN}".encode("cp1252"),
}


@pytest.mark.parametrize("form", SAME)
def test_spellings_of_one_network(read, form):
    assert read(SAME[form]) == EXPECTED


@pytest.mark.parametrize(
    "label",
    [
        *["<5", ">=7.5", "12+", "Asy/Patch", "très", "高", "7", "table", "property", "(1_2]"],
        *["very low", '"very  low"', '"a, b; (c) | {d}"', '"a//b"', '"/* c */"', r'"5\" tall"'],
    ],
)
def test_awkward_states(read, label):
    net = read(CLEAN.replace("b1", label))
    wanted = label[1:-1].replace("\\", "") if label[0] == '"' else label
    assert net["B"].states == ("b0", wanted, "b2")
    np.testing.assert_array_equal(net.parameters, EXPECTED.parameters)


@pytest.mark.parametrize("name", ["Âge", "12", "Blood pressure", '"a|b, (c)"', "variable"])
def test_awkward_names(read, name):
    assert read(CLEAN.replace("B", name))["X"].parents == ("A", name.strip('"'))


def test_numbers_keep_every_bit(read):
    p = np.random.default_rng(0).dirichlet(np.ones(50))
    text = f"""variable A {{ type discrete [50] {{ {" ".join(map(str, range(50)))} }}; }}
               probability (A) {{ table {" ".join(map(repr, p.tolist()))}; }}"""
    np.testing.assert_array_equal(read(text)["A"].table(), p)


FAULTS = [
    (with_rows(*ROWS[:2], *ROWS[3:]), 'line 7: Node "X": the row for A=a0, B=b2 is missing'),
    (with_rows(*ROWS, ROWS[1]), 'line 14: Node "X": the row for A=a0, B=b1 is already .* line 9'),
    (with_rows(*ROWS, "table 1;"), 'line 14: .* both a "table" and labelled rows'),
    (with_rows("default 1 0;", "default 0 1;"), 'line 9: .*"default" is given twice'),
    (with_rows("table 0.5 0.5;"), "line 8: .* expected 12 probabilities, not 2"),
    (with_rows("0.5 0.5;"), 'line 8: .* expected "table", "default" or a row'),
    (CLEAN.replace("0.2, 0.8", "0.5, 0.4"), 'line 9: Node "X" given A=a0, B=b1: .* sum to 0.9'),
    (CLEAN.replace("0.2, 0.8", "1.2, -0.2"), "line 9: .* negative"),
    (CLEAN.replace("0.2, 0.8", "nan, 1"), "line 9: .* not all finite"),
    (CLEAN.replace("table 0.3", "table 0.4"), 'line 5: Node "A": .* sum to 1.1'),
    (CLEAN.replace("0.2, 0.8", "0.2, O.8"), 'line 9: .*"O.8" is not a number'),
    (CLEAN.replace("0.2, 0.8", ""), "line 9: .* expected 2 probabilities, not 0"),
    (
        CLEAN.replace("0.9;", ";").replace("0.2, 0.8", "0.9, 0.2, 0.8"),
        "line 8: .* expected 2 probabilities, not 1",
    ),
    (CLEAN.replace("0.8;", "0.8"), 'line 9: .*";"'),
    (CLEAN.replace("(a0, b1)", "(a0, b11)"), 'line 9: .*"b11" is not a state of "B". Did you'),
    (CLEAN.replace("(a0, b1)", "(a0)"), "line 9: .* each of the 2 parents"),
    (CLEAN.replace("| A, B", "| A, C"), 'line 7: "C" is not a declared variable'),
    (CLEAN.replace("A, B )", "A, B"), r'line 7: expected "\( child \| parents \)"'),
    (CLEAN.replace("[ 3 ]", "[ 4 ]"), 'line 3: Node "B" declares 4 states, but lists 3'),
    (CLEAN.replace("no, yes", "no, no"), 'line 4: .*"no" is listed twice'),
    (CLEAN.replace("no, yes", '"no, yes'), "line 4: a quotation mark is never closed"),
    (CLEAN.replace("discrete [ 2 ] { no, yes }", "continuous"), 'line 4: Node "X" is continuous'),
    (
        CLEAN.replace("variable B", "variable A"),
        "line 3: .* is already declared, on line 2",
    ),
    (CLEAN + "probability (A) { table 1 0; }", "line 15: .* is already defined, on line 5"),
    (VARIABLES, 'line 4: Node "X" is declared, but has no table'),
    (CLEAN[:-10], "line 7: this probability block is never closed"),
    (CLEAN.replace("0.7; }", "0.7;"), "line 5: this probability block is never closed"),
    ("/* two\nlines */\n" + CLEAN + "/* open", "line 17: this comment is never closed"),
    (CLEAN.replace("( A ) { table", "( A | X ) { default"), "cycle: A -> X -> A"),
    (with_rows("default 1 0;").replace("A, B", "A, A"), 'line 7: .*"A" is listed twice'),
    (CLEAN.replace("yes", "sí").encode("cp1252"), "line 4: .* is not UTF-8"),
    ("", 'no "variable" block'),
    (b"\x89PNG\r\n\x1a\n\0\0", "not text"),
    (gzip.compress(CLEAN.encode())[:-20], "cannot read it"),
]


@pytest.mark.parametrize(("contents", "message"), FAULTS, ids=[m for _, m in FAULTS])
def test_faults_name_the_file_the_line_and_the_cause(read, contents, message):
    with pytest.raises(tbn.FormatError, match=rf"demo\.bif.*{message}"):
        read(contents)


def test_gzip_letter_case_and_encoding(read):
    assert read(gzip.compress(CLEAN.encode()), "Demo.BIF.GZ") == EXPECTED
    latin = CLEAN.replace("yes", "sí").encode("cp1252")
    assert read(latin, encoding="cp1252")["X"].states == ("no", "sí")


def test_paths_that_are_no_models(read, tmp_path):
    with pytest.raises(tbn.FormatError, match=r'must end in ".bif"'):
        read(CLEAN, "demo.docx")
    with pytest.raises(tbn.FormatError, match=r"absent\.bif: cannot read it"):
        tbn.read(tmp_path / "absent.bif")
    with pytest.raises(tbn.FormatError, match="path of a file"):
        tbn.read(3)


def star(parents, states):
    names = [f"P{i}" for i in range(parents)]
    prior = "table 1" + " 0" * (len(states) - 1)
    return "\n".join(
        [f"variable {name} {{ type discrete {{ {' '.join(states)} }}; }}" for name in [*names, "X"]]
        + [f"probability ({name}) {{ {prior}; }}" for name in names]
        + [f"probability (X | {' '.join(names)}) {{ {prior.replace('table', 'default')}; }}"]
    )


def test_limits(read, monkeypatch):
    with pytest.raises(
        tbn.FormatError, match=r"line 82: .* 2,199,023,255,552 entries.* 67,108,864"
    ):
        read(star(40, "ab"))
    with pytest.raises(tbn.FormatError, match="64 parents"):
        read(star(64, "a"))
    assert read(star(63, "a"))["X"].table().shape == (1,) * 64
    monkeypatch.setattr(limits, "MOST_BYTES", 1000)
    with pytest.raises(tbn.FormatError, match="at most 1,000 bytes"):
        read(gzip.compress(b" " * 10**6), "demo.bif.gz")


@pytest.mark.parametrize(
    "piece", ["variable ", "variable\n", "probability (", "{", "/* ", '"\\', "network x {", " "]
)
def test_damaged_files_take_linear_time(read, piece):
    began = time.process_time()
    with pytest.raises(tbn.FormatError):
        read(piece * 100_000)
    assert time.process_time() - began < 2


@settings(max_examples=300)
@given(
    st.sampled_from([text for text in SAME.values() if isinstance(text, str)]),
    st.lists(
        st.tuples(
            st.integers(0, 10**4), st.integers(0, 9), st.text('(){};,|"/*\\\n 1.e-é', max_size=2)
        ),
        min_size=1,
        max_size=3,
    ),
)
def test_any_damage_gives_a_network_or_a_format_error(read, text, edits):
    for position, length, new in edits:
        position %= len(text)
        text = text[:position] + new + text[position + length :]
    try:
        assert isinstance(read(text), tbn.Network)
    except tbn.FormatError as error:
        assert "demo.bif" in str(error)


def test_long_chain(read):
    names = [f"V{i}" for i in range(20_000)]
    text = "".join(f"variable {name} {{ type discrete [2] {{ a, b }}; }}\n" for name in names)
    text += "probability (V0) { table 0.5 0.5; }\n" + "".join(
        f"probability ({child} | {parent}) {{ (b) 0.2 0.8; (a) 0.9 0.1; }}\n"
        for parent, child in itertools.pairwise(names)
    )
    last = read(text)["V19999"]
    assert last.parents == ("V19998",)
    assert last.table().tolist() == [[0.9, 0.1], [0.2, 0.8]]


def test_published_files(data):
    nets = {
        p.stem: tbn.read(p) for f in ("bnlearn", "bif_dialects") for p in (data / f).glob("*.bif")
    }
    assert nets["asia"] == tbn.example("asia")
    assert (len(nets["munin2"]), len(nets["munin2"].arcs)) == (1003, 1244)
    assert nets["child"]["CO2Report"].states == ("<7.5", ">=7.5")
    assert nets["agrum_asia"]["tuberculosis"].table().tolist() == [[0.05, 0.95], [0.01, 0.99]]
    assert nets["javabayes_car-starts"]["Leak2"].table().tolist() == [1e-4, 0.9999]


@pytest.mark.parametrize("name", ["alarm", "hailfinder", "hepar2", "insurance", "water"])
def test_tables_agree_with_pyagrum(data, name):
    peer = pytest.importorskip("pyagrum").loadBN(str(data / "bnlearn" / f"{name}.bif"))
    for node in tbn.read(data / "bnlearn" / f"{name}.bif").nodes:
        table = peer.cpt(node.name).reorganize([node.name, *reversed(node.parents)])
        np.testing.assert_allclose(node.table(), table.toarray(), atol=1e-7)


@pytest.mark.parametrize(
    "text",
    [
        "url = http://x ",
        "url = http://x//y",
        "path = //server/share",
        "glob = data/*.csv",
        'size = 5" disk',
        '"a; b"',
        "shape = {1, 2}} (a) 1 0",
    ],
)
def test_a_property_runs_to_its_semicolon(tmp_path, text):
    (path := tmp_path / "net.bif").write_text(
        "network n { property unended }\n"
        f"variable A {{ property {text};\n type discrete [2] {{ property tax, b }}; }}\n"
        "variable property { type discrete [2] { property , b }; }\n"
        "probability (property) { table 0.5 0.5; }\n"
        f"probability (A | property) {{ default 0.5, 0.5; // Note\n property {text};\n"
        " (property) 0.1, 0.9;\n}"
    )
    assert tbn.read(path)["A"].table().tolist() == [[0.1, 0.9], [0.5, 0.5]]
