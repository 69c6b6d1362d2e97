"""XLA's compiler for GPUs takes all that can be traced. Nothing runs, so no card is needed."""

import pytest

from benchmarks import h100
from tests.engine.programs import compiled_for_an_h100, results_of

MISSING = ", ".join(h100.missing_packages())


@pytest.mark.slow
@pytest.mark.skipif(bool(MISSING), reason=f"benchmarks/requirements-h100.txt installs {MISSING}")
def test_every_query_its_gradient_and_a_step_of_em_compile():
    with h100.without_a_card():
        launches = dict(results_of(compiled_for_an_h100))
    assert "a step of EM" in launches
    assert all(launches.values())
    # Exact queries do not iterate, and a loop over tiles would take thousands of launches.
    assert {
        name: count for name, count in launches.items() if count > 500 and "loopy" not in name
    } == {}
