import pytest

from orchestrator.config.load import load_benchmark
from orchestrator.errors import ConfigError
from tests.config.samples import manifest
from tests.support import ROOT, TESTS, write_files

TOP = "name: top\nworkflows: {direct: {type: direct}}\n"
SHARED = """\
name: shared
repository: start
sandbox: {setup: [theirs], env: {A: theirs}, cpus: 1}
tasks:
  - {id: calc, prompt: Add., evaluation: {criteria: [{name: works, tests: hidden}]}}
  - {id: bare, prompt: Anything., repository: null}
"""


@pytest.fixture(autouse=True)
def sources(tmp_path):
    files = {"tasks.yaml": SHARED, "hidden/test_calc.py": TESTS, "start/README": ""}
    write_files(tmp_path / "shared", files | {"cases.json": manifest()})


def test_sources_and_own_tasks_mix_and_paths_stay_relative_to_their_file(load, tmp_path):
    benchmark = load(TOP + "tasks: [shared/tasks.yaml, {id: own, prompt: p}, shared/cases.json]")
    assert [task.id for task in benchmark.tasks] == ["calc", "bare", "own", "ring", "2"]
    calc = benchmark.tasks[0]
    assert calc.repository.url == str(tmp_path / "shared/start")
    assert calc.criteria[0].tests.path == tmp_path / "shared/hidden"
    secrets = ["bench.yaml", "shared/tasks.yaml", "shared/cases.json", "shared/hidden"]
    assert {tmp_path / name for name in secrets} < set(benchmark.hidden)


def test_the_naming_file_fills_in_what_a_source_leaves_out(load):
    benchmark = load(
        TOP + "tasks: shared/tasks.yaml\n"
        "sandbox: {setup: [ours], env: {A: ours, B: ours}, cpus: 4, memory: 1g}\n"
        "evaluation: {criteria: [{name: tidy, description: Tidy.}]}\n"
    )
    calc, bare = benchmark.tasks
    assert [[c.name for c in task.criteria] for task in (calc, bare)] == [["works"], ["tidy"]]
    assert (calc.sandbox.setup, calc.sandbox.env) == (
        ["theirs", "ours"],
        {"A": "theirs", "B": "ours"},
    )
    assert (calc.sandbox.cpus, calc.sandbox.memory) == (1, "1g")
    cpus, evaluation = benchmark.warnings
    assert ":4: sandbox.cpus: this has no effect" in cpus
    assert ":5: evaluation: this has no effect" in evaluation


def test_the_naming_file_says_where_its_workflows_keep_documents(load):
    more = "evaluation: {papers: notes/**, rubrics: {plan: {glob: todo.txt}, spec: false}}"
    benchmark = load(TOP + "tasks: shared/cases.json\n" + more)
    evaluation = benchmark.tasks[0].evaluation
    assert (benchmark.warnings, evaluation.papers) == ([], ["notes/**"])
    assert [(c.name, c.weight) for c in evaluation.criteria] == [("functionality", 1)]
    assert (evaluation.rubrics[0].name, evaluation.rubrics[0].globs) == ("plan", ["todo.txt"])


def test_bundled_is_the_suite(load):
    suite = load_benchmark(ROOT / "benchmarks/suite/benchmark.yaml")
    benchmark = load(TOP + "tasks: bundled")
    assert (benchmark.tasks, benchmark.warnings) == (suite.tasks, [])


def test_results_can_be_read_when_a_source_is_gone(load):
    assert load(TOP + "tasks: gone.json", inputs=False).name == "top"


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("tasks: shared/task.yaml", r":3: tasks: .*Did you mean `tasks.yaml`"),
        ("tasks: bench.yaml", "takes its tasks from itself"),
        ("tasks: https://example.invalid/a.json", "a local file"),
        ("tasks: [shared/cases.json, shared/cases.json]", r":3: tasks\[1\]: `ring` is used twice"),
        ("tasks: [{id: a}]", r"^\S+:3: tasks\[0\].prompt: this key is required.$"),
        ("tasks: [shared/cases.json]\nrepository: shared/cases.json", "hidden from the Worker"),
    ],
)
def test_a_wrong_source_is_refused(load, more, message):
    with pytest.raises(ConfigError, match=message):
        load(TOP + more)


def test_a_problem_in_a_source_is_told_where_it_stands(load, tmp_path):
    write_files(tmp_path, {"shared/tasks.yaml": SHARED.replace("hidden", "hiden")})
    with pytest.raises(ConfigError, match=r"shared/tasks.yaml:5: tasks\[0\].evaluation.*`hidden`"):
        load(TOP + "tasks: shared/tasks.yaml")


def test_results_beside_the_file_are_hidden_wherever_bench_is_run_from(load, tmp_path):
    write_files(tmp_path, {"results/top/runs/a/change.patch": "A solution"})
    assert tmp_path / "results/top" in load(TOP + "prompt: p").hidden
