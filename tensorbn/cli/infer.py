"""`tensorbn infer`."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any

import typer

import tensorbn as tbn
from tensorbn.cli import options
from tensorbn.cli.terminal import note, show_bars

_COSTLY = "Where exact inference costs too much"


def infer(
    model: options.Model,
    rows: options.Rows = None,
    evidence: options.Findings = None,
    do: options.Interventions = None,
    targets: options.Targets = None,
    query: options.Query = None,
    output: options.Output = None,
    loopy: Annotated[
        bool,
        typer.Option(
            "--loopy",
            help="Approximate by loopy belief propagation, with no bound on the error.",
            rich_help_panel=_COSTLY,
        ),
    ] = False,
    max_iter: Annotated[
        int | None,
        typer.Option(min=1, help="The most iterations; 100 by default.", rich_help_panel=_COSTLY),
    ] = None,
    damping: Annotated[
        float | None,
        typer.Option(
            min=0, help="Below 1: the share that a message keeps.", rich_help_panel=_COSTLY
        ),
    ] = None,
    find_gates: Annotated[
        bool,
        typer.Option(
            "--find-gates",
            help="First look for noisy-OR and other gates in the tables. The answers stay exact.",
            rich_help_panel=_COSTLY,
        ),
    ] = False,
    memory: options.Memory = None,
    time_limit: options.TimeLimit = None,
    ignore: options.Ignore = None,
    unknown: options.Unknown = "error",
    separator: options.Separator = None,
    encoding: options.Encoding = None,
    counted: options.Counted = None,
    verbatim: options.Verbatim = False,
) -> None:
    """Posterior probabilities, for one case or for each row of a file.

    One case:       tensorbn infer asia -e xray=yes -e dysp=yes -t lung
    A whole file:   tensorbn infer hepar2.bif rows.csv -t Cirrhosis -o out.csv
    Intervening:    tensorbn infer asia --do smoke=no -e xray=yes:0.8,no:0.1 -t lung
    Approximately:  tensorbn infer link.bif rows.csv --loopy -o out.csv
    UAI marginals:  tensorbn infer grid.uai grid.uai.evid -o grid.MAR
    UAI total:      tensorbn infer grid.uai grid.uai.evid -o grid.PR
    """
    # Each command imports what loads JAX and Arrow itself, so that --help does not wait.
    import numpy as np

    from tensorbn.cli import answers
    from tensorbn.cli.findings import intervened
    from tensorbn.cli.given import RowOptions, parse_given
    from tensorbn.cli.inputs import load_distribution, parse_targets
    from tensorbn.formats.models.uai_tasks import write_mar, write_pr

    kind = answers.check_output(output, ".MAR", ".PR")
    if kind in (".mar", ".pr"):
        options.refuse(f"a {kind.upper()} file covers every variable", target=targets, query=query)
    if kind == ".pr":
        options.refuse("it gives no total for a .PR file", loopy=loopy)
    if not loopy:
        options.refuse("it needs --loopy", max_iter=max_iter, damping=damping)
    network = intervened(load_distribution(model), do)
    reading = RowOptions(encoding, separator, ignore or (), unknown)
    given = parse_given(network, rows, evidence, reading, counted)
    names = parse_targets(network, targets, query)
    settings: dict[str, Any] = {"max_iter": max_iter or 100, "damping": damping or 0.0}
    exact, unsettled = True, 0

    @cache
    def with_gates(*needed: str) -> Any:
        return tbn.find_gates(network, keep=needed)

    def model_for(cases: tbn.Evidence, asked: Sequence[str]) -> Any:
        return with_gates(*asked, *cases.codes, *cases.likelihoods) if find_gates else network

    def posterior(cases: tbn.Evidence) -> tbn.Posterior:
        nonlocal exact, unsettled
        chosen = model_for(cases, names)
        if not loopy:
            return tbn.posterior(chosen, cases, names, memory=memory)
        found = tbn.loopy_posterior(chosen, cases, names, memory=memory, **settings)
        exact = found.exact
        unsettled += int(np.count_nonzero(found.possible & np.logical_not(found.converged)))
        return found

    def ask(cases: tbn.Evidence) -> answers.Answers:
        found = posterior(cases)
        columns = list(found.columns().items())
        if isinstance(found, tbn.LoopyPosterior):
            columns.append(("converged", found.converged))
        return answers.Answers(columns, found.possible)

    if output and kind == ".pr":
        cases = given.whole()
        totals = tbn.log_likelihood(model_for(cases, ()), cases, memory=memory)
        write_pr(output, np.atleast_1d(totals))
    elif output and kind == ".mar":
        found = posterior(given.whole())
        answers.require_possible(found.possible)
        write_mar(output, [np.atleast_2d(found[name]) for name in names])
    elif given.single and answers.on_screen(output):
        found = posterior(given.whole())
        bars = {name: dict(zip(found.states[name], found[name], strict=True)) for name in names}
        show_bars(bars, given.case.codes)
    else:
        width = sum(len(network[name].states) for name in names)
        answers.write_answers(given, ask, width, output, verbatim=verbatim)
    given.note_observed(names if targets or query else ())
    if not exact:
        note("These are approximations, because the model has loops.")
    if unsettled:
        note(
            f"Not converged: {unsettled:,} of the cases. Try --damping 0.5 and a higher --max-iter."
        )
