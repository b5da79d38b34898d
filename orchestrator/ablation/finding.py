"""Finds the parts in a project's folder, a plugin or a folder of skills. It only reads files."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from orchestrator.ablation.cuts import Cut, entry_cut, file_cut, fits
from orchestrator.ablation.sections import imports_before_sections, split_sections
from orchestrator.config.skills import SKILL_FILE
from orchestrator.store.ablations import PartKind
from sandbox.parts.inventory import (
    MANIFEST,
    DeclaredPart,
    plugin_parts,
    project_parts,
    read_object,
)

__all__ = ["FoundPart", "in_plugin", "in_project", "in_skills", "real_name"]

_MEMORY_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_IN_PLACE_OF_THEM = "AGENTS.md"
_KINDS: dict[str, PartKind] = {
    "skill": "skill",
    "command": "command",
    "agent": "subagent",
    "hook": "hook",
    "mcp": "mcp",
}


@dataclass(frozen=True)
class FoundPart:
    """A part as one folder has it."""

    name: str
    kind: PartKind
    cuts: tuple[Cut, ...]
    readers: tuple[str, ...] = ()
    """The names of the other parts that refer to one of its files."""

    @property
    def own_files(self) -> list[PurePosixPath]:
        return [cut.file for cut in self.cuts if cut.removes == "file"]


def in_project(root: Path, project_folder: str) -> list[FoundPart]:
    """Return the parts that Claude Code gets when it starts in a folder of a repository."""
    project = root / project_folder
    parts = [*_sections(root, project), *_rules(root, project)]
    parts += _declared(root, project_parts(project))
    return _with_readers(_numbered(parts), root, project / ".claude" / "hooks")


def in_plugin(root: Path) -> list[FoundPart]:
    manifest = read_object(root / MANIFEST)
    declared = plugin_parts(root, str(manifest.get("name") or root.name), manifest)
    return _with_readers(_numbered(_declared(root, declared)), root, root / "hooks")


def in_skills(root: Path) -> list[FoundPart]:
    folders = sorted(root.iterdir())
    parts = [FoundPart(f"skill:{each.name}", "skill", _deleting(root, each)) for each in folders]
    return _with_readers(parts, root, None)


def real_name(root: Path, path: Path) -> PurePosixPath:
    """Return a file's name from the root, with no link among the folders above it."""
    return PurePosixPath(path.parent.resolve().relative_to(root), path.name)


def _sections(root: Path, project: Path) -> Iterator[FoundPart]:
    folders = [each for each in (*project.parents[::-1], project) if each.is_relative_to(root)]
    files = [folder / name for folder in folders for name in _MEMORY_FILES]
    if not any(file.is_file() for file in files):
        files = [folder / _IN_PLACE_OF_THEM for folder in folders]
    seen = set()
    for file in files:  # The list grows by what each file imports.
        real = Path(os.path.realpath(file))
        if real in seen or not (real.is_relative_to(root) and real.is_file()):
            continue
        seen.add(real)
        content, shown = real.read_bytes(), os.path.relpath(file, project)
        files += [real.parent / path for path in imports_before_sections(content)]
        for section in split_sections(content):
            name = f"{shown}#{section.heading}" if section.heading else shown
            yield FoundPart(name, "section", (Cut(real_name(root, real), "section", section.text),))


def _rules(root: Path, project: Path) -> Iterator[FoundPart]:
    """Yield the rule files, and each CLAUDE.md that loads only for work in its own folder."""
    nested = set(project.glob("*/**/CLAUDE.md")) - set(project.glob(".claude/**/CLAUDE.md"))
    for file in sorted([*(project / ".claude" / "rules").rglob("*.md"), *nested]):
        if file.is_file():
            yield FoundPart(str(file.relative_to(project)), "rule", _deleting(root, file))


def _declared(root: Path, declared: Iterable[DeclaredPart]) -> Iterator[FoundPart]:
    for part in declared:
        if part.kind in _KINDS and not part.problem and (cuts := _cuts_of(root, part)):
            yield FoundPart(part.id, _KINDS[part.kind], cuts)


def _cuts_of(root: Path, part: DeclaredPart) -> tuple[Cut, ...]:
    if part.file.suffix == ".md":
        if part.kind == "hook":  # It stands in the front matter of another part, and goes with it.
            return ()
        has_own_folder = part.file.name == SKILL_FILE and part.file.parent != root
        return _deleting(root, part.file.parent if has_own_folder else part.file)
    value = dict(part.definition)
    if part.kind == "hook":
        del value["matcher"]
    elif part.kind == "command":
        value = read_object(part.file)["commands"][part.name]
    cut = entry_cut(real_name(root, part.file.resolve()), part.name, value)
    return (cut,) if fits(cut, root / cut.file) else ()


def _deleting(root: Path, path: Path) -> tuple[Cut, ...]:
    """Return the cuts that delete a file or a folder. Of a link, only the link is deleted."""
    return tuple(file_cut(root, real_name(root, file)) for file in _files_below(path))


def _files_below(path: Path) -> list[Path]:
    if path.is_symlink() or path.is_file():
        return [path]
    return sorted(each for each in path.rglob("*") if each.is_symlink() or each.is_file())


def _numbered(parts: Iterable[FoundPart]) -> list[FoundPart]:
    """Tell apart the parts that share a name. Copies of one text in one file are one part."""
    distinct: dict[tuple[Cut, ...], FoundPart] = {}
    counts = Counter[str]()
    for part in parts:
        if part.cuts not in distinct:
            counts[part.name] += 1
            number = f" ({counts[part.name]})" if counts[part.name] > 1 else ""
            distinct[part.cuts] = replace(part, name=part.name + number)
    return list(distinct.values())


def _with_readers(parts: list[FoundPart], root: Path, hooks: Path | None) -> list[FoundPart]:
    """Note which parts name a file of another. The scripts in `hooks` count for every hook."""

    def text_of(part: FoundPart) -> str:
        files = [root / name for name in part.own_files]
        files += _files_below(hooks) if hooks and part.kind == "hook" else []
        entries = [cut.content for cut in part.cuts if cut.removes == "entry"]
        texts = [file.read_bytes().decode(errors="replace") for file in files if file.is_file()]
        return "\n".join([*entries, *texts])

    texts = {part.name: text_of(part) for part in parts}

    def readers(part: FoundPart) -> tuple[str, ...]:
        paths = _paths_to(part)
        shared = paths[0].split("/")[1] if paths else None  # One search rules out most texts.
        others = (name for name in texts if name != part.name and shared and shared in texts[name])
        return tuple(name for name in others if any(path in texts[name] for path in paths))

    return [replace(part, readers=readers(part)) for part in parts]


def _paths_to(part: FoundPart) -> list[str]:
    """Return how a reference to one of a part's files ends, such as `skills/review/check.py`."""
    if part.kind != "skill":
        return ["/".join(name.parts[-2:]) for name in part.own_files if len(name.parts) > 1]
    folder = min((name.parent for name in part.own_files), key=lambda each: len(each.parts))
    inner = [name.relative_to(folder.parent) for name in part.own_files]
    return [f"{start}/{name}" for name in inner for start in ("skills", "..")]
