"""Git on the host, for the repositories that a benchmark names. Never for a Worker's tree."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path

import tenacity
from structlog import get_logger

from orchestrator.errors import RepositoryError

__all__ = ["fetch", "git", "without_password"]

ATTEMPTS = 4
TIMEOUT_SECONDS = 1800

_HOPELESS = re.compile(
    r"not found|not our ref|unadvertised|find remote ref|not a git repository|authentication failed"
    r"|not appear to be a git|could not read (username|password)|permission denied|access denied"
    r"|dubious ownership|not support|not allowed|remote helper|error: 40[134]",
    re.IGNORECASE,
)
_NOT_INHERITED = re.compile(r"ANTHROPIC_|CLAUDE|GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_|COMMON_DIR)")
_NEUTRAL = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    **{f"GIT_{role}_NAME": "Developer" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "developer@bench.invalid" for role in ("AUTHOR", "COMMITTER")},
}

log = get_logger(__name__)


def without_password(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]+@", "", text)


def git(folder: Path, *args: str, neutral: bool = False) -> str:
    """Run git and return its output.

    Args:
        folder: Where.
        args: What.
        neutral: Leave out the operator's settings, which fetching needs for its credentials but
            which must not shape a checkout.
    """
    inherited = {name: v for name, v in os.environ.items() if not _NOT_INHERITED.match(name)}
    environment = inherited | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
    if neutral:
        environment |= _NEUTRAL
    try:
        done = subprocess.run(
            ["git", *args],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
    except FileNotFoundError as error:
        raise RepositoryError("git was not found. Install it, to use a `repository`.") from error
    except subprocess.TimeoutExpired:
        raise RepositoryError(f"git {args[0]} took over {TIMEOUT_SECONDS} seconds.") from None
    if done.returncode:
        raise RepositoryError(without_password(f"git {args[0]}: {done.stderr.strip()}"))
    return done.stdout.strip()


def _announce_retry(state: tenacity.RetryCallState) -> None:
    error = state.outcome and state.outcome.exception()
    log.warning(f"Trying again in {state.upcoming_sleep:.0f} s, after {error}")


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
