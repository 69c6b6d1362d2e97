"""The posterior as a compiled function, for results that should stay on the device."""

import threading
from collections.abc import Callable, Iterable
from typing import Any

import jax

from tensorbn.engine import DISTRIBUTIONS, Distribution, current_settings, memory_limit, remember
from tensorbn.evidence.encode import encode
from tensorbn.evidence.evidence import Evidence
from tensorbn.model.model import structure_of
from tensorbn.query.posterior import Posterior, posterior
from tensorbn.query.targets import targets_of

_planning = threading.Lock()
"""Threads that start on the same question together should not each plan it."""


def compile(
    network: Distribution,
    evidence: Any = None,
    targets: str | Iterable[str] | None = None,
    *,
    memory: float | None = None,
) -> Callable[[Distribution, Any], Posterior]:
    """`posterior` as a pure, jitted function of (network, evidence), in the caller's precision.

    It is planned now, for these arguments, and compiled at its first call. Other numbers, states
    and gaps in the same columns need neither again, nor does another `compile` of the same.
    Evidence in any other form than `Evidence` is encoded and checked at each call.
    """
    structure = structure_of(network, *DISTRIBUTIONS)
    names = tuple(structure.names[variable] for variable in targets_of(structure, targets))
    with _planning:
        jitted = remember(_jitted, names, memory_limit(memory), current_settings().lowering)
        jitted.trace(network, _as_arrays(network, evidence))
    return lambda network, evidence: jitted(network, _as_arrays(network, evidence))


def _jitted(names: tuple[str, ...], memory: int, _: str | None) -> Any:
    return jax.jit(lambda network, evidence: posterior(network, evidence, names, memory=memory))


def _as_arrays(network: Distribution, evidence: Any) -> Evidence:
    return evidence if isinstance(evidence, Evidence) else encode(network, evidence)
