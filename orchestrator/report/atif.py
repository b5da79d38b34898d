"""Exports a run in ATIF v1.8. The text comes from the transcript, the figures from the ledger."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from orchestrator.analysis.notes import SCRIPTED_NOTICE
from orchestrator.errors import StorageError
from orchestrator.gateway.ledger import Entry, read_entries
from orchestrator.report.transcript import Block, Line, Transcript, text_of
from orchestrator.store.records import Run
from orchestrator.store.results import as_storage_error
from orchestrator.store.run_folder import RunFolder

__all__ = ["trajectory"]

_MAX_DEPTH = 20
_RUN_FIELDS = {"workflow_name", "task", "score", "outcome", "termination_reason", "detail"}
_Json = dict[str, Any]


@dataclass
class _Thread:
    """The Worker's conversation, or a subagent's."""

    id: str
    depth: int = 0
    kind: str | None = None
    steps: list[_Json] = field(default_factory=list)
    replies: dict[str, _Json] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    children: list[_Thread] = field(default_factory=list)

    def add(self, line: Line, source: str, message: str) -> _Json:
        step = _without_none(
            step_id=len(self.steps) + 1,
            timestamp=line.timestamp and line.timestamp.isoformat(),
            source=source,
            message=message,
            extra=_without_none(phase=line.phase),
        )
        self.steps.append(step)
        return step

    def all_entries(self) -> list[Entry]:
        """Return the ledger entries of this thread and of all its subagents."""
        return [*self.entries, *(entry for child in self.children for entry in child.all_entries())]


@dataclass
class _Call:
    thread: _Thread
    step: _Json
    block: Block
    result: _Json | None = None

    def observation(self) -> _Json:
        """Return the call's result, which ATIF keeps on the step that made the call."""
        if self.result is None:
            self.result = {"source_call_id": self.block.id}
            self.step.setdefault("observation", {"results": []})["results"].append(self.result)
        return self.result


def trajectory(run: Run, folder: RunFolder, *, scripted: bool) -> tuple[_Json, list[str]]:
    """Return the trajectory, and notes on any lines that had to be left out."""
    transcript = Transcript(folder.transcript)
    with as_storage_error(folder.path):
        ledger = list(read_entries(folder.ledger))
        builder = _Builder(run.run_id, ledger)
        for line in transcript if folder.transcript.is_file() else ():
            builder.add_line(line)
    if not builder.root.steps:
        raise StorageError(
            f"{run.run_id} has no conversation in {folder.transcript}. Claude Code never started,"
            " the work was submitted by hand, or `bench prune` removed the file."
        )
    root = builder.dump(builder.root)
    in_steps = set(map(id, builder.root.all_entries()))
    outside_steps: Counter[str] = Counter()
    for entry in (entry for entry in ledger if id(entry) not in in_steps):
        outside_steps[entry.agent] += entry.known_tokens
    root["final_metrics"] = _totals(ledger, builder.root)
    if ledger:
        root["final_metrics"]["extra"]["tokens_outside_steps"] = dict(+outside_steps)
    root["extra"] = run.model_dump(include=_RUN_FIELDS) | {"scripted": scripted}
    notes = [SCRIPTED_NOTICE, *transcript.notes] if scripted else transcript.notes
    if notes:
        root["notes"] = " ".join(notes)
    return root, transcript.notes


