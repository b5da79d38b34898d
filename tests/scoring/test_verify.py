import json

from tests.scoring.helpers import WORKS
from tests.support import HALF_RIGHT, RIGHT, ROOT

PATCH = "--- a/calc.py\n+++ b/calc.py\n@@ -1,2 +1,2 @@\n def add(a, b):\n-    return {}\n+    {}\n"


def verify(project, file="bench.yaml", code=0):
    done = project.bench("check", str(file), "--verify", project.place, "--json", code=code)
    return json.loads(done.stdout)["verification"], done.stderr


def test_the_bundled_suite_tells_right_from_wrong(isolated):
    trials, _ = verify(isolated, ROOT / "benchmarks/suite/benchmark.yaml")
    assert [each["score"] for each in trials if each["should_pass"]] == [100] * 15
    wrong = [each for each in trials if each["solution"] not in ("reference", "untouched")]
    assert len(wrong) >= 45
    assert all(0 < each["score"] < 100 for each in wrong)


def test_each_way_in_which_a_task_is_unsound_is_named(project):
    project.files({"right/calc.py": RIGHT, "half/calc.py": HALF_RIGHT})
    patches = {
        "minus.patch": "\ufeff" + PATCH.format("a + b", "return a - b").replace("\n", "\r\n"),
        "same.patch": PATCH.format("a + b", "return b + a"),
        "stale.patch": PATCH.format("a * b", "return 0"),
    }
    project.files(patches)
    sound = {"criteria": [WORKS], "reference": "right", "wrong": ["half", *patches]}
    tasks = {
        "a": sound,
        "b": {"criteria": [WORKS], "reference": "half"},
        "c": {"criteria": [{"name": "vacuous", "command": "true"}]},
    }
    listed = [{"id": id, "prompt": "Write calc.py", "evaluation": e} for id, e in tasks.items()]
    project.benchmark(prompt=None, tasks=listed)
    trials, stderr = verify(project, code=2)
    assert [(t["task"], t["solution"], t["score"], t["ok"]) for t in trials] == [
        ("a", "reference", 100, True),
        ("a", "untouched", 0, True),
        ("a", "half", 50, True),
        ("a", "minus.patch", 0, True),
        ("a", "same.patch", 100, False),
        ("a", "stale.patch", None, False),
        ("b", "reference", 50, False),
        ("b", "untouched", 0, True),
        ("c", "reference", None, False),
        ("c", "untouched", 100, False),
    ]
    for words in ("does not apply", "test_negative: assertion", "no `evaluation.reference`"):
        assert words in stderr
