"""`bench ablate`, with the real Claude Code."""

import json

import pytest
import yaml

from tests.support import SOLVE, commit, git, rule, tool

SKILL = "---\ndescription: " + "Reviews the work. " * 20 + "\n---\nReview.\n"
CRITERIA = {"criteria": [{"name": "works", "command": "test -f calc.py"}]}
DOLLAR = {"usage": {"input_tokens": 1000}}


def set_up(project, sections, *rules):
    memory = "# Calc\n" + "".join(
        f"## {name}\nRule of {name}. {'Text. ' * 40}\n" for name in sections
    )
    commit(project.folder / "repo", {"CLAUDE.md": memory})
    project.benchmark(
        repository="repo",
        evaluation=CRITERIA,
        comparison={"min_difference": 90},
        prices={"sonnet": {"input": 1000, "output": 0}},
    )
    project.files({"script.yaml": yaml.safe_dump({"rules": list(rules)})})


def ablate(project, *more, code=0):
    options = ["--workflow=direct", "--model-script=script.yaml", project.place, "--jobs=2"]
    return project.bench("ablate", "bench.yaml", *options, *more, code=code)


def edit(project, **keys):
    project.benchmark(**project.read_benchmark() | keys)


def verdicts(result):
    return {part["name"]: part["verdict"] for part in result["parts"]}


def test_a_dry_run_needs_no_credential_and_gives_tokens_use_and_cost(project):
    project.files({"review/SKILL.md": SKILL, "rules.md": "Be careful. " * 100})
    direct = {"type": "direct", "skills": ["review"], "files": {"CLAUDE.md": "rules.md"}}
    project.benchmark(workflows={"direct": direct}, evaluation=CRITERIA)
    run = project.run(rule(tool("Skill", skill="review"), SOLVE))
    done = project.bench(
        "ablate", "bench.yaml", "--workflow=direct", "--dry-run", "--local", "--json"
    )
    result = json.loads(done.stdout)
    memory, skill = result["parts"]
    assert (memory["name"], memory["usage"], memory["verdict"]) == ("CLAUDE.md", None, None)
    assert 300 <= memory["tokens"] <= 450 and 85 <= skill["tokens"] <= 100
    assert (skill["name"], skill["usage"]["share"]) == ("skill:review", 100)
    assert result["plan"]["expected_cost_usd"] == pytest.approx(
        16 * run["metrics"]["total_cost_usd"]
    )
    assert "made with a scripted model" in result["notes"][0]
    assert not list(project.results.rglob(".ablations"))


def test_a_cap_stops_the_experiment_and_a_changed_part_cannot_resume_it(project):
    set_up(
        project, ["Needed"], rule(DOLLAR | SOLVE, DOLLAR, request="Rule of Needed"), rule(DOLLAR)
    )
    done = ablate(project, "--max-cost=4.5", "--jobs=1", "--json", code=3)
    result = json.loads(done.stdout)
    assert (result["scored_runs"], result["lean"]) == (2, None)
    assert verdicts(result) == {"CLAUDE.md#Needed": "inconclusive"}
    assert "--max-cost of $4.5" in done.stderr
    commit(project.folder / "repo", {"CLAUDE.md": "## Needed\nOther."})
    edit(project, prompt="Another task.", defaults={"effort": "low"})
    changed = "changed since it began: `effort`, the prompt of calc, CLAUDE.md#Needed"
    assert changed in ablate(project, "--resume", code=2).stderr


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (["--output=bench.yaml"], "bench.yaml exists, and is no patch"),
        (["--part=CLAUDE.md#a"], "Did you mean `CLAUDE.md#A`"),
        (["--confirm-runs=1"], "can confirm nothing"),
        (["--resume"], "No ablation of `direct` has begun"),
    ],
)
def test_bad_options_are_refused_before_anything_runs(project, options, problem):
    set_up(project, ["A"], rule(SOLVE))
    assert problem in ablate(project, *options, code=2).stderr
    assert not project.results.exists()


def test_a_workflow_without_parts_is_refused(project):
    project.files({"script.yaml": yaml.safe_dump({"rules": [rule(SOLVE)]})})
    assert "has no parts to leave out" in ablate(project, code=2).stderr


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_one_needed_section_of_seven_is_named_confirmed_and_kept(anywhere):
    project, sections = anywhere, [f"Part{number}" for number in range(7)]
    solves = rule(DOLLAR | SOLVE, DOLLAR, request="Rule of Part4", workflow="direct")
    set_up(project, sections, solves, rule(DOLLAR))
    # The experiment costs $24, so the cap leaves the confirmation one run.
    stopped = json.loads(ablate(project, "--max-cost=26.5", "--jobs=1", "--json", code=3).stdout)
    assert stopped["lean"]["patches"] == []
    done = ablate(project, "--resume", "--max-cost=100", "--output=lean.patch", "--json")
    result = json.loads(done.stdout)
    assert verdicts(result) == {
        f"CLAUDE.md#{name}": "helps" if name == "Part4" else "inconclusive" for name in sections
    }
    assert result["lean"]["outcome"] == "confirmed"
    fresh = result["lean"]["comparison"]["n"] + result["lean"]["comparison"]["against_n"]
    folders = list(project.results.rglob("run.json"))
    assert len(folders) == 16 + fresh
    repo = project.folder / "repo"
    assert git(repo, "status", "--porcelain") == ""
    git(repo, "apply", "../lean.patch")
    assert [line for line in (repo / "CLAUDE.md").read_text().splitlines() if "#" in line] == [
        "# Calc",
        "## Part4",
    ]
    project.bench("show", folders[0].parent.name)
    assert "CLAUDE.md#Part4" in project.bench("report", "bench.yaml", "--output=-").stdout


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_lean_workflow_that_turns_out_worse_gets_no_patch(project):
    set_up(project, ["A", "B", "C"], rule(SOLVE, request="Rule of [ABC]"), rule({"text": "No."}))
    ablate(project, "--confirm-runs=0", "--output=early.patch")
    done = ablate(project, "--resume", "--confirm-runs=20", "--output=lean.patch")
    assert "Worse: " in done.stdout and not (project.folder / "lean.patch").exists()
    assert f"Do not apply {project.folder / 'early.patch'}" in done.stdout


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_resumed_confirmation_takes_the_new_margin_and_counts_its_own_spending(project):
    set_up(project, ["A"], rule(DOLLAR | SOLVE, DOLLAR))
    edit(project, comparison={"min_difference": 5})
    ablate(project, "--max-cost=3", code=3)
    assert "An earlier ablation is unfinished" in ablate(project, "--max-cost=3", code=3).stderr
    done = ablate(project, "--resume", "--max-cost=100", "--confirm-runs=4")
    assert "Spent so far: $16.00 on 8 runs, and $3" in done.stderr
    assert "A loss of 5 points is not ruled out" in done.stdout
    edit(project, comparison={"min_difference": 90})
    assert "rules out a loss of 90 points" in ablate(project, "--resume").stdout
