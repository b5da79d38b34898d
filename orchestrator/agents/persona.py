"""The prompts that the Developer's model is sent, and the schemas of its answers."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from typing import Literal, TypeVar

from pydantic import Field, ValidationError

from orchestrator.agents.claude import Agent
from orchestrator.base_schema import BaseSchema
from orchestrator.config.benchmark import Task
from orchestrator.errors import ModelError
from orchestrator.store.timeline import Decision, clip
from orchestrator.templates import prompt
from sandbox import contract as c

__all__ = ["Answer", "InvalidAnswerError", "Persona", "Review", "TurnAssessment"]

MAX_TEXT_CHARACTERS = 60_000
MAX_REMEMBERED = 40

_Schema = TypeVar("_Schema", bound=BaseSchema)


class InvalidAnswerError(ModelError):
    """The Developer's model answered, but not in a form that can be used."""


# The model sees these schemas, so a new title or a docstring would change its prompt.
class Answer(BaseSchema):
    question: str = Field(default="", description="The question, in a few words.")
    answer: str = Field(min_length=1)
    assumption: str | None = Field(
        default=None, description="What you assumed, if neither the task nor your notes said."
    )


class _Answers(BaseSchema):
    answers: list[Answer] = Field(description="One for each question, in their order.")


class Review(BaseSchema):
    approved: bool
    feedback: str = Field(default="", description="What must change, if you do not approve.")


class TurnAssessment(BaseSchema, title="Reading"):
    state: Literal["question", "approval", "unfinished", "done"]
    answers: list[Answer] = Field(default=[], description="One for each open question.")


class Persona:
    """Asks the Developer's model. The model never learns a workflow's name, plugins or cost."""

    def __init__(self, task: Task) -> None:
        self.instruction = ""
        """The prompt that began the phase."""
        self.last_phase = True
        self._task = task
        self._history: list[Decision] = []

    def remember(self, decision: Decision) -> None:
        if decision.kind in ("question", "reply", "plan"):
            short = decision.model_copy(update={"asked": clip(decision.asked, 1000)})
            self._history = [*self._history[1 - MAX_REMEMBERED :], short]

    async def answer(self, agent: Agent, questions: Sequence[c.Question]) -> list[Answer]:
        given = await self._ask(agent, "questions", _Answers, self._task.brief, questions=questions)
        if len(given.answers) != len(questions):
            raise InvalidAnswerError(
                f"It gave {len(given.answers)} answers to {len(questions)} questions."
            )
        return given.answers

    async def review(self, agent: Agent, plan: str) -> Review:
        # A plan asks nothing, so the brief is withheld and cannot slip into the feedback.
        review = await self._ask(agent, "plan", Review, None, text=clip(plan, MAX_TEXT_CHARACTERS))
        if not (review.approved or review.feedback.strip()):
            raise InvalidAnswerError("It sent a plan back without saying why.")
        return review

    async def assess_turn(self, agent: Agent, message: str) -> TurnAssessment:
        text = clip(message, MAX_TEXT_CHARACTERS)
        assessment = await self._ask(agent, "turn", TurnAssessment, self._task.brief, text=text)
        if assessment.state == "question" and not assessment.answers:
            raise InvalidAnswerError("It saw a question and gave no answer.")
        return assessment

    async def _ask(
        self, agent: Agent, matter: str, schema: type[_Schema], brief: str | None, **values: object
    ) -> _Schema:
        text = prompt(
            "developer",
            matter=matter,
            task=self._task.prompt,
            brief=brief,
            instruction=clip(self.instruction, 2000),
            last_phase=self.last_phase,
            said=self._history,
            mark=secrets.token_hex(8),
            **values,
        )
        answer = await agent.ask(prompt("developer-system"), text, schema.model_json_schema())
        try:
            return schema.model_validate(answer)
        except ValidationError as error:
            raise InvalidAnswerError("Its model gave no valid answer.") from error
