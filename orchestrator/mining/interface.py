"""Finding the new names that a commit's tests need: no Worker could guess them.

This goes by the look of the code and knows no language well. In doubt it lists a name, since a
missing one makes a task unfair and a spare one gives little away.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from orchestrator.mining.changes import Change, SourceChange
from orchestrator.mining.source_code import (
    NAME,
    Definition,
    definitions,
    exports,
    strings,
    without_strings,
    words,
)

__all__ = ["NeededName", "needed_names"]

MIN_TEXT_LENGTH = 4

_CONSTRUCTORS = ("__init__", "constructor")
_ENTRY_FILES = ("__init__", "index", "mod", "lib")
_TYPED = (".go", ".rs")
"""In these languages, a test does not compile unless a function has the very types it expects."""
_LONG_FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]+")
_ERROR = re.compile(r"[A-Z]\w*(Error|Exception|Warning)")
_PLACEHOLDER = re.compile(r"\$?\{[^{}]*\}|%(?:\(\w+\))?[-+#\d.]*[a-zA-Z]|\\[nrt]")
_PATTERN_SYNTAX = re.compile(r"\.[*+]\??|\\[dswb][*+]?|^\^|\$$")
_REGEX_LITERAL = re.compile(r"[(,:]\s*/(?![/*])((?:\\.|[^/\\\n])+)/")
_PATCHED = re.compile(r"(?:patch|[sg]etattr|hasattr|spyOn|stub|mock\.method)[\w.]*\(([^()]*)")
_LOCAL = re.compile(
    rf"\b(?:let(?: mut)?|var|for|as)\s+({NAME})|^\s*(?:const\s+)?({NAME})\s+:?=\s(?!require)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class NeededName:
    text: str
    """What a fair prompt must contain."""
    description: str
    details: tuple[str, ...] = ()
    """What it must contain too, such as a function's parameters."""

    def is_in(self, prompt: str) -> bool:
        return all(_holds(prompt, text) for text in (self.text, *self.details))


@dataclass(frozen=True)
class _Tests:
    """The lines that a commit added to its tests, and the ways in which they use words."""

    text: str

    @cached_property
    def code(self) -> str:
        return without_strings(self.text)

    @cached_property
    def patched(self) -> set[str]:
        """The names that the tests give as strings, as in `patch("app.clock.now")`."""
        targets = (text for call in _PATCHED.findall(self.text) for text in strings(call)[:1])
        return {name for text in targets for name in re.findall(NAME, text)}

    @cached_property
    def names(self) -> set[str]:
        return words(self.text) | self.patched

    @cached_property
    def keywords(self) -> set[str]:
        return set(re.findall(rf"[(,{{]\s*({NAME})(?:=(?!=)|: )", self.code))

    @cached_property
    def members(self) -> set[str]:
        return set(re.findall(rf"(?:\.|::)({NAME})", self.code)) | self.patched

    @cached_property
    def borrowed(self) -> set[str]:
        """The names that the tests do not define themselves."""
        own = {name for names in _LOCAL.findall(self.code) for name in names}
        own |= {each.name for each in definitions(self.code) if "require" not in self.code}
        return (self.names - own) | self.keywords | self.members

    @cached_property
    def strings(self) -> list[str]:
        return strings(self.text)

    @cached_property
    def texts(self) -> list[str]:
        """The fixed parts of the tests' strings and regular expressions."""
        patterns = [*self.strings, *_REGEX_LITERAL.findall(self.text)]
        return [part for text in patterns for part in _parts(text, _PATTERN_SYNTAX)]


def needed_names(change: Change, is_known: Callable[[str], bool]) -> list[NeededName]:
    """Return the files, names, flags and messages that the solution adds and the tests use.

    Args:
        is_known: Tells whether a word occurs anywhere in the project's code at the start.
    """
    tests, found = _Tests(change.added_tests), list[NeededName]()
    for file in change.source:
        found += [*_new_file(file, tests), *_defined_names(file, tests)]
        found += [*_flags(file, tests), *_messages(file, tests)]
    for file in change.source:
        found += _exported_names(file, tests)
    # A name that is only used in one file may be defined in the next, which says more of it.
    for file in change.source:
        listed = {text for name in found for text in (name.text, *name.details)}
        found += [name for name in _other_names(file, tests, is_known) if name.text not in listed]
    return list(dict.fromkeys(found))


def _new_file(file: SourceChange, tests: _Tests) -> Iterator[NeededName]:
    path = PurePosixPath(file.path)
    module = path.parent.name if path.stem in _ENTRY_FILES else path.stem
    # The files of a Go package are all one to its tests, which must lie in the same folder.
    is_used = file.added_tests or _holds(tests.text, module) or path.suffix == ".go"
    if file.is_new and file.after and is_used:
        yield NeededName(file.path, f"the new file `{file.path}`")


def _defined_names(file: SourceChange, tests: _Tests) -> Iterator[NeededName]:
    """Yield the definitions that the tests use, if they are new or are now called another way."""
    before, seen = defaultdict(list), set()
    for each in definitions(file.before):
        before[each.owner, each.name].append(each)
    for each in definitions(file.after):
        is_constructor = each.name in _CONSTRUCTORS
        used = tests.members | tests.keywords if each.is_field else tests.names
        # Of several classes that have the name, the tests may know none.
        is_repeat = each.name in seen and each.owner not in tests.names
        if (each.owner if is_constructor else each.name) not in used or is_repeat:
            continue
        place = f"of `{each.owner}` in `{file.path}`" if each.owner else f"in `{file.path}`"
        description = f"`{each.name}{each.signature}` {place}"
        earlier = before.get((each.owner, each.name), [])
        old_parameters = [name for old in earlier for name in old.parameters]
        added = [name for name in each.parameters if name not in old_parameters]
        has_new_types = file.path.endswith(_TYPED) and _types(each) not in map(_types, earlier)
        if has_new_types or not (earlier or is_constructor):
            yield NeededName(each.name, description, _details(each, file, tests))
        elif added and (len(each.parameters) > len(old_parameters) or tests.keywords & {*added}):
            yield NeededName(added[0], description, tuple(added[1:]))
        else:
            continue
        seen.add(each.name)


