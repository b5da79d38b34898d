"""Running `bench` as a process of its own, forked from one that has done the slow imports."""

import atexit
import multiprocessing
import os
import subprocess
import tempfile
from pathlib import Path

from orchestrator.cli.main import main

_FORKS = multiprocessing.get_context("forkserver")
_LOADED = ["cli.failures", "cli.batch_view", "app.submit", "app.rescore", "app.verify"]
_LOADED += ["engines.docker"]
_FORKS.set_forkserver_preload(
    ["pytest", "scipy.special", __name__, *(f"orchestrator.{name}" for name in _LOADED)]
)


def _bench(args, folder, environment, streams):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    for number, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    try:
        main([str(each) for each in args], "bench")
    finally:
        atexit._run_exitfuncs()


def run_forked(args, folder, environment):
    with tempfile.TemporaryDirectory() as scratch:
        streams = [Path(scratch, name) for name in ("stdout", "stderr")]
        process = _FORKS.Process(
            target=_bench, args=(args, folder, environment, streams), daemon=True
        )
        process.start()
        process.join()
        return subprocess.CompletedProcess(args, process.exitcode, *map(Path.read_text, streams))