class _Builder:
    """Builds the threads of a trajectory from the transcript's lines, in their order."""

    def __init__(self, run_id: str, ledger: Sequence[Entry]) -> None:
        self.root = _Thread(run_id)
        self._threads: dict[str | None, _Thread] = {None: self.root}
        self._calls: dict[str | None, _Call] = {}
        self._unmatched_entries = {entry.message_id: entry for entry in ledger if entry.message_id}
        self._version = "unknown"

    def add_line(self, line: Line) -> None:
        if line.type == "assistant" and line.blocks:
            self._add_reply(self._thread(line), line)
        elif line.type == "user" and line.blocks:
            self._add_input(self._thread(line), line)
        elif (line.type, line.subtype) == ("system", "init"):
            self._version = line.claude_code_version or self._version
        elif (line.type, line.subtype) == ("system", "compact_boundary"):
            self._thread(line).add(line, "system", "The conversation was compacted.")

    def dump(self, thread: _Thread) -> _Json:
        models = (step["model_name"] for step in thread.steps if "model_name" in step)
        return _without_none(
            schema_version="ATIF-v1.8",
            session_id=self.root.id,
            trajectory_id=thread.id,
            agent=_without_none(
                name="claude-code",
                version=self._version,
                model_name=next(models, None),
                extra=_without_none(subagent_type=thread.kind) or None,
            ),
            steps=thread.steps,
            final_metrics=_totals(thread.all_entries(), thread),
            subagent_trajectories=[self.dump(child) for child in thread.children] or None,
        )

    def _thread(self, line: Line) -> _Thread:
        call_id = line.parent_tool_use_id or None
        if call_id in self._threads:
            return self._threads[call_id]
        call = self._calls.get(call_id)
        call = call if call and call.thread.depth < _MAX_DEPTH else None
        parent = call.thread if call else self.root
        name = f"{self.root.id}/subagent-{len(self._threads)}"
        thread = self._threads[call_id] = _Thread(name, parent.depth + 1, line.subagent_type)
        parent.children.append(thread)
        if call:
            call.observation()["subagent_trajectory_ref"] = [{"trajectory_id": name}]
            prompt = call.block.input.get("prompt")
            # A background subagent's transcript lacks its prompt, so take it from the call.
            if line.type != "user" and isinstance(prompt, str):
                thread.add(line, "user", prompt)
        return thread

    def _reply_step(self, thread: _Thread, line: Line) -> _Json:
        """Return the step of a line's reply. Claude Code writes one line for each of its blocks."""
        reply_id = line.reply.id or ""
        if reply_id and reply_id in thread.replies:
            return thread.replies[reply_id]
        step = thread.replies[reply_id] = thread.add(line, "agent", "")
        step["llm_call_count"] = int(line.reply.model != "<synthetic>")
        if step["llm_call_count"]:
            step |= _without_none(model_name=line.reply.model)
            if entry := self._unmatched_entries.pop(reply_id, None):
                thread.entries.append(entry)
                step["metrics"] = _metrics([entry])
        return step

    def _add_reply(self, thread: _Thread, line: Line) -> None:
        step = self._reply_step(thread, line)
        for block in line.blocks:
            if block.type == "tool_use" and block.id and block.id not in self._calls:
                self._calls[block.id] = _Call(thread, step, block)
                call = {"tool_call_id": block.id, "function_name": block.name or ""}
                step.setdefault("tool_calls", []).append(call | {"arguments": block.input})
            elif block.thinking and step["llm_call_count"]:
                _append(step, "reasoning_content", block.thinking)
            elif block.text:
                _append(step, "message", block.text)

    def _add_input(self, thread: _Thread, line: Line) -> None:
        words = []
        for block in line.blocks:
            if block.type != "tool_result":
                words.append(f"[{block.type}]" if block.text is None else block.text)
                continue
            result = {}
            if call := self._calls.get(block.tool_use_id):
                result = call.observation()
            if not call or "content" in result:  # The line with this result's call is lost.
                result = {}
                thread.add(line, "system", "")["observation"] = {"results": [result]}
            result["content"] = text_of(block.content)
            if block.is_error:
                result["extra"] = {"is_error": True}
        if words:
            thread.add(line, "system" if line.synthetic else "user", "\n".join(words))


def _metrics(entries: Sequence[Entry]) -> _Json:
    usages, costs = [e.usage for e in entries if e.usage], [e.cost_usd for e in entries]
    if len(usages) < len(entries):
        return {"extra": {"exact": False}}
    return _without_none(
        prompt_tokens=sum(usage.total - usage.output for usage in usages),
        completion_tokens=sum(usage.output for usage in usages),
        cached_tokens=sum(usage.cache_read for usage in usages),
        cost_usd=None if None in costs else round(sum(filter(None, costs)), 8),
        extra={
            "cache_creation_input_tokens": sum(usage.cache_write for usage in usages),
            "exact": all(entry.exact for entry in entries),
        },
    )


def _totals(entries: Sequence[Entry], thread: _Thread) -> _Json:
    figures = _metrics(entries) if entries else {}
    totals = {name if name == "extra" else f"total_{name}": n for name, n in figures.items()}
    return totals | {"total_steps": len(thread.steps)}


def _append(step: _Json, key: str, text: str) -> None:
    step[key] = f"{step[key]}\n\n{text}" if step.get(key) else text


def _without_none(**fields: Any) -> _Json:
    return {name: value for name, value in fields.items() if value is not None}
