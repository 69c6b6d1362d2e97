"""The evidence of a command: its -e options, and a file of cases."""

import shlex
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from tensorbn.cli.findings import parse_case
from tensorbn.cli.terminal import note
from tensorbn.errors import EvidenceError
from tensorbn.evidence.block import BLOCK_ROWS
from tensorbn.evidence.encode import encode
from tensorbn.evidence.evidence import Evidence
from tensorbn.formats.files import extension, input_name
from tensorbn.formats.models.uai_tasks import read_evid
from tensorbn.formats.rows.cases import Batch, RowFile, RowOptions, open_rows
from tensorbn.model.labels import GAP, listing
from tensorbn.model.model import Model
from tensorbn.wording import counted


@dataclass(frozen=True)
class Given:
    model: Model
    case: Evidence
    """What holds in every case."""
    rows: str | Evidence | None
    """A file to stream, or the cases themselves, or None if `case` is the only one."""
    options: RowOptions
    _gapless: dict[str, bool] = field(default_factory=dict)
    """By variable with a column: whether every row so far has a state there."""

    @property
    def single(self) -> bool:
        return self.rows is None

    def batches(self, most: int = BLOCK_ROWS) -> Generator[Batch, None, None]:
        """The cases in order, with the findings. A single case has no row axis."""
        if not isinstance(self.rows, str):
            yield Batch(self._with_findings(self.rows or Evidence()), pa.table({}), 1)
            return
        with open_rows(self.rows, self.model, self.options) as file:
            _check_apart(self.case, file.variables, f"a column of {file.name}")
            note_title(file)
            for batch in file.batches(most):
                for name in file.variables if len(batch.evidence) else ():
                    if self._gapless.get(name, True):
                        self._gapless[name] = batch.evidence.codes[name].min() != GAP
                yield Batch(self._with_findings(batch.evidence), batch.carried, batch.done)
            note_unknown(file)

    def note_observed(self, targets: Iterable[str]) -> None:
        """Say which targets had a state in every row, so that nothing was predicted."""
        for name in targets:
            if self._gapless.get(name):
                note(
                    f'Every row already has its "{name}", so the results only repeat it. To '
                    f"predict it from the other columns, add --ignore {shlex.quote(name)}."
                )

    def whole(self) -> Evidence:
        """All cases at once."""
        first, *rest = (batch.evidence.codes for batch in self.batches())
        for name in first.keys() - self.case.codes.keys():
            first[name] = np.concatenate([part[name] for part in (first, *rest)])
        return Evidence(first, self.case.likelihoods)

    def _with_findings(self, cases: Evidence) -> Evidence:
        return Evidence({**cases.codes, **self.case.codes}, self.case.likelihoods)


def parse_given(
    model: Model,
    rows: str | None,
    words: list[str] | None,
    options: RowOptions,
    has_count: bool | None,
) -> Given:
    """A .evid file that holds one case counts as -e options."""
    findings = parse_case(model.structure, words)
    if rows is None or extension(rows) != ".evid":
        return Given(model, findings, rows, options)
    cases = encode(model, read_evid(rows, model, counted=has_count), ignore=options.ignore)
    observed = [name for name, codes in cases.codes.items() if (codes != GAP).any()]
    _check_apart(findings, observed, f"observed in {input_name(rows)}")
    if len(cases) > 1:
        return Given(model, findings, cases, options)
    codes = findings.codes | {name: cases.codes[name][0] for name in observed}
    return Given(model, Evidence(codes, findings.likelihoods), None, options)


def note_title(file: RowFile) -> None:
    if skipped := file.source.skipped:
        note(f"Skipped {counted(skipped, 'line')} above the header of {file.name}.")


def note_unknown(file: RowFile) -> None:
    if cells := file.unknown_cells:
        note(
            f"Took {counted(cells.total(), 'cell')} as gaps, for being no state, "
            f"under {listing([name for name, _ in cells.most_common()])}."
        )


def _check_apart(findings: Evidence, variables: list[str], where: str) -> None:
    for name in variables:
        if name in findings.codes or name in findings.likelihoods:
            raise EvidenceError(f'"{name}" is given with -e, and is also {where}. Keep one.')
