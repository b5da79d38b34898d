"""One image has one recipe on every engine, and baselines with an older recipe go on."""

import json
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from orchestrator.app.run import run
from orchestrator.batch.queue import Watcher
from orchestrator.bundles import digest
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.image import Image
from orchestrator.engines.local import LocalEngine
from tests.support import SOLVE, rule

CLASSIC = {
    "Id": "sha256:config",
    "RepoDigests": ["python@sha256:index"],
    "RootFS": {"Type": "layers", "Layers": ["sha256:a", "sha256:b"]},
    "Config": {"Env": ["A=b"], "User": "", "Entrypoint": None, "Volumes": None, "Hostname": ""},
}
CONTAINERD = CLASSIC | {"Id": "sha256:index", "Config": {"Env": ["A=b"]}}


@pytest.fixture(params=["image", "dockerfile"])
def on_engine(request, tmp_path):
    (tmp_path / "Dockerfile").write_text("FROM python")
    base = "python" if request.param == "image" else str(tmp_path / "Dockerfile")
    settings = SandboxSettings(**{request.param: base})
    return lambda seen: Image(
        SimpleNamespace(inspect_image=lambda _: seen), settings, (), build=False
    )


def test_both_image_stores_give_one_recipe(on_engine):
    classic, containerd = on_engine(CLASSIC), on_engine(CONTAINERD)
    assert classic.recipe == containerd.recipe
    assert set(containerd.earlier_recipes) < set(classic.earlier_recipes)


@pytest.mark.parametrize(
    "change", [{"RootFS": {"Layers": ["sha256:a"]}}, {"Config": {"Env": ["A=c"]}}]
)
def test_other_files_or_settings_give_another(on_engine, change):
    assert on_engine(CLASSIC | change).recipe != on_engine(CLASSIC).recipe


def test_the_earlier_recipe_is_the_one_that_was_stored():
    api = SimpleNamespace(inspect_image=lambda _: CLASSIC)
    image = Image(api, SandboxSettings(image="python", setup=["true"]), (), build=False)
    assert image.earlier_recipes[0] == digest(["sha256:config", ["true"]])


@pytest.mark.slow
def test_a_baseline_with_an_earlier_recipe_takes_new_runs(project, monkeypatch):
    project.run_args(rule(SOLVE))

    def recipes_after_a_run(recipe, earlier, **options):
        monkeypatch.setattr(LocalEngine, "recipe", recipe)
        monkeypatch.setattr(LocalEngine, "earlier_recipes", earlier)
        run(
            project.folder / "bench.yaml",
            {"runs": 1, "engine": "local", **options},
            results_dir=project.results.parent,
            watch=lambda _: nullcontext(Watcher()),
            model_script=project.folder / "script.yaml",
        )
        baselines = [
            json.loads(f.read_text()) for f in sorted(project.results.rglob("direct-*.json"))
        ]
        return [
            [
                each["fingerprints"][made["work_fingerprint"]]["image recipe"]
                for made in each["runs"]
            ]
            for each in baselines
        ]

    assert recipes_after_a_run("old", []) == [["old"]]
    assert recipes_after_a_run("new", ["old"]) == [["old", "old"]]
    assert recipes_after_a_run("new", ["old"], version="2") == [["old", "old"], ["old"]]
