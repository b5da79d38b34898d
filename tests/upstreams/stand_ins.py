"""A stand-in for each provider: the scripted model and a token service, over TLS on loopback.

Each one's `environment` names an explicit credential and a local token service, and switches
off the look-ups with which the provider's library would try a metadata address.
"""

import base64
import json
import re
import secrets
import ssl
import struct
import zlib
from datetime import UTC, datetime, timedelta
from functools import cache
from urllib.parse import unquote

import trustme
from aiohttp import web
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from orchestrator.gateway.upstreams.base import Caller, Request
from tests.support import Endpoint
from tests.upstreams.sigv4 import signer_of

REGION, PROJECT = "eu-west-1", "calc-project"
ARN = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/a1b2c3"


def no_look_ups(folder):
    """Return the variables that keep the libraries from this machine's logins and metadata."""
    files = ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG", "CLOUDSDK_CONFIG")
    return {name: str(folder / name.lower()) for name in files} | {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AZURE_TOKEN_CREDENTIALS": "WorkloadIdentityCredential",
        "METADATA_SERVER_DETECTION": "none",
        "NO_GCE_CHECK": "true",
        "NO_PROXY": "127.0.0.1",
    }


class StandIn(Endpoint):
    """Serves the Messages API. A subclass changes what its provider does differently."""

    provider = "anthropic"
    sonnet = "claude-sonnet-5-6"
    """The id under which this provider serves Sonnet."""
    price_factor = 1
    source = "ANTHROPIC_API_KEY"
    errors = {  # noqa: RUF012
        "credential": (401, "authentication_error", "invalid x-api-key"),
        "denied": (403, "permission_error", "You may not use this model."),
        "unknown model": (404, "not_found_error", "model: unknown"),
        "too long": (400, "invalid_request_error", "prompt is too long"),
        "throttled": (429, "rate_limit_error", "Slow down."),
        "no capacity": (529, "overloaded_error", "Overloaded"),
    }

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.key = f"key-{secrets.token_hex(12)}"
        self.secrets = [self.key]
        """Everything that must stay on the host."""
        self.valid = {self.key}
        self.issued = 0
        self.token_seconds = 3600
        self.token_status = 200
        self.refused = 0
        self.troubles = []
        """What goes wrong with the next requests: keys of `errors`, or `in stream`."""
        self.replies = []
        self.play({"replies": [{"text": "Hello"}], "loop": True})

    def environment(self):
        """Return the variables of a shell in which Claude Code would use this stand-in."""
        trust = {"NODE_EXTRA_CA_CERTS": str(self.folder / "authority.pem")}
        return no_look_ups(self.folder) | trust | self.variables()

    def variables(self):
        return {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": self.key}

    def ask(self, model=None, *, stream=True):
        """Return the path and the body of a request, as Claude Code would send them."""
        return "/v1/messages?beta=true", {"model": model or self.sonnet, "stream": stream}

    def count(self):
        return "/v1/messages/count_tokens", {"model": self.sonnet}

    def read(self, path, body):
        """Return a request's model and whether it wants a stream, or None for a wrong path."""
        if path.removeprefix("/anthropic") == "/v1/messages":
            return body["model"], body.get("stream")
        return None

    def admits(self, incoming, headers, body):
        given = [headers[name] for name in ("x-api-key", "authorization") if name in headers]
        return bool(given) and all(each.removeprefix("Bearer ") in self.valid for each in given)

    def error(self, trouble, more=""):
        status, kind, message = self.errors[trouble]
        error = {"type": kind, "message": message + more}
        return web.json_response({"type": "error", "error": error}, status=status)

    def stream(self, events, *, broken_off):
        if broken_off:
            events = [*events, {"type": "error", "error": {"type": "overloaded_error"}}]
        text = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
        return web.Response(text=text, content_type="text/event-stream")

    def new_token(self):
        """Issue a token. Those before it stop working, unless tokens are good for long."""
        token = f"token-{secrets.token_hex(12)}"
        self.issued += 1
        self.secrets.append(token)
        self.valid = {token} | (self.valid if self.token_seconds >= 3600 else set())
        return token

    def token_reply(self, form):
        if self.token_status != 200:
            error = {"error": "invalid_grant", "error_description": "The login has run out."}
            return web.json_response(error, status=self.token_status)
        token = {"access_token": self.new_token(), "token_type": "Bearer"}
        return web.json_response(token | {"expires_in": self.token_seconds})

    def secret_file(self, name, content, secret):
        self.secrets.append(secret)
        (self.folder / name).write_text(content)
        return str(self.folder / name)

    async def _start(self):
        authority, self.tls = _certificates()
        authority.cert_pem.write_to_path(self.folder / "authority.pem")
        app = web.Application(client_max_size=1 << 26)
        app.router.add_post("/{tenant:.*}token", self._issue)
        app.router.add_post("/sts{slash:/?}", self._issue)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self.tls).start()
        self.url = f"https://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _issue(self, incoming):
        return self.token_reply(await incoming.post())

    async def _handle(self, incoming):
        body = await incoming.read()
        headers = {name.lower(): value for name, value in incoming.headers.items()}
        if not self.admits(incoming, headers, body):
            self.refused += 1
            # AWS quotes a refused request's headers, so each stand-in does.
            quoted = ("x-api-key", "authorization", "x-amz-security-token")
            return self.error("credential", "".join(f" {headers.get(n, '')}" for n in quoted))
        return await self._serve(incoming, headers, body)

    async def _serve(self, incoming, headers, body):
        trouble = self.troubles.pop(0) if self.troubles else None
        if trouble in self.errors:
            return self.error(trouble)
        if re.search("count.tokens", incoming.path):
            return web.json_response({"input_tokens": 9, "inputTokens": 9})
        parsed = json.loads(body)
        if not (asked := self.read(incoming.rel_url.raw_path, parsed)):
            return self.error("unknown model")
        parsed |= {"model": asked[0], "stream": asked[1]}
        request = Request(incoming.raw_path, headers, body, parsed, _caller(headers, parsed, body))
        self.requests.append(request)
        if (trouble := self.on_request(request) or trouble) in self.errors:
            return self.error(trouble)
        async with self._model.send(request) as response:
            content = b"".join([chunk async for chunk in response.chunks])
        reply = self._reply(response.status, content, broken_off=trouble == "in stream")
        self.replies.append(reply.body)
        return reply

    def _reply(self, status, content, *, broken_off):
        events = [json.loads(line[5:]) for line in content.splitlines() if line[:5] == b"data:"]
        message = events[0]["message"] if events else json.loads(content)
        if status != 200:
            return web.json_response(message, status=status)
        # A reply names the model by the Claude API's id, whatever the request called it.
        named = re.search(r"claude-[\w-]+", message["model"].replace("@", "-"))
        message["model"] = re.sub(r"-v\d$", "", named[0]) if named else "claude-sonnet-5-6"
        final = events[-2]["usage"] if events and not broken_off else {}
        self.tokens += sum((message["usage"] | final).values())
        if not events:
            return web.json_response(message)
        return self.stream(events[:-2] if broken_off else events, broken_off=broken_off)


