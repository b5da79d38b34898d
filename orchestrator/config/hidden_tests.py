"""Counting hidden tests from their source.

They import code that does not exist yet, so pytest cannot collect them beforehand. When a file
cannot be collected afterwards either, this count says how many tests failed with it.
"""

from __future__ import annotations

import ast
import math
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from orchestrator.bundles import collect

__all__ = ["HiddenTests", "read_hidden_tests", "stand_in"]


@dataclass(frozen=True)
class HiddenTests:
    path: Path
    cases_by_file: dict[str, int]
    """How many tests each file's source defines, by its path below the tests' folder."""


def read_hidden_tests(path: Path) -> HiddenTests:
    """Read a pytest file or folder.

    Raises:
        ValueError: If a file does not parse, or there is no test.
    """
    files = collect(path, PurePosixPath(path.name if path.is_file() else ""))
    cases_by_file = {}
    for name, file in files.items():
        is_test_file = path.is_file() or name.match("test_*.py") or name.match("*_test.py")
        if name.suffix == ".py" and (is_test_file or name.name == "conftest.py"):
            try:
                module = ast.parse(file.read_bytes())
            except SyntaxError as error:
                raise ValueError(f"{file}:{error.lineno} does not parse: {error.msg}.") from error
            if is_test_file:
                cases_by_file[str(name)] = _count(module.body, _constants(module))
    if not any(cases_by_file.values()):
        raise ValueError(f"{path} holds no test: no `test_*` function in a `test_*.py` file.")
    return HiddenTests(path, cases_by_file)


def stand_in(tests: HiddenTests, task: str) -> Path | None:
    """Return a module beside the tests that the task asks for: a solution, left there."""
    for module in tests.path.glob("*.py"):
        is_helper = module.name not in (*tests.cases_by_file, "conftest.py", "__init__.py")
        if is_helper and re.search(rf"(?<![\w/]){re.escape(module.name)}\b", task):
            return module
    return None


def _constants(module: ast.Module) -> dict[str, ast.expr]:
    return {
        ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target): node.value
        for node in module.body
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value
    }


def _count(body: list[ast.stmt], constants: dict[str, ast.expr]) -> int:
    cases = {}
    methods_by_class: dict[str, int] = {}
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            if node.name.startswith("test"):
                cases[node.name] = _variants(node.decorator_list, constants)
        elif isinstance(node, ast.ClassDef):
            inherited = sum(methods_by_class.get(ast.unparse(base), 0) for base in node.bases)
            methods = methods_by_class[node.name] = inherited + _count(node.body, constants)
            if node.bases or node.name.startswith("Test"):  # Any base may lead to `TestCase`.
                cases[node.name] = methods * _variants(node.decorator_list, constants)
    return sum(cases.values())


def _variants(decorators: list[ast.expr], constants: dict[str, ast.expr]) -> int:
    counts = []
    for call in decorators:
        name = ast.unparse(call.func if isinstance(call, ast.Call) else call)
        if name.endswith("fixture"):
            return 0
        if isinstance(call, ast.Call) and name.endswith("parametrize") and len(call.args) > 1:
            values = constants.get(ast.unparse(call.args[1]), call.args[1])
            counts.append(len(values.elts) if isinstance(values, ast.List | ast.Tuple) else 1)
    return math.prod(counts)
