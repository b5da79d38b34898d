"""Whatever a workflow declares must take effect, or be refused before any spending."""

import json

import pytest

from tests.support import JUDGED, SOLVE, commit, rule, tool

SKILL = "---\ndescription: Reviews code\n---\nReview it.\n"
MANIFEST = {"plugin/.claude-plugin/plugin.json": '{"name": "mine"}'}
WITH_PLUGIN = {"type": "direct", "plugins": ["plugin"]}


def hooks(**commands):
    groups = {
        event: [{"hooks": [{"type": "command", "command": command}]}]
        for event, command in commands.items()
    }
    return json.dumps({"hooks": groups})


def said(done):
    return " ".join(done.stderr.split())


def refused(project, endpoint):
    project.use(endpoint, rule(SOLVE))
    done = project.bench(*project.run_args(), code=2)
    assert (endpoint.requests, list(project.results.glob("*.json"))) == ([], [])
    return said(done)


def verified(project, code):
    done = project.bench("check", "bench.yaml", "--verify", project.place, "--json", code=code)
    return json.loads(done.stdout)["loaded"], said(done)


def test_each_part_that_takes_no_effect_is_refused_with_its_remedy(project, endpoint):
    project.files(
        MANIFEST
        | {
            "plugin/hooks/hooks.json": hooks(PostToolUse="absent-tool format"),
            "skilled/skill/review/SKILL.md": SKILL,
            "skilled/.claude-plugin/plugin.json": '{"name": "skilled"}',
            "settings.json": '{\n  "env": {"A": "1"},\n}',
        }
    )
    workflow = {
        "plugins": ["plugin", "skilled"],
        "files": {".claude/settings.json": "settings.json"},
    }
    project.benchmark(workflows={"direct": {"type": "direct"}, "flow": WITH_PLUGIN | workflow})
    message = refused(project, endpoint)
    assert "hook:mine:PostToolUse (hooks/hooks.json): `absent-tool format` does not" in message
    assert '`sandbox.setup`: "apt-get update && apt-get install -y absent-tool"' in message
    assert "skill:skilled:review (skill/review/SKILL.md)" in message
    assert "Move it to skills/review/SKILL.md" in message
    assert "settings:.claude/settings.json" in message
    assert "which is not JSON" in message
    assert "--allow-broken" in message


def test_the_repository_of_every_task_is_tried(project, endpoint):
    settings = {".claude/settings.json": hooks(Stop="sh lint.sh")}
    commit(project.folder / "good", settings | {"lint.sh": "true"})
    commit(project.folder / "bad", settings)
    tasks = [{"id": name, "prompt": "Add.", "repository": name} for name in ("good", "bad")]
    project.benchmark(tasks=tasks, prompt=None)
    message = refused(project, endpoint)
    assert "`direct` cannot run on bad," in message
    assert "hook:Stop (.claude/settings.json): `sh lint.sh` does not start" in message


