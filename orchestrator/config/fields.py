"""The kinds of value that recur in the files that users write."""

from __future__ import annotations

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

__all__ = ["Name", "Regex", "Text", "Texts", "as_list", "check_name"]


def check_name(name: str) -> str:
    """Require a name that can be part of a file name anywhere."""
    if not re.fullmatch(r"\w[\w.+-]{0,63}", name):
        example = re.sub(r"[^\w.+-]+", "-", name).strip("-.+")[:64] or "my-name"
        raise ValueError(
            f"`{name}` becomes part of a file name, so it may hold up to 64 letters, digits and"
            f" `._+-`, and no spaces or slashes. Try `{example}`."
        )
    return name


def _check_text(text: str) -> str:
    if not text.strip():
        raise ValueError("this must not be empty.")
    if "\0" in text:
        raise ValueError("this must not hold a NUL character.")
    return text


def _check_regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}.") from error
    return pattern


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Name = Annotated[str, AfterValidator(check_name)]
Text = Annotated[str, AfterValidator(_check_text)]
Texts = Annotated[list[Text], BeforeValidator(as_list)]
Regex = Annotated[str, AfterValidator(_check_regex)]
