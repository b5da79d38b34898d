"""Finding a workflow's parts, choosing among them, and leaving them out by a variant or a patch."""

import json
import tarfile

import pytest

from orchestrator import bundles
from orchestrator.ablation.choice import choose_parts
from orchestrator.ablation.patch import make_patches
from orchestrator.batch.plan import plan_cells
from orchestrator.engines.choice import Engines
from orchestrator.errors import ConfigError
from orchestrator.store.results import Results
from tests.support import commit, git

SKILL = "---\ndescription: Does it.\n---\nDo it.\n"
MEMORY = "# Title\n## Style\nShort.\n## Tests, and a=b\nRun them.\n"


def hooks(*commands):
    listed = [{"type": "command", "command": command} for command in commands]
    return json.dumps({"hooks": {"Stop": [{"hooks": listed}]}}, indent=2)


REPOSITORY = {
    "CLAUDE.md": MEMORY,
    "src/CLAUDE.md": "Only here.",
    ".claude/rules/a [1].md": "A rule.",
    ".claude/skills/local/SKILL.md": SKILL,
    ".claude/settings.json": hooks("true", "echo"),
    ".mcp.json": '{"mcpServers": {"docs": {"command": "docs"}}}',
}
PLUGIN = {
    "kit/.claude-plugin/plugin.json": '{"name": "kit", "agents": ["./agents/a.md", "./b.md"]}',
    "kit/agents/a.md": SKILL,
    "kit/b.md": SKILL,
    "kit/commands/go.md": SKILL,
    "kit/skills/intro/SKILL.md": SKILL,
    "kit/skills/spare/SKILL.md": SKILL,
    "kit/skills/spare/data.bin": "\0\1",
    "kit/hooks/hooks.json": hooks("sh ${CLAUDE_PLUGIN_ROOT}/hooks/start.sh"),
    "kit/hooks/start.sh": "cat ../skills/intro/SKILL.md",
}
PHASES = {
    "plan": "Plan {{prompt}}",
    "implement": "/kit:go {{prompt}} {{previous_result}}",
    "review": "Review the work on {{prompt}}",
    "tidy": "Tidy up.",
}


def flow(phases):
    return {
        "type": "multi_command",
        "phases": [{"name": n, "prompt": p} for n, p in phases.items()],
    }


@pytest.fixture
def everything(project, subject):
    commit(project.folder / "repo", REPOSITORY)
    project.files(PLUGIN | {"bare/SKILL.md": SKILL, "helper.md": SKILL})
    more = {
        "plugins": ["kit"],
        "skills": ["bare"],
        "files": {".claude/agents/helper.md": "helper.md"},
        "mcp_servers": {"search": {"command": "search"}},
    }
    return subject(flow(PHASES) | more, repository="repo")


def names(subject):
    return [part.name for part in subject.parts]


def held(subject, *choices):
    return {p.name: p.held_fixed for p in choose_parts(subject.parts, choices) if p.held_fixed}


def apply_patches(project, subject, left_out):
    """Check that making the patches changes no file, then apply them."""

    def contents():
        return bundles.digest_files(bundles.collect(project.folder, project.folder))

    before = contents()
    patches, notes = make_patches(subject, left_out, (project.folder / "bench.yaml").read_bytes())
    assert contents() == before
    for patch in patches:
        file = subject.sources[0].folder.parent / "lean.patch"
        file.write_bytes(patch.content)
        git(patch.place, "apply", str(file))
    return notes


def boxes(subject, left_out, scratch):
    """Return the files that a variant's box gets on each task, and those that git knows there."""
    benchmark = subject.benchmark
    benchmark.workflows[:], whole = [subject.variant("lean", left_out)], subject.workflow
    results = Results(scratch, "calc", scripted=False)
    found = {}
    for cell in plan_cells(benchmark, Engines("local"), results, scratch):
        root = scratch / cell.task.id
        for archive in filter(None, [cell.start, cell.task_archive, cell.workflow_archive]):
            with tarfile.open(archive) as tar:
                tar.extractall(root, filter="tar")
        found[cell.task.id] = next(root.glob("work/*"))
    benchmark.workflows[:] = [whole]
    return found


def test_every_kind_of_part_is_found_in_every_place(everything):
    assert {part.name: part.kind for part in everything.parts} == {
        "CLAUDE.md#Style": "section",
        "CLAUDE.md#Tests, and a=b": "section",
        ".claude/rules/a [1].md": "rule",
        "src/CLAUDE.md": "rule",
        **dict.fromkeys(["mcp:docs", "mcp:search"], "mcp"),
        **dict.fromkeys(["skill:local", "skill:kit:intro", "skill:kit:spare"], "skill"),
        "skill:bare": "skill",
        "command:kit:go": "command",
        **dict.fromkeys(["agent:helper", "agent:kit:a", "agent:kit:b"], "subagent"),
        **dict.fromkeys(["hook:Stop", "hook:Stop (2)", "hook:kit:Stop"], "hook"),
        **{f"phase:{name}": "phase" for name in PHASES},
    }


