"""One run's scoring: checks, then the judge, then the weighted score."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from datetime import UTC, datetime
from statistics import fmean

from orchestrator.agents.judge import Judge
from orchestrator.bundles import digest
from orchestrator.engines.base import Engine
from orchestrator.errors import describe
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.ledger import Ledger
from orchestrator.gateway.upstream import Caller
from orchestrator.scoring.checks import open_checker
from orchestrator.scoring.evidence import select_evidence
from orchestrator.scoring.scheme import Scheme
from orchestrator.store.records import Run
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.scorings import CriterionScore, Scoring
from sandbox.contract.checks import Change

__all__ = ["score_run"]

_LACK = re.compile(
    r"No module named '?[\w.]{1,80}'?|[\w.+-]{1,80}: command not found|fixture '\w{1,80}' not found"
    r"|async def functions are not natively supported"
)
"""It may be the work that lacks this, or the image. Only the user can tell, so they are told."""


async def score_run(
    run: Run, scheme: Scheme, folder: RunFolder, engine: Engine, gateway: Gateway, caller: Caller
) -> None:
    """Add a scoring to `run`, from the work in its folder. A failure is noted there, and raised."""
    card, problem = Scorecard(scheme, folder), None
    try:
        await card.fill(engine, Judge(scheme.judge, gateway), caller)
    except BaseException as error:
        problem = describe(error)
        raise
    finally:
        run.scorings.append(card.close(problem))
        run.score = run.scorings[-1].score
        run.status = "failed" if problem else "completed"
        if card.change:
            run.found_in = card.change.found_in
            run.outcome = run.outcome if card.change.files else "failure"


class Scorecard:
    """Fills up as scoring goes on, so that what was scored before a failure is kept."""

    def __init__(self, scheme: Scheme, folder: RunFolder) -> None:
        self.change: Change | None = None
        self._scheme = scheme
        self._criteria = scheme.task.criteria
        self._folder = folder
        self._ledger = Ledger(folder.judge_ledger)
        self._notes: list[str] = []
        self._scores: dict[str, float] = {}
        self._grounds: dict[str, dict[str, object]] = {}

    async def fill(self, engine: Engine, judge: Judge, caller: Caller) -> None:
        async with open_checker(engine, self._folder) as checker:
            self.change = checker.change
            patches = (file.patch for file in sorted(self.change.files, key=lambda f: f.path))
            self._folder.patch.write_text("".join(filter(None, patches)), encoding="utf-8")
            for criterion in self._criteria:
                if criterion.kind != "judged":
                    archive = self._scheme.tests_archives.get(criterion.name)
                    score, report = await checker.check(criterion, archive)
                    self._enter(criterion.name, score, **report.model_dump(exclude={"kind"}))
                    if report.exit_code is None:
                        self._notes.append(f"{criterion.name}: ran out of time")
                    elif score < 100 and (lack := _LACK.search(report.output)):
                        self._notes.append(f"{criterion.name}: {lack[0]}")
        await self._judge(self.change, judge, replace(caller, agent="judge", phase="judge"))

    def close(self, error: str | None) -> Scoring:
        """Return the scoring. It has a score only if every criterion has one."""
        scores = self._scores
        whole = self._criteria and len(scores) == len(self._criteria)
        checks = [scores.get(each.name) for each in self._criteria if each.kind != "judged"]
        weighted = sum(each.weight * scores.get(each.name, 0) for each in self._criteria)
        return Scoring(
            fingerprint=digest(self._scheme.fingerprint),
            timestamp=datetime.now(UTC),
            score=round(weighted, 6) if whole else None,
            passed=set(checks) == {100} if checks and None not in checks else None,
            criteria=[
                CriterionScore(name=c.name, kind=c.kind, weight=c.weight, score=scores.get(c.name))
                for c in self._criteria
            ],
            judge_tokens=self._ledger.tokens,
            judge_cost_usd=self._ledger.cost_usd,
            notes=self._notes,
            error=error,
        )

    async def _judge(self, change: Change, judge: Judge, caller: Caller) -> None:
        judged = [criterion for criterion in self._criteria if criterion.kind == "judged"]
        if not change.files:
            for criterion in judged:
                self._enter(criterion.name, 0, reason="The run changed nothing.")
        elif judged:
            evidence = select_evidence(change)
            left_out = evidence.left_out + [
                f"{p} (a working paper)" for p in evidence.working_papers
            ]
            task = self._scheme.task.prompt
            verdicts = await judge.judge(task, judged, evidence, caller, self._ledger)
            for name, samples in verdicts.items():
                score = fmean(sample.score for sample in samples)
                dumped = [sample.model_dump() for sample in samples]
                self._enter(name, score, samples=dumped, left_out=left_out)

    def _enter(self, name: str, score: float, **grounds: object) -> None:
        self._scores[name] = score
        self._grounds[name] = {"score": score, **grounds}
        self._folder.scoring.write_text(json.dumps(self._grounds, indent=2) + "\n")
