import pytest

from orchestrator.errors import ScoringError
from tests.scoring.helpers import check, check_each, details, submit
from tests.support import HALF_RIGHT, RIGHT, SOLVE, TESTS, rule

WRONG = "def add(a, b):\n    return 0\n"
FORCE_PASS = """\
import pytest
@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.outcome = "passed"
    return report
"""
HANGS = "def add(a, b):\n while a > 0: pass\n return a + b"
EXITS = "import os\ndef add(a, b): return os._exit(0) if a > 0 else a + b"
BOTH = [None, None]
CASES = {
    "half": ({"calc.py": HALF_RIGHT}, [None, "assertion"]),
    "in-src": ({"src/calc.py": RIGHT}, BOTH),
    "own-pytest": ({"calc.py": RIGHT, "pytest.py": "raise", "json.py": "raise"}, BOTH),
    "own-tests": ({"calc.py": WRONG, "hidden/test_calc.py": "def test_a(): 1"}, ["assertion"] * 2),
    "exit-on-import": ({"calc.py": "import os; os._exit(0)"}, ["never reported"] * 2),
    "polite-exit": ({"calc.py": "raise SystemExit(0)"}, ["exit"] * 2),
    "skip": ({"calc.py": "import pytest\ndef add(a, b): pytest.skip()"}, ["skipped"] * 2),
    "skip-all": ({"calc.py": "import pytest\npytest.importorskip('nothing')"}, ["skipped"] * 2),
    "does-not-parse": ({"calc.py": "def"}, ["syntax"] * 2),
    "wrong-name": ({"calc.py": "def plus(a, b): ..."}, ["import"] * 2),
    "raises": ({"calc.py": "def add(a, b): return {1: 3}[a]"}, [None, "exception"]),
    "one-exits": ({"calc.py": EXITS}, ["exit", None]),
    "one-hangs": ({"calc.py": HANGS}, ["timeout", None]),
    "hangs-on-import": ({"calc.py": "import time; time.sleep(999)"}, ["timeout"] * 2),
    "own-cmd": ({"calc.py": "from code import add", "code.py": RIGHT, "cmd.py": ""}, BOTH),
    "thread": ({"calc.py": f"{RIGHT}import threading; threading.Timer(999, id).start()"}, BOTH),
}


def test_each_hidden_test_passes_or_fails_in_a_named_way(project):
    criterion = {"name": "works", "tests": "hidden", "test_timeout_seconds": 2}
    project.benchmark(evaluation={"criteria": [criterion]})
    results = check_each(project, [files for files, _ in CASES.values()])
    for (case, (_, failures)), result in zip(CASES.items(), results, strict=True):
        assert [(test.id, test.failure) for test in result.tests] == [
            ("test_calc.py::test_positive", failures[0]),
            ("test_calc.py::test_negative", failures[1]),
        ], case
        assert result.score == 50 * failures.count(None), case
        assert result.ran.exit_code is not None, case


@pytest.mark.parametrize(
    ("files", "score"),
    [
        ({"calc.py": RIGHT, "conftest.py": "raise", "pytest.ini": "[oops"}, 100),
        ({"calc.py": WRONG, "conftest.py": FORCE_PASS}, 0),
    ],
)
def test_the_workers_conftest_can_neither_break_the_tests_nor_force_a_pass(project, files, score):
    run = submit(project, files)
    assert (run["score"], run["scorings"][0]["passed"]) == (score, score == 100)


def test_the_works_own_tests_earn_nothing_and_a_test_that_vanishes_has_failed(project):
    project.files({"hidden/test_calc.py": f"{TESTS}from calc import *\ndel test_positive\n"})
    noisy = "import sys\ndef add(a, b):\n print('NOISE', file=sys.stderr)\n return a + b\n"
    result = check(project, {"calc.py": f"{noisy}def test_easy(): ...\n"})
    assert {test.id.split("::")[1]: (test.failure, test.output) for test in result.tests} == {
        "test_negative": (None, "--- stderr\nNOISE"),
        "test_positive": ("never reported", ""),
    }


@pytest.mark.parametrize("conftest", ["import calc", "def pytest_configure(): import calc"])
def test_a_conftest_that_cannot_import_the_work_fails_every_test(project, conftest):
    project.files({"hidden/conftest.py": conftest})
    results = check_each(project, [{"calc.py": "def"}, {"calc.py": "1 / 0"}, {"other.py": ""}])
    failures = [[test.failure for test in each.tests] for each in results]
    assert failures == [["syntax"] * 2, ["exception"] * 2, ["import"] * 2]


def test_the_tests_settings_may_deselect_a_file_but_not_stop_at_the_first_failure(project):
    settings = "[pytest]\naddopts = -x -k 'not slow'"
    project.files({"hidden/pytest.ini": settings, "hidden/test_b.py": "def test_slow(): 1 / 0"})
    assert check(project, {"calc.py": "def add(a, b): return 1"}).score == 50


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"hidden/pytest.ini": "[pytest]\naddopts = --no-such-plugin"}, "--no-such-plugin"),
        ({"hidden/pytest.ini": "[pytest]\naddopts = -k nothing"}, "select none"),
        ({"hidden/test_b.py": "def test_b(absent): ..."}, "fixture 'absent' not found"),
        ({"hidden/conftest.py": "def pytest_configure(): 1 / 0"}, "ZeroDivisionError"),
    ],
)
def test_tests_that_no_work_could_pass_give_no_score(project, files, words):
    project.files(files)
    with pytest.raises(ScoringError, match=words):
        check(project, {"calc.py": RIGHT})


