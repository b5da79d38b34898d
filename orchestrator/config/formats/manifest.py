"""The manifest form: a list of test cases, each a description and the source of its tests."""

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
_TESTS = "test_hidden.py"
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
    if parts[0] in (*sys.stdlib_module_names, "pytest", "conftest", Path(_TESTS).stem):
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
        names, files = _analyse(case)
    except ValueError as error:
        if reader.inputs:
            raise reader.error(code_keys, str(error)) from error
        names, files = [], {}
    try:
        folder = _store(files) if reader.inputs else reader.document.path.name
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


def _analyse(case: ManifestCase) -> tuple[list[str], dict[str, str]]:
    """Return the names that the tests take from the module, and the files to run them from."""
    module, source = case.module_name, case.test_code.replace("\r\n", "\n")
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError as error:
        raise ValueError(f"its line {error.lineno} does not parse: {error.msg}.") from error
    except (RecursionError, MemoryError) as error:
        raise ValueError("it is nested too deeply to parse.") from error
    functions = (node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    if not any(function.name.startswith("test") for function in functions):
        raise ValueError("it holds no `test_*` function.")
    uses_fixture = any(isinstance(node, ast.arg) and node.arg == _FIXTURE for node in nodes)
    handles, names, reached = {_FIXTURE} if uses_fixture else set(), [], uses_fixture
    for node in nodes:
        match node:
            case ast.ImportFrom(module=str(origin), names=taken) if origin == module:
                names += [each.name for each in taken if each.name != "*"]
                reached = True
            case ast.ImportFrom(module=str(origin), names=taken):
                handles |= {a.asname or a.name for a in taken if f"{origin}.{a.name}" == module}
            case ast.Import(names=taken):
                handles |= {each.asname or each.name for each in taken if each.name == module}
            case ast.Constant(value=str(text)) if module in text:  # As in `importorskip`.
                reached = reached or "module_name" in case.model_fields_set
    if not (reached or handles):
        raise ValueError(
            f"it neither imports `{module}` nor takes the `{_FIXTURE}` fixture, so it would not"
            " test the Worker's code. Set `module_name` to the module that it imports."
        )
    for node in nodes:
        match node:
            case ast.Attribute(value=ast.Name(id=owner), attr=name, ctx=ast.Load()):
                names += [name] if owner in handles and not name.startswith("__") else []
    files = {_TESTS: source}
    return names, files | ({"conftest.py": _CONFTEST.format(module=module)} if uses_fixture else {})


def _store(files: dict[str, str]) -> Path:
    """Keep files in a folder named after their contents, so that fingerprints stay the same."""
    cache = folders.cache("manifests")
    folder = cache / f"tests_{digest(files)}"
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        path, content = folder / name, text.encode()
        if not path.exists() or path.read_bytes() != content:
            with tempfile.TemporaryDirectory(dir=cache) as scratch:  # Another bench may be reading.
                Path(scratch, name).write_bytes(content)
                Path(scratch, name).replace(path)
    return folder
