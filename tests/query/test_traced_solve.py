"""Expected utility under the caller's transformations."""

from itertools import combinations

import jax
import numpy as np
import pytest

import tensorbn as tbn
from tests.diagrams import oil, pigs, random_diagram
from tests.oracle import assert_close, seeds, with_leaf


@pytest.mark.parametrize("seed", seeds(2, 12))
def test_values_and_slopes_against_the_concrete_solver(seed, tolerance):
    random = np.random.default_rng(seed)
    diagram, limited = random_diagram(random), seed % 3 == 2
    # Numbers that leave no two options tied, where the maximum would have no derivative.
    leaf = diagram.parameters * (1 + 1e-4 * random.uniform(-1, 0, diagram.parameters.shape))
    scale = np.abs(leaf).max(initial=1)

    def utility(leaf):
        return tbn.solve(with_leaf(diagram, leaf), limited_memory=limited).expected_utility / scale

    value, slope = jax.jit(jax.value_and_grad(utility))(leaf)
    assert_close(value, utility(leaf), tolerance)
    if jax.config.jax_enable_x64:
        direction = leaf * random.uniform(-1, 1, leaf.shape)
        moved = utility(leaf + 1e-8 * direction) - utility(leaf - 1e-8 * direction)
        assert_close(slope @ direction, moved / 2e-8, 1e-6)


def test_the_slope_by_a_utility_is_the_chance_of_getting_it(tolerance):
    slope = jax.jit(jax.grad(lambda diagram: tbn.solve(diagram).expected_utility))(oil())
    assert_close(slope["Fee"].table(), [1, 0], tolerance)
    assert_close(slope["Pay"].table(), [[0.2, 0.3], [0.21, 0.09], [0.18, 0.02]], tolerance)


def test_traced_evidence_can_force_a_decision():
    rows = tbn.Evidence({"Test": np.array([0, 1, 1, -1]), "Oil": np.array([-1, -1, 1, 0])})
    found = jax.jit(tbn.solve)(oil(), rows)
    assert_close(found.expected_utility, [22.5, 20, 50, np.nan], 1e-5)
    assert found.possible.tolist() == [True, True, True, False]


@pytest.mark.slow
def test_limited_memory_and_soft_evidence():
    def utility(weights):
        case = {"H1": tbn.Likelihood(weights)}
        return tbn.solve(pigs(), case, limited_memory=True).expected_utility

    value, slope = jax.jit(jax.value_and_grad(utility))(np.ones(2))
    assert_close(value, 726.8121, 1e-6)
    assert_close(slope[1], (utility([1, 1.0001]) - utility([1, 0.9999])) / 2e-4, 1e-4)


def test_a_huge_penalty_does_not_hide_small_utilities():
    diagram = tbn.InfluenceDiagram(
        [
            tbn.Table("X", [0, 1], [0.5, 0.5]),
            tbn.Table("Y", [0, 1], [[1, 1e-20], [1, 3e-20]], ["X"]),
            tbn.Decision("D", range(3), ["X"]),
            tbn.Utility("U", [[-1e30, 1, 2], [3, -1e30, 4]], ["X", "D"]),
        ]
    )
    best = jax.value_and_grad(lambda d: tbn.solve(d, {"Y": 1}).expected_utility)
    value, slope = jax.jit(best)(diagram)
    assert_close([value, *slope["U"].table()[:, 2]], [3.5, 0.25, 0.75], 1e-5)
    with tbn.running(precision="float32", lowering="cpu"):
        assert_close(tbn.solve(diagram, [{"Y": 1}, {}]).expected_utility, [3.5, 3], 1e-5)


@pytest.mark.slow
def test_a_diagram_too_wide_for_its_memory_is_solved_a_policy_at_a_time():
    random, roots = np.random.default_rng(0), [f"R{i}" for i in range(7)]
    nodes = [tbn.Table(root, range(6), random.dirichlet([1] * 6)) for root in roots]
    findings = {a + b: [a, b] for a, b in combinations(roots, 2)}
    for name, pair in findings.items():
        nodes.append(tbn.Table(name, range(2), random.dirichlet([1, 1], (6, 6)), pair))
    pay = tbn.Utility("Pay", random.normal(size=(2, 6, 6)), ["D", "R0", "R1"])
    diagram = tbn.InfluenceDiagram([*nodes, tbn.Decision("D", range(2)), pay])
    case = dict.fromkeys(findings, 0)
    found = jax.jit(lambda diagram: tbn.solve(diagram, case, memory=2_000_000))(diagram)
    assert_close(found.expected_utility, tbn.solve(diagram, case).expected_utility, 1e-5)
