"""Checks on the options that the learners of structure share."""

import math
import numbers
from collections.abc import Collection
from typing import Any

import numpy as np

from tensorbn.advice import option
from tensorbn.errors import EvidenceError, ModelError
from tensorbn.learn.structure.sources import RowSource, Source
from tensorbn.model.labels import listing


def check_prior(prior: Any) -> None:
    if not (prior is None or (isinstance(prior, numbers.Real) and 0 <= float(prior) < math.inf)):
        raise ModelError(f"prior= takes a count to add to every entry, at least 0, not {prior!r}.")


def check_significance(significance: Any) -> None:
    if not (isinstance(significance, numbers.Real) and 0 < float(significance) < 1):
        raise ModelError(
            f"{option('significance')} takes a number between 0 and 1, not {significance!r}."
        )


def check_choice(option: str, value: Any, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ModelError(f"{option}= takes one of {listing(choices)}, not {value!r}.")


def check_count(option: str, value: Any, least: int = 0) -> None:
    if not (isinstance(value, numbers.Integral) and int(value) >= least):
        raise ModelError(f"{option}= takes a whole number, at least {least}, not {value!r}.")


def generator_of(seed: Any) -> np.random.Generator:
    """Return the random numbers of a learner's `seed`."""
    if seed is not None:
        check_count("seed", seed)
    return np.random.default_rng(seed)


def check_sample_size(source: Source) -> None:
    """Refuse weights that are shares, by which no dependence could be told from chance."""
    if isinstance(source, RowSource) and source.weights is not None and source.total < 2:
        raise EvidenceError(
            f"The weights add up to {source.total:.3g}, but each is a number of rows. "
            "Multiply shares by the size of the sample."
        )