def test_a_patch_removes_its_parts_and_no_others(project, subject, everything):
    whole = names(everything)
    first = {"CLAUDE.md#Style", "hook:Stop (2)", "agent:kit:b", "skill:kit:spare", "phase:review"}
    assert apply_patches(project, everything, first) == []
    git(project.folder / "repo", "commit", "-qam", "Lean")
    assert names(lean := subject()) == [name for name in whole if name not in first]
    assert "b.md" not in (project.folder / "kit/.claude-plugin/plugin.json").read_text()

    kept = ["command:kit:go", "phase:plan", "phase:implement"]
    assert apply_patches(project, lean, set(whole) - set(kept)) == []
    git(project.folder / "repo", "commit", "-qam", "Leaner")
    assert [name for name in names(subject()) if name != "CLAUDE.md#Title"] == kept
    assert (project.folder / "bare/SKILL.md").exists() and not (
        project.folder / "helper.md"
    ).exists()
    assert {"skills", "files", "mcp_servers"}.isdisjoint(
        project.read_benchmark()["workflows"]["flow"]
    )


def test_a_variant_lacks_its_parts_and_git_cannot_show_them(everything, tmp_path_factory):
    left_out = {"CLAUDE.md#Style", ".claude/rules/a [1].md", "skill:bare", "agent:kit:a"}
    (box,) = boxes(everything, left_out, tmp_path_factory.mktemp("box")).values()
    assert (box / "CLAUDE.md").read_text() == "# Title\n## Tests, and a=b\nRun them.\n"
    assert not (box / ".claude/rules").exists() and (box / ".claude/agents/helper.md").exists()
    assert (box / ".claude/settings.json").read_text() == REPOSITORY[".claude/settings.json"]
    assert not any(text in git(box, "log", "-p") for text in ("Short.", "A rule."))
    assert {file.name for file in box.parent.parent.glob("*/plugin-0/**/?.md")} == {"b.md"}
    variant = everything.variant("lean", {*left_out, "phase:tidy", "mcp:search"})
    assert (variant.skills, variant.mcp_servers, len(variant.phases)) == ([], {}, 3)


def test_a_plugin_with_nothing_left_is_not_loaded_and_leaves_the_file(project, subject):
    project.files({"kit/skills/only/SKILL.md": SKILL})
    taken = subject({"plugins": "kit"})
    assert taken.variant("lean", ["skill:kit:only"]).plugins == []
    apply_patches(project, taken, ["skill:kit:only"])
    assert project.read_benchmark()["workflows"]["flow"] == {"type": "direct"}


def test_each_task_keeps_its_own_version_and_the_patch_spares_what_changed(
    project, subject, tmp_path_factory
):
    repo = project.folder / "repo"
    old = commit(repo, {"CLAUDE.md": "## A\nold\n## B\nold\n", ".claude/settings.json": "{}"})
    new = commit(repo, {"CLAUDE.md": "## A\nnew\n## B\nnew\n", ".claude/settings.json": hooks("x")})
    commit(repo, {"CLAUDE.md": "## A\nnew\n## B\nnewer\n"})
    refs = {"old": old, "new": new}
    tasks = [
        {"id": n, "prompt": n, "repository": {"url": "repo", "ref": r}} for n, r in refs.items()
    ]
    taken = subject({}, prompt=None, tasks=tasks)
    found = boxes(taken, {"CLAUDE.md#A", "hook:Stop"}, tmp_path_factory.mktemp("box"))
    for name, box in found.items():
        assert (box / "CLAUDE.md").read_text() == f"## B\n{name}\n"
        assert not json.loads((box / ".claude/settings.json").read_text()).get("hooks")
    (note,) = apply_patches(project, taken, ["CLAUDE.md#A", "CLAUDE.md#B"])
    assert "leaves CLAUDE.md#B alone" in note
    assert (repo / "CLAUDE.md").read_text() == "## B\nnewer\n"


@pytest.mark.parametrize("how", ["link", "import", "absent"])
def test_sections_of_agents_md_count_where_claude_code_reads_it(
    project, subject, tmp_path_factory, how
):
    repo = project.folder / "repo"
    repo.mkdir()
    if how == "link":
        (repo / "CLAUDE.md").symlink_to("AGENTS.md")
    commit(repo, {"AGENTS.md": MEMORY} | ({"CLAUDE.md": "@AGENTS.md"} if how == "import" else {}))
    taken = subject({}, repository="repo")
    assert names(taken)[0] == ("CLAUDE.md#Style" if how == "link" else "AGENTS.md#Style")
    (box,) = boxes(taken, names(taken), tmp_path_factory.mktemp("box")).values()
    apply_patches(project, taken, names(taken))
    assert (box / "AGENTS.md").read_text() == (repo / "AGENTS.md").read_text() == "# Title\n"


