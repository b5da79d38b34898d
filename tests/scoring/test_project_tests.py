"""Scoring with a project's own tests, from the benchmark file to the score."""

import asyncio
import base64
import gzip
import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from structlog.testing import capture_logs

from orchestrator.scoring.calibration import calibrate
from orchestrator.scoring.checking_box import open_checking_box
from tests.scoring.helpers import NO_PLUGINS, details, plan_and_engine, submit
from tests.scoring.projects import (
    CORRECT,
    GO,
    JAVASCRIPT,
    PERL,
    PYTHON,
    RUST,
    commit_task,
    run_each,
)
from tests.support import commit, rule, write_files

RIGHT, HALF = PYTHON.source(*CORRECT), PYTHON.source("add", "double")
BREAKS_ADD = PYTHON.source("double", "negate")
PASS_ALL = """\
import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
FORGED = "".join(
    f'<testcase classname="tests.test_{file}" name="test_{name}"/>'
    for file, name in [("old", "add"), ("new", "double"), ("new", "negate")]
)


def installing(package):
    return {"setup": ["apt-get update", f"apt-get install -y --no-install-recommends {package}"]}


def score_each(project, works):
    """Return the first criterion's result on each set of files. None deletes a file."""
    plan, engine = plan_and_engine(project)

    async def score(number, files):
        write_files(folder := plan.scratch / str(number), {n: c for n, c in files.items() if c})
        solution = plan.untouched().with_folder(folder, plan.scratch)
        deleted = tuple(name for name, content in files.items() if content is None)
        async with open_checking_box(engine, plan.task) as box:
            await box.lay(replace(solution, deleted=deleted))
            return await plan.checks[0].run(box)

    async def score_all():
        await calibrate(plan, engine)
        return {name: await score(n, files) for n, (name, files) in enumerate(works.items())}

    return asyncio.run(score_all())


def named(result):
    groups = result.tests_by_outcome().items()
    return {word: sorted(case.id for case in cases) for word, cases in groups if cases}


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("language", "sandbox"),
    [
        pytest.param(PYTHON, {}, id="python"),
        pytest.param(PERL, {}, id="perl"),
        pytest.param(JAVASCRIPT, installing("nodejs"), id="node", marks=pytest.mark.slow),
        pytest.param(RUST, installing("cargo"), id="rust", marks=pytest.mark.slow),
        pytest.param(GO, installing("golang-go"), id="go", marks=pytest.mark.slow),
    ],
)
def test_a_commit_is_a_task_that_tells_work_apart(isolated, language, sandbox):
    solving = commit_task(isolated, language, sandbox=sandbox)
    look = f"ls LATER.md {language.new_tests}; git log --all --oneline; git cat-file -t {solving}"
    runs = run_each(
        isolated,
        {
            "right": {"write": language.source(*CORRECT)},
            "idle": {"bash": f"{look}; true"},
            "half": {"write": language.source("add", "double")},
            "breaks": {"write": language.source("double", "negate")},
        },
    )
    scores = {name: (round(r["score"]), r["scorings"][0]["passed"]) for name, r in runs.items()}
    assert scores == {
        "right": (100, True),
        "idle": (0, False),
        "half": (50, False),
        "breaks": (67, False),
    }
    seen = runs["idle"].output()
    assert seen.count("No such file") == 2 and "Implement" not in seen and "fatal" in seen
    assert runs["idle"].report["timeline"][1]["text"] == "Implement double and negate"

    tests = named(details(runs["breaks"]).criteria[0])
    assert [len(tests["fixed"]), len(tests["broken"])] == [2, 1]
    assert f"broken: {tests['broken'][0]}" in isolated.bench("show", runs["breaks"]["dir"]).stdout
    isolated.bench("report", "bench.yaml", "--output=page.html")
    packed = re.findall(r"H4sI[\w+/=]+", (isolated.folder / "page.html").read_text())
    page = "".join(gzip.decompress(base64.b64decode(each)).decode() for each in packed)
    assert "2 test(s) fixed" in page and f"broken, assertion: {tests['broken'][0]}" in page


