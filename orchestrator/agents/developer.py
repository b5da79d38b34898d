"""The Developer: answers one run's Worker by the configured answers, its model or the rules."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from orchestrator.agents import rules
from orchestrator.agents.claude import Agent, BusyError
from orchestrator.agents.persona import Answer, Persona
from orchestrator.config.benchmark import Task
from orchestrator.config.schema import DeveloperSettings
from orchestrator.errors import BenchError, ConfigError
from orchestrator.gateway.faults import Fault
from orchestrator.store.lines import append_line
from orchestrator.store.timeline import Decision, clip
from orchestrator.templates import prompt
from sandbox import contract as c

__all__ = ["Developer"]

MAX_LOGGED_CHARACTERS = 20_000

_Result = TypeVar("_Result")


class Developer:
    """Never leaves the Worker waiting, and writes each decision to a file."""

    def __init__(self, settings: DeveloperSettings, task: Task, agent: Agent, log: Path) -> None:
        self.notes: dict[str, str] = {}
        """What the run's reader must know, by its kind."""
        self.fault: Fault | None = None
        """Set if the service's failure kept the brief from a Worker that asked."""
        self._outage: Fault | None = None
        self._settings = settings
        self._agent = agent
        self._persona = Persona(task)
        self._has_brief = bool(task.brief)
        self._log = log
        self._phase = ""
        self._replies = 0

    def begin(self, phase: str, *, last: bool) -> None:
        self._phase, self._persona.last_phase, self._persona.instruction = phase, last, ""

    def overhear(self, text: str) -> None:
        """Take a prompt that the Worker was sent."""
        self._persona.instruction = self._persona.instruction or text

    async def answer(self, message: c.Message) -> c.Message:
        match message:
            case c.PlanReview():
                return await self._review(message.plan)
            case c.ToolRequest():  # A model that refused now and then would only add noise.
                self._note("tool", f"{message.name} {message.summary}", "approved", "rules")
                return c.Approval(approved=True)
            case c.Questions():
                return c.Answers(answers=await self._choose(message.questions))
            case c.TurnEnded():
                return c.Reply(text=await self._reply(message))
        raise ValueError(f"the Developer does not answer `{message.kind}`")

    async def _choose(self, questions: list[c.Question]) -> dict[str, str]:
        answers = {q.text: rules.configured(self._settings, q.text) or "" for q in questions}
        left = [question for question in questions if not answers[question.text]]
        given = await self._think(partial(self._persona.answer, questions=left)) if left else None
        thoughts = {q.text: answer for q, answer in zip(left, given or (), strict=False)}
        for question in questions:
            text = question.text
            if answers[text]:
                self._note("question", text, answers[text], "answers")
            elif thought := thoughts.get(text):
                answers[text] = thought.answer
                self._note("question", text, thought.answer, "model", thought.assumption)
            else:
                self.fault = self.fault or self._outage
                answers[text] = rules.choose(question)
                assumption = f"The recommended or first option will do: {answers[text]}"
                self._note("question", text, answers[text], "rules", assumption)
        return answers

    async def _review(self, plan: str) -> c.Approval:
        review = await self._think(partial(self._persona.review, plan=plan))
        if review and not review.approved and self._may_reply(plan):
            self._note("plan", plan, f"sent back: {review.feedback}", "model")
            return c.Approval(approved=False, feedback=review.feedback)
        self._note("plan", plan, "approved", "model" if review and review.approved else "rules")
        return c.Approval(approved=True)

    async def _reply(self, turn: c.TurnEnded) -> str | None:
        """Return the reply to the Worker's last message, or None to end the phase."""
        text, asked = turn.text, rules.questions_in(turn.text)
        configured = rules.configured(self._settings, text)
        known = [
            Answer(question=q, answer=a)
            for q in asked
            if (a := rules.configured(self._settings, q))
        ]
        if known and len(known) == len(asked):
            return self._tell(text, known)
        reading = await self._think(partial(self._persona.read, message=text))
        if reading is None:
            # After edits, a statement is a summary and a question is an offer of more work.
            if known and len(asked) > 1:
                self.fault = self.fault or self._outage
                rest = [Answer(question=q, answer=prompt("decide")) for q in asked]
                return self._tell(text, rest, "rules")
            if configured and (asked or not turn.edited):
                return self._say(text, configured, "answers")
            if asked and not (turn.edited and self._persona.last_phase):
                self.fault = self.fault or self._outage
            if asked and not turn.edited:
                return self._say(text, prompt("decide"), "rules", "The Worker's choice will do.")
        elif reading.state != "done" and configured and len(reading.answers) < 2:
            return self._say(text, configured, "answers")
        elif reading.state == "question":
            return self._tell(text, reading.answers)
        elif reading.state != "done":  # In fixed words, since nothing was asked about the brief.
            return self._say(text, prompt(f"developer-{reading.state}"), "model")
        self._note("done", text, "The phase is done.", "model" if reading else "rules")
        return None

    def _tell(self, message: str, answers: list[Answer], by: str = "model") -> str | None:
        """Answer a message question by question. A configured answer replaces the one given."""
        if not self._may_reply(message):
            return None
        for each in answers:
            if own := rules.configured(self._settings, each.question):
                each.answer, each.assumption = own, None
            asked = each.question or message
            self._note("question", asked, each.answer, "answers" if own else by, each.assumption)
        # A reply that began with a slash would run the next phase's command.
        return prompt("developer-answers", answers=answers)

    def _say(self, asked: str, reply: str, by: str, assumption: str | None = None) -> str | None:
        if not self._may_reply(asked):
            return None
        self._note("reply", asked, reply, by, assumption)
        return reply

    def _may_reply(self, asked: str) -> bool:
        self._replies += 1
        if self._replies <= self._settings.max_replies:
            return True
        limit = f"`developer.max_replies` ({self._settings.max_replies})"
        self._note("max_replies", asked, f"No reply: {limit} was reached.", "rules")
        self.notes.setdefault("max_replies", f"The Developer reached {limit} in `{self._phase}`.")
        return False

    async def _think(self, ask: Callable[[Agent], Awaitable[_Result]]) -> _Result | None:
        """Return the model's answer, or None if the rules must answer."""
        if self._settings.mode == "rules":
            return None
        agent = replace(self._agent, caller=replace(self._agent.caller, phase=self._phase))
        self._outage = None
        try:
            return await ask(agent)
        except (BenchError, OSError) as error:
            if self._has_brief and isinstance(error, BusyError | ConfigError):
                text = f"The Worker asked, and only the Developer's model knows the brief. {error}"
                self._outage = Fault(text, None if isinstance(error, BusyError) else 404)
            self._note("fallback", str(error), "The rules answer instead.", "rules")
            if agent.gateway.upstream.serves(agent.caller):
                risk = ", which know no brief, so the score may be too low" * self._has_brief
                self.notes.setdefault(
                    "fallback", f"The Developer fell back on the rules{risk}. {error}"
                )
            return None

    def _note(
        self, kind: Any, asked: str, answer: str, by: Any, assumption: str | None = None
    ) -> None:
        decision = Decision(
            phase=self._phase,
            kind=kind,
            asked=clip(asked, MAX_LOGGED_CHARACTERS),
            answer=answer,
            by=by,
            assumption=assumption or None,
        )
        self._persona.remember(decision)
        append_line(self._log, decision)