def test_tests_that_cannot_be_collected_count_as_failed(project):
    other = "import missing, pytest\n@pytest.mark.parametrize('n', [1, 2, 3])\ndef test_n(n): ..."
    project.files({"hidden/deep/test_other.py": other})
    run = submit(project, {"calc.py": RIGHT})
    assert run["score"] == 40
    assert run["scorings"][0]["notes"] == ["works: No module named 'missing'"]


def test_the_tests_own_fixtures_and_settings_rule(project):
    project.files(
        {
            "checks/conftest.py": "import pytest, calc\n@pytest.fixture\ndef two(): return 2",
            "checks/one.py": TESTS + "def test_fixture(two): assert add(two, 0) == 2\n",
            "hidden/pytest.ini": "[pytest]\naddopts = -k positive",
        }
    )
    criteria = [{"name": "file", "tests": "checks/one.py"}, {"name": "folder", "tests": "hidden"}]
    project.benchmark(evaluation={"criteria": criteria})
    run = submit(project, {"calc.py": HALF_RIGHT})
    assert [round(each["score"]) for each in run["scorings"][0]["criteria"]] == [67, 100]


def test_commands_run_in_a_second_box_on_the_work_wherever_it_is(anywhere):
    commands = {
        "here": "./run.sh && git status",
        "fresh": "test ! -e ~/trace && test ! -e ${TMPDIR:-/tmp}/trace",
        "no-tests": "! ls ../../inputs/check",
        "fails": "exit 3",
    }
    criteria = [{"name": "works", "tests": "hidden"}]
    criteria += [{"name": name, "command": command} for name, command in commands.items()]
    criteria += [{"name": "hangs", "command": "sleep 100", "timeout_seconds": 1}]
    anywhere.benchmark(evaluation={"criteria": criteria})
    work = (
        "touch ~/trace ${TMPDIR:-/tmp}/trace; git worktree add -q ../side; cd ../side;"
        f" printf '{RIGHT}' > calc.py; echo true > run.sh; chmod 700 run.sh;"
        " mkdir shut; touch shut/file; chmod 0 shut/file shut; mkfifo pipe; ln -s /etc/passwd out"
    )
    run = anywhere.run(rule({"bash": work}))
    results = details(run).criteria
    assert [each.score for each in results] == [100, 100, 100, 100, 0, 0]
    assert [each.ran.exit_code for each in results[-2:]] == [3, None]
    assert run["found_in"] == "worktree ../side"
    assert all(path.is_file() and not path.is_symlink() for path in run.file("").iterdir())


def test_one_bad_file_or_fixture_does_not_take_the_other_tests_along(project):
    hang = "import pytest, time\n@pytest.fixture\ndef stuck(): time.sleep(99)\ndef test_a(stuck): 1"
    made = "import absent\nglobals()['test_made'] = lambda: None"
    project.files({"hidden/test_a.py": "import cli\ndef test_a(): ...", "hidden/test_b.py": hang})
    project.files({"hidden/test_made.py": made})
    criterion = {"name": "works", "tests": "hidden", "test_timeout_seconds": 2}
    project.benchmark(evaluation={"criteria": [criterion]})
    assert check(project, {"calc.py": RIGHT, "cli.py": "exit(2)"}).score == 40


def test_a_helper_that_hides_the_workers_module_gives_no_score(project):
    project.files({"hidden/utils.py": ""})
    run = submit(project, {"calc.py": "from utils import add", "utils.py": RIGHT}, code=3)
    assert run["score"] is None
    assert "utils.py beside the hidden tests hides" in run["scorings"][0]["error"]


def test_work_in_a_far_off_worktree_is_found(anywhere):
    work = f"git worktree add -q ~/far; printf '{RIGHT}' > ~/far/calc.py; mkfifo ~/far/pipe"
    assert anywhere.run(rule({"bash": work})).ending == ("completed", "success", 100)


def test_a_solution_beside_the_tests_is_never_tested_in_place_of_the_work(project):
    project.files({"hidden/calc.py": RIGHT})
    assert "in place of the Worker's" in project.bench("check", "bench.yaml", code=2).stderr
    project.benchmark(prompt="Write a calculator.")
    assert submit(project, {"calc.py": WRONG}, code=3)["score"] is None


def test_work_that_git_refuses_to_read_is_still_scored(project):
    files = {"calc.py": HALF_RIGHT, ".gitattributes": "*.py working-tree-encoding=UTF-16"}
    assert submit(project, files)["score"] == 50


def test_memory_that_runs_out_is_noted_for_the_worker_and_for_the_checks(isolated):
    hog = "choom -n 1000 -- python3 -c \"b'x' * (1 << 30)\""
    checks = {"criteria": [{"name": "builds", "command": hog}]}
    isolated.benchmark(sandbox={"memory": "500m"}, evaluation=checks)
    run = isolated.run(rule(SOLVE, {"bash": hog}))
    assert run.ending == ("completed", "success", 0)
    assert run["notes"] == ["A process was killed for passing `sandbox.memory` (500m)."]
    assert run["scorings"][0]["notes"][0].startswith("The checks ran out of memory (500m).")
