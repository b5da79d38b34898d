"""Git on the host, for the repositories that a benchmark names. Never for a Worker's tree."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path

import tenacity
from structlog import get_logger

from orchestrator.errors import RepositoryError

__all__ = ["fetch", "git", "succeeds", "without_password"]

ATTEMPTS = 4
TIMEOUT_SECONDS = 1800

_HOPELESS = re.compile(
    r"not found|not our ref|unadvertised|find remote ref|not a git repository|authentication failed"
    r"|not appear to be a git|could not read (username|password)|permission denied|access denied"
    r"|does not exist|missing object"
    r"|dubious ownership|not support|not allowed|remote helper|error: 40[134]",
    re.IGNORECASE,
)
_NOT_INHERITED = re.compile(r"ANTHROPIC_|CLAUDE|GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_|COMMON_DIR)")
_NEUTRAL = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "XDG_CONFIG_HOME": os.devnull,  # git reads the operator's ignore and attributes files there.
    **{f"GIT_{role}_NAME": "Developer" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "developer@bench.invalid" for role in ("AUTHOR", "COMMITTER")},
}

log = get_logger(__name__)


def without_password(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]+@", "", text)


def git(folder: Path, *args: str, neutral: bool = False, index: Path | None = None) -> str:
    """Run git and return its output.

    Args:
        neutral: Leave out the operator's settings, which fetching needs for its credentials but
            which must not shape a checkout.
        index: An index file to use in place of the repository's own.
    """
    inherited = {name: v for name, v in os.environ.items() if not _NOT_INHERITED.match(name)}
    environment = inherited | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
    if neutral:
        environment |= _NEUTRAL
    if index:
        environment["GIT_INDEX_FILE"] = str(index)
    verb = next(each for each in args if not each.startswith("-") and "=" not in each)
    try:
        done = subprocess.run(
            ["git", *args],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
        )
    except FileNotFoundError as error:
        raise RepositoryError("git was not found. Install it, to use a `repository`.") from error
    except subprocess.TimeoutExpired:
        raise RepositoryError(f"git {verb} took over {TIMEOUT_SECONDS} seconds.") from None
    if done.returncode:
        problem = done.stderr.decode(errors="replace").strip()
        raise RepositoryError(without_password(f"git {verb}: {problem}"))
    return os.fsdecode(done.stdout).strip("\n")


def succeeds(folder: Path, *args: str) -> bool:
    """Run a git command that answers a question with its exit code."""
    try:
        git(folder, *args)
    except RepositoryError:
        return False
    return True


def _announce_retry(state: tenacity.RetryCallState) -> None:
    error = state.outcome and state.outcome.exception()
    message = f"Trying again in {state.upcoming_sleep:.0f} s, after {error}"
    log.warning("git_retried", message=message, tries=state.attempt_number)


@tenacity.retry(
    retry=tenacity.retry_if_exception(
        lambda error: isinstance(error, RepositoryError) and not _HOPELESS.search(str(error))
    ),
    wait=tenacity.wait_exponential() + tenacity.wait_random(0, 0.4),
    stop=tenacity.stop_after_attempt(ATTEMPTS),
    before_sleep=_announce_retry,
    reraise=True,
)
def fetch(folder: Path, *args: str) -> str:
    """Run a git command that uses the network, with backoff for faults that may pass."""
    return git(folder, *args)
