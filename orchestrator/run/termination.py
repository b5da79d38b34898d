"""How a run ended. This module alone decides the reason, and what follows from it. No I/O.

The session and the lifecycle only write down what they see, in `Observations`.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, cast

from orchestrator.engines.base import BoxExit, ExportTooLargeError
from orchestrator.errors import BenchError, describe
from orchestrator.gateway.faults import BYPASSED, Fault
from orchestrator.gateway.limits import StopRequest
from orchestrator.store.records import UNSCORED_REASONS, Reason, Run
from orchestrator.units import counted
from sandbox.contract import Finished
from sandbox.link import PeerBugError

__all__ = [
    "KILLED",
    "MAX_WORK_BYTES",
    "Observations",
    "Termination",
    "decide_termination",
    "is_bug",
    "termination_of_discarded",
]

MAX_WORK_BYTES = 4 << 30


@dataclass(frozen=True)
class Termination:
    """How one attempt at a run ended."""

    reason: Reason
    detail: str = ""
    retryable: bool = False
    """Whether the failure is ours, and another attempt may not meet it."""
    would_repeat: bool = False
    """Whether the attempt paid for an error that every repeat of the run would also pay for."""
    notes: tuple[str, ...] = ()

    @property
    def scored(self) -> bool:
        """Whether the workflow is responsible for this ending, so that its work gets a score."""
        return self.reason not in UNSCORED_REASONS

    @property
    def certainly_scored(self) -> bool:
        """Whether the work is scored whatever the engine says later about the box.

        A crash is not certain, since it may turn out to be a failure to start.
        """
        return self.scored and self.reason != "crashed"

    @property
    def outcome(self) -> Literal["success", "partial", "failure"]:
        if self.reason == "completed":
            return "success"
        return "partial" if self.scored else "failure"


KILLED = Termination("cancelled", "bench was killed.")
"""The termination of an attempt whose end nobody saw."""


@dataclass
class Observations:
    """The facts about one attempt, in the order in which they become known."""

    memory_limit: str = ""
    work_dies_with_box: bool = False
    """Whether the work lies where only a live harness can collect it."""

    # What ended the Worker.
    setup_problem: str | None = None
    halt: StopRequest | None = None
    """Why the gateway stopped serving the run."""
    finished: Finished | None = None
    """The harness's own report of the Worker's end."""
    time_limit: str | None = None
    """A sentence that names the time limit that was reached."""

    # What happened while its work was collected.
    gather_error: str | None = None
    dropped_files: tuple[str, ...] = ()
    """The files that were left out to bring the work under `MAX_WORK_BYTES`."""
    link_alive: bool = True
    link_error: str | None = None
    box: BoxExit | None = None
    """The engine's report on the stopped box."""

    # What the gateway saw.
    model_fault: Fault | None = None
    """A failure of the model service, or of the Developer, that no retry got past."""
    gateway_asked: bool = True
    turns: int = 0
    tokens: int | None = 0
    """None if tokens were spent and could not be counted."""
    refusals: int = 0
    """The number of requests that the service's safeguards refused."""
    last_turn_refused: bool = False

    # What stood still.
    paused_seconds: float = 0
    """How long bench was paused while the Worker ran."""
    network_stalled: bool = False
    """Whether a pause of bench held up a connection from the box to the network."""
    box_stalled: bool = False
    """Whether the box stood still while the run's clock went on, as under `docker pause`."""

    # What happened on the host.
    saved: Termination | None = None
    """The termination that was saved before the work was exported, if any."""
    error: BaseException | None = None
    """The exception that cut the attempt short."""
    work_lost: bool = False
    """Whether the work was still missing when the box was reopened after that exception."""


def decide_termination(seen: Observations) -> Termination:
    """Return how an attempt ended, going by all that has been observed so far."""
    if seen.error is not None:
        termination = _after_host_error(seen, seen.error)
    elif seen.model_fault:
        termination = Termination(
            "infrastructure", seen.model_fault.text, retryable=seen.model_fault.retryable
        )
    else:
        termination = _after_box_stopped(seen, _after_collection(seen, _worker_ending(seen)))
        termination = _with_notes(seen, _after_stalls(seen, termination))
    is_failure = termination.reason in ("setup_error", "infrastructure")
    # After a fault that stops the whole batch, the run's repeats are no worse than any other.
    stops_the_batch = seen.model_fault and seen.model_fault.stops_the_batch
    is_lasting = is_failure and not termination.retryable and not stops_the_batch
    has_paid = seen.tokens != 0 or _got_past_gateway(seen)
    return replace(termination, would_repeat=is_lasting and has_paid)


def is_bug(error: BaseException) -> bool:
    """Tell whether an error is a bug in bench, which another attempt would meet again."""
    is_foreseen = isinstance(error, BenchError | OSError) and not isinstance(error, PeerBugError)
    return isinstance(error, Exception) and not is_foreseen


def termination_of_discarded(run: Run) -> Termination:
    """Return the termination under which an attempt is listed once another one replaces it."""
    if run.termination_reason is None or run.worker_finished:
        return KILLED
    return Termination(run.termination_reason, run.detail or "")


