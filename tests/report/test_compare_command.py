import json
import os
import pty
import subprocess

from tests.stored import printed, store_oldest_form
from tests.support import BENCH

DIRECT, PLAN, SPEC = [70, 74, 81, 68, 77], [72, 80, 69, 79, 75], [88, 92, 85, 95, 90]


def compare(project, *args):
    return json.loads(printed(project, "compare", "bench.yaml", "--json", *args))


def test_without_direct_the_oldest_is_the_reference(project):
    store_oldest_form(project, "spec", PLAN, version="1.1", day=2)
    store_oldest_form(project, "spec", SPEC, version="2.0", day=1)
    assert compare(project)["against"] == "spec-v2.0"
    done = project.bench("compare", "bench.yaml", "--against", "spec-v11", code=2)
    assert "Did you mean `spec-v1.1`?" in done.stderr


def test_scripted_runs_are_read_only_when_asked_for_or_alone(project):
    assert "No baselines" in printed(project, "list", "bench.yaml")
    assert "No baselines" in project.bench("compare", "bench.yaml", code=2).stderr
    store_oldest_form(project, "rehearsal", SPEC, folder="scripted/")
    assert "scripted" in printed(project, "list", "bench.yaml")
    store_oldest_form(project, "direct", DIRECT)
    assert "rehearsal" not in printed(project, "list", "bench.yaml")
    listed = json.loads(printed(project, "list", "bench.yaml", "--scripted", "--json"))
    assert [row["workflow_name"] for row in listed["baselines"]] == ["rehearsal-v1.0.0"]


def test_stored_text_stays_text(project):
    store_oldest_form(project, "[red]x\x1b[2J", DIRECT)
    assert "[red]x\ufffd[2J-v1.0.0" in printed(project, "list", "bench.yaml")


def test_a_narrow_terminal_splits_no_key(project):
    store_oldest_form(project, "a-workflow-with-a-long-name", DIRECT)
    screen, terminal = pty.openpty()
    environment = os.environ | {"COLUMNS": "50", "TERM": "xterm"}
    command = [BENCH, "list", "bench.yaml"]
    subprocess.run(command, cwd=project.folder, env=environment, stdout=terminal, check=True)
    shown = os.read(screen, 65536).decode()
    os.close(screen)
    os.close(terminal)
    assert "a-workflow-with-a-long-name-v1.0.0" in shown
    assert "95% interval: 67.5 to 80.5" in shown
