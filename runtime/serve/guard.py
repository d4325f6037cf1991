"""Everything that is decided from a request's headers, before any of its body is read."""

import ipaddress
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import urlsplit

import anyio
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from runtime.serve.keys import Role, needs_key, role_of
from runtime.serve.metrics import Metrics

LARGEST_UPLOADS = 4  # Bodies in memory may add up to this many of the largest.
STALLED_SECONDS = 30
LINGER_SECONDS = 5
SAFETY_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
]
PROXY_HEADERS = (b"forwarded", b"via", b"x-forwarded-", b"x-real-ip", b"cf-connecting-ip", b"true-client-ip")


@dataclass(frozen=True)
class Policy:
    keys: dict[Role, str]
    trusts_local: bool  # Programs on this machine may identify without a key.
    loopback: bool
    names: frozenset[str]  # all that a Host header may say, besides addresses
    aliases: frozenset[str]  # those that only a proxy would bring to loopback
    max_body: int
    max_uploads: int


def refusal(error: HTTPException) -> JSONResponse:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


async def _refuse(error: HTTPException, receive: Receive, send: Send) -> None:
    """Answer at once, but let the body arrive: a client cut off while it sends would never read the answer."""
    answer = refusal(error)
    await send({"type": "http.response.start", "status": answer.status_code, "headers": answer.raw_headers})
    await send({"type": "http.response.body", "body": answer.body, "more_body": True})
    with anyio.move_on_after(LINGER_SECONDS):
        while (await receive()).get("more_body"):
            pass
    await send({"type": "http.response.body"})


def _least_role(path: str) -> Role:
    if path in ("/v1/identify", "/v1/verify", "/v1/access") or path.startswith(("/v1/verify/", "/metrics")):
        return Role.CLIENT
    return Role.ADMIN if path.startswith("/v1/") else Role.NOBODY


def _proxied(scope: Scope, headers: Headers) -> bool:
    """A proxy connects from this machine on behalf of anyone."""
    # Unless told otherwise, nginx adds no header, but speaks HTTP/1.0 and spells out that protocol's default.
    plain_nginx = scope["http_version"] == "1.0" and headers.get("connection") == "close"
    return plain_nginx or any(name.startswith(PROXY_HEADERS) for name, _ in scope["headers"])


@lru_cache(16)  # Parsing an address takes as long as the rest of the guard.
def _is_loopback(host_name: str) -> bool | None:
    """None if it is not an IP address."""
    try:
        return ipaddress.ip_address(host_name).is_loopback
    except ValueError:
        return None


def _name_in(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _overloaded() -> HTTPException:
    return HTTPException(503, "the server is overloaded: try again shortly", {"Retry-After": "1"})


class Guard:
    def __init__(self, app: ASGIApp, policy: Policy, metrics: Metrics, worker: int) -> None:
        self._app, self._policy, self._metrics, self._worker = app, policy, metrics, worker
        self._uploads, self._bytes = metrics.load.uploads, metrics.load.held_bytes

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
            await _refuse(error, receive, send_safely)
        else:
            await (self._upload if uploading else self._app)(scope, receive, send_safely)

    def _check(self, scope: Scope, headers: Headers, uploading: bool) -> None:
        policy, path, host = self._policy, scope["path"], headers.get("host", "")
        host_name = _name_in(host)
        if not self._is_ours(host_name):
            raise HTTPException(403, "the Host header is not this server's: see --allow-host")
        origin = headers.get("origin")
        foreign = origin is not None and origin.partition("://")[2].lower() != host.lower()
        if foreign or (path != "/" and headers.get("sec-fetch-site") in ("cross-site", "same-site")):
            raise HTTPException(403, "requests from another web origin are refused")

        role, least = role_of(headers.get("authorization", ""), policy.keys), _least_role(path)
        scope["role"] = role
        if role < least:
            if least > Role.CLIENT or not policy.trusts_local or path.startswith("/metrics"):
                raise needs_key(least)
            if host_name in policy.aliases or _proxied(scope, headers):
                raise needs_key(least, "a request through a proxy")

        if int(headers.get("content-length", 0)) > policy.max_body:
            raise self._too_large()
        if uploading and sum(self._uploads) >= policy.max_uploads:
            raise _overloaded()

    def _is_ours(self, host_name: str) -> bool:
        """A name that we do not know may have been pointed at us by a web page (DNS rebinding)."""
        loopback = _is_loopback(host_name)
        return host_name in self._policy.names or (
            loopback is not None and (loopback or not self._policy.loopback)
        )

    def _too_large(self) -> HTTPException:
        return HTTPException(
            413, f"the body is larger than {self._policy.max_body >> 20} MB", {"Connection": "close"}
        )

    async def _upload(self, scope: Scope, receive: Receive, send: Send) -> None:
        received, whole = 0, False

        async def counted() -> Message:
            nonlocal received, whole
            if whole:  # All that can still come is the client's leaving, which has no deadline.
                return await receive()
            try:
                with anyio.fail_after(STALLED_SECONDS):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "the upload stalled", {"Connection": "close"}) from None
            size, whole = len(message.get("body", b"")), not message.get("more_body")
            received += size
            self._bytes[self._worker] += size
            if received > self._policy.max_body:
                raise self._too_large()
            if sum(self._bytes) > LARGEST_UPLOADS * self._policy.max_body:
                raise _overloaded()
            return message

        self._uploads[self._worker] += 1
        try:
            await self._app(scope, counted, send)
        finally:
            self._uploads[self._worker] -= 1
            self._bytes[self._worker] -= received
