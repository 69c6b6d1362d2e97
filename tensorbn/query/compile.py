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
    """Return `posterior` as a pure, jitted function, whose results stay on the device.

    It is planned now, and compiled at its first call. Other numbers, states and gaps in the same
    columns need neither again, nor does another `compile` of the same question. As with any `jit`,
    another number of rows compiles again.

    Args:
        network: A `Network` or a `FactorGraph`.
        evidence: An example of the evidence to come, in any form.
        targets: A name, or a list of names. By default, every variable.
        memory: A limit on working memory, in bytes. By default, half of what the process may use.

    Returns:
        A function of (network, evidence) that gives a `Posterior` of JAX arrays, in the caller's
        precision, with NaN for an impossible case. Evidence in any other form than an `Evidence` is
        encoded and checked at each call. It may be called under `jit`.

    Raises:
        EvidenceError: The evidence does not fit the network.
        ModelError: A name is not a variable.
        TooExpensive: The query is beyond the limits on memory or time.

    >>> net = tbn.example("asia")
    >>> score = tbn.compile(net, {"smoke": "yes"}, "lung")
    >>> score(net, {"smoke": "no"})
    lung  yes 0.01  no 0.99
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
