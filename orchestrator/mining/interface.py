"""Finding the new names that a commit's tests need: no Worker could guess them.

This goes by the look of the code and knows no language well. In doubt it lists a name, since a
missing one makes a task unfair and a spare one gives little away.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from orchestrator.mining.changes import Change, SourceChange

__all__ = ["NeededName", "needed_names"]

MIN_TEXT_LENGTH = 4

_CONSTRUCTORS = ("__init__", "constructor")
_NAME = r"[^\W\d]\w*"
_STRING = r""""(?:\\.|[^"\\\n])*"|(?<![&<])'(?:\\.|[^'\\\n])*'|`[^`\n]*`"""
_COMMENT = r'""".*?"""|/\*.*?\*/|//[^\n]*|#(?![\[!\w])[^\n]*'
_COMMENT_OR_STRING = re.compile(rf"({_COMMENT})|({_STRING})", re.DOTALL)
_FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]+")
_PLACEHOLDER = re.compile(r"\$?\{[^{}]*\}|%(?:\(\w+\))?[-+#\d.]*[a-zA-Z]|\\[nrt]")
_PATTERN_SYNTAX = re.compile(r"\.[*+]\??|\\[dswb][*+]?|^\^|\$$")
_DEFINITION = re.compile(
    rf"""
    \b(?:def|class|fn|struct|enum|trait|type|interface|function\*?|mod|sub|macro_rules!)\s+({_NAME})
    | \bfunc\s+(?:\([^)]*\)\s*)?({_NAME})
    | ^(?:(?:export|pub(?:\(\w+\))?)\s+)?(?:const|static|var|let)\s+({_NAME})
    | ^\s*pub\s+(?:const\s+|static\s+)?({_NAME})\s*:
    | \b(?:exports|prototype|self|this)\.({_NAME})\s*=(?!=)
    | ^(?:\w+\.)?({_NAME})\s*(?::[^=]+)?=(?!=)
    | ^\s+(?:(?:async|static|get|set)\s+)*(?!(?:if|for|while|switch|catch)\b)({_NAME})\s*\([^()]*\)
      \s*(?::[^{{]+)?\{{\s*$
    """,
    re.VERBOSE,
)
_LOCAL = re.compile(
    rf"\b(?:let(?: mut)?|var|for|as)\s+({_NAME})|^\s*(?:const\s+)?({_NAME})\s+:?=\s(?!require)",
    re.MULTILINE,
)
_OWNER = re.compile(rf"\s*(?:export\s+)?(?:class|impl(?:<.*?>)?(?:.* for)?)\s+({_NAME})")
_GO_RECEIVER = re.compile(rf"func\s+\(\w*\s*\*?({_NAME})")
_PARAMETER = re.compile(rf"[(,]\s*(?:\*+|mut )?({_NAME})")
_SIGNATURE = re.compile(
    r"(?:<[^()]*>|\[[^()]*\])?\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
    r"(?:<[^<>\n]*>|::|[^{\n:;=])*"
)


@dataclass(frozen=True)
class NeededName:
    text: str
    """What a fair prompt must contain."""
    description: str

    def is_in(self, prompt: str) -> bool:
        words = r"\s+".join(map(re.escape, self.text.split()))
        return bool(re.search(rf"(?<!\w){words}(?!\w)", prompt))


def needed_names(change: Change, is_known: Callable[[str], bool]) -> list[NeededName]:
    """Return the files, names, flags and messages that the solution adds and the tests use.

    Args:
        is_known: Tells whether a word occurs anywhere in the project's code at the start.
    """
    found: dict[str, NeededName] = {}
    for file in change.source:
        names = [
            *_new_file(file, change),
            *_defined_names(file, change),
            *_other_names(file, change, is_known),
            *_flags(file, change),
            *_messages(file, change),
        ]
        for name in names:
            found.setdefault(name.text, name)
    return list(found.values())


def _new_file(file: SourceChange, change: Change) -> Iterator[NeededName]:
    path = PurePosixPath(file.path)
    module = path.parent.name if path.stem in ("__init__", "index", "mod") else path.stem
    is_used = file.added_tests or re.search(rf"\b{re.escape(module)}\b", change.added_tests)
    # The files of a Go package are all one to its tests, which must lie in the same folder.
    if file.is_new and file.after and (is_used or path.suffix == ".go"):
        yield NeededName(file.path, f"the new file `{file.path}`")


