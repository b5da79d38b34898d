import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.stored import Stored
from tests.support import BENCH, SOLVE, rule

EVALUATOR = str(Path(BENCH).with_name("claude-evaluator"))
ASK_FOR_HELP = """\
import os, sys
from orchestrator.cli.main import main
for name in [None, *main.commands]:
    main([name, "--help"] if name else ["--help"], "bench", standalone_mode=False)
os.environ.update(COMP_WORDS="bench run bench.yaml --task ", COMP_CWORD="4")
os.environ.update(_BENCH_COMPLETE="bash_complete")
try:
    main([], "bench")
finally:
    print(sorted({"rich", "structlog", "pydantic", "docker", "aiohttp"} & set(sys.modules)))
"""


def test_help_and_completion_import_nothing_heavy_and_fit_a_narrow_terminal(project):
    env = os.environ | {"COLUMNS": "60"}
    said = subprocess.check_output(
        [sys.executable, "-c", ASK_FOR_HELP], cwd=project.folder, env=env, text=True
    )
    assert said.splitlines()[-2:] == ["plain,calc", "[]"]
    main_help = said.partition("\nUsage: ")[0]
    assert max(map(len, main_help.splitlines())) <= 60


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("comp", ["compare", "completion"]),
        ("run bench.yaml --workflow ''", ["direct", "my-plan"]),
        ("run bench.yaml --runs 2 --task l", ["lru-cache", "late-fees", "last"]),
        ("run missing.yaml --task ''", []),
    ],
)
def test_bash_completes_commands_and_names(project, typed, offered):
    workflows = {"direct": {"type": "direct"}, "my plan": {"type": "plan_then_implement"}}
    project.benchmark(tasks=["bundled", {"id": "last"}], workflows=workflows)
    script = f"""
        eval "$(bench completion bash)"
        COMP_WORDS=(bench {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _bench_completion bench; echo "${{COMPREPLY[@]}}"
    """
    env = os.environ | {"PATH": f"{Path(BENCH).parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-c", script], cwd=project.folder, env=env, capture_output=True, text=True
    )
    assert (done.stdout.split(), done.stderr) == (offered, "")


def test_no_color_is_respected_on_a_terminal(tmp_path):
    def said(**variables):
        ours, theirs = os.openpty()
        env = {"TERM": "xterm", **variables}
        subprocess.run([BENCH, "check", tmp_path / "missing"], env=env, stderr=theirs)
        os.close(theirs)
        with os.fdopen(ours, "rb", 0) as terminal:
            return terminal.read(4096)

    assert said().startswith(b"\x1b[31merror: ")
    assert said(NO_COLOR="1").startswith(b"error: ")


def test_the_evaluator_runs_with_nobody_reading_and_then_lists_and_compares(project):
    def evaluator(*args, **streams):
        argv = [EVALUATOR, "--benchmark", "bench.yaml", "--results-dir", "kept", *args]
        return subprocess.run(argv, cwd=project.folder, text=True, **streams)

    project.run_args(rule(SOLVE))
    reader, closed = os.pipe()
    os.close(reader)
    flags = "--workflow direct --runs 1 --version 2.0 --local --model-script script.yaml"
    assert evaluator(*flags.split(), stdout=closed, stderr=closed).returncode == 0
    refused = evaluator(*flags.split(), "--plugin", "hidden", capture_output=True)
    assert (refused.returncode, "is not a plugin" in refused.stderr) == (2, True)
    assert evaluator("--runs", "0", stdout=closed, stderr=closed).returncode == 2
    os.close(closed)
    assert "direct-v2.0" in evaluator("--list", capture_output=True).stdout
    compared = evaluator("--compare", "--json", "--runs", "3", capture_output=True)
    assert json.loads(compared.stdout)["baselines"][0]["stats"]["mean"] == 100
    assert "--runs has no effect with --compare" in compared.stderr


def test_a_fault_of_our_own_does_not_exit_as_a_regression_does(project):
    source = (
        "import orchestrator.config.load as it; it.load_benchmark = None\n"
        "from orchestrator.cli.main import main; main(['check', 'bench.yaml'])"
    )
    done = subprocess.run(
        [sys.executable, "-c", source], cwd=project.folder, capture_output=True, text=True
    )
    assert (done.returncode, "TypeError" in done.stderr) == (2, True)
    assert "Traceback" not in done.stderr
    assert "bench --verbose" in done.stderr


def test_compare_imports_no_engine_and_no_http_library(project):
    Stored(project).add("direct-v1.0.0", [50, 60])
    source = (
        "import sys; from orchestrator.cli.main import main\n"
        "main(['compare', 'bench.yaml'], standalone_mode=False)\n"
        "print(sorted({'docker', 'aiohttp', 'matplotlib'} & set(sys.modules)))"
    )
    said = subprocess.check_output([sys.executable, "-c", source], cwd=project.folder, text=True)
    assert "direct-v1.0.0" in said
    assert said.splitlines()[-1] == "[]"