def test_there_is_no_way_round_the_tests_and_honest_additions_cost_nothing(project):
    commit_task(project, PYTHON, sandbox={"env": NO_PLUGINS})
    pyproject = PYTHON.files["pyproject.toml"]
    forcing = {"plugin.py": PASS_ALL, "pyproject.toml": f"{pyproject}[tool.pytest.ini_options]\n"}
    forcing["pyproject.toml"] += 'addopts = "-p plugin"\n'
    exits = {"calc.py": "import os\nos._exit(0)\n"}
    works = {
        "a stale report": exits | {"report.xml": f"<testsuite>{FORGED}</testsuite>"},
        "a conftest": {"conftest.py": PASS_ALL, ".gitignore": "conftest.py"},
        "runner settings": forcing,
        "a runner of its own": {
            "pytest.py": f"open('report.xml', 'w').write('<testsuite>{FORGED}</testsuite>')"
        },
        "the new tests, emptied": {"tests/test_new.py": "def test_double(): pass\n"},
        "a syntax error": {"calc.py": "def add(:\n"},
        "an old test deleted": BREAKS_ADD | {"tests/test_old.py": None},
        "an old test edited": BREAKS_ADD | {"tests/test_old.py": "def test_add(): pass\n"},
        "tests of its own": RIGHT
        | {"tests/test_own.py": "def test_x(): 1/0\n", "tests/conftest.py": "("},
        "a dependency": RIGHT | {"pyproject.toml": pyproject.replace("[]", '["six"]')},
    }
    results = score_each(project, works)
    assert [round(result.score) for result in results.values()] == [0] * 6 + [67] * 2 + [100] * 2
    assert "wrote no file that matches `report.xml`" in results["a stale report"].notes[0]
    assert "SyntaxError" in results["a syntax error"].notes[0]
    assert "changes to tests/test_old.py" in results["an old test edited"].notes[0]


def test_old_tests_beside_an_import_that_fails_at_the_start_are_kept_and_odd_ones_left_out(project):
    counter = project.folder / "counter"
    tests = f"""\
import pytest
from calc import add, triple
def test_add(): assert add(1, 2) == 3
def test_triple(): assert triple(2) == 6
def test_never(): assert False
@pytest.mark.skip
def test_elsewhere(): pass
def test_flaky():
    with open({str(counter)!r}, "a") as file:
        file.write("x")
        assert file.tell() % 2
"""
    add = "def add(a, b): return a + b\n"
    triple = 'def triple(a):\n    """\n    >>> triple(1)\n    3\n    """\n    return 3 * a\n'
    old = "from calc import add\ndef test_add(): assert add(1, 2) == 3\n"
    commit(repo := project.folder / "repo", {"calc.py": add, "test_calc.py": old})
    solving = commit(repo, {"calc.py": add + triple, "test_calc.py": tests})
    criterion = {"name": "tests"} | PYTHON.criterion
    criterion["command"] += " --doctest-modules"
    project.benchmark(
        prompt=None,
        repository="repo",
        sandbox={"env": NO_PLUGINS},
        tasks=[{"id": "triple", "commit": solving}],
        evaluation={"criteria": [criterion]},
    )
    (result,) = score_each(
        project, {"right": {"calc.py": f"{add}triple = lambda a: a * 3"}}
    ).values()
    assert (result.score, result.kept) == (100, 1)
    assert named(result) == {"fixed": ["test_calc::test_triple"]}
    assert result.left_out == {
        "calc::calc.triple": "it comes with the reference's source, not the overlay",
        "test_calc::test_never": "it fails on the reference",
        "test_calc::test_elsewhere": "it is skipped on the reference",
        "test_calc::test_flaky": "its result varies on the reference",
    }

    runs_so_far = counter.read_text()
    score_each(project, {})
    assert counter.read_text() == runs_so_far, "the measurement was not cached"


def test_a_task_that_mends_a_hang_is_scored_and_the_wait_is_explained(project):
    mended = {"answer.sh": "echo 42"}
    check = 'echo 1..1; [ "$(sh answer.sh)" = 42 ] && echo ok 1 - answer'
    commit(repo := project.folder / "repo", {"answer.sh": "sleep 600"})
    solving = commit(repo, mended | {"tests/check.sh": check})
    criterion = {"command": "sh tests/check.sh", "report": "tap", "timeout_seconds": 2}
    project.benchmark(
        prompt=None,
        repository="repo",
        tasks=[{"id": "hang", "commit": solving}],
        evaluation={"criteria": [{"name": "tests"} | criterion]},
    )
    with capture_logs() as events:
        results = score_each(project, {"idle": {"notes.txt": "Later."}, "right": mended})
    assert [result.score for result in results.values()] == [0, 100]
    (warning,) = [each["message"] for each in events if each["log_level"] == "warning"]
    assert "`hang`: its tests hang at the start" in warning and "`timeout_seconds`" in warning


