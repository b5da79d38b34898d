"""The tables on what the runs did, which the terminal, the page and Markdown all show."""

from __future__ import annotations

from collections.abc import Mapping

from orchestrator.analysis.models import BaselineRow, Comparison, Rate, Triggers
from orchestrator.report.cost_tables import CostTable
from orchestrator.units import percent, span

__all__ = ["behaviour_tables"]


def behaviour_tables(comparison: Comparison) -> list[CostTable]:
    """Return the tables that have any rows."""
    older = {row.workflow_name for row in comparison.older}
    rows = {r.workflow_name: r for r in comparison.baselines if r.workflow_name not in older}
    triggers = {key: row.triggers for key, row in rows.items() if row.triggers}
    tables = [
        _trigger_table(triggers),
        _table(
            "Observations, which enter no score (95% interval)",
            "observation",
            {key: row.observations for key, row in rows.items()},
        ),
        _usage_table(rows),
    ]
    return [table for table in tables if table.rows]


def _trigger_table(triggers: Mapping[str, Triggers]) -> CostTable:
    rows = [[key, _cell(t.hit_rate), _cell(t.false_alarm_rate)] for key, t in triggers.items()]
    notes = [
        f"{key} {'missed' if each.should_trigger else 'gave a false alarm'} in {each.wrong} of"
        f" {each.n}: {' '.join(each.query.split())}"
        for key, found in triggers.items()
        for each in found.wrong
    ]
    heads = ["baseline", "hit rate", "false-alarm rate"]
    return CostTable(heads, rows, "Does the skill fire? (95% interval)", notes)


def _usage_table(baselines: Mapping[str, BaselineRow]) -> CostTable:
    def cell(row: BaselineRow, name: str) -> str:
        found = row.usage.get(name)
        if found:
            return f"{percent(found.share)} ({found.used}/{found.n})"
        has_record = row.usage or row.mean_tokens is not None  # Work done by hand has none.
        return "never" if has_record else "-"

    names = sorted({name for row in baselines.values() for name in row.usage})
    rows = [[name, *(cell(row, name) for row in baselines.values())] for name in names]
    return CostTable(["used", *baselines], rows, "The share of runs that used each part")


def _table(title: str, head: str, columns: Mapping[str, Mapping[str, Rate]]) -> CostTable:
    names = dict.fromkeys(name for rates in columns.values() for name in rates)
    rows = [[name, *(_cell(rates.get(name)) for rates in columns.values())] for name in names]
    return CostTable(title=title, heads=[head, *columns], rows=rows, notes=[])


def _cell(rate: Rate | None) -> str:
    if rate is None:
        return "-"
    interval = f" ({span(rate.ci_95, percent)})" if rate.ci_95 else ""
    return f"{percent(rate.rate)}{interval}, n={rate.n}"