BROKEN = {
    "plugin/hooks/hooks.json": hooks(
        SessionStart="echo no config >&2; exit 1",
        UserPromptSubmit="python3 ${CLAUDE_PLUGIN_ROOT}/absent.py",
        PreToolUse="${CLAUDE_PLUGIN_ROOT}/not-executable.sh",
        PostToolUse="bash ${CLAUDE_PLUGIN_ROOT}/goes-on.sh",
        Stop="python3 -c 'import absent_module'",
        SubagentStop="absent-tool 2>/dev/null || true",
        preCompact="true",
        SessionEnd="bash ${CLAUDE_PLUGIN_ROOT}/windows.sh",
        Notification="source /dev/null",
        SubagentStart="python3 absent.py 2>/dev/null || true",
        PostCompact="cd . && A=1 absent-tool >/dev/null 2>&1; exit 0",
        PostToolUseFailure="bash absent.sh || true",
    ),
    "plugin/skills/unread/SKILL.md": '---\ndescription: "Open\nmodel: [a\n---\n# Title\n',
    "plugin/skills/unended/SKILL.md": "---\ndescription: Reviews\nText\n",
    "plugin/skills/notepad/SKILL.md.txt": SKILL,
    "plugin/agents/armless.md": "---\nname: armless\ntools: read, grep\n---\nText\n",
    "start/.claude/hooks.json": hooks(Stop="true"),
    "plugin/not-executable.sh": "#!/bin/sh\n",
    "plugin/windows.sh": "set -eu\r\n\r\nexit 0\r\n",
    "plugin/goes-on.sh": "absent-tool\nexit 0\n",
    "plugin/skills/fine/SKILL.md": SKILL,
    "plugin/skills/lower/skill.md": SKILL,
    "plugin/skills/group/deep/SKILL.md": SKILL,
    "plugin/skills/hooked/SKILL.md": "---\nhooks:\n  Stop:\n    - hooks:\n"
    '        - type: command\n          command: "absent-tool"\n---\nText\n',
    "plugin/.claude-plugin/commands/inside.md": SKILL,
    "plugin/.lsp.json": '{"go": {"command": "absent-tool", "extensionToLanguage": {".go": "go"}}}',
    "empty/.claude-plugin/plugin.json": '{"name": "empty"}',
    "empty/review/SKILL.md": SKILL,
    "invalid/.claude-plugin/plugin.json": '{"name": "invalid", "commands": "commands"}',
    "invalid/commands/go.md": SKILL,
    "start/.claude/agents/nameless.md": SKILL,
    "start/.claude/skills/flat.md": SKILL,
    "start/.claude/settings.json": json.dumps(
        {"permissions": {"deny": ["Bash("]}, "enabledPlugins": {"other@market": True}}
    ),
    "start/.mcp.json": json.dumps(
        {
            "mcpServers": {
                "misspelt": {"comand": "true"},
                "dies": {"command": "sh", "args": ["-c", "echo no token >&2; exit 1"]},
            }
        }
    ),
}
PROBLEMS = {
    "hook:mine:SubagentStart": "can't open file",
    "hook:mine:PostCompact": "absent-tool: not found",
    "hook:mine:PostToolUseFailure": "absent.sh: No such file",
    "skill:mine:unread": "not valid YAML",
    "skill:mine:unended": "has no end",
    "skill:mine:notepad": "Move it to skills/notepad/SKILL.md",
    "skill:linked": "a link to ../../absent",
    "agent:mine:armless": "Write `Read`",
    "hook:Stop": "Move it to .claude/settings.json",
    "hook:mine:SessionStart": "no config",
    "hook:mine:UserPromptSubmit": "can't open file",
    "hook:mine:PreToolUse": "chmod +x",
    "hook:mine:SessionEnd": "Unix line endings",
    "hook:mine:Notification": "Start it with `bash`",
    "skill:mine:wide": "Save the file as UTF-8",
    "hook:mine:PostToolUse": "absent-tool: command not found",
    "hook:mine:Stop": "No module named 'absent_module'",
    "hook:mine:SubagentStop": "absent-tool: not found",
    "hook:mine:preCompact": "Check the event's name",
    "hook:mine:hooked:Stop": "absent-tool: not found",
    "skill:mine:lower": "Move it to skills/lower/SKILL.md",
    "skill:mine:deep": "Move it to skills/deep/SKILL.md",
    "command:mine:inside": "Move it to commands/inside.md",
    "lsp:mine:go": "no command `absent-tool`",
    "plugin:empty": "Move review/SKILL.md to skills/review/SKILL.md",
    "plugin:invalid": "commands",
    "agent:nameless": "`name`",
    "skill:flat": "Move it to .claude/skills/flat/SKILL.md",
    "settings:.claude/settings.json": "drops `Bash(`",
    "plugin:other": "not installed",
    "mcp:misspelt": "needs a `command`",
    "mcp:dies": "no token",
}


@pytest.mark.parametrize("mode", ["sdk", pytest.param("cli", marks=pytest.mark.slow)])
def test_parts_are_checked_by_whatever_route_they_come(project, mode):
    project.files(MANIFEST | BROKEN | {"plugin/skills/wide/SKILL.md": ""})
    (project.folder / "plugin/skills/wide/SKILL.md").write_text(SKILL, encoding="utf-16")
    (project.folder / "start/.claude/skills/linked").symlink_to("../../absent")
    workflow = {
        "type": "direct",
        "execution_mode": mode,
        "plugins": ["plugin", "empty", "invalid"],
        "setup": ["mkdir -p ~/.claude/agents", "cp .claude/agents/* ~/.claude/agents/x.md"],
    }
    project.benchmark(workflows={"flow": workflow}, repository="start", evaluation=JUDGED)
    (trial,), _ = verified(project, code=2)
    problems = {part["id"]: part["problem"] for part in trial["parts"] if part["problem"]}
    expected = PROBLEMS | {"agent:x": "`name`"}
    assert sorted(problems) == sorted(expected)
    assert {name: text for name, text in problems.items() if expected[name] not in text} == {}


