"""Lists the parts that a plugin, a project or a `.claude` folder declares.

This module only reads files, so the host may use it on a user's own folders too. It lists what an
author meant Claude Code to load, which includes parts that lie where Claude Code does not look.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from sandbox.parts.front_matter import front_matter_hooks, is_utf16, read_front_matter, read_text

__all__ = [
    "MANIFEST",
    "DeclaredPart",
    "Kind",
    "as_list",
    "as_object",
    "claude_folder_parts",
    "plugin_parts",
    "project_parts",
    "read_object",
    "syntax_error",
]

Kind = Literal["plugin", "settings", "skill", "command", "agent", "hook", "mcp", "lsp"]

MANIFEST = ".claude-plugin/plugin.json"
_SKILL_FILE = "SKILL.md"
_UNLISTED_FEATURES = ("bin", "monitors", "output-styles", "settings.json", "themes", "workflows")
"""A plugin with only one of these does something, although it has no part that is listed here."""
_MANIFEST_FEATURES = ("dependencies", "experimental", "outputStyles", "settings", "workflows")
_SETTINGS_FILES = ("settings.json", "settings.local.json")
_OUTSIDE = re.compile(r"^/|\.\.|\0")
_STRAY_HOOK_FILES = (
    *("hooks.json", "hooks/hook.json", "hooks/hooks.json", "hook/hooks.json"),
    *(".claude-plugin/hooks.json", ".claude-plugin/hooks/hooks.json"),
)
_STRAY_SETTINGS_FILES = ("setting.json", "Settings.json", "settings.jsonc", "settings.json.txt")
_STRAY_SKILL_FILES = ("SKILL.MD", "SKILL.md.txt", "SKILL.txt")
_STRAY_SERVER_FILES = ("mcp.json", ".mcp.json", ".claude-plugin/.mcp.json")


@dataclass(frozen=True)
class DeclaredPart:
    """One thing that a file asks Claude Code to load."""

    kind: Kind
    name: str
    """The name without the plugin's prefix. A hook is named after its event."""
    file: Path
    root: Path
    """The plugin's folder, or the folder that holds `.claude`."""
    plugin: str | None = None
    definition: Mapping[str, Any] = field(default_factory=dict)
    """The front matter of a Markdown file, or the JSON object of a hook, server or settings."""
    problem: str | None = None
    """Why the part cannot load and what to do, if the files alone show that."""

    @property
    def full_name(self) -> str:
        """The name that Claude Code uses, such as `my-plugin:review`."""
        has_prefix = self.plugin and self.kind != "plugin"
        return f"{self.plugin}:{self.name}" if has_prefix else self.name

    @property
    def id(self) -> str:
        """The name that users see, such as `skill:my-plugin:review`. Hooks may share one."""
        return f"{self.kind}:{self.full_name}"

    @property
    def event(self) -> str:
        """The event of a hook, such as `Stop`."""
        return self.name.rpartition(":")[2]

    @property
    def is_invocable(self) -> bool:
        """Whether a skill or a command can be sent as a slash command."""
        return self.definition.get("user-invocable") != "false"


def plugin_parts(folder: Path, name: str, manifest: Mapping[str, Any]) -> list[DeclaredPart]:
    """Return a plugin itself, and then its parts."""
    reader = _Reader(folder, folder, name)
    # A manifest's `commands` and `agents` replace the usual folder. Its other keys add to it.
    parts = [
        *reader.plugin_skills(manifest.get("skills")),
        *reader.commands(manifest.get("commands") or "commands"),
        *reader.agents(manifest.get("agents") or "agents"),
        *reader.plugin_hooks(manifest.get("hooks")),
        *reader.servers("mcp", ".mcp.json", manifest.get("mcpServers")),
        *reader.servers("lsp", ".lsp.json", manifest.get("lspServers")),
    ]
    parts += reader.misplaced(parts, skills_are_chosen=bool(manifest.get("skills")))
    plugin = reader.part("plugin", name, folder / MANIFEST)
    if not parts and not _has_other_features(folder, manifest):
        plugin = replace(plugin, problem=_nothing_to_load(folder))
    return [plugin, *parts, *reader.hooks_in_front_matter(parts)]


