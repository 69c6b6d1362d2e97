from pathlib import Path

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
