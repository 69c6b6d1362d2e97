import pandas as pd
import pytest

import tensorbn as tbn
from tensorbn.formats.rows import csv_rows


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (path := tmp_path / "rows.csv").write_text(text)
        return tbn.read_table(path, **options)

    return read


def cells(column):
    return [None if pd.isna(cell) else cell for cell in column]


def test_states_are_in_order_and_gaps_are_gaps(read):
    table = read("A,B\n10, b\nNA,?\n2.0,a \n2,\n")
    assert cells(table["A"]) == ["10", None, "2", "2"]
    assert cells(table["B"]) == ["b", None, "a", None]
    assert tbn.Network.from_data(table)["A"].states == ("2", "10")


def test_states_that_first_appear_in_a_later_piece(read, monkeypatch):
    monkeypatch.setattr(csv_rows, "PIECE", 500)
    values = ["0"] * 300 + [str(n) for n in range(300, 0, -1)]
    assert cells(read("\n".join(["A", *values]))["A"]) == values


def test_letter_case_is_never_guessed(read):
    text = "Genes\nAA\nAa\nAA\n"
    with pytest.raises(tbn.EvidenceError, match='both "AA" and "Aa"'):
        read(text)
    assert cells(read(text, match_case=True)["Genes"]) == ["AA", "Aa", "AA"]
    assert cells(read(text, match_case=False)["Genes"]) == ["AA", "AA", "AA"]


def test_columns_that_are_no_variables(read):
    lines = [f"{n},case {n},{n % 2},,x," for n in range(1500)]
    with pytest.warns(UserWarning) as told:
        table = read("\n".join([",name,A,empty,Note,", *lines]), ignore=["note"])
    assert list(table) == ["A"]
    assert [str(warning.message) for warning in told] == [
        "Left out column 1, because it has no header.",
        'Left out column "name", because no value in it repeats.',
        'Left out column "empty", because it has no values.',
    ]


def test_weights_stay_numbers(read):
    assert read("A,N\nx,2\ny, 0.5\n,\n,2.5", weights="n")["n"].tolist() == [2, 0.5, 0, 0]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("A,n\nx,2\ny,\n", {"weights": "n"}, 'line 3, column "n": "" is not a weight'),
        ("A,n\nx,-2\n", {"weights": "n"}, 'line 2, column "n": "-2" is not a weight'),
        ("A,note\nx,y\n", {"ignore": "notes"}, 'no column "notes". Did you mean "note"'),
        ("A,A\nx,y\n", {}, 'two columns are named "A"'),
        ("yes,low\nno,low\nyes,high\n", {}, "its header looks like a row"),
        ("A,B\n", {}, "no values below the header"),
        ("A\n" + "".join(f"{n // 2}\n" for n in range(2100)), {}, "the limit is 1,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults(read, text, options, message):
    with pytest.raises(tbn.EvidenceError, match=message):
        read(text, **options)