class Mantle(StandIn):
    provider, service = "mantle", "bedrock-mantle"
    sonnet = "anthropic.claude-sonnet-5-6"
    price_factor = 1.1
    source = "the AWS credential (assume-role-with-web-identity)"

    def __init__(self, folder):
        super().__init__(folder)
        self.aws_keys = {}
        """Each key's secret, by its id."""
        self.session_tokens = {}

    def variables(self):
        flags = {"CLAUDE_CODE_USE_MANTLE": "1"}
        return flags | {"ANTHROPIC_BEDROCK_MANTLE_BASE_URL": f"{self.url}/anthropic"} | self.login()

    def login(self):
        return {
            "AWS_REGION": REGION,
            "AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/calc",
            "AWS_WEB_IDENTITY_TOKEN_FILE": self.secret_file("identity", self.key, self.key),
            "AWS_ENDPOINT_URL": f"{self.url}/sts",
        }

    def new_keys(self):
        """Issue temporary keys, and return them as the variables that hold them."""
        key_id, secret = f"ASIA{secrets.token_hex(8).upper()}", secrets.token_hex(20)
        self.aws_keys[key_id], self.session_tokens[key_id] = secret, self.new_token()
        self.secrets.append(secret)
        return {
            "AWS_ACCESS_KEY_ID": key_id,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_SESSION_TOKEN": self.session_tokens[key_id],
        }

    def token_reply(self, form):
        if self.token_status != 200 or form["WebIdentityToken"] != self.key:
            error = "<Code>ExpiredToken</Code><Message>The login has run out.</Message>"
            text = f"<ErrorResponse><Error>{error}</Error></ErrorResponse>"
            return web.Response(text=text, status=max(400, self.token_status))
        expiry = datetime.now(UTC) + timedelta(seconds=self.token_seconds)
        names = ("AccessKeyId", "SecretAccessKey", "SessionToken", "Expiration")
        values = (*self.new_keys().values(), f"{expiry:%Y-%m-%dT%H:%M:%SZ}")
        text = "".join(f"<{n}>{value}</{n}>" for n, value in zip(names, values, strict=True))
        for tag in ("Credentials", f"{form['Action']}Result", f"{form['Action']}Response"):
            text = f"<{tag}>{text}</{tag}>"
        return web.Response(text=text, content_type="text/xml")

    def admits(self, incoming, headers, body):
        if not headers.get("authorization", "").startswith("AWS4"):
            return super().admits(incoming, headers, body)
        method, target = incoming.method, incoming.raw_path
        key_id = signer_of(method, target, headers, body, self.aws_keys, REGION, self.service)
        token = headers.get("x-amz-security-token")
        return token in self.valid and token == self.session_tokens.get(key_id)


