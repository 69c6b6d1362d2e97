"""The arguments that the analyses of a single case share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tensorbn.errors import EvidenceError, ModelError
from tensorbn.evidence.block import Block
from tensorbn.evidence.encode import cases_of
from tensorbn.model.axes import code_of
from tensorbn.model.structure import Structure
from tensorbn.query.targets import targets_of


def single_case(structure: Structure, evidence: Any) -> Block:
    """Return evidence as a block of one row."""
    cases = cases_of(structure, evidence)
    if cases.rows != 1:
        raise EvidenceError(f"This takes a single case, such as a dict, not {cases.rows:,} rows.")
    return cases.read(0, 1).without_blanks()


def event_of(structure: Structure, target: Any) -> tuple[int, int]:
    """Return the variable and the state of a target such as {"lung": "yes"}."""
    if not isinstance(target, Mapping) or len(target) != 1:
        raise ModelError(
            f'The target is one variable with a state, as in {{"lung": "yes"}}, not {target!r}.'
        )
    [(name, label)] = target.items()
    [variable] = targets_of(structure, [name])
    return variable, code_of(label, structure.families[variable].states, f'The target "{name}"')


def restricted(block: Block, allowed: Mapping[int, np.ndarray]) -> Block:
    """Return the block with some states ruled out. The flags' axes are the rows and the states."""
    weights = {v: flags * block.likelihoods.get(v, 1.0) for v, flags in allowed.items()}
    return replace(block, likelihoods=block.likelihoods | weights)
