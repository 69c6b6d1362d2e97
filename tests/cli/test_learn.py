from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tensorbn as tbn
from tests.cli.base import columns

NET = tbn.example("earthquake").replace(
    *(tbn.Table(name, ["True", "False"], [0.3, 0.7]) for name in ("Burglary", "Earthquake"))
)


def test_it_finds_the_network_behind_rows_with_gaps(command):
    rows = tbn.sample(NET, 5000).astype(object)
    rows.iloc[::7, 0], rows.iloc[::5, 2] = "NA", "?"
    rows.to_csv("rows.csv", sep=";", index_label="id")
    shown = command("learn rows.csv -o found.json")
    arcs, found = columns(shown.out), tbn.read("found.json")
    assert set(zip(arcs["parent"], arcs["child"], strict=True)) == set(found.arcs) == set(NET.arcs)
    assert {node.states for node in found.nodes} == {("False", "True")}
    assert shown.err == 'Left out column "id", because no value in it repeats.\n'


def test_counts(command):
    Path("rows.csv").write_text("A,B,n,note\na,x,90,\na,y,10,c\nb,x,20,c\nb,y,80,\n")
    command("learn rows.csv --weights n --ignore note --prior 0 -o found.json")
    joint = tbn.joint(tbn.read("found.json"), ["A", "B"])
    assert joint.ravel() == pytest.approx([0.45, 0.05, 0.1, 0.4])


def test_independent_columns(command):
    Path("rows.csv").write_text("A,B\na,x\na,y\nb,x\nb,y\n")
    shown = command("learn rows.csv")
    assert shown.out == "parent,child,bits,direction\n"
    assert "No two columns" in shown.err


def test_a_bad_output_is_refused_before_the_rows_are_read(command):
    assert "must end in" in command("learn absent.csv -o found.csv", code=1).err
    assert "folder does not exist" in command("learn absent.csv -o no/found.bif", code=1).err


def write_measurements():
    random = np.random.default_rng(0)
    age, smoke = random.integers(18, 90, 3000), random.integers(2, size=3000)
    pressure = (100 + age / 2 + 15 * smoke + random.normal(0, 6, 3000)).round(1)
    rows = pd.DataFrame({"id": range(3000), "age": age, "smoke": smoke, "pressure": pressure})
    rows.to_csv("rows.csv", index=False, sep=";", decimal=",")


@pytest.mark.parametrize("method", ["polytree", "search", "hill", "pc"])
def test_measurements_are_binned_and_the_bins_are_saved(command, method):
    write_measurements()
    shown = command(f"learn rows.csv --method {method} --tier age,smoke --tier pressure -o m.bif")
    assert (
        'in bins: "age", "pressure". To choose the bins, or to keep labels, pass --bins'
        in shown.err
    )
    assert columns(shown.out)["direction"] == ["given", "given"]
    assert set(tbn.read("m.bif").arcs) == {("age", "pressure"), ("smoke", "pressure")}
    assert "pressure=[-inf" in command("infer m.bif rows.csv --ignore pressure -t pressure").out


def test_bins_and_arcs_of_ones_own(command):
    write_measurements()
    bins = "--bins AGE=0,30,65,inf --bins uniform:3"
    arcs = "--require age:smoke --forbid age:pressure --max-parents 1"
    assert "bins" not in command(f"learn rows.csv --method search {bins} {arcs} -o m.json").err
    found = tbn.read("m.json")
    assert found["age"].states.edges == (0, 30, 65, np.inf)
    assert len(found["pressure"].states) == 3
    assert found["smoke"].parents == ("age",)
    command("fit rows.csv --bins age=none --bins 2 -o m.json")
    assert [len(node.states) for node in tbn.read("m.json").nodes] == [72, 2, 2]


def test_strength_and_its_picture(command):
    write_measurements()
    arcs = columns(command("learn rows.csv --method hill --resamples 5 --picture arcs.svg").out)
    assert list(arcs) == ["parent", "child", "strength", "direction"]
    assert "Thicker arcs" in Path("arcs.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("--max-parents 2", 2, "no meaning"),
        ("--method search --threshold 0", 2, "no meaning"),
        ("--picture arcs.png", 2, ".svg"),
        ("--bins 1,x", 2, "not a rule"),
        ("--bins equal", 1, "--bins takes"),
        ("--bins agee=3", 1, 'Did you mean "age"'),
        ("--require age", 1, "PARENT:CHILD"),
    ],
)
def test_bad_options_are_explained(command, arguments, code, message):
    write_measurements()
    assert message in command(f"learn rows.csv {arguments}", code=code).err
