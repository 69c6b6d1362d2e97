"""Models from the objects of pyAgrum and pgmpy. Neither library is imported."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tensorbn.errors import ModelError
from tensorbn.evidence.from_data import check_table_sizes
from tensorbn.model.diagram import Decision, InfluenceDiagram, Utility
from tensorbn.model.factor_graph import FactorGraph, Potential
from tensorbn.model.intervals import Intervals
from tensorbn.model.labels import listing
from tensorbn.model.model import Model
from tensorbn.model.network import Network
from tensorbn.model.node import Node
from tensorbn.model.table import Table


def from_pyagrum(model: Any) -> Model:
    """A pyAgrum `BayesNet`, `InfluenceDiagram` or `MarkovRandomField`, with every bit kept.

    Aggregators and noisy nodes become the tables that pyAgrum computes for them.
    """
    kinds = _kinds(model, "pyagrum")
    if not kinds & {"IBayesNet", "InfluenceDiagram", "IMarkovRandomField"}:
        raise _unexpected(model, "a pyAgrum BayesNet, InfluenceDiagram or MarkovRandomField")
    variables = [model.variable(node) for node in sorted(model.nodes())]
    states = {variable.name(): _agrum_states(variable) for variable in variables}
    if "IMarkovRandomField" in kinds:
        tensors = map(model.factor, model.factors())
        return _factor_graph([(t.names, _agrum_values(t, t.names)) for t in tensors], states)

    is_diagram = "InfluenceDiagram" in kinds
    decisions = {name for name in states if is_diagram and model.isDecisionNode(name)}
    utilities = {name for name in states if is_diagram and model.isUtilityNode(name)}
    tensors_by_name = {
        name: model.utility(name) if name in utilities else model.cpt(name)
        for name in states
        if name not in decisions
    }
    shapes = {name: tensor.shape for name, tensor in tensors_by_name.items()}
    check_table_sizes(shapes, "Build it as a gate, such as NoisyOr.")

    def node(name: str) -> Node:
        if name in decisions:
            known = sorted(model.parents(name))
            return Decision(name, states[name], [model.variable(p).name() for p in known])
        tensor = tensors_by_name[name]
        parents = [other for other in tensor.names if other != name]
        values = _agrum_values(tensor, [*parents, name])
        if name in utilities:
            return Utility(name, values[..., 0], parents)
        return Table(name, states[name], values, parents)

    return (InfluenceDiagram if is_diagram else Network)(map(node, states))


def _agrum_states(variable: Any) -> Sequence[str]:
    if variable.stype() != "Discretized":
        return variable.labels()
    return Intervals(variable.asDiscretizedVar().ticks(), variable.labels())


def _agrum_values(tensor: Any, axes: Sequence[str]) -> np.ndarray:
    # The copy is needed: on an aggregator or a noisy node, toarray() gives uninitialized memory.
    copy = tensor.reorganize(list(axes)[::-1])
    return np.array(copy.toarray())


def from_pgmpy(model: Any) -> Model:
    """A pgmpy `DiscreteBayesianNetwork`, `DiscreteMarkovNetwork` or `FactorGraph`.

    Names and states become their text. Where tables list a variable's states in different
    orders, they are matched by name.
    """
    kinds = _kinds(model, "pgmpy")
    if kinds & {"DiscreteMarkovNetwork", "MarkovNetwork", "FactorGraph"}:
        factors = model.get_factors()
        states = {v: factor.state_names[v] for factor in factors[::-1] for v in factor.variables}
        named = {str(v): states[v] for v in model.nodes if v in states}
        pairs = [(f.variables, _pgmpy_values(f, states)) for f in factors]
        return _factor_graph(pairs, named | {str(v): own for v, own in states.items()})
    if not kinds & {"DiscreteBayesianNetwork", "BayesianNetwork"} or kinds & _CONTINUOUS:
        raise _unexpected(model, "a pgmpy DiscreteBayesianNetwork or DiscreteMarkovNetwork")

    tables = {cpd.variable: cpd for cpd in model.get_cpds()}
    if missing := [str(name) for name in model.nodes if name not in tables]:
        raise ModelError(f"There is no CPD for {listing(missing)}. Call add_cpds() or fit() first.")
    states = {name: cpd.state_names[name] for name, cpd in tables.items()}

    def node(name: Any) -> Node:
        _, *parents = tables[name].variables
        if set(parents) != set(arcs := list(model.predecessors(name))):
            raise ModelError(
                f'The CPD of "{name}" is given {parents}, but the arcs make its parents {arcs}.'
            )
        values = np.moveaxis(_pgmpy_values(tables[name], states), 0, -1)
        return Table(str(name), states[name], values, parents)

    return Network(map(node, model.nodes))


_CONTINUOUS = {"LinearGaussianBayesianNetwork", "FunctionalBayesianNetwork"}


def _pgmpy_values(factor: Any, states: Mapping[Any, Sequence[object]]) -> np.ndarray:
    """Axes: the factor's variables, each in the order of `states`."""
    values = np.array(factor.values.tolist())  # They may be PyTorch's.
    for axis, variable in enumerate(factor.variables):
        own, wanted = list(factor.state_names[variable]), list(states[variable])
        if set(own) != set(wanted):
            raise ModelError(
                f'"{variable}" has the states {wanted}, but {own} in the table over '
                f"{factor.variables}. Give every table the same state_names."
            )
        values = values.take([own.index(state) for state in wanted], axis)
    return values


def _factor_graph(factors: Sequence[tuple[Any, np.ndarray]], states: dict[str, Any]) -> FactorGraph:
    prefix = "f"
    while any(f"{prefix}{at}" in states for at in range(len(factors))):
        prefix += "_"
    potentials = [Potential(f"{prefix}{at}", v, scope) for at, (scope, v) in enumerate(factors)]
    return FactorGraph(potentials, states)


def _kinds(model: object, package: str) -> set[str]:
    """The names of the package's classes that the model is an instance of."""
    return {k.__name__ for k in type(model).__mro__ if k.__module__.lower().startswith(package)}


def _unexpected(model: object, expected: str) -> ModelError:
    return ModelError(f"Expected {expected}, not a {type(model).__name__}. Use read() for a file.")
