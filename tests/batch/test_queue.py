"""Which runs start and when a batch stops, with stand-ins for the runs."""

import asyncio
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from orchestrator.batch.admission import RunCost, fits_budget
from orchestrator.batch.costs import CostEstimates
from orchestrator.batch.queue import RunQueue, Watcher
from orchestrator.errors import CredentialError
from orchestrator.gateway.faults import Fault
from orchestrator.gateway.gateway import BatchBudget
from orchestrator.run.termination import Termination
from orchestrator.store.records import Metrics, Run

UNKNOWN = RunCost(None)


@pytest.mark.parametrize(
    ("cap", "spent", "running", "candidate", "fits"),
    [
        (None, 99, [UNKNOWN], RunCost(99), True),
        (10, 7, [], RunCost(3), True),
        (10, 7.5, [], RunCost(3), False),
        (10, 10, [], RunCost(0), False),
        (10, 9, [], UNKNOWN, True),
        (10, 0, [UNKNOWN], UNKNOWN, False),
        (10, 0, [RunCost(None, limit_usd=5)], RunCost(None, limit_usd=5), True),
        (10, 0, [RunCost(None, limit_usd=6)], RunCost(None, limit_usd=6), False),
        (10, 4, [RunCost(5, paid_usd=4)], RunCost(5), True),
        (10, 4, [RunCost(5)], RunCost(5), False),
        (10, 8, [RunCost(3, paid_usd=8)], RunCost(3), False),
    ],
)
def test_a_run_starts_only_if_all_are_likely_to_end_within_the_cap(
    cap, spent, running, candidate, fits
):
    assert fits_budget(BatchBudget(cap, spent), running, candidate) == fits


def cell(name="direct", task="calc", version="1", variant_of=None):
    settings = SimpleNamespace(max_budget_usd=None)
    workflow = SimpleNamespace(
        key=f"{name}-v{version}", name=name, settings=settings, variant_of=variant_of
    )
    return SimpleNamespace(workflow=workflow, task=SimpleNamespace(id=task))


def record(cost, run_id="a", task="calc", **keys):
    metrics = Metrics(total_cost_usd=cost)
    keys = {"workflow_name": "direct", "timestamp": datetime.now(UTC)} | keys
    return Run(run_id=run_id, task=task, metrics=metrics, **keys)


class Trial(Watcher):
    """A queue of runs that each cost `cost` and end as they are told to."""

    def __init__(self, jobs=1, cap=None, cost=3, earlier=()):
        retries = SimpleNamespace(abandoned_rate_limit=None)
        self.gateway = SimpleNamespace(budget=BatchBudget(cap), retry_policy=retries)
        self.records, self.cost, self.runs = {}, cost, []
        estimates = CostEstimates({})
        for key, run in earlier:
            estimates.add(key, run)
        self.queue = RunQueue(self.gateway, jobs, estimates, self, self.records)
        self.running = self.most_running = 0

    def add(self, reason="completed", name="direct", *, fetched=True, error=None, **flags):
        termination = Termination(reason, **flags)
        run = SimpleNamespace(cell=cell(name), session=None, has_work=False, termination=None)
        run.record = record(self.cost, str(len(self.runs)), workflow_name=name, status="pending")

        async def execute():
            await asyncio.sleep(0)
            if error:
                raise error
            self.gateway.budget.spent_usd += self.cost
            run.termination, run.has_work = termination, termination.scored and fetched
            run.record.termination_reason = reason
            run.record.status = "completed" if run.has_work else "failed"

        run.execute = execute
        self.runs.append(run)
        return run

    def started(self, run):
        self.running += 1
        self.most_running = max(self.most_running, self.running)

    def ended(self, run):
        self.running -= 1

    def play(self, *reasons):
        """Add runs with these endings, execute all, and return the numbers of those that ran."""
        for reason in reasons:
            self.add(reason)
        asyncio.run(self.queue.execute(self.runs))
        return sorted(map(int, self.records))


def test_runs_go_a_few_at_a_time():
    trial = Trial(jobs=3)
    assert trial.play(*["completed"] * 7) == list(range(7))
    assert (trial.most_running, trial.queue.stop_reason) == (3, None)


