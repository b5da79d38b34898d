"""The Developer by rules: approves plans and tools, and takes the recommended option."""

from __future__ import annotations

import json
import re
from datetime import UTC, datetime
from pathlib import Path

from orchestrator.config.schema import DeveloperSettings
from orchestrator.templates import prompt
from sandbox import contract as c

__all__ = ["RulesDeveloper"]


class RulesDeveloper:
    """Answers one run's Worker, and writes each decision to a file."""

    def __init__(self, settings: DeveloperSettings, log: Path) -> None:
        self.phase = ""
        self._settings = settings
        self._log = log
        self._replies = 0

    def answer(self, message: c.Message) -> c.Message:
        match message:
            case c.PlanReview():
                self._note("plan", message.plan, "approved")
                return c.Approval(approved=True)
            case c.ToolRequest():
                self._note("tool", f"{message.name} {message.summary}", "approved")
                return c.Approval(approved=True)
            case c.Questions():
                return c.Answers(answers={q.text: self._choose(q) for q in message.questions})
            case c.TurnEnded():
                return c.Reply(text=self._reply(message))
        raise ValueError(f"the Developer does not answer `{message.kind}`")

    def _choose(self, question: c.Question) -> str:
        options = question.options
        recommended = [o for o in options if _recommends(o.label)]
        recommended += [o for o in options if _recommends(o.description)]
        labels = [option.label for option in recommended + options]
        answer = self._configured(question.text) or (labels[0] if labels else prompt("decide"))
        self._note("question", question.text, answer)
        return answer

    def _reply(self, turn: c.TurnEnded) -> str | None:
        asks = re.search(r"\?[*_)]*(\s|$)", turn.text)
        # After edits, a statement is a summary and a question is an offer of more work.
        reply = self._configured(turn.text) if asks or not turn.edited else None
        if reply is None and asks and not turn.edited:
            reply = prompt("decide")
        if reply is None:
            return None
        if self._replies >= self._settings.max_replies:
            self._note("max_replies", turn.text, None)
            return None
        self._replies += 1
        self._note("reply", turn.text, reply)
        return reply

    def _configured(self, text: str) -> str | None:
        answers = self._settings.answers
        return next((a.reply for a in answers if re.search(a.match, text, re.IGNORECASE)), None)

    def _note(self, kind: str, asked: str, answer: str | None) -> None:
        entry = {"time": datetime.now(UTC).isoformat(), "phase": self.phase, "kind": kind}
        with self._log.open("a", encoding="utf-8") as file:
            file.write(json.dumps(entry | {"asked": asked, "answer": answer}) + "\n")


def _recommends(text: str) -> bool:
    return bool(re.search(r"(?<!not )\brecommended\b", text, re.IGNORECASE))
