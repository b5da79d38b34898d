"""The models that `compare --json` prints and that every report is made from."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from orchestrator.base_schema import BaseSchema
from orchestrator.stats.differences import Verdict
from orchestrator.stats.ratios import CostVerdict

__all__ = [
    "BaselineRow",
    "Comparison",
    "ComparisonRow",
    "CostSplit",
    "Decision",
    "Gap",
    "MatrixCell",
    "MatrixSummary",
    "Method",
    "Rate",
    "SimilarTasks",
    "Stats",
    "TaskGap",
    "TaskResult",
    "Triggers",
    "Usage",
    "WrongQuery",
]

Method = Literal["t", "bootstrap"]
Decision = Literal["adopt", "keep", "undecided"]
Interval = tuple[float, float]


class Stats(BaseSchema):
    mean: float | None
    std: float | None
    ci_95: Interval | None
    n: int


class Rate(BaseSchema):
    """A share of runs, from 0 to 100, in which every task counts alike."""

    rate: float
    ci_95: Interval | None
    n: int


class Usage(BaseSchema):
    """How many of `n` runs used a part. The share is from 0 to 100."""

    share: float
    used: int
    n: int


class WrongQuery(BaseSchema):
    query: str
    should_trigger: bool
    wrong: int
    """In how many of the `n` runs the skill did the opposite."""
    n: int


class Triggers(BaseSchema):
    """How often a skill fired on the queries of a trigger list."""

    hit_rate: Rate | None
    false_alarm_rate: Rate | None
    wrong: list[WrongQuery]


class TaskResult(BaseSchema):
    task: str | None
    mean: float
    n: int
    passes: int | None
    """The number of runs that passed. None unless every run has a test or command criterion."""
    scores: list[float]


class BaselineRow(BaseSchema):
    """One baseline's own figures."""

    workflow_name: str
    """The baseline's key."""
    model: str | None
    stats: Stats
    unscored: int
    """Runs left out because they could not be made or scored, or have no criteria."""
    scored_otherwise: int
    """Runs left out because they were not scored in the same way as the newest."""
    failed_rescorings: int
    """Runs that count with an earlier scoring, because the last one failed."""
    refusals: int
    """Runs among those that count which ended because the model service's safeguards refused."""
    pass_rate: float | None
    """From 0 to 100."""
    pass_rate_ci_95: Interval | None
    criteria: dict[str, float]
    observations: dict[str, Rate] = Field(default_factory=dict)
    """The criteria that have no weight."""
    triggers: Triggers | None = None
    usage: dict[str, Usage] = Field(default_factory=dict)
    """The skills, commands, subagents and MCP tools that any run used."""
    rubrics: dict[str, dict[str, float | None]]
    """Means from 1 to 5, by document and dimension. None if no run was rated."""
    mean_cost_usd: float | None
    cost_per_pass_usd: float | None
    """All that was spent, for each run that passed."""
    mean_seconds: float | None
    mean_tokens: float | None
    on_frontier: bool | None = None
    """Whether no other baseline is better on score and cost. None if it cannot be ranked."""
    tasks: list[TaskResult]
    updated_at: str | None

    @property
    def never_varied(self) -> bool:
        """Whether runs were repeated, and the repeats of each task all scored the same."""
        repeated = self.stats.std == 0 or all(task.n > 1 for task in self.tasks)
        return self.stats.n > 1 and repeated and all(len(set(t.scores)) == 1 for t in self.tasks)

    @property
    def shown_interval(self) -> Interval | None:
        """The mean's interval, unless it comes from no spread that the runs show.

        Such an interval allows for unseen crashes, and a difference's interval does not. Side by
        side, the two would contradict each other.
        """
        return None if self.never_varied else self.stats.ci_95


class Gap(BaseSchema):
    """The candidate's figure minus the reference's."""

    difference: float
    ci_95: Interval | None


class TaskGap(Gap):
    task: str | None
    mean: float
    against_mean: float


class SimilarTasks(Gap):
    """The difference with the tasks as the sample, which speaks of other tasks like them."""

    verdict: Verdict
    needs_more_tasks: bool
    """Whether more tasks would help to get a verdict, and more runs would not."""
    sentence: str


class CostSplit(BaseSchema):
    """The candidate's mean cost minus the reference's, in dollars, by cause."""

    parts: dict[str, float]
    by_phase: dict[str, dict[str, float]]
    standing_tokens: tuple[float, float]
    """The mean size of a run's first request, for the candidate and the reference."""
    turns: tuple[float, float]
    same_models: bool
    runs_without_ledger: int
    """The compared runs that are left out, because a ledger is not here or holds no price."""