def test_unusual_parts_that_work_are_not_refused_and_verify_lists_them(project):
    project.files(
        MANIFEST
        | {
            "plugin/hooks/hooks.json": hooks(
                SessionStart="cd $CLAUDE_PLUGIN_DATA; echo '#!/bin/sh' > made; chmod +x made",
                PreToolUse='"${CLAUDE_PLUGIN_DATA}/made"',
                PostToolUse="absent-tool || python3 -c pass",
                Stop="python3 -c 'import calc' || exit 2",
                SubagentStop="if command -v absent-tool; then absent-tool; fi",
                PreCompact="A=1 grep -q never",
                SessionEnd="python3 -m unittest",
                UserPromptSubmit="cat absent.md 2>/dev/null || true",
                Notification="wc -l < absent.log || true",
            ),
            "start/test_calc.py": "import calc\n",
            "plugin/skills/shared/terms.md": SKILL,
            "plugin/commands/hint.md": "---\ndescription: Go: now\nargument-hint: [a] [b]\n---\n"
            "Read ../shared/terms.md",
            "plugin/agents/z/x.md": "---\nname: >-\n  folded\ndescription: Helps\n---\n",
            "plugin/skills/a/SKILL.md": "\ufeff---\r\nname: renamed\r\n---\r\nText\r\n",
            "plugin/skills/a/examples/SKILL.md": SKILL,
            "plugin/skills/hidden/SKILL.md": "---\nuser-invocable: false\n---\nText\n",
            "plugin/skills/_template/new/SKILL.md": SKILL,
            "plugin/skills/languages/de/SKILL.md": SKILL,
            "plugin/commands/de.md": "Read ${CLAUDE_PLUGIN_ROOT}/skills/languages/de/SKILL.md",
            "plugin/agents/team/helper.md": "---\nname: aide\nmodel: haiku\n---\nText\n",
            "start/.claude/agents/README.md": "About our agents",
            "start/.claude/commands/two words.md": SKILL,
            "start/.claude/skills/python/SKILL.md": '---\npaths: "*.py"\n---\nText\n',
            "start/.claude/settings.json": '\ufeff{"disabledMcpjsonServers": ["off"]}',
            "start/.mcp.json": '{"mcpServers": {"off": {"command": "absent-tool"}}}',
        }
    )
    project.benchmark(workflows={"flow": WITH_PLUGIN}, repository="start", evaluation=JUDGED)
    _, message = verified(project, code=0)
    assert "ok workflow flow:" in message
    assert "loaded skill: python, mine:a, mine:hidden" in message
    assert "loaded agent: mine:team:aide, mine:z:folded" in message
    assert "mine:PreToolUse, mine:PostToolUse" in message
    assert "does not know" not in message


def test_going_on_knowingly_and_a_hook_that_fails_later_are_noted(project):
    later = "grep -q calc.py && { echo cannot format >&2; exit 1; }; exit 0"
    blocks = "grep -q forbidden && { echo refused >&2; exit 2; }; exit 0"
    declared = hooks(PostToolUse=later, PreToolUse=blocks, Notification="absent-tool")
    project.files(MANIFEST | {"plugin/hooks/hooks.json": declared})
    workflow = WITH_PLUGIN | {"allow_broken": "hook:*:Notification"}
    project.benchmark(workflows={"direct": {"type": "direct"}, "flow": workflow})
    plain, run = project.run_all(rule({"bash": "forbidden"}, SOLVE))
    assert (plain["notes"], run["score"]) == ([], 100)
    assert run["broken_parts"] == ["hook:mine:Notification"]
    assert run["failed_hooks"] == {"PostToolUse:Write": 1}
    assert "hook:mine:Notification" in run["notes"][0]
    assert "PostToolUse:Write failed 1 time. It exited with 1: cannot format" in run["notes"][1]
    comparison = project.bench("compare", "bench.yaml", "--json").stdout
    assert "A hook failed in 1 of 1 run of flow-v1.0.0: PostToolUse:Write." in comparison
    assert "no effect in 1 of 1 run of flow-v1.0.0: hook:mine:Notification." in comparison


def test_a_model_that_a_subagent_names_and_the_service_lacks_is_the_workflows_fault(project):
    agent = "---\nname: helper\ndescription: Helps\nmodel: claude-nosuch-9\n---\nHelp.\n"
    project.files(MANIFEST | {"plugin/agents/helper.md": agent})
    project.benchmark(workflows={"flow": WITH_PLUGIN})
    call = {"description": "Go", "prompt": "Go", "run_in_background": False}
    spawn = tool("Agent", subagent_type="mine:helper", **call)
    script = rule({"status": 404}, agent="subagent", loop=True), rule(spawn, SOLVE)
    done = project.bench(*project.run_args(*script, runs=2), code=3)
    (run,) = json.loads(done.stdout)["runs"]
    assert (run["termination_reason"], run["score"]) == ("setup_error", None)
    assert "`mine:helper` asks for the model `claude-nosuch-9`" in run["detail"]
    assert "`claude-nosuch-9`, which bench does not know" in said(done)
    allowed = project.run(*script, more=["--allow-broken"])
    assert (allowed["score"], allowed["broken_parts"]) == (100, ["model:claude-nosuch-9"])


def test_a_plain_workflow_gets_no_trial(project):
    trials, message = verified(project, code=2)  # Its task has no reference.
    assert trials == []
    assert "workflow direct: declares nothing to load" in message
