"""Scoring work cheaply: with no Worker, and in one box."""

import asyncio
import json
import tempfile
from pathlib import Path

import yaml

from orchestrator.config.load import load_benchmark
from orchestrator.engines.choice import Engines
from orchestrator.inputs.resolve import resolve_tasks
from orchestrator.scoring.calibration import calibrate
from orchestrator.scoring.checking_box import open_checking_box
from orchestrator.scoring.plan import plan_all_scoring
from orchestrator.store.details import read_details
from orchestrator.store.results import Results
from orchestrator.store.run_folder import RunFolder
from tests.support import Project, Run, write_files

WORKS = {"name": "works", "tests": "hidden"}
NO_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
"""As in the image. A local box would load those of this environment."""


class QuickProject(Project):
    def benchmark(self, **keys):
        super().benchmark(**{"sandbox": {"env": NO_PLUGINS}} | keys)


def details(run, number=None):
    return read_details(RunFolder(Path(run["dir"])), number)


def plan_and_engine(project):
    benchmark = resolve_tasks(load_benchmark(project.folder / "bench.yaml"))
    results = Results(project.folder / "results", benchmark.name, scripted=False)
    scratch = Path(tempfile.mkdtemp(dir=project.folder))
    plan = plan_all_scoring(benchmark, results, scratch)[0]
    engines = Engines("local" if project.place == "--local" else "docker")
    return plan, plan.engine(engines)


async def empty(checker):
    """Make a box ready for other work."""
    ran = await checker.run("find . -mindepth 1 -delete")
    assert ran.exit_code == 0, ran.output


def check_each(project, works):
    """Return the result of the project's first criterion on each set of files."""
    plan, engine = plan_and_engine(project)

    async def run():
        results = []
        await calibrate(plan, engine)
        async with open_checking_box(engine, plan.task) as checker:
            for number, files in enumerate(works):
                write_files(work := plan.scratch / f"work-{number}", files)
                await checker.lay(plan.untouched().with_folder(work, plan.scratch))
                results.append(await plan.checks[0].run(checker))
                await checker.end_processes()
                await empty(checker)
        return results

    return asyncio.run(run())


def check(project, files):
    return check_each(project, [files])[0]


def scripted(project, rules):
    """Return the options that play these rules."""
    project.files({"script.yaml": yaml.safe_dump({"rules": list(rules)})} if rules else {})
    return ["--model-script=script.yaml"] if rules else []


def submit(project, files, *rules, code=0):
    write_files(work := Path(tempfile.mkdtemp(dir=project.folder)), files)
    args = ["submit", "bench.yaml", project.place, f"--from={work}", "--json"]
    (run,) = json.loads(project.bench(*args, *scripted(project, rules), code=code).stdout)["runs"]
    return Run(run)
