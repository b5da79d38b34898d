"""The benchmark file that mining writes. Tasks are added to its text, so every edit survives."""

from __future__ import annotations

import copy
import os
import posixpath
import re
import secrets
import shutil
import textwrap
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import jinja2
import yaml

from orchestrator.config import syntax
from orchestrator.config.benchmark import Benchmark
from orchestrator.config.document import Document
from orchestrator.config.fields import slug
from orchestrator.config.load import load_text
from orchestrator.config.plugins import is_remote
from orchestrator.config.schema import BenchmarkFile, TaskSection
from orchestrator.errors import ConfigError, RepositoryError
from orchestrator.inputs.git import without_password
from orchestrator.inputs.resolve import resolve_tasks
from orchestrator.mining.candidates import Candidate
from orchestrator.mining.claude_files import find_claude_files
from orchestrator.mining.project import Project
from orchestrator.mining.prompts import Wording
from orchestrator.mining.toolchains.base import Environment
from orchestrator.store.results import as_storage_error

__all__ = ["MODEL_TAG", "MinedFile"]

MODEL_TAG = "model-written"

_Entry = dict[str, Any]
_SANDBOX_KEYS = ("image", "dockerfile", "packages", "setup")
_RECORD = "# Mined so far, and not added again if you remove their tasks:"
_RECORDED = re.compile(r"^# Mined so far.*\n((?:#(?: +[0-9a-f]{10})+ *\n)*)", re.MULTILINE)
_ELSEWHERE = "It was left as it is. Choose another file with --output."


@dataclass(frozen=True)
class MinedFile:
    """The text of a benchmark file, which may not have been saved yet."""

    path: Path
    text: str

    @classmethod
    def new(cls, path: Path, project: Project, environment: Environment) -> Self:
        def relative(target: Path | str) -> str:
            return os.path.relpath(target, path.parent.resolve())

        url = project.history.url
        repository = {"url": without_password(url) if is_remote(url) else relative(url)}
        claude_files = find_claude_files(project)
        imported = [n for n in claude_files if not re.search(r"^\.claude/|CLAUDE\.md$", n)]
        templates = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
        templates.filters |= {"inline": _inline, "block": _block}
        template = Path(__file__).with_name("benchmark.yaml.j2").read_text(encoding="utf-8")
        text = templates.from_string(template).render(
            name=slug(project.name),
            repository=repository | ({"path": project.folder} if project.folder else {}),
            sandbox=_sandbox_changes(environment, Environment()),
            criterion={
                "name": "tests",
                "command": environment.command,
                "report": environment.report,
            },
            files={name: relative(f"{project.checkout}/{name}") for name in claude_files},
            without=[
                "CLAUDE.md",
                ".claude",
                *(posixpath.join("/", project.folder, n) for n in imported),
            ],
        )
        return cls(path, text)

    @classmethod
    def read(cls, path: Path, project: Project) -> Self:
        """Return an existing file, if tasks from this project can be added to it."""
        file = cls(path, syntax.read_text(path).removesuffix("\n") + "\n")
        try:
            repository = file._content.repository
            if file.commits:
                resolve_tasks(file.load())
        except (ConfigError, RepositoryError) as error:
            raise ConfigError(f"{error}\n{_ELSEWHERE}") from error
        url, is_same = project.history.url, False
        if repository and is_remote(repository.url):
            is_same = project.history.has(project.head) and _is_origin(repository.url, project)
        elif repository:
            folder = path.parent / Path(repository.url).expanduser() / repository.path
            is_same = folder.resolve() == Path(url, project.folder)
        if not is_same or not file.environment.command:
            raise ConfigError(
                f"{path} exists, and is no benchmark of this repository's tests. {_ELSEWHERE}"
            )
        return file

    @property
    def environment(self) -> Environment:
        """The environment of the tasks that have none of their own."""
        sandbox = self._content.sandbox
        tests = next((each for each in self._content.evaluation.criteria if each.report), None)
        return Environment(
            command=(tests and tests.command) or "",
            report=(tests and tests.report) or "",
            setup=tuple(sandbox.setup),
            packages=tuple(sandbox.packages),
            image=sandbox.image,
            dockerfile=sandbox.dockerfile,
        )

    @property
    def commits(self) -> list[str]:
        """The commits of the file's tasks, as they are written."""
        tasks = (each for each in self._content.tasks if isinstance(each, TaskSection))
        return [task.commit for task in tasks if task.commit]

    @property
    def mined_before(self) -> list[str]:
        """The short ids of all the commits that mining has ever added to the file."""
        # After a git merge, the file may have two such comments.
        return list(dict.fromkeys(re.findall(r"\w+", "".join(_RECORDED.findall(self.text)))))

    def load(self) -> Benchmark:
        return load_text(self.path, self.text)

    def entry(self, candidate: Candidate, environment: Environment, wording: Wording) -> _Entry:
        """Return a task as it is written. It holds what differs from the file's environment."""
        unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", candidate.subject))
        words = re.findall(r"[a-z][a-z0-9]*", unaccented.lower())
        name = "-".join([*textwrap.wrap(" ".join(words), 32)[:1], candidate.id[:7]])
        own = self.environment
        entry = {
            "id": name.replace(" ", "-"),
            "commit": candidate.id,
            "setup_ref": candidate.setup_ref[:12] if environment.setup else None,
            "tags": [MODEL_TAG] if wording.by_model else None,
            "prompt": wording.prompt,
            "brief": wording.brief,
            "sandbox": _sandbox_changes(environment, own),
        }
        if (environment.command, environment.report) != (own.command, own.report):
            entry["evaluation"] = evaluation = copy.deepcopy(self._document.data["evaluation"])
            tests = next(each for each in evaluation["criteria"] if each.get("report"))
            tests |= {"command": environment.command, "report": environment.report}
        return {key: value for key, value in entry.items() if value}

    def with_tasks(self, entries: Sequence[_Entry]) -> MinedFile:
        """Return the file with these tasks before its own."""
        text = _insert_tasks(self.path, self.text, entries)
        recorded = " ".join([*(entry["commit"][:10] for entry in entries), *self.mined_before])
        record = "".join(f"# {line}\n" for line in textwrap.wrap(recorded, 98))
        return MinedFile(
            self.path, f"{_RECORDED.sub('', text).rstrip(chr(10))}\n\n{_RECORD}\n{record}"
        )

    def save(self) -> None:
        """Replace the file in one step. It keeps its permissions and its kind of line ends."""
        target = self.path.resolve()
        partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
        with as_storage_error(self.path):
            target.parent.mkdir(parents=True, exist_ok=True)
            newline = "\r\n" if target.exists() and b"\r\n" in target.read_bytes() else "\n"
            partial.write_text(self.text, encoding="utf-8", newline=newline)
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)

    @cached_property
    def _document(self) -> Document:
        return Document(self.path, content=self.text.encode())

    @cached_property
    def _content(self) -> BenchmarkFile:
        data = self._document.data
        if isinstance(data, dict) and data.get("tasks") is None:
            data["tasks"] = []
        return self._document.validate(BenchmarkFile)


