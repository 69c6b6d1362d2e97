import math
import pickle
from decimal import Decimal

import jax
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorbn as tbn

INF = float("inf")


def network(states):
    return tbn.Network([tbn.Table("Age", states, np.ones(len(states)) / len(states))])


def codes(net, rows):
    return tbn.encode(net, rows).codes["Age"].tolist()


AGES = network(tbn.Intervals([0, 30, 65, 120]))
FORMS = {
    "dicts": lambda cells: [{"Age": cell} for cell in cells],
    "pandas": lambda cells: pd.DataFrame({"Age": cells}),
    "objects": lambda cells: pd.DataFrame({"Age": cells}, dtype=object),
    "nullable": lambda cells: pd.DataFrame({"Age": cells}).convert_dtypes(),
    "categories": lambda cells: pd.DataFrame({"Age": cells}, dtype="category"),
    "polars": lambda cells: pl.DataFrame({"Age": cells}),
    "arrow": lambda cells: pa.table({"Age": cells}),
    "dictionary": lambda cells: pa.table({"Age": pa.array(cells).dictionary_encode()}),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize(
    "cells",
    [
        [0, 29, 30, None, 119],
        [0.0, 29.999, 30.0, None, 65.0],
        ["0", " 2.9e1 ", "+30", None, "[65, 120)"],
        ["[0.0, 30.0)", "[0,30)", "64.", "", "65"],
        [Decimal(0), Decimal("29.5"), Decimal(30), None, Decimal(65)],
    ],
    ids=["whole", "floats", "texts", "labels", "decimals"],
)
def test_a_number_finds_its_interval_in_every_form(form, cells):
    assert codes(AGES, form(cells)) == [0, 0, 1, -1, 2]


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize(
    ("cells", "fault"),
    [
        ([1, None, 120, 500], "120 is outside all intervals, which run from 0 up to"),
        ([1.0, 1.0, -0.5], "-0.5 is outside"),
        (["1", "1", "1e9", "x"], "1000000000 is outside"),
        (["1", None, "1_0", "500"], '"1_0" is neither a number'),
        ([None, None, True], '"True" is neither a number'),
    ],
)
def test_anything_else_is_an_error_that_names_the_row(form, cells, fault):
    with pytest.raises(tbn.EvidenceError, match=f'Row 2, column "Age": {fault}'):
        codes(AGES, form(cells))


@settings(max_examples=25)
@given(st.lists(st.floats(allow_nan=False), min_size=2, max_size=6, unique=True))
def test_every_edge_starts_its_own_interval_to_the_last_bit(edges):
    net = network(states := tbn.Intervals(sorted(edges)))
    starts = list(states.edges[:-1])
    ends = [math.nextafter(edge, -INF) for edge in states.edges[1:]]
    for cells in (starts, ends, list(map(repr, starts)), list(map(repr, ends))):
        for form in (FORMS["dicts"], FORMS["arrow"]):
            assert codes(net, form(cells)) == list(range(len(states)))
    assert network(list(states)) == net


def test_single_precision_lies_on_its_edge():
    net, cells = network(tbn.Intervals([0, 0.1, 0.7, 1])), np.float32([0.1, 0.7, np.nan])
    for name in FORMS.keys() - {"objects"}:  # pandas makes those double.
        assert codes(net, FORMS[name](cells))[:2] == [1, 2], name
    assert tbn.Intervals(cells[:2]).edges == (0.1, 0.7)


def test_infinite_edges_take_every_number():
    net = network(tbn.Intervals([-INF, 0, INF]))
    assert codes(net, pd.DataFrame({"Age": [-INF, -1e300, -0.0, INF]})) == [0, 0, 1, 1]


def test_numbers_serve_in_sets_interventions_and_files(tmp_path):
    assert tbn.posterior(AGES, {"Age": {5, 70}})["Age"].tolist() == [0.5, 0, 0.5]
    assert tbn.do(AGES, {"Age": 37})["Age"].table().tolist() == [0, 1, 0]
    (path := tmp_path / "rows.csv").write_text('id,Age\n1,37.5\n2,NA\n3,"[0, 30)"\n')
    assert tbn.read_rows(path, AGES).codes["Age"].tolist() == [1, -1, 0]


def test_the_edges_are_part_of_a_model():
    one, other = (network(tbn.Intervals([0, edge, 9], ["low", "high"])) for edge in (2, 5))
    plain = network(["low", "high"])
    assert one != other != plain != one
    assert one["Age"] != plain["Age"]
    assert one["Age"].states == ("low", "high")
    for net, expected in [(one, [1, 1]), (other, [0, 1])]:
        for copy in (pickle.loads(pickle.dumps(net)), jax.jit(lambda n: n)(net), net.replace()):
            assert codes(copy, [{"Age": 3}, {"Age": "high"}]) == expected


def test_samples_and_cut_columns_keep_their_edges():
    cut = pd.DataFrame({"Age": pd.cut([5, 40, 70], [0, 30, 65, 120], right=False)})
    assert codes(AGES, cut) == [0, 1, 2]
    for rows in (cut, cut.astype(str), tbn.sample(AGES, 50)):
        assert tbn.Network.from_data(rows)["Age"].states.edges == (0, 30, 65, 120)
    assert not isinstance(network(["[0, 1)", "[2, 3)"])["Age"].states, tbn.Intervals)


@pytest.mark.parametrize(
    "arguments",
    [
        ([1],),
        ([0, 0, 1],),
        ([2, 1],),
        ([0, float("nan")],),
        (["a", "b"],),
        (5,),
        ([0, 1, 2], ["one"]),
        ([0, 1, 2], "ab"),
        ([0, 10, 20], ["0", "1"]),
    ],
)
def test_bad_edges_and_labels_are_refused(arguments):
    with pytest.raises(tbn.ModelError):
        tbn.Intervals(*arguments)
