"""One run's scoring: checks, then the judge, then the rubrics, then the weighted score."""

from __future__ import annotations

import asyncio
import re
from datetime import UTC, datetime
from statistics import fmean

from orchestrator.bundles import digest
from orchestrator.config.behaviour import ANSWER, TRANSCRIPT
from orchestrator.config.evaluation import Criterion
from orchestrator.config.rubrics import Rubric
from orchestrator.engines.base import Engine
from orchestrator.errors import BenchError, ScoringError, StorageError, describe
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.ledger import Ledger
from orchestrator.gateway.upstreams.base import Caller
from orchestrator.scoring.behaviour import BehaviourScorer
from orchestrator.scoring.checking_box import CheckingBox, describe_failure, open_checking_box
from orchestrator.scoring.checks.base import Check
from orchestrator.scoring.evidence import Evidence, select_evidence
from orchestrator.scoring.harbor import read_live_check, rule_out_outage
from orchestrator.scoring.judge import Judge
from orchestrator.scoring.measures import measure, source_paths
from orchestrator.scoring.papers import document_paths
from orchestrator.scoring.plan import ScoringPlan
from orchestrator.scoring.readings import texts_for_judge
from orchestrator.store.details import (
    CriterionDetails,
    RubricDetails,
    Sample,
    ScoringDetails,
    write_details,
)
from orchestrator.store.records import Run
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.scorings import CriterionScore, Measures, Scoring, all_passed
from orchestrator.store.trace import read_trace
from sandbox.contract.checks import Change

__all__ = ["Scorecard", "score_run"]

MAX_DOCUMENT_CHARACTERS = 200_000

_LACK = re.compile(r"No module named '?[\w.]{1,80}'?|[\w.+-]{1,80}: command not found")
"""It may be the work that lacks this, or the image. Only the user can tell, so they are told."""


async def score_run(
    run: Run, plan: ScoringPlan, folder: RunFolder, engine: Engine, gateway: Gateway, caller: Caller
) -> None:
    """Add a scoring to `run`, from the work in its folder. A failure is noted there, and raised."""
    card = Scorecard(plan, folder, gateway, caller)
    try:
        await card.fill(engine)
    finally:
        card.enter(run)
        write_details(folder, card.details, len(run.scorings))


