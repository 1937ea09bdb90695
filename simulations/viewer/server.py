"""The web app, and what it refuses: other hosts, other sites, and anything but reading."""

import logging
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from simulations.viewer import render
from simulations.viewer.address import Address, NotFound
from simulations.viewer.blocks import Deferred, Link, Links, Page, Text
from simulations.viewer.pages import VIEWS
from simulations.viewer.pages.files import stored_file
from simulations.viewer.root import DAMAGE, Root
from trustlayer import TrustLayerError

HOST = "127.0.0.1"

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self'; style-src 'self' 'unsafe-inline'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_STORED = "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"


def make_app(folder: Path) -> Starlette:
    root = Root(folder)

    def view(request: Request) -> Response:
        at = _address(request)
        try:
            if at.view == "file":
                file = stored_file(root, at)
                kind = "text/html" if file.suffix == ".html" else "text/plain"
                return FileResponse(file, media_type=kind, headers={"Content-Security-Policy": _STORED})
            if at.view not in VIEWS:
                raise NotFound(f"there is no view {at.view!r}.")
            page = VIEWS[at.view](root, at)
            if not at["export"]:
                return _respond(render.html(page, at))
            for late in [block for block in page.blocks if isinstance(block, Deferred) and at["export"] == "page.json"]:
                with suppress(TrustLayerError):  # as when the episode cannot be replayed
                    page.add(*VIEWS[late.to.view](root, late.to).blocks)
            kind, content = render.export(page, at)
            return _respond(content, kind, headers={"Content-Disposition": f'attachment; filename="{at["export"]}"'})
        except TrustLayerError as error:
            return _fail(at, 404 if isinstance(error, NotFound) else 422, str(error))
        except DAMAGE as error:
            logging.getLogger("trustlayer").debug("%s cannot be shown", at, exc_info=True)
            return _fail(at, 422, f"{at['in']} is damaged, or is not as a release wrote it: {error!r:.300}")

    return Starlette(
        routes=[
            Mount("/static", StaticFiles(packages=[("simulations.viewer", "static")])),
            Route("/{view:path}", view),
        ],
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"]),  # against DNS rebinding
            Middleware(BaseHTTPMiddleware, dispatch=_guard),
        ],
    )


def serve(app: Starlette, listener: socket.socket) -> None:
    """Answers on a socket until the process is interrupted."""
    config = uvicorn.Config(
        app, log_level="error", lifespan="off", ws="none", proxy_headers=False, timeout_graceful_shutdown=1
    )
    uvicorn.Server(config).run([listener])


async def _guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    own = f"http://{request.headers['host']}"
    if (
        request.headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        and request.headers.get("origin", own) == own
    ):
        response = await answer(request)
    else:
        at = _address(request)
        onward = Link("Open it from here", at if at.view in (*VIEWS, "file") else Address("", {}))
        page = Page("Another site sent you here").add(
            Text(["The viewer answers no other site."]), Links("If you followed a link on purpose", [onward])
        )
        response = _respond(render.html(page, Address("", {})), status_code=403)
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _address(request: Request) -> Address:
    return Address(request.url.path.removeprefix("/"), dict(request.query_params))


def _fail(at: Address, status: int, message: str) -> Response:
    page = Page("This cannot be shown").add(Text([message], "caution"))
    return _respond(render.html(page, Address("", {})), status_code=status)


def _respond(
    text: str, kind: str = "text/html", status_code: int = 200, headers: dict[str, str] | None = None
) -> Response:
    return Response(text.encode(errors="replace"), status_code, headers, kind)  # a model can write half a character