class Bedrock(Mantle):
    provider = service = "bedrock"
    sonnet = "eu.anthropic.claude-sonnet-5-6"
    errors = {  # noqa: RUF012
        "credential": (
            403,
            "UnrecognizedClientException",
            "The security token included in the request is invalid.",
        ),
        "denied": (403, "AccessDeniedException", "Not authorized to perform: bedrock:InvokeModel"),
        "unknown model": (400, "ValidationException", "The provided model identifier is invalid."),
        "too long": (400, "ValidationException", "Input is too long for requested model."),
        "throttled": (429, "ThrottlingException", "Too many tokens, please wait."),
        "no capacity": (503, "ServiceUnavailableException", "Too many connections."),
        "model time-out": (408, "ModelTimeoutException", "The request took too long."),
        "model error": (424, "ModelErrorException", "The model failed."),
    }

    def __init__(self, folder):
        super().__init__(folder)
        self.profiles = None
        """The ids of the region's inference profiles. None if the role may not list them."""
        self.look_ups = []

    def variables(self):
        return {
            "CLAUDE_CODE_USE_BEDROCK": "1",
            "ANTHROPIC_BEDROCK_BASE_URL": self.url,
        } | self.login()

    def ask(self, model=None, *, stream=True):
        action = "invoke-with-response-stream" if stream else "invoke"
        path = f"/model/{(model or self.sonnet).replace('/', '%2F')}/{action}"
        return path, {"anthropic_version": "bedrock-2023-05-31"}

    def count(self):
        return f"/model/{self.sonnet}/count-tokens", {"input": {"invokeModel": {"body": "e30="}}}

    def read(self, path, body):
        found = re.fullmatch(r"/model/([^/]+)/invoke(-with-response-stream)?", path)
        is_right = "anthropic_version" in body and "model" not in body
        if found and is_right and re.match(r"arn:|[a-z-]+\.anthropic\.", unquote(found[1])):
            return unquote(found[1]), bool(found[2])
        return None

    def error(self, trouble, more=""):
        status, kind, message = self.errors[trouble]
        headers = {"x-amzn-errortype": kind}
        return web.json_response({"message": message + more}, status=status, headers=headers)

    def stream(self, events, *, broken_off):
        frames = [chunk_frame(each) for each in events]
        if broken_off:
            kind = {":message-type": "exception", ":exception-type": "throttlingException"}
            frames.append(frame(kind, {"message": "Too many tokens, please wait."}))
        content_type = "application/vnd.amazon.eventstream"
        return web.Response(body=b"".join(frames), content_type=content_type)

    async def _serve(self, incoming, headers, body):
        if incoming.method != "GET":
            return await super()._serve(incoming, headers, body)
        self.look_ups.append(incoming.raw_path)
        if self.profiles is None:
            return self.error("denied")
        found = [{"inferenceProfileId": each, "status": "ACTIVE"} for each in self.profiles]
        return web.json_response({"inferenceProfileSummaries": found})


