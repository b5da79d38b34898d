"""The scripted model: a Messages API that plays a script, with no key and at no cost."""

from __future__ import annotations

import asyncio
import json
import re
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import Any

from orchestrator.config.providers import Provider
from orchestrator.gateway.credential import Credential
from orchestrator.gateway.upstreams.base import (
    Caller,
    Request,
    Response,
    Upstream,
    chunks_of,
    error_body,
)
from orchestrator.gateway.upstreams.script import Rule, Script, Step, ToolCall, When

__all__ = ["ScriptedModel"]

_BYTES_PER_TOKEN = 4
_JSON = {"content-type": "application/json"}
_PLAN_FILE = re.compile(rb"(?<= )/[^\"`\\:]*?/\.claude/plans/[\w-]+\.md")


class ScriptedModel(Upstream):
    """Answers each request with the next reply of the first rule that matches it."""

    provider: Provider | None = None

    def __init__(self, script: Script) -> None:
        self.credential = Credential.dummy()
        self.host: str | None = None
        self._script = script
        self._positions: dict[tuple[str | None, str | None, int], tuple[int, int]] = {}
        """For each session, agent and rule: the last conversation length and reply index."""

    @classmethod
    def idle(cls) -> ScriptedModel:
        """Return an upstream for commands that call no model. It serves no judge."""
        return cls(Script(rules=[Rule(replies=[Step()])]))

    @asynccontextmanager
    async def send(self, request: Request) -> AsyncIterator[Response]:
        if "count_tokens" in request.path:
            count = {"input_tokens": len(request.body) // _BYTES_PER_TOKEN}
            yield Response(200, _JSON, chunks_of(json.dumps(count).encode()))
            return
        step = self._next_step(request)
        await asyncio.sleep(step.delay_seconds)
        if step.status:
            body = error_body("api_error", step.text or "scripted error")
            yield Response(step.status, _JSON, chunks_of(body))
        elif request.parsed.get("stream"):
            events = _events(_message(step, request))
            yield Response(200, {"content-type": "text/event-stream"}, chunks_of(*events))
        else:
            yield Response(200, _JSON, chunks_of(json.dumps(_message(step, request)).encode()))

    def serves(self, caller: Caller) -> bool:
        return any(_matches_caller(rule.when, caller) for rule in self._script.rules)

    async def close(self) -> None:
        self._positions.clear()

    def _next_step(self, request: Request) -> Step:
        headers = request.headers
        if headers.get("x-claude-code-request-class") in ("compaction", "auxiliary"):
            return Step(text="<summary>The work so far.</summary>")
        rules = self._script.rules
        number = next((n for n, rule in enumerate(rules) if _matches(rule.when, request)), None)
        if number is None:
            caller = ", ".join(f"{key}: {value}" for key, value in vars(request.caller).items())
            return Step(status=400, text=f"The script has no rule for {caller}.")
        rule = rules[number]
        key = (
            headers.get("x-claude-code-session-id"),
            headers.get("x-claude-code-agent-id"),
            number,
        )
        length = len(request.parsed.get("messages", ()))
        last_length, position = self._positions.get(key, (-1, -1))
        # A conversation that has not grown is a retry, and gets the same reply again.
        if length != last_length:
            position += 1
        if position >= len(rule.replies) and not rule.loop:
            return Step(text="Done.")
        step = rule.replies[position % len(rule.replies)]
        self._positions[key] = (-1 if step.status else length, position)
        return step


def _matches(when: When, request: Request) -> bool:
    return (
        _matches_caller(when, request.caller)
        and (when.prompt is None or bool(re.search(when.prompt, _last_prompt(request))))
        and (when.request is None or bool(re.search(when.request, request.body.decode())))
    )


def _matches_caller(when: When, caller: Caller) -> bool:
    # A workflow's name also stands for its cells in a matrix, such as `direct+haiku`.
    cell = f"{caller.workflow}+"
    if when.workflow is not None and not any(cell.startswith(f"{name}+") for name in when.workflow):
        return False
    wanted = (when.task, when.phase, when.run)
    actual = (caller.task, caller.phase, caller.repeat)
    return when.agent == caller.agent.partition(":")[0] and all(
        allowed is None or value in allowed for allowed, value in zip(wanted, actual, strict=True)
    )


def _last_prompt(request: Request) -> str:
    for message in reversed(request.parsed.get("messages", ())):
        content = message["content"]
        texts = [content] if isinstance(content, str) else [b.get("text", "") for b in content]
        texts = [text for text in texts if text and not text.startswith("<system-reminder>")]
        if message["role"] == "user" and texts:
            return "\n".join(texts)
    return ""


def _tool_calls(step: Step, request: Request) -> Iterator[ToolCall]:
    for path, content in step.write.items():
        if path == "{{plan_file}}" and (named := _PLAN_FILE.findall(request.body)):
            path = named[-1].decode()
        yield ToolCall(name="Write", input={"file_path": path, "content": content})
    if step.bash:
        yield ToolCall(name="Bash", input={"command": step.bash})
    yield from step.tools
    if step.answer is not None:
        yield ToolCall(name="StructuredOutput", input=step.answer)
    if step.score is not None:
        verdict = {"evidence": "None: scripted.", "reason": "Scripted.", "score": step.score}
        for tool in request.parsed.get("tools", ()):
            if tool["name"] == "StructuredOutput":
                verdicts = dict.fromkeys(tool["input_schema"]["properties"], verdict)
                yield ToolCall(name=tool["name"], input=verdicts)


def _message(step: Step, request: Request) -> dict[str, Any]:
    calls = [
        {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", **call.model_dump()}
        for call in _tool_calls(step, request)
    ]
    texts = [{"type": "text", "text": step.text or "Done."}] if step.text or not calls else []
    estimate = {
        "input_tokens": len(request.body) // _BYTES_PER_TOKEN,
        "output_tokens": len(json.dumps(texts + calls)) // _BYTES_PER_TOKEN,
    }
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": request.parsed["model"],
        "content": texts + calls,
        "stop_reason": "tool_use" if calls else "end_turn",
        "usage": step.usage.model_dump() if step.usage else estimate,
    }


def _events(message: dict[str, Any]) -> Iterator[bytes]:
    def event(kind: str, **fields: object) -> bytes:
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()

    usage = message["usage"]
    opening = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield event("message_start", message=message | opening)
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield event("content_block_start", index=index, content_block=empty)
        yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    delta = {"stop_reason": message["stop_reason"]}
    yield event("message_delta", delta=delta, usage={"output_tokens": usage["output_tokens"]})
    yield event("message_stop")