def _got_past_gateway(seen: Observations) -> bool:
    return bool(seen.finished and seen.finished.reached_model) and not seen.gateway_asked


def _worker_ending(seen: Observations) -> Termination:
    if seen.setup_problem:
        return Termination("setup_error", seen.setup_problem)
    if seen.halt:
        # A halt for any other reason than a run's is raised as an error, and never comes here.
        return Termination(cast(Reason, seen.halt.reason), seen.halt.detail)
    if _got_past_gateway(seen):
        return Termination("setup_error", BYPASSED)
    if seen.finished and seen.last_turn_refused:
        return Termination("refusal", "The model service's safeguards refused the last request.")
    if seen.finished:
        return Termination(seen.finished.reason, seen.finished.detail)
    if seen.time_limit:
        return Termination("timeout", seen.time_limit)
    return KILLED


def _after_collection(seen: Observations, ending: Termination) -> Termination:
    """Overrule the Worker's ending if its work could not be collected whole."""
    if seen.link_error is not None:
        detail = f"The harness failed: {seen.link_error}"
        return Termination("infrastructure", detail, retryable=True)
    if ending.scored and seen.gather_error:
        # The files in reach may be a stale or half-made copy, which must not be scored.
        detail = f"The work could not be collected: {seen.gather_error}"
        return Termination("infrastructure", detail, retryable=True)
    if ending.scored and seen.dropped_files:
        dropped = ", ".join(seen.dropped_files)
        detail = f"The run left over {MAX_WORK_BYTES >> 30} GiB. Dropped: {dropped}"
        return Termination("output_limit", detail)
    return ending


def _after_box_stopped(seen: Observations, ending: Termination) -> Termination:
    """Use the engine's report to tell the workflow's failures from ours."""
    link_lost = seen.link_error is not None or not seen.link_alive
    harness_died = ending.reason == "infrastructure" and link_lost
    if seen.box and harness_died:
        ending = replace(ending, detail=f"{ending.detail}\n{seen.box.stderr}".strip())
    if seen.box and seen.box.out_of_memory:
        if harness_died and not seen.box.survived_oom:
            return _out_of_memory(seen, harness_died=True)
        if ending.reason in ("crashed", "setup_error"):
            return _out_of_memory(seen, harness_died=False)
        note = f"A process was killed for passing `sandbox.memory` ({seen.memory_limit})."
        return replace(ending, notes=(note,))
    if ending.reason == "crashed" and not seen.turns:
        return Termination("setup_error", ending.detail)
    return ending


def _out_of_memory(seen: Observations, *, harness_died: bool) -> Termination:
    if not seen.turns:
        return Termination("setup_error", "Memory ran out at the start. Raise `sandbox.memory`.")
    if harness_died and seen.work_dies_with_box:
        detail = (
            "Memory ran out, and the work in `sandbox.workdir` was lost with the box."
            " Raise `sandbox.memory`."
        )
        return Termination("infrastructure", detail, retryable=True)
    notes = ("Plans and any work outside /work could not be collected.",) if harness_died else ()
    return Termination("memory", "The container ran out of memory.", notes=notes)


def _after_stalls(seen: Observations, ending: Termination) -> Termination:
    """Overrule an ending that a standstill of ours may have caused."""
    if seen.network_stalled and (ending.scored or ending.reason == "setup_error"):
        detail = "bench was paused while the run used the network, so a download may have failed."
        return Termination("infrastructure", detail, retryable=True)
    if seen.box_stalled and ending.reason == "timeout":
        detail = "The box stood still for a while, and the run then reached a time limit."
        return Termination("infrastructure", detail, retryable=True)
    return ending


def _with_notes(seen: Observations, ending: Termination) -> Termination:
    """Add a note for each trouble that the run got past."""
    notes = list(ending.notes)
    if seen.paused_seconds:
        notes.append(
            f"bench was paused for {seen.paused_seconds:.0f} s, which the run's time leaves out."
            " A command that was running went on meanwhile, so that time may be too short."
        )
    if seen.box_stalled:
        notes.append("The box stood still for a while, so the run's time may be too long.")
    if seen.refusals and ending.reason != "refusal":
        requests = counted(seen.refusals, "request")
        notes.append(f"The model service's safeguards refused {requests}, and the run went on.")
    return replace(ending, notes=tuple(notes))


def _after_host_error(seen: Observations, error: BaseException) -> Termination:
    work_is_whole = not (seen.work_lost or seen.gather_error)
    if seen.saved and seen.saved.scored and work_is_whole:
        return seen.saved  # The work is paid for, and is here or can still be fetched.
    if not isinstance(error, Exception):
        return Termination("cancelled", describe(error))
    if is_bug(error):
        detail = (
            f"bench failed unexpectedly, with {error!r}. The batch's debug log in `runs/.logs` has"
            " the traceback, and the work so far is kept in the run's folder."
        )
        return Termination("infrastructure", detail)
    retryable = not isinstance(error, ExportTooLargeError)
    return Termination("infrastructure", describe(error), retryable=retryable)
