import pytest

from orchestrator.analysis.gate import choose_pair, evaluate_gate
from orchestrator.analysis.matching import scored_baselines
from orchestrator.errors import ConfigError
from orchestrator.report.gate_formats import as_junit, as_markdown

OLD, NEW = "direct-v0.9", "direct-v1.0.0"
STEADY = [80, 81, 82, 79, 78]


def gate(stored, candidate=None, against=None, tolerance=None, strict=False):
    sides = scored_baselines(stored.benchmark, stored.results.read_all())
    pair = choose_pair(stored.benchmark, sides, candidate, against)
    return evaluate_gate(stored.benchmark, *pair, tolerance, strict=strict, scripted=False)


@pytest.mark.parametrize(
    ("scores", "tolerance", "status"),
    [
        ([score - 10 for score in STEADY], None, "regression"),
        ([score - 10 for score in STEADY], 15, "pass"),
        ([score - 4.5 for score in STEADY], None, "inconclusive"),
        ([score - 4.5 for score in STEADY], 0, "regression"),
        ([score + 10 for score in STEADY], 0, "pass"),
        (STEADY, None, "pass"),
        ([20, 100, 80], None, "inconclusive"),
        ([0], None, "inconclusive"),
    ],
)
def test_a_regression_is_a_real_drop_beyond_the_tolerance(stored, scores, tolerance, status):
    stored.add(OLD, STEADY)
    stored.add(NEW, scores)
    found = gate(stored, tolerance=tolerance)
    assert (found.status, found.failed) == (status, status == "regression")
    assert gate(stored, tolerance=tolerance, strict=True).failed == (status != "pass")
    assert ("<failure" in as_junit(found)) == found.failed
    assert ("gate passed" in as_markdown(found)) == (status == "pass")


@pytest.mark.parametrize(
    ("old", "new", "failed"),
    [
        ([88, 92, 90, 91, 89], [58, 62, 60, 61, 59], True),
        ([100] * 5, [50] * 5, True),
        ([100] * 5, [100] * 5, False),
    ],
)
def test_a_plain_regression_fails_and_equal_baselines_do_not(stored, old, new, failed):
    stored.add(OLD, old)
    stored.add(NEW, new)
    assert gate(stored, NEW, OLD).failed == failed


@pytest.mark.parametrize(("gain", "status"), [(0, "regression"), (15, "pass")])
def test_a_suites_mean_does_not_hide_a_broken_task(stored, gain, status):
    stored.suite(*"abcdef")
    for task in "abcdef":
        stored.add(OLD, STEADY, task)
        stored.add(NEW, [score + (-24 if task == "c" else gain) for score in STEADY], task)
    found = gate(stored)
    assert found.comparison.difference > -found.tolerance
    assert found.status == status and " on c" in found.headline
    assert gate(stored, tolerance=25).status == "pass"


def test_the_reference_is_the_previous_version_by_number_or_else_by_time(stored):
    for key in ("a-v1.10", "a-v1.9", "a-v1.2", "b-vf00d", "b-v1234", "b-vbeef", "a-vb-v1"):
        stored.add(key, STEADY)
    assert gate(stored, "a-v1.10").comparison.against == "a-v1.9"
    assert gate(stored, "b-vbeef").comparison.against == "b-v1234"
    with pytest.raises(ConfigError, match="no earlier version"):
        gate(stored, "a-v1.2")
    with pytest.raises(ConfigError, match="--candidate"):
        gate(stored)


def test_the_gate_is_never_open_for_lack_of_a_comparison(stored):
    stored.suite("a", "b")
    stored.add(OLD, STEADY, "a")
    stored.add(OLD, STEADY, "b")
    stored.add(NEW, [None] * 5, "b")
    with pytest.raises(ConfigError, match="no scored task is shared"):
        gate(stored)
    stored.add(NEW, STEADY, "a")
    assert (gate(stored).status, gate(stored).missing) == ("inconclusive", ["b"])
    stored.add(NEW, STEADY, "b", judge="another")
    with pytest.raises(ConfigError, match="they differ in judge"):
        gate(stored)
