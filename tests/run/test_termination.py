"""Every way in which a run can end, as a table."""

import asyncio
from datetime import UTC, datetime
from typing import get_args

import pytest

from orchestrator.engines.base import BoxExit, ExportTooLargeError
from orchestrator.errors import EngineError, StorageError
from orchestrator.gateway.faults import Fault
from orchestrator.gateway.limits import StopRequest
from orchestrator.run.termination import (
    KILLED,
    Observations,
    Termination,
    decide_termination,
    termination_of_discarded,
)
from orchestrator.store.records import Reason, Run
from sandbox.contract import Finished
from sandbox.link import PeerBugError

COMPLETED = {"finished": Finished(reason="completed")}
BYPASSED = {"finished": Finished(reason="completed", reached_model=True), "gateway_asked": False}
CRASHED = {"finished": Finished(reason="crashed", detail="exit 9")}
TIMED_OUT = {"time_limit": "The run reached its limit of 5 s."}
NO_REQUEST = {"turns": 0, "tokens": 0}
LINK_LOST = {"link_error": "end of stream"}
GATHER_FAILED = {"gather_error": "TimeoutError()"}
TOO_BIG = {"dropped_files": ("workspace/dump",)}
OUT_OF_MEMORY = {"box": BoxExit(out_of_memory=True, stderr="")}
SURVIVED_MEMORY = {"box": BoxExit(out_of_memory=True, stderr="", survived_oom=True)}
OVERLOADED = {"model_fault": Fault("answered 529", 529)}
NO_SUCH_MODEL = {"model_fault": Fault("answered 404", 404)}
SAVED = COMPLETED | {"saved": Termination("completed")}
ENGINE_AWAY = {"error": EngineError("The engine is away.")}
EXPORT_TOO_BIG = {"error": ExportTooLargeError("5 GiB", "work")}
REFUSED = {"refusals": 1, "last_turn_refused": True}
EMPTY_ACCOUNT = {"model_fault": Fault("answered 429", 429, empty_account=True)}
BUG = {"error": KeyError("phase")}
NETWORK_STALLED = {"network_stalled": True}
INTERRUPTED = {"error": asyncio.CancelledError()}


def halted(reason):
    return {"halt": StopRequest(reason, f"Halted: {reason}")}


def decide(facts):
    """Decide on a run that made paid requests and whose box stopped cleanly, but for `facts`."""
    usual = {"turns": 2, "tokens": 100, "memory_limit": "500m", "box": BoxExit(False, "")}
    return decide_termination(Observations(**usual | facts))


# Each case gives the facts, the reason, and what follows: the work is scored, the attempt is
# retried, the run's repeats are skipped, or none of these.
CASES = {
    "completed": (COMPLETED, "completed", "score"),
    "completed with no request": (COMPLETED | NO_REQUEST, "completed", "score"),
    "completed past the gateway": (BYPASSED | NO_REQUEST, "setup_error", "skip repeats"),
    "time limit": (TIMED_OUT, "timeout", "score"),
    "cost limit": (halted("budget"), "budget", "score"),
    "token limit": (halted("token_limit"), "token_limit", "score"),
    "turn limit": (halted("max_turns"), "max_turns", "score"),
    "loop": (halted("loop"), "loop", "score"),
    "a halt wins over the harness": (halted("budget") | COMPLETED, "budget", "score"),
    "the batch's cap": (halted("cancelled"), "cancelled", None),
    "crash": (CRASHED, "crashed", "score"),
    "crash before any turn": (CRASHED | NO_REQUEST, "setup_error", None),
    "failed set-up": ({"setup_problem": "exit 1"} | NO_REQUEST, "setup_error", None),
    "set-up error after spending": (halted("setup_error"), "setup_error", "skip repeats"),
    "too much output": (COMPLETED | TOO_BIG, "output_limit", "score"),
    "too much output, then a crash": (CRASHED | TOO_BIG, "output_limit", "score"),
    "too much output of a cancelled run": (halted("cancelled") | TOO_BIG, "cancelled", None),
    "ungathered work": (COMPLETED | GATHER_FAILED, "infrastructure", "retry"),
    "ungathered work of a cancelled run": (halted("cancelled") | GATHER_FAILED, "cancelled", None),
    "lost link": (LINK_LOST, "infrastructure", "retry"),
    "service overloaded": (CRASHED | OVERLOADED, "infrastructure", "retry"),
    "service fault behind a success": (COMPLETED | OVERLOADED, "infrastructure", "retry"),
    "service fault behind a timeout": (TIMED_OUT | OVERLOADED, "infrastructure", "retry"),
    "service fault and memory": (CRASHED | OVERLOADED | OUT_OF_MEMORY, "infrastructure", "retry"),
    "lasting fault, paid": (CRASHED | NO_SUCH_MODEL, "infrastructure", "skip repeats"),
    "lasting fault, free": (CRASHED | NO_SUCH_MODEL | NO_REQUEST, "infrastructure", None),
    "memory killed the Worker": (CRASHED | OUT_OF_MEMORY, "memory", "score"),
    "memory killed the harness": (LINK_LOST | OUT_OF_MEMORY, "memory", "score"),
    "memory killed the harness while it gathered": (
        COMPLETED | GATHER_FAILED | {"link_alive": False} | OUT_OF_MEMORY,
        "memory",
        "score",
    ),
    "slow gathering is not put down to memory": (
        COMPLETED | GATHER_FAILED | OUT_OF_MEMORY,
        "infrastructure",
        "retry",
    ),
    "memory took the work with it": (
        LINK_LOST | OUT_OF_MEMORY | {"work_dies_with_box": True},
        "infrastructure",
        "retry",
    ),
    "memory at the start": (LINK_LOST | OUT_OF_MEMORY | NO_REQUEST, "setup_error", None),
    "memory killed only a child": (COMPLETED | OUT_OF_MEMORY, "completed", "score"),
    "killed long after memory ran out": (LINK_LOST | SURVIVED_MEMORY, "infrastructure", "retry"),
    "engine failure": (ENGINE_AWAY, "infrastructure", "retry"),
    "export too large": (CRASHED | EXPORT_TOO_BIG, "infrastructure", "skip repeats"),
    "interrupt": (INTERRUPTED, "cancelled", None),
    "interrupt after the Worker finished": (SAVED | INTERRUPTED, "completed", "score"),
    "engine failure after the Worker finished": (SAVED | ENGINE_AWAY, "completed", "score"),
    "full disk after the Worker finished": (
        SAVED | {"error": StorageError("Full.")},
        "completed",
        "score",
    ),
    "finished work that is gone": (
        SAVED | ENGINE_AWAY | {"work_lost": True},
        "infrastructure",
        "retry",
    ),
    "refusal": (CRASHED | REFUSED, "refusal", "score"),
    "refusal that Claude Code calls a success": (COMPLETED | REFUSED, "refusal", "score"),
    "refusal of a subagent": (COMPLETED | {"refusals": 1}, "completed", "score"),
    "empty account": (CRASHED | EMPTY_ACCOUNT, "infrastructure", None),
    "bug on the host": (BUG, "infrastructure", "skip repeats"),
    "bug in the harness": ({"error": PeerBugError("KeyError")}, "infrastructure", "skip repeats"),
    "bug after the work was gathered": (SAVED | BUG, "completed", "score"),
    "bug while it was gathered": (SAVED | GATHER_FAILED | BUG, "infrastructure", "skip repeats"),
    "pause": (COMPLETED | {"paused_seconds": 60}, "completed", "score"),
    "pause during a download": (COMPLETED | NETWORK_STALLED, "infrastructure", "retry"),
    "pause during the set-up's download": (
        {"setup_problem": "exit 1"} | NO_REQUEST | NETWORK_STALLED,
        "infrastructure",
        "retry",
    ),
    "frozen box": (COMPLETED | {"box_stalled": True}, "completed", "score"),
    "time limit in a frozen box": (TIMED_OUT | {"box_stalled": True}, "infrastructure", "retry"),
    "nothing seen": ({}, "cancelled", None),
}