@pytest.mark.parametrize(("cap", "made", "at_once"), [(2, 1, 1), (7, 2, 1), (10, 3, 2)])
def test_under_a_cap_one_run_shows_the_cost_and_only_those_that_fit_follow(cap, made, at_once):
    trial = Trial(jobs=4, cap=cap)
    assert len(trial.play(*["completed"] * 6)) == made
    assert trial.most_running == at_once
    assert trial.queue.stop_reason == f"Another run would pass the --max-cost of ${cap}."


def test_work_that_only_needs_a_score_starts_when_no_new_run_would():
    trial = Trial(cap=4)
    trial.add()
    trial.add().has_work = True
    assert trial.play("completed") == [0, 1]


def test_three_of_our_failures_in_a_row_stop_the_batch():
    trial = Trial()
    trial.add("infrastructure")
    trial.add(fetched=False)
    assert trial.play("infrastructure", "completed") == [0, 1, 2]
    assert trial.queue.stop_reason.startswith("3 runs in a row")


@pytest.mark.parametrize("between", ["completed", "crashed", "setup_error"])
def test_any_other_ending_resets_the_count_of_failures(between):
    trial, two = Trial(), ["infrastructure"] * 2
    assert len(trial.play(*two, between, *two, "completed")) == 6
    assert trial.queue.stop_reason is None


def test_a_lasting_rate_limit_stops_the_batch_at_the_first_run_that_fails():
    trial = Trial()
    trial.gateway.retry_policy.abandoned_rate_limit = Fault("It answered 429.", 429)
    assert trial.play("completed", "infrastructure", "completed") == [0, 1]
    assert trial.queue.stop_reason.endswith("--patience. It answered 429.")


def test_an_error_that_would_repeat_skips_only_its_own_cell():
    trial = Trial()
    for _ in range(2):
        trial.add("setup_error", "broken", would_repeat=True)
        trial.add()
    assert (trial.play(), trial.queue.stop_reason) == ([0, 1, 3], None)


def test_a_fatal_error_is_raised_plainly_and_its_run_is_still_listed():
    trial = Trial()
    trial.add(error=CredentialError("Refused."))
    with pytest.raises(CredentialError):
        trial.play("completed")
    assert list(trial.records) == ["0"]


def test_an_estimate_comes_from_the_most_similar_completed_runs():
    estimates = CostEstimates({})
    estimates.add("direct-v1", record(2))
    estimates.add("direct-v1", record(4))
    estimates.add("direct-v1", record(50, status="failed"))
    estimates.add("direct-v2", record(9, task="other"))
    cells = [cell(), cell(version="2"), cell(task="new", version="2"), cell("spec")]
    assert [estimates.expected(each) for each in cells] == [3, 3, 9, None]


def cut_short(cost):
    return record(cost, status="failed", termination_reason="cancelled")


@pytest.mark.parametrize(
    "earlier",
    [
        [("direct-v0", record(1))],
        [("direct-v0", record(1)), ("direct-v1", cut_short(2))],
        [("direct-v1", record(1)), ("direct-v1", cut_short(2))],
    ],
)
def test_near_the_cap_a_version_that_may_be_dearer_first_finishes_one_run(earlier):
    trial = Trial(jobs=4, cap=7, cost=5, earlier=earlier)
    assert (trial.play(*["completed"] * 4), trial.most_running) == ([0], 1)


def test_far_from_the_cap_a_new_version_starts_all_its_jobs():
    trial = Trial(jobs=4, cap=200, cost=5, earlier=[("direct-v0", record(1))])
    for _ in range(4):
        trial.add().cell.workflow.settings.max_budget_usd = 50
    assert (trial.play(), trial.most_running) == ([0, 1, 2, 3], 4)


def test_a_run_that_was_cut_short_raises_the_estimate_until_one_finishes():
    estimates = CostEstimates({})
    seen = []
    for run in (record(2), cut_short(1), cut_short(5), cut_short(3), record(6)):
        estimates.add("direct-v1", run)
        seen.append((estimates.expected(cell()), estimates.reliable(cell())))
    assert seen == [(2, 2), (2, 2), (5, None), (5, None), (4, 4)]


def test_an_arm_without_runs_is_expected_to_cost_as_much_as_the_dearest_other_arm():
    estimates = CostEstimates({})
    for number, cost in enumerate([1, 3]):
        estimates.add(f"arm{number}-v1", record(cost, workflow_name=f"arm{number}"))
    arm = cell("arm2", variant_of="flow")
    assert (estimates.expected(arm), estimates.reliable(arm)) == (3, 3)
    assert estimates.expected(cell("arm2")) is None
