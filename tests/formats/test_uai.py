import math

import numpy as np
import pytest

import tensorbn as tbn
from tensorbn.formats.models import uai_tasks

CLEAN = "BAYES\n2\n2 3\n2\n2 1 0\n1 1\n\n6\n0.1 0.9 0.2 0.8 1 0\n3\n0.2 0.3 0.5\n"
ROWS = [[0.1, 0.9], [0.2, 0.8], [1, 0]]
EXPECTED = tbn.Network(
    [tbn.Table("0", range(2), ROWS, ["1"]), tbn.Table("1", range(3), [0.2, 0.3, 0.5])]
)
TERNARY = tbn.FactorGraph({str(v): [1, 1, 1] for v in range(3)})


@pytest.fixture
def saved(tmp_path):
    def saved(text):
        (path := tmp_path / "m.uai").write_text(text)
        return path

    return saved


@pytest.mark.parametrize("end", ["\n", " ", "\r", "\nc 1 2_3\n", " # 4\r\n"])
def test_bayes_has_the_child_last_and_fastest(saved, end):
    assert tbn.read(saved(CLEAN.replace("\n", end))) == EXPECTED


def test_markov_keeps_its_numbers_and_its_lone_variables(saved):
    graph = tbn.read(saved("MARKOV 3 2 3 4 2 2 1 0 0 6 1 2 3 4 5 1e300 1 7"))
    assert (graph.names, graph["2"].states) == (("0", "1", "2"), ("0", "1", "2", "3"))
    assert graph.potentials == (
        tbn.Potential("f0", [[1, 2], [3, 4], [5, 1e300]], ["1", "0"]),
        tbn.Potential("f1", 7),
    )


def test_no_number_is_cut_where_a_long_file_is_taken_in_pieces(saved):
    values = np.random.default_rng(0).random(20_000)
    graph = tbn.read(saved(f"MARKOV 1 20000 1 1 0 20000 {' '.join(map(str, values))}"))
    assert np.array_equal(graph.parameters, values)


def test_bayes_with_its_evidence_cut_in_is_a_factor_graph(saved):
    graph = tbn.read(saved("BAYES 2 2 1 2 1 0 2 0 1 2 0.3 0.7 2 0.2 0.9"))
    assert [p.table().tolist() for p in graph.potentials] == [[0.3, 0.7], [[0.2], [0.9]]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("BAYES", "CSP", "line 1: expected BAYES or MARKOV"),
        ("2 3", "2 0", "line 3: expected a number of states"),
        ("2 3", "4000000 4000000", "8,000,000 states in all"),
        ("2 1 0", "2 1 2", "line 5: expected a variable, from 0 to 1"),
        ("\n6\n", "\n5\n", "line 8: expected the size of factor 0, which is 6"),
        ("0.8", "x", 'line 9: expected 6 numbers for factor 0, not "x"'),
        ("0.8", "0.8_0", 'line 9: expected a number, not "0.8_0"'),
        ("0.8", "0.7", 'Node "0" given 1=1: .* sum to 0.9'),
        (" 0.5\n", "", "line 11: .* but the file ends"),
        (" 0.5\n", " 0.5\n1", "line 12: expected the end of the file"),
    ],
)
def test_faults_name_the_line_and_the_cause(saved, old, new, message):
    with pytest.raises(tbn.FormatError, match=message):
        tbn.read(saved(CLEAN.replace(old, new)))


@pytest.mark.parametrize(
    ("text", "counted", "codes"),
    [
        ("", None, {"0": [-1]}),
        ("0", None, {"0": [-1]}),
        ("1\n0", None, {"0": [-1]}),
        ("2 2 1\n0 2", None, {"0": [2], "2": [1]}),
        ("1\n2 2 1 0 2", None, {"0": [2], "2": [1]}),
        ("3\n1 0 2\n0\n1 1 1", None, {"0": [2, -1, -1], "1": [-1, -1, 1]}),
        ("2 1 0 2 0", False, {"1": [0], "2": [0]}),
        ("2 1 0 2 0", True, {"0": [2, -1]}),
    ],
)
def test_both_layouts_of_evidence(saved, text, counted, codes):
    evidence = uai_tasks.read_evid(saved(text), TERNARY, counted=counted)
    assert {name: column.tolist() for name, column in evidence.codes.items()} == codes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 1 0 2 0", "counted=False or counted=True"),
        ("1 2 3", "a state of variable 2, from 0 to 2"),
        ("1\n1 3 0", "a variable, from 0 to 2"),
        ("1 2 0 1 0 2", "variable 0 is observed in two states"),
        ("5", "the file ends"),
    ],
)
def test_evidence_that_does_not_fit(saved, text, message):
    with pytest.raises(tbn.FormatError, match=message):
        uai_tasks.read_evid(saved(text), TERNARY)


def test_a_query_keeps_its_order(saved):
    assert uai_tasks.read_query(saved("2 2 0"), TERNARY) == ["2", "0"]
    with pytest.raises(tbn.FormatError, match="twice"):
        uai_tasks.read_query(saved("2 1 1"), TERNARY)


def test_results(tmp_path):
    path = tmp_path / "out"
    for write, arguments, text in [
        (uai_tasks.write_pr, [[-math.log(10)]], "PR\n-1.0\n"),
        (uai_tasks.write_pr, [np.array([0, -np.inf])], "PR\n2\n0.0\n-inf\n"),
        (uai_tasks.write_mar, [[[[0.25, 0.75]], [[1.0]]]], "MAR\n2 2 0.25 0.75 1 1.0\n"),
        (uai_tasks.write_map, [[[1, 0, 2]], "MPE"], "MPE\n3 1 0 2\n"),
        (uai_tasks.write_mmap, [[5, 3], [[1, 0]]], "MMAP\n2 5 1 3 0\n"),
    ]:
        write(path, *arguments)
        assert path.read_text() == text
