"""Results written straight into a project's store, for tests of what reads them."""

import inspect
import io
import json
from contextlib import chdir, redirect_stdout
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

from orchestrator.analysis.comparison import compare
from orchestrator.bundles import digest
from orchestrator.cli.main import main
from orchestrator.config.load import load_benchmark
from orchestrator.store.records import Metrics, Run
from orchestrator.store.results import Results
from orchestrator.store.scorings import CriterionScore, Scoring

START = datetime(2026, 3, 1, tzinfo=UTC)


def scoring(score, judge="one", rubrics=None):
    return Scoring(
        fingerprint=digest({"judge": judge}),
        timestamp=START,
        score=score,
        passed=None if score is None else score == 100,
        criteria=[CriterionScore(name="works", kind="tests", weight=1, score=score)],
        rubrics=rubrics or {},
        judge_tokens=10,
        judge_cost_usd=0.25,
        error="The judge gave no answer." if score is None else None,
    )


def printed(project, name, *args):
    """Return the output of a reading command that succeeds, without the cost of a process."""
    command = main.commands[name]
    with chdir(project.folder), redirect_stdout(io.StringIO()) as output:
        inspect.unwrap(command.callback)(**command.make_context(name, list(args)).params)
    return output.getvalue()


class Stored:
    def __init__(self, project):
        self.project = project
        self.results = Results(project.folder / "results", "calc", scripted=False)
        self._clock = count()

    @property
    def benchmark(self):
        return load_benchmark(self.project.folder / "bench.yaml")

    def suite(self, *ids, **keys):
        tasks = [{"id": id, "prompt": id, "tags": [f"tag-{id}"]} for id in ids]
        self.project.benchmark(prompt=None, tasks=tasks, **keys)

    def add(self, key, scores, task="calc", *, judge="one", cost=1, prompt="p", **keys):
        """Add a run for each score, each a minute after the last. None is a failure of ours."""
        name, _, version = key.rpartition("-v")
        workflow = replace(self.benchmark.workflows[0], name=name, version=version)
        work, rubrics, runs = {"task prompt": prompt}, keys.pop("rubrics", None), []
        for score, minute in zip(scores, self._clock, strict=False):
            ending = {"status": "failed", "termination_reason": "infrastructure"}
            if score is not None:
                ending = {"scorings": [scoring(score, judge, rubrics)]}
            run = Run(
                run_id=f"{key}-{minute}",
                workflow_name=name,
                task=task,
                score=score,
                timestamp=START + timedelta(minutes=minute),
                duration_seconds=60 + minute % 3,
                metrics=Metrics(total_cost_usd=cost),
                work_fingerprint=digest(work),
                **ending | keys,
            )
            runs.append(run)
        with self.results.editing(key, workflow) as baseline:
            baseline.runs += runs
            baseline.fingerprints |= {digest(each): each for each in (work, {"judge": judge})}
        return runs

    def rescore(self, key, scores, judge):
        with self.results.editing(key) as baseline:
            baseline.fingerprints[digest({"judge": judge})] = {"judge": judge}
            for run, score in zip(baseline.runs, scores, strict=True):
                run.scorings.append(scoring(score, judge))
                run.score = score

    def compare(self, against=None, **options):
        return compare(self.benchmark, self.results.read_all(), against, scripted=False, **options)


def store_oldest_form(
    project, name, scores, *, version="1.0.0", day=1, folder="", judge=None, **run_keys
):
    """Write a baseline in the oldest form: no format number, no tasks and no fingerprints."""
    runs = [
        {
            "run_id": f"{name}-{number}",
            "workflow_name": name,
            "score": score,
            "timestamp": f"2026-03-0{day}T10:00:00" + "Z" * (number % 2),
            "duration_seconds": 90,
            "metrics": {"total_tokens": 1000, "total_cost_usd": 0.5, "turn_count": 3},
            **{key: values[number] for key, values in run_keys.items()},
        }
        for number, score in enumerate(scores)
    ]
    baseline = {"workflow_name": name, "runs": runs, "stats": {"mean": 1, "n": 99}}
    if judge:
        scoring = {"fingerprint": "f", "timestamp": "2026-03-01T10:00:00Z", "criteria": []}
        scoring |= dict.fromkeys(["score", "passed", "judge_cost_usd", "error"])
        for run in runs:
            run["scorings"] = [scoring | {"judge_tokens": 0}]
        baseline["fingerprints"] = {"f": {"judge": judge}}
    project.files({f"results/calc/{folder}{name}-v{version}.json": json.dumps(baseline)})
