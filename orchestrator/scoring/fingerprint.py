"""The scoring fingerprint: a table of everything that can change a score.

Runs are compared only under equal fingerprints. So each field is spelled out here, and none may be
renamed or computed in another way. A new setting goes through `unless_default`, which leaves it
out while it has the behaviour from before it existed.
"""

from __future__ import annotations

from collections.abc import Sequence

from pydantic_core import to_jsonable_python

from orchestrator.bundles import digest
from orchestrator.config.evaluation import Criterion, Evaluation, JudgeSettings
from orchestrator.scoring.checks.base import Check
from orchestrator.scoring.papers import user_paper_globs
from orchestrator.store.fields import Fingerprint, unless_default

__all__ = ["SCORING_BEHAVIOUR", "scoring_fingerprint"]

SCORING_BEHAVIOUR = 3
"""Raise this when a change to the checks or to the judge's prompts can change a right score."""


def scoring_fingerprint(
    evaluation: Evaluation, judge: JudgeSettings, checks: Sequence[Check]
) -> Fingerprint:
    criteria = [_criterion_fields(criterion) for criterion in evaluation.criteria]
    rubrics = [
        [r.name, round(r.weight, 9), r.globs, r.text] for r in evaluation.rubrics if r.weight
    ]
    contents = {c.criterion.name: c.contents_digest for c in checks if c.contents_digest}
    setup = evaluation.verifier.env if evaluation.verifier else evaluation.setup
    is_judged = any(criterion.is_judged for criterion in evaluation.criteria)
    papers = user_paper_globs(evaluation) if is_judged else []
    reports: Fingerprint = {c.name: c.report for c in evaluation.criteria if c.report}
    return {
        "criteria": digest([*criteria, *rubrics]),
        "test contents": digest(contents),
        "test setup": digest(setup) if setup else None,
        "judge": {"model": judge.model, "samples": judge.samples} if is_judged or rubrics else None,
        "working papers": digest(papers) if papers else None,
        "scoring behaviour": SCORING_BEHAVIOUR,
        **unless_default("test reports", reports, default={}),
    }


def _criterion_fields(criterion: Criterion) -> list[object]:
    fields: list[object] = [criterion.name, round(criterion.weight, 9)]
    if criterion.behaviour:
        return [*fields, to_jsonable_python(criterion.behaviour)]
    if criterion.reads != ("change",) or criterion.pass_fail:
        return [*fields, criterion.description, criterion.reads, criterion.pass_fail]
    if criterion.is_judged:
        return [*fields, criterion.description]
    return [*fields, criterion.command, criterion.timeout_seconds, criterion.test_timeout_seconds]
