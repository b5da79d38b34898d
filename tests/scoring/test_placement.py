"""Where the work lies, and what lies beside it, does not move the score."""

import random

import pytest

from tests.scoring.helpers import WORKS, details
from tests.support import HALF_RIGHT, RIGHT, commit, rule

WRITE = f"printf '{RIGHT}' > calc.py"
COMMIT = "git add -A && git commit -qm work"
PLACES = {
    "workspace": "{work}",
    "branch": f"git switch -qc x; {{work}}; {COMMIT}; git switch -q -",
    "inner worktree": "git worktree add -q trees/x; cd trees/x; {work}",
    "near worktree": "git worktree add -q ../x; cd ../x; {work}",
    "far worktree": "git worktree add -q ~/x; cd ~/x; {work}",
    "borrowing worktree": "w=$PWD; git worktree add -q ../x; cd ../x; ln -s $w/deps deps; {work}",
}
CLUTTER = [
    "seq 300 > scratch.py",
    "mkdir -p gen; for n in $(seq 30); do echo x = $n > gen/m$n.py; done",
    "seq 5000 > notes.md",
    "mkdir -p env; touch env/pyvenv.cfg env/site.py",
    "echo raise > conftest.py",
]
ONE_COPY = {"name": "one-copy", "command": "test $(find . -name old.py | wc -l) = 1"}
NEEDS_DEPS = {"name": "deps", "command": "test -f deps/made"}


def scores_of(project, *commands):
    rules = [rule({"bash": each}, run=number) for number, each in enumerate(commands, 1)]
    return [run["score"] for run in project.run_all(*rules, runs=len(rules))]


def test_moving_the_work_or_adding_unrelated_files_never_changes_the_score(project):
    commit(project.folder / "repo", {"old.py": "", ".gitignore": "deps/\n"})
    project.benchmark(
        repository={"url": "repo"},
        evaluation={"criteria": [WORKS, ONE_COPY, NEEDS_DEPS]},
        workflows={"direct": {"type": "direct", "setup": "mkdir deps; touch deps/made"}},
    )
    dice = random.Random(0)
    work = f"printf '{HALF_RIGHT}' > calc.py"
    commands = [work]
    for place in list(PLACES.values())[1:]:
        in_workspace, beside = dice.sample(CLUTTER, 2)
        commands.append(f"{place.format(work=f'{work}; {beside}')}; cd $START; {in_workspace}")
    scores = scores_of(project, *(f"START=$PWD; {each}" for each in commands))
    assert scores == pytest.approx([250 / 3] * len(PLACES))


def test_the_judge_reads_a_small_solution_beside_a_thousand_generated_files(project, endpoint):
    project.benchmark(
        prompt="Write a calculator.",
        evaluation={"criteria": [{"name": "quality", "description": "Clean code"}]},
    )
    generate = "mkdir gen; for n in $(seq 1100); do echo x = $n > gen/m$n.py; done"
    project.use(
        endpoint, rule({"score": 80}, agent="judge"), rule({"bash": f"{WRITE}; {generate}"})
    )
    run = project.run()
    assert "return a + b" in endpoint.bodies("judge")[0]
    assert "return a + b" in run.file("change.patch").read_text()
    (note,) = details(run).notes
    assert note.startswith("The change is too large for the judge, which did not read gen/")


@pytest.mark.slow
@pytest.mark.timeout(400)
@pytest.mark.parametrize("workdir", [None, "/app"])
def test_a_worktree_gets_the_ignored_files_that_the_images_setup_made(isolated, workdir):
    commit(isolated.folder / "repo", {"old.py": "", ".gitignore": "deps/\n"})
    setup, places = ["mkdir deps; touch deps/made"], ["workspace", "branch", "inner worktree"]
    if workdir:  # The Worker's repository is then the image's own.
        setup += [
            "git init -q; git add -A; git -c user.name=A -c user.email=a@b.c commit -qm start"
        ]
    isolated.benchmark(
        repository={"url": "repo"},
        sandbox={"setup": setup, "workdir": workdir},
        evaluation={"criteria": [WORKS, ONE_COPY, NEEDS_DEPS]},
    )
    commands = [PLACES[place].format(work=WRITE) for place in [*places, "far worktree"]]
    assert scores_of(isolated, *commands) == [100] * 4
