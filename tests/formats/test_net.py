import pytest

import tensorbn as tbn

CLEAN = """\
net { node_size = (80 40); }
node A { states = ("a0" "a1"); }
node B { states = ("b0" "b1" "b2"); }
decision D { states = ("go" "stay"); }
utility U { }
potential (A) { data = (0.3 0.7); }
potential (B | A D) {
  data = (((0.1 0.2 0.7) (0.2 0.2 0.6))
          ((0.3 0.3 0.4) (1 0 0)));
}
potential (D | A) { }
potential (U | D) { data = (-10 1); }
"""
ROWS = [[[0.1, 0.2, 0.7], [0.2, 0.2, 0.6]], [[0.3, 0.3, 0.4], [1, 0, 0]]]
EXPECTED = tbn.InfluenceDiagram(
    [
        tbn.Table("A", ["a0", "a1"], [0.3, 0.7]),
        tbn.Table("B", ["b0", "b1", "b2"], ROWS, ["A", "D"]),
        tbn.Decision("D", ["go", "stay"], ["A"]),
        tbn.Utility("U", [-10, 1], ["D"]),
    ]
)


@pytest.fixture
def read(tmp_path):
    def read(old, new):
        assert old in CLEAN
        (path := tmp_path / "m.net").write_bytes(CLEAN.replace(old, new).encode("latin-1"))
        return tbn.read(path)

    return read


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", " "),
        ("\n", ' % "é" } ; (1 2)\r'),
        ("node A {", 'discrete node A { label = "5% \\"é\\" = {;}\nmore";'),
        ("(A)", "( A | )"),
        ("(D | A) { }", "(D|A) { data = ((1 1) (1 1)); }"),
        ("(0.3 0.7);", "(.3 7E-001); experience = (5); model_data = (Binomial (1, 0.7));"),
    ],
)
def test_spellings_of_one_diagram(read, old, new):
    assert read(old, new) == EXPECTED


@pytest.mark.parametrize(
    ("attributes", "states"),
    [
        ('states = ("" ""); subtype = number; state_values = (5 7.5);', ("5", "7.5")),
        ('states = ("" "hi"); subtype = interval; state_values = (0 1 inf);', ("0 - 1", "hi")),
        ('states = ("" ""); subtype = boolean;', ("false", "true")),
        ('states = ("" "");', ("0", "1")),
        ("states = (1 2);", ("1", "2")),
    ],
)
def test_states_without_labels(read, attributes, states):
    assert read('states = ("a0" "a1");', attributes)["A"].states == states


def test_tables_that_nobody_filled_in(read):
    for data in ("", "data = (1 1);", "model_data = ( );"):
        assert read("data = (0.3 0.7);", data)["A"].table().tolist() == [0.5, 0.5]
    assert read("data = (-10 1);", "")["U"].table().tolist() == [0, 0]
    assert read("(-10 1)", "(1 1)")["U"].table().tolist() == [1, 1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.3 0.7", "0.5 0.4", 'line 6: Node "A": .* sum to 0.9'),
        ("(1 0 0)", "(1 0 x)", 'line 9: Node "B": "x" is not a number'),
        ("(1 0 0)", '(1 0 "0")', 'line 9: Node "B": .* is not a number'),
        ("(1 0 0)", "(1 0)", "line 8: .* expected 12 numbers, but found 11"),
        ("(1 0 0)", "(1 1 0)", "given A=a1, D=stay"),
        ("B | A D", "B | A d", 'line 7: "d" is not a declared variable. Did you mean "D"'),
        ("B | A D", "B | A U", 'the parent "U", which has no states'),
        ("(D | A)", "(D | B)", "cycle"),
        ("potential (A) { data = (0.3 0.7); }", "", 'line 2: Node "A" is declared, but has no'),
        ("potential (D | A) { }", "", 'line 4: Node "D" is declared, but has no'),
        ("potential (D | A)", "potential (A)", "line 11: .* already defined, on line 6"),
        ("data = (0.3 0.7)", "model_data = (Binomial (1, 0.7))", "line 6: .* expressions"),
        ("data = (0.3 0.7)", "dta = (0.3 0.7)", 'line 6: .* "dta", but no "data"'),
        ("data = (0.3 0.7)", 'label = "x" data = (0.3 0.7)', 'line 6: "label" does not end in ";"'),
        ("(0.3 0.7);", "(0.3 0.7)", 'line 6: expected "name = value;"'),
        ("node B", "continuous node B", 'line 3: Node "B" is a continuous node'),
        ("utility U", "function U", "function node"),
        ("net {", "class C { instance i : K () {}", "object-oriented"),
        ('"stay"', '"stay', "line 4: a quotation mark is never closed"),
        ('"a0"', '"é"', "line 2: .* is not UTF-8"),
        ("(-10 1); }", "(-10 1);", "line 12: .* never closed"),
    ],
)
def test_faults_name_the_line_and_the_cause(read, old, new, message):
    with pytest.raises(tbn.FormatError, match=message):
        read(old, new)


@pytest.mark.parametrize(
    ("node", "data"),
    [('node B { states = ("x" "y"); }', "((1 1) (1 1))"), ("utility B {}", "(0 0)")],
)
def test_an_expression_whose_table_was_never_generated_is_refused(tmp_path, node, data):
    (path := tmp_path / "net.net").write_text(
        f'node A {{ states = ("a" "b"); }} {node} potential (A) {{}}\n'
        f'potential (B | A) {{ model_data = (if (A == "a", 1, 2)); data = {data}; }}'
    )
    with pytest.raises(tbn.FormatError, match='line 2: Node "B" is given by expressions'):
        tbn.read(path)
