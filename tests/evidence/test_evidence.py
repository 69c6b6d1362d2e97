from decimal import Decimal

import jax
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import tensorbn as tbn
from tests.oracle import assert_close, base


def network(**states):
    return tbn.Network(tbn.Table(k, s, np.full(len(s), 1 / len(s))) for k, s in states.items())


NET = network(Smoker=["no", "yes", "None"], Rate=["0", "1"])
CELLS = ["yes", None, "None", " NO "]


@pytest.mark.parametrize(
    "rows",
    [
        [{"Smoker": cell} for cell in CELLS],
        *(pd.DataFrame({"Smoker": CELLS}, dtype=t) for t in (object, "string", "category")),
        pd.DataFrame({"id": range(4), "date": "today", " smoker": CELLS}),
        pd.DataFrame({"Smoker": pd.Categorical(CELLS, ["unused", " NO ", "None", "yes"])}),
        pl.DataFrame({"Smoker": CELLS}),
        pl.DataFrame({"Smoker": CELLS}, schema={"Smoker": pl.Categorical}),
        pl.DataFrame({"Smoker": CELLS}, schema={"Smoker": pl.Enum(["None", "yes", " NO "])}),
        pa.table({"Smoker": CELLS}),
        pa.record_batch({"Smoker": pa.array(CELLS, pa.string_view())}),
        pa.table({"Smoker": pa.array(CELLS).dictionary_encode(null_encoding="encode")}),
        pa.concat_tables(
            pa.table({"Smoker": pa.array([c], pa.string()).dictionary_encode()}) for c in CELLS
        ),
        pa.table({"Smoker": pc.run_end_encode(pa.array(CELLS))}),
        pd.DataFrame({"Smoker": CELLS}, dtype=pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))),
        pl.DataFrame({"Smoker": pl.Series(CELLS, dtype=pl.Object)}),
        {row: {"Smoker": cell} for row, cell in enumerate(CELLS)}.values(),
        tbn.Evidence({"Smoker": [1, -1, 2, 0]}),
    ],
)
def test_every_form_gives_the_same_codes(rows):
    assert tbn.encode(NET, rows).codes["Smoker"].tolist() == [1, -1, 2, 0]


@pytest.mark.parametrize(
    ("states", "cells", "codes"),
    [
        (["1", "0"], [1, 0], [0, 1]),
        (["1", "0"], [1.0, np.nan], [0, -1]),
        (["1", "0"], ["1.0", "0"], [0, 1]),
        (["1.0", "1"], ["1", "1.0"], [1, 0]),
        (["TRUE", "FALSE"], [False, True], [1, 0]),
        (["TRUE", "1"], [1, True], [1, 0]),
        (["a", "A"], ["A", "a"], [1, 0]),
        (["NA", "nan"], ["nan", np.nan, "NA"], [1, -1, 0]),
        (range(300), [299, 128], [299, 128]),
    ],
)
def test_cells_match_by_text(states, cells, codes):
    for rows in (pd.DataFrame({"V": cells}), [{"V": cell} for cell in cells]):
        assert tbn.encode(network(V=states), rows).codes["V"].tolist() == codes


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        ({"Smoker": 1}, '"1" is not a state'),
        ({"Smokr": "yes"}, 'Did you mean "Smoker"'),
        ({"Smoker": ["no", "yes"]}, "Use a set"),
        ({"Smoker": set()}, "at least one state"),
        ({"Rate": tbn.Likelihood([1, 2, 3])}, "has 2 states"),
        ([{}, {"Rate": tbn.Likelihood([1, -1])}], 'Row 1, column "Rate".*not negative'),
        ([{}, "yes"], "Row 1 is a str"),
        (
            pd.DataFrame({"Smoker": ["no"] * 70_000 + ["yse"]}),
            'Row 70000, column "Smoker": "yse".*"yes"',
        ),
        (pd.DataFrame({"Smoker": pd.Categorical(["no", "x"])}), 'Row 1, column "Smoker": "x"'),
        (pd.DataFrame({"Somker": ["no"]}), 'Did you mean "Smoker"'),
        (pd.DataFrame({"Rat": [1]}), 'Did you mean "Rate"'),
        (pd.DataFrame({"Smoker": ["no"], "SMOKER": ["no"]}), "both the variable"),
        (pd.DataFrame({"Smoker;Rate": ["no;1"]}), "separator"),
        (tbn.Evidence({"Rate": [0, 7]}), 'Row 1, column "Rate": code 7'),
        (tbn.Evidence({"Rate": [-2]}), "code -2"),
        (tbn.Evidence({"Rate": [256]}), "code 256"),
        (tbn.Evidence({"Rate": [0.5]}), "code 0.5"),
        (tbn.Evidence(log_likelihoods={"Rate": [[0, 0], [0, np.nan]]}), "Row 1"),
        ("rows.csv", "read_rows"),
        ({"Smoker": {"no": 0.2, "yes": 0.8}}, "is a dict.*Likelihood"),
        ({"Smoker": np.array(["no", "yes"])}, "a table for many cases"),
        (pl.DataFrame({"Smoker": [None, ["no", "yes"]]}), 'Row 1, column "Smoker".*is a list'),
        (pa.table(pd.DataFrame({"Rate": pd.cut([1], [0, 2])})), 'Row 0, column "Rate"'),
        (pl.Series("Smoker", ["no"]), "not a table"),
        (pd.DataFrame({"Smoker": ["no"], "Rate": [1]}).set_index("Smoker"), "reset_index"),
        (pd.DataFrame({"Rat": [None] * 70_000 + [1]}), 'Did you mean "Rate"'),
        (pd.DataFrame({"Rat": ["NA", "?", "1", "0", "O"]}), 'Did you mean "Rate"'),
        (pd.DataFrame({"Rat": ["NA"] * 200 + ["1"]}), 'Did you mean "Rate"'),
        (pd.DataFrame({"Smoker": ["no"], "Smoker.1": ["yes"]}), 'Did you mean "Smoker"'),
    ],
)
def test_refusals(evidence, message):
    with pytest.raises(tbn.EvidenceError, match=message):
        tbn.posterior(NET, evidence)


