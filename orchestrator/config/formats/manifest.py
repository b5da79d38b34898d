"""The manifest format: a list of test cases, each a description and the source of its tests."""

from __future__ import annotations

import ast
import keyword
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from orchestrator import folders
from orchestrator.bundles import digest
from orchestrator.config.document import Document, Keys
from orchestrator.config.fields import Name, Text, Texts, slug
from orchestrator.config.formats.base import Source
from orchestrator.config.formats.foreign import ForeignSection, validate_foreign
from orchestrator.config.reader import Reader
from orchestrator.templates import prompt

__all__ = ["ManifestFormat"]

_FIXTURE = "implementation"
_TEST_FILE = "test_hidden.py"
_CONFTEST = """\
import importlib

import pytest


@pytest.fixture(scope="session")
def implementation():
    return importlib.import_module({module!r})
"""


def _check_module(name: str) -> str:
    parts = name.strip().removesuffix(".py").replace("/", ".").split(".")
    if not all(part.isidentifier() and not keyword.iskeyword(part) for part in parts):
        raise ValueError(f"Python cannot import `{name}`. Write it like `bounded_stack`.")
    if parts[0] in (*sys.stdlib_module_names, "pytest", "conftest", Path(_TEST_FILE).stem):
        raise ValueError(f"the tests would get another `{parts[0]}` than the Worker's. Rename it.")
    return ".".join(parts)


class ManifestCase(ForeignSection):
    id: Name
    name: str = ""
    notes: Any = None
    tags: Texts = Field(default_factory=list)
    feature_description: Text
    module_name: Annotated[str, AfterValidator(_check_module)] = _FIXTURE
    function_signature: Texts = Field(default_factory=list)
    expected_functions: Texts = Field(default_factory=list)
    test_code: Text


class ManifestFile(ForeignSection):
    version: str = ""
    description: str = ""
    test_cases: list[ManifestCase] = Field(min_length=1)


class ManifestFormat:
    marker = "test_cases"
    schema = ManifestFile

    def matches(self, source: Source) -> bool:
        return source.has_key(self.marker)

    def read(self, source: Source) -> Document:
        """Make each test case a task, in a benchmark named after the file."""
        reader = source.reader
        tasks = []
        origins: dict[Keys, Keys] = {}
        for i, case in enumerate(validate_foreign(reader, ManifestFile).test_cases):
            code_keys = ("test_cases", i, "test_code")
            origins |= {("tasks", i): ("test_cases", i), ("tasks", i, "evaluation"): code_keys}
            tasks.append(_task(reader, code_keys, case))
        name = slug(source.path.stem)
        data = {"name": name, "tasks": tasks, "workflows": {"direct": {"type": "direct"}}}
        return reader.document.translated(data, origins)


def _task(reader: Reader, code_keys: Keys, case: ManifestCase) -> dict[str, Any]:
    try:
        names, files = _read_test_code(case)
    except ValueError as error:
        if reader.inputs:
            raise reader.error(code_keys, str(error)) from error
        names, files = [], {}
    try:
        folder = _write_to_cache(files) if reader.inputs else reader.document.path.name
    except OSError as error:
        problem = f"cannot write the tests to the cache: {error}. Set XDG_CACHE_HOME."
        raise reader.error(code_keys, problem) from error
    text = prompt(
        "manifest-task",
        title=case.name.strip(),
        description=case.feature_description.strip(),
        module=case.module_name,
        file=f"{case.module_name.replace('.', '/')}.py",
        signature="\n".join(case.function_signature),
        names=dict.fromkeys([*map(str.strip, case.expected_functions), *names]),
    )
    evaluation = {"criteria": [{"name": "functionality", "tests": str(folder)}]}
    return {"id": case.id, "prompt": text, "tags": case.tags, "evaluation": evaluation}


def _read_test_code(case: ManifestCase) -> tuple[list[str], dict[str, str]]:
    """Return the names that the tests take from the Worker's module, and the test files.

    The names go into the prompt in this order, so a change to them changes fingerprints.
    """
    module, source = case.module_name, case.test_code.replace("\r\n", "\n")
    nodes = _parse_tests(source)
    files, aliases = {_TEST_FILE: source}, _module_aliases(nodes, module)
    if any(isinstance(node, ast.arg) and node.arg == _FIXTURE for node in nodes):
        files["conftest.py"] = _CONFTEST.format(module=module)
        aliases.add(_FIXTURE)
    imported = _imported_names(nodes, module)
    if not (aliases or imported or _named_in_a_string(nodes, case)):
        raise ValueError(
            f"it neither imports `{module}` nor takes the `{_FIXTURE}` fixture, so it would not"
            " test the Worker's code. Set `module_name` to the module that it imports."
        )
    return [name for name in imported if name != "*"] + _attributes_read(nodes, aliases), files


def _parse_tests(source: str) -> list[ast.AST]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError as error:
        raise ValueError(f"its line {error.lineno} does not parse: {error.msg}.") from error
    except (RecursionError, MemoryError) as error:
        raise ValueError("it is nested too deeply to parse.") from error
    functions = (node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    if not any(function.name.startswith("test") for function in functions):
        raise ValueError("it holds no `test_*` function.")
    return nodes


def _module_aliases(nodes: list[ast.AST], module: str) -> set[str]:
    """Return the names that imports bind the module itself to."""
    aliases = set()
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            aliases |= {a.asname or a.name for a in node.names if package + a.name == module}
    return aliases


def _imported_names(nodes: list[ast.AST], module: str) -> list[str]:
    imports = (node for node in nodes if isinstance(node, ast.ImportFrom))
    return [alias.name for node in imports if node.module == module for alias in node.names]


def _named_in_a_string(nodes: list[ast.AST], case: ManifestCase) -> bool:
    """Return whether a string holds the case's own `module_name`, as in `importorskip("ring")`."""
    if "module_name" not in case.model_fields_set:
        return False
    values = (node.value for node in nodes if isinstance(node, ast.Constant))
    return any(isinstance(value, str) and case.module_name in value for value in values)


def _attributes_read(nodes: list[ast.AST], aliases: set[str]) -> list[str]:
    names = []
    for node in nodes:
        match node:
            case ast.Attribute(ast.Name(owner), name, ast.Load()) if owner in aliases:
                names.append(name)
    return [name for name in names if not name.startswith("__")]


def _write_to_cache(files: dict[str, str]) -> Path:
    """Write files to a folder named after their contents, so that fingerprints stay the same."""
    cache = folders.cache("manifests")
    folder = cache / f"tests_{digest(files)}"
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        path, content = folder / name, text.encode()
        if not path.exists() or path.read_bytes() != content:
            # Replace the file in one step, since another bench may be reading it.
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                Path(scratch, name).write_bytes(content)
                Path(scratch, name).replace(path)
    return folder
