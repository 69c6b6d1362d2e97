from pathlib import Path

import pytest

import tensorbn as tbn
from tests.cli.base import columns

ASIA = tbn.example("asia")


def figures(shown):
    return {name: float(value) for name, [value] in columns(shown.out).items()}


def test_held_out_rows(command):
    (rows := tbn.sample(ASIA, 500)).to_csv("rows.csv", index_label="id")
    expected = tbn.validate(ASIA, rows, "bronc").to_frame().iloc[0].to_dict()
    assert figures(command("score asia rows.csv -t BRONC -o parts.csv")) == pytest.approx(expected)
    assert Path("parts.csv").read_text().startswith("low,high,rows,predicted,observed")


@pytest.mark.parametrize("arguments", ["rows.csv", "rows.csv --method search", "asia rows.csv"])
def test_cross_validation_of_counts(command, arguments):
    tbn.sample(ASIA, 3000).value_counts().to_csv("rows.csv")
    found = figures(command(f"score {arguments} -t bronc --folds 2 --weights count"))
    assert found["rows"] == 3000
    assert 0.3 < found["log_loss"] < 0.45 < found["baseline_log_loss"]


def test_faults_are_explained(command):
    Path("rows.csv").write_text("lung,either\nyes,no\n")
    assert "impossible" in command("score asia rows.csv -t either").err
    assert 'a column "xray"' in command("score asia rows.csv -t xray", code=1).err
    assert "MODEL has its own" in command("score asia rows.csv -t lung --method pc", code=2).err
    assert "holds the cases" in command("score asia rows.csv -t lung -o rows.csv", code=1).err
