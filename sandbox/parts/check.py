"""Holds each declared part against what Claude Code loaded and could start.

Claude Code drops what it cannot read and goes on, so a broken workflow would pass for a plain one.
"""

from __future__ import annotations

import asyncio
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from sandbox.contract.parts import PartStatus
from sandbox.parts.front_matter import first_line_of_body
from sandbox.parts.hooks import failure_to_start
from sandbox.parts.inventory import (
    MANIFEST,
    DeclaredPart,
    Kind,
    as_list,
    as_object,
    claude_folder_parts,
    plugin_parts,
    project_parts,
    read_object,
    syntax_error,
)
from sandbox.parts.loaded import Loaded, ask_what_loaded, comparable
from sandbox.parts.programs import Ending, try_program
from sandbox.parts.spelling import matcher_problem, misspelt_settings, misspelt_tools
from sandbox.worker import Launch, Worker

__all__ = ["check_parts"]

_PROGRAMS_AT_ONCE = 4
_HOOK_SHAPE = '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "..."}]}]}}'


async def check_parts(
    worker: Worker, launch: Launch, init: dict[str, Any], *, trial: bool
) -> list[PartStatus]:
    """Return the status of everything that is declared, by any route.

    Args:
        init: Claude Code's `init` message.
        trial: Whether the box will be thrown away, so that hooks and servers may be run in it.
    """
    declared = _declared_parts(launch, init)
    if not (declared or init.get("mcp_servers") or launch.mcp_servers):
        return []
    loaded = await ask_what_loaded(worker, init, wait_for_servers=trial)
    return await _Check(launch, loaded, trial=trial).statuses(declared)


def _declared_parts(launch: Launch, init: dict[str, Any]) -> list[DeclaredPart]:
    parts = project_parts(launch.cwd)
    # In a monorepo, Claude Code also reads the folders above, but not their settings.
    for folder in launch.cwd.parents:
        if folder.is_relative_to(launch.workspace):
            parts += [each for each in project_parts(folder) if "settings" not in each.file.name]
    if Path.home() != launch.cwd:
        parts += claude_folder_parts(Path.home())
    # A set-up command may have installed further plugins.
    names = {each["path"]: each["name"] for each in init["plugins"] if each["path"] != "builtin"}
    for folder in map(Path, dict.fromkeys([*launch.plugins, *names])):
        manifest = read_object(folder / MANIFEST)
        name = names.get(str(folder)) or str(manifest.get("name") or folder.name)
        parts += plugin_parts(folder, name, manifest)
    return parts


