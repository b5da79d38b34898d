"""Scoring work with no Worker, which saves a Claude Code for each case."""

import asyncio
import json
import tempfile
from pathlib import Path

import yaml

from orchestrator.config.load import load_benchmark
from orchestrator.engines.choice import Engines
from orchestrator.scoring.checks import open_checker
from orchestrator.scoring.scheme import freeze_scheme
from orchestrator.store.details import read_details
from orchestrator.store.results import Results
from orchestrator.store.run_folder import RunFolder
from tests.support import Run, write_files

WORKS = {"name": "works", "tests": "hidden"}


def details(run, number=None):
    return read_details(RunFolder(Path(run["dir"])), number)


def scheme_and_engine(project):
    benchmark = load_benchmark(project.folder / "bench.yaml")
    results = Results(project.folder / "results", benchmark.name, scripted=False)
    scratch = Path(tempfile.mkdtemp(dir=project.folder))
    scheme = freeze_scheme(benchmark, benchmark.tasks[0], results, scratch)
    engines = Engines("local" if project.place == "--local" else "docker")
    return scheme, engines.ready(scheme.task.sandbox)


def check(project, files):
    """Return the result of the project's first criterion on these files."""
    scheme, engine = scheme_and_engine(project)
    write_files(work := scheme.scratch / "work", files)
    criterion = scheme.task.criteria[0]

    async def run():
        async with open_checker(engine, scheme.task.sandbox) as checker:
            await checker.lay(scheme.untouched().with_folder(work, scheme.scratch))
            return await checker.check(criterion, scheme.tests_archives.get(criterion.name))

    return asyncio.run(run())


def scripted(project, rules):
    """Return the options that play these rules."""
    project.files({"script.yaml": yaml.safe_dump({"rules": list(rules)})} if rules else {})
    return ["--model-script=script.yaml"] if rules else []


def submit(project, files, *rules, code=0):
    write_files(work := Path(tempfile.mkdtemp(dir=project.folder)), files)
    args = ["submit", "bench.yaml", project.place, f"--from={work}", "--json"]
    (run,) = json.loads(project.bench(*args, *scripted(project, rules), code=code).stdout)["runs"]
    return Run(run)
