import os
import subprocess
import sys

from tests.support import ROOT

TESTS = """\
import asyncio, contextlib, os, socket, subprocess

def test_pure():
    assert asyncio.run(asyncio.sleep(0, "done")) == "done"

def test_process():
    subprocess.run(["touch", "reached"])

def test_caught():
    with contextlib.suppress(BaseException):
        os.system("touch reached")

def test_in_a_task_that_nobody_awaits():
    async def main():
        task = asyncio.create_task(asyncio.create_subprocess_exec("touch", "reached"))
        await asyncio.Event().wait()
    asyncio.run(main())

def test_socket():
    socket.socket(socket.AF_UNIX).bind("reached")

def test_docker(image):
    open("reached", "w")

def test_broken():
    assert False
"""


def test_a_fast_run_stops_each_test_that_reaches_outside_and_hides_no_failure(tmp_path):
    (tmp_path / "test_sample.py").write_text(TESTS)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "tests.conftest", "--fast", "--timeout=20", "-rs"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT), "CI": "true"},
        capture_output=True,
        text=True,
    )
    assert "1 failed, 1 passed, 5 skipped" in done.stdout, done.stdout + done.stderr
    assert done.stdout.count("not a fast test") == 5
    assert "Timeout" not in done.stdout
    assert not (tmp_path / "reached").exists()
