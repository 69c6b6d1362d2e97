"""Notes follow their nodes, and change nothing else."""

import pickle

import jax
import pytest

import tensorbn as tbn

ASIA = tbn.example("asia")
NOTED = ASIA.annotate("either", title="T or L", position=(1, 2)).annotate(comment="Mine")


def built():
    numbers, build = tbn.parameterize(NOTED)
    jax.jit(build)(numbers)
    return build(numbers)


@pytest.mark.parametrize(
    "change",
    [
        lambda: tbn.fit(NOTED, tbn.sample(ASIA, 50), prior=1).network,
        lambda: tbn.do(NOTED, {"either": "yes"}),
        lambda: tbn.find_gates(NOTED, keep=NOTED.names),
        lambda: tbn.Network(node for node in NOTED.nodes if node.name != "xray"),
        lambda: NOTED.replace(ASIA["either"]),
        lambda: NOTED.remove("lung").add_arc("asia", "either"),
        lambda: NOTED.rename({"either": "x"}).rename({"x": "either"}),
        lambda: jax.tree.map(lambda leaf: leaf * 1, NOTED).checked(),
        lambda: pickle.loads(pickle.dumps(NOTED)),
        built,
    ],
)
def test_notes_outlast_a_change(change):
    net = change()
    assert (net["either"].title, net["either"].position, net.comment) == ("T or L", (1, 2), "Mine")


def test_notes_cause_no_retrace_and_never_pass_to_another_model():
    traces = []

    @jax.jit
    def same(net):
        traces.append(1)
        return net

    assert (ASIA, hash(ASIA), jax.tree.structure(ASIA)) == (
        NOTED,
        hash(NOTED),
        jax.tree.structure(NOTED),
    )
    assert [same(NOTED).comment, same(ASIA).comment, len(traces)] == ["", "", 1]


def test_a_note_of_the_wrong_type_is_refused():
    for wrong in ({"title": 3}, {"position": (1, float("nan"))}, {"position": "ab"}):
        with pytest.raises(tbn.ModelError):
            ASIA.annotate("lung", **wrong)
