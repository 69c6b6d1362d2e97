"""The benchmarks' command, where it needs no peer."""

import sys

import pytest

import tensorbn as tbn
from benchmarks import __main__ as command
from benchmarks import h100
from benchmarks.cost_trials import Trial
from benchmarks.networks import bif_files
from benchmarks.parts.costs import fitted
from tensorbn import costs


def test_files_are_found_at_any_depth(tmp_path):
    (tmp_path / "a" / "b").mkdir(parents=True)
    for name in "a/b/alarm.bif", "a/b/child.BIF", "a/alarm.bif", "other.bif":
        (tmp_path / name).touch()
    assert bif_files(tmp_path, []) == [tmp_path / "a/alarm.bif", tmp_path / "a/b/child.BIF"]
    assert bif_files(tmp_path, ["other"]) == [tmp_path / "other.bif"]


def test_all_skips_a_part_without_its_files_or_its_peer(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(command, "PARTS", ["device", "sweep"])
    monkeypatch.setitem(sys.modules, "polars", None)
    monkeypatch.setattr(sys, "argv", ["benchmarks", "all", str(tmp_path)])
    assert command.main() == 0
    printed = capsys.readouterr().out
    assert "`device`: There are no networks under" in printed
    assert "`sweep`: import of polars" in printed


@pytest.mark.slow
def test_the_check_of_a_device(tmp_path, monkeypatch, capsys):
    tbn.write(tbn.example("asia"), tmp_path / "asia.bif")
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    monkeypatch.setenv("TENSORBN_LOWERING", "gpu")
    monkeypatch.setattr(sys, "argv", ["benchmarks", "device", str(tmp_path)])
    assert command.main() == 0
    printed = capsys.readouterr().out
    assert "with the gpu lowering" in printed
    assert "Geometric means, on 1 of 1" in printed


@pytest.mark.slow
@pytest.mark.parametrize(("part", "name"), [("trees", "chain32"), ("jitted", "asia")])
def test_a_part_agrees_with_its_baseline(part, name, tmp_path, monkeypatch, capsys):
    tbn.write(tbn.example("asia"), tmp_path / "asia.bif")
    monkeypatch.setattr(sys, "argv", ["benchmarks", part, str(tmp_path), "--networks", name])
    assert command.main() == 0
    assert "The answers agree within 1e-09" in capsys.readouterr().out


@pytest.mark.slow
def test_the_cost_constants_are_measured(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["benchmarks", "costs", str(tmp_path)])
    assert command.main() == 0
    assert "| `EINSUM_STEP_SECONDS` |" in capsys.readouterr().out


def test_constants_are_recovered_from_exact_timings():
    def trial(calls, entries):
        def estimate(call=1, entry=1):
            fixed = 1e-5
            step = calls * call * costs.EINSUM_STEP_SECONDS
            return fixed + step + entries * entry * costs.EINSUM_ENTRY_SECONDS

        return Trial("", estimate(3, 0.5), estimate)

    trials = [trial(1, 10**6), trial(100, 10), trial(10, 10**5)]
    factors, before, after = fitted(trials, ["EINSUM_STEP_SECONDS", "EINSUM_ENTRY_SECONDS"])
    assert factors == pytest.approx([3, 0.5], rel=1e-4)
    assert after == pytest.approx(1, rel=1e-4)
    assert before.max() > 2


_MODULE = """
%patch (p0: f64[100], p1: f64[100], p2: s32[]) -> f64[100] {
  %p0 = f64[100]{0} parameter(0)
  %p1 = f64[100]{0} parameter(1)
  %p2 = s32[] parameter(2)
  %view = f64[10,10]{1,0} bitcast(%p1)
  %some = f64[1,10]{1,0} slice(%view), slice={[0:1], [0:10]}
  %flat = f64[10]{0} bitcast(%some)
  ROOT %new = f64[100]{0} dynamic-update-slice(%p0, %flat, %p2)
}

%turn (t: f64[100]) -> f64[100] {
  %t = f64[100]{0} parameter(0)
  %at = s32[] constant(0)
  ROOT %f = f64[100]{0} fusion(%t, %t, %at), kind=kLoop, calls=%patch
}

%idle (i: f64[100]) -> f64[100] {
  ROOT %i = f64[100]{0} parameter(0)
}

ENTRY %main (x: f64[100], b: pred[]) -> f64[100] {
  %x = f64[100]{0} parameter(0)
  %b = pred[] parameter(1)
  %w = f64[100]{0} while(%x), condition=%idle, body=%turn, config={"known_trip_count":{"n":"5"}}
  %u = f64[100]{0} while(%w), condition=%idle, body=%turn
  %c = f64[100]{0} conditional(%b, %u, %u), branch_computations={%turn, %idle}
  ROOT %y = f64[100]{0} copy(%c)
}
"""


def test_the_work_in_a_schedule():
    """Each turn reads ten floats and an index, and writes ten. The copy moves all twice."""
    assert h100.Schedule(_MODULE).work() == h100.Work(5 + 1, 5 * (84 + 80) + 1600, waits=2)
