"""Stored results for the tests of reports."""

import json

from orchestrator.analysis.overview import build_overview
from orchestrator.store.details import ScoringDetails, write_details
from orchestrator.store.lines import append_line
from orchestrator.store.records import Attempt, Metrics
from orchestrator.store.scorings import CriterionScore
from orchestrator.store.timeline import Decision, Event
from tests.stored import START

DIRECT, PLAN = "direct-v1.0.0", "plan-v1.0.0"
NASTY = (
    "=1+1;@SUM(A1) </script></pre></select></svg><img src=x onerror=alert(1)> \"' $\\frac$ "
    "**b** [a](b) | {{7*7}} &amp; \x1b[2J\x00\u202e \u6f22"
)
SHOWN = NASTY.translate(dict.fromkeys([0x1B, 0, 0x202E], "\ufffd"))
OLD_FORM = {
    "workflow_name": "old-v1.0",
    "runs": [
        {"run_id": name, "workflow_name": "old-v1.0", "score": score, "timestamp": "2026-01-15"}
        for name, score in (("../../../outside", 78), ("old-2", 82))
    ],
}


def overview(stored, **options):
    return build_overview(stored.benchmark, stored.results, stored.results.read_all(), **options)


def add_old_form(stored):
    stored.results.make_ready()
    (stored.results.folder / "old-v1.0.json").write_text(json.dumps(OLD_FORM))


def folder_of(stored, run):
    folder = stored.results.run_folder(run.run_id)
    folder.path.mkdir(exist_ok=True)
    return folder


def note(folder, kind, text, **fields):
    event = Event(**{"phase": "one", "agent": "worker"} | fields, kind=kind, text=text)
    append_line(folder.events, event)


def explain(folder, run, number=1, **details):
    scoring = run.scorings[number - 1].model_dump(include={"fingerprint", "score"})
    write_details(folder, ScoringDetails(timestamp=START, **scoring, **details), number)


def add_hostile(stored):
    """Store hostile text in every place that takes any. Return the places that a run shows."""
    places = []

    def at(place):
        places.append(place)
        return f"{NASTY} {place}."

    key, task = "=<img src=x onerror=alert(1)>$\\frac$ *b*-v<b>$1$", at("task")
    stored.add(DIRECT, [50, 60], task)
    stored.add(key, [70], task, evaluation_id=NASTY)
    stored.add(key, [80], task)
    criterion = {"name": at("criterion"), "kind": "tests", "weight": 1, "score": 70}
    document, dimension = at("document"), NASTY
    with stored.results.editing(key) as baseline:
        baseline.model, baseline.runs[1].run_id = NASTY, NASTY
        run = baseline.runs[0]
        run.detail, run.found_in, run.notes = at("detail"), at("tree"), [at("note")]
        run.refused_hosts = [at("host")]
        tried = {"total_tokens": None, "total_cost_usd": None, "detail": at("attempt")}
        run.attempts = [Attempt(termination_reason="infrastructure", **tried)]
        scoring = run.scorings[0]
        scoring.criteria = [CriterionScore(**criterion)]
        scoring.rubrics, scoring.error = {document: {dimension: 4}}, at("error")
        spent = {"tokens_by_phase": {at("phase"): 5}, "tokens_by_agent": {at("agent"): 5}}
        for each in baseline.runs:
            each.metrics = Metrics(total_cost_usd=1, tool_counts={at("tool"): 1}, **spent)
    folder = folder_of(stored, run)
    for kind in ("phase", "prompt", "say", "call", "result"):
        note(folder, kind, at(f"{kind} text"), agent=NASTY, tool=NASTY, call_id="1")
    words = {name: at(name) for name in ("asked", "answer", "assumption")}
    append_line(folder.decisions, Decision(phase=NASTY, kind="question", by="model", **words))
    folder.patch.write_text(f"diff --git a/{NASTY} b/{NASTY}\n@@ -0,0 +1 @@\n+{at('diff')}\n")
    sample = {"score": 4, "reason": at("reason"), "evidence": at("evidence")}
    tests = [
        {"id": at("failed"), "failure": "assertion", "output": at("traceback")},
        {"id": at("passed"), "failure": None},
    ]
    explain(
        folder,
        run,
        setup=[{"command": at("command"), "exit_code": 1, "output": at("output")}],
        criteria=[criterion | {"tests": tests, "samples": [sample], "reason": at("unasked")}],
        rubrics={document: {"paths": [at("path")], "dimensions": {dimension: sample}}},
        left_out=[{"path": at("left out"), "reason": NASTY}],
    )
    return places
