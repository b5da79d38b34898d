import pytest

import claude_workflow_bench as bench
from tests.support import HALF_RIGHT, SOLVE, rule


def test_load_run_and_compare(project, capsys):
    project.benchmark(runs=1, workflows={name: {"type": "direct"} for name in ("direct", "other")})
    project.run_args(rule({"write": {"calc.py": HALF_RIGHT}}, workflow="direct"), rule(SOLVE))
    results = project.folder / "results"

    benchmark = bench.load(project.folder / "bench.yaml")
    assert (benchmark.tasks, benchmark.workflows) == (("calc",), ("direct", "other"))
    options = {"model_script": project.folder / "script.yaml", "results_dir": results}
    runs = bench.run(benchmark, engine="local", jobs=2, **options)
    assert [(run.workflow_name, run.score) for run in runs] == [("direct", 50), ("other", 100)]
    assert (runs[0].dir / "report.json").exists()
    assert bench.run(benchmark, resume=True, **options) == []

    comparison = bench.compare(benchmark, scripted=True, results_dir=results)
    assert "The model was scripted" in " ".join(comparison.notes)
    (verdict,) = comparison.verdicts
    assert (verdict.key, verdict.difference, verdict.verdict) == (
        "other-v1.0.0",
        50,
        "inconclusive",
    )
    assert capsys.readouterr().out == ""
    with pytest.raises(bench.BenchError, match="No baselines"):
        bench.compare(benchmark, results_dir=results)
    with pytest.raises(bench.BenchError, match="`engine` is `Local`"):
        bench.run(benchmark, engine="Local", **options)
    with pytest.raises(bench.BenchError, match="no workflow `absent`"):
        bench.run(benchmark, workflows="absent", **options)
