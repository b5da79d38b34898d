"""A user's project folder, and a Messages endpoint on loopback."""

import asyncio
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import yaml
from aiohttp import web

from orchestrator.gateway.upstreams.base import Caller, Request
from orchestrator.gateway.upstreams.script import Script
from orchestrator.gateway.upstreams.scripted import ScriptedModel
from tests.forked import run_forked

ROOT = Path(__file__).parent.parent
BENCH = str(Path(sys.executable).with_name("bench"))
KEY = "test-key-5f1c0b7e9d"

RIGHT = "def add(a, b):\n    return a + b\n"
HALF_RIGHT = "def add(a, b):\n    return abs(a) + b\n"
TESTS = """\
from calc import add

def test_positive():
    assert add(1, 2) == 3

def test_negative():
    assert add(-1, 2) == 1
"""
SOLVE = {"write": {"calc.py": RIGHT}}
JUDGED = {"criteria": [{"name": "quality", "description": "Clean code"}]}


def rule(*replies, loop=False, **when):
    return {"when": when, "replies": list(replies), "loop": loop}


def tool(name, **arguments):
    return {"tools": [{"name": name, "input": arguments}]}


def phases(*steps, **more):
    return {"flow": {"type": "multi_command", "phases": list(steps), **more}}


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def git(folder, *args):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    return subprocess.check_output(
        ["git", *identity, *args], cwd=folder, env=environment, text=True
    ).strip()


def commit(folder, files):
    folder.mkdir(exist_ok=True)
    git(folder, "init", "-q", "-b", "main")
    write_files(folder, files)
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Change")
    return git(folder, "rev-parse", "HEAD")


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.1)
    return found


class Project:
    """A folder with a benchmark file, in which the installed `bench` command is run."""

    def __init__(self, folder, place):
        self.folder = folder
        self.place = place
        self.results = folder / "results" / "calc"
        self.env = {}
        self.files({"hidden/test_calc.py": TESTS})
        self.benchmark()

    def files(self, files):
        write_files(self.folder, files)

    def benchmark(self, **keys):
        content = {
            "name": "calc",
            "prompt": "Write calc.py with add(a, b).",
            "evaluation": {"criteria": [{"name": "works", "tests": "hidden"}]},
            "developer": {"mode": "rules"},
            "workflows": {"direct": {"type": "direct"}},
        }
        self.files({"bench.yaml": yaml.safe_dump(content | keys, sort_keys=False)})

    def read_benchmark(self):
        return yaml.safe_load((self.folder / "bench.yaml").read_text())

    def use(self, endpoint, *rules, variable="ANTHROPIC_API_KEY"):
        endpoint.play(*rules)
        self.env |= {"ANTHROPIC_BASE_URL": endpoint.url, variable: KEY}

    def start(self, *args):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([BENCH, *args], cwd=self.folder, env=os.environ | self.env, **pipes)

    def bench(self, *args, code=0):
        done = run_forked(args, self.folder, os.environ | self.env)
        assert done.returncode == code, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def run_args(self, *rules, runs=1):
        args = ["run", "bench.yaml", self.place, "--json", f"--runs={runs}"]
        if rules:
            self.files({"script.yaml": yaml.safe_dump({"rules": list(rules)})})
            args += ["--model-script=script.yaml"]
        return args

    def run_all(self, *rules, runs=1, more=(), code=0):
        done = self.bench(*self.run_args(*rules, runs=runs), *more, code=code)
        return [Run(run) for run in json.loads(done.stdout)["runs"]]

    def run(self, *rules, **options):
        (run,) = self.run_all(*rules, **options)
        return run


class Run(dict):
    """One run of `bench run --json`."""

    @property
    def ending(self):
        return self["termination_reason"], self["outcome"], self["score"]

    def file(self, name):
        return Path(self["dir"], name)

    @property
    def report(self):
        return json.loads(self.file("report.json").read_text())

    def tool_results(self):
        return [
            block
            for message in lines(self.file("transcript.jsonl"))
            if message["type"] == "user" and isinstance(message["message"]["content"], list)
            for block in message["message"]["content"]
            if block["type"] == "tool_result"
        ]

    def output(self):
        return "\n".join(str(result["content"]) for result in self.tool_results())


class Endpoint:
    """The scripted model behind a real HTTP server, which keeps what it was sent."""

    def __init__(self):
        self.requests = []
        self.tokens = 0
        self.on_request = lambda request: None
        self.rewrite = lambda request, content: content
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def play(self, *rules):
        self._model = ScriptedModel(Script.model_validate({"rules": list(rules)}))

    def bodies(self, agent="worker"):
        return [r.body.decode() for r in self.requests if r.caller.agent == agent]

    def __enter__(self):
        self._thread.start()
        self._call(self._start())
        return self

    def __exit__(self, *_):
        self._call(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _call(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _start(self):
        app = web.Application(client_max_size=1 << 26)
        app.router.add_post("/v1/messages", self._handle)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _handle(self, incoming):
        body = await incoming.read()
        parsed = json.loads(body)
        headers = {name.lower(): value for name, value in incoming.headers.items()}
        agent = "subagent" if "x-claude-code-agent-id" in headers else "worker"
        if any(tool["name"] == "StructuredOutput" for tool in parsed.get("tools", ())):
            agent = "developer" if b"You are a developer who" in body else "judge"
        request = Request(incoming.path_qs, headers, body, parsed, Caller(agent=agent))
        self.requests.append(request)
        self.on_request(request)
        async with self._model.send(request) as response:
            content = b"".join([chunk async for chunk in response.chunks])
        events = [json.loads(line[5:]) for line in content.splitlines() if line[:5] == b"data:"]
        if events:
            self.tokens += sum((events[0]["message"]["usage"] | events[-2]["usage"]).values())
        content = self.rewrite(request, content)
        # Claude Code would otherwise spend three minutes on retries of a scripted error.
        headers = {**response.headers, "x-should-retry": "false"}
        return web.Response(status=response.status, headers=headers, body=content)
