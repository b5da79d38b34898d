"""Rewrites a JavaScript regular expression as a Python one that matches the same texts."""

from __future__ import annotations

import re

__all__ = ["python_pattern"]

_TOKEN = re.compile(r"\\k<(?P<name>\w+)>|\\.|\[(?:\\.|[^\]\\])*\]|\(\?<(?![=!])|\$", re.DOTALL)
# JavaScript's words and digits are ASCII. Python's flag for that would also change `\s` and `i`.
_OUTSIDE_A_CLASS = {rf"\{letter}": rf"(?a:\{letter})" for letter in "bBdDwW"} | {
    "[^]": r"[\s\S]",
    "(?<": "(?P<",
}
_IN_A_CLASS = {r"\w": "A-Z_a-z0-9", r"\d": "0-9"}


def python_pattern(pattern: str, flags: str = "") -> str:
    """Return the pattern with its flags inline, or raise `ValueError` for an unknown flag."""
    if unknown := set(flags) - set("imsgu"):
        raise ValueError(f"bench does not support the flag `{min(unknown)}`.")

    def rewrite(token: re.Match[str]) -> str:
        text = token[0]
        if name := token["name"]:
            return f"(?P={name})"
        if text == "$":  # Python's would also match before a last line break.
            return text if "m" in flags else r"\Z"
        if text in _OUTSIDE_A_CLASS or not text.startswith("["):
            return _OUTSIDE_A_CLASS.get(text, text)
        if r"\W" in text or r"\D" in text:
            return f"(?a:{text})"
        return re.sub(r"\\.", lambda escape: _IN_A_CLASS.get(escape[0], escape[0]), text)

    inline = "".join(flag for flag in "ims" if flag in flags)
    return (f"(?{inline})" if inline else "") + _TOKEN.sub(rewrite, pattern)
