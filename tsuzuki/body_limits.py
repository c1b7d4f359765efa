"""Refusing a large body before Django reads it, and writes it to a temporary file."""

import json
from typing import Any
from urllib.parse import parse_qs

from memory.errors import Problem

# A file of 50 MB, with room for a form's wrapping, and for a refusal that names the file.
MAX_UPLOAD_BYTES = 51 * 1024 * 1024
# The longest message, with every character escaped, and then some: a message that is merely
# too long should get an error that says so.
MAX_MESSAGE_BYTES = 8 * 1024 * 1024
_UPLOAD_PATHS = ("/knowledge", "/imports", "/upload")


class BodyLimit:
    def __init__(self, application: Any) -> None:
        self._application = application

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        headers = dict(scope["headers"])
        is_upload = scope["path"].rstrip("/").endswith(_UPLOAD_PATHS)
        limit = MAX_UPLOAD_BYTES if is_upload else MAX_MESSAGE_BYTES
        received = 0

        async def counted() -> Any:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            # To Django the client has left, so it drops what it has read and sends nothing.
            return message if received <= limit else {"type": "http.disconnect"}

        if int(headers.get(b"content-length", 0)) > limit:
            received = limit + 1
        else:
            await self._application(scope, counted, send)
        if received > limit:
            await _refuse(send, _too_large(scope, is_upload))


def _too_large(scope: dict[str, Any], is_upload: bool) -> Problem:
    if not is_upload:
        return Problem("too_long", "The request is over the limit of 8 MB.")
    (name, *_) = parse_qs(scope["query_string"].decode("latin-1")).get("filename", ["The file"])
    return Problem("too_long", f"{name[:200]} is over the limit of 50 MB.")


async def _refuse(send: Any, problem: Problem) -> None:
    body = json.dumps(problem.as_json()).encode()
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": problem.status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
