"""Moves runs between baselines, so that each is stored once and only with the same work.

Runs that are not the same work as their baseline's others are set aside: they go into a baseline
beside it, whose version ends in `+aside.` and a digest.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime

from orchestrator.bundles import digest
from orchestrator.store.baseline import (
    Baseline,
    identity_of,
    joined_copies,
    without_aside,
    workflow_of,
)
from orchestrator.store.fields import Fingerprint
from orchestrator.store.records import UNSCORED_REASONS, Run
from orchestrator.store.results import Results
from orchestrator.store.same_work import Listings, counted_work, is_same_work, work_differences

__all__ = ["Merger"]


class Merger:
    """Changes baselines in memory until `save`. The caller holds the results' lock."""

    def __init__(self, results: Results, baselines: dict[str, Baseline]) -> None:
        self.baselines = baselines
        self.added: Counter[str] = Counter()
        """The number of new runs, by the key of the baseline that took them."""
        self.set_aside: dict[tuple[str, str], set[str]] = {}
        """The fields that differ, by the key of a baseline and that of the one beside it."""
        self._results = results
        self._changed: set[str] = set()

    def take_in(self, key: str, other: Baseline) -> None:
        """Add what another copy of a baseline holds. A run that is stored already counts once."""
        if key not in self.baselines:
            self.baselines[key] = other.model_copy(update={"runs": []}, deep=True)
            self._changed.add(key)
        before = self.baselines[key].model_copy(deep=True)
        _join_headers(self.baselines[key], other)
        places = {
            identity_of(run): (relative, number)
            for relative in self._family(key)
            for number, run in enumerate(self.baselines[relative].runs)
        }
        for run in other.runs:
            if identity_of(run) in places:
                self._update(*places[identity_of(run)], run, other)
            else:
                self.added[self._add(key, run, other)] += 1
        if self.baselines[key] != before:
            self._changed.add(key)

    def make_room(self, key: str, work: Mapping[str, Fingerprint], listings: Listings) -> None:
        """Make a baseline hold all stored runs of this work, by task, and none of other work."""
        if key not in self.baselines:
            return
        main = self.baselines[key]
        for task, fields in work.items():
            for run in counted_work(main, task):
                if not is_same_work(main, run, fields, listings):
                    self._remove(key, run)
                    self._put_aside(key, run, main, fields)
        for other in self._family(key)[1:]:
            aside = self.baselines[other]
            for run in [each for each in aside.runs if each.task in work]:
                if is_same_work(aside, run, work[run.task or ""], listings):
                    self._remove(other, run)
                    self._append(key, run, aside)

    def rewrite(self, key: str) -> None:
        """Have `save` write a baseline even if it gains nothing."""
        self._changed.add(key)

    def save(self) -> None:
        """Write the baselines that changed, and remove any beside them that is now empty."""
        for key, baseline in self.baselines.items():
            self._drop_copies(key, baseline)
        # Those that were set aside come first, so that a kill in between loses none of their runs.
        receivers = {aside for _, aside in self.set_aside}
        for key in sorted(self._changed, key=lambda key: (key not in receivers, key)):
            if self.baselines[key].runs or key == without_aside(key):
                self._results.put(key, self.baselines[key])
            else:
                self._results.remove(key)

    def _drop_copies(self, key: str, baseline: Baseline) -> None:
        """Take the runs that their main baseline holds too out of one that was set aside.

        git leaves such copies if only one side of a merge has set the runs aside.
        """
        main = self.baselines.get(without_aside(key), baseline)
        held = set() if main is baseline else set(map(identity_of, main.runs))
        for run in [each for each in baseline.runs if identity_of(each) in held]:
            self._remove(key, run)

    def _family(self, key: str) -> list[str]:
        """Return the key, then those of the baselines that were set aside from the same one."""
        root = without_aside(key)
        return [key, *(k for k in self.baselines if k != key and without_aside(k) == root)]

    def _update(self, key: str, number: int, run: Run, source: Baseline) -> None:
        baseline = self.baselines[key]
        joined = joined_copies(baseline.runs[number], run)
        if joined != baseline.runs[number]:
            baseline.runs[number] = joined
            _copy_fingerprints(run, source, baseline)
            self._changed.add(key)

    def _add(self, key: str, run: Run, source: Baseline) -> str:
        """Add a new run to a baseline, or beside it if it does not fit. Return where it went."""
        if (stored := self._other_work(key, run, source)) is not None:
            return self._put_aside(key, run, source, stored)
        self._append(key, run, source)
        return key

    def _other_work(self, key: str, run: Run, source: Baseline) -> Fingerprint | None:
        """Return a fingerprint in the baseline that forbids the run to join, if there is one."""
        if key not in self.baselines or run.termination_reason in UNSCORED_REASONS:
            return None
        baseline = self.baselines[key]
        work, listings = _work_of(run, source), {**baseline.files, **source.files}
        by_digest = {each.work_fingerprint: each for each in counted_work(baseline, run.task)}
        stored = (_work_of(each, baseline) for each in by_digest.values())
        return next((each for each in stored if work_differences(each, work, listings)), None)

    def _put_aside(self, key: str, run: Run, source: Baseline, kept: Fingerprint) -> str:
        work, root = _work_of(run, source), without_aside(key)
        fields = work_differences(work, kept, source.files)
        # Named after what differs, so that all tasks with that difference stay together.
        aside = f"{root}+aside.{digest({field: work.get(field) for field in fields})[:6]}"
        if self._other_work(aside, run, source) is not None:
            aside = f"{root}+aside.{digest(work)[:8]}"
        if aside not in self.baselines:
            name = workflow_of(key, source)
            version = aside.removeprefix(f"{name}-v")
            self.baselines[aside] = Baseline(
                workflow_name=name, workflow_version=version, model=source.model, runs=[]
            )
        self._append(aside, run, source)
        self.set_aside.setdefault((key, aside), set()).update(fields)
        return aside

    def _append(self, key: str, run: Run, source: Baseline) -> None:
        self.baselines[key].runs.append(run)
        _copy_fingerprints(run, source, self.baselines[key])
        self._changed.add(key)

    def _remove(self, key: str, run: Run) -> None:
        baseline = self.baselines[key]
        baseline.runs = [each for each in baseline.runs if each is not run]
        baseline.pruned_at = datetime.now(UTC)  # The looks of `--until-decided` saw this run.
        self._changed.add(key)


