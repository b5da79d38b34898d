import json
import os
import subprocess

import pytest

from orchestrator.config.load import load_benchmark
from orchestrator.errors import ConfigError
from orchestrator.scoring.submission import find_work
from tests.scoring.helpers import WORKS, details
from tests.support import BENCH, HALF_RIGHT, RIGHT, Run, commit

PATCH = "--- a/calc.py\n+++ b/calc.py\n@@ -2 +2 @@\n-    return {}\n+    return a + b\n"


@pytest.fixture
def two_tasks(project):
    commit(project.folder / "start", {"calc.py": HALF_RIGHT, "old.py": "print 'Python 2'\n"})
    gone = {"name": "gone", "command": "test ! -e old.py"}
    tasks = [
        {"id": "new", "prompt": "Write calc.py", "evaluation": {"criteria": [WORKS]}},
        {"id": "fix", "prompt": "Fix calc.py", "repository": "start"},
    ]
    project.benchmark(prompt=None, tasks=tasks, evaluation={"criteria": [WORKS, gone]})
    return project


def stored(project):
    baseline = json.loads((project.results / "manual-v1.0.0.json").read_text())
    assert baseline["model"] is None
    return [Run(r | {"dir": project.results / "runs" / r["run_id"]}) for r in baseline["runs"]]


def answer(project, *lines, code):
    done = subprocess.run(
        [BENCH, "submit", "bench.yaml", "--local"],
        cwd=project.folder,
        env=os.environ,
        input="".join(f"{line}\n" for line in lines),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stderr
    return done.stderr


def test_the_guide_rejects_with_reasons_and_goes_on_from_its_checkpoint(two_tasks):
    two_tasks.files({"my plan.md": "\ufeff# Plan\r\nAdd.\r\n", "heads.md": "# Spec\n## Goal\n"})
    two_tasks.files({"stale.patch": PATCH.format("0")})
    (two_tasks.folder / "spec.docx").write_bytes(b"PK\x03\x04\0\xff")
    said = answer(
        two_tasks,
        *("absent.md", "spec.docx", "heads.md", "paste", "END", "paste", "It adds.", "END"),
        "'my plan.md'",
        "",
        *("paste", "def add(a, b)", "END", "calc.py"),
        *("paste", "x = 1", "END", "../calc.py"),
        *("paste", "```python", RIGHT.strip(), "```", "END", "calc.py", ""),
        *("paste", "Fix the sign.", "END"),
        code=130,
    )
    reasons = ["No such file", "not text", "headings and nothing else", "The spec is empty"]
    reasons += ["holds no files", "calc.py:1 does not parse", "not a path inside"]
    rejected = [line for line in said.splitlines() if "Rejected" in line]
    assert all(reason in line for reason, line in zip(reasons, rejected, strict=True))
    (first,) = stored(two_tasks)
    assert (first["score"], first["kind"], first["duration_seconds"]) == (100, "manual", None)
    assert set(first["metrics"].values()) == {None}
    assert details(first).rubrics["plan"].paths == [".bench/submitted/plan.md"]

    (workspace,) = two_tasks.results.glob("runs/.submit-*/fix/workspace")
    (workspace / "old.py").unlink()
    said = answer(two_tasks, "", "stale.patch", "", code=0)
    for words in ("Fix calc.py", "answer for the spec is kept", "patch does not apply"):
        assert words in said
    assert "Write calc.py" not in said
    assert [(run["task"], run["score"]) for run in stored(two_tasks)] == [("new", 100), ("fix", 75)]
    assert [path.name for path in two_tasks.results.glob("runs/.submit-*")] == []


def test_a_folder_is_taken_whole_or_not_at_all_and_only_once(two_tasks):
    args = ("submit", "bench.yaml", "--local", "--from=work")
    two_tasks.files({"work/new/calc.py": HALF_RIGHT, "work/fix.patch": PATCH.format("0")})
    assert "`fix`: The patch does not apply" in two_tasks.bench(*args, code=2).stderr
    assert not list(two_tasks.results.glob("*.json"))
    two_tasks.files({"work/fix.patch": PATCH.format("abs(a) + b")})
    two_tasks.bench(*args)
    assert "stored already" in two_tasks.bench(*args).stderr
    assert [(run["task"], run["score"]) for run in stored(two_tasks)] == [("new", 50), ("fix", 50)]
    assert "manual-v1.0.0" in two_tasks.bench("compare", "bench.yaml").stdout


@pytest.mark.parametrize(
    ("files", "chosen", "found"),
    [
        (["neww/calc.py"], 1, "Did you mean"),
        (["calc.py"], 1, "."),
        (["new/__init__.py", "setup.py"], 1, "."),
        (["new/calc.py", "fix/calc.py"], 1, "new"),
        (["new/calc.py", "README.md"], 2, "new"),
        (["new/calc.py", "main.py"], 1, "unclear"),
        (["fix/calc.py"], 1, "no work on these tasks"),
        (["new/calc.py", "fixx/calc.py"], 2, "Did you mean `fix`"),
        (["new/calc.py", "new.patch"], 2, "Keep one"),
    ],
)
def test_which_folder_is_the_work_is_never_guessed(two_tasks, files, chosen, found):
    two_tasks.files({f"work/{name}": "x = 1" for name in files})
    tasks, work = load_benchmark(two_tasks.folder / "bench.yaml").tasks, two_tasks.folder / "work"
    if found in (".", "new"):
        assert find_work(work, tasks[:chosen], tasks)["new"].code == work / found
    else:
        with pytest.raises(ConfigError, match=found):
            find_work(work, tasks[:chosen], tasks)
