"""--do, soft evidence, `next-test` and `value`."""

from pathlib import Path

import pytest

import tensorbn as tbn
from tests.cli.base import columns, numbers

ASIA = tbn.example("asia")


@pytest.mark.parametrize("more", ["", "--find-gates", "--loopy"])
def test_soft_evidence_goes_by_label(command, more):
    found = columns(command(f"infer base.bif -e 'B=>=7.5:0.9, <7.5:1e-1' -t A {more}").out)
    assert numbers(found["A=1"]) == [0.3 * 0.82 / (0.3 * 0.82 + 0.7 * 0.26)]


def test_soft_evidence_holds_in_every_row(command):
    found = columns(command("infer base.bif rows.csv -e A=0:3,1:7 -t A").out)
    assert numbers(found["A=1"]) == [0.9 / 1.1, 0.5, 0.1 / 0.9]


def test_an_intervention_says_nothing_of_its_causes(command):
    found = columns(command("infer asia --do lung=yes --do smoke=yes:0.1,no:0.9").out)
    assert numbers([found[key][0] for key in ("smoke=yes", "xray=yes")]) == [0.1, 0.98]
    assert set(columns(command("sample asia --do either=yes").out)["either"]) == {"yes"}
    assert columns(command("mpe asia --do either=yes").out)["lung"] == ["no"]
    assert ">DO<" in command("draw asia --do either=yes").out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-e xray=yes:0.8", '"no" has none'),
        ("-e xray=yes:0.8,yes:0.1", "a state twice"),
        ("-e xray=yse:0.8,no:1", 'Did you mean "yes"'),
        ("-e xray=yes:-1,no:1", "xray"),
        ("--do xray=yes:0.8", "sum to 0.8"),
        ("--do xray", "VAR=STATE"),
    ],
)
def test_faults_are_named(command, words, message):
    assert message in command(f"infer asia {words}", 1).err


def test_the_best_next_test_of_a_case_and_of_rows(command):
    expected = tbn.information_gain(ASIA, "lung", ["dysp", "xray"], {"smoke": "yes"})
    found = columns(command("next-test asia -t lung -e smoke=yes --test dysp,xray").out)
    assert (found["test"], numbers(found["bits"])) == (["xray", "dysp"], expected.tolist())
    Path("cases.csv").write_text("xray,dysp,tub,either\n,,,\nyes,,,\nno,no,,\n,,yes,no\n")
    found = columns(command("next-test asia cases.csv -t lung --test dysp,xray").out)
    assert found["best_test"] == ["xray", "dysp", "", ""]
    assert found["xray (bits)"][-1] == ""
    assert "lung" not in columns(command("next-test asia -t lung").out)["test"]


def test_the_value_of_information(command):
    nodes = [
        tbn.Table("Rain", ["no", "yes"], [0.7, 0.3]),
        tbn.Table("Cloud", ["no", "yes"], [[0.8, 0.2], [0, 1]], ["Rain"]),
        tbn.Decision("Go", ["no", "yes"]),
        tbn.Table("Wet", ["no", "yes"], [[1, 0], [0.5, 0.5]], ["Go"]),
        tbn.Utility("U", [[0, 10], [0, -20]], ["Rain", "Go"]),
    ]
    tbn.write(tbn.InfluenceDiagram(nodes), "walk.json")
    found = columns(command("value walk.json").out)
    assert (found["test"], numbers(found["value"])) == (["Rain", "Cloud"], [6, 4.6])
    Path("days.csv").write_text("day,Cloud\n1,\n2,no\n")
    found = columns(command("value walk.json days.csv --before go --test Rain").out)
    assert (found["best_test"], numbers(found["Rain (value)"])) == (["Rain", ""], [6, 0])
    assert numbers(columns(command("decide walk.json --do Rain=no").out)["expected_utility"]) == [
        10
    ]


def test_a_fit_can_trust_the_model(command):
    Path("one.csv").write_text("A\n1\n")
    command("fit base.bif one.csv --confidence 9 -o out.json")
    assert tbn.read("out.json")["A"].table()[1] == pytest.approx(0.37)
