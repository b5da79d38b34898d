"""Finds which tests and criteria fail in which baseline, with each failure grouped across runs."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from orchestrator.analysis.overview import Overview, RunRow
from orchestrator.base_schema import BaseSchema
from orchestrator.store.details import CaseResult, CriterionDetails, ScoringDetails, read_details

__all__ = ["Failure", "criterion_message", "failure_message", "find_failures", "scoring_details"]

_MESSAGE_CHARACTERS = 300
_TELLING_LINES = (
    re.compile(r"^E {2,}(\S.*)", re.MULTILINE),  # pytest marks the lines of its message.
    re.compile(r"panicked at .*:\n(.+)"),  # Rust's message follows its place.
    re.compile(r"^.*(?:Error\b|\berror\b|\.go:\d+: |[Aa]ssert|[Ee]xpected).*", re.MULTILINE),
)
_CHANCE = re.compile(r"0x[0-9a-f]{6,}|/tmp/\S+|\d+(\.\d+)? ?m?s\b")
"""Addresses, temporary paths and durations, in which runs of the same failure differ."""


class Count(BaseSchema):
    failed: int
    runs: int
    """The baseline's runs of the task of which it is known."""


class Failure(BaseSchema):
    """One way in which a criterion lost points on a task."""

    task: str | None
    criterion: str
    tests: list[str]
    """The tests that fail with this message in the same runs. Empty for a whole criterion."""
    message: str
    """From the example. It is text of the Worker's or the judge's."""
    baselines: dict[str, Count]
    run_id: str
    """An example: a run of the baseline that fails most often."""
    key: str
    """The example's baseline."""


class _Cause(NamedTuple):
    task: str | None
    criterion: str
    test: str | None
    signature: str


def find_failures(overview: Overview) -> list[Failure]:
    """Return the failures of the leading baselines. Those that set a candidate back most lead."""
    references = [row.against for row in overview.comparison.leading]
    rows = _leading_runs(overview)
    has_details = []
    seen: defaultdict[_Cause, dict[int, str]] = defaultdict(dict)
    runs: Counter[tuple[str, str | None, bool]] = Counter()
    for number, row in enumerate(rows):
        details = scoring_details(row)
        has_details.append(details is not None)
        runs[row.key, row.run.task, details is not None] += 1
        for cause, message in _causes(row, details):
            seen[cause][number] = message
    keys = list(dict.fromkeys(row.key for row in rows))
    failures = []
    for (cause, numbers), causes in _together(seen).items():
        failed = Counter(rows[number].key for number in numbers)
        detailed = has_details[numbers[0]]
        counts = {
            key: Count(failed=failed[key], runs=total)
            for key in keys
            if (total := runs[key, cause.task, detailed])
        }
        worst = max(counts, key=lambda key: (_share(counts[key]), key not in references))
        example = next(number for number in numbers if rows[number].key == worst)
        failures.append(
            Failure(
                task=cause.task,
                criterion=cause.criterion,
                tests=[each.test for each in causes if each.test is not None],
                message=seen[causes[0]][example],
                baselines=counts,
                run_id=rows[example].run.run_id,
                key=worst,
            )
        )
    return sorted(failures, key=lambda failure: _rank(failure, references))


def _together(
    seen: dict[_Cause, dict[int, str]],
) -> dict[tuple[_Cause, tuple[int, ...]], list[_Cause]]:
    """Group the tests that fail with one message in the same runs."""
    groups = defaultdict(list)
    for cause, by_run in seen.items():
        groups[cause._replace(test=None), tuple(by_run)].append(cause)
    return groups


def scoring_details(row: RunRow) -> ScoringDetails | None:
    """Return a run's stored details, only if they belong to the scoring whose score is shown."""
    if row.folder and (scoring := row.scoring):
        for number in (len(row.run.scorings), None):
            found = read_details(row.folder, number)
            if found and (found.fingerprint, found.score) == (scoring.fingerprint, scoring.score):
                return found
    return None


def failure_message(case: CaseResult) -> str:
    """Return the line of a failed test's output that says most, or else how it failed."""
    return _telling_line(case.output.partition("\n--- std")[0]) or case.failure or ""


def _telling_line(output: str) -> str:
    found = next(filter(None, (pattern.search(output) for pattern in _TELLING_LINES)), None)
    line = found[found.lastindex or 0] if found else output.strip().rpartition("\n")[2]
    return " ".join(line.split())[:_MESSAGE_CHARACTERS]


def _leading_runs(overview: Overview) -> list[RunRow]:
    older = {row.workflow_name for row in overview.comparison.older}
    return [row for row in overview.runs if row.counted and row.key not in older]


def _causes(row: RunRow, details: ScoringDetails | None) -> Iterator[tuple[_Cause, str]]:
    task = row.run.task
    if details is None:
        yield from _causes_without_details(row)
        return
    for criterion in details.criteria:
        if not criterion.weight or criterion.kind == "rubric" or criterion.score in (None, 100):
            continue
        failed = [case for case in criterion.tests if case.failure]
        for case in failed:
            message = failure_message(case)
            yield _Cause(task, criterion.name, case.id, _CHANCE.sub("", message)), message
        if not failed:
            message = criterion_message(criterion)
            # A judge words the same complaint differently each time.
            signature = "" if criterion.samples else _CHANCE.sub("", message)
            yield _Cause(task, criterion.name, None, signature), message


def _causes_without_details(row: RunRow) -> Iterator[tuple[_Cause, str]]:
    for score in row.scoring.criteria if row.scoring else ():
        if score.weight and score.kind != "rubric" and score.score not in (None, 100):
            message = f"It scored {score.score:.0f}. The details are in a run folder elsewhere."
            yield _Cause(row.run.task, score.name, None, "elsewhere"), message


def criterion_message(criterion: CriterionDetails) -> str:
    """Return why a criterion that has no failed test lost points."""
    if criterion.samples:
        lowest = min(criterion.samples, key=lambda sample: sample.score)
        reason = " ".join(lowest.reason.split())[:_MESSAGE_CHARACTERS]
        return f"The judge gave {lowest.score}: {reason}"
    if ran := criterion.ran:
        if ran.exit_code is None:
            return "It ran out of time."
        return _telling_line(ran.output) or f"It exited with {ran.exit_code}."
    return criterion.reason or f"It scored {criterion.score:.0f}."


def _share(count: Count) -> float:
    return count.failed / count.runs


def _rank(failure: Failure, references: Sequence[str]) -> tuple[float, float, int]:
    shares = {key: _share(count) for key, count in failure.baselines.items()}
    of_references = max((shares.get(key, 0) for key in references), default=0)
    of_candidates = max((shares[key] for key in shares if key not in references), default=0)
    return of_references - of_candidates, -max(shares.values()), -len(failure.tests)
