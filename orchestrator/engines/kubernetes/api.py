"""A Kubernetes API client whose calls, watches and `exec` streams survive short outages."""

from __future__ import annotations

import asyncio
import json
import os
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import aiohttp
from kubernetes.aio import client, config
from kubernetes.aio.config.incluster_config import SERVICE_TOKEN_FILENAME
from structlog import get_logger
from tenacity import AsyncRetrying, retry_if_exception, stop_after_delay, wait_random_exponential

from orchestrator.config.kubernetes import ClusterSettings
from orchestrator.engines.kubernetes.credential_plugin import PluginError, load_kubeconfig
from orchestrator.errors import EngineError

__all__ = ["PODS", "Api", "ApiError", "Json", "Stream"]

Json = dict[str, Any]
PODS = "/api/v1/namespaces/{ns}/pods"
OUTAGE_SECONDS = 120.0
_ANSWER_SECONDS = 30
_WATCH_SECONDS = 20
_STDIN, _STDOUT, _STDERR, _STATUS = b"\0", b"\1", b"\2", b"\3"
_Result = TypeVar("_Result")
_load_account: Callable[..., None] = config.load_incluster_config

log = get_logger(__name__)


class ApiError(EngineError):
    """The API server refused a request. If `status` is None, the server did not answer."""

    def __init__(self, text: str, status: int | None = None, reason: str = "") -> None:
        super().__init__(text)
        self.status = status
        self.reason = reason

    @property
    def retryable(self) -> bool:
        return (
            self.status is None
            or self.status == 429
            or self.status >= 500
            or self.reason == "Conflict"
        )


