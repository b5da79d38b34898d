"""Tells whether runs are the same work, and names the files and settings in which they differ."""

from __future__ import annotations

import re
from collections.abc import Mapping

from orchestrator.config.releases import FIRST_RELEASE
from orchestrator.errors import StorageError
from orchestrator.store.baseline import Baseline
from orchestrator.store.fields import Fingerprint, changed_fields
from orchestrator.store.records import UNSCORED_REASONS, Run
from orchestrator.units import some_of

__all__ = ["Listings", "counted_work", "is_same_work", "require_same_work", "work_differences"]

Listings = Mapping[str, Mapping[str, str]]
"""For the digest of a set of files, the digest of each file by its name."""

_FILE_FIELDS = ("plugin contents", "files")


def work_differences(old: Fingerprint, new: Fingerprint, listings: Listings) -> list[str]:
    """Return the fields that differ. Two digests that stand for the same files do not."""

    def same_files(field: str) -> bool:
        before, after = listings.get(str(old.get(field))), listings.get(str(new.get(field)))
        return field == "plugin contents" and before is not None and before == after

    return [field for field in changed_fields(old, new) if not same_files(field)]


def counted_work(baseline: Baseline, task: str | None) -> list[Run]:
    """Return the runs that new runs of a task must be the same work as."""
    # Runs that can never be scored do not count, so a misspelt command can be corrected.
    return [
        run
        for run in baseline.runs
        if run.task in (task, None) and run.termination_reason not in UNSCORED_REASONS
    ]


def is_same_work(baseline: Baseline, run: Run, work: Fingerprint, listings: Listings) -> bool:
    """Return whether a baseline's run is known to have been made under this fingerprint."""
    old = baseline.fingerprints.get(run.work_fingerprint or "")
    return old is not None and not work_differences(old, work, {**baseline.files, **listings})


def require_same_work(
    key: str,
    baseline: Baseline,
    task: str | None,
    work: Fingerprint,
    listings: Listings | None = None,
) -> None:
    """Raise a StorageError if the task's stored runs were made under another work fingerprint."""
    listings = {**baseline.files, **(listings or {})}
    for digest in {run.work_fingerprint for run in counted_work(baseline, task)}:
        old = baseline.fingerprints.get(digest or "")
        if old is None:
            problem = "its runs do not record how they were made"
        elif fields := work_differences(old, work, listings):
            changes = "".join(f"\n  {f}: {_describe(f, old, work, listings)}" for f in fields)
            problem = f"this changed for task `{task}` since its runs were made:{changes}"
            if "claude_code" in fields:
                release = old.get("claude_code", FIRST_RELEASE)
                problem += f"\n`claude_code: {release}` gives new runs the same Claude Code."
        else:
            continue
        raise StorageError(
            f"New runs cannot join the baseline {key}, because {problem}\n"
            "Set the workflow's `version` to `auto`, give it a new `version` or pass --version, use"
            f" another --results-dir, move {key}.json away, or undo the change (for a commit, set"
            " `repository.ref`). A plugin's `ignore` leaves out files that do not matter."
        )


def _describe(field: str, old: Fingerprint, new: Fingerprint, listings: Listings) -> str:
    before, after = old.get(field), new.get(field)
    if field == "claude_code":
        before, after = before or FIRST_RELEASE, after or FIRST_RELEASE
    if field in _FILE_FIELDS:
        if str(before) not in listings or str(after) not in listings:
            return "changed (the stored runs do not record their files one by one)"
        return _describe_files(listings[str(before)], listings[str(after)])
    is_digest = any(re.fullmatch(r"[0-9a-f]{16}", str(each)) for each in (before, after))
    return "changed" if is_digest else f"{before} -> {after}"


def _describe_files(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    changes = {
        "changed": [name for name in after if name in before and before[name] != after[name]],
        "added": [name for name in after if name not in before],
        "removed": [name for name in before if name not in after],
    }
    named = [f"{verb} {some_of(names)}" for verb, names in changes.items() if names]
    return "; ".join(named) or "moved"
