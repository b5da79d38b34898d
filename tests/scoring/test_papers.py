import pytest

from orchestrator.config.load import load_benchmark
from orchestrator.errors import ConfigError
from orchestrator.scoring import measures
from orchestrator.scoring.evidence import select_evidence
from orchestrator.scoring.papers import document_paths, working_papers
from sandbox.contract.checks import Change, FileChange
from tests.scoring.helpers import WORKS


def task(project, **keys):
    project.benchmark(**keys)
    return load_benchmark(project.folder / "bench.yaml").tasks[0]


def file(path, patch="@@ -0,0 +1 @@\n+x\n", status="new", added=1):
    return FileChange(path=path, patch=patch, status=status, added=added, removed=0)


def change(*paths, status="new", **more):
    return Change(found_in="workspace", files=[file(p, status=status) for p in paths], **more)


def test_each_plugins_documents_are_found(project):
    expected = {
        "spec": ["SPEC.md", "docs/superpowers/specs/a-design.md", "specs/001-a/spec.md"],
        "plan": [".bench/plans/a.md", "docs/superpowers/plans/a.md", "specs/plan.md"],
        "tasks": ["specs/001-a/tasks.md"],
    }
    paths = [path for each in expected.values() for path in each if ".bench" not in path]
    found = change(*paths, "README.md", "docs/tasks.md", elsewhere=[".bench/plans/a.md"])
    assert {r.name: document_paths(r, found) for r in task(project).evaluation.rubrics} == expected


def test_papers_are_told_from_work_wherever_they_lie(project):
    papers = {"PLAN.md", "notes/api-design.md", "TODO.txt", ".claude/a.json", "specs/a/b.md"}
    work = {"README.md", "docs/usage.md", "plan.py", "specs/a.spec.js", ".github/ISSUE.md"}
    work |= {"requirements.txt", "docs/tasks.md", "CHANGELOG.md"}
    assert working_papers(task(project), change(*papers, *work)) == papers
    assert working_papers(task(project), change("docs/design.md", status="changed")) == set()


def test_the_task_and_the_user_overrule_what_is_a_paper(project):
    own = {"papers": ["journal/", "!NOTES.md"]}
    asked = task(project, prompt="Write DESIGN.md, and fill specs/.", evaluation=own)
    found = change("DESIGN.md", "specs/a.md", "NOTES.md", "journal/1.org", "plan.md")
    assert working_papers(asked, found) == {"journal/1.org", "plan.md"}


def test_papers_are_shown_if_there_is_nothing_else_and_are_still_no_code(project):
    evidence = select_evidence(task(project), change("plan.md"))
    assert (len(evidence.patches), evidence.work) == (1, [])


def test_no_name_that_gives_the_workflow_away_reaches_the_judge(project):
    ignored = dict.fromkeys(["docs/superpowers/", "plans/", "PLAN.md", "out/"], "ignored by git")
    ignored |= dict.fromkeys([".venv/", ".claude/worktrees/a/env/"], "a virtual environment")
    found = change("a.py", ".taskmaster/tasks.json", "_bmad/a.yaml", ignored=ignored)
    evidence = select_evidence(task(project), found)
    assert [line.split()[0] for line in evidence.omissions_for_judge] == ["out/", ".venv/"]
    assert [each.path for each in evidence.work] == ["a.py"]


def test_dense_data_is_left_out_before_it_makes_the_judges_prompt_too_long(project):
    source = "+    return self._totals.get(account_name, default_value)\n" * 3000
    files = [file("a.py", source), file("a.csv", "+1,7,3,9\n" * 20_000)]
    evidence = select_evidence(task(project), Change(found_in="workspace", files=files))
    assert (evidence.patches, evidence.omissions_for_judge) == ([source], ["a.csv (too large)"])


@pytest.mark.parametrize("saved", ["plain", "windows"])
def test_a_template_of_ones_own_sets_the_dimensions(project, saved):
    text = "# Mine\n\n## Risk awareness\nHigh is good.\n```\n## Not one\n```\n## Cost ##\n"
    content = text if saved == "plain" else "\ufeff" + text.replace("\n", "\r\n")
    (project.folder / "mine.md").write_bytes(content.encode())
    rubrics = {"spec": False, "tasks": "off", "plan": {"template": "mine.md", "weight": 1}}
    evaluation = task(project, evaluation={"criteria": [WORKS], "rubrics": rubrics}).evaluation
    (plan,) = evaluation.rubrics
    assert (plan.dimensions, plan.text) == (["risk_awareness", "cost"], text.strip())
    assert (plan.weight, evaluation.criteria[0].weight) == (0.5, 0.5)
    assert project.folder / "mine.md" in evaluation.secrets


@pytest.mark.parametrize(
    ("evaluation", "words"),
    [
        ({"rubrics": {"plans": {"weight": 1}}}, "Did you mean `plan`"),
        ({"rubrics": {"plan": {"template": "bench.yaml"}}}, "## Heading"),
        ({"rubrics": {"plan": {"enabled": False, "weight": 1}}}, "turned off"),
        ({"rubrics": "plan"}, "expected `false`"),
        ({"reference": "bench.yaml"}, "name a folder"),
    ],
)
def test_slips_are_named(project, evaluation, words):
    with pytest.raises(ConfigError, match=words):
        task(project, evaluation=evaluation)


def test_measures_count_the_functions_that_were_touched_in_any_language():
    python = "def old():\n    return 1\n\ndef new(a):\n    if a:\n        return 2\n"
    patch = "@@ -2,1 +2,5 @@\n     return 1\n+\n+def new(a):\n+    if a:\n+        return 2\n"
    script = "function f(a, b) { return a && b || 0 ? 1 : 2; }\n"
    work = [file("a.py", patch, "changed", 4), file("b.js"), file("tests/test_a.py", added=7)]
    assert measures.measure(work, {"a.py": python, "b.js": script}).model_dump() == {
        "files": 3,
        "lines_added": 12,
        "lines_removed": 0,
        "test_lines": 7,
        "functions": 2,
        "mean_complexity": 3,
        "max_complexity": 4,
    }
    assert measures.measure(work, {"a.py": python}).functions is None


def test_code_that_takes_too_long_to_analyse_is_unknown_and_holds_up_nothing(monkeypatch):
    monkeypatch.setattr(measures, "_ANALYSER", measures._Analyser())
    monkeypatch.setattr(measures, "MAX_SECONDS", 0.2)
    slow = measures.measure([file("a.py")], {"a.py": "def f(a):\n return a\n" * 200_000})
    assert (slow.functions, slow.lines_added) == (None, 1)
    assert measures.measure([file("a.py")], {"a.py": "def f(a):\n return a\n"}).functions == 1
