"""Writing what each test is worth, for one case or for each row."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from tensorbn.cli.answers import Answers, Labelled, write_answers, write_frame
from tensorbn.cli.given import Given
from tensorbn.errors import ModelError
from tensorbn.evidence.evidence import Evidence

_NOTHING = 1e-12
"""A worth that is only rounding."""


def write_ranking(
    given: Given,
    tests: Sequence[str],
    worth: Callable[[Evidence], np.ndarray],
    headers: tuple[str, str],
    output: str | None,
    *,
    verbatim: bool,
) -> None:
    """Write a line for each test of a single case, best first, or else a line for each row.

    The last axis of `worth` has the tests. `headers` say what a test and its worth are called.
    """
    if not tests:
        raise ModelError("No variable is left to observe.")
    test, unit = headers
    if given.single:
        frame = pd.DataFrame({test: tests, unit: worth(given.case)})
        write_frame(
            frame.sort_values(unit, ascending=False, kind="stable"), output, verbatim=verbatim
        )
        return

    def ask(cases: Evidence) -> Answers:
        values = worth(cases)
        best = np.where(values.max(-1) > _NOTHING, values.argmax(-1), len(tests))
        columns = [(f"{name} ({unit})", own) for name, own in zip(tests, values.T, strict=True)]
        choice = f"best_{test}", Labelled(best, [*tests, ""])
        return Answers([choice, *columns], ~np.isnan(values).any(-1))

    write_answers(given, ask, len(tests) + 1, output, verbatim=verbatim)
