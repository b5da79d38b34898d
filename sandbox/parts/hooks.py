"""Finds out whether a hook can start, and reads Claude Code's reports of hooks that failed.

Most hooks fire only once the model has done something. So a trial starts each hook itself, with
the shell, variables and kind of input that Claude Code would give it.
"""

from __future__ import annotations

import json
import re
import tempfile
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sandbox.contract.parts import HookFailed
from sandbox.parts.inventory import DeclaredPart, as_list
from sandbox.parts.programs import BLOCKING_EXIT_CODE, Ending, try_program

__all__ = ["failure_in", "failure_to_start", "matcher_problem"]

_FIRST_WORD = re.compile(r"""\s*((?:"[^"`(]*"|'[^']*'|[^\s;&|<>()"'`=#\\])+)(?=\s|$)(?!\s*\()""")
_FALLBACK = re.compile(r"\|\|\s*(?!\s|true\b|exit\b|echo\b|printf\b|:)")
_OPENING_EVENTS = ("SessionStart", "UserPromptSubmit")
"""A trial's input for these is like a run's, so any error would come in a run too."""
_TOOLS = ("Write", "Edit", "Bash", "Read", "Agent", "Skill", "Glob", "Grep")


async def failure_to_start(
    hook: DeclaredPart, cwd: Path, env: Mapping[str, str], *, run_it: bool
) -> Ending | None:
    """Return how a command hook fails to start, or None if it starts.

    Args:
        run_it: Whether to run the hook. Otherwise only its program is looked for.
    """
    command = str(hook.definition.get("command") or "")
    if not command or "${user_config." in command:
        return None
    variables = _variables(hook, cwd)
    env = {**env, **variables}
    shell = "pwsh" if hook.definition.get("shell") == "powershell" else "/bin/sh"
    command = _fill_in(command, variables)
    has_fallback = bool(_FALLBACK.search(command))
    if "args" in hook.definition:
        argv = [command, *(_fill_in(str(a), variables) for a in as_list(hook.definition["args"]))]
    else:
        argv = [shell, "-c", command]
        # The hook may hide the shell's complaint, as `node hook.js 2>/dev/null || true` does.
        if not has_fallback and (absent := await _look_for_program(shell, command, cwd, env)):
            return absent
    # A hook with a condition may be meant for a rare and weighty step, such as a push.
    if not run_it or "if" in hook.definition:
        return None
    ending = await _run_on_sample(hook, argv, cwd, env)
    made_up_for_it = has_fallback and ending.exit_code == 0
    return ending if _would_fail_in_every_run(hook, ending) and not made_up_for_it else None


async def _run_on_sample(
    hook: DeclaredPart, argv: list[str], cwd: Path, env: Mapping[str, str]
) -> Ending:
    matcher = str(hook.definition.get("matcher") or "")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        given = json.dumps(_sample_input(_event_of(hook), matcher, cwd, Path(scratch)))
        return await try_program(argv, cwd, {**env, "CLAUDE_ENV_FILE": f"{scratch}/env"}, given)


def _event_of(hook: DeclaredPart) -> str:
    return hook.name.rpartition(":")[2]


def _would_fail_in_every_run(hook: DeclaredPart, ending: Ending) -> bool:
    is_error = ending.exit_code not in (None, 0, BLOCKING_EXIT_CODE) and ending.stderr.strip()
    return ending.failed_to_start or (bool(is_error) and _event_of(hook) in _OPENING_EVENTS)


def matcher_problem(hook: DeclaredPart) -> str | None:
    """Return why a hook's matcher can never match, if that is certain."""
    matcher = str(hook.definition.get("matcher") or "*")
    if matcher == "*" or "ToolUse" not in hook.name:
        return None
    try:
        re.compile(matcher.replace("(?<", "(?:"))  # JavaScript names its groups in this way.
    except re.error as error:
        return f"Its matcher `{matcher}` is no regular expression: {error}. It matches tool names."
    tools = {tool.lower(): tool for tool in _TOOLS}
    if all(name in tools for name in matcher.split("|")):
        proper = "|".join(tools[name] for name in matcher.split("|"))
        return f"Its matcher `{matcher}` matches no tool. Write `{proper}`."
    return None


def failure_in(message: Mapping[str, Any]) -> HookFailed | None:
    """Return the failure that a `hook_response` message reports, if it reports one."""
    ending = Ending(message.get("exit_code"), message.get("stderr") or message.get("output") or "")
    name = str(message.get("hook_name"))[:200]
    if message.get("outcome") == "cancelled":
        return HookFailed(name=name, detail="It ran out of time, or was cut short.")
    is_error = message.get("outcome") == "error" and ending.exit_code != BLOCKING_EXIT_CODE
    if is_error or Ending(ending.exit_code, message.get("stderr") or "").failed_to_start:
        return HookFailed(name=name, detail=ending.describe())
    return None


def _variables(hook: DeclaredPart, cwd: Path) -> dict[str, str]:
    variables = {"CLAUDE_PROJECT_DIR": str(cwd)}
    if hook.file.name == "SKILL.md":
        variables["CLAUDE_SKILL_DIR"] = str(hook.file.parent)
        variables["CLAUDE_PLUGIN_ROOT"] = str(hook.file.parent)
    if hook.plugin:
        data = (
            Path.home() / ".claude/plugins/data" / re.sub(r"[^\w-]", "-", f"{hook.plugin}@inline")
        )
        data.mkdir(parents=True, exist_ok=True)
        variables |= {"CLAUDE_PLUGIN_ROOT": str(hook.root), "CLAUDE_PLUGIN_DATA": str(data)}
    return variables


def _fill_in(text: str, variables: Mapping[str, str]) -> str:
    return re.sub(r"\$\{(\w+)\}", lambda found: variables.get(found[1], found[0]), text)


async def _look_for_program(
    shell: str, command: str, cwd: Path, env: Mapping[str, str]
) -> Ending | None:
    """Return the shell's complaint if the first word of a command names nothing that it can run."""
    if not (word := _FIRST_WORD.match(command)):
        return None
    script = (
        f'set -- {word[1]}; [ $# = 0 ] || command -v "$1" || [ -e "$1" -a -z "${{1##*/*}}" ]'
        ' || { echo "sh: $1: not found" >&2; exit 127; }'
    )
    ending = await try_program([shell, "-c", script], cwd, env)
    return ending if ending.exit_code == 127 else None


def _sample_input(event: str, matcher: str, cwd: Path, scratch: Path) -> dict[str, object]:
    """Return an input with the fields of all the common events, which asks for nothing harmful."""
    transcript, file = scratch / "transcript.jsonl", scratch / "sample.txt"
    transcript.touch()
    file.write_text("text\n")
    matched = matcher.partition("|")[0] if re.fullmatch(r"[\w|]+", matcher) else ""
    return {
        "session_id": str(uuid.uuid4()),
        "transcript_path": str(transcript),
        "cwd": str(cwd),
        "permission_mode": "default",
        "hook_event_name": event,
        "source": matched or "startup",
        "prompt": "Wait.",
        "tool_name": matched or "Write",
        "tool_input": {"file_path": str(file), "content": "text\n", "command": "true"},
        "tool_response": {},
        "stop_hook_active": False,
        "last_assistant_message": "Done.",
    }
