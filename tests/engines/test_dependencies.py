"""Installing a project's dependencies into the image, from its own files."""

import json

import pytest

from tests.scoring.projects import CORRECT, PYTHON
from tests.support import commit, rule

BACKEND = """\
import zipfile

def build_wheel(folder, *_, **__):
    about = "calc-1.dist-info"
    with zipfile.ZipFile(f"{folder}/calc-1-py3-none-any.whl", "w") as wheel:
        wheel.write("src/calc.py", "calc.py")
        wheel.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\\nName: calc\\nVersion: 1\\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr(f"{about}/RECORD", "")
    return "calc-1-py3-none-any.whl"
"""
PROJECT = {
    "backend.py": BACKEND,
    "pyproject.toml": "[build-system]\nrequires = []\n"
    'build-backend = "backend"\nbackend-path = ["."]',
    "requirements.txt": "a dependency",
    "Makefile": "built/calc: src/calc.py\n\tmkdir -p built; cp $< $@\n",
    ".gitignore": "built/\ndeps/\n",
    "tests/test_old.py": PYTHON.tests("add"),
}


def source(*right):
    return {"src/calc.py": PYTHON.source(*right)["calc.py"]}


@pytest.mark.timeout(600)
@pytest.mark.slow
def test_setup_runs_once_in_the_earliest_start_and_the_work_is_what_is_tested(isolated):
    commit(repo := isolated.folder / "repo", PROJECT | source("add"))
    first = commit(repo, source("add", "double") | {"tests/test_a.py": PYTHON.tests("double")})
    second = commit(repo, source(*CORRECT) | {"tests/test_b.py": PYTHON.tests("negate")})
    setup = [
        "pip install --no-index .",
        "make; mkdir deps tests/built; cp requirements.txt deps; touch ~/cache tests/built/data",
    ]
    command = "make && cmp src/calc.py built/calc && cat deps/* ~/cache tests/built/data"
    command += " && pytest --junitxml=r.xml"
    isolated.benchmark(
        prompt=None,
        repository="repo",
        sandbox={"setup": setup},
        tasks=[{"id": "second", "commit": second}, {"id": "first", "commit": first}],
        evaluation={"criteria": [{"name": "tests", "command": command, "report": "r.xml"}]},
    )
    assert json.loads(isolated.bench("build", "bench.yaml", "--json").stdout).keys() == {"image"}
    look = {"bash": "touch tests/built/data; git status --short; ls tests; cat built/calc deps/*"}
    run = isolated.run(rule(look, {"write": source(*CORRECT)}), more=["--task=second"])
    assert (run["score"], run.report["files_changed"]) == (100, ["src/calc.py"])
    built_from_the_first_start = source("add")["src/calc.py"]
    assert run.tool_results()[0]["content"] == (
        f"built\ntest_a.py\ntest_old.py\n{built_from_the_first_start}a dependency"
    )