@pytest.mark.parametrize("source", ["repo/.claude", "mine"])
def test_a_laid_part_that_is_left_out_uncovers_no_copy_in_the_repository(
    project, subject, tmp_path_factory, source
):
    commit(project.folder / "repo", {".claude/skills/a/SKILL.md": SKILL, "a.py": ""})
    project.files({f"{source}/skills/a/SKILL.md": f"{SKILL}Newer."})
    taken = subject({"files": {".claude": source}}, repository="repo")
    (box,) = boxes(taken, ["skill:a"], tmp_path_factory.mktemp("box")).values()
    assert not list(box.rglob("SKILL.md"))
    notes = apply_patches(project, taken, ["skill:a"])
    assert not (project.folder / source / "skills/a/SKILL.md").exists()
    assert ["has its own" in note for note in notes] == [True] * (source == "mine")


def test_a_folder_that_is_no_repository_has_parts_that_git_ignores(
    project, subject, tmp_path_factory
):
    project.files({"app/.gitignore": "*.local.md", "app/CLAUDE.local.md": MEMORY})
    taken = subject({}, repository="app")
    (box,) = boxes(taken, names(taken), tmp_path_factory.mktemp("box")).values()
    apply_patches(project, taken, names(taken))
    for folder in (box, project.folder / "app"):
        assert (folder / "CLAUDE.local.md").read_text() == "# Title\n"


def test_a_monorepo_has_the_sections_above_its_project(project, subject, tmp_path_factory):
    commit(project.folder / "repo", {"CLAUDE.md": "Root.", "app/CLAUDE.md": "App.", "app/a.py": ""})
    taken = subject({}, repository={"url": "repo", "path": "app"})
    assert names(taken) == ["../CLAUDE.md", "CLAUDE.md"]
    (box,) = boxes(taken, ["../CLAUDE.md"], tmp_path_factory.mktemp("box")).values()
    assert [(box / name).read_text() for name in ("CLAUDE.md", "app/CLAUDE.md")] == ["", "App."]


def test_a_fetched_plugin_gets_a_patch_for_its_own_repository(project, subject):
    commit(project.folder / "remote", PLUGIN)
    url = (project.folder / "remote").as_uri()
    taken = subject({"plugins": [{"url": url, "path": "kit"}]})
    (patch,), _ = make_patches(taken, ["command:kit:go"], b"")
    assert patch.place == url and b"--- a/kit/commands/go.md" in patch.content


def test_phases_that_another_workflow_shares_are_left_to_the_user(project, subject):
    phases = "[{name: a, prompt: '{{prompt}}'}, {name: b, prompt: '{{prompt}}'}]"
    one = f"{{type: multi_command, phases: {phases}}}"
    project.files(
        {"bench.yaml": f"name: c\nprompt: p\nworkflows:\n  flow: &w {one}\n  other: *w\n"}
    )
    (note,) = apply_patches(project, subject(), ["phase:b"])
    assert note == "Take `phases[1]` out of the workflow in bench.yaml by hand."


def test_what_others_need_is_held_fixed_unless_they_go_together(everything):
    anyway = " Name it with --part to test it anyway."
    assert held(everything) == {
        "skill:kit:intro": f"hook:kit:Stop refers to its files.{anyway}",
        "command:kit:go": "phase:implement names it.",
        "phase:plan": "phase:implement takes its result.",
        "phase:implement": "it gives the Worker the task.",
        "phase:review": "phase:tidy is not told the task, so it may need this phase's work."
        + anyway,
    }
    assert held(everything, "start=*:intro,hook:kit:*", "phase:review") == {}
    assert held(everything, "phase:plan").keys() == {"phase:plan"}
    assert len(held(everything, "core=command:*,phase:plan,phase:implement")) == 3


def test_part_narrows_and_groups(everything):
    def chosen(*choices):
        return {each.name: len(each.members) for each in choose_parts(everything.parts, choices)}

    assert chosen("CLAUDE.md") == {"CLAUDE.md#Style": 1, "CLAUDE.md#Tests, and a=b": 1}
    assert chosen("CLAUDE.md#Tests, and a=b", ".claude/rules/a [1].md").keys() < {
        *names(everything)
    }
    assert chosen("mcp:*", "memory = CLAUDE.md, src/*") == {
        "memory": 3,
        "mcp:docs": 1,
        "mcp:search": 1,
    }
    assert chosen("mcp:docs,mcp:search") == {"mcp:docs,mcp:search": 2}
    assert chosen("agent:*", "g=agent:kit:a", "g=mcp:*") == {
        "g": 3,
        "agent:helper": 1,
        "agent:kit:b": 1,
    }
    for choices, problem in [
        (["CLAUDE.md#style"], "Did you mean `CLAUDE.md#Style`"),
        (["a=mcp:*", "b=mcp:docs"], "mcp:docs is in both `a` and `b`"),
        (["=mcp:*"], "needs a name"),
        (["a="], "no part matches"),
    ]:
        with pytest.raises(ConfigError, match=problem):
            chosen(*choices)
