import json

import pytest

from orchestrator.config.load import load_benchmark
from orchestrator.config.plugins import Plugin
from orchestrator.errors import ConfigError
from orchestrator.inputs.plugins import plugin_files
from tests.support import SOLVE, commit, git, phases, rule, write_files

MARKET = ".claude-plugin/marketplace.json"
MANIFEST = ".claude-plugin/plugin.json"


def market(*entries):
    return json.dumps({"name": "market", "plugins": list(entries)})


@pytest.fixture
def files(tmp_path):
    def files(given):
        (tmp_path / "scratch").mkdir(exist_ok=True)
        found = plugin_files(Plugin.model_validate(given), [], tmp_path / "scratch")
        return {str(name): path for name, path in found.items()}

    return files


def test_a_marketplace_at_a_git_ref_given_on_the_command_line_runs(project, endpoint):
    published = project.folder / "published"
    listing = market({"name": "mine", "source": "./plugins/one"})
    commit(published, {MARKET: listing, "plugins/one/commands/go.md": "FIRST $ARGUMENTS"})
    git(published, "tag", "v1")
    commit(published, {"plugins/one/commands/go.md": "SECOND"})
    flow = phases({"name": "go", "prompt": "/mine:go {task}"})
    project.benchmark(workflows=flow)
    project.use(endpoint, rule(SOLVE, prompt="FIRST Write calc.py"))
    run = project.run(more=["--plugin", f"{published.as_uri()}#v1"])
    assert (run["score"], run["metrics"]["commands"]) == (100, {"mine:go": 1})


def test_a_plugin_from_the_command_line_leaves_the_control_alone(project):
    project.benchmark(
        workflows={"direct": {"type": "direct"}} | phases({"name": "a", "prompt": "{task}"})
    )
    benchmark = load_benchmark(project.folder / "bench.yaml")
    assert [len(w.plugins) for w in benchmark.with_plugins(["p"]).workflows] == [0, 1]
    assert [len(w.plugins) for w in benchmark.narrow(["direct"]).with_plugins(["p"]).workflows] == [
        1
    ]


def test_a_marketplace_of_several_needs_a_name_and_may_point_elsewhere(tmp_path, files):
    commit(tmp_path / "far", {"deep/skills/s/SKILL.md": "S"})
    far = {"source": "git-subdir", "url": (tmp_path / "far").as_uri(), "path": "deep"}
    listing = market({"name": "near", "source": "./a"}, {"name": "far", "source": far})
    write_files(tmp_path / "m", {MARKET: listing, "a/commands/c.md": "C"})
    with pytest.raises(ConfigError, match="lists near, far"):
        files(str(tmp_path / "m"))
    found = files({"path": str(tmp_path / "m"), "name": "far"})
    assert set(found) == {"skills/s/SKILL.md", MANIFEST}
    assert json.loads(found[MANIFEST].read_text()) == {"name": "far"}


def test_a_fetched_plugin_keeps_its_links_and_run_bits_and_cannot_reach_this_machine(
    tmp_path, files
):
    source = tmp_path / "source"
    write_files(tmp_path, {"secret": "x", "source/hooks/start": "#!/bin/sh"})
    (source / "hooks/start").chmod(0o755)
    (source / "alias").symlink_to("hooks/start")
    (source / "stolen").symlink_to(tmp_path / "secret")
    (source / "climbing").symlink_to("../../secret")
    commit(source, {MANIFEST: '{"name": "p"}'})
    found = files(source.as_uri())
    assert set(found) == {MANIFEST, "hooks/start", "alias"}
    assert (found["alias"].is_symlink(), found["hooks/start"].stat().st_mode & 0o100) == (
        True,
        0o100,
    )


@pytest.mark.parametrize(
    ("listing", "said"),
    [
        (market({"name": "p", "source": "../outside"}), "has no folder `../outside`"),
        (market({"name": "p", "source": {"source": "npm"}}), "no folder or git repository"),
        ('{"plugins": 3}', "lists no plugin"),
        ("{,}", "is not JSON"),
    ],
)
def test_a_faulty_marketplace_is_named(tmp_path, files, listing, said):
    write_files(tmp_path, {f"m/{MARKET}": listing, "outside/commands/c.md": "C"})
    with pytest.raises(ConfigError, match=said):
        files(str(tmp_path / "m"))


def test_a_report_that_was_saved_in_the_plugin_stays_out(tmp_path, files):
    pages = {"p/report.html": "<title>calc: bench report</title>", "p/own.html": "<title>"}
    write_files(tmp_path, pages | {f"p/{MANIFEST}": "{}"})
    assert set(files(str(tmp_path / "p"))) == {MANIFEST, "own.html"}
