"""What the checks run in: their dependencies, their network and their folder."""

import functools
import http.server
import threading

import pytest

from tests.scoring.helpers import WORKS, details, submit
from tests.support import RIGHT, SOLVE, rule

USES_LIBRARY = "from library import add\n"


def test_dependencies_come_from_allowed_hosts_and_refused_ones_are_named(isolated):
    isolated.files({"served/library.py": RIGHT})
    files = functools.partial(
        http.server.SimpleHTTPRequestHandler, directory=isolated.folder / "served"
    )
    with (
        http.server.HTTPServer(("127.0.0.1", 0), files) as server,
        http.server.HTTPServer(("127.0.0.1", 0), files) as other,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        allowed, refused = (f"127.0.0.1:{each.server_port}" for each in (server, other))
        setup = [f"curl -fsSO http://{allowed}/library.py", f"! curl -fsm 9 http://{refused}/"]
        isolated.benchmark(
            sandbox={"network": [allowed]}, evaluation={"criteria": [WORKS], "setup": setup}
        )
        run = submit(isolated, {"calc.py": USES_LIBRARY})
        server.shutdown()
    assert run["score"] == 100
    assert f"[{refused}]" in run["scorings"][0]["notes"][0]


def test_a_failure_that_the_reference_does_not_have_is_the_works(project):
    project.files({"right/calc.py": RIGHT, "right/install.sh": "true"})
    evaluation = {"criteria": [WORKS], "setup": "sh install.sh", "reference": "right"}
    project.benchmark(evaluation=evaluation)
    run = submit(project, {"calc.py": USES_LIBRARY, "install.sh": "echo typo; exit 4"})
    assert run["score"] == 0
    assert [(each.exit_code, each.output) for each in details(run).setup] == [(4, "typo\n")]
    assert "failed on this work" in run["scorings"][0]["notes"][0]


def test_a_failure_that_any_work_would_have_gives_no_score(project):
    # It works once, before the spending, as a registry does that then goes down.
    once = f"mkdir {project.folder}/once"
    project.benchmark(evaluation={"criteria": [WORKS], "setup": once})
    run = submit(project, {"calc.py": RIGHT}, code=3)
    assert run["score"] is None
    assert "without this run's work too" in run["scorings"][0]["error"]


@pytest.mark.slow
def test_checks_find_the_work_in_the_tasks_workdir(isolated):
    isolated.files({"hidden/test_where.py": "def test_there(): open('/srv/calc.py')"})
    isolated.benchmark(sandbox={"workdir": "/srv"})
    assert isolated.run(rule(SOLVE))["score"] == 100
