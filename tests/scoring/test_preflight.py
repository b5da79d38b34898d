import asyncio
import sys

import pytest
from structlog.testing import capture_logs

from orchestrator.errors import ConfigError
from orchestrator.scoring.preflight import preflight
from tests.scoring.helpers import WORKS, plan_and_engine
from tests.support import RIGHT, SOLVE, TESTS, rule


def run_preflight(project):
    plan, engine = plan_and_engine(project)
    boxes, start = [], engine.box
    engine.box = lambda *args: boxes.append(args) or start(*args)
    with capture_logs() as logs:
        asyncio.run(preflight([plan], engine))
    return len(boxes), [log["message"] for log in logs if log["log_level"] == "warning"]


def use_python(project, command):
    project.files({"bin/python3": f'#!/bin/sh\nexec {command} "$@"'})
    (project.folder / "bin/python3").chmod(0o755)
    project.benchmark(sandbox={"env": {"PATH": f"{project.folder}/bin:/usr/bin:/bin"}})


def test_a_python_without_pytest_is_found_before_any_request(project, endpoint):
    use_python(project, f"{sys.executable} -S")
    project.use(endpoint, rule(SOLVE))
    assert "has no pytest" in project.bench(*project.run_args(), code=2).stderr
    assert endpoint.requests == []


def test_a_box_without_python_is_refused(project):
    use_python(project, "no-such-python")
    with pytest.raises(ConfigError, match="no `python3`"):
        run_preflight(project)


def test_a_usual_task_starts_no_box(project):
    optional = "try:\n import torch\nexcept ImportError: ...\nimport json, helper\n"
    project.files({"hidden/test_calc.py": optional + TESTS, "hidden/helper.py": ""})
    assert run_preflight(project) == (0, [])


def test_what_an_image_has_is_asked_once(isolated):
    isolated.benchmark(evaluation={"criteria": [WORKS, {"name": "made", "command": "make all"}]})
    assert [run_preflight(isolated)[0] for _ in range(2)] == [1, 0]


@pytest.mark.parametrize(
    ("line", "more", "words"),
    [
        ("import torch", {}, "module `torch`"),
        ("import pytest; pytest.importorskip('torch')", {}, "module `torch`"),
        ("import rare", {"reference": "right"}, "module `rare`"),
        ("", {"criteria": [{"name": "a", "command": "no-such-tool x"}]}, "command `no-such-tool`"),
        ("", {"setup": "cat requirements.txt"}, "fails on the untouched workspace"),
    ],
)
def test_what_the_image_lacks_is_refused(project, line, more, words):
    project.files({"hidden/test_calc.py": f"{line}\n{TESTS}", "right/calc.py": RIGHT})
    project.benchmark(prompt="Write calc.py with torch.", evaluation={"criteria": [WORKS]} | more)
    with pytest.raises(ConfigError, match=words):
        run_preflight(project)


def test_a_module_that_may_be_the_works_is_only_warned_of(project):
    project.benchmark(prompt="Write a calculator.")
    (warning,) = run_preflight(project)[1]
    assert "module `calc`" in warning


def test_a_module_named_like_one_of_pythons_own_is_warned_of(project):
    project.files({"hidden/test_calc.py": "import calendar, queue\ndef test_a(): ..."})
    project.benchmark(prompt="Write calendar.py and jobs/queue.py.")
    (warning,) = run_preflight(project)[1]
    assert "Python's own `calendar`" in warning


def test_a_module_that_the_tests_setup_installs_is_there(project):
    project.files({"hidden/test_calc.py": f"import torch\n{TESTS}"})
    project.benchmark(evaluation={"criteria": [WORKS], "setup": "touch torch.py"})
    assert run_preflight(project) == (1, [])
