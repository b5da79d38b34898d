import asyncio
import json
from contextlib import asynccontextmanager

import pytest

from orchestrator.config.load import load_benchmark
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.choice import Engines
from orchestrator.scoring import verify
from orchestrator.scoring.checking_box import open_checking_box
from orchestrator.scoring.plan import plan_all_scoring
from orchestrator.scoring.verify import plan_trials, run_trials
from orchestrator.store.results import Results
from tests.scoring.helpers import NO_PLUGINS, WORKS, empty
from tests.support import HALF_RIGHT, RIGHT, ROOT

PATCH = "--- a/calc.py\n+++ b/calc.py\n@@ -1,2 +1,2 @@\n def add(a, b):\n-    return {}\n+    {}\n"


@pytest.mark.timeout(900)
@pytest.mark.slow
def test_the_bundled_suite_tells_right_from_wrong(tmp_path, monkeypatch):
    suite = load_benchmark(ROOT / "benchmarks/suite/benchmark.yaml")
    sandbox = SandboxSettings(env=NO_PLUGINS)
    engine = Engines("local").ready(sandbox)
    plans = plan_all_scoring(suite, Results(tmp_path, suite.name, scripted=False), tmp_path)
    trials = [trial for plan in plans for trial in plan_trials(plan, engine)]

    async def run_in_one_box():  # Starting a box costs more than a trial does.
        async with open_checking_box(engine, suite.tasks[0]) as checker:

            @asynccontextmanager
            async def same_box(*_):
                yield checker
                await empty(checker)

            monkeypatch.setattr(verify, "open_checking_box", same_box)
            await run_trials(trials, 1, lambda trial: None)

    asyncio.run(run_in_one_box())
    assert [(t.plan.task.id, t.name, t.problem) for t in trials if t.problem] == []
    assert [each.score for each in trials if each.should_pass] == [100] * 15
    wrong = [each for each in trials if each.name not in ("reference", "untouched")]
    assert len(wrong) >= 45
    assert all(0 < each.score < 100 for each in wrong)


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
    done = project.bench("check", "bench.yaml", "--verify", "--local", "--json", code=2)
    trials = json.loads(done.stdout)["verification"]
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
        assert words in done.stderr
