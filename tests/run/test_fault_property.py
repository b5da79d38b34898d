"""A fault of ours, at any step of a run, leaves the score as it was or leaves none."""

import itertools
import json
import random
import tempfile
from contextlib import suppress

import pytest

import claude_workflow_bench as bench
from orchestrator.agents.developer import Developer
from orchestrator.engines import archives
from orchestrator.engines.base import BoxExit
from orchestrator.errors import EngineError, StorageError
from orchestrator.gateway.activity import Activity
from orchestrator.gateway.faults import Fault
from orchestrator.gateway.ledger import Ledger
from orchestrator.gateway.limits import StopRequest
from orchestrator.gateway.meter import Meter
from orchestrator.run.termination import Observations, decide_termination
from orchestrator.store.results import Results
from sandbox.contract import Finished
from sandbox.link import Link, LinkError, PeerBugError
from tests.support import rule, tool

ERRORS = [EngineError, StorageError, OSError, LinkError, PeerBugError, KeyError]
ENDINGS = [
    {"finished": Finished(reason="completed")},
    {"finished": Finished(reason="crashed")},
    {"finished": Finished(reason="crashed"), "last_turn_refused": True},
    {"time_limit": "Out of time."},
    *({"halt": StopRequest(limit, "")} for limit in ("budget", "token_limit", "max_turns", "loop")),
]
# After these the work is stale, or is not what the Worker would have made.
HARMFUL = [
    *({"model_fault": Fault("", status)} for status in (None, 400, 429, 500, 529)),
    {"halt": StopRequest("infrastructure", "")},
    {"halt": StopRequest("cancelled", "")},
    {"gather_error": "TimeoutError()"},
    {"network_stalled": True},
]
OTHERS = [
    *({"error": kind("Injected.")} for kind in ERRORS),
    {"link_error": "end of stream"},
    {"link_alive": False},
    {"paused_seconds": 60},
    {"box_stalled": True},
    {"work_lost": True},
]


def test_no_mix_of_our_faults_turns_one_scored_ending_into_another():
    draw, kept = random.Random(1), 0
    for _ in range(5000):
        ending, faults = draw.choice(ENDINGS), draw.sample(HARMFUL + OTHERS, draw.randint(1, 3))
        facts = {"turns": 2, "tokens": 100, "box": BoxExit(False, "")} | ending
        clean = decide_termination(Observations(**facts))
        for fault in faults:
            facts |= fault
        # The session saves the termination once the work is sure to be scored.
        so_far = decide_termination(Observations(**facts | {"error": None, "gather_error": None}))
        saved = so_far if so_far.certainly_scored and draw.random() < 0.5 else None
        termination = decide_termination(Observations(**facts, saved=saved))
        if termination.scored:
            kept += 1
            assert termination.reason == clean.reason, facts
            assert not any(fault in HARMFUL for fault in faults), facts
    assert kept > 100


# Each step is a function and which of its calls fails. The calls of `Link.ask` are all that the
# host asks of the Worker's box and of the checking box.
STEPS = [
    *((Link, "ask", call) for call in range(1, 13)),
    *((Developer, "answer", call) for call in (1, 2)),
    *((Activity, "on_request", call) for call in (1, 3)),
    *((Meter, "feed", call) for call in (1, 15)),
    *((Ledger, "add", call) for call in (1, 3)),
    *((archives, "save", call) for call in (1, 2)),
    *((Results, "save", call) for call in (1, 2, 3)),
]
QUICK_CASES = 4


def cases():
    """Give each step a seeded error. A seeded few run in CI, and the rest are marked as slow."""
    yield pytest.param(Link, "ask", None, None, id="no fault")
    draw = random.Random(1)
    for number, (owner, name, call) in enumerate(draw.sample(STEPS, len(STEPS))):
        error = draw.choice(ERRORS)
        marks = [] if number < QUICK_CASES else [pytest.mark.slow]
        label = f"{owner.__name__.rpartition('.')[2]}.{name}-{call}-{error.__name__}"
        yield pytest.param(owner, name, call, error, marks=marks, id=label)


@pytest.mark.parametrize(("owner", "name", "call", "error"), list(cases()))
def test_an_error_at_any_step_leaves_the_score_or_none(
    project, monkeypatch, owner, name, call, error
):
    original, calls, struck = getattr(owner, name), itertools.count(1), []

    def failing(*args, **options):
        run_has_begun = any(project.results.glob("scripted/runs/direct-*"))
        if run_has_begun and next(calls) == call:
            struck.append(True)
            raise error("Injected.")
        return original(*args, **options)

    # The work earns 50 only if the question is answered, every step runs and all is gathered.
    answered = "grep -rqs 'Which[?].*SQLit[e]' ~/.claude/projects"
    checks = [{"name": file, "command": f"test -f {file}"} for file in ("made", "forgotten")]
    answers = [{"match": "Which", "reply": "SQLite"}]
    project.benchmark(
        evaluation={"criteria": checks}, developer={"mode": "rules", "answers": answers}
    )
    options = [{"label": label, "description": label} for label in "AB"]
    question = {"question": "Which?", "header": "Kind", "multiSelect": False, "options": options}
    work = {"bash": f"sleep 0.3; git worktree add -q ~/far; {answered} && touch ~/far/made"}
    project.run_args(rule(tool("AskUserQuestion", questions=[question]), work))
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr(tempfile, "tempdir", str(project.folder))
    monkeypatch.setattr(owner, name, failing)
    with suppress(Exception):  # Some faults stop the batch. What it stored is all that matters.
        bench.run(bench.load("bench.yaml"), runs=1, engine="local", model_script="script.yaml")
    baseline = project.results / "scripted/direct-v1.0.0.json"
    if not baseline.exists():  # Storing itself failed, so the run waits in its folder.
        bench.run(bench.load("bench.yaml"), resume=True, model_script="script.yaml")
    (run,) = json.loads(baseline.read_text())["runs"]
    assert bool(struck) == bool(error)
    assert run["score"] in ((50, None) if error else (50,))
    assert run["score"] is None or run["termination_reason"] == "completed"
