"""What every foreign format must do. A new format adds its example to `EXAMPLES`."""

import re

import pytest

from orchestrator.config.formats.base import Source
from orchestrator.config.formats.kinds import FORMATS
from orchestrator.errors import ConfigError
from tests.config.samples import EXPERIMENT, HARBOR_TASK, SUITE, manifest
from tests.support import write_files

# For each format: the files of a valid example. The first one holds the format's marker.
EXAMPLES = {
    "harbor": {f"example/{name}": text for name, text in HARBOR_TASK.items()},
    "manifest": {"example.json": manifest()},
    "suite": {"example.yaml": SUITE},
    "experiment": {"example.yaml": EXPERIMENT},
    "plugin evals": {
        "example/case.yaml": "prompt: Hi\ngraders: [{name: a, type: regex, pattern: b}]\n"
    },
    "skill evals": {"example.json": '{"evals": [{"prompt": "Hi", "expectations": ["Polite"]}]}'},
    "triggers": {"example.json": '[{"query": "Hi", "should_trigger": true}]', "SKILL.md": "Greet."},
}
TOP = "name: top\nworkflows: {direct: {type: direct}}\n"


@pytest.fixture(params=FORMATS)
def name(request):
    return request.param


@pytest.fixture
def example(name, tmp_path):
    write_files(tmp_path, EXAMPLES[name])
    (path,) = tmp_path.glob("example*")
    return path


@pytest.fixture
def main_file(name, example, tmp_path):
    return tmp_path / next(iter(EXAMPLES[name]))


@pytest.fixture
def load_as_source(load, example):
    return lambda **options: load(f"{TOP}tasks: {example.name}", **options)


def test_only_its_own_format_recognises_an_example(name, example):
    source = Source(example, inputs=True)
    assert [other for other, each in FORMATS.items() if each.matches(source)] == [name]


def test_the_marker_is_a_key_of_the_schema_or_the_name_of_a_file(name, main_file):
    schema = FORMATS[name].schema
    assert FORMATS[name].marker in (schema.model_fields if schema else [main_file.name])


def test_a_benchmark_file_is_never_taken_for_the_format(name, tmp_path):
    write_files(tmp_path, {"bench.yaml": f"{TOP}{FORMATS[name].marker}: []"})
    assert not FORMATS[name].matches(Source(tmp_path / "bench.yaml", inputs=True))


def test_it_serves_as_a_source_of_tasks_and_reads_the_same_each_time(load_as_source):
    benchmark = load_as_source()
    assert benchmark.tasks
    assert all(task.id and task.prompt for task in benchmark.tasks)
    assert (benchmark.warnings, benchmark.unsupported) == ([], [])
    assert load_as_source() == benchmark


def test_whatever_scores_its_tasks_is_hidden_from_the_worker(load_as_source, example):
    benchmark = load_as_source()
    secrets = {path for task in benchmark.tasks for path in task.evaluation.secrets}
    if example.is_file():
        secrets.add(example)
    assert secrets
    assert secrets <= set(benchmark.hidden)


def test_reading_results_finds_the_same_tasks(load_as_source):
    ids = [[task.id for task in load_as_source(inputs=inputs).tasks] for inputs in (True, False)]
    assert ids[0] == ids[1]


def test_a_byte_order_mark_and_windows_line_ends_change_nothing(load_as_source, main_file):
    clean = load_as_source()
    main_file.write_bytes(main_file.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_as_source() == clean


def test_a_broken_file_is_refused_by_name(load_as_source, main_file):
    main_file.write_text(main_file.read_text() + "\n[{")
    with pytest.raises(ConfigError, match=re.escape(str(main_file))):
        load_as_source()


def test_a_folder_in_no_format_is_refused_at_the_line_that_names_it(load, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(ConfigError, match=r"bench.yaml:3: tasks: .*empty holds no task.toml"):
        load(f"{TOP}tasks: empty")
