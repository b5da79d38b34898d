"""`bench mine`, from a repository to scores."""

import json
import shutil
import signal

import pytest

from tests.mining.histories import START, Repository
from tests.support import git, rule


@pytest.fixture
def repo(project):
    (project.folder / "bench.yaml").unlink()
    shutil.rmtree(project.folder / "hidden")
    return Repository(project.folder, START)


def mine(project, *args, code=0):
    done = project.bench("mine", "--json", *args, code=code)
    return json.loads(done.stdout), done.stderr


@pytest.mark.timeout(600)
def test_a_history_becomes_a_benchmark_that_tells_work_apart(image, project, repo, endpoint):
    older = repo.feature("older")
    idle = repo.commit("Rename", {"base.py": "x = 1\n", "tests/test_x.py": "def test_x(): pass"})
    repo.commit("Guide Claude", {"CLAUDE.md": "Today's rules"})
    result, log = mine(project, "--no-model", "--count=1")
    assert result["tasks"] == [{"id": f"add-older-{older[:7]}", "commit": older}]
    assert [each["commit"] for each in result["rejected"]][1:] == [idle]
    assert "-1 no test fails before it" in log and "bench run bench.yaml" in log
    assert repo.git("status", "--short", "--ignored") == "?? bench.yaml"

    project.place = "--isolated"
    solve = {"bash": "grep Today CLAUDE.md && echo 'older = lambda: 5000' > older.py"}
    done = project.bench(*project.run_args(rule(solve)), "--jobs=2")
    scores = {run["workflow_name"]: run["score"] for run in json.loads(done.stdout)["runs"]}
    assert scores == {"direct": 0, "current": 100}
    assert "Measuring" not in done.stderr

    answer = {"prompt": "I need a number.\nreturn 5 * 1000", "brief": "It is 5000."}
    project.use(endpoint, rule({"answer": answer}, agent="judge"))
    _, log = mine(project, "--count=1", "--output=capped.yaml", "--max-cost=0.001")
    assert "might pass the --max-cost" in log and not endpoint.requests
    for name in ("model.yaml", "again.yaml"):
        _, log = mine(project, "--count=1", f"--output={name}")
        assert "should cost at most $" in log and len(endpoint.requests) == 1
    written = (project.folder / "again.yaml").read_text()
    assert "tags: [model-written]" in written and "brief: It is 5000." in written
    assert "the new file `older.py`" in written and "5 * 1000" not in written


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_mining_goes_on_after_an_interruption_and_respects_removed_tasks(image, project, repo):
    commits = [repo.feature(name) for name in ("a", "b", "c")]
    process = project.start("mine", "--no-model", "--count=2", "--jobs=1")
    next(line for line in process.stderr if "kept" in line)
    process.send_signal(signal.SIGINT)
    assert "Run the same command again" in process.communicate()[1]
    assert process.returncode == 130 and not (project.folder / "bench.yaml").exists()
    log = project.bench("--verbose", "mine", "--no-model", "--count=1").stderr
    assert "kept" in log and "box" not in log.replace("sandbox", "")

    file = project.folder / "bench.yaml"
    head, _, rest = file.read_text().partition("  - id:")
    file.write_text(head + "# My note\n" + rest[rest.index("# Mined") :])
    newest = repo.feature("d")
    result, _ = mine(project, "--no-model", "--count=2")
    assert [task["commit"] for task in result["tasks"]] == [newest, commits[1]]
    assert "# My note" in file.read_text()


@pytest.mark.slow
def test_a_failing_install_is_shown_with_the_flag_that_helps(image, project, repo):
    repo.feature("a")
    repo.feature("b")
    result, log = mine(project, "--no-model", "--setup=echo no such package; exit 1", code=2)
    assert result["file"] is None and not (project.folder / "bench.yaml").exists()
    assert "no such package" in log and "--setup" in log
    _, after_first, after_second = log.partition("commits looked at")[0].split(": rejected, ")
    assert "\n  no such package\n" in after_first and "--setup" in after_first
    assert "no such package" not in after_second
    assert "Step " not in log


def test_bad_input_gets_its_cause_and_a_remedy(project, repo, tmp_path_factory):
    def refusal(*args):
        return project.bench("mine", "--no-model", *args, code=2).stderr

    other = tmp_path_factory.mktemp("other")
    assert "is not in a git repository" in refusal(str(other))
    assert "No commit changes both source and tests" in refusal()
    repo.feature("a")
    assert "an earlier --since" in refusal("--since=2090-01-01")
    assert "is no date" in refusal("--since=whenever")
    git(other, "clone", "-q", "--depth=1", f"file://{repo.folder}", "shallow")
    assert "git fetch --unshallow" in refusal(str(other / "shallow"))
    Repository(other / "untested", {"a.py": ""})
    assert "has no tests" in refusal(str(other / "untested"))
    assert "bench mine" in project.bench("init", code=2).stderr
    assert repo.git("status", "--short", "--ignored") == ""
