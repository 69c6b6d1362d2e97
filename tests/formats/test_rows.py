import csv
import gzip
import io
import lzma
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorbn as tbn
from tensorbn.formats.rows import csv_rows
from tensorbn.formats.rows.cases import open_rows

NET = tbn.Network(
    [
        tbn.Table("Smoker", ["no", "yes"], [0.5, 0.5]),
        tbn.Table("Pain", ["None", "NA", "sévère"], [0.5, 0.25, 0.25]),
        tbn.Table("Dose", ["1", "2"], [0.5, 0.5]),
    ]
)
CLEAN = "id,Smoker,Pain\n007,yes,None\n#2,,NA\n,,\n-5,no,sévère\n"
CODES = {"Smoker": [1, -1, -1, 0], "Pain": [0, 1, -1, 2]}
IDS = ["007", "#2", "", "-5"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("rows") / "rows.csv"

    def saved(contents):
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    return saved


def codes(path, **options):
    return {name: c.tolist() for name, c in tbn.read_rows(path, NET, **options).codes.items()}


def carried(path):
    with open_rows(path, NET) as rows:
        return [cell for batch in rows.batches() for cell in batch.carried[0].to_pylist()]


def parquet(**columns):
    stream = io.BytesIO()
    pq.write_table(pa.table(columns), stream, row_group_size=3)
    return stream.getvalue()


PARQUET = parquet(id=IDS, Smoker=["yes", None, "", "no"], Pain=["None", "NA", None, "sévère"])
SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "commas in a header of semicolons": CLEAN.replace(",", ";").replace("id", "id, a, b, c"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "title": "Survey, spring; 2020\n\n" + CLEAN,
    "title with separators": "Survey,,\n,,\n" + CLEAN,
    "title that is a variable": "Pain\n" + CLEAN,
    "title of two lines": "Pain,,\n2020,,\n" + CLEAN,
    "narrow title": "Topic,Pain\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "capitals": CLEAN.upper(),
    "spaces": CLEAN.replace("Smoker", " Smoker ").replace("yes", " yes ").replace(",,\n", ", , \n"),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "header on two lines": CLEAN.replace("id", '"case\nnumber"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "words for gaps": CLEAN.replace("#2,", "#2,NA").replace(",,\n", ",?,n/a\n"),
    "gzip": gzip.compress(CLEAN.encode()),
    "Parquet": PARQUET,
    "gzipped Parquet": gzip.compress(PARQUET),
}


@pytest.mark.parametrize("form", SAME)
def test_ways_of_saving_one_table(saved, form):
    path = saved(SAME[form])
    assert codes(path) == CODES
    assert carried(path) == IDS


@pytest.mark.parametrize("form", sorted(SAME.keys() - {"capitals", "title", "narrow title"}))
@pytest.mark.filterwarnings("ignore:Left out", "ignore:The header")
def test_the_same_without_a_model(saved, form):
    table = tbn.read_table(saved(SAME[form]))
    assert table["Smoker"].cat.codes.tolist() == CODES["Smoker"]
    assert table["Pain"].cat.codes.tolist() == [0, -1, -1, 1]
    assert table["Pain"].cat.categories.tolist() == ["None", "sévère"]


@pytest.mark.parametrize("form", ["title", "gzip", "Parquet"])
def test_standard_input(saved, monkeypatch, form):
    with saved(SAME[form]).open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert codes("-") == CODES


def test_named_encoding(saved):
    assert codes(saved(CLEAN.encode("cp1252")), encoding="cp1252") == CODES
    with pytest.raises(tbn.FormatError, match="not the name of an encoding"):
        codes(saved(CLEAN), encoding="excel")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_empty_lines_of_a_single_column_are_gaps(saved, end):
    text = 'Smoker\n\nyes\n""\n \nno\n\n'.replace("\n", end)
    assert codes(saved(text)) == {"Smoker": [-1, 1, -1, -1, 0, -1]}


@pytest.mark.parametrize("contents", ["id,Smoker", parquet(Smoker=pa.array([], pa.string()))])
def test_no_rows(saved, contents):
    assert codes(saved(contents)) == {"Smoker": []}


def test_decimal_commas_are_no_separator(saved):
    found = codes(saved("Weight, kg;Smoker\n1,5;yes\n2,5;no\n"))
    assert found == codes(saved("Smoker\nyes\nno\n"))


def test_a_row_that_names_a_variable_is_no_header(saved):
    assert codes(saved(",Smoker\nPain,yes\nx,no\n")) == codes(saved("Smoker\nyes\nno\n"))


def test_a_weight_that_may_be_thousands(saved):
    rows = "a;n\nx;1.200\nx;{}\n"
    with pytest.raises(tbn.EvidenceError, match=r"line 2.*Write 1\.2000 or 1200"):
        tbn.read_table(saved(rows.format(3)), weights="n")
    assert tbn.read_table(saved(rows.format(0.5)), weights="n")["n"].tolist() == [1.2, 0.5]


def test_numbers_find_their_labels(saved):
    assert codes(saved("Dose\n2.0\n1\n")) == {"Dose": [1, 0]}
    assert codes(saved(parquet(Dose=[2.0, np.nan, 1.0]))) == {"Dose": [1, -1, 0]}


def test_apostrophes_and_inner_quotation_marks_are_text(saved):
    path = saved("id,Smoker\n'a,yes\nb',no\n5\" tall,no\n")
    assert carried(path) == ["'a", "b'", '5" tall']


FAULTS = [
    ('Title\nid,Smoker\n\n"a\nb",no\n2,yse\n', 'line 6, column "Smoker": "yse" is not a state'),
    (parquet(Smoker=["no"] * 4 + ["yse"]), 'row 5, column "Smoker": "yse" is not a state'),
    ("Smoker\nNone\n", 'line 2, column "Smoker": "None" is not a state'),
    (CLEAN + CLEAN, 'line 6, column "Smoker"'),
    (
        "id,Smoker,Pain\n1,no\n2,no,NA\n3,no,NA\n",
        "line 2: the header has 3 cells, but this row has 2",
    ),
    ("Smoker,Pain\n1,no,NA\n2,no,NA\n", "line 2: the header has 2 cells, but this row has 3"),
    (CLEAN + "# the end\n", "line 6: the header has 3 cells, but this row has 1"),
    ('Smoker,note\nno,"open\nyes,b\nno,c\n', "line 2: a cell begins with a quotation mark"),
    ('Smoker,note\nno,"open\nyes,"b"\nno,c\n', "line 2: a cell begins with a quotation mark"),
    ('Smoker,note\nno,a\nno,"cut sho', "line 3: a cell begins with a quotation mark"),
    ("id,Smokr,Pain\n1,no,NA\n", 'Did you mean "Smoker"'),
    ("id,Smokr\n1,no\n", 'Did you mean "Smoker"'),
    ("Smoker,smoker\nno,no\n", "both the variable"),
    ("1,yes\n2,no\n", "none of its columns is a variable"),
    (CLEAN.encode("cp1252"), "line 5: this is not UTF-8"),
    ("\n\n", "it is empty"),
    (b"PK\3\4\x14\0", "this is a workbook .* or a zip archive"),
    (b"ARROW1\0\0\xff", "this is a Feather"),
    (lzma.compress(CLEAN.encode()), "compressed with xz"),
    (b"Smoker\n\0\1", "line 2: it holds a NUL character"),
    (gzip.compress(CLEAN.encode())[:-12], "cannot read it"),
    (PARQUET[:-12], "cannot read it"),
]


@pytest.mark.parametrize(("contents", "message"), FAULTS, ids=[m for _, m in FAULTS])
def test_faults_name_the_file_the_line_and_the_cause(saved, contents, message):
    with pytest.raises(tbn.TensorBNError, match=rf"rows\.csv.*{message}"):
        codes(saved(contents))


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(st.sampled_from(["", "no", "yes"]), st.text('a#,;"\n\r é', max_size=5)),
        max_size=20,
    ),
    st.integers(1, 40),
)
def test_no_row_is_lost_or_shifted_where_pieces_meet(saved, rows, piece):
    rows = [("no", "filler")] * 200 + rows
    text = io.StringIO()
    csv.writer(text).writerows([("Smoker", "note"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_rows, "PIECE", piece)
        with open_rows(saved(text.getvalue()), NET) as file:
            batches = list(file.batches(most=64))
        assert [c for b in batches for c in b.carried[0].to_pylist()] == [note for _, note in rows]
        found = np.concatenate([batch.evidence.codes["Smoker"] for batch in batches])
        assert found.tolist() == [["", "no", "yes"].index(cell) - 1 for cell, _ in rows]
        assert max(len(batch.evidence) for batch in batches) <= 64
        assert batches[-1].done == pytest.approx(1)
        line = len(io.StringIO(text.getvalue(), newline="").readlines()) + 1
        with pytest.raises(tbn.EvidenceError, match=f"line {line},"):
            codes(saved(text.getvalue() + "maybe,\r\n"))


def test_a_very_long_cell_is_read(saved):
    for rows in (1, 300):
        for note in ("x" * 140_000, '"' + "x,\n" * 1_000_000 + '"'):
            path = saved("note,Smoker\n" + "a,no\n" * rows + f"{note},yes\n")
            assert codes(path)["Smoker"][-2:] == [0, 1]
            assert carried(path)[-1] == note.strip('"')


def test_a_star_is_a_gap_unless_it_is_a_state(saved):
    assert codes(saved("Smoker\n*\nyes\n")) == {"Smoker": [-1, 1]}
    rated = tbn.Network([tbn.Table("Stars", ["*", "**"], [0.5, 0.5])])
    assert tbn.read_rows(saved("Stars\n*\n"), rated).codes["Stars"].tolist() == [0]


def test_a_named_separator(saved):
    assert codes(saved("id Smoker\n1,5 yes\n"), separator=" ") == {"Smoker": [1]}
    with pytest.raises(tbn.FormatError, match="must be one character"):
        codes(saved(CLEAN), separator="tab")


def test_ignored_columns_and_unknown_labels(saved):
    path = saved("Smoker,Smokr,Pain\nyes,no,what\npipe,no,what\n")
    assert codes(path, ignore=["smokr", "Pain", "Dose"], unknown="gap") == {"Smoker": [1, -1]}
    assert len(tbn.read_rows(path, NET, ignore=["Smoker", "Smokr", "Pain"])) == 2


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("Age;Dose\n1,200;2,0\n37,5;1\n", [0, 1]),
        ("Age\tDose\n1,200\t2,0\n37,5\t1\n", [0, 1]),
        ("Age;Dose\n1.200;2\n37.5;1\n", [0, 1]),
        ("Age\tDose\n1,200\t2\n37\t1\n", 'line 2, column "Age": "1,200" is neither a number'),
        ("Age;Dose\n1.200;2\n37,5;1\n", 'line 2, column "Age": "1.200" could be a fraction or'),
    ],
)
def test_decimal_commas_are_read_unless_they_are_ambiguous(saved, rows, expected):
    net = NET.replace(tbn.Table("Age", tbn.Intervals([0, 30, 2000]), [0.5, 0.5]))
    if isinstance(expected, str):
        with pytest.raises(tbn.EvidenceError, match=expected):
            tbn.read_rows(saved(rows), net)
    else:
        found = tbn.read_rows(saved(rows), net).codes
        assert (found["Age"].tolist(), found["Dose"].tolist()) == (expected, [1, 0])
