"""The checks that every request must pass: its host, its origin, the token and its body's size."""

import base64
import ipaddress
import re
import secrets
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spancast.service.problems import as_response
from spancast.service.schemas import MAX_BODY_BYTES

TOO_LARGE = f"The body passes the limit of {MAX_BODY_BYTES >> 20} MB. Post it in parts."
_SIGN_IN = (
    "This service needs its token. In a browser, give it as the password, with any user name. "
    "From a program, send the header Authorization: Bearer TOKEN."
)
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="spancast", Bearer realm="spancast"'}
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:]+))(?::\d+)?")


def is_loopback(host: str) -> bool:
    """Whether a host's name or address can be reached only from this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass
class Guard:
    """ASGI middleware that refuses a request before any route sees it."""

    app: ASGIApp
    token: str | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
        elif refusal := self._refusal(scope["method"], Headers(scope=scope)):
            await as_response(Request(scope), refusal)(scope, receive, send)
        else:
            await self.app(scope, _limited(receive), send)

    def _refusal(self, method: str, headers: Headers) -> HTTPException | None:
        """Why a request with these headers is refused, or None if it may pass."""
        if _is_from_another_site(method, headers):
            return HTTPException(403, "Other sites' web pages may not call this service.")
        if self.token is None:
            # A page can point a name of its own at 127.0.0.1, and is then of the same origin.
            found = _HOST.fullmatch(headers.get("host", "").lower())
            if not found or not is_loopback(found[1] or found[2]):
                return HTTPException(403, "Without a token, call this service as localhost.")
        elif not secrets.compare_digest(_token_in(headers), self.token.encode()):
            return HTTPException(401, _SIGN_IN, _CHALLENGE)
        length = headers.get("content-length", "0")
        if len(length) > 20 or (length.isdecimal() and int(length) > MAX_BODY_BYTES):
            return HTTPException(413, TOO_LARGE)
        return None


def _is_from_another_site(method: str, headers: Headers) -> bool:
    """Whether a browser sends this for a page of another origin, other than to follow a link.

    A browser that has signed in adds the token to every request by itself, so the token alone
    does not show that its user meant this one.
    """
    host = headers.get("host", "").lower()
    if "origin" in headers:
        return headers["origin"].lower() not in (f"http://{host}", f"https://{host}")
    follows_link = method == "GET" and headers.get("sec-fetch-mode") == "navigate"
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not follows_link


def _token_in(headers: Headers) -> bytes:
    """The token that was sent: as a Bearer token, or as the password of HTTP Basic (RFC 7617)."""
    scheme, _, given = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return given.strip().encode() if scheme.lower() == "bearer" else b""
    try:
        return base64.b64decode(given.strip(), validate=True).partition(b":")[2]
    except ValueError:
        return b""


def _limited(receive: Receive) -> Receive:
    """Count a body as it arrives and stop it at the limit, since a chunked one states no length."""
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > MAX_BODY_BYTES:
            raise HTTPException(413, TOO_LARGE)
        return message

    return counting
