"""What host and harness agree on: the folders of a box and the messages of the control channel.

Every message is a question that gets exactly one answer, `Done` when there is nothing to say.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from msgspec import Struct

__all__ = [
    "BASE_CHANNEL",
    "CERTIFICATE_STORE",
    "CERTIFICATE_VARIABLES",
    "CLAUDE_ENV",
    "EGRESS_CHANNEL",
    "LITTER",
    "MODEL_CHANNEL",
    "PROMPT_PLACEHOLDERS",
    "STORED_WORK_CHANNEL",
    "UNPACK_CHANNEL",
    "Answers",
    "Approval",
    "Done",
    "Effort",
    "Failed",
    "Finished",
    "Gather",
    "Gathered",
    "Layout",
    "MarkStart",
    "Message",
    "OpenProxy",
    "Option",
    "Part",
    "PermissionMode",
    "Phase",
    "PhaseStarted",
    "PlanReview",
    "Prepare",
    "Prepared",
    "Prompted",
    "Question",
    "Questions",
    "Reply",
    "Stamp",
    "Stamped",
    "Stop",
    "ToolRequest",
    "Trust",
    "TurnEnded",
    "Work",
]

MODEL_CHANNEL = "model"
"""Opened by the harness: one HTTP connection to the gateway."""
EGRESS_CHANNEL = "egress"
"""Opened by the harness: one connection to the gateway's HTTP proxy."""
UNPACK_CHANNEL = "unpack"
"""Opened by the host: a gzipped tar for the box's root. The answer is empty, or tar's complaint."""
STORED_WORK_CHANNEL = "stored work"
"""The same for a run's archive, which is unpacked in `Layout.stored_work`."""
BASE_CHANNEL = "base"
"""Opened by the host: answered with a git pack of what the workflow's set-up added to the start."""

CERTIFICATE_STORE = "/etc/ssl/certs/ca-certificates.crt"
CERTIFICATE_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"),
    *("CARGO_HTTP_CAINFO", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"),
)
"""Each names a file of certificate authorities, for one family of tools."""

CLAUDE_ENV = {
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    # The gateway tells turns from subagents and compaction by these headers.
    "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1",
    # A reply is held up while the gateway waits out a rate limit, and while bench is paused. Each
    # of these timers would then fail a turn or a subagent. The gateway has a timer of its own.
    "API_TIMEOUT_MS": "86400000",
    "API_FORCE_IDLE_TIMEOUT": "0",
    "CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS": "86400000",
    "CLAUDE_ENABLE_BYTE_WATCHDOG": "0",
    "CLAUDE_ENABLE_STREAM_WATCHDOG": "0",
    # Each of these three would swap the model under a run.
    "CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP": "1",
    "CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK": "1",
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
}
"""The settings of every Claude Code that bench starts."""

LITTER = """\
__pycache__/
*.pyc
*.egg-info/
.venv/
node_modules/
.coverage
.hypothesis/
.mypy_cache/
.pytest_cache/
.ruff_cache/
.tox/
.DS_Store
"""
"""What tools leave behind. It is nobody's work, unless the repository already tracks it."""

PROMPT_PLACEHOLDERS = ("prompt", "task", "previous_result")

PermissionMode = Literal["default", "acceptEdits", "plan", "bypassPermissions", "dontAsk"]
Effort = Literal["low", "medium", "high", "xhigh", "max"]


class Part(Struct, forbid_unknown_fields=True):
    """A message, or a part of one. The link checks the types at both ends.

    It is no pydantic model, since loading pydantic would double the time that a box takes to start.
    """


class Message(Part, tag=True):
    """The base of every control message."""

    @property
    def kind(self) -> str:
        return type(self).__name__


@dataclass(frozen=True)
class Layout:
    """The folders of a box. `root` is `/` in a container."""

    root: Path = Path()

    @property
    def out(self) -> Path:
        return self.root / "out"

    @property
    def gathered(self) -> Path:
        """Made once `work` holds all that the Worker left."""
        return self.out / "gathered"

    @property
    def work(self) -> Path:
        """The folder that is exported. It also holds the worktrees beside the workspace."""
        return self.root / "work"

    @property
    def workspace(self) -> Path:
        return self.work / "workspace"

    @property
    def home(self) -> Path:
        return self.root / "home" / "worker"

    @property
    def inputs(self) -> Path:
        """Plugins in the Worker's box, and hidden tests and overlays in the checking box."""
        return self.root / "inputs"

    @property
    def chosen_claude(self) -> Path:
        """The Claude Code that `claude_code` chose. `end_claude_code` knows it by this ending."""
        return self.root / "opt" / "bench" / "_bundled" / "claude"

    @property
    def system_prompt(self) -> Path:
        return self.inputs / "system-prompt.md"

    @property
    def checks(self) -> Path:
        """The checking box's own files. They share the work's file system, so moving is cheap."""
        return self.work / ".bench-checks"

    @property
    def base_pack(self) -> Path:
        return self.checks / "base.pack"

    @property
    def stored_work(self) -> Path:
        """Where a run's archive is unpacked, before it is merged into the start."""
        return self.checks / "stored"


