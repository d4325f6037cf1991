"""Everything that is decided from a request's headers, before any of its body is read."""

import asyncio
import hmac
import ipaddress
import os
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from runtime.errors import InputError
from runtime.serve.metrics import Metrics

SHORTEST_KEY = 16
LARGEST_UPLOADS = 4  # Bodies in memory may add up to this many of the largest.
STALLED_SECONDS = 30
SAFETY_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
]


@dataclass(frozen=True)
class Policy:
    admin_key: str
    key: str | None  # None lets anyone identify
    loopback: bool
    names: frozenset[str]
    max_body: int
    max_uploads: int


def load_key(path: Path) -> str:
    """The key in a file, which is created for its owner alone if it is not there."""
    if not path.exists():
        with (
            suppress(FileExistsError),
            open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file,
        ):
            file.write(secrets.token_urlsafe(32) + "\n")
    key = path.read_text("utf-8-sig", "replace").strip()
    if len(key) < SHORTEST_KEY or not (key.isascii() and key.isprintable()):
        raise InputError(f"{path}: a key is one line of {SHORTEST_KEY} or more ASCII characters")
    return key


def refusal(error: HTTPException) -> JSONResponse:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


def needs_key(which: str) -> HTTPException:
    return HTTPException(
        401, f"this needs {which}, as 'Authorization: Bearer KEY'", {"WWW-Authenticate": "Bearer"}
    )


def _overloaded() -> HTTPException:
    return HTTPException(503, "the server is overloaded: try again shortly", {"Retry-After": "1"})


class Guard:
    def __init__(self, app: ASGIApp, policy: Policy, metrics: Metrics) -> None:
        self._app, self._policy, self._metrics = app, policy, metrics
        self._uploads = self._bytes = 0  # Only the event loop touches these.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *SAFETY_HEADERS]
                self._metrics.responses.labels(message["status"]).inc()
            await send(message)

        uploading = scope["method"] in ("POST", "PUT")
        try:
            self._check(scope, Headers(scope=scope), uploading)
        except HTTPException as error:
            await refusal(error)(scope, receive, send_safely)
        else:
            await (self._upload if uploading else self._app)(scope, receive, send_safely)

    def _check(self, scope: Scope, headers: Headers, uploading: bool) -> None:
        policy, path, host = self._policy, scope["path"], headers.get("host", "")
        if not self._is_ours(host):
            raise HTTPException(403, "the Host header is not this server's: see --allow-host")
        origin = headers.get("origin")
        foreign = origin is not None and origin.partition("://")[2].lower() != host.lower()
        if foreign or (path != "/" and headers.get("sec-fetch-site") in ("cross-site", "same-site")):
            raise HTTPException(403, "requests from another web origin are refused")

        scheme, _, token = headers.get("authorization", "").partition(" ")
        offered = token.strip().encode() if scheme.lower() == "bearer" else b""
        admin = scope["admin"] = hmac.compare_digest(offered, policy.admin_key.encode())
        keyed = admin or (policy.key is not None and hmac.compare_digest(offered, policy.key.encode()))
        if path == "/v1/identify" or path.startswith("/v1/verify/"):
            if policy.key and not keyed:
                raise needs_key("a key")
        elif path.startswith("/v1/") and not admin:
            raise needs_key("the admin key")
        elif path.startswith("/metrics") and not keyed:
            raise needs_key("a key")

        if int(headers.get("content-length", 0)) > policy.max_body:
            raise self._too_large()
        if uploading and self._uploads >= policy.max_uploads:
            raise _overloaded()

    def _is_ours(self, host: str) -> bool:
        """A name that we do not know may have been pointed at us by a web page (DNS rebinding)."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return (
                name in self._policy.names
                or ipaddress.ip_address(name).is_loopback
                or not self._policy.loopback
            )
        except ValueError:
            return False

    def _too_large(self) -> HTTPException:
        return HTTPException(
            413, f"the body is larger than {self._policy.max_body >> 20} MB", {"Connection": "close"}
        )

    async def _upload(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def counted() -> Message:
            nonlocal received
            try:
                async with asyncio.timeout(STALLED_SECONDS):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "the upload stalled", {"Connection": "close"}) from None
            size = len(message.get("body", b""))
            received, self._bytes = received + size, self._bytes + size
            if received > self._policy.max_body:
                raise self._too_large()
            if self._bytes > LARGEST_UPLOADS * self._policy.max_body:
                raise _overloaded()
            return message

        self._uploads += 1
        try:
            await self._app(scope, counted, send)
        finally:
            self._uploads, self._bytes = self._uploads - 1, self._bytes - received
