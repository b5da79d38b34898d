"""From the bytes of a YAML or JSON file to its nodes, within limits on size and nesting."""

from __future__ import annotations

import json
import re
from pathlib import Path

import yaml

from orchestrator.errors import ConfigError

__all__ = ["MAX_DEPTH", "MAX_FILE_BYTES", "MAX_VALUES", "compose", "read_text", "slip"]

MAX_FILE_BYTES = 4 << 20
MAX_VALUES = 200_000
MAX_CHARACTERS = 16 << 20
MAX_DEPTH = 40

_JSON_STRING = re.compile(r'("(?:[^"\\]++|\\.)*+")(?:(\s*+):)?')
_NOT_PLAIN_IN_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")
_SLIPS = {
    r"^ *\t": "a tab: indent with spaces, not tabs",
    r"(^ *|[:,-])\xa0": "a no-break space where a plain one belongs",
    r"^```": "a Markdown fence: remove it",
    r"^<{7} ": "a merge conflict: resolve it",
    r"(^|[:,\[{])\s*[\u201c\u2018]": "curly quotes: use straight ones",
}
_JSON_SLIPS = {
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
    if in_json := path.suffix.lower() == ".json" and bool(text.strip()):
        text = _json_as_yaml(path, text)
    try:
        _measure(path, text)
        root: yaml.Node | None = yaml.compose(text, yaml.CSafeLoader)
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise ConfigError(f"{path}:{line}: a control character. Remove it.") from error
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line + 1 if mark else 1
        problem = ", ".join(filter(None, [error.context, error.problem]))
        if "nesting depth" in problem:  # The parser's own limit, met while it looks ahead.
            raise ConfigError(f"{path}:{line}: nested over {MAX_DEPTH} levels deep.") from error
        if in_json:
            raise ConfigError(f"{path}:{line}: unreadable JSON: {problem}.") from error
        usual = "Check the indentation, and quote a value that holds `: ` or starts with `{`."
        # Such a key is read as text, and the parser stumbles only at the next one.
        pasted = re.search(r"^ *[\w-]+:\xa0", text, re.MULTILINE)
        earlier = slip(text, text.count("\n", 0, pasted.start()) + 1) if pasted else ""
        advice = slip(text, line) or earlier or usual
        raise ConfigError(f"{path}:{line}: not valid YAML: {problem}. {advice}") from error
    if root is None:
        raise ConfigError(f"{path}: the file is empty.")
    return root


def slip(text: str, line: int, *, in_json: bool = False) -> str:
    """Name what pasting may have left on this line or, unnoticed, on the one before."""
    slips = dict(list(_SLIPS.items())[1:]) | _JSON_SLIPS if in_json else _SLIPS
    first = max(1, line - 1)
    rows = "\n".join(row[:1000] for row in text.split("\n", line + 1)[first - 1 : line + in_json])
    for pattern, advice in slips.items():
        if found := re.search(pattern, rows, re.MULTILINE):
            return f"Line {first + rows.count(chr(10), 0, found.start())} has {advice}."
    return ""


def _json_as_yaml(path: Path, text: str) -> str:
    """Check JSON, and respell what YAML would read otherwise. Every value keeps its line."""

    def respell(match: re.Match[str]) -> str:
        string, gap = match.groups()
        if "\\u" in string:  # YAML has no surrogate pairs.
            string = json.dumps(json.loads(string), ensure_ascii=False)
        string = _NOT_PLAIN_IN_YAML.sub(lambda each: f"\\u{ord(each[0]):04x}", string)
        return string if gap is None else f"{string}: {gap}"

    try:
        json.loads(text, object_pairs_hook=len, parse_int=len, parse_float=len)
    except RecursionError as error:
        raise ConfigError(f"{path}: nested over {MAX_DEPTH} levels deep.") from error
    except json.JSONDecodeError as error:
        problem = f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}."
        advice = slip(text, error.lineno, in_json=True)
        raise ConfigError(f"{path}:{error.lineno}: {problem} {advice}".strip()) from error
    # With more strings than this, the file is refused before the rest is read.
    return _JSON_STRING.sub(respell, text, count=MAX_VALUES + 1).replace("\t", " ")


def _measure(path: Path, text: str) -> None:
    """Refuse what is past a limit as soon as it is seen, before anything is built of it."""
    values = characters = 0
    opened: list[tuple[str | None, int, int]] = []
    sizes: dict[str | None, tuple[int, int]] = {}
    for event in yaml.parse(text, yaml.CSafeLoader):
        more = (0, 0)
        if isinstance(event, yaml.ScalarEvent):
            more = sizes[event.anchor] = (1, len(event.value))
        elif isinstance(event, yaml.AliasEvent):
            more = sizes.get(event.anchor, (1, 0))
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values, characters))
            # An alias to a value from inside it has no end.
            more, sizes[event.anchor] = (1, 0), (MAX_VALUES, 0)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, *before = opened.pop()
            sizes[anchor] = (values - before[0], characters - before[1])
        values, characters = values + more[0], characters + more[1]
        if (tag := getattr(event, "tag", None) or "").startswith("!"):
            # Dropped in silence, it would turn `command: ! grep x` into its opposite.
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
