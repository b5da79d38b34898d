"""Checks AWS's Signature Version 4. It shares no code with botocore, which makes the signatures."""

import hashlib
import hmac
import re
from urllib.parse import parse_qsl, quote

_AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), ?SignedHeaders=(\S+), ?Signature=([0-9a-f]{64})"
)


def signer_of(method, target, headers, body, secrets, region, service):
    """Return the id of the key that signed this very request, or None."""
    if not (found := _AUTHORIZATION.fullmatch(headers.get("authorization", ""))):
        return None
    key_id, scope, names, signature = found.groups()
    moment = headers.get("x-amz-date", "")
    required = {
        "host",
        *(name for name in headers if name in ("x-amz-date", "x-amz-security-token")),
    }
    if key_id not in secrets or not required <= set(names.split(";")):
        return None
    if scope != f"{moment[:8]}/{region}/{service}/aws4_request":
        return None
    path, _, query = target.partition("?")
    pairs = sorted((quote(name, safe=""), quote(text, safe="")) for name, text in parse_qsl(query))
    canonical = [
        method,
        quote(path),  # AWS encodes a path that is already encoded once more.
        "&".join(map("=".join, pairs)),
        *(f"{name}:{' '.join(headers.get(name, '').split())}" for name in names.split(";")),
        "",
        names,
        hashlib.sha256(body).hexdigest(),
    ]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    key = f"AWS4{secrets[key_id]}".encode()
    for text in (*scope.split("/"), f"AWS4-HMAC-SHA256\n{moment}\n{scope}\n{digest}"):
        key = hmac.digest(key, text.encode(), "sha256")
    return key_id if key.hex() == signature else None
