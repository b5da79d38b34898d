"""Lists the hidden tests by reading their source.

The tests import code that does not exist yet, so pytest cannot collect them before a run. If a
file cannot be collected after the run either, this list says which tests failed with it.
"""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from orchestrator.bundles import collect
from orchestrator.config.plain_tests import are_plain

__all__ = ["HiddenTests", "leftover_solution", "read_hidden_tests"]

# pytest plugins that a test needs without importing them, by the pattern that shows their use.
_PLUGINS = {
    rb"mark\.asyncio\b": "pytest_asyncio",
    rb"def test\w*\([^)]*\bmocker\b": "pytest_mock",
}


@dataclass(frozen=True)
class HiddenTests:
    path: Path
    expected: dict[str, dict[str, int]]
    """For each file, by its path below the tests' folder: each test and its number of cases."""
    imports: frozenset[str] = frozenset()
    """The top-level modules that the tests need, apart from those in their own folder."""
    are_plain: bool = True
    """Whether the source settles which cases there are, and shows that none is skipped."""

    @property
    def cases_by_file(self) -> dict[str, int]:
        return {file: sum(tests.values()) for file, tests in self.expected.items()}


def read_hidden_tests(path: Path) -> HiddenTests:
    """Read a pytest file or folder.

    Raises:
        ValueError: If a file does not parse, or there is no test.
    """
    files = collect(path, PurePosixPath(path.name if path.is_file() else ""))
    if path.is_file() and path.with_name("conftest.py").is_file():
        files[PurePosixPath("conftest.py")] = path.with_name("conftest.py")
    expected: dict[str, dict[str, int]] = {}
    imports: set[str] = set()
    for name, file in files.items():
        is_test_file = file == path or name.match("test_*.py") or name.match("*_test.py")
        if name.suffix != ".py" or not (is_test_file or name.name == "conftest.py"):
            continue
        source = file.read_bytes()
        module = _parse(file, source)
        imports |= _required_modules(module, source)
        if is_test_file:
            expected[str(name)] = _count_cases(module.body, _constants(module))
    if not any(expected.values()):
        raise ValueError(f"{path} holds no test: no `test_*` function in a `test_*.py` file.")
    own_modules = {part.removesuffix(".py") for name in files for part in name.parts}
    if (path / "__init__.py").exists():
        own_modules.add(path.name)
    return HiddenTests(path, expected, frozenset(imports - own_modules), are_plain(files))


def leftover_solution(tests: HiddenTests, task: str) -> Path | None:
    """Return a module beside the tests whose file name the task's prompt mentions.

    Such a module is most likely a solution that was left there. The tests would import it in
    place of the Worker's, and pass whatever the Worker did.
    """
    for module in tests.path.glob("*.py"):
        is_helper = module.name not in (*tests.expected, "conftest.py", "__init__.py")
        if is_helper and re.search(rf"(?<![\w/]){re.escape(module.name)}\b", task):
            return module
    return None


def _parse(file: Path, source: bytes) -> ast.Module:
    try:
        return ast.parse(source)
    except SyntaxError as error:
        raise ValueError(f"{file}:{error.lineno} does not parse: {error.msg}.") from error


def _required_modules(module: ast.Module, source: bytes) -> set[str]:
    plugins = {plugin for pattern, plugin in _PLUGINS.items() if re.search(pattern, source)}
    return plugins | {name.partition(".")[0] for name in _imports(module)}


def _constants(module: ast.Module) -> dict[str, ast.expr]:
    return {
        ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target): node.value
        for node in module.body
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value
    }


def _imports(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Import():
            yield from (alias.name for alias in node.names)
        case ast.ImportFrom(module=str(name), level=0):
            yield name
        case ast.Call(ast.Attribute(attr="importorskip"), [ast.Constant(str(name)), *_]):
            yield name  # Not optional, since a skipped test counts as failed.
        case ast.Try() | ast.If() | ast.With():
            pass  # The import may be optional, or meant to fail.
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _imports(child)


def _count_cases(body: list[ast.stmt], constants: dict[str, ast.expr]) -> dict[str, int]:
    """Return the tests in a module or a class, each with its number of cases."""
    cases = {}
    methods_by_class: dict[str, dict[str, int]] = {}
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            if node.name.startswith("test"):
                cases[node.name] = _count_parameters(node.decorator_list, constants)
        elif isinstance(node, ast.ClassDef):
            methods = methods_by_class[node.name] = {}
            for base in node.bases:
                methods |= methods_by_class.get(ast.unparse(base), {})
            methods |= _count_cases(node.body, constants)
            if node.bases or node.name.startswith("Test"):  # Any base may lead to `TestCase`.
                times = _count_parameters(node.decorator_list, constants)
                cases |= {f"{node.name}::{name}": n * times for name, n in methods.items()}
    return {name: n for name, n in cases.items() if n}


def _count_parameters(decorators: list[ast.expr], constants: dict[str, ast.expr]) -> int:
    """Return how many cases `parametrize` makes of a function or a class. A fixture has none."""
    counts = []
    for call in decorators:
        name = ast.unparse(call.func if isinstance(call, ast.Call) else call)
        if name.endswith("fixture"):
            return 0
        if isinstance(call, ast.Call) and name.endswith("parametrize") and len(call.args) > 1:
            values = constants.get(ast.unparse(call.args[1]), call.args[1])
            counts.append(len(values.elts) if isinstance(values, ast.List | ast.Tuple) else 1)
    return math.prod(counts)
