"""Connects to the Docker engine that `DOCKER_HOST` or a context names: socket, TCP, TLS or ssh."""

from __future__ import annotations

import os
import shlex
import socket
import ssl
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http.client import HTTPException, HTTPResponse
from typing import Any
from urllib.parse import urlsplit

import docker
import docker.errors
from docker.constants import DEFAULT_DOCKER_API_VERSION
from docker.context import ContextAPI
from docker.context.config import get_current_context_name
from docker.utils import kwargs_from_env
from requests.adapters import HTTPAdapter
from requests.exceptions import SSLError
from urllib3 import exceptions
from urllib3.connection import HTTPConnection
from urllib3.connectionpool import HTTPConnectionPool
from urllib3.util import create_urllib3_context

from orchestrator.engines.registry_logins import use_tolerant_logins
from orchestrator.errors import EngineError

__all__ = ["as_engine_error", "connect"]

ANSWER_SECONDS = 20
CALL_SECONDS = 600
_POOL_SIZE = 64
_SSH_LOGINS = threading.Semaphore(8)  # By default, sshd drops logins beyond ten at once.
_FAILURES = (docker.errors.DockerException, OSError, exceptions.HTTPError)


def connect() -> tuple[docker.APIClient, str]:
    """Return a client and the engine's address, after checking that the engine answers.

    Raises:
        EngineError: Naming the address that was tried.
    """
    address = os.environ.get("DOCKER_HOST") or "the current Docker context"
    try:
        address, tls = _endpoint()
        adapter = _adapter(address)

        def client(version: str, timeout: int) -> docker.APIClient:
            url, secure = ("unix://", None) if adapter else (address, tls)
            api = docker.APIClient(url, version, timeout, secure or False)
            api.trust_env = False  # Or REQUESTS_CA_BUNDLE replaces the engine's own authority.
            if adapter:
                api.mount("http+docker://", adapter)
            elif api.verify:
                api.mount("https://", _TlsAdapter())
            use_tolerant_logins(api)
            return api

        first = client(DEFAULT_DOCKER_API_VERSION, ANSWER_SECONDS)
        return client(first.version(api_version=False)["ApiVersion"], CALL_SECONDS), address
    except (*_FAILURES, ValueError, KeyError) as error:
        cause: BaseException = error
        while cause.__context__ and not cause.__suppress_context__:
            cause = cause.__context__
        advice = "Is it running?"
        if isinstance(cause, PermissionError):
            advice = "Join the group that owns its socket."
        elif isinstance(error, SSLError):
            advice = "Check the certificates in DOCKER_CERT_PATH, or those of the context."
        problem = f"No Docker engine answers at {address}: {str(cause).rstrip('.')}. {advice}"
        raise EngineError(problem) from error


@contextmanager
def as_engine_error(what: str = "Docker") -> Iterator[None]:
    """Turn the engine's and the network's failures into an `EngineError`."""
    try:
        yield
    except _FAILURES as error:
        raise EngineError(f"{what}: {getattr(error, 'explanation', None) or error}") from error


def _endpoint() -> tuple[str, Any]:
    given = kwargs_from_env()
    if "base_url" in given:
        return given["base_url"], given.get("tls")
    name = os.environ.get("DOCKER_CONTEXT") or get_current_context_name()
    context = ContextAPI.get_context(name)
    if not context or not context.Host:  # The library would go to the default engine instead.
        raise EngineError(f"There is no Docker context `{name}`. See `docker context ls`.")
    return context.Host.removeprefix("http+"), context.TLSConfig


def _adapter(address: str) -> HTTPAdapter | None:
    if address.startswith("ssh://"):
        return _SocketAdapter(partial(_dial_ssh, address))
    if address.startswith("unix://"):
        return _SocketAdapter(
            partial(_dial_unix, "/" + address.removeprefix("unix://").lstrip("/"))
        )
    return None


class _TlsAdapter(HTTPAdapter):
    """Verifies an engine as the `docker` command does.

    From Python 3.13 the default refuses an authority with no `keyUsage`, as Docker's guide makes.
    """

    def init_poolmanager(self, *args: Any, **options: Any) -> None:
        context = create_urllib3_context()
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        super().init_poolmanager(*args, ssl_context=context, **options)


class _SocketAdapter(HTTPAdapter):
    """Shares one connection pool among all threads. The library would keep one for each URL."""

    def __init__(self, dial: Callable[[], socket.socket]) -> None:
        super().__init__()

        class Connection(HTTPConnection):
            def connect(self) -> None:
                self.sock = dial()
                self.sock.settimeout(CALL_SECONDS)

        self._pool = HTTPConnectionPool("localhost", maxsize=_POOL_SIZE)
        self._pool.ConnectionCls = Connection

    def get_connection_with_tls_context(self, *_: Any, **__: Any) -> HTTPConnectionPool:
        return self._pool


def _dial_unix(path: str) -> socket.socket:
    local_end = socket.socket(socket.AF_UNIX)
    try:
        local_end.connect(path)
    except OSError:
        local_end.close()
        raise
    return local_end


def _dial_ssh(address: str) -> socket.socket:
    """Return a socket to the remote engine through the `ssh` command, with the user's settings."""
    url = urlsplit(address)
    remote = ["docker", *([f"--host=unix://{url.path}"] if url.path.strip("/") else [])]
    command = ["ssh", "-T", "-oBatchMode=yes", f"-oConnectTimeout={ANSWER_SECONDS}"]
    command += ["--", f"ssh://{url.netloc}", shlex.join([*remote, "system", "dial-stdio"])]
    local_end, ssh_end = socket.socketpair()
    with _SSH_LOGINS, tempfile.TemporaryFile() as stderr:
        with ssh_end:  # In a session of its own, ssh outlives a Ctrl-C, so that runs can be saved.
            ssh = subprocess.Popen(
                command,
                stdin=ssh_end.fileno(),
                stdout=ssh_end.fileno(),
                stderr=stderr,
                start_new_session=True,
            )
        with suppress(OSError, HTTPException), HTTPResponse(local_end) as pong:
            local_end.settimeout(2 * ANSWER_SECONDS)
            local_end.sendall(b"GET /_ping HTTP/1.1\r\nHost: localhost\r\n\r\n")
            pong.begin()
            pong.read()
            return local_end
        ssh.kill()
        ssh.wait()
        local_end.close()
        stderr.seek(0)
        raise ConnectionError(stderr.read(2000).decode(errors="replace").strip() or "no answer")
