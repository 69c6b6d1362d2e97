"""What networks and influence diagrams share beyond factor graphs: arcs that can be changed."""

from collections.abc import Iterable
from typing import Self

import networkx as nx
import numpy as np

from tensorbn.errors import ModelError
from tensorbn.model import editing
from tensorbn.model.labels import listing
from tensorbn.model.model import Model
from tensorbn.model.notes import COUNTER
from tensorbn.model.table import Table


class DirectedModel(Model):
    """A model whose arcs run from parents to children."""

    def add_arc(self, parent: str, child: str) -> Self:
        """Return the model with one more arc, and the same distribution.

        The parent becomes the child's last. A table repeats its rows for each of the parent's
        states, and a gate gains a cause without effect. It works under `jit`.

        Raises:
            ModelError: A name is no node, the arc is there already, or it would close a cycle.

        >>> tbn.example("asia").add_arc("asia", "smoke")["smoke"].table().tolist()
        [[0.5, 0.5], [0.5, 0.5]]
        """
        above, node = self[parent], self[child]
        if parent in node.parents:
            raise ModelError(f'"{parent}" is already a parent of "{child}".')
        if not above.states:
            raise ModelError(self.structure.unknown(parent))
        return self.replace(editing.with_parent(node, parent, len(above.states)))

    def remove_arc(self, parent: str, child: str) -> Self:
        """Return the model without an arc: P'(child | rest) = sum_p P(p) P(child | rest, p).

        P(p) is the parent's prior in this model, with every decision taken at random. A gate stays
        a gate, whose leak takes in the lost cause. It does not work under `jit`.

        Raises:
            ModelError: There is no such arc.
            TooExpensive: The parent's prior is beyond the limits.

        >>> tbn.example("asia").remove_arc("smoke", "lung")["lung"].table().round(6).tolist()
        [0.055, 0.945]
        """
        self.structure.variable(parent)
        if parent not in (parents := self[child].parents):
            others = f"Its parents are {listing(parents)}." if parents else "It has none."
            raise ModelError(f'"{parent}" is not a parent of "{child}". {others}')
        return self._without_arcs([(parent, child)])

    def remove(self, *names: str | Iterable[str]) -> Self:
        """Return the model without these nodes. Children average them out, as in `remove_arc`.

        It does not work under `jit`.

        Raises:
            ModelError: A name is no node, or no node would be left.
            TooExpensive: A prior is beyond the limits.

        >>> tbn.example("asia").remove("xray", "dysp", "either").names
        ('asia', 'tub', 'smoke', 'lung', 'bronc')
        """
        gone = {self.names[v] for some in names for v in self.structure.variables(some)}
        counters = {
            p for name in gone for p in self[name].parents if self[p].notes.badge == COUNTER
        }
        gone |= counters - {parent for parent, child in self.arcs if child not in gone}
        cut = self._without_arcs([(p, c) for p, c in self.arcs if p in gone and c not in gone])
        return type(self)(node for node in cut.nodes if node.name not in gone)

    def _without_arcs(self, arcs: list[tuple[str, str]]) -> Self:
        model = self.checked()
        priors = model._priors({parent for parent, child in arcs if model[child].parameters.size})
        nodes = {child: model[child] for _, child in arcs}
        for parent, child in arcs:
            nodes[child] = editing.without_parent(nodes[child], parent, priors.get(parent))
        return model.replace(*nodes.values())

    def _priors(self, names: set[str]) -> dict[str, np.ndarray]:
        if not names:
            return {}
        from tensorbn.model.network import Network
        from tensorbn.query.posterior import posterior

        upwards = self.structure.graph.reverse(copy=False)
        layers = nx.bfs_layers(upwards, self.structure.variables(names))
        nodes = map(self.node, sorted(variable for layer in layers for variable in layer))
        network = Network(
            node
            if node.is_chance
            else Table(node.name, node.states, np.ones(len(node.states)) / len(node.states))
            for node in nodes
        )
        return dict(posterior(network, None, sorted(names)).items())
