"""Which hidden tests count does not depend on the work."""

import asyncio
import random

import pytest
from structlog.testing import capture_logs

from orchestrator.config.hidden_tests import HiddenTests, read_hidden_tests
from orchestrator.errors import ConfigError
from orchestrator.scoring.calibration import calibrate
from orchestrator.scoring.checks.pytest_outcomes import (
    MeasuredCases,
    case_results,
    measure_cases,
    percent_passed,
)
from orchestrator.scoring.project_tests.counting import (
    count_with_reference,
    count_without_reference,
    tally,
)
from orchestrator.scoring.project_tests.reports.entries import Reported
from sandbox.contract.checks import CommandReport, Outcome
from tests.scoring.helpers import WORKS, check_each, details, plan_and_engine, submit
from tests.support import RIGHT, ROOT, TESTS, write_files

SQUARES = """\
import pytest
from powers import square

@pytest.mark.parametrize("n", CASES)
def test_square(n):
    assert square(n) == n * n
"""
POWERS = "CASES = range(25)\ndef square(n): return n * n\n"
PARTLY = "CASES = range(25)\ndef square(n): return n * n if n < 12 else 0\n"
NEEDS_A_GPU = "import pytest\n@pytest.mark.skipif(True, reason='no GPU')\ndef test_gpu(): ...\n"


def with_reference(project):
    project.files({"right/calc.py": RIGHT, "right/powers.py": POWERS})
    project.benchmark(evaluation={"criteria": [WORKS], "reference": "right"})


@pytest.mark.parametrize("reference", [True, False])
def test_work_that_breaks_a_files_import_does_not_shrink_the_total(project, reference):
    project.files({"hidden/test_powers.py": SQUARES.replace("CASES", "range(25)")})
    if reference:
        with_reference(project)
    works = [{"calc.py": RIGHT, "powers.py": each} for each in (PARTLY, "def")]
    better, worse = check_each(project, works)
    assert [better.score, worse.score] == pytest.approx([100 * 14 / 27, 100 * 2 / 27])
    assert (worse.tests[-1].cases, better.notes) == (25, [])


@pytest.mark.parametrize(
    ("reference", "scores"),
    [(True, [2 / 27, 5 / 27, 14 / 27, 1]), (False, [2 / 3, 1, 2.48 / 3, 1])],
)
def test_cases_that_the_work_itself_lists_weigh_the_same_for_all_work(project, reference, scores):
    project.files({"hidden/test_powers.py": f"from powers import CASES\n{SQUARES}"})
    if reference:
        with_reference(project)
    works = ["def", POWERS.replace("25", "3"), PARTLY, POWERS]
    results = check_each(project, [{"calc.py": RIGHT, "powers.py": each} for each in works])
    assert [each.score / 100 for each in results] == pytest.approx(scores)
    assert any("depends on the work" in note for note in results[1].notes) != reference


def test_a_test_that_the_reference_skips_is_left_out_and_named(project):
    whole_file = "import pytest\npytest.skip('no', allow_module_level=True)\ndef test_a(): ..."
    project.files({"hidden/test_calc.py": TESTS + NEEDS_A_GPU, "hidden/test_mac.py": whole_file})
    with_reference(project)
    run = submit(project, {"calc.py": RIGHT})
    assert run["score"] == 100
    assert set(details(run).criteria[0].left_out) == {"test_calc.py::test_gpu", "test_mac.py"}
    assert "test_calc.py::test_gpu" in run["scorings"][0]["notes"][0]


def test_with_no_reference_a_skipped_test_is_named(project):
    project.files({"hidden/test_calc.py": TESTS + NEEDS_A_GPU})
    run = submit(project, {"calc.py": RIGHT})
    assert round(run["score"], 1) == 66.7
    (note,) = run["scorings"][0]["notes"]
    assert "test_calc.py::test_gpu" in note
    assert "`reference`" in note


def test_tests_that_are_all_skipped_on_the_reference_are_refused(project):
    project.files({"hidden/test_calc.py": NEEDS_A_GPU})
    with_reference(project)
    with pytest.raises(ConfigError, match=r"(?s)Every test of `works` is skipped.*no GPU"):
        asyncio.run(calibrate(*plan_and_engine(project)))


def test_the_reference_is_measured_once_and_its_failures_are_named(project):
    project.files({"hidden/test_calc.py": f"{TESTS}{NEEDS_A_GPU}def test_never(): 1 / 0"})
    with_reference(project)
    with capture_logs() as logs:
        for _ in range(2):
            asyncio.run(calibrate(*plan_and_engine(project)))
    assert [log["event"] for log in logs].count("tests_measured") == 1
    assert "fail on the reference: test_calc.py::test_never" in logs[-1]["message"]


def test_the_bundled_tasks_need_no_measuring():
    folders = list((ROOT / "benchmarks").rglob("hidden"))
    assert len(folders) > 10
    assert [each for each in folders if not read_hidden_tests(each).are_plain] == []


