"""`tensorbn sample`."""

from typing import Annotated

import typer

import tensorbn as tbn
from tensorbn.cli import options


def sample(
    model: options.Model,
    count: Annotated[int, typer.Option("--rows", "-n", min=0, help="How many to draw.")] = 10,
    evidence: options.Findings = None,
    do: options.Interventions = None,
    targets: options.Targets = None,
    output: options.Output = None,
    seed: options.Seed = 0,
    memory: options.Memory = None,
    time_limit: options.TimeLimit = None,
    verbatim: options.Verbatim = False,
) -> None:
    """Random cases, drawn exactly from the prior or from a posterior.

    From the prior:  tensorbn sample asia -n 1000 -o rows.csv
    Given evidence:  tensorbn sample asia -e xray=yes -t lung -t tub --seed 1
    """
    import numpy as np

    from tensorbn.cli import answers
    from tensorbn.cli.findings import intervened, parse_case
    from tensorbn.cli.inputs import load_distribution, parse_targets

    answers.check_output(output)
    network = intervened(load_distribution(model), do)
    case = parse_case(network.structure, evidence)
    names, step = parse_targets(network, targets), answers.batch_rows(len(network))
    later_seeds = np.random.default_rng(seed).spawn(1)[0]
    with (
        answers.writing(output, verbatim=verbatim) as write,
        answers.progress(count, output) as bar,
    ):
        for start in range(0, max(count, 1), step):
            stop = min(start + step, count)
            own = int(later_seeds.integers(2**63)) if start else seed
            drawn = tbn.sample(network, stop - start, case, own, memory=memory)
            write(answers.table_of(drawn[names]))
            bar.update(stop - start)
