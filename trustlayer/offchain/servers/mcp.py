"""Lists what a running MCP server offers, through the official client, within limits of time and size."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, cast

import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client
from mcp.types import METHOD_NOT_FOUND

from trustlayer._io.files import too_large
from trustlayer.errors import Unavailable, Unreadable
from trustlayer.offchain.credentials import bearer_header, without_token
from trustlayer.offchain.web import Client


def read_server(url: str, client: Client, limit: int, token: str = "") -> dict[str, Any]:
    """Returns the server's name, description and icon, and its MCP service. All answers share `limit` bytes."""
    header = bearer_header(token, url)
    transport = _Transport(client.resolve(url), limit)
    # In a thread, since the caller may be in an event loop already, as a notebook is.
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(asyncio.run, _ask(url, transport, header, client.deadline)).result()
        except Exception as error:  # the client raises what its HTTP, JSON and task libraries do
            raise transport.refusal or _explain(error, transport.status, header, client.seconds) from None


async def _ask(url: str, transport: "_Transport", header: dict[str, str], deadline: float) -> dict[str, Any]:
    headers = {"Accept-Encoding": "identity", "User-Agent": "trustlayer"} | header
    async with (
        asyncio.timeout(deadline - time.monotonic()),
        httpx2.AsyncClient(transport=transport, headers=headers, timeout=None, trust_env=False) as http,
        mcp.Client(streamable_http_client(url, http_client=http, max_sse_event_size=None), cache=None) as server,
    ):
        offers, listed = server.server_capabilities, dict[str, list[str]]()
        if offers.tools is not None:
            listed["mcpTools"] = await _names(server.list_tools, "tools")
        if offers.prompts is not None:
            listed["mcpPrompts"] = await _names(server.list_prompts, "prompts")
        if offers.resources is not None:
            listed["mcpResources"] = await _names(server.list_resources, "resources")
            listed["mcpResources"] += await _names(server.list_resource_templates, "resource_templates")
        service: dict[str, Any] = {"name": "MCP", "endpoint": url, "version": server.protocol_version}
        service |= {key: list(dict.fromkeys(names)) for key, names in listed.items() if names}
        file: dict[str, Any] = {"services": [service]}
        if about := server.server_info:
            file["name"] = about.title or about.name
            file["description"] = about.description or ""
            file["image"] = next((icon.src for icon in about.icons or () if icon.src.startswith("https://")), "")
        return file


async def _names(list_page: Callable[..., Any], key: str) -> list[str]:
    """Returns the names on every page of a list. A server may offer resources, yet have no method for templates."""
    names: list[str] = []
    cursor, seen = None, set[str]()
    while True:
        try:
            page = await list_page(cursor=cursor)
        except mcp.MCPError as error:
            if error.code == METHOD_NOT_FOUND and cursor is None:
                return []
            raise
        names += [one.name for one in getattr(page, key)]
        if not (cursor := page.next_cursor):
            return names
        if cursor in seen:
            raise Unreadable(f"its pages of {key} go round in a circle")
        seen.add(cursor)


def _explain(error: BaseException, status: int, header: dict[str, str], seconds: float) -> Unreadable:
    """Names the cause of a failure. `status` is that of the last answer, which the client's errors leave out."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    said = without_token(str(error).partition("\n")[0], header) or type(error).__name__
    if isinstance(error, Unreadable):
        return error
    if isinstance(error, TimeoutError):
        return Unavailable(f"it did not answer within {seconds:g} seconds")
    if isinstance(error, httpx2.TransportError):
        return Unavailable(f"the connection failed: {said}")
    if status in (401, 403):
        return Unreadable(f"it answered HTTP {status}, and so {'refuses the' if header else 'needs a'} token")
    if status == 429 or status >= 500:
        return Unavailable(f"it answered HTTP {status}: {said}")
    if status in (404, 405):
        return Unreadable(f"it answered HTTP {status}. The address for streamable HTTP usually ends in /mcp.")
    return Unreadable(f"it did not answer as an MCP server does: {said}")


class _Transport(httpx2.AsyncHTTPTransport):
    """Connects only to the addresses that were checked, and counts the bytes of all answers.

    The MCP client follows no redirect to another host. It swallows some errors, so `refusal` keeps ours.
    """

    def __init__(self, addresses: list[str], limit: int) -> None:
        super().__init__()
        self.status = 0
        self.refusal: Unreadable | None = None
        self._addresses = addresses
        self._limit = self._bytes_left = limit

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        response = await self._send(request)
        if request.method == "POST":
            self.status = response.status_code
        if response.headers.get("Content-Encoding", "identity").lower() != "identity":  # it could be a bomb
            await response.aclose()
            self.refusal = Unreadable("it compressed its answer, although it was asked not to")
            raise self.refusal
        response.stream = _Counted(cast(httpx2.AsyncByteStream, response.stream), self._count)
        return response

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        extensions = {**request.extensions, "sni_hostname": request.url.raw_host.decode()}
        *others, last = (
            httpx2.Request(
                request.method,
                request.url.copy_with(host=address),
                headers=request.headers,
                stream=request.stream,
                extensions=extensions,
            )
            for address in self._addresses
        )
        for pinned in others:
            pinned.extensions = extensions | {"timeout": {"connect": 2}}  # an IPv6 address may lead nowhere
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                return await super().handle_async_request(pinned)
        return await super().handle_async_request(last)

    def _count(self, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            self.refusal = too_large(self._limit)
            raise self.refusal


class _Counted(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, count: Callable[[int], None]) -> None:
        self._stream = stream
        self._count = count

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._count(len(chunk))
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