@pytest.mark.parametrize(
    "files",
    [
        {"test_a.py": "@pytest.mark.parametrize('n', [*A, *B])\ndef test_n(n): ..."},
        {"test_a.py": "@pytest.mark.parametrize('n', argvalues=[1, 2])\ndef test_n(n): ..."},
        {"test_a.py": "@each_backend\ndef test_n(n): ..."},
        {"test_a.py": "class TestMore(Shared): ..."},
        {"test_a.py": "from shared import test_common"},
        {"test_a.py": "if LINUX:\n def test_n(): ..."},
        {"test_a.py": "for n in range(3): setattr(TestA, f'test_{n}', f)"},
        {"test_a.py": "class A(TestCase):\n def test_n(self): self.skipTest('')"},
        {"conftest.py": "@pytest.fixture(params=[1, 2])\ndef n(request): ..."},
        {"conftest.py": "def pytest_generate_tests(metafunc): ..."},
        {"helper.py": "from pytest import skip as leave"},
        {"pytest.ini": "[pytest]\npython_functions = check_*"},
    ],
)
def test_tests_that_the_source_does_not_settle_are_measured(tmp_path, files):
    write_files(tmp_path, {"test_calc.py": TESTS} | files)
    assert not read_hidden_tests(tmp_path).are_plain


PASSED, FAILED = Outcome("ended"), Outcome("ended", "assertion")
SKIPPED, BROKEN = Outcome("ended", "skipped"), Outcome("not collected", "import")


def pytest_report(cases, loaded, outcomes):
    tests = {file: BROKEN for file in cases if file not in loaded}
    tests |= {case: outcomes[case] for file in loaded for case in cases[file]}
    return CommandReport(exit_code=1, output="", tests=tests)


@pytest.mark.parametrize("known_from", ["reference", "collection", "source"])
def test_passing_one_more_hidden_test_never_lowers_the_score(known_from):
    for seed in range(150):
        dice = random.Random(seed)
        counts = {
            f"test_{f}.py": {f"test_{t}": dice.choice([1, 2, 9]) for t in range(dice.randint(1, 3))}
            for f in range(dice.randint(2, 4))
        }
        cases = {
            file: [f"{file}::{test}[{n}]" for test, count in tests.items() for n in range(count)]
            for file, tests in counts.items()
        }
        # The source shows only one case for a list that is no literal.
        source = {f: {t: dice.choice([1, n]) for t, n in ts.items()} for f, ts in counts.items()}
        tests, every = HiddenTests(ROOT, source), [c for each in cases.values() for c in each]
        best = {case: PASSED if dice.random() < 0.9 else SKIPPED for case in every[1:]}
        best[every[0]] = PASSED
        measured = MeasuredCases()
        if known_from != "source":
            report = pytest_report(cases, cases, best)
            measured = measure_cases(report, on_reference=known_from == "reference")

        loaded, outcomes, scores = set(), {c: dice.choice([FAILED, SKIPPED]) for c in every}, [0]
        for case in dice.sample(every, len(every)):
            loaded.add(case.partition("::")[0])
            outcomes[case] = best[case]
            results = case_results(tests, measured, pytest_report(cases, loaded, outcomes))
            scores.append(round(percent_passed(tests, measured, results), 9))
        assert scores == sorted(scores), seed
        assert (scores[-1] == 100) == (known_from == "reference" or SKIPPED not in best.values())


@pytest.mark.parametrize("reference", [True, False])
def test_passing_one_more_of_a_projects_tests_never_lowers_the_score(reference):
    def report(loaded, statuses):
        entries = [Reported(f, "error", "", "load error") for f in files if f not in loaded]
        entries += [Reported(t, statuses[t], "") for f in loaded for t in files[f]]
        return {each.id: each for each in entries}

    for seed in range(200):
        dice = random.Random(seed)
        files = {f"f{f}": [f"f{f}::t{t}" for t in range(dice.randint(1, 6))] for f in range(4)}
        every = [test for tests in files.values() for test in tests]
        at_start = {test: dice.choice(["passed", "failed"]) for test in every}
        start = report(dice.sample(sorted(files), dice.randint(1, 3)), at_start)
        if reference:
            counted = count_with_reference(
                [report(files, dict.fromkeys(every, "passed"))], [start], {}
            )
        else:
            counted = count_without_reference([start], {})

        loaded, scores = set(), [0]
        statuses = {test: dice.choice(["failed", "error", "skipped"]) for test in every}
        for test in dice.sample(every, len(every)):
            loaded.add(test.partition("::")[0])
            statuses[test] = "passed"
            scores.append(round(tally(counted, report(loaded, statuses)).score, 9))
        assert scores == sorted(scores), seed
        assert scores[-1] == 100, seed