@pytest.mark.parametrize(("facts", "reason", "consequence"), CASES.values(), ids=CASES)
def test_termination(facts, reason, consequence):
    termination = decide(facts)
    assert termination.reason == reason
    assert termination.scored == (consequence == "score")
    assert termination.retryable == (consequence == "retry")
    assert termination.would_repeat == (consequence == "skip repeats")


def test_the_table_reaches_every_reason():
    assert {reason for _, reason, _ in CASES.values()} == set(get_args(Reason))


@pytest.mark.parametrize(
    ("facts", "detail"),
    [
        (CRASHED | NO_REQUEST, "exit 9"),
        (COMPLETED | TOO_BIG, "The run left over 4 GiB. Dropped: workspace/dump"),
        (LINK_LOST | {"box": BoxExit(False, "boom\n")}, "The harness failed: end of stream\nboom"),
        (CRASHED | {"box": BoxExit(False, "noise")}, "exit 9"),
        (CRASHED | OVERLOADED, "answered 529"),
        (INTERRUPTED, "The batch was stopped."),
    ],
)
def test_the_detail_names_the_cause(facts, detail):
    assert decide(facts).detail == detail


def test_memory_that_ran_out_is_noted_where_the_reason_does_not_say_all():
    (killed,) = decide(COMPLETED | OUT_OF_MEMORY).notes
    assert "`sandbox.memory` (500m)" in killed
    (uncollected,) = decide(LINK_LOST | OUT_OF_MEMORY).notes
    assert "could not be collected" in uncollected
    assert decide(CRASHED | OUT_OF_MEMORY).notes == ()


@pytest.mark.parametrize(
    ("facts", "outcome", "certainly_scored"),
    [
        (COMPLETED, "success", True),
        (TIMED_OUT, "partial", True),
        (CRASHED, "partial", False),
        (COMPLETED | OVERLOADED, "failure", False),
    ],
)
def test_what_is_known_before_the_box_has_stopped(facts, outcome, certainly_scored):
    termination = decide(facts | {"box": None})
    assert (termination.outcome, termination.certainly_scored) == (outcome, certainly_scored)


@pytest.mark.parametrize(
    ("reason", "listed_as"),
    [
        (None, KILLED),
        ("completed", KILLED),
        ("infrastructure", Termination("infrastructure", "Away.")),
    ],
)
def test_a_replaced_attempt_is_never_listed_under_a_scored_reason(reason, listed_as):
    run = Run(
        run_id="a",
        workflow_name="direct",
        timestamp=datetime.now(UTC),
        termination_reason=reason,
        detail="Away.",
    )
    assert termination_of_discarded(run) == listed_as
