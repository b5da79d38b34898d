"""Finding the tests that stand inside a Rust source file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

__all__ = ["replace_rust_tests", "split_rust_tests"]

_TOKEN = re.compile(
    r"""
    (?P<comment> //[^\n]* | /\*.*?(?:\*/|\Z) )
    | \bb?r(?P<hashes>\#*)".*?(?:"(?P=hashes)|\Z)    # a raw string
    | "(?:\\.|[^"\\])*+"?                           # a string
    | '(?:\\.[^'\n]{0,8}|[^'\\])'                    # a character, but no lifetime
    | \w+ | \S
    """,
    re.VERBOSE | re.DOTALL,
)
_TEST_ATTRIBUTE = re.compile(r"#\[(cfg\((all\()?test[,)].*|(\w+::)*test(\(.*)?\])")


class _Item(NamedTuple):
    """A top-level item of a file or a module, with the comments and attributes before it."""

    start: int
    end: int
    is_test: bool


def replace_rust_tests(work: str, trusted: str) -> str:
    """Return the source of the work with the tests of the trusted file in place of its own."""
    trusted_modules = {name: trusted[start:end] for name, start, end in _modules(trusted)}
    for name, start, end in reversed(list(_modules(work))):
        inner = replace_rust_tests(work[start:end], trusted_modules.get(name, ""))
        work = work[:start] + inner + work[end:]
    source, own_tests = split_rust_tests(work)
    tests = split_rust_tests(trusted)[1]
    return work if own_tests == tests else "\n\n".join([source, *tests]) + "\n"


def split_rust_tests(text: str) -> tuple[str, list[str]]:
    """Return a file without its top-level `#[cfg(test)]` and `#[test]` items, and those items."""
    source, tests, position = "", [], 0
    for item in _items(text):
        if item.is_test:
            source += text[position : item.start]
            tests.append(text[item.start : item.end].strip())
            position = item.end
    return source + text[position:], tests


def _modules(text: str) -> Iterator[tuple[str, int, int]]:
    """Yield the name of each inline module that is no test, and where its body starts and ends."""
    for item in _items(text):
        words: list[str] = []
        for match in () if item.is_test else _TOKEN.finditer(text, item.start, item.end):
            if match[0] == "{":
                if words[-2:-1] == ["mod"]:
                    yield words[-1], match.end(), item.end - 1
                break
            words.append(match[0])


def _items(text: str) -> Iterator[_Item]:
    start, depth, is_test = 0, 0, False
    attribute = ""
    for match in _TOKEN.finditer(text):
        token = match[0]
        if match["comment"]:
            if depth == 0 and token.startswith(("//!", "/*!")):  # It describes the whole file.
                start = match.end()
            continue
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if attribute or (token == "#" and depth == 0):
            attribute += token[:200]
            if token == "]" and depth == 0:
                is_test |= bool(_TEST_ATTRIBUTE.fullmatch(attribute))
                start = match.end() if attribute.startswith("#!") else start
                attribute = ""
        elif depth == 0 and _ends_item(token, text[match.end() : match.end() + 80]):
            yield _Item(start, match.end(), is_test)
            start, is_test = match.end(), False


def _ends_item(token: str, following: str) -> bool:
    # In `use a::{b, c};` it is the semicolon that ends the item.
    return token == ";" or (token == "}" and not following.lstrip().startswith(";"))
