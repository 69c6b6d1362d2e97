"""What all commands do with a file of rows."""

from pathlib import Path

import pytest

from tests.cli.base import HIGH, LOW, columns, numbers

LABELLED = "A,B\n0,>=7.5\n1,<7.5\n"


@pytest.mark.parametrize("name", ["infer", "mpe"])
def test_a_target_that_every_row_has_is_pointed_out(command, name):
    Path("test.csv").write_text(LABELLED)
    assert "add --ignore A" in command(f"{name} base.bif test.csv -t A").err
    assert not command(f"{name} base.bif test.csv").err
    assert not command(f"{name} base.bif rows.csv -t B").err


def test_an_ignored_column_is_predicted_and_carried(command):
    Path("test.csv").write_text(LABELLED)
    found = columns(command("infer base.bif test.csv -t A --ignore A").out)
    assert found["A"] == ["0", "1"]
    assert numbers(found["A=1"]) == [HIGH, LOW]
    found = columns(command("mpe base.bif test.csv -t A --ignore A").out)
    assert (found["A (ignored)"], found["A"]) == (["0", "1"], ["1", "0"])
    assert "no column" in command("infer base.bif test.csv --ignore Class", 1).err


@pytest.mark.parametrize("name", ["infer", "mpe", "fit", "plan"])
def test_unknown_labels_are_counted(command, name):
    Path("odd.csv").write_text("A:B\n7:high\n7:<7.5\nNA:<7.5\n")
    command(f"{name} base.bif odd.csv --separator :", 1)
    told = command(f"{name} base.bif odd.csv --separator : --unknown gap").err
    assert 'Took 3 cells as gaps, for being no state, under "A", "B".' in told


def test_a_tab_may_be_spelled_out(command):
    Path("tabs.csv").write_text("id\tB\n1\t<7.5\n")
    assert numbers(columns(command("infer base.bif tabs.csv --separator tab").out)["A=1"]) == [LOW]


def test_numbers_find_their_intervals(command):
    Path("age.bif").write_text(
        'variable Age { type discrete [2] { "[0, 30)", "[30, inf)" }; }'
        "probability (Age) { table 0.5 0.5; }"
    )
    Path("ages.csv").write_text("Age\n29.5\n30\n")
    assert columns(command("mpe age.bif ages.csv").out)["Age"] == ["[0, 30)", "[30, inf)"]
    assert columns(command("mpe age.bif -e Age=37").out)["Age"] == ["[30, inf)"]
    assert "outside all intervals" in command("mpe age.bif -e Age=-1", 1).err


@pytest.mark.parametrize(
    "words",
    [
        "fit base.bif cases.json -o ./cases.json",
        "fit cases.json -o link.bif",
        "fit cases.json --checkpoint cases.json",
        "learn cases.json -o cases.json",
    ],
)
def test_no_command_writes_over_its_rows(command, words):
    Path("cases.json").write_text(LABELLED)
    Path("link.bif").symlink_to("cases.json")
    assert "it holds the cases" in command(words, 1).err
    assert Path("cases.json").read_text() == LABELLED


def test_a_small_probability_shows_its_digits(screen):
    Path("rare.bif").write_text(
        "variable A { type discrete [2] { a, b }; } probability (A) { table 6e-10 0.9999999994; }"
    )
    assert screen("infer rare.bif")[0][:3] == ["A", "a", "6e-10"]