class Done(Message):
    """There is nothing to say."""


class Failed(Message):
    """The other side could not answer. The fault is ours, never the workflow's."""

    error: str
    traceback: str | None = None
    """Given if the cause is a bug, and not a failure of the system around it."""


class OpenProxy(Message):
    """From now on, send every program's HTTP and HTTPS through the gateway."""

    own_hosts: list[str]
    """The names that the box reaches without the gateway, such as those that mean itself."""


class Trust(Message):
    """From now on, trust these certificate authorities too."""

    authorities: str
    """Certificates in PEM form."""


class MarkStart(Message):
    """Note every file as it is now. Only what differs from this start is exported later."""

    project_folder: str = ""
    """Where the Worker and the checks start, relative to the workspace."""
    keep_build_caches: bool = True
    """Whether changes to folders such as Cargo's `target` are exported."""


class Prepare(Message):
    """Run the workflow's set-up commands and take the base snapshot."""

    setup: list[str]
    workdir: str | None = None
    """Where the Worker works instead. The workspace is then kept as a copy of it."""
    commit: bool = True
    """Whether changes since the last commit are committed. They are part of the base either way."""


class Prepared(Message):
    base_tree: str = ""
    problem: str | None = None
    ignored: list[str] = []
    """The files that git ignores. A folder with very many stands for them, with a last slash."""
    branch_trees: list[str] = []
    """The trees of the branches that differ from `base_tree`."""


class Phase(Part):
    name: str
    permission_mode: PermissionMode
    prompt: str
    continue_session: bool = True
    follows_approval: bool = False
    """An approved plan leads into this phase within its turn; `prompt` is for when none came."""


class Work(Message):
    """Run the phases. Answered with `Finished`."""

    task: str
    phases: list[Phase]
    model: str
    placeholders: dict[str, str]
    """Credential variables, with values that only this run's gateway accepts."""
    provider_variables: dict[str, str]
    """The settings that put Claude Code into a cloud's mode. None of them is a secret."""
    url_variable: str
    """The variable that takes the gateway's URL in that mode."""
    plugins: list[str]
    """Folders, relative to the box's root."""
    mcp_servers: dict[str, dict[str, object]]
    allowed_tools: list[str] | None
    web_tools: bool
    mode: Literal["sdk", "cli"]
    effort: Effort | None = None
    system_prompt: str | None = None
    """Text to append to Claude Code's own system prompt."""
    claude_code: str | None = None
    """The SDK release whose Claude Code is at `Layout.chosen_claude`. None is the harness's own."""
    task_is_command: bool = False
    """Whether the task starts with a slash command, which is run if the Worker has it."""
    dry: bool = False
    """Only see that the workflow loads and that its commands exist."""


class Finished(Message):
    reason: Literal["completed", "crashed", "setup_error"]
    detail: str = ""
    reached_model: bool = False
    """Whether Claude Code says that a model answered it. Only a completed run reports this."""


class Stop(Message):
    """End every process but the harness. Answered once they are gone."""


class Stamp(Message):
    """Answered with `Stamped`."""


class Stamped(Message):
    digest: str
    """The same for as long as no file of the work changes."""


class Gather(Message):
    """Bring all that the stopped Worker left into the work folder. Answered with `Gathered`."""

    max_bytes: int


class Gathered(Message):
    dropped: list[str]
    """The largest of the files that had to go."""


class PhaseStarted(Message):
    name: str


class Prompted(Message):
    text: str
    command: str | None = None


class Option(Part):
    label: str
    description: str = ""


class Question(Part):
    text: str
    options: list[Option]
    several: bool = False


class Questions(Message):
    questions: list[Question]


class Answers(Message):
    answers: dict[str, str]


class PlanReview(Message):
    plan: str


class ToolRequest(Message):
    name: str
    summary: str


class Approval(Message):
    approved: bool
    feedback: str = ""


class TurnEnded(Message):
    """The Worker stopped talking. Answered with `Reply`."""

    text: str
    edited: bool


class Reply(Message):
    text: str | None
    """None ends the phase."""