class Stream:
    """The streams of one `exec`, as a wire. It keeps the end of stderr."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self.stderr = b""
        self.status: Json | None = None
        """How the command ended. It stays None if the stream is dropped."""
        self.ended = False
        self._socket = socket

    async def read(self) -> bytes:
        while (message := await self._socket.receive()).type is aiohttp.WSMsgType.BINARY:
            channel, data = message.data[:1], message.data[1:]
            if not data:
                continue
            if channel == _STDOUT:
                return bytes(data)
            if channel == _STDERR:
                self.stderr = (self.stderr + data)[-4000:]
            elif channel == _STATUS:
                self.status = json.loads(data)
        self.ended = True
        return b""

    async def write(self, data: bytes) -> None:
        view = memoryview(data)
        for start in range(0, len(view), 1 << 20):
            await self._socket.send_bytes(_STDIN + view[start : start + (1 << 20)])

    @property
    def error_text(self) -> str:
        stderr = self.stderr.decode(errors="replace").strip()
        return stderr or (self.status or {}).get("message") or "the stream was dropped"


class Api:
    """A client for one namespace. It signs in with the kubeconfig, or else its pod's account."""

    def __init__(self, settings: ClusterSettings) -> None:
        self.address = self.namespace = ""
        self._settings = settings
        self._configuration: Any = None
        self._loading = asyncio.Lock()
        self._retry_seconds = 0.0

    async def connect(self) -> str:
        """Return the server's version. Calls are retried only after this one has succeeded."""
        version = await self.call("GET", "/version")
        self._retry_seconds = OUTAGE_SECONDS
        return str(version.get("gitVersion"))

    async def call(
        self, method: str, path: str, body: Json | None = None, *, brief: bool = False, **query: str
    ) -> Json:
        """Make a request. `{ns}` in the path is the namespace. `brief` shortens the retries."""

        async def attempt() -> Json:
            async with self._request(method, path, body, list(query.items())) as reply:
                return dict(json.loads(await reply.read()))

        async for each in AsyncRetrying(
            retry=retry_if_exception(lambda error: isinstance(error, ApiError) and error.retryable),
            stop=stop_after_delay(min(self._retry_seconds, 15) if brief else self._retry_seconds),
            wait=wait_random_exponential(0.2, max=5),
            reraise=True,
        ):
            with each:
                answer = await self._authenticated(attempt)
        return answer

    async def pod(self, name: str) -> Json | None:
        try:
            return await self.call("GET", f"{PODS}/{name}")
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    async def watch(self, name: str) -> AsyncGenerator[Json | None]:
        """Yield a pod now, at each change and periodically. None means that it is gone."""
        query = [("watch", "1"), ("fieldSelector", f"metadata.name={name}")]
        query += [("timeoutSeconds", str(_WATCH_SECONDS))]
        while True:
            yield await self.pod(name)
            try:
                async with self._request("GET", PODS, None, query) as reply:
                    async for line in reply.content:
                        event = json.loads(line)
                        if event["type"] not in ("ADDED", "MODIFIED"):
                            break
                        yield event["object"]
            except ApiError:
                await asyncio.sleep(1)  # The next `self.pod` call raises if the error lasts.

    @asynccontextmanager
    async def execute(
        self, pod: str, container: str, command: Sequence[str]
    ) -> AsyncIterator[Stream]:
        query = [(stream, "true") for stream in ("stdin", "stdout", "stderr")]
        query += [("container", container), *(("command", word) for word in command)]

        async def attempt() -> aiohttp.ClientWebSocketResponse:
            # The library's own `exec` heeds neither `tls-server-name` nor `proxy-url`.
            with self._as_api_errors():
                api = client.ApiClient(self._configuration)
                _, url, headers, *_ = await self._serialize(api, f"{PODS}/{pod}/exec", query)
                async with asyncio.timeout(_ANSWER_SECONDS):
                    return await session.ws_connect(
                        url,
                        headers=headers,
                        protocols=["v4.channel.k8s.io"],
                        ssl=api.rest_client.ssl_context,
                        server_hostname=self._configuration.tls_server_name,
                        proxy=self._configuration.proxy,
                    )

        async with aiohttp.ClientSession(trust_env=True) as session:
            yield Stream(await self._authenticated(attempt))

    async def _authenticated(self, attempt: Callable[[], Awaitable[_Result]]) -> _Result:
        """Make a request, and reload the credential once on a 401: a batch outlasts a token."""
        used = self._configuration
        if used:
            try:
                return await attempt()
            except ApiError as error:
                if error.status != 401:
                    raise
        async with self._loading:
            if self._configuration is used:
                await self._load()
        return await attempt()

    async def _load(self) -> None:
        """Read the credential and the server's address again."""
        fresh = client.Configuration()
        fresh.disable_strict_ssl_verification = True  # Verify as kubectl and Python 3.12 do.
        files, namespace = await _read_configuration(fresh, self._settings.context)
        if self.address and fresh.host != self.address:
            raise EngineError(f"{files} no longer leads to {self.address}. Set `context`.")
        self._configuration, self.address = fresh, fresh.host
        self.namespace = self.namespace or self._settings.namespace or namespace or "default"

    async def _serialize(self, api: Any, path: str, query: list[tuple[str, str]]) -> Any:
        return await api.param_serialize(
            "GET", path, {"ns": self.namespace}, query, auth_settings=["BearerToken"]
        )

    @asynccontextmanager
    async def _request(
        self, method: str, path: str, body: Json | None, query: list[tuple[str, str]]
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        with self._as_api_errors():
            async with client.ApiClient(self._configuration) as api:
                _, url, headers, *_ = await self._serialize(api, path, query)
                if method == "PATCH":
                    headers["Content-Type"] = "application/merge-patch+json"
                reply = await api.call_api(method, url, headers, body, None, _ANSWER_SECONDS)
                if reply.status >= 300:
                    status: Json = {}
                    with suppress(ValueError, TypeError):
                        status = dict(json.loads(await reply.read()))
                    text = status.get("message") or reply.reason
                    raise self._api_error(reply.status, text, status.get("reason", ""))
                async with reply.response as response:
                    yield response

    def _api_error(self, status: int, text: str, reason: str = "") -> ApiError:
        log.debug("cluster_refused", status=status, reason=reason)
        advice = " Sign in to it again." if status == 401 else ""
        if "security context constraint" in text:
            advice = " On OpenShift, let your account use `nonroot-v2`: pods run as user 1000."
        text = f"The cluster at {self.address} answered {status}: {text.rstrip('.')}.{advice}"
        return ApiError(text, status, reason)

    @contextmanager
    def _as_api_errors(self) -> Iterator[None]:
        try:
            yield
        except aiohttp.ClientResponseError as error:
            raise self._api_error(error.status, error.message) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            why = str(error).rstrip(".") or "timed out"
            raise ApiError(f"No Kubernetes API answers at {self.address}: {why}.") from None


async def _read_configuration(configuration: Any, context: str | None) -> tuple[str, str | None]:
    """Fill in a configuration, and return the files that it came from and their namespace."""
    files = os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")
    try:
        if any(Path(file).expanduser().is_file() for file in files.split(os.pathsep)):
            async with asyncio.timeout(OUTAGE_SECONDS):  # A credential plugin may prompt.
                return files, await load_kubeconfig(files, context, configuration)
        if "KUBERNETES_SERVICE_HOST" in os.environ and not context:
            files = str(Path(SERVICE_TOKEN_FILENAME).parent)
            _load_account(client_configuration=configuration)
            return files, Path(files, "namespace").read_text().strip()
    except PluginError as error:  # During a batch this is retried, like any other outage.
        raise ApiError(f"The credential plugin of {files} {error}") from None
    except TimeoutError:
        raise EngineError(f"The credential plugin of {files} did not answer.") from None
    except Exception as error:  # The library checks little, so a bad file can raise anything.
        # A YAML error quotes the file, which holds a credential.
        why = error if isinstance(error, config.ConfigException | OSError) else "it is malformed"
        raise EngineError(f"{files} cannot be used: {why}. Does `kubectl` work?") from None
    raise EngineError(f"There is no kubeconfig at {files}. Set KUBECONFIG to yours.")
