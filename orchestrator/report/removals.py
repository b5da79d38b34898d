"""Renders the list of runs that `prune` removes."""

from __future__ import annotations

from collections.abc import Sequence

from orchestrator.report.tables import print_table
from orchestrator.store.prune import Removal
from orchestrator.units import counted, points, size

__all__ = ["as_data", "print_removals", "removal_sentence"]


def print_removals(removals: Sequence[Removal]) -> None:
    def cells(each: Removal) -> list[str]:
        run = each.run
        day, score = f"{run.timestamp:%Y-%m-%d}", points(run.score)
        return [run.run_id, each.key, run.task or "-", day, score, size(each.size_bytes)]

    if removals:
        print_table(["run", "baseline", "task", "date", "score", "size"], [*map(cells, removals)])


def removal_sentence(
    removals: Sequence[Removal], *, files_only: bool = False, dry_run: bool = False
) -> str:
    if not removals:
        return "There is nothing to remove."
    verb = "Would remove" if dry_run else "Removed"
    runs = counted(len(removals), "run")
    total = size(sum(each.size_bytes for each in removals))
    if files_only:
        return (
            f"{verb} the archives and transcripts of {runs}, {total}. They keep their scores, and"
            " lose rescoring."
        )
    return f"{verb} {runs}, {total}. The history keeps the scores."


def as_data(removals: Sequence[Removal]) -> list[dict[str, object]]:
    return [
        {
            "run_id": each.run.run_id,
            "key": each.key,
            "task": each.run.task,
            "paths": list(map(str, each.paths)),
            "size_bytes": each.size_bytes,
        }
        for each in removals
    ]
