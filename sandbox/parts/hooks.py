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

__all__ = ["failure_in", "failure_to_start"]

_FIRST_WORD = re.compile(r"""\s*((?:"[^"`(]*"|'[^']*'|[^\s;&|<>()"'`=#\\])+)(?=\s|$)(?!\s*\()""")
_FALLBACK = re.compile(r"\|\|\s*(?!\s|true\b|exit\b|echo\b|printf\b|:)")
_OPENING_EVENTS = ("SessionStart", "UserPromptSubmit")
"""A trial's input for these is like a run's, so any error would come in a run too."""
_HIDING = re.compile(r"(?:2>|&>) ?/dev/null|(?<=/dev/null) 2>&1|(?:\|\||;)\s*(?:true|:|exit 0)\s*$")
"""The ways in which a command hides that it failed, as in `node hook.js 2>/dev/null || true`."""
_BRANCH = re.compile(r"\bif\s")


async def failure_to_start(
    hook: DeclaredPart, cwd: Path, env: Mapping[str, str], *, run_it: bool
) -> Ending | None:
    """Return how a command hook fails to start, or None if it starts.

    Args:
        run_it: Whether to run the hook. Otherwise only its program is looked for.
    """
    variables = _variables(hook, cwd)
    env = {**env, **variables}
    command = _fill_in(str(hook.definition.get("command") or ""), variables)
    if not command or "${user_config." in command:
        return None
    # A hook with a condition may be meant for a rare and weighty step, such as a push.
    run_it = run_it and "if" not in hook.definition
    if "args" not in hook.definition:
        return await _failure_in_shell(hook, command, cwd, env, run_it=run_it)
    if not run_it:
        return None
    args = [_fill_in(str(each), variables) for each in as_list(hook.definition["args"])]
    ending = await _run_on_sample(hook, [command, *args], cwd, env)
    return ending if _would_fail_in_every_run(hook, ending) else None


async def _failure_in_shell(
    hook: DeclaredPart, command: str, cwd: Path, env: Mapping[str, str], *, run_it: bool
) -> Ending | None:
    shell = "pwsh" if hook.definition.get("shell") == "powershell" else "/bin/sh"
    has_fallback = bool(_FALLBACK.search(command))
    if not has_fallback and (absent := await _look_for_program(shell, command, cwd, env)):
        return absent
    if not run_it:
        return None
    # A command that chooses between ways may hide a failure for good reason.
    revealed = command if has_fallback or _BRANCH.search(command) else _HIDING.sub("", command)
    ending = await _run_on_sample(hook, [shell, "-c", revealed], cwd, env)
    if revealed != command:
        return ending if ending.failed_to_start else None
    made_up_for_it = has_fallback and ending.exit_code == 0
    return ending if _would_fail_in_every_run(hook, ending) and not made_up_for_it else None


async def _run_on_sample(
    hook: DeclaredPart, argv: list[str], cwd: Path, env: Mapping[str, str]
) -> Ending:
    matcher = str(hook.definition.get("matcher") or "")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        given = json.dumps(_sample_input(hook.event, matcher, cwd, Path(scratch)))
        return await try_program(argv, cwd, {**env, "CLAUDE_ENV_FILE": f"{scratch}/env"}, given)


def _would_fail_in_every_run(hook: DeclaredPart, ending: Ending) -> bool:
    is_error = ending.exit_code not in (None, 0, BLOCKING_EXIT_CODE) and ending.stderr.strip()
    return ending.failed_to_start or (bool(is_error) and hook.event in _OPENING_EVENTS)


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