class Vertex(StandIn):
    provider = "vertex"
    price_factor = 1.1
    source = "Google's Application Default Credentials"
    errors = {  # noqa: RUF012
        "credential": (401, "UNAUTHENTICATED", "Request had invalid authentication credentials."),
        "denied": (403, "PERMISSION_DENIED", "Permission 'aiplatform.endpoints.predict' denied."),
        "unknown model": (404, "NOT_FOUND", "Publisher Model was not found."),
        "too long": (400, "INVALID_ARGUMENT", "Prompt is too long"),
        "throttled": (429, "RESOURCE_EXHAUSTED", "Quota exceeded for online prediction requests."),
        "no capacity": (503, "UNAVAILABLE", "The service is currently unavailable."),
    }
    models = f"/projects/{PROJECT}/locations/europe-west1/publishers/anthropic/models"

    def variables(self):
        account = {
            "type": "service_account",
            "project_id": PROJECT,
            "client_email": "calc@example.invalid",
            "private_key": _private_key(),
            "token_uri": f"{self.url}/token",
        }
        file = self.secret_file("account.json", json.dumps(account), _private_key().split()[5])
        return {
            "CLAUDE_CODE_USE_VERTEX": "1",
            "ANTHROPIC_VERTEX_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_VERTEX_PROJECT_ID": PROJECT,
            "CLOUD_ML_REGION": "europe-west1",
            "GOOGLE_APPLICATION_CREDENTIALS": file,
        }

    def ask(self, model=None, *, stream=True):
        path = f"{self.models}/{model or self.sonnet}:{'streamRaw' if stream else 'raw'}Predict"
        return path, {"anthropic_version": "vertex-2023-10-16", "stream": stream}

    def count(self):
        return f"{self.models}/count-tokens:rawPredict", {"model": self.sonnet}

    def read(self, path, body):
        place = rf"/v1/projects/{PROJECT}/locations/[\w-]+/publishers/anthropic/models"
        found = re.fullmatch(rf"{place}/([^/]+):(raw|streamRaw)Predict", path)
        is_right = "anthropic_version" in body and "model" not in body
        return (unquote(found[1]), body.get("stream")) if found and is_right else None

    def stream(self, events, *, broken_off):
        extra = {"type": "vertex_event", "usage": {"input_tokens": 1, "output_tokens": 1}}
        return super().stream([events[0], extra, *events[1:]], broken_off=broken_off)

    def error(self, trouble, more=""):
        code, status, message = self.errors[trouble]
        error = {"code": code, "message": message + more, "status": status}
        return web.json_response([{"error": error}], status=code)


class Foundry(StandIn):
    provider = "foundry"
    source = "Azure's default credential"
    errors = StandIn.errors | {
        "credential": (401, "401", "Access denied due to invalid subscription key."),
        "unknown model": (404, "DeploymentNotFound", "The API deployment does not exist."),
        "throttled": (429, "RateLimitReached", "Rate limit exceeded."),
    }

    def variables(self):
        return {
            "CLAUDE_CODE_USE_FOUNDRY": "1",
            "ANTHROPIC_FOUNDRY_BASE_URL": f"{self.url}/anthropic",
            "AZURE_AUTHORITY_HOST": self.url,
            "AZURE_TENANT_ID": "calc-tenant",
            "AZURE_CLIENT_ID": "calc-client",
            "AZURE_FEDERATED_TOKEN_FILE": self.secret_file("identity", self.key, self.key),
        }

    def error(self, trouble, more=""):
        status, code, message = self.errors[trouble]
        return web.json_response(
            {"error": {"code": code, "message": message + more}}, status=status
        )


CLOUDS = [Bedrock, Mantle, Vertex, Foundry]


def frame(headers, payload):
    """Return one frame of an AWS event stream, with text headers and a JSON payload."""
    head = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name.encode(), 7, len(text)) + text.encode()
        for name, text in (headers | {":content-type": "application/json"}).items()
    )
    content = json.dumps(payload).encode()
    made = struct.pack(">II", 16 + len(head) + len(content), len(head))
    made += struct.pack(">I", zlib.crc32(made)) + head + content
    return made + struct.pack(">I", zlib.crc32(made))


def chunk_frame(event):
    if event["type"] == "message_stop":
        event = event | {"amazon-bedrock-invocationMetrics": {"invocationLatency": 5}}
    payload = {"bytes": base64.b64encode(json.dumps(event).encode()).decode(), "p": "abcdefg"}
    return frame({":message-type": "event", ":event-type": "chunk"}, payload)


def _caller(headers, parsed, body):
    if any(tool["name"] == "StructuredOutput" for tool in parsed.get("tools", ())):
        return Caller(agent="developer" if b"You are a developer who" in body else "judge")
    return Caller(agent="subagent" if "x-claude-code-agent-id" in headers else "worker")


@cache
def _certificates():
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return authority, context


@cache
def _private_key():
    form = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8)
    key = rsa.generate_private_key(65537, 2048)
    return key.private_bytes(*form, serialization.NoEncryption()).decode()
