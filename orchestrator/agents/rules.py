"""The Developer's answers that need no model: configured answers and fixed rules."""

from __future__ import annotations

import re

from orchestrator.config.schema import DeveloperSettings
from orchestrator.templates import prompt
from sandbox import contract as c

__all__ = ["choose", "configured_answer", "questions_in"]


def configured_answer(settings: DeveloperSettings, text: str) -> str | None:
    """Return the reply of the first entry in `developer.answers` that matches the text."""
    matching = (each for each in settings.answers if re.search(each.match, text, re.IGNORECASE))
    return next((each.reply for each in matching), None)


def questions_in(text: str) -> list[str]:
    """Return the sentences that end in a question mark."""
    sentences = re.split(r"(?<=[.!?])\s+|(?<=\?)[*_)]+\s+|\n", text)
    return [each.strip() for each in sentences if each.rstrip("*_) \t\r").endswith("?")]


def choose(question: c.Question) -> str:
    """Return the recommended option, else the first."""
    options = question.options
    recommended = [option for option in options if _recommends(option.label)]
    recommended += [option for option in options if _recommends(option.description)]
    return next((option.label for option in recommended + options), prompt("decide"))


def _recommends(text: str) -> bool:
    return bool(re.search(r"(?<!not )\brecommended\b", text, re.IGNORECASE))
