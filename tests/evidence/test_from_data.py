import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tensorbn as tbn

COLUMNS = {
    "text": ["yes", None, "None", "", "no"],
    "count": [10, 2, None, 2, 1],
    "real": [1.0, 0.5, float("nan"), -0.0, 1.0],
    "flag": [True, None, False, True, True],
}
FORMS = {
    "pandas": pd.DataFrame,
    "objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "arrow-backed": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "dicts": lambda columns: [
        dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
    ],
}


def labels_of(rows):
    """Each column's states, and the label that each cell finds again."""
    net = tbn.Network.from_data(rows)
    codes = tbn.encode(net, rows).codes
    return {n.name: (n.states, [(*n.states, None)[c] for c in codes[n.name]]) for n in net.nodes}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_states(form):
    assert labels_of(FORMS[form](COLUMNS)) == {
        "text": (("no", "None", "yes"), ["yes", None, "None", None, "no"]),
        "count": (("1", "2", "10"), ["10", "2", None, "2", "1"]),
        "real": (("0", "0.5", "1"), ["1", "0.5", None, "0", "1"]),
        "flag": (("False", "True"), ["True", None, "False", "True", "True"]),
    }


@pytest.mark.parametrize(
    "rows",
    [
        pd.DataFrame({"x": pd.Categorical(["high", None, "low"], ["low", "mid", "high"])}),
        pl.DataFrame(
            {"x": pl.Series(["high", None, "low"], dtype=pl.Enum(["low", "mid", "high"]))}
        ),
        pa.table({"x": pa.DictionaryArray.from_arrays([2, None, 0], ["low", "mid", "high"])}),
    ],
)
def test_categories_keep_their_order(rows):
    assert labels_of(rows)["x"] == (("low", "mid", "high"), ["high", None, "low"])


def test_a_polars_column_has_only_its_own_categories():
    rows = pl.DataFrame({"x": ["b", "a"], "y": ["d", "c"]}).cast(pl.Categorical)
    assert [set(node.states) for node in tbn.Network.from_data(rows).nodes] == [{*"ab"}, {*"cd"}]


@pytest.mark.parametrize(
    ("cells", "found"),
    [
        ([1, 1.0, "1", "1.0", Decimal("1.00")], ["1"] * 5),
        ([1, True, 0, False], ["1", "True", "0", "False"]),
        (["AA", "Aa", "aa", " "], ["AA", "Aa", "aa", None]),
        (["1.1", "1.10", "2.0"], ["1.1", "1.10", "2.0"]),
        (["01", "1", 1.0], ["01", "1", "1.0"]),
        ([1e23, float("inf"), 2**63 + 1], ["1e+23", "inf", str(2**63 + 1)]),
        ([datetime.date(2020, 1, 2), pd.NaT, "nan"], ["2020-01-02", None, "nan"]),
    ],
)
def test_cells_find_their_labels_again(cells, found):
    states, labels = labels_of([{"x": cell} for cell in cells])["x"]
    assert labels == found
    assert set(states) == set(found) - {None}


@pytest.mark.parametrize("form", ["pandas", "arrow-backed", "polars", "arrow"])
@pytest.mark.parametrize("dtype", ["float32", "uint8", "datetime64[ms]", "timedelta64[ms]"])
def test_typed_cells_find_their_labels_again(form, dtype):
    cells = np.array([0.1, 2, 0.1]) if dtype == "float32" else np.array([1, 2000, 1])
    states, labels = labels_of(FORMS[form]({"x": cells.astype(dtype)}))["x"]
    assert labels == [states[0], states[1], states[0]]


def test_soft_cells_name_states_or_none():
    rows = [{"x": {"a", "b"}}, {"x": tbn.Likelihood([1, 2, 3])}, {"x": "c"}, {}]
    assert tbn.Network.from_data(rows)["x"].states == ("a", "b", "c")


def test_a_latent_class_model_is_seeded_and_valid():
    rows = pd.DataFrame({0: ["a", "b"], 1: [1, 2], "Kind": [None, None]})
    options = {"arcs": [("Class", c) for c in rows], "hidden": {"Class": 3, "Kind": ["p", "q"]}}
    net = tbn.Network.from_data(rows, **options)
    assert net.arcs == (("Class", "0"), ("Class", "1"), ("Class", "Kind"))
    assert (net["Class"].states, net["Kind"].states) == (("0", "1", "2"), ("p", "q"))
    assert net == tbn.Network.from_data(rows, **options, seed=0)
    assert net != tbn.Network.from_data(rows, **options, seed=1)
    assert len(np.unique(net["0"].table(), axis=0)) == 3
    assert np.isfinite(tbn.log_likelihood(net, rows)).all()


TWO = [{"Smoker": "y", "B": 1}, {"Smoker": "n", "B": 2}]
WIDE = pd.DataFrame({f"x{i}": [0, 1] for i in range(70)})


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (TWO, {"arcs": [("Smokr", "B")]}, 'Did you mean "Smoker"'),
        (TWO, {"arcs": ("Smoker", "B")}, "pairs"),
        (TWO, {"arcs": [("Smoker", "B"), ("B", "Smoker")]}, "cycle"),
        (TWO, {"hidden": ["H"]}, "takes a dict"),
        (TWO, {"hidden": {"H": 0}}, "1 to 1,000 states"),
        (TWO, {"hidden": {"B": 2}}, "has a column"),
        (TWO, {"seed": -1}, "seed="),
        ([{"x": None}], {}, 'no value under "x"'),
        ([{"x": [1, 2]}], {}, "not a label"),
        (pa.table({"x": [[1, 2]]}), {}, "not a label"),
        ([], {}, "no columns"),
        ([[1, 2]], {}, "Row 0 is a list"),
        ("rows.csv", {}, "cannot be a str"),
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), {}, 'named "1"'),
        (pd.DataFrame({"id": range(5000)}), {}, '"id" has 5,000 distinct values'),
        (WIDE, {"arcs": [(c, "x0") for c in WIDE.columns[1:]]}, '"x0", which has 69 parents'),
    ],
)
def test_bad_input_is_explained(rows, options, message):
    with pytest.raises(tbn.TensorBNError, match=message):
        tbn.Network.from_data(rows, **options)


def test_a_dictionary_of_integers_keeps_its_order():
    column = pa.DictionaryArray.from_arrays([2, None, 0], [30, 10, 20])
    network = tbn.Network.from_data(rows := pa.table({"A": column}))
    assert network["A"].states == ("30", "10", "20")
    assert tbn.encode(network, rows).codes["A"].tolist() == [2, -1, 0]


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_outer_spaces_make_no_state(dtype):
    rows = pd.DataFrame({"x": ["yes ", "no", " no", "yes", "yes\xa0"]}, dtype=dtype)
    assert labels_of(rows)["x"] == (("no", "yes"), ["yes", "no", "no", "yes", "yes"])


@pytest.mark.parametrize(
    ("cells", "message"),
    [(["yes", "Yes"], 'both "Yes" and "yes".*categorical'), (["AA", "Aa", "Aa "], "str.strip")],
)
def test_an_ambiguous_spelling_is_refused(cells, message):
    with pytest.raises(tbn.EvidenceError, match=f'Column "x" .*{message}'):
        tbn.Network.from_data(pd.DataFrame({"x": cells}))


def test_categories_may_differ_in_case():
    assert labels_of(pd.DataFrame({"x": ["a", "A"]}, dtype="category"))["x"][0] == ("A", "a")