def project_parts(folder: Path) -> list[DeclaredPart]:
    """Return the parts in a project's `.claude` and `.mcp.json`."""
    servers = _Reader(folder, folder).servers("mcp", ".mcp.json")
    return claude_folder_parts(folder, servers)


def claude_folder_parts(root: Path, known: Iterable[DeclaredPart] = ()) -> list[DeclaredPart]:
    """Return the `known` parts, and those in the `.claude` of a project or a home folder."""
    reader = _Reader(root, root / ".claude")
    parts = [
        *known,
        *reader.skills_below(root / ".claude" / "skills"),
        *reader.commands("commands"),
        *reader.agents("agents"),
        *reader.settings(),
    ]
    return [*parts, *reader.misplaced(parts), *reader.hooks_in_front_matter(parts)]


@dataclass(frozen=True)
class _Reader:
    """Finds the parts below `folder`, which is a plugin or a `.claude`."""

    root: Path
    folder: Path
    plugin: str | None = None

    def part(self, kind: Kind, name: str, file: Path, definition: Any = None) -> DeclaredPart:
        if definition is None and file.suffix.lower() == ".md":
            definition = read_front_matter(file)
        part = DeclaredPart(kind, name, file, self.root, self.plugin, as_object(definition))
        if file.name not in _SETTINGS_FILES and is_utf16(file):
            return replace(part, problem="Claude Code cannot read UTF-16. Save the file as UTF-8.")
        return part

    def plugin_skills(self, listed: Any) -> Iterator[DeclaredPart]:
        usual = "skills" if listed or (self.folder / "skills").is_dir() else "."
        found: dict[Path, DeclaredPart] = {}
        for place in self._places([usual, *as_list(listed)]):
            if (place / _SKILL_FILE).is_file():
                found[place] = self.part("skill", place.name, place / _SKILL_FILE)
            elif listed or usual == "skills":
                found |= {skill.file.parent: skill for skill in self.skills_below(place)}
        yield from found.values()
        yield from self._absent("skill", listed)

    def skills_below(self, place: Path) -> Iterator[DeclaredPart]:
        for file in sorted(place.glob(f"*/{_SKILL_FILE}")):
            yield self.part("skill", file.parent.name, file)
        for link in sorted(place.glob("*")):
            if link.is_symlink() and not link.exists():
                problem = f"It is a link to {link.readlink()}, which a run lacks. Copy it in."
                yield replace(self.part("skill", link.name, link), problem=problem)

    def commands(self, listed: Any) -> Iterator[DeclaredPart]:
        if isinstance(listed, dict):
            yield from (self.part("command", name, self.folder / MANIFEST) for name in listed)
        for place in self._places(listed):
            for above, file in _markdown_files(place):
                if above and file.name == _SKILL_FILE:
                    yield self.part("skill", ":".join(above), file)
                else:
                    yield self.part("command", ":".join([*above, file.stem]), file)
        if listed != "commands":
            yield from self._absent("command", listed)

    def agents(self, listed: Any) -> Iterator[DeclaredPart]:
        for place in self._places(listed):
            for above, file in _markdown_files(place):
                front = read_front_matter(file)
                name = front.get("name") or file.stem
                if self.plugin:
                    yield self.part("agent", ":".join([*above, name]), file, front)
                elif "name" in front or "description" in front:  # The rest is documentation.
                    yield self.part("agent", name, file, front)

    def plugin_hooks(self, listed: Any) -> Iterator[DeclaredPart]:
        for file, content in self._objects("hooks/hooks.json", listed):
            yield from self._hooks(file, content.get("hooks", _events_in(content)))

    def servers(self, kind: Kind, usual: str, listed: Any = None) -> Iterator[DeclaredPart]:
        if not self.plugin and (error := syntax_error(self.folder / usual)):
            yield replace(self.part(kind, usual, self.folder / usual), problem=error)
        for file, content in self._objects(usual, listed):
            for name, server in as_object(content.get("mcpServers", content)).items():
                if isinstance(server, dict):
                    yield self.part(kind, name, file, server)

    def settings(self) -> Iterator[DeclaredPart]:
        for file in (self.folder / name for name in _SETTINGS_FILES):
            if not file.is_file():
                continue
            content = read_object(file)
            yield self.part("settings", f".claude/{file.name}", file, content)
            yield from self._hooks(file, content.get("hooks"))
            yield from self._hooks(file, _events_in(content))
            for name, server in as_object(content.get("mcpServers")).items():
                yield self.part("mcp", name, file, server)
            for name, enabled in as_object(content.get("enabledPlugins")).items():
                if enabled:
                    yield self.part("plugin", name.partition("@")[0], file)

    def hooks_in_front_matter(self, parts: list[DeclaredPart]) -> Iterator[DeclaredPart]:
        for owner in parts:
            if owner.file.suffix == ".md" and not owner.problem:
                for event, hook in front_matter_hooks(owner.definition.get("hooks", "")):
                    yield self.part("hook", f"{owner.name}:{event}", owner.file, hook)

    def misplaced(
        self, placed: list[DeclaredPart], *, skills_are_chosen: bool = False
    ) -> list[DeclaredPart]:
        """Return the parts that lie near a place where Claude Code looks, but not in it."""
        files = {part.file for part in placed}
        names = {(part.kind, part.name) for part in placed}
        skill_folders = {part.file.parent for part in placed if part.file.name == _SKILL_FILE}
        skill_folders -= {self.folder, self.folder / "skills"}
        strays = [
            (part, place)
            for part, place in self._strays(placed, skills_are_chosen=skills_are_chosen)
            if part.file not in files
            and (part.kind, part.name) not in names
            and skill_folders.isdisjoint(part.file.parents)
        ]
        # A file that a loaded part refers to is that part's material, and needs no loading.
        texts = "\n".join(map(read_text, files)) if strays else ""
        advice = "Claude Code does not look there. Move it to {}."
        return [
            replace(part, problem=advice.format(self._shown(place)))
            for part, place in strays
            if not any(reference in texts for reference in self._references_to(part.file))
        ]

    def _strays(
        self, placed: list[DeclaredPart], *, skills_are_chosen: bool
    ) -> Iterator[tuple[DeclaredPart, str]]:
        """Yield everything that looks like a part in a near-miss place, with its proper place."""
        skill_places = ["skill", "Skills", ".claude-plugin/skills"]
        for place in self._places(skill_places if skills_are_chosen else ["skills", *skill_places]):
            for skill in self._skill_lookalikes(place):
                yield skill, f"skills/{skill.name}/{_SKILL_FILE}"
        for command in self.commands(["command", "Commands", ".claude-plugin/commands"]):
            if not command.problem:
                yield command, f"commands/{command.file.name}"
        for agent in self.agents(["agent", "Agents", "subagents", ".claude-plugin/agents"]):
            yield agent, f"agents/{agent.file.name}"
        yield from self._stray_json_files({part.kind for part in placed})

    def _stray_json_files(self, kinds: set[Kind]) -> Iterator[tuple[DeclaredPart, str]]:
        """Yield the strays of the kinds that have no part in place.

        Plugins often carry such files for other programs, beside those for Claude Code.
        """
        if "settings" not in kinds and not self.plugin:
            for file in self._places([*_STRAY_SETTINGS_FILES]):
                yield self.part("settings", f".claude/{file.name}", file), "settings.json"
        if "hook" not in kinds:
            home = "hooks/hooks.json" if self.plugin else "settings.json"
            for file in self._places([*_STRAY_HOOK_FILES]):
                events = _events_in(as_object(read_object(file).get("hooks")))
                yield from ((each, home) for each in self._hooks(file, events))
        if "mcp" not in kinds:
            for name in _STRAY_SERVER_FILES:
                yield from ((each, ".mcp.json") for each in self.servers("mcp", name))

    def _skill_lookalikes(self, place: Path) -> Iterator[DeclaredPart]:
        for name in _STRAY_SKILL_FILES:
            for file in sorted(place.glob(f"[!_.]*/{name}")):
                yield self.part("skill", file.parent.name, file)
        for above, file in _markdown_files(place):
            if any(name.startswith(("_", ".")) for name in (*above, file.name)):
                continue  # Authors set drafts and templates aside in this way.
            front = read_front_matter(file)
            if above and file.name.lower() in ("skill.md", "skills.md"):
                yield self.part("skill", above[-1], file, front)
            elif "description" in front and len(above) < 2 and file.stem.lower() != "readme":
                yield self.part("skill", front.get("name") or file.stem, file, front)

    def _references_to(self, file: Path) -> list[str]:
        """Return how a reference to a file may start, such as `skills/shared` or `../shared`."""
        top, *below = file.relative_to(self.folder).parts
        return [f"{top}/{below[0]}", f"../{below[0]}"] if below else [top]

    def _shown(self, place: str) -> str:
        return place if self.plugin or place == ".mcp.json" else f".claude/{place}"

    def _hooks(self, file: Path, events: Any) -> Iterator[DeclaredPart]:
        for event, groups in as_object(events).items():
            for group in map(as_object, as_list(groups)):
                # A group without `hooks` is a hook that was written one level too high.
                for hook in filter(None, map(as_object, as_list(group.get("hooks", group)))):
                    yield self.part("hook", event, file, hook | {"matcher": group.get("matcher")})

    def _objects(self, usual: str, listed: Any) -> Iterator[tuple[Path, dict[str, Any]]]:
        """Yield the JSON objects that a manifest's key holds or names, and the usual file's."""
        for file in self._places([usual, *as_list(listed)]):
            yield file, read_object(file)
        for inline in as_list(listed):
            if isinstance(inline, dict):
                yield self.folder / MANIFEST, inline

    def _places(self, listed: Any) -> list[Path]:
        """Return those of the listed paths that exist inside the folder."""
        inside = [p for p in as_list(listed) if isinstance(p, str) and not _OUTSIDE.search(p)]
        return [p for p in dict.fromkeys(self.folder / p for p in inside) if p.exists()]

    def _absent(self, kind: Kind, listed: Any) -> Iterator[DeclaredPart]:
        for path in as_list(listed):
            if isinstance(path, str) and not self._places(path):
                problem = f"The plugin has no `{path}`. Paths start from the plugin's own folder."
                absent = self.part(kind, Path(path).stem, self.folder / MANIFEST)
                yield replace(absent, problem=problem)