class ComparisonRow(BaseSchema):
    """The comparison of one candidate (`workflow_name`) with its reference (`against`)."""

    workflow_name: str
    against: str
    older: bool = False
    """Whether the candidate is none of the file's present workflows, and is corrected apart."""
    difference: float | None = None
    ci_95: Interval | None = None
    """The interval is corrected like p, so it excludes 0 exactly when the scored runs differ."""
    p_value: float | None = None
    stars: str = ""
    verdict: Verdict = "inconclusive"
    ruled_out: bool = False
    """Whether a difference that matters is ruled out both ways, for any shape of scores."""
    no_worse: bool = False
    """Whether a loss that matters is ruled out."""
    no_better: bool = False
    """Whether a gain of `gain_that_matters` is ruled out."""
    gain_that_matters: float | None = None
    lowest_difference: float | None = None
    """The one-sided bound behind `no_worse`, if that holds."""
    highest_difference: float | None = None
    """The one-sided bound behind `no_better`, if that holds."""
    similar_tasks: SimilarTasks | None = None
    task_count: int = 0
    left_out_tasks: list[str] = Field(default_factory=list)
    """The tasks that `--informative` left out, of which the comparison says nothing."""
    n: int = 0
    against_n: int = 0
    unscored: int = 0
    """The candidate's runs without a score. A claim must hold whatever they would have scored."""
    against_unscored: int = 0
    withheld: bool = False
    """Whether the scored runs give a verdict that the unscored ones could turn round."""
    look: int | None = None
    """Which of the `looks` of `--until-decided` gave the verdict, counted from 1."""
    looks: list[int] | None = None
    unlike: list[str] = Field(default_factory=list)
    """The fields of the tasks or their scoring that differ. Any of them forbids a verdict."""
    pass_rate: Gap | None = None
    criteria: dict[str, Gap] = Field(default_factory=dict)
    cost_usd: Gap | None = None
    cost_ratio: float | None = None
    cost_ratio_ci_95: Interval | None = None
    cost_verdict: CostVerdict = "inconclusive"
    mean_cost_usd: float | None = None
    against_mean_cost_usd: float | None = None
    cost_per_pass_usd: float | None = None
    against_cost_per_pass_usd: float | None = None
    cost_per_point_usd: float | None = None
    """What each point of gain adds to a run, if the candidate is better and dearer."""
    seconds: Gap | None = None
    tasks: list[TaskGap] = Field(default_factory=list)
    unused: list[str] = Field(default_factory=list)
    """The plugins and skills that only the candidate has, and that none of its runs used."""
    only_unused: bool = False
    """Whether the two workflows differ in nothing but those."""
    more_runs: int | None = None
    """About how many more runs, of both sides together, would settle the comparison."""
    runs_per_task: int | None = None
    """The number of runs of each task that each side would then have."""
    more_cost_usd: float | None = None
    sentence: str = ""
    decision: Decision = "undecided"
    rests_on: Literal["these_tasks", "similar_tasks"] | None = None
    """Which of the two statements an `adopt` rests on."""
    reason: str = ""
    """The decision and its reason, in one sentence."""
    command: str | None = None
    """The command that would decide an undecided comparison."""

    @property
    def comparable(self) -> bool:
        """Whether the baselines share a scored task, and nothing forbids a verdict."""
        return self.difference is not None and not self.unlike

    @property
    def statements(self) -> list[str]:
        """The sentence on these tasks, then the one on tasks like them if there is one."""
        return [self.sentence, *([self.similar_tasks.sentence] if self.similar_tasks else [])]

    @property
    def needs_more_runs(self) -> bool:
        """Whether a difference that matters is neither found nor ruled out yet."""
        return self.comparable and self.verdict == "inconclusive" and not self.ruled_out


class MatrixCell(BaseSchema):
    """One cell of a matrix, held against all the others."""

    workflow_name: str
    """The baseline's key."""
    workflow: str
    """The name under `workflows`."""
    labels: dict[str, str]
    mean: float | None
    mean_cost_usd: float | None
    standing: Literal["no worse", "open", "worse", "not ranked"] = "not ranked"
    lowest_difference: float | None = None
    """If it is no worse, the lowest of its bounds against the others."""
    against: str | None = None
    """If it is open or worse, the highest cell against which a loss is not ruled out."""
    runs_per_task: int | None = None
    """About how many runs of each task both would need to rule that loss out."""


class MatrixSummary(BaseSchema):
    cells: list[MatrixCell]
    """The cheapest comes first."""
    highest_mean: str
    cheapest: str | None
    """The cheapest cell that is shown to be no worse than the best, if there is one."""
    sentence: str
    notes: list[str]


class Comparison(BaseSchema):
    benchmark: str
    scripted: bool
    method: Method
    min_difference: float
    against: str | None
    highest_mean: list[str]
    baselines: list[BaselineRow]
    """The reference comes first."""
    comparisons: list[ComparisonRow]
    notes: list[str]
    """Notes on the single comparisons."""
    caveats: list[str]
    """Notes on the baselines' own figures."""
    cost_splits: dict[str, CostSplit] = Field(default_factory=dict)
    """Where the difference in cost comes from, by the candidate's key."""
    matrix: MatrixSummary | None = None

    @property
    def leading(self) -> list[ComparisonRow]:
        """The comparisons that were asked for, which come first."""
        return [row for row in self.comparisons if not row.older]

    @property
    def decisions(self) -> list[str]:
        """The sentences that say what to do: one for each leading pair, then the matrix's."""
        reasons = [row.reason for row in self.leading]
        return [*reasons, self.matrix.sentence] if self.matrix else reasons

    @property
    def older(self) -> list[ComparisonRow]:
        return [row for row in self.comparisons if row.older]
