"""The public NET, XMLBIF and XDSL files, answered beside pyAgrum and published figures."""

import numpy as np
import pytest

import tensorbn as tbn
from tests.diagrams import roll_back_histories
from tests.formats.test_public_files import refusal
from tests.oracle import assert_close

PEER_IS_WRONG = {"course_prob2_unrolled.xdsl", "course_problema_2_unrolled.xdsl"}
"""pyAgrum 3.3 gives these less than their limited-memory strategies attain."""
UNORDERED = "agrum_IDBIFXMLIO_file.xml"


def models_in(folder, kind):
    paths = (path for path in sorted(folder.rglob("*.*")) if not refusal(path))
    models = {path.name: model for path in paths if isinstance(model := tbn.read(path), kind)}
    assert models
    return models.items()


@pytest.mark.parametrize("folder", ["net", "xmlbif", "xdsl"])
def test_networks_against_pyagrum(data, folder):
    pytest.importorskip("pyagrum")
    from benchmarks.agrum import agrum_answers
    from benchmarks.workload import scattered_cases

    for _, net in models_in(data / folder, tbn.Network):
        cases = scattered_cases(net, 3)
        post, logs = tbn.posterior(net, cases), tbn.log_likelihood(net, cases)
        expected, expected_logs = agrum_answers(net, cases)
        assert_close(logs, expected_logs, 1e-10)
        for name in net:
            assert_close(post[name], [row[name] for row in expected], 1e-10)


@pytest.mark.parametrize("folder", ["net", "xmlbif", pytest.param("xdsl", marks=pytest.mark.slow)])
def test_diagrams_against_pyagrum(data, folder):
    pytest.importorskip("pyagrum")
    from benchmarks.agrum_diagrams import decision_order, engine_for
    from benchmarks.workload import as_cases, prior_rows

    for name, diagram in models_in(data / folder, tbn.InfluenceDiagram):
        if name == UNORDERED:
            with pytest.raises(tbn.ModelError, match='"decisionVar2" and "decisionVar4"'):
                tbn.solve(diagram)
            found = tbn.solve(diagram, limited_memory=True).expected_utility
            assert_close(found, engine_for(diagram).solve({}))
            continue
        cases = [{}, *as_cases(diagram, prior_rows(diagram, 2))]
        if name in PEER_IS_WRONG:
            expected = [roll_back_histories(diagram, c, decision_order(diagram)) for c in cases]
        else:
            expected = [engine_for(diagram).solve(case) for case in cases]
        solution = tbn.solve(diagram, cases)
        assert_close(solution.expected_utility, expected, 1e-10)
        for row, case in enumerate(cases):
            network = solution.network_for(row)
            parts = (diagram[utility] for utility in diagram.utilities)
            attained = sum((tbn.joint(network, u.parents, case) * u.table()).sum() for u in parts)
            profile = solution.risk_profile(row)
            assert_close([attained, profile @ profile.index], [expected[row]] * 2, 1e-10)


def test_the_oil_wildcatter(data):
    diagram = tbn.read(data / "net/decision/oil_wildcatter.net")
    solution, untested = tbn.solve(diagram), {"Test": "No test"}
    assert_close(solution.expected_utility, 22.5)
    assert_close(tbn.solve(diagram, untested).expected_utility, 20)
    assert_close(tbn.value_of_information(diagram, "Oil", "Drill", untested), 55 - 20)
    drill = solution.policies["Drill"]
    choices = [drill.choose({"Test": "Test", "Seismic": s}) for s in ("cl", "op", "di")]
    assert choices == ["Drill", "Drill", "No Drill"]


def test_clemens_investor(data):
    diagram = tbn.read(data / "xdsl/decision/Clemen_Figure_12.08.xdsl")
    cases = [{}, {"Obtain_Forecast": "NoForecast"}]
    assert_close(tbn.solve(diagram, cases).expected_utility, [822, 580])
    gains = tbn.value_of_information(diagram, "Market_Activity", "Investment", cases)
    assert_close(gains, 1000 - np.array([822, 580]))
