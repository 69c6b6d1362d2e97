"""Every public model file is read, or refused with what stops it."""

import numpy as np
import pytest

import tensorbn as tbn
from tensorbn.formats.models.uai_tasks import read_evid

REFUSED = {
    "aggregate.net": "function node",
    "headache_ici_oobn.net": "object-oriented",
    "kollektiv_oobn.net": "object-oriented",
    "waste_incinerator.net": "continuous node",
    "agrum_mikailo.bifxml": "sum to 100",
    "agrum_testFromDavidAndescavage.xml": "sum to 0,",
    "javabayes_alarm.xml": "not valid XML",
    "dynamic_problema_2.xdsl": "dynamic networks",
    "maux_crc_screening.xdsl": "<maux>",
}


def refusal(path):
    """The words with which a public file is refused, or None if it is read."""
    return "dynamic networks" if path.parent.name == "dynamic" else REFUSED.get(path.name)


@pytest.mark.parametrize("folder", ["net", "xmlbif", "xdsl"])
def test_each_file_is_read_or_refused_by_name(data, tmp_path, folder):
    paths = sorted((data / folder).rglob("*.*"))
    assert paths
    for path in paths:
        if reason := refusal(path):
            with pytest.raises(tbn.FormatError, match=rf"line \d+: .*{reason}"):
                tbn.read(path)
        else:
            tbn.write(model := tbn.read(path), copy := tmp_path / path.name)
            assert tbn.read(copy) == model


@pytest.mark.parametrize(
    ("first", "second"),
    [
        *(
            (f"net/bnlearn/{name}.net", f"bnlearn/{name}.bif")
            for name in ("alarm", "asia", "child")
        ),
        *(
            (f"xmlbif/javabayes_{name}.xml", f"bif_dialects/javabayes_{name}.bif")
            for name in ("asia", "cancer", "car-starts", "dog-problem", "john-mary-call")
        ),
        ("xmlbif/v03_dog-problem.xml", "xmlbif/javabayes_dog-problem.xml"),
        ("xmlbif/wekastyle_hepar2.xbif", "bnlearn/hepar2.bif"),
        ("xmlbif/wekastyle_alarm.xbif", "bnlearn/alarm.bif"),
    ],
)
def test_one_network_in_two_formats(data, first, second):
    ours, theirs = (
        {node.name.replace("-", "_"): node for node in tbn.read(data / path).nodes}
        for path in (first, second)
    )
    assert set(ours) == set(theirs)
    for name, node in ours.items():
        parents = [parent.replace("-", "_") for parent in theirs[name].parents]
        axes = [parents.index(parent.replace("-", "_")) for parent in node.parents]
        np.testing.assert_allclose(
            node.table(), theirs[name].table().transpose(*axes, -1), atol=1e-7
        )


def test_the_oil_wildcatters_payoff(data):
    for path, name, parents in [
        ("net/decision/oil.net", "Drillpay", ("O", "Drill")),
        ("xmlbif/decision/agrum_OilWildcatter.xml", "Reward", ("OilContents", "Drilling")),
    ]:
        reward = tbn.read(data / path)[name]
        values = reward.table().transpose([reward.parents.index(parent) for parent in parents])
        assert values.tolist() == [[-70, 0], [50, 0], [200, 0]]


def test_uai_problems_have_the_variables_of_their_answers(data):
    for path in sorted((data / "uai").glob("*_1[12].uai")):
        graph = tbn.read(path)
        assert len(graph) == int(path.with_suffix(".uai.MAR").read_text().split()[1])
        assert set(read_evid(f"{path}.evid", graph).codes) <= set(graph)
    pedigree = tbn.read(data / "uai/dialects/pedigree1.uai")
    assert isinstance(pedigree, tbn.FactorGraph)
    assert len(read_evid(data / "uai/dialects/pedigree1.evid", pedigree).codes) == 10
