"""Field types that many sections share: names, texts and regular expressions."""

from __future__ import annotations

import re
import unicodedata
from pathlib import PurePosixPath
from typing import Annotated, Any

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator, BeforeValidator

__all__ = [
    "Glob",
    "Globs",
    "Name",
    "Regex",
    "Text",
    "Texts",
    "as_list",
    "check_inside",
    "check_name",
    "slug",
]


def slug(text: str) -> str:
    """Turn any text into a valid name."""
    composed = unicodedata.normalize("NFC", text)
    return re.sub(r"[^\w.+-]+", "-", composed).strip("-.+")[:64] or "my-name"


def check_name(name: str) -> str:
    """Return a name that can be part of a file name anywhere. Spaces become hyphens."""
    name = "-".join(unicodedata.normalize("NFC", name).split())
    if not re.fullmatch(r"\w[\w.+-]{0,63}", name):
        raise ValueError(
            f"`{name[:80]}` becomes part of a file name, so it may hold up to 64 letters, digits"
            f" and `._+-`, and no slashes. Try `{slug(name)}`."
        )
    return name


def check_inside(path: str) -> str:
    """Return a path that cannot lead out of the workspace."""
    if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
        raise ValueError(f"`{path}` must be a path inside the workspace.")
    return path


def _check_text(text: str) -> str:
    if not text.strip():
        raise ValueError("this must not be empty.")
    if "\0" in text:
        raise ValueError("this must not hold a NUL character.")
    return text


def _check_regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"not a regular expression: {error}.") from error
    return pattern


def _read_glob(glob: str) -> str:
    """Return a pattern as `.gitignore` has it. `./x` is anchored, and a backslash is a slash."""
    glob = re.sub(r"^(!?)\./", r"\1/", glob.strip().replace("\\", "/"))
    try:
        GitIgnoreSpec.from_lines([glob])
    except ValueError as error:
        raise ValueError(f"`{glob}` is not a pattern as in .gitignore.") from error
    return glob


def as_list(value: Any) -> Any:
    """Accept one string in place of a list of strings."""
    return [value] if isinstance(value, str) else value


Name = Annotated[str, AfterValidator(check_name)]
Text = Annotated[str, AfterValidator(_check_text)]
Texts = Annotated[list[Text], BeforeValidator(as_list)]
Glob = Annotated[Text, AfterValidator(_read_glob)]
Globs = Annotated[list[Glob], BeforeValidator(as_list)]
Regex = Annotated[str, AfterValidator(_check_regex)]
