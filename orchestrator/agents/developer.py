"""The Developer plays the user: it answers the Worker's questions, plans and tool requests.

An answer comes from `developer.answers` if one matches, else from a model, else from fixed rules.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any, TypeVar

import tenacity
from structlog import get_logger

from orchestrator.agents import rules
from orchestrator.agents.claude import Agent, RejectedError
from orchestrator.agents.persona import Answer, InvalidAnswerError, Persona, TurnAssessment
from orchestrator.config.benchmark import Task
from orchestrator.config.schema import DeveloperSettings
from orchestrator.errors import BenchError, ConfigError, CredentialError
from orchestrator.gateway.faults import Fault
from orchestrator.store.lines import append_line
from orchestrator.store.timeline import Decision, clip
from orchestrator.templates import prompt
from sandbox import contract as c

__all__ = ["Developer"]

MAX_LOGGED_CHARACTERS = 20_000
ANSWER_ATTEMPTS = 2

_DONE = "The phase is done."
_Result = TypeVar("_Result")

log = get_logger(__name__)


class Developer:
    """Answers every message of one run's Worker, and logs each decision to a file."""

    def __init__(self, settings: DeveloperSettings, task: Task, agent: Agent, log: Path) -> None:
        self.notes: dict[str, str] = {}
        """Notes for the run's report, at most one of each kind."""
        self.fault: Fault | None = None
        """Set if the rules stood in for the model, which alone knows the brief."""
        self._outage: Fault | None = None
        """Why the latest request to the model failed, if the task has a brief."""
        self._settings = settings
        self._agent = replace(agent, task_env=task.sandbox.env)
        self._persona = Persona(task)
        self._has_brief = bool(task.brief)
        self._decisions_file = log
        self._phase = ""
        self._replies = 0

    def start_phase(self, phase: str, *, last: bool) -> None:
        """Note the start of a phase."""
        self._phase, self._persona.last_phase, self._persona.instruction = phase, last, ""

    def record_prompt(self, text: str) -> None:
        """Note a prompt that the Worker was sent. The first in a phase is its instruction."""
        self._persona.instruction = self._persona.instruction or text

    async def answer(self, message: c.Message) -> c.Message:
        match message:
            case c.PlanReview():
                return await self._review(message.plan)
            case c.ToolRequest():  # Occasional refusals by a model would only add noise.
                self._record("tool", f"{message.name} {message.summary}", "approved", "rules")
                return c.Approval(approved=True)
            case c.Questions():
                return c.Answers(answers=await self._answer_questions(message.questions))
            case c.TurnEnded():
                return c.Reply(text=await self._reply(message))
        raise ValueError(f"the Developer does not answer `{message.kind}`")

    async def _answer_questions(self, questions: list[c.Question]) -> dict[str, str]:
        answers = {each.text: self._configured(each.text) or "" for each in questions}
        from_model = await self._model_answers([q for q in questions if not answers[q.text]])
        for question in questions:
            text = question.text
            if answers[text]:
                self._record("question", text, answers[text], "answers")
            elif given := from_model.get(text):
                answers[text] = given.answer
                self._record("question", text, given.answer, "model", given.assumption)
            else:
                self._report_outage()
                answers[text] = rules.choose(question)
                assumption = f"The recommended or first option will do: {answers[text]}"
                self._record("question", text, answers[text], "rules", assumption)
        return answers

    async def _model_answers(self, questions: list[c.Question]) -> dict[str, Answer]:
        if not questions:
            return {}
        answers = await self._ask_model(partial(self._persona.answer, questions=questions))
        return {q.text: answer for q, answer in zip(questions, answers or (), strict=False)}

    async def _review(self, plan: str) -> c.Approval:
        review = await self._ask_model(partial(self._persona.review, plan=plan))
        self._report_outage()
        if review and not review.approved and self._count_reply(plan):
            self._record("plan", plan, f"sent back: {review.feedback}", "model")
            return c.Approval(approved=False, feedback=review.feedback)
        self._record("plan", plan, "approved", "model" if review and review.approved else "rules")
        return c.Approval(approved=True)

    async def _reply(self, turn: c.TurnEnded) -> str | None:
        """Return the reply to the Worker's last message, or None to end the phase."""
        questions = rules.questions_in(turn.text)
        if questions and all(map(self._configured, questions)):
            return self._reply_to_each(turn.text, _left_to_the_worker(questions), "rules")
        assessment = await self._ask_model(partial(self._persona.assess_turn, message=turn.text))
        if assessment is None:
            return self._reply_by_rules(turn, questions)
        return self._reply_by_model(turn.text, assessment)

    def _reply_by_model(self, text: str, assessment: TurnAssessment) -> str | None:
        if assessment.state == "done":
            self._record("done", text, _DONE, "model")
            return None
        configured = self._configured(text)
        if configured and len(assessment.answers) < 2:
            return self._reply_with(text, configured, "answers")
        if assessment.state == "question":
            return self._reply_to_each(text, assessment.answers, "model")
        # Nothing was asked, so the reply is a fixed text that cannot reveal the brief.
        return self._reply_with(text, prompt(f"developer-{assessment.state}"), "model")

    def _reply_by_rules(self, turn: c.TurnEnded, questions: list[str]) -> str | None:
        text = turn.text
        # The rules cannot tell every request for the brief from a summary. So the model's failure
        # is harmless only if the Worker closes the last phase with edits.
        work_is_finished = turn.edited and self._persona.last_phase
        if not work_is_finished:
            self._report_outage()
        if any(map(self._configured, questions)):
            self._report_outage()
            return self._reply_to_each(text, _left_to_the_worker(questions), "rules")
        # After edits, a statement is taken as a summary and a question as an offer of more work.
        is_summary = turn.edited and not questions
        if not is_summary and (configured := self._configured(text)):
            return self._reply_with(text, configured, "answers")
        if questions and not turn.edited:
            return self._reply_with(text, prompt("decide"), "rules", "The Worker's choice will do.")
        self._record("done", text, _DONE, "rules")
        return None

    def _reply_to_each(self, message: str, answers: list[Answer], by: str) -> str | None:
        """Answer a message question by question. A configured answer replaces the one given."""
        if not self._count_reply(message):
            return None
        for each in answers:
            if configured := self._configured(each.question):
                each.answer, each.assumption = configured, None
            asked, source = each.question or message, "answers" if configured else by
            self._record("question", asked, each.answer, source, each.assumption)
        # The template keeps a reply from starting with a slash, which would run a command.
        return prompt("developer-answers", answers=answers)

    def _reply_with(
        self, asked: str, reply: str, by: str, assumption: str | None = None
    ) -> str | None:
        if not self._count_reply(asked):
            return None
        self._record("reply", asked, reply, by, assumption)
        return reply

    def _count_reply(self, asked: str) -> bool:
        """Count one more reply, and tell whether `developer.max_replies` allows it."""
        self._replies += 1
        if self._replies <= self._settings.max_replies:
            return True
        limit = f"`developer.max_replies` ({self._settings.max_replies})"
        self._record("max_replies", asked, f"No reply: {limit} was reached.", "rules")
        self.notes.setdefault("max_replies", f"The Developer reached {limit} in `{self._phase}`.")
        return False

    def _configured(self, text: str) -> str | None:
        return rules.configured_answer(self._settings, text)

    def _report_outage(self) -> None:
        """Note that the rules gave an answer that the failed model might not have given."""
        self.fault = self.fault or self._outage

    async def _ask_model(self, ask: Callable[[Agent], Awaitable[_Result]]) -> _Result | None:
        """Return the model's answer, or None if the rules must answer."""
        if self._settings.mode == "rules":
            return None
        agent = replace(self._agent, caller=replace(self._agent.caller, phase=self._phase))
        self._outage = None
        try:
            return await _ask_until_valid(ask, agent)
        except (BenchError, OSError) as error:
            self._record("fallback", str(error), "The rules answer instead.", "rules")
            if agent.gateway.upstream.serves(agent.caller):
                if self._has_brief:
                    self._outage = _outage(error)
                risk = (
                    ", which know no brief, so the score may be too low" if self._has_brief else ""
                )
                note = f"The Developer fell back on the rules{risk}. {error}"
                is_lasting = isinstance(error, ConfigError | CredentialError)
                if is_lasting and "fallback" not in self.notes:  # Every other run will meet it too.
                    log.warning("developer_not_served", message=note)
                self.notes.setdefault("fallback", note)
            return None

    def _record(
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
        append_line(self._decisions_file, decision)


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(InvalidAnswerError),
    stop=tenacity.stop_after_attempt(ANSWER_ATTEMPTS),
    reraise=True,
)
async def _ask_until_valid(ask: Callable[[Agent], Awaitable[_Result]], agent: Agent) -> _Result:
    """Ask again after an invalid answer, which is far cheaper than making the run again."""
    return await ask(agent)


def _outage(error: Exception) -> Fault:
    text = f"The Worker needed an answer, and only the Developer's model knows the brief. {error}"
    may_pass = not isinstance(error, ConfigError | CredentialError | RejectedError)
    return Fault(text, None if may_pass else HTTPStatus.BAD_REQUEST)


def _left_to_the_worker(questions: list[str]) -> list[Answer]:
    return [Answer(question=question, answer=prompt("decide")) for question in questions]
