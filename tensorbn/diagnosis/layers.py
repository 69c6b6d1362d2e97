"""The part of a network that has two layers: its roots, and the binary gates over roots alone."""

from dataclasses import dataclass

import numpy as np

from tensorbn.diagnosis.two_layers import Links, TwoLayers
from tensorbn.model.gates.forms import normalized_rows
from tensorbn.model.gates.noisy import OrderedGate
from tensorbn.model.network import Network
from tensorbn.model.structure import Structure


@dataclass(frozen=True, eq=False)
class Roles:
    """Which variables are roots and which are findings, and the number of each as such."""

    roots: list[int]
    findings: list[int]
    root: np.ndarray
    finding: np.ndarray
    """For each variable: its position in `roots`, or in `findings`, or -1."""
    quiet: np.ndarray
    """For each finding: its quiet state."""
    links: Links


def roles_of(structure: Structure) -> Roles | None:
    """None if there are no findings."""
    parents, sizes = structure.parents, structure.sizes
    quiet = {
        variable: structure.quiet_states[variable]
        for variable in structure.of_kind(OrderedGate)
        if sizes[variable] == 2
        and structure.families[variable].options.form is None
        and parents[variable]
        and not any(parents[parent] for parent in parents[variable])
    }
    if not quiet:
        return None
    roots = sorted((v for v, own in enumerate(parents) if not own), key=sizes.__getitem__)
    findings = list(quiet)
    root, finding = np.full((2, len(sizes)), -1)
    root[roots], finding[findings] = range(len(roots)), range(len(findings))
    links = Links(
        np.array(sizes)[roots],
        np.array([len(parents[variable]) for variable in findings]),
        root[[parent for variable in findings for parent in parents[variable]]],
    )
    return Roles(roots, findings, root, finding, np.array(list(quiet.values())), links)


def layers_of(network: Network, roles: Roles) -> TwoLayers:
    """The numbers of a `checked` network, with each distribution divided by its sum."""
    priors = [network.node(variable).table() for variable in roles.roots]
    gates = [
        normalized_rows(gate)[:, :: gate.direction]
        for gate in map(network.node, roles.findings)
        if isinstance(gate, OrderedGate)
    ]
    return TwoLayers(
        roles.links,
        np.concatenate([prior / prior.sum() for prior in priors]),
        np.concatenate([rows[:-1] for rows in gates]).T.copy(),
        np.array([rows[-1] for rows in gates]).T.copy(),
    )