@pytest.mark.parametrize(
    "others",
    [
        {"id": [0, 1], "y": [0, 1]},
        {"State": ["NY", "CA"]},
        {"patient_id": [7, 8]},
        {"date": None},
    ],
)
def test_unrelated_columns_may_resemble_variables(others):
    net = network(Stage=["a", "b"], D=range(2), Patient=range(2), Rate=range(2))
    assert list(tbn.encode(net, pd.DataFrame({"Stage": ["a", "b"], **others})).codes) == ["Stage"]


@pytest.mark.parametrize(
    ("column", "codes"),
    [
        (pa.array([0.1, None, 2], pa.float32()), [1, -1, 0]),
        (pa.array([0.1, None, 2], pa.float32()).dictionary_encode(), [1, -1, 0]),
        (pa.array([2, None]).dictionary_encode(), [0, -1]),
        (pa.array([Decimal("0.10"), None]), [1, -1]),
        (pa.nulls(2), [-1, -1]),
        (pa.chunked_array([], pa.dictionary(pa.int8(), pa.string())), []),
    ],
)
def test_arrow_types(column, codes):
    table = pa.table({"V": column})
    for rows in (table, table.to_reader(), table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert tbn.encode(network(V=["2", "0.1"]), rows).codes["V"].tolist() == codes


def test_labels_are_never_taken_for_positions():
    with pytest.raises(tbn.EvidenceError, match="order of the variable's states"):
        tbn.Likelihood(pd.Series({"1": 0.8, "0": 0.2}))
    with pytest.raises(tbn.EvidenceError, match="order of the variable's states"):
        tbn.Evidence(likelihoods={"Rate": pd.DataFrame({1: [0.8], 0: [0.2]})})
    with pytest.raises(tbn.EvidenceError, match="not booleans"):
        tbn.Evidence({"Alarm": [True, False]})
    assert tbn.Likelihood(pd.Series([0.2, 0.8])).weights.tolist() == [0.2, 0.8]


def test_an_ambiguous_cell():
    with pytest.raises(tbn.EvidenceError, match='any of "low", "LOW"'):
        tbn.encode(network(V=["low", "LOW"]), {"V": "Low"})


def test_evidence_is_a_pytree_indexed_by_row():
    net = base()
    rows = tbn.encode(net, [{"B": 1}, {"A": tbn.Likelihood([1, 3])}, {}])
    logs = np.log([0.41, 1.6, 1])
    assert len(rows) == 3
    assert_close(tbn.log_likelihood(net, rows[1]), logs[1])
    assert_close(tbn.log_likelihood(net, rows[np.array([2, 0])]), logs[[2, 0]])
    assert_close(tbn.log_likelihood(net, jax.tree.map(jax.numpy.asarray, rows[:2])), logs[:2])
    assert len(tbn.encode(net, [{}, {}])) == 2
    with pytest.raises(tbn.EvidenceError, match="differ in their number of rows"):
        tbn.Evidence({"A": [0], "B": [0, 1]})


def test_a_long_table_of_text_is_read_in_order_and_names_its_first_fault():
    net, codes = tbn.example("asia"), np.random.default_rng(0).integers(-1, 2, (8, 20_000))
    columns = {
        name: pd.array(net[name].states, "string").take(own, allow_fill=True)
        for name, own in zip(net.names, codes, strict=True)
    }
    frame = pd.DataFrame(columns)
    assert np.array_equal(list(tbn.encode(net, frame).codes.values()), codes)
    frame.iloc[19_000, 2] = frame.iloc[5, 6] = "maybe"
    with pytest.raises(tbn.EvidenceError, match=f'Row 19,?000, column "{net.names[2]}"'):
        tbn.encode(net, frame)