def _markdown_files(place: Path) -> Iterator[tuple[tuple[str, ...], Path]]:
    """Yield each Markdown file and the folders above it, leaving out a skill's other files."""
    if place.is_file():
        yield (), place
    for name, folders, files in os.walk(place):
        above = Path(name).relative_to(place).parts
        folders.sort()
        if above and _SKILL_FILE in files:
            folders.clear()
            files[:] = [_SKILL_FILE]
        yield from ((above, Path(name, each)) for each in sorted(files) if each.endswith(".md"))


def _events_in(content: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keys that are written like hook events, such as `PreToolUse`."""
    return {k: v for k, v in content.items() if k[:1].isupper() and isinstance(v, list)}


def _has_other_features(folder: Path, manifest: Mapping[str, Any]) -> bool:
    return (
        any((folder / name).exists() for name in _UNLISTED_FEATURES)
        or any(manifest.get(key) for key in _MANIFEST_FEATURES)
        or "modules" in read_object(folder / "hooks/hooks.json")
    )


def _nothing_to_load(folder: Path) -> str:
    problem = "The plugin has no skill, command, subagent, hook or server that Claude Code loads."
    if stray := next(folder.rglob(_SKILL_FILE), None):
        proper = f"skills/{stray.parent.name}/{_SKILL_FILE}"
        return f"{problem} Move {stray.relative_to(folder)} to {proper}."
    return f"{problem} They belong in skills/, commands/, agents/, hooks/hooks.json and .mcp.json."


def read_object(file: Path) -> dict[str, Any]:
    """Return the object in a JSON file, or an empty one if there is none."""
    try:
        return as_object(json.loads(read_text(file)))
    except ValueError:
        return {}


def syntax_error(file: Path) -> str | None:
    """Return a sentence that says where a file is not JSON, if it has any text."""
    text = read_text(file)
    try:
        json.loads(text.rstrip() or "{}")
    except json.JSONDecodeError as error:
        return (
            f"Claude Code ignores the whole file, which is not JSON: {error.msg}, at line"
            f" {error.lineno}, column {error.colno}. JSON allows no comment or trailing comma."
        )
    return None


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def as_object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
