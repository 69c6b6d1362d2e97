import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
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
    values = ["0"] * 300 + [f"x{n}" for n in range(300, 0, -1)]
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
        ("A\n" + "".join(f"x{n // 2}\n" for n in range(2100)), {}, "the limit is 1,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults(read, text, options, message):
    with pytest.raises(tbn.EvidenceError, match=message):
        read(text, **options)


@pytest.mark.parametrize(
    ("text", "headers"),
    [
        ("dose;grade;smoke\n0,5;1,3;no\n", ["dose", "grade", "smoke"]),
        ("dose;grade;smoke\n" + "0,5;1,3;no\n1,5;2;yes\n" * 200, ["dose", "grade", "smoke"]),
        ("age, years\tsex\n30\tm\n40\tf\n", ["age, years", "sex"]),
        ("dose, mg\tsex\n0,5\tm\n1,5\tf\n", ["dose, mg", "sex"]),
        ("a,tags\nx,p;q\ny,p;r\n", ["a", "tags"]),
        ("note\na\nb;c\nd\ne\nf\n", ["note"]),
    ],
    ids=range(6),
)
def test_the_separator_is_found_without_a_model(read, text, headers):
    assert list(read(text)) == headers


def test_a_star_is_a_gap_except_in_a_rating(read):
    table = read("A,Stars\n*,*\nx,**\nx,*\n")
    assert (cells(table["A"]), cells(table["Stars"])) == ([None, "x", "x"], ["*", "**", "*"])


def test_the_cancer_cases(data):
    table = tbn.read_table(data / "tables/cancer_cases_missing.txt")
    assert [len(column.cat.categories) for _, column in table.items()] == [2] * 5
    assert table.isna().any(axis=None)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_an_ordered_categorical_keeps_its_order(tmp_path, library):
    order, values, path = ["low", "mid", "high"], ["high", "low", "high"], tmp_path / "rows.parquet"
    if library == "pandas":
        pd.DataFrame({"A": pd.Categorical(values, order, True)}).to_parquet(path, row_group_size=2)
    else:
        pl.DataFrame({"A": pl.Series(values, dtype=pl.Enum(order))}).write_parquet(path)
        if not getattr(pq.read_schema(path).types[0], "ordered", False):
            pytest.skip("This version of Polars does not mark an Enum as ordered")
    table = tbn.read_table(path)
    assert cells(table["A"]) == values
    assert list(tbn.Network.from_data(table)["A"].states) == order


@pytest.mark.parametrize("piece", [2**24, 2000])
@pytest.mark.parametrize("rows", [50, 3000])
@pytest.mark.parametrize("marks", [",.", ";,"])
def test_measurements_are_numbers_and_ids_are_left_out(read, monkeypatch, piece, rows, marks):
    monkeypatch.setattr(csv_rows, "PIECE", piece)
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"height": random.normal(size=rows), "pay": random.permutation(rows) * 37})
    frame.loc[5, "height"] = np.nan
    text = frame.assign(n=range(rows)).to_csv(
        index=False, sep=marks[0], decimal=marks[1], na_rep="*"
    )
    with pytest.warns(UserWarning, match='Left out column "n"'):
        pd.testing.assert_frame_equal(read(text), frame.astype(float), check_exact=True)


def test_decimal_commas_in_weights_and_among_many_numbers(read):
    table = read("A;n\n" + "".join(f"{n % 12},5;0,25\n" for n in range(30)), weights="n")
    assert (table["A"][11], table["n"][0]) == (11.5, 0.25)


def test_repeated_measurements_are_numbers_but_codes_and_postcodes_are_labels(read):
    table = read("age,month,zip\n" + "".join(f"{n % 50},{n % 12},0{n % 50}\n" for n in range(200)))
    assert [kind.name for kind in table.dtypes] == ["float64", "category", "category"]
