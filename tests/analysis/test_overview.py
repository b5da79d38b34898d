import pytest

from orchestrator.store.records import Metrics
from tests.report.reports import DIRECT, PLAN, overview


@pytest.mark.parametrize(
    ("scores", "options", "headline"),
    [
        ([], {}, f"There is nothing to compare {DIRECT} with yet."),
        ([90, 91, 92] * 4, {}, f"{PLAN} scores higher than {DIRECT}."),
        ([90, 91, 92] * 4, {"judge": "other"}, f"Nothing can be judged against {DIRECT}."),
        ([10, 11, 12] * 4, {}, f"{PLAN} scores lower than {DIRECT}."),
        ([10, 95], {}, f"No difference from {DIRECT} is established."),
        ([50, 51, 52] * 20, {}, f"Nothing differs from {DIRECT} by enough to matter."),
    ],
)
def test_the_headline_claims_no_more_than_the_verdicts(stored, scores, options, headline):
    stored.add(DIRECT, [50, 51, 52] * 20)
    if scores:
        stored.add(PLAN, scores, **options)
    assert overview(stored).headline == headline


def spend(stored, key, *tokens_by_agent):
    with stored.results.editing(key) as baseline:
        for run, tokens in zip(baseline.runs, tokens_by_agent, strict=True):
            run.metrics = Metrics(tokens_by_agent=tokens)


def test_spending_weighs_tasks_equally_and_uses_only_the_runs_that_count(stored):
    stored.suite("a", "b")
    stored.add(DIRECT, [50, 60, None], "a")
    stored.add(DIRECT, [70], "b")
    subagents = {"worker": 100, "subagent:review:1": 5, "subagent:review:2": 7}
    spend(stored, DIRECT, {"worker": 10}, {"worker": 30}, {"worker": 9000}, subagents)
    stored.add(PLAN, [50, 60], "a")
    spend(stored, PLAN, {"worker": 10}, None)
    assert overview(stored).spending == {
        "Tokens by agent": {DIRECT: {"worker": 60, "subagent:review": 6}, PLAN: None}
    }
