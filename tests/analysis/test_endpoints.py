import pytest

from orchestrator.analysis.gate import evaluate_gate
from orchestrator.analysis.matching import scored_baselines
from orchestrator.report import formats, gate_formats
from tests.report.reports import DIRECT, PLAN, overview
from tests.stored import printed

A, B = "a.example.invalid", "b.example.invalid:8443"
NOTE = f"The runs of {PLAN} and {DIRECT} did not all use the same model endpoint: "


def add(stored, key, mean, endpoints):
    for endpoint in endpoints:
        stored.add(key, [mean - 1, mean, mean + 1], endpoint=endpoint)


@pytest.mark.parametrize(
    ("candidate", "reference", "uses"),
    [
        ([A], [B], f"{PLAN} used {A}; {DIRECT} used {B}."),
        ([A, None], [None, B], f"{PLAN} used {A}; {DIRECT} used {B}."),
        ([B, A], [A], f"{PLAN} used {A} and {B}; {DIRECT} used {A}."),
        ([A, B], [A, B], f"{PLAN} used {A} and {B}; {DIRECT} used {A} and {B}."),
        ([None], [A, B], f"{DIRECT} used {A} and {B}."),
        ([A], [A], None),
        ([A], [None], None),
        ([A, None], [A], None),
        ([None], [None], None),
    ],
)
def test_known_endpoints_that_differ_get_a_note_and_block_no_verdict(
    stored, candidate, reference, uses
):
    add(stored, DIRECT, 50, reference)
    add(stored, PLAN, 80, candidate)
    comparison = stored.compare()
    assert comparison.notes == ([NOTE + uses] if uses else [])
    assert comparison.comparisons[0].verdict == "better"


@pytest.mark.parametrize("earlier", ["anthropic", None])
def test_providers_that_differ_get_a_note_even_behind_one_endpoint(stored, earlier):
    stored.add(DIRECT, [49, 50, 51], endpoint=A, provider=earlier)
    stored.add(PLAN, [79, 80, 81], endpoint=A, provider="bedrock")
    assert stored.compare().notes == [
        f"The runs of {PLAN} and {DIRECT} did not all use the same provider:"
        f" {PLAN} used Amazon Bedrock; {DIRECT} used the Claude API."
    ]


def test_only_the_endpoints_of_the_compared_runs_count(stored):
    stored.suite("a", "b")
    for key in (DIRECT, PLAN):
        stored.add(key, [50, 60], "a", endpoint=A)
        stored.add(key, [None], "a", endpoint=B)
        stored.add(key, [50, 60], "b", endpoint=B)
    assert stored.compare(tasks=["a"]).notes == []
    assert stored.compare().notes[0].startswith(NOTE)


def test_the_note_shows_in_compare_the_gate_and_the_report(stored, project):
    add(stored, DIRECT, 50, [A] * 4)
    add(stored, PLAN, 80, [B] * 4)
    note = f"{NOTE}{PLAN} used {B}; {DIRECT} used {A}."
    sides = scored_baselines(stored.benchmark, stored.results.read_all())
    gate = evaluate_gate(
        stored.benchmark, sides[PLAN], sides[DIRECT], None, strict=True, scripted=False
    )
    assert (gate.status, gate.failed) == ("pass", False)
    for output in (
        printed(project, "compare", "bench.yaml"),
        printed(project, "gate", "bench.yaml", f"--candidate={PLAN}", f"--against={DIRECT}"),
        gate_formats.as_markdown(gate),
        gate_formats.as_junit(gate),
        formats.as_markdown(overview(stored)),
        formats.as_json(overview(stored)),
    ):
        assert note in " ".join(output.split())
