"""Evidence is never dropped in silence, but may be on request."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

import tensorbn as tbn

NET = tbn.Network(
    [
        tbn.Table("Ill", ["no", "yes"], [0.5, 0.5]),
        tbn.Table("Pain", ["None", "Some"], [[0.9, 0.1], [0.1, 0.9]], ["Ill"]),
    ]
)
VISITS = "id,Pain\n1,None\n2,\n3,Some\n"
FORMS = {
    "dicts": lambda **columns: pa.table(columns).to_pylist(),
    "pandas": lambda **columns: pd.DataFrame(columns),
    "categories": lambda **columns: pd.DataFrame(columns, dtype="category"),
    "polars": lambda **columns: pl.DataFrame(columns),
    "arrow": lambda **columns: pa.table(columns),
}


def codes(rows, **options):
    return {name: c.tolist() for name, c in tbn.encode(NET, rows, **options).codes.items()}


@pytest.mark.parametrize(
    "options",
    [{}, {"dtype": "category"}, {"dtype": object}, {"dtype_backend": "pyarrow"}, {"nrows": 2}],
    ids=str,
)
def test_a_state_that_read_csv_may_have_lost_is_an_error(options):
    rows = pd.read_csv(io.StringIO(VISITS), **options)
    with pytest.raises(tbn.EvidenceError, match=r'"None".*read_csv.*read_rows.*keep_default_na'):
        tbn.posterior(NET, rows)
    with pytest.raises(tbn.EvidenceError, match="read_csv"):
        tbn.fit(NET, rows.astype({"id": float}), weights="id")


def test_each_remedy_works():
    lost = pd.read_csv(io.StringIO(VISITS))
    assert codes(pd.read_csv(io.StringIO(VISITS), keep_default_na=False)) == {"Pain": [0, -1, 1]}
    for rows in (lost.fillna(""), lost.astype({"Pain": pd.CategoricalDtype(NET["Pain"].states)})):
        assert codes(rows) == {"Pain": [-1, -1, 1]}


def test_gaps_that_read_csv_did_not_make_are_gaps():
    assert codes(pd.DataFrame({"Pain": [np.nan] * 70_000 + ["None"]}))["Pain"][-2:] == [-1, 0]
    assert codes(pd.DataFrame({"Pain": [None, "Some"]}, dtype=object)) == {"Pain": [-1, 1]}
    for form in ("dicts", "polars", "arrow"):
        rows = FORMS[form](Pain=[None, "Some"], n=[1, 2])
        assert tbn.fit(NET, rows, weights="n", max_iter=0).rows == 3


@pytest.mark.parametrize("form", ["pandas", "polars", "arrow"])
def test_a_table_without_any_variable_is_an_error(form):
    with pytest.raises(tbn.EvidenceError, match="none of its columns is a variable"):
        tbn.posterior(NET, FORMS[form](id=[1, 2], note=["a", "b"]))


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_ignore_and_unknown(form):
    rows = form(Ill=["yes", "maybe"], Pain=["bad", "Some"], Pains=["None", "None"])
    assert codes(rows, ignore=["Pain", "Pains"], unknown="gap") == {"Ill": [1, -1]}
    assert codes(rows, ignore=["Ill", "Pain", "Pains"]) == {"Ill": [-1, -1]}
    assert codes(form(Ill=["no"]), ignore="Pain") == {"Ill": [0]}
    with pytest.raises(tbn.EvidenceError, match='"maybe" is not a state'):
        codes(rows, ignore=["Pain", "Pains"])
    with pytest.raises(tbn.EvidenceError, match=r'"Il".*Did you mean "Ill"'):
        codes(rows, ignore=["Il"])
    with pytest.raises(tbn.EvidenceError, match='unknown= takes "error" or "gap"'):
        codes(rows, unknown="skip")


def test_arrays_can_be_ignored_too():
    arrays = tbn.Evidence({"Ill": [0, 1], "Pain": [1, 1]}, {"Pain": [1, 2]})
    assert codes(arrays, ignore=["Pain"]) == {"Ill": [0, 1]}
    assert not tbn.encode(NET, arrays, ignore=["Pain"]).likelihoods


def test_a_number_outside_all_intervals_is_unknown():
    net = tbn.Network([tbn.Table("Age", tbn.Intervals([0, 1, 2]), [0.5, 0.5])])
    for form in FORMS.values():
        assert tbn.encode(net, form(Age=[9, 1]), unknown="gap").codes["Age"].tolist() == [-1, 1]


@settings(max_examples=100)
@given(st.text("ab1", min_size=5, max_size=10), st.text("ab1", min_size=5, max_size=10))
def test_every_header_within_its_slips_is_a_near_miss(name, header):
    net = tbn.Network([tbn.Table(own, ["x"], [1]) for own in (name, "Other")])
    rows = pa.table({"Other": ["x"], header: ["x"]})
    if 0 < OSA.distance(name, header) <= (1 if len(header) < 8 else 2):
        with pytest.raises(tbn.EvidenceError, match="Did you mean"):
            tbn.encode(net, rows)
    else:
        assert len(tbn.encode(net, rows).codes) == 1 + (name == header)
