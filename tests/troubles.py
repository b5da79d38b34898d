"""A model service that can fail as the real one does, and a way to pause bench."""

import json
import signal
import time

from aiohttp import web

from tests.support import Endpoint

STREAM = {"content-type": "text/event-stream"}


class TroubledEndpoint(Endpoint):
    """Asks `trouble`, with the request and the scripted reply's body, for another response."""

    def __init__(self):
        super().__init__()
        self.trouble = lambda request, body: None

    async def _handle(self, incoming):
        response = await super()._handle(incoming)
        sent = await incoming.read()
        request = next(each for each in reversed(self.requests) if each.body == sent)
        other = self.trouble(request, response.body)
        return response if other is None else other


def event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


def error_reply(status, kind, message, headers=None, **more):
    error = {"type": kind, "message": message, **more}
    return web.json_response({"type": "error", "error": error}, status=status, headers=headers)


def broken_off(body, kind="overloaded_error"):
    """Return a reply that thinks, says something and then sends an error."""
    thought = {"type": "thinking_delta", "thinking": "Hm."}
    events = [
        body.partition(b"\n\n")[0] + b"\n\n",
        event("content_block_start", index=0, content_block={"type": "thinking", "thinking": ""}),
        event("content_block_delta", index=0, delta=thought),
        event("content_block_delta", index=0, delta={"type": "signature_delta", "signature": "s"}),
        event("content_block_stop", index=0),
        event("content_block_start", index=1, content_block={"type": "text", "text": ""}),
        event("content_block_delta", index=1, delta={"type": "text_delta", "text": "HALF-SAID"}),
        event("content_block_stop", index=1),
        event("error", error={"type": kind, "message": "Overloaded"}),
    ]
    return web.Response(headers=STREAM, body=b"".join(events))


def refused(body):
    return web.Response(headers=STREAM, body=body.replace(b'"end_turn"', b'"refusal"'))


def pause(process, seconds):
    """Stop a process as Ctrl-Z does, and let it go on later."""
    process.send_signal(signal.SIGSTOP)
    try:
        time.sleep(seconds)
    finally:
        process.send_signal(signal.SIGCONT)
