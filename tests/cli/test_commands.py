"""`sample`, `plan`, `convert`, and what all commands share."""

import subprocess
import sys
from pathlib import Path

import pytest

import tensorbn as tbn
from tensorbn.cli import answers, app
from tests.cli.base import HIGH, columns


def test_a_sample_is_that_of_the_library(command):
    found = columns(command("sample asia -n 50 --seed 3 -e xray=yes -t lung -t xray").out)
    expected = tbn.sample(tbn.example("asia"), 50, {"xray": "yes"}, seed=3)
    assert found == expected[["lung", "xray"]].to_dict("list")


def test_a_long_sample_does_not_repeat_itself(command, monkeypatch):
    monkeypatch.setattr(answers, "BLOCK_ROWS", 1000)
    drawn = columns(command("sample base.bif -n 4500 -e B=>=7.5").out)["A"]
    assert len(drawn) == 4500
    assert len({tuple(drawn[start : start + 500]) for start in range(0, 4500, 500)}) == 9
    assert drawn.count("1") / 4500 == pytest.approx(HIGH, abs=0.025)


def test_no_rows_give_a_header(command):
    assert command("sample base.bif -n 0").out == "A,B,x=[b]\n"


def test_plan(command):
    network = tbn.read("base.bif")
    expected = tbn.plan(network, tbn.read_rows("rows.csv", network), "A", memory=10**6)
    assert command("plan base.bif rows.csv -t A --memory 1MB --all").out == f"{expected}\n"


def test_convert(command):
    command("convert asia asia.xdsl.gz")
    assert tbn.read("asia.xdsl.gz") == tbn.example("asia")
    assert "must end in" in command("convert asia asia.xlsx", code=1).err


def test_convert_from_another_encoding(command):
    Path("old.bif").write_text(Path("base.bif").read_text().replace("never", "sûr"), "cp1252")
    command("convert old.bif new.json --encoding cp1252")
    assert tbn.read("new.json")["x=[b]"].states[1] == "sûr"


def test_help_has_examples_and_loads_nothing_heavy():
    names = [command.callback.__name__.replace("_", "-") for command in app.registered_commands]
    script = f"""
import sys
from tensorbn.cli import app
for name in {names}:
    app([name, "--help"], standalone_mode=False)
sys.exit(" ".join({{"jax", "numpy", "pandas", "pyarrow"}} & set(sys.modules)) or 0)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    for name in names:
        assert f"  tensorbn {name} " in done.stdout


def test_a_warning_is_a_plain_note(command):
    assert command("convert asia asia.uai").err.startswith("UAI has no names")


def test_targets_between_commas(command):
    assert command("infer asia -t lung,TUB").out == command("infer asia -t lung -t tub").out


def test_cells_guarded_against_spreadsheets_read_back(command):
    tbn.write(network := tbn.Network([tbn.Table("@test", ["+ve", "-ve"], [0.5, 0.5])]), "m.json")
    command("sample m.json -n 20 -o rows.csv")
    assert Path("rows.csv").read_text().startswith("'@test\n'")
    drawn = tbn.sample(network, 20)["@test"]
    assert tbn.read_rows("rows.csv", network).codes["@test"].tolist() == drawn.cat.codes.tolist()
    assert tbn.read_table("rows.csv")["@test"].tolist() == drawn.tolist()


def test_a_plan_counts_in_english(command):
    assert "1 case: 1 clique, 0 separators, 0 messages" in command("plan asia -t asia").out


def test_errors_name_options_and_leave_the_users_words_alone(command):
    Path("odd.csv").write_text("A,B\nallow more memory,<7.5\n")
    assert '"allow more memory" is not a state' in command("infer base.bif odd.csv", 1).err
    Path("odd.csv").write_text("smoke,xrya\nyes,yes\n")
    assert command("infer asia odd.csv", 1).err.endswith("with --ignore.\n")
    with pytest.raises(tbn.EvidenceError, match="with ignore= in encode"):
        tbn.read_rows("odd.csv", tbn.example("asia"))
