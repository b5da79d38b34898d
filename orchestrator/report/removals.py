"""What `prune` removes."""

from __future__ import annotations

from collections.abc import Sequence

from orchestrator.report.tables import print_table
from orchestrator.store.prune import Removal
from orchestrator.units import counted, points, size

__all__ = ["as_data", "print_removals", "removal_sentence"]


def print_removals(removals: Sequence[Removal]) -> None:
    def cells(each: Removal) -> list[str]:
        run, day = each.run, f"{each.run.timestamp:%Y-%m-%d}"
        return [
            run.run_id,
            each.key,
            run.task or "-",
            day,
            points(run.score),
            size(each.size_bytes),
        ]

    if removals:
        print_table(["run", "baseline", "task", "date", "score", "size"], [*map(cells, removals)])


def removal_sentence(
    removals: Sequence[Removal], *, files_only: bool = False, dry_run: bool = False
) -> str:
    if not removals:
        return "There is nothing to remove."
    what = f"{'the archives and transcripts of ' * files_only}{counted(len(removals), 'run')}"
    total = size(sum(each.size_bytes for each in removals))
    rest = (
        "They keep their scores, and lose rescoring"
        if files_only
        else "The history keeps the scores"
    )
    return f"{'Would remove' if dry_run else 'Removed'} {what}, {total}. {rest}."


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
