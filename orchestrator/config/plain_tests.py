"""Tells whether the source of hidden tests settles which tests there are, and that none is skipped.

Such tests need no measuring. Whatever is not known to be plain counts as not plain, which costs
only one cached run of pytest.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

__all__ = ["are_plain"]

_SETTINGS_SUFFIXES = (".cfg", ".ini", ".toml")
# In `ast.dump`, a name is preceded by the field that holds it. Strings and comments are not.
_MAY_SKIP_OR_ADD_TESTS = re.compile(
    r"\b(id|attr|name|arg)='(?!test_)("
    r"skip|skipif|skipunless|skiptest|importorskip|xfail|expectedfailure"
    r"|params|pytest_\w+|pytestmark|__test__|collect_ignore\w*|globals|locals|vars"
    r")'",
    re.IGNORECASE,
)


def are_plain(files: Mapping[PurePosixPath, Path]) -> bool:
    """Tell whether the files of a tests' folder, with its helpers, hold only plain tests."""
    if any(name.suffix in _SETTINGS_SUFFIXES for name in files):
        return False
    try:
        modules = [ast.parse(f.read_bytes()) for name, f in files.items() if name.suffix == ".py"]
    except (SyntaxError, ValueError):
        return False
    return all(
        not _MAY_SKIP_OR_ADD_TESTS.search(ast.dump(module)) and all(map(_is_plain, module.body))
        for module in modules
    )


def _is_plain(statement: ast.stmt) -> bool:
    """Tell whether a statement of a module or a class makes just the tests that it shows."""
    match statement:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
            return not name.startswith("test") or all(map(_is_plain_mark, statement.decorator_list))
        case ast.ClassDef(bases=bases):
            inherits = any(not ast.unparse(base).endswith("TestCase") for base in bases)
            marks_are_plain = all(map(_is_plain_mark, statement.decorator_list))
            return not inherits and marks_are_plain and all(map(_is_plain, statement.body))
        case ast.For() | ast.While():
            return False
    return not any(map(_may_define_a_test, ast.walk(statement)))


def _is_plain_mark(decorator: ast.expr) -> bool:
    match decorator:
        case ast.Call(ast.Attribute(attr="parametrize"), [_, ast.List(cases) | ast.Tuple(cases)]):
            return bool(cases) and not any(isinstance(case, ast.Starred) for case in cases)
    name = ast.unparse(decorator).partition("(")[0]
    return name.startswith("pytest.mark.") and not name.endswith("parametrize")


def _may_define_a_test(node: ast.AST) -> bool:
    match node:
        case ast.Name(name, ast.Store()) | ast.FunctionDef(name) | ast.ClassDef(name):
            return name.startswith(("test", "Test"))
        case ast.alias(name) if name != "TestCase":
            return name.startswith(("test", "Test", "*"))
    return False
