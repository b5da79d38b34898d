"""Parses a YAML or JSON file into nodes, within limits on size and nesting."""

from __future__ import annotations

import json
import re
from pathlib import Path

import yaml

from orchestrator.errors import ConfigError

__all__ = ["MAX_DEPTH", "MAX_FILE_BYTES", "MAX_VALUES", "compose", "read_text", "yaml_hint"]

MAX_FILE_BYTES = 4 << 20
MAX_VALUES = 200_000
MAX_CHARACTERS = 16 << 20
MAX_DEPTH = 40

_JSON_STRING = re.compile(r'("(?:[^"\\]++|\\.)*+")(?:(\s*+):)?')
_NOT_PLAIN_IN_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")
# Mistakes that a parser's own message does not name. They are looked for only after an error.
_MISTAKES = {
    r"(^ *|[:,-])\xa0": "a no-break space where a plain one belongs",
    r"^```": "a Markdown fence: remove it",
    r"^<{7} ": "a merge conflict: resolve it",
    r"(^|[:,\[{])\s*[\u201c\u2018]": "curly quotes: use straight ones",
}
_YAML_MISTAKES = {r"^ *\t": "a tab: indent with spaces, not tabs", **_MISTAKES}
_JSON_MISTAKES = {
    **_MISTAKES,
    r"^\s*(//|/\*|#)": "a comment, which JSON does not allow",
    r",\s*[\]}]": "a comma after the last item, which JSON does not allow",
}


def read_text(path: Path, content: bytes | None = None) -> str:
    """Return a file's text, or that of `content` in its place, with plain line ends."""
    try:
        if content is None:
            with path.open("rb") as file:
                content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ConfigError(f"{path}: the file is over {MAX_FILE_BYTES >> 20} MiB.")
        return re.sub(r"\r+\n?", "\n", content.decode(json.detect_encoding(content)))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(
            f"{path}:{line}: unreadable character. Save the file as UTF-8."
        ) from error


def compose(path: Path, text: str) -> yaml.Node:
    """Parse the text of a file, as JSON if its name says so."""
    is_json = path.suffix.lower() == ".json" and bool(text.strip())
    if is_json:
        text = _json_as_yaml(path, text)
    try:
        _check_limits(path, text)
        root: yaml.Node | None = yaml.compose(text, yaml.CSafeLoader)
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise ConfigError(f"{path}:{line}: a control character. Remove it.") from error
    except yaml.MarkedYAMLError as error:
        raise ConfigError(f"{path}:{_describe(error, text, is_json)}") from error
    if root is None:
        raise ConfigError(f"{path}: the file is empty.")
    return root


def yaml_hint(text: str, line: int) -> str:
    """Return a sentence on a common mistake in this line or the one before, if there is one."""
    return _hint(_YAML_MISTAKES, text, line - 1, line)


def _hint(mistakes: dict[str, str], text: str, first_line: int, last_line: int) -> str:
    first_line = max(1, first_line)
    rows = text.split("\n", last_line)[first_line - 1 : last_line]
    excerpt = "\n".join(row[:1000] for row in rows)
    for pattern, mistake in mistakes.items():
        if found := re.search(pattern, excerpt, re.MULTILINE):
            line = first_line + excerpt.count("\n", 0, found.start())
            return f"Line {line} has {mistake}."
    return ""


def _describe(error: yaml.MarkedYAMLError, text: str, is_json: bool) -> str:
    """Return the line of a parser's error, the problem and what to do about it."""
    mark = error.problem_mark or error.context_mark
    line = mark.line + 1 if mark else 1
    problem = ", ".join(filter(None, [error.context, error.problem]))
    if "nesting depth" in problem:  # The parser can meet its own limit while it looks ahead.
        return f"{line}: nested over {MAX_DEPTH} levels deep."
    if is_json:
        return f"{line}: unreadable JSON: {problem}."
    hint = yaml_hint(text, line)
    # With a no-break space after it, a key is read as text. The parser fails only at the next key.
    if not hint and (key := re.search(r"^ *[\w-]+:\xa0", text, re.MULTILINE)):
        hint = yaml_hint(text, text.count("\n", 0, key.start()) + 1)
    hint = hint or "Check the indentation, and quote a value that holds `: ` or starts with `{`."
    return f"{line}: not valid YAML: {problem}. {hint}"


def _json_as_yaml(path: Path, text: str) -> str:
    """Validate JSON, and rewrite it as YAML that means the same and keeps each value's line."""

    def rewrite_string(match: re.Match[str]) -> str:
        string, gap = match.groups()
        if "\\u" in string:  # YAML has no surrogate pairs.
            string = json.dumps(json.loads(string), ensure_ascii=False)
        string = _NOT_PLAIN_IN_YAML.sub(lambda each: f"\\u{ord(each[0]):04x}", string)
        return string if gap is None else f"{string}: {gap}"

    try:
        # Only the syntax matters here. With `len` for hooks, the values take up no memory.
        json.loads(text, object_pairs_hook=len, parse_int=len, parse_float=len)
    except RecursionError as error:
        raise ConfigError(f"{path}: nested over {MAX_DEPTH} levels deep.") from error
    except json.JSONDecodeError as error:
        problem = f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}."
        advice = _hint(_JSON_MISTAKES, text, error.lineno - 1, error.lineno + 1)
        raise ConfigError(f"{path}:{error.lineno}: {problem} {advice}".strip()) from error
    # With more strings than this, the file is refused before the rest is read.
    return _JSON_STRING.sub(rewrite_string, text, count=MAX_VALUES + 1).replace("\t", " ")


def _check_limits(path: Path, text: str) -> None:
    """Refuse a file that is too large or too deep, before its nodes take up memory."""
    values = characters = 0
    # For each open list or mapping: its anchor, and the two counts at its start.
    opened: list[tuple[str | None, int, int]] = []
    size_by_anchor: dict[str | None, tuple[int, int]] = {}
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.ScalarEvent):
            size_by_anchor[event.anchor] = (1, len(event.value))
            values, characters = values + 1, characters + len(event.value)
        elif isinstance(event, yaml.AliasEvent):
            more_values, more_characters = size_by_anchor.get(event.anchor, (1, 0))
            values, characters = values + more_values, characters + more_characters
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values, characters))
            values += 1
            # An alias inside the value that it refers to would expand for ever.
            size_by_anchor[event.anchor] = (MAX_VALUES, 0)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, characters_before = opened.pop()
            size_by_anchor[anchor] = (values - values_before, characters - characters_before)
        if (tag := getattr(event, "tag", None) or "").startswith("!"):
            # If the tag were dropped, `command: ! grep x` would turn into its opposite.
            problem = f"YAML takes `{tag[:40]}` for a tag, and bench has none. Quote the value"
        elif len(opened) > MAX_DEPTH:
            problem = f"nested over {MAX_DEPTH} levels deep"
        elif values > MAX_VALUES:
            problem = f"over {MAX_VALUES:,} keys and values, with aliases written out"
        elif characters > MAX_CHARACTERS:
            problem = f"over {MAX_CHARACTERS >> 20} MiB of text, with aliases written out"
        else:
            continue
        line = event.start_mark.line + 1 if event.start_mark else 1
        raise ConfigError(f"{path}:{line}: {problem}.")