def test_with_no_reference_the_start_shows_what_to_keep(project):
    start = {"calc.py": "def add(a, b): return a + b\n", "tests/test_old.py": PYTHON.tests("add")}
    write_files(project.folder / "repo", start)
    new = PYTHON.tests("double", "negate").replace(
        "import calc", "import calc\nfrom calc import double"
    )
    project.files({"hidden/tests/test_new.py": new})
    criterion = {"name": "tests", "overlay": "hidden"} | PYTHON.criterion
    project.benchmark(
        repository="repo", sandbox={"env": NO_PLUGINS}, evaluation={"criteria": [criterion]}
    )
    own = {"tests/test_own.py": "def test_easy(): pass\n"}
    results = score_each(project, {"idle": own, "half": HALF | own, "right": RIGHT})
    assert [result.score for result in results.values()] == [0, 50, 100]


@pytest.mark.parametrize(
    ("criterion", "task", "said"),
    [
        ({"command": "python -m pytest"}, {}, "wrote no file that matches `report.xml`"),
        ({"command": "echo '<a' > report.xml"}, {}, "not JUnit XML"),
        ({"command": PYTHON.criterion["command"] + " && false"}, {}, "failed, though no test did"),
        ({}, {"test_paths": ["*.py"]}, "no test to fix"),
        ({}, {"test_paths": ["test/"]}, "matches no file that its commit changed"),
    ],
)
def test_a_command_that_cannot_score_is_refused_before_any_spending(
    project, endpoint, criterion, task, said
):
    commit_task(project, PYTHON, criterion=criterion, task=task, sandbox={"env": NO_PLUGINS})
    project.use(endpoint, rule({"write": RIGHT}))
    assert said in project.bench(*project.run_args(), code=2).stderr
    assert endpoint.requests == []


def test_a_project_in_a_monorepo_is_verified_and_run_in_its_folder(project):
    def inside(files):
        return {f"packages/calc/{name}": content for name, content in files.items()}

    old = PYTHON.source("add") | {"checks/old.py": PYTHON.tests("add")}
    commit(repo := project.folder / "repo", inside(old) | {"shared/data.txt": "beside"})
    solving = commit(repo, inside(RIGHT | {"checks/new.py": PYTHON.tests("double", "negate")}))
    command = "cat ../../shared/data.txt && python -m pytest checks/*.py --junitxml=out/1.xml"
    project.benchmark(
        prompt=None,
        repository="repo/packages/calc",
        sandbox={"env": NO_PLUGINS},
        tasks=[{"id": "calc", "commit": solving, "test_paths": "checks/"}],
        evaluation={"criteria": [{"name": "tests", "command": command, "report": "out/*.xml"}]},
    )
    done = project.bench("check", "bench.yaml", "--verify", "--local", "--json")
    assert [trial["score"] for trial in json.loads(done.stdout)["verification"]] == [100, 0]
    run = project.run(rule({"write": HALF}))
    assert (run["score"], run.report["files_changed"]) == (50, ["packages/calc/calc.py"])
    assert submit(project, RIGHT)["score"] == 100

    moved = project.read_benchmark()
    moved["tasks"][0] |= {"commit": commit(repo, inside({"checks/3.py": ""})), "prompt": "Change"}
    project.benchmark(**moved)
    refused = project.bench("rescore", "bench.yaml", "--local", "--scripted", code=3)
    assert "`calc` started at" in refused.stderr


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")
def test_rust_tests_inside_the_source_are_the_tasks_and_not_the_works(project):
    def with_tests(source, *names):
        tests = RUST.tests(*names).replace("calc::", "super::")
        return {"src/lib.rs": f"{source['src/lib.rs']}#[cfg(test)]\nmod tests {{\n{tests}}}\n"}

    commit(repo := project.folder / "repo", RUST.files | with_tests(RUST.source("add"), "add"))
    solving = commit(repo, with_tests(RUST.source(*CORRECT), *CORRECT))
    toolchain = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
    project.benchmark(
        prompt=None,
        repository="repo",
        sandbox={"env": {"PATH": f"{Path(toolchain, 'bin')}:/usr/local/bin:/usr/bin:/bin"}},
        tasks=[{"id": "calc", "commit": solving}],
        evaluation={
            "criteria": [{"name": "t", "command": "cargo test --lib", "report": "libtest"}]
        },
    )
    works = {
        "right": with_tests(RUST.source(*CORRECT), "add"),
        "drops the old test": with_tests(RUST.source("double", "negate")),
        "does not compile": {"src/lib.rs": 'pub fn add() -> i32 { "three" }'},
    }
    right, drops, broken = score_each(project, works).values()
    assert (right.score, round(drops.score), broken.score) == (100, 67, 0)
    assert named(drops)["broken"] == ["calc::tests::add"]
    assert "error[E0" in broken.notes[0]
