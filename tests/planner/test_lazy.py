from tensorbn.planner.junction_tree import Clique
from tensorbn.planner.lazy import collect
from tensorbn.program.builder import Builder
from tensorbn.program.program import Factor, Source


def test_a_clique_multiplies_only_what_its_message_needs():
    a, b, c, d, e = range(5)
    builder = Builder([2] * 5)
    scopes = [(a, c), (b, d), (c, d), (c, d, e)]
    factors = [builder.factor(Factor(Source.PORT, scope)) for scope in scopes]
    root = Clique(frozenset({c, d, e}), frozenset(), factors=[3])
    leaf = Clique(frozenset({a, b, c, d}), frozenset({c, d}), root, factors=[0, 1, 2])
    message = collect(builder, [leaf, root], factors)[leaf]
    assert sorted(map(builder.scope, message)) == [(c,), (c, d), (d,)]
    assert factors[2] in message
