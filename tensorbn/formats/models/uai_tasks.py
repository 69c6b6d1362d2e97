"""The UAI competitions' evidence, queries and results, all by position in the model."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from tensorbn.advice import worded
from tensorbn.errors import FormatError
from tensorbn.evidence.evidence import Evidence
from tensorbn.formats import limits
from tensorbn.formats.files import PathLike, bad_file, decoded, input_name, open_output, read_whole
from tensorbn.formats.models.uai_words import Words
from tensorbn.model.labels import GAP
from tensorbn.model.model import Model


def read_evid(path: PathLike, model: Model, *, counted: bool | None = None) -> Evidence:
    """The cases in a .evid file, one row each.

    A case is `n v1 x1 ... vn xn`. The layout of 2014 has one case, and the older one a count and
    then that many cases. The layout that uses up the file exactly is taken, and where both do,
    `counted` must say whether the file begins with a count. Cases with nothing observed are rows
    of gaps.
    """
    name, text = _load(path)
    if (length := len(Words(text, name))) == 0:
        return _evidence(model, [{}])
    if counted is not None or length == 1:
        return _evidence(model, _cases(Words(text, name), model, bool(counted)))
    readings, faults, even = [], [], length % 2 == 0
    for layout in (False, True):
        words = Words(text, name)
        try:
            readings.append(_cases(words, model, layout))
        except FormatError as error:
            faults.append((words.at, layout == even, error))
    if not readings:
        raise max(faults)[2]  # That of the layout which got further, or whose parity fits.
    if len(readings) > 1:
        raise bad_file(
            name,
            None,
            f"it could be one case, or a count and then {len(readings[1]):,} cases. "
            "Say which, with "
            f"{worded('counted=False or counted=True', '--no-counted or --counted')}.",
        )
    return _evidence(model, readings[0])


def _load(path: PathLike) -> tuple[str, str]:
    name = input_name(path)
    return name, decoded(read_whole(path), name, None)


def _cases(words: Words, model: Model, counted: bool) -> list[dict[int, int]]:
    sizes, cases = model.structure.sizes, []
    most = limits.MOST_ENTRIES // len(model)
    for _ in range(words.integer("the number of cases", most) if counted else 1):
        case: dict[int, int] = {}
        for _ in range(words.integer("the number of observed variables", limits.MOST_NODES)):
            variable = words.integer("a variable", len(model) - 1)
            state = words.integer(f"a state of variable {variable}", sizes[variable] - 1)
            if case.setdefault(variable, state) != state:
                raise words.error(words.at - 1, f"variable {variable} is observed in two states.")
        cases.append(case)
    words.finish()
    return cases or [{}]


def _evidence(model: Model, cases: Sequence[dict[int, int]]) -> Evidence:
    observed = sorted(set().union(*cases)) or [0]  # An empty column still tells the rows.
    return Evidence(
        {model.names[v]: np.array([case.get(v, GAP) for case in cases]) for v in observed}
    )


def read_query(path: PathLike, model: Model) -> list[str]:
    """The names of the variables in a .query file, in its order."""
    name, text = _load(path)
    words = Words(text, name)
    count = words.integer("the number of variables", len(model))
    names = [model.names[words.integer("a variable", len(model) - 1)] for _ in range(count)]
    words.finish()
    if len(set(names)) < count:
        raise words.error(0, "a variable is listed twice.")
    return names


def write_pr(path: PathLike, log_totals: Iterable[float]) -> None:
    """Each case's total, given as a natural logarithm and written as log10."""
    _write(path, "PR", ([float(total) / math.log(10)] for total in log_totals))


def write_mar(path: PathLike, marginals: Sequence[np.ndarray]) -> None:
    """The marginals of every variable in order. Axes of each: cases, states."""
    cases = zip(*(np.asarray(marginal).tolist() for marginal in marginals), strict=True)
    _write(
        path, "MAR", ([len(case), *(x for row in case for x in (len(row), *row))] for case in cases)
    )


def write_map(path: PathLike, codes: np.ndarray, task: str = "MAP") -> None:
    """The best state of every variable, under the heading MAP or MPE. Axes: cases, variables."""
    _write(path, task, ([len(case), *case] for case in np.asarray(codes).tolist()))


def write_mmap(path: PathLike, variables: Sequence[int], codes: np.ndarray) -> None:
    """The best states of some variables, as pairs. Axes: cases, `variables`."""
    pairs = (zip(variables, case, strict=True) for case in np.asarray(codes).tolist())
    _write(path, "MMAP", ([len(variables), *(x for pair in case for x in pair)] for case in pairs))


def _write(path: PathLike, task: str, cases: Iterable[Sequence[float]]) -> None:
    """One case takes the layout of 2014. Any other number takes the older one, with a count."""
    lines = [" ".join(map(str, case)) for case in cases]
    count = [] if len(lines) == 1 else [str(len(lines))]
    with open_output(path) as stream:
        stream.write("\n".join([task, *count, *lines, ""]).encode())