def _details(definition: Definition, file: SourceChange, tests: _Tests) -> tuple[str, ...]:
    """Return what a caller must know besides the name: how to call it, and from where."""
    path = PurePosixPath(file.path)
    if path.suffix in _TYPED:
        details = [word for word in re.findall(NAME, definition.signature) if word != "self"]
    else:  # The order of `a` and `b` tells nothing.
        details = [name for name in definition.parameters if len(name) > 1]
        details = details if len(details) > 1 else []
    is_one_of_many = path.parent.name and path.stem not in _ENTRY_FILES and path.suffix != ".go"
    if is_one_of_many and not definition.owner:
        details += [path.stem] if file.added_tests or _holds(tests.text, path.stem) else []
    return tuple(details)


def _types(definition: Definition) -> list[str]:
    """Return a signature without its parameters' names, which no caller sees in Go or Rust."""
    parts = re.findall(r"\w+|[^\s,:]", definition.signature)
    return [part for part in parts if part not in (*definition.parameters, "mut")]


def _exported_names(file: SourceChange, tests: _Tests) -> Iterator[NeededName]:
    """Yield the names that a file did not offer before, unless their definition there is new."""
    added = exports(file.path, file.after) - exports(file.path, file.before)
    old, new = ({each.name for each in definitions(s)} for s in (file.before, file.after))
    for name in sorted((added & tests.borrowed) - (new - old)):
        yield NeededName(name, f"`{name}`, exported by `{file.path}`")


def _other_names(
    file: SourceChange, tests: _Tests, is_known: Callable[[str], bool]
) -> Iterator[NeededName]:
    """Yield the new parameters, errors and other words that code and tests share."""
    for name in sorted(_new_words(file) & tests.borrowed):
        if name in tests.keywords:
            yield NeededName(name, f"the parameter or field `{name}` in `{file.path}`")
        elif _ERROR.fullmatch(name):
            yield NeededName(name, f"the error or warning `{name}`")
        elif len(name) > 2 and not is_known(name):
            yield NeededName(name, f"the name `{name}` in `{file.path}`")


def _flags(file: SourceChange, tests: _Tests) -> Iterator[NeededName]:
    """Yield the new flags, also those that a library makes from a name such as `dry_run`."""
    used = {*_LONG_FLAG.findall(tests.text), *re.findall(r"[\"'](-[a-zA-Z])[\"']", tests.text)}
    new_words = _new_words(file)
    for flag in sorted(used):
        was, is_now = (_holds(source, flag) for source in (file.before, file.after))
        is_made = flag.startswith("--") and flag[2:].replace("-", "_") in new_words
        if not was and (is_now or is_made):
            yield NeededName(flag, f"the flag `{flag}`")


def _new_words(file: SourceChange) -> set[str]:
    return words(file.after) - words(file.before)


def _messages(file: SourceChange, tests: _Tests) -> Iterator[NeededName]:
    """Yield the texts that the tests expect or pass, and that the file did not have before."""
    before = strings(file.before)
    old = "\n".join(before).replace("\\", "")
    for text in dict.fromkeys(strings(file.after)):
        if text in before or _LONG_FLAG.fullmatch(text):
            continue
        parts = [part for part in _parts(text, _PLACEHOLDER) if not _holds(old, part)]
        if len(text) > 1 and text.isidentifier() and text in tests.strings:  # Such as a key.
            yield NeededName(text, f"the text `{text}`")
        elif quoted := [part for part in parts if _is_quoted(part, tests)]:
            whole = _PLACEHOLDER.sub("…", text).replace("\\", "").strip()
            shown = whole if "…" in whole and " " in whole else quoted[0]
            yield NeededName(quoted[0], f"the text `{shown}`", tuple(quoted[1:]))
        elif " " in text:
            excerpts = (each for each in tests.texts if each in text.replace("\\", ""))
            yield from (NeededName(e, f"the text `{e}`") for e in excerpts if e not in old)


def _is_quoted(text: str, tests: _Tests) -> bool:
    """Tell whether tests hold a text. A single word counts only inside one of their strings."""
    if " " in text:
        return text in tests.text.replace("\\", "")
    return any(_holds(each, text) for each in tests.texts)


def _parts(text: str, variable: re.Pattern[str]) -> list[str]:
    """Return the fixed parts of a format string, or of a test's regular expression."""
    parts = (piece.replace("\\", "").strip() for piece in variable.split(text))
    return [part for part in parts if len(part) >= MIN_TEXT_LENGTH and re.search(NAME, part)]


def _holds(whole: str, text: str) -> bool:
    """Tell whether a text occurs in another, however it is wrapped, and not in a longer word."""
    letter = r"[\w-]" if text.startswith("-") else r"\w"
    start = f"(?<!{letter})" if re.match(letter, text) else ""
    end = f"(?!{letter})" if re.match(letter, text[-1:]) else ""
    return bool(re.search(start + r"\s+".join(map(re.escape, text.split())) + end, whole))