class _Check:
    def __init__(self, launch: Launch, loaded: Loaded, *, trial: bool) -> None:
        self._launch = launch
        self._loaded = loaded
        self._trial = trial
        self._command_names = loaded.command_names
        self._plugin_names = {each["name"] for each in loaded.init["plugins"]}
        self._plugin_errors = loaded.init.get("plugin_errors", [])
        self._settings = as_object(loaded.settings.get("effective"))
        own_env = {name: str(value) for name, value in as_object(self._settings.get("env")).items()}
        self._env = os.environ | launch.env | own_env
        self._slots = asyncio.Semaphore(_PROGRAMS_AT_ONCE)

    async def statuses(self, declared: list[DeclaredPart]) -> list[PartStatus]:
        # A plugin that did not load is one problem, however many parts it has.
        parts = [
            part
            for part in [*declared, *self._other_servers(declared)]
            if part.kind == "plugin" or part.plugin in (None, *self._plugin_names)
        ]
        found = await asyncio.gather(*map(self._status, filter(self._is_switched_on, parts)))
        found += self._other_plugin_errors(declared)
        distinct = [status for n, status in enumerate(found) if status not in found[:n]]
        return sorted(distinct, key=lambda status: get_args(Kind).index(status.id.split(":")[0]))

    def _other_plugin_errors(self, declared: list[DeclaredPart]) -> Iterator[PartStatus]:
        """Yield the errors of plugins that have no known folder, such as a broken installed one."""
        plugins = [part for part in declared if part.kind == "plugin"]
        for error in self._plugin_errors:
            if not any(_is_about(error, plugin) for plugin in plugins):
                problem = f"A plugin did not load: {error['message']}"
                yield PartStatus(id=f"plugin:{error.get('plugin')}", problem=problem)

    def _other_servers(self, declared: list[DeclaredPart]) -> Iterator[DeclaredPart]:
        """Yield the servers that no listed file declares, such as the workflow's `mcp_servers`."""
        listed = {_server_name(part) for part in declared if part.kind == "mcp"}
        reported = [server["name"] for server in self._loaded.servers]
        for name in dict.fromkeys([*self._launch.mcp_servers, *reported]):
            if name not in listed:
                yield DeclaredPart("mcp", name, Path(), Path())

    def _is_switched_on(self, part: DeclaredPart) -> bool:
        """Tell whether a part is meant to load. Settings can switch a project's own parts off."""
        if part.kind == "mcp":
            is_disabled = self._server(part).get("status") == "disabled"
            return not (
                is_disabled or part.name in self._settings.get("disabledMcpjsonServers", ())
            )
        if part.kind == "hook" and not part.plugin:
            return not self._settings.get("disableAllHooks")
        if part.kind == "plugin" and not part.plugin:
            switches = as_object(self._settings.get("enabledPlugins")).items()
            is_off = any(name.partition("@")[0] == part.name and not on for name, on in switches)
            return not is_off and part.name not in self._plugin_names
        return True

    async def _status(self, part: DeclaredPart) -> PartStatus:
        status = PartStatus(id=part.id, file=self._shown(part), problem=part.problem)
        if part.file.suffix == ".md":
            status.model = part.definition.get("model") or None
        async with self._slots:
            match part.kind:
                case "plugin":
                    status.problem = await self._plugin_problem(part) or part.problem
                case _ if part.problem:
                    pass
                case "skill" | "command":
                    status.problem = self._command_problem(part)
                case "agent":
                    status.problem = self._agent_problem(part)
                case "settings":
                    status.problem = "\n".join(self._settings_problems(part)) or None
                case "hook":
                    await self._check_hook(part, status)
                case "mcp":
                    await self._check_server(part, status)
                case "lsp":
                    self._require_program(str(part.definition.get("command")), status)
        return status

    def _shown(self, part: DeclaredPart) -> str:
        if part.plugin is None and part.root == Path.home():
            return f"~/{part.file.relative_to(part.root)}"
        is_in_workspace = part.plugin is None and part.root.is_relative_to(self._launch.workspace)
        top = self._launch.workspace if is_in_workspace else part.root
        return "" if part.file == top else str(part.file.relative_to(top))

    async def _plugin_problem(self, part: DeclaredPart) -> str | None:
        if part.plugin is None:
            return "It is enabled, but not installed. Add it to the workflow's `plugins`."
        errors = [error["message"] for error in self._plugin_errors if _is_about(error, part)]
        if not errors and part.name in self._plugin_names:
            return None
        lines = [f"A plugin did not load: {'; '.join(errors) or 'Claude Code gave no reason.'}"]
        if self._trial:  # Claude Code shortens the messages above.
            lines += await asyncio.to_thread(self._validate, part.root)
        return "\n".join(lines).replace(f"{part.root}/", "")

    def _validate(self, plugin: Path) -> list[str]:
        """Return the errors that Claude Code's own validator finds in a plugin."""
        argv = [str(self._launch.binary), "plugin", "validate", str(plugin / MANIFEST)]
        with suppress(subprocess.TimeoutExpired):
            ran = subprocess.run(argv, env=self._env, capture_output=True, input=b"", timeout=60)
            if ran.returncode:
                return [*filter(str.strip, ran.stdout.decode(errors="replace").splitlines())][:40]
        return []

    def _command_problem(self, part: DeclaredPart) -> str | None:
        prefix = f"{part.plugin}:" if part.plugin else ""
        names = {comparable(f"{prefix}{name}") for name in (part.name, part.definition.get("name"))}
        # Claude Code lists neither a hidden command nor a skill that waits for certain files.
        is_unlisted = "paths" in part.definition or (
            part.kind == "command" and not part.is_invocable
        )
        if is_unlisted or names & self._command_names:
            return self._front_matter_problem(part, names)
        return "Claude Code did not load it. Check the file's name and front matter."

    def _front_matter_problem(self, part: DeclaredPart, names: set[str]) -> str | None:
        """Return a problem if Claude Code loaded a skill or command without its front matter."""
        listed = [each for each in self._loaded.skills if comparable(each["name"]) in names]
        shown = [str(each.get("description")) for each in listed]
        first_line = first_line_of_body(part.file)
        if first_line == "---" and shown == ["---"]:
            return "Its front matter has no end. Close it with a line of `---`."
        declared, stand_in = (
            _squeezed(part.definition.get("description", "")),
            _squeezed(first_line),
        )
        has_stand_in = [_squeezed(each)[:40] for each in shown] == [stand_in[:40]]
        if declared and has_stand_in and declared[:40] != stand_in[:40]:
            return "Claude Code ignores its front matter, which is not valid YAML. Mend it."
        return None

    def _agent_problem(self, part: DeclaredPart) -> str | None:
        names = (part.full_name, f"{part.plugin}:{part.file.stem}")
        if set(map(comparable, names)) & set(map(comparable, self._loaded.init["agents"])):
            return misspelt_tools(part)
        return (
            "Claude Code did not load it. Its front matter must be valid YAML, with a `name` and a"
            " `description`."
        )

    def _settings_problems(self, part: DeclaredPart) -> Iterator[str]:
        errors = [e for e in self._loaded.settings.get("errors", ()) if e["file"] == str(part.file)]
        if errors and (unreadable := syntax_error(part.file)):
            yield unreadable
        elif errors:
            for error in errors:
                place = error["path"] or part.file.name
                yield f"Claude Code rejects `{place}`: {error['message']}."
        else:
            yield from misspelt_settings(part.definition)
            kept = as_object(self._settings.get("permissions"))
            for key, rules in as_object(part.definition.get("permissions")).items():
                for rule in rules if key in ("allow", "ask", "deny") else ():
                    if rule not in as_list(kept.get(key)):
                        yield f"Claude Code drops `{rule}` from `permissions.{key}`. Mend the rule."

    async def _check_hook(self, hook: DeclaredPart, status: PartStatus) -> None:
        status.problem = self._hook_loading_problem(hook) or matcher_problem(hook)
        if status.problem:
            return
        if failure := await failure_to_start(hook, self._launch.cwd, self._env, run_it=self._trial):
            command = " ".join(str(hook.definition["command"]).split())
            shown = command if len(command) <= 120 else f"{command[:117]}..."
            _explain(status, f"`{shown}` does not start.", failure)

    def _hook_loading_problem(self, hook: DeclaredPart) -> str | None:
        if self._settings.get("disableAllHooks"):
            return "A settings file switches it off. Remove `disableAllHooks` there."
        if (hook.event, hook.definition.get("type")) == ("SessionStart", "prompt"):
            return "Claude Code runs no `prompt` hook at this event. Use a `command` hook."
        if hook.file.suffix == ".md":  # Claude Code loads it only when its skill or agent is used.
            return None
        text = next(filter(None, map(hook.definition.get, ("command", "prompt", "url"))), "")
        for listed in self._loaded.hooks:
            owner = listed.get("pluginName", "").partition("@")[0] or None
            is_alike = (listed["event"], owner) == (hook.name, hook.plugin)
            if is_alike and _squeezed(listed["commandText"]).startswith(_squeezed(str(text))[:100]):
                return None
        return (
            "Claude Code did not load it. Check the event's name, and that the file is valid and"
            f" shaped like {_HOOK_SHAPE}."
        )

    def _server(self, part: DeclaredPart) -> dict[str, Any]:
        name = _server_name(part)
        return next((each for each in self._loaded.servers if each["name"] == name), {})

    async def _check_server(self, part: DeclaredPart, status: PartStatus) -> None:
        server = self._server(part)
        if not server:
            if not self._is_duplicate_server(part):
                status.problem = (
                    "Claude Code did not load it. A server belongs under `mcpServers` in .mcp.json,"
                    " and needs a `command`, or a `type` and a `url`."
                )
            return
        if server["status"] == "connected" or (server["status"] == "pending" and not self._trial):
            return
        start = f"The MCP server `{server['name']}` did not start."
        config = as_object(server.get("config"))
        if not (command := config.get("command")):
            cause = server.get("error") or f"Its status is `{server['status']}`"
            status.problem = f"{start} {cause}. Does it need a network, or a login?"
        elif not self._require_program(command, status):
            status.problem = f"{start} {status.problem}"
        elif self._trial:  # Claude Code does not pass on what the server said.
            argv, env = [command, *config.get("args", ())], self._env | config.get("env", {})
            ending = await try_program(argv, self._launch.cwd, env)
            _explain(status, f"{start} {server.get('error', 'It gave no answer')}.", ending)
        else:
            status.problem = f"{start} {server.get('error', '')}"

    def _is_duplicate_server(self, part: DeclaredPart) -> bool:
        """Tell whether a plugin's server was dropped since the same one is running already."""
        keys = ("command", "args", "url")
        running = [as_object(server.get("config")) for server in self._loaded.servers]
        own = [part.definition.get(key) or None for key in keys]
        return any(own) and own in ([each.get(key) or None for key in keys] for each in running)

    def _require_program(self, command: str, status: PartStatus) -> bool:
        """Tell whether a command exists, and write the problem into `status` if it does not."""
        program = self._launch.cwd / command if "/" in command else command
        if "${" in command and status.id.startswith("lsp:"):
            return True
        if shutil.which(program, path=self._env["PATH"]):
            return True
        status.problem, status.missing_program = f"There is no command `{command}`.", command
        return False


def _explain(status: PartStatus, summary: str, ending: Ending) -> None:
    status.problem = summary if ending.exit_code is None else f"{summary} {ending.describe()}"
    if ending.advice:
        status.problem += f"\n{ending.advice}"
    status.missing_program, status.missing_module = ending.installable, ending.missing_module


def _is_about(error: dict[str, Any], plugin: DeclaredPart) -> bool:
    """Tell whether an error is a plugin's. Claude Code gives its name, its folder's, or a path."""
    name = str(error.get("plugin")).partition("@")[0]
    return name in (plugin.name, plugin.root.name) or error.get("path") == str(plugin.root)


def _server_name(part: DeclaredPart) -> str:
    return f"plugin:{part.full_name}" if part.plugin else part.name


def _squeezed(text: str) -> str:
    """Return only the letters and digits, since Claude Code escapes some of the rest."""
    return "".join(filter(str.isalnum, text.replace("\\n", "").replace("\\t", "")))