def _defined_names(file: SourceChange, change: Change) -> Iterator[NeededName]:
    """Yield the definitions that the tests use, if they are new or have new parameters."""
    used = set(re.findall(_NAME, _without_strings(change.added_tests)))
    before = defaultdict(list)
    for owner, name, signature in _definitions(file.before):
        before[owner, name].append(signature)
    for owner, name, signature in _definitions(file.after):
        if (owner if name in _CONSTRUCTORS else name) not in used:
            continue
        place = f"of `{owner}` in `{file.path}`" if owner else f"in `{file.path}`"
        description = f"`{name}{signature}` {place}"
        earlier = _PARAMETER.findall(" ".join(before.get((owner, name), ())))
        parameters = _PARAMETER.findall(signature)
        if (owner, name) not in before and name not in _CONSTRUCTORS:
            yield NeededName(name, description)
        elif len(parameters) > len(earlier):
            added = (each for each in parameters if each not in (*earlier, "self"))
            yield from (NeededName(each, description) for each in added)


def _definitions(source: str) -> Iterator[tuple[str, str, str]]:
    """Yield the class, name and signature of each definition. Only the name is never empty."""
    code, owner, offset = _without_comments(source), "", 0
    for line in code.split("\n"):
        if line[:1].isalpha() and not line.startswith("where"):
            heading = _OWNER.match(line) or _GO_RECEIVER.match(line)
            owner = heading[1] if heading else ""
        if (found := _DEFINITION.search(line)) and found.lastindex:
            name = found[found.lastindex]
            signature = _SIGNATURE.match(code, offset + found.end(found.lastindex))
            text = " ".join(signature[0].split()) if signature else ""
            yield "" if owner == name else owner, name, text
        offset += len(line) + 1


def _other_names(
    file: SourceChange, change: Change, is_known: Callable[[str], bool]
) -> Iterator[NeededName]:
    """Yield the new parameters, fields, variants and other words that code and tests share."""
    tests = _without_strings(change.added_tests)
    own = {name for names in _LOCAL.findall(tests) for name in names}
    own |= {name for _, name, _ in _definitions(tests) if "require" not in tests}
    keywords = set(re.findall(rf"[(,{{]\s*({_NAME})(?:=(?!=)|: )", tests))
    members = set(re.findall(rf"(?:\.|::)({_NAME})", tests))
    used = (set(re.findall(_NAME, tests)) - own) | keywords | members
    old, new = (set(re.findall(_NAME, _without_strings(s))) for s in (file.before, file.after))
    for name in sorted((new - old) & used):
        if name in keywords:
            yield NeededName(name, f"the parameter or field `{name}` in `{file.path}`")
        elif len(name) > 2 and not is_known(name):
            yield NeededName(name, f"the name `{name}` in `{file.path}`")


def _flags(file: SourceChange, change: Change) -> Iterator[NeededName]:
    old, new, used = (set(_FLAG.findall(s)) for s in (file.before, file.after, change.added_tests))
    for flag in sorted((new - old) & used):
        yield NeededName(flag, f"the flag `{flag}`")


def _messages(file: SourceChange, change: Change) -> Iterator[NeededName]:
    """Yield the texts that the tests expect or pass, and that the file did not have before."""
    added = [text for text in _strings(file.after) if text not in file.before]
    tests = change.added_tests.replace("\\", "")
    in_tests = [
        part for text in _strings(change.added_tests) for part in _parts(text, pattern=True)
    ]
    for text in added:
        whole = [part for part in _parts(text) if _is_quoted(part, tests, in_tests)]
        excerpts = [part for part in in_tests if part in text.replace("\\", "") and " " in text]
        for part in whole or excerpts:
            if part not in file.before:
                yield NeededName(part, f"the text `{part}`")


def _is_quoted(text: str, tests: str, test_strings: list[str]) -> bool:
    """Tell whether tests hold a text. A single word counts only inside one of their strings."""
    if " " in text:
        return text in tests
    return any(re.search(rf"(?<!\w){re.escape(text)}(?!\w)", each) for each in test_strings)


def _parts(text: str, *, pattern: bool = False) -> list[str]:
    """Return the fixed parts of a format string, or of a test's regular expression."""
    pieces = (_PATTERN_SYNTAX if pattern else _PLACEHOLDER).split(text)
    parts = (piece.replace("\\", "").strip() for piece in pieces)
    return [part for part in parts if len(part) >= MIN_TEXT_LENGTH and re.search(_NAME, part)]


def _strings(code: str) -> list[str]:
    return [string[1:-1] for _, string in _COMMENT_OR_STRING.findall(code) if string]


def _without_comments(code: str) -> str:
    return _COMMENT_OR_STRING.sub(lambda match: match[2] or "", code)


def _without_strings(code: str) -> str:
    return _COMMENT_OR_STRING.sub(" ", code)
