"""`explain` and `sensitivity`."""

from pathlib import Path

import numpy as np
import pytest

import tensorbn as tbn
from tests.cli.base import columns, numbers


@pytest.mark.parametrize(("target", "sign"), [("a", 1), ("A=0", -1)])
def test_explain(command, target, sign):
    shown = command(f"explain base.bif -t {target} -e 'B=>=7.5'")
    found = columns(shown.out)
    assert (found["finding"], found["observed"]) == (["B"], [">=7.5"])
    assert numbers(found["A=1"] + found["weight"]) == [0.3, sign * np.log2(0.9 / 0.2)]
    assert "with no findings" in shown.err


def test_explain_without_findings(command):
    assert command("explain base.bif -t A").out == "finding,observed,A=0,A=1,weight\n"


def test_sensitivity(command):
    found = columns(command("sensitivity base.bif -t 'B=>=7.5' --do A=1 --top 4").out)
    assert numbers([d.lstrip("-") for d in found["derivative"]]) == [1, 1, 0.7, 0.7]
    assert found["given"] == ["A=1", "A=1", "", ""]


def test_sensitivity_of_a_diagram(command):
    nodes = [tbn.Decision("D", ["a", "b"]), tbn.Utility("U", [1, 5], ["D"])]
    tbn.write(tbn.InfluenceDiagram(nodes), "d.json")
    shown = command("sensitivity d.json")
    assert columns(shown.out)["given"] == ["D=b", "D=a"]
    assert "Expected utility is 5." in shown.err
    command("sensitivity d.json -t D=a", code=2)


@pytest.mark.parametrize("name", ["explain", "sensitivity"])
def test_pictures_screens_and_refusals(command, screen, name):
    command(f"{name} asia -t lung=yes -e xray=yes -o out.svg")
    assert "P(lung=yes) = 0.4887" in Path("out.svg").read_text()
    assert "not a state" in command(f"{name} asia -t lung=maybe", code=1).err
    assert "one state" in command(f"{name} asia -t lung=yes:1,no:2", code=1).err
    command(f"{name} asia -t lung=yes -e tub=yes -e either=no", code=3)
    assert any("xray" in line for line in screen(f"{name} asia -t lung=yes -e xray=yes"))