def _work_of(run: Run, baseline: Baseline) -> Fingerprint:
    return baseline.fingerprints.get(run.work_fingerprint or "", {})


def _copy_fingerprints(run: Run, source: Baseline, target: Baseline) -> None:
    """Copy the fields and the lists of files behind the digests that a run carries."""
    digests = [run.work_fingerprint, *(scoring.fingerprint for scoring in run.scorings)]
    target.fingerprints |= {d: source.fingerprints[d] for d in digests if d in source.fingerprints}
    values = map(str, _work_of(run, source).values())
    target.files |= {value: source.files[value] for value in values if value in source.files}


def _join_headers(ours: Baseline, theirs: Baseline) -> None:
    """Take over what another copy of a baseline says about all its runs."""
    for reference, schedule in theirs.schedules.items():
        # Of two schedules of looks, the one with the stricter level allows for more peeking.
        both = [ours.schedules.get(reference, schedule), schedule]
        ours.schedules[reference] = min(both, key=lambda each: each.level)
    ours.pruned_at = max(filter(None, [ours.pruned_at, theirs.pruned_at]), default=None)
    if ours.screening and theirs.screening:  # No run that chose the tasks may decide a verdict.
        chose = [*ours.screening.run_ids, *theirs.screening.run_ids]
        ours.screening.run_ids = list(dict.fromkeys(chose))
    ours.screening = ours.screening or theirs.screening
    ours.model = ours.model or theirs.model
    ours.files = theirs.files | ours.files
    if ours.content and theirs.content and ours.content.version != theirs.content.version:
        ours.content = None
    for name, value in (theirs.model_extra or {}).items():
        if name not in (ours.model_extra or {}):
            setattr(ours, name, value)