class Scorecard:
    """Fills up as scoring goes on, so that what was scored before a failure is kept."""

    def __init__(
        self, plan: ScoringPlan, folder: RunFolder, gateway: Gateway, caller: Caller
    ) -> None:
        self._plan = plan
        self._folder = folder
        self._judge = Judge(plan.judge, plan.task, gateway, caller, Ledger(folder.judge_ledger))
        self._change: Change | None = None
        self._responded = False
        """Whether the run said or called anything, in a task where that is the work."""
        self._texts_from_box: dict[str, str | None] = {}
        self._criteria = {
            c.name: CriterionDetails(name=c.name, kind=c.kind, weight=c.weight, score=None)
            for c in plan.task.criteria
        } | {
            r.name: CriterionDetails(name=r.name, kind="rubric", weight=r.weight, score=None)
            for r in plan.rubrics
            if r.weight
        }
        self.details = ScoringDetails(
            fingerprint=digest(plan.fingerprint), timestamp=datetime.now(UTC)
        )

    def reuse(self, earlier: ScoringDetails, rubrics_fingerprint: str | None) -> None:
        """Take over the judge's answers to the same questions, so that none is paid for twice."""
        if earlier.fingerprint == self.details.fingerprint:
            judged = {c.name for c in self._plan.task.criteria if c.is_judged}
            self._criteria |= {c.name: c for c in earlier.criteria if c.name in judged}
        for rubric in self._plan.rubrics:
            was = earlier.rubrics.get(rubric.name)
            same = rubrics_fingerprint == self._plan.rubrics_fingerprint
            same |= bool(rubric.weight) and earlier.fingerprint == self.details.fingerprint
            if same and was and all(was.dimensions.values()):
                self.details.rubrics[rubric.name] = was

    async def fill(self, engine: Engine, found_in: str | None = None) -> None:
        """Score the work. `found_in` is where an earlier scoring found it."""
        try:
            await self._fill(engine, found_in)
        except BaseException as error:
            if not self.details.measures or self._score() is None:  # Or it came too late to matter.
                self.details.error = describe(error)
            raise
        finally:
            self.details.criteria = list(self._criteria.values())
            self.details.score = None if self.details.error else self._score()

    def enter(self, run: Run) -> None:
        """Make this the run's newest scoring."""
        details = self.details
        details.notes += self._judge.ledger.notes
        judge_tokens, judge_cost_usd = self._judges_spending(run.scorings)
        rated = len(details.rubrics) == len(self._plan.rubrics)
        rated &= not any(rubric.error for rubric in details.rubrics.values())
        summary = set(CriterionScore.model_fields)
        scoring = Scoring(
            **details.model_dump(include={"fingerprint", "timestamp", "score", "notes", "error"}),
            passed=all_passed(self._criteria.values()),
            criteria=[CriterionScore(**c.model_dump(include=summary)) for c in details.criteria],
            rubrics={
                name: {key: each.score if each else None for key, each in rubric.dimensions.items()}
                for name, rubric in details.rubrics.items()
            },
            rubrics_fingerprint=self._plan.rubrics_fingerprint if rated else None,
            measures=details.measures,
            judge_tokens=judge_tokens,
            judge_cost_usd=judge_cost_usd,
        )
        run.scorings.append(scoring)
        run.score = details.score
        run.status = "failed" if details.error else "completed"
        if self._change:
            run.found_in = self._change.found_in
            # A Harbor task's work may lie anywhere in the box.
            worked = self._change.files or (self._plan.task.evaluation.verifier and run.score)
            if self._responded:  # An earlier scoring may have asked for a change.
                run.outcome = "success" if run.termination_reason == "completed" else "partial"
            elif not worked:
                run.outcome = "failure"

    def _judges_spending(self, earlier: list[Scoring]) -> tuple[int | None, float | None]:
        """Return the judge's tokens and cost that no earlier scoring of the run accounts for.

        That includes the requests of a scoring that was never stored, as when bench was killed.
        """
        own, whole = self._judge.ledger, Ledger.read(self._folder.judge_ledger)
        if whole.cost_usd is None:
            return own.tokens, own.cost_usd
        tokens = whole.known_tokens - sum(each.judge_tokens or 0 for each in earlier)
        if tokens <= own.known_tokens:
            return own.tokens, own.cost_usd
        return tokens, round(whole.cost_usd - sum(each.judge_cost_usd or 0 for each in earlier), 8)

    async def _fill(self, engine: Engine, found_in: str | None) -> None:
        task, details = self._plan.task, self.details
        async with open_checking_box(engine, task, self._folder.path.name) as box:
            change = await box.load(self._folder)
            if found_in not in (None, *change.searched):
                raise ScoringError(f"The work was in {found_in}, which this box does not have.")
            self._change, details.found_in = change, change.found_in
            details.files = sorted(file.path for file in change.files)
            details.notes += change.notes
            patches = (file.patch for file in sorted(change.files, key=lambda f: f.path))
            self._folder.patch.write_text("".join(filter(None, patches)), encoding="utf-8")
            evidence = select_evidence(task, change)
            details.left_out = evidence.left_out
            if any(each.is_judged and "change" in each.reads for each in task.criteria):
                details.notes += filter(None, [evidence.note_on_cut])
            # Read before any of the work's code runs, which could change the files.
            documents = {r.name: document_paths(r, change) for r in self._plan.rubrics}
            texts = await box.read([path for paths in documents.values() for path in paths])
            sources = await box.read(source_paths(evidence.work))
            await self._score_behaviour(box, change)
            measuring = asyncio.create_task(asyncio.to_thread(measure, evidence.work, sources))
            try:
                await self._check(box, engine)
                if not task.evaluation.verifier:
                    await self._note_memory(
                        box, [self._criteria[c.name] for c in task.evaluation.checks]
                    )
            finally:
                details.notes += filter(None, [box.egress.advice])
        details.measures = await measuring
        await self._ask_judge(change, evidence, details.measures)
        for rubric in self._plan.rubrics:
            await self._rate(rubric, documents[rubric.name], texts)

    async def _score_behaviour(self, box: CheckingBox, change: Change) -> None:
        evaluation = self._plan.task.evaluation
        scorer = BehaviourScorer(self._folder, box, change, self._plan.task.project_folder)
        for criterion in evaluation.criteria:
            if criterion.behaviour:
                self._criteria[criterion.name] = result = await scorer.score(criterion)
                if result.score is None:
                    self.details.notes.append(f"`{criterion.name}` has no value. {result.reason}")
            for name in set(criterion.reads) - {"change", ANSWER, TRANSCRIPT}:
                self._texts_from_box[name] = await scorer.text(name)
        if evaluation.needs_no_change and self._folder.events.exists():
            events = read_trace(self._folder).events
            self._responded = any(event.kind in ("say", "call") for event in events)

    async def _check(self, box: CheckingBox, engine: Engine) -> None:
        evaluation, notes = self._plan.task.evaluation, self.details.notes
        if evaluation.checks and evaluation.setup:
            await self._set_up(box, engine)
        for check in self._plan.checks:
            criterion = check.criterion
            if criterion.verifier:
                result = await self._check_snapshot(check, engine)
                await rule_out_outage(self._plan, engine, result)
            else:
                result = await check.run(box)
                await box.end_processes()
            self._criteria[criterion.name] = result
            assert result.ran
            notes += [f"{criterion.name}: {note}" for note in result.notes]
            if result.ran.exit_code is None:
                notes.append(f"{criterion.name}: ran out of time")
            elif result.score != 100 and (lack := _LACK.search(result.ran.output)):
                notes.append(f"{criterion.name}: {lack[0]}")

    async def _check_snapshot(self, check: Check, engine: Engine) -> CriterionDetails:
        folder, task = self._folder, self._plan.task
        if folder.live_check.exists():
            return read_live_check(self._plan, folder)
        if not folder.snapshot.exists():
            raise ScoringError("A Harbor task is scored on the Worker's container, which is gone.")
        snapshot = folder.snapshot.read_text()
        async with open_checking_box(engine, task, folder.path.name, snapshot) as box:
            await box.restore_work(folder)  # A snapshot holds no volume.
            try:
                result = await check.run(box)
                await self._note_memory(box, [result])
                return result
            finally:
                self.details.notes += filter(None, [box.egress.advice])

    async def _note_memory(self, box: CheckingBox, results: list[CriterionDetails]) -> None:
        """The work may be greedy, or the limit too low. Only the user can tell."""
        if any(each.score != 100 for each in results) and await box.ran_out_of_memory():
            self.details.notes.append(
                f"The checks ran out of memory ({self._plan.task.sandbox.memory}). If that is too"
                " little, raise `sandbox.memory` and run `bench rescore --force`."
            )

    async def _set_up(self, box: CheckingBox, engine: Engine) -> None:
        """Blame the work only for a failure that repeats, and that known good work lacks."""
        task, details = self._plan.task, self.details
        details.setup = await box.set_up(task.evaluation.setup)
        if details.setup[-1].exit_code == 0:
            return
        async with open_checking_box(engine, task) as other:
            await other.lay(await asyncio.to_thread(self._plan.control))
            control = (await other.set_up(task.evaluation.setup))[-1]
        if control.exit_code != 0:
            problem = describe_failure(control)
            raise ScoringError(f"`evaluation.setup` fails without this run's work too. {problem}")
        details.setup = await box.set_up(task.evaluation.setup)
        if details.setup[-1].exit_code != 0:
            command = details.setup[-1].command
            details.notes.append(f"`{command}` failed on this work. The checks ran regardless.")

    async def _ask_judge(self, change: Change, evidence: Evidence, measures: Measures) -> None:
        """Ask once for each choice of `reads`, so that no criterion is shown more than it reads."""
        groups: dict[tuple[tuple[str, ...], bool], list[Criterion]] = {}
        for criterion in sorted(self._plan.task.criteria, key=lambda each: not each.weight):
            if criterion.is_judged and self._criteria[criterion.name].score is None:
                groups.setdefault((criterion.reads, criterion.pass_fail), []).append(criterion)
        for (reads, pass_fail), group in groups.items():
            only_change = reads == ("change",)
            texts, notes = texts_for_judge(reads, evidence, self._folder, self._texts_from_box)
            self.details.notes += notes
            answers = {}
            if only_change and not pass_fail:
                if change.files:
                    answers = await self._judge.judge(group, evidence, measures)
            elif any(texts.values()):
                answers = await self._judge.judge_texts(group, texts, pass_fail=pass_fail)
            for criterion in group:
                _enter_samples(self._criteria[criterion.name], answers.get(criterion.name), reads)

    async def _rate(self, rubric: Rubric, paths: list[str], texts: dict[str, str]) -> None:
        """Have a document rated, unless it is missing, unreadable or rated already."""
        blank = RubricDetails(paths=paths, dimensions=dict.fromkeys(rubric.dimensions))
        rating = self.details.rubrics.setdefault(rubric.name, blank)
        parts = list(dict.fromkeys(texts[path] for path in paths if path in texts))
        # An unreadable document is the workflow's doing, so it is no error that a retry could mend.
        readable = texts.keys() >= set(paths) and sum(map(len, parts)) <= MAX_DOCUMENT_CHARACTERS
        if not readable:
            why = "It is too large, or no regular file."
            self.details.notes.append(f"The rubric `{rubric.name}` is N/A. {why}")
        elif paths and rating is blank:
            await self._ask_for_rating(rubric, rating, parts)
        if not rubric.weight:
            return
        entry = self._criteria[rubric.name]
        if scores := [each.score for each in rating.dimensions.values() if each]:
            entry.score = (fmean(scores) - 1) * 25
        else:
            lack = "was found" if readable else "could be read"
            entry.reason = f"No {rubric.name} {lack}, so its weight went to the others."
            self.details.notes.append(entry.reason)

    async def _ask_for_rating(
        self, rubric: Rubric, rating: RubricDetails, parts: list[str]
    ) -> None:
        rating.error = "The batch was stopped."  # This stays if the request is cancelled.
        try:
            rating.dimensions |= await self._judge.rate(rubric, parts)
            rating.error = None
        except BenchError as error:
            rating.error = str(error)
            if rubric.weight or isinstance(error, StorageError):
                raise
            if self._judge.rates(rubric):
                self.details.notes.append(f"The rubric `{rubric.name}` is N/A. {error}")

    def _score(self) -> float | None:
        """Return the weighted mean, if every criterion that applies has a score."""
        weighted = [each for each in self._criteria.values() if each.weight]
        counted = [c for c in weighted if c.score is not None or not c.reason]
        total = sum(each.weight for each in counted)
        if not total or any(each.score is None for each in counted):
            return None
        return round(sum(each.weight * (each.score or 0) for each in counted) / total, 6)


def _enter_samples(
    entry: CriterionDetails, samples: list[Sample] | None, reads: tuple[str, ...]
) -> None:
    """Give a judged criterion its score. Without samples, the judge had nothing to read."""
    if not samples:
        lack = "changed nothing" if reads == ("change",) else f"left no {' or '.join(reads)}"
        entry.score, entry.reason = 0, f"The run {lack}."
        return
    scores = [sample.score for sample in samples]
    entry.samples, entry.score = samples, fmean(scores)
    entry.spread = max(scores) - min(scores) if len(scores) > 1 else None
    if entry.kind == "expectation":
        votes = sum(score > 50 for score in scores)
        entry.score = 100.0 if 2 * votes > len(scores) else 0.0
