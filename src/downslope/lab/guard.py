"""Who may talk to the lab: this machine's browser, on the lab's own page, with the token."""

import hashlib
import secrets
from dataclasses import dataclass

from fastapi import Request
from fastapi.responses import PlainTextResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

TOKEN_HEADER = "X-Downslope-Token"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-cache",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_NO_TOKEN = (
    "This lab needs its token. Open the address that `downslope lab` printed, once. "
    "After that, bookmarks and shared addresses work in this browser."
)


@dataclass
class Guard:
    """Middleware that refuses every other request.

    The token arrives once in the address. The page then sends it in a header. A reload cannot, so
    the page's own files also accept a cookie. Browsers send cookies to every port of a host, which
    is why that cookie is not the token and opens nothing under /api.
    """

    app: ASGIApp
    token: str
    port: int

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if self._is_token(request.query_params.get("token")):
                    cookie = "=".join(self._cookie())
                    headers.append("Set-Cookie", f"{cookie}; HttpOnly; Path=/; SameSite=Lax")
            await send(message)

        refusal = self._refusal(request)
        answer = PlainTextResponse(refusal, status_code=403) if refusal else self.app
        await answer(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> str | None:
        host = request.headers.get("host", "")
        if host not in (f"127.0.0.1:{self.port}", f"localhost:{self.port}"):
            return f"The lab answers only at 127.0.0.1:{self.port}."
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return "The lab answers only its own page."
        if self._is_token(request.headers.get(TOKEN_HEADER)):
            return None
        name, value = self._cookie()
        knows_us = _same(request.cookies.get(name), value)
        is_page = request.method == "GET" and not request.scope["path"].startswith("/api")
        is_invited = self._is_token(request.query_params.get("token"))
        return None if is_page and (knows_us or is_invited) else _NO_TOKEN

    def _is_token(self, given: str | None) -> bool:
        return _same(given, self.token)

    def _cookie(self) -> tuple[str, str]:
        return f"downslope-{self.port}", hashlib.sha256(self.token.encode()).hexdigest()


def _same(given: str | None, secret: str) -> bool:
    return secrets.compare_digest((given or "").encode(errors="replace"), secret.encode())