def _is_origin(url: str, project: Project) -> bool:
    remotes: Collection[str] = [project.history.url, *project.git("remote", "--verbose").split()]
    return url.removesuffix(".git") in [without_password(r).removesuffix(".git") for r in remotes]


def _sandbox_changes(wanted: Environment, inherited: Environment) -> dict[str, object]:
    values = {key: getattr(wanted, key) for key in _SANDBOX_KEYS}
    return {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in values.items()
        if value is not None and value != getattr(inherited, key)
    }


def _insert_tasks(path: Path, text: str, entries: Sequence[_Entry]) -> str:
    pairs = [
        (key, value) for key, value in syntax.compose(path, text).value if key.value == "tasks"
    ]
    if not pairs:
        return _insert_tasks(path, f"{text}tasks:\n", entries)
    ((key, value),), lines = pairs, text.split("\n")
    is_list = isinstance(value, yaml.SequenceNode)
    if is_list and value.flow_style and not value.value:  # A block is easier to read than `[...]`.
        start, end = value.start_mark, value.end_mark
        rest = lines[start.line][: start.column].rstrip() + lines[end.line][end.column :]
        lines[start.line : end.line + 1] = [rest]
        return _insert_tasks(path, "\n".join(lines), entries)
    if is_list and value.flow_style:
        number, column = value.start_mark.line, value.start_mark.column + 1
        added = ", ".join(map(_inline, entries)) + ", "
        lines[number] = lines[number][:column] + added + lines[number][column:]
    elif is_list or not value.value:
        indent = " " * (value.start_mark.column if is_list else 2)
        added = textwrap.indent(_block(list(entries)), indent)
        lines.insert(key.start_mark.line + 1, added.removesuffix("\n"))
    else:
        raise ConfigError(f"{path}: `tasks` is not a list, so no task can be added. {_ELSEWHERE}")
    return "\n".join(lines)


class _Dumper(yaml.SafeDumper):
    """Writes YAML as people do: indented lists, and long texts as blocks."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def analyze_scalar(self, scalar: str) -> yaml.emitter.ScalarAnalysis:
        """Allow tabs in a block. PyYAML would put the whole text on one line, in quotes."""
        analysis = super().analyze_scalar(scalar)
        if scalar[:1].strip():
            analysis.allow_block = super().analyze_scalar(scalar.replace("\t", "-")).allow_block
        return analysis

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, "|" if "\n" in data else None)

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        are_words = all(isinstance(each, str) and " " not in each for each in data)
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=are_words)


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(list, _Dumper.represent_list)


def _block(value: object) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 20)


def _inline(value: object) -> str:
    options = {"default_flow_style": True, "sort_keys": False, "allow_unicode": True}
    text: str = yaml.safe_dump([value], width=1 << 20, **options)  # type: ignore[call-overload]
    return text.strip()[1:-1]
