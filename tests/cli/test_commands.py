import json
import os
import pty
import re
import subprocess
import sys
import sysconfig
import venv

import click
import pytest
from click.testing import CliRunner

from orchestrator.cli.main import main
from tests.support import BENCH, ROOT, SOLVE, Run, rule, tool


def test_check(project):
    assert json.loads(project.bench("check", "bench.yaml", "--json").stdout) == {
        "name": "calc",
        "tasks": [{"id": "calc", "prompt": "Write calc.py with add(a, b)."}],
        "workflows": ["direct"],
    }
    assert "absent.yaml: No such file" in project.bench("check", "absent.yaml", code=2).stderr


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--workflow", "dirct"], "Did you mean `direct`?"),
        (["--task", "nope"], "Valid here: calc."),
        (["--version", "../2"], "no slashes"),
        (["--isolated"], "not both"),
        (["--runs", "0"], "--runs"),
        (["--results-dir", "bench.yaml/below"], "Not a directory"),
        (["--model-script", "bench.yaml"], "bench.yaml:1: name: unknown key"),
    ],
)
def test_bad_options_are_refused(project, monkeypatch, args, said):
    monkeypatch.chdir(project.folder)
    refused = CliRunner().invoke(main, [*project.run_args(rule(SOLVE)), *args])
    assert (refused.exit_code, said in refused.stderr) == (2, True), refused.output


@pytest.mark.parametrize("value", ["nan", "inf", "-1"])
def test_no_option_takes_a_value_that_would_lift_its_limit(value):
    options = [
        (name, option.opts[0])
        for name, command in main.commands.items()
        for option in command.params
        if isinstance(option.type, click.types.FloatParamType)
    ]
    assert ("mine", "--max-cost") in options
    for name, flag in options:
        refused = CliRunner().invoke(main, [name, f"{flag}={value}"])
        assert (refused.exit_code, f"Invalid value for '{flag}'" in refused.stderr) == (2, True)


def test_a_run_needs_a_credential_and_settings_that_can_be_honoured(project):
    assert "Set ANTHROPIC_API_KEY" in project.bench(*project.run_args(), code=2).stderr
    project.benchmark(defaults={"model": "claude-unheard-of", "max_budget_usd": 1})
    assert "limit cannot be held" in project.bench(*project.run_args(rule(SOLVE)), code=2).stderr


def test_jobs_run_at_once_with_plain_progress_in_a_pipe(project):
    meet = (
        f"(cd {project.folder}; touch $$.in; until [ $(ls *.in | wc -l) = 2 ]; do sleep .1; done)"
    )
    project.benchmark(defaults={"timeout_seconds": 60})
    done = project.bench(*project.run_args(rule({"bash": meet}, SOLVE), runs=2), "--jobs=2")
    endings = [Run(run).ending for run in json.loads(done.stdout)["runs"]]
    assert endings == [("completed", "success", 100)] * 2
    assert "Nothing confines a local run" in done.stderr
    assert re.search(r"\[[12]/2\] direct on calc #1: score 100\.0", done.stderr)
    assert "\x1b" not in done.stderr


def test_progress_is_live_on_a_terminal(project):
    args = project.run_args(rule(SOLVE | {"delay_seconds": 1}))
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    process = subprocess.Popen(
        [BENCH, *args], cwd=project.folder, env=environment, stdout=subprocess.PIPE, stderr=terminal
    )
    os.close(terminal)
    shown = b""
    while b"Results are in" not in shown:
        shown += os.read(screen, 65536)
    assert json.loads(process.communicate()[0])["runs"][0]["score"] == 100
    os.close(screen)
    assert b"0 of 1 runs done" in shown
    assert b"implementation" in shown


@pytest.mark.slow
def test_task_cli_runs_all_three_workflows_against_an_endpoint(isolated, endpoint):
    reference = (ROOT / "benchmarks/task-cli/reference/tasks.py").read_text()
    solve = {"write": {"tasks.py": reference}}
    isolated.use(
        endpoint,
        rule({"score": 50}, agent="judge"),
        rule({"write": {"specs/spec.md": "Spec"}}, prompt="/spec-first:(specify|plan)<"),
        # The first write is refused in plan mode, and the approval is an error outside it.
        rule(solve, {"write": {"{{plan_file}}": "Plan"}}, tool("ExitPlanMode"), solve),
    )
    benchmark = str(ROOT / "benchmarks/task-cli.yaml")
    table = isolated.bench("run", benchmark, "--isolated", "--runs=1", "--jobs=2").stdout
    for name in ("direct", "native-plan", "spec-first"):
        stored = json.loads((isolated.folder / f"results/task-cli/{name}-v1.0.0.json").read_text())
        assert [run["score"] for run in stored["runs"]] == [0.6 * 100 + 0.4 * 50]
        assert f"{name}-v1.0.0" in table
    assert "scripted" not in table


def demo_means(stdout):
    assert "The model was scripted" in stdout
    return {row.split()[0]: row.split()[1] for row in stdout.splitlines()[2:5]}


DEMO_MEANS = {"direct-v1.0.0": "73.0", "native-plan-v1.0.0": "82.0", "spec-first-v1.0.0": "100.0"}


@pytest.mark.slow
def test_without_an_engine_the_demo_says_so_and_runs_locally(project):
    project.env["DOCKER_HOST"] = f"unix://{project.folder}/absent.sock"
    done = project.bench("demo", "--runs=1", "--results-dir=results")
    assert "The demo runs locally" in done.stderr
    assert demo_means(done.stdout) == DEMO_MEANS


def test_the_demo_runs_from_a_wheel_outside_the_checkout(tmp_path, image):
    def pip(*args):
        subprocess.run(
            [sys.executable, "-m", "pip", "-q", *args, "--no-deps", "--no-index"], check=True
        )

    pip("wheel", "--no-build-isolation", "-w", tmp_path, ROOT)
    venv.create(tmp_path / "env", symlinks=True)
    pip("--python", tmp_path / "env/bin/python", "install", *tmp_path.glob("*.whl"))
    # The dependencies are borrowed, so that the test needs no package index.
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    command = [tmp_path / "env/bin/bench", "demo", "--runs=1", "--results-dir=results"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "in Docker containers" in done.stderr
    assert "Building" not in done.stderr
    assert demo_means(done.stdout) == DEMO_MEANS
