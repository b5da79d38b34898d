from pathlib import Path

import pytest

from sandbox.parts.inventory import DeclaredPart, project_parts
from sandbox.parts.spelling import matcher_problem, misspelt_settings
from tests.support import write_files


def problem(matcher, event="PreToolUse"):
    return matcher_problem(DeclaredPart("hook", event, Path(), Path(), None, {"matcher": matcher}))


@pytest.mark.parametrize(
    "matcher",
    ["Bash(git commit:*)", "Bash(echo *)", 'tool == "Bash"', "Bas", "^bash$", "Write Bash", "bash"],
)
def test_a_matcher_that_misses_the_tool_it_names_is_a_problem(matcher):
    assert "Bash`" in problem(matcher)


@pytest.mark.parametrize(
    "matcher",
    [
        *("", "*", ".*", "Bash ", "Write, Bash", "Bash(.*)", "Bash:*", "Bash|bash|shell", "Task"),
        *("mcp__.*__write.*", "mcp__files__read", "Task(Create|Update)", "^(?!Read$).*", "Task.+"),
        *("Edit|MultiEdit|NotebookEdit", "TodoWrite", "WebFetch|WebSearch", ".*__write.*"),
    ],
)
def test_a_matcher_that_can_match_is_none(matcher):
    assert problem(matcher) is None


def test_the_matchers_of_other_events_are_checked_against_their_own_names():
    assert "Write `startup`" in problem("Startup", "SessionStart")
    assert "Write `Bash`" in problem("bash", "PermissionRequest")
    assert problem("startup|clear|compact", "SessionStart") is problem("bash", "Stop") is None


def test_a_narrowly_misspelt_key_or_settings_file_is_a_problem(tmp_path):
    keys = ["hook", "Permissions", "hooks", "_hooks", "model", "permissionMode", "$schema"]
    assert [each.split("`")[1] for each in misspelt_settings(keys)] == ["hook", "Permissions"]
    write_files(tmp_path, {".claude/setting.json": "{}"})
    (part,) = project_parts(tmp_path)
    assert "Move it to .claude/settings.json" in part.problem
