"""Connections, bodies of bounded size, and what it means when a connection fails."""

import os
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import cache
from typing import cast
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport
from httpx_sse import EventSource

from ledger.errors import BadInput
from sat.providers.faults import Fault

NETWORK_ERRORS = (httpx.RequestError, aiohttp.ClientError, aiohttp.http.HttpProcessingError)
MAX_REPLY_BYTES = 8 * 2**20
_IDLE_S = 4  # many servers close an idle connection after five seconds
_PROBE_S = 30  # some routers forget a silent connection after a minute


def transport_to(base_url: str) -> httpx.AsyncBaseTransport:
    """Connections to one server, by aiohttp, which costs far less CPU than httpx's default."""
    authorities = _authorities(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))

    def session() -> aiohttp.ClientSession:
        """It has no headers of its own, since aiohttp shows a session's headers to the proxy."""
        connector = aiohttp.TCPConnector(
            ssl=authorities, limit=0, keepalive_timeout=_IDLE_S, socket_factory=_socket
        )
        return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())

    proxy = _proxy_for(httpx.URL(base_url))
    return AiohttpTransport(verify=authorities, proxy=proxy, client=session)


def _proxy_for(url: httpx.URL) -> httpx.Proxy | None:
    """A transport does not read the proxy variables itself."""
    proxies, port = getproxies(), url.port or (443 if url.scheme == "https" else 80)
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or proxy_bypass(f"{url.host}:{port}"):
        return None
    with suppress(ValueError, httpx.InvalidURL):  # their messages may hold a password
        proxy = httpx.Proxy(address if "://" in address else f"http://{address}")
        if proxy.url.scheme in ("http", "https"):
            return proxy
    raise BadInput(
        "Correct HTTPS_PROXY, HTTP_PROXY or ALL_PROXY: a proxy must be an http:// or https:// "
        "address."
    )


@cache
def _authorities(*_variables: str | None) -> ssl.SSLContext:
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        raise BadInput(f"Cannot load certificates: {error}. Check SSL_CERT_FILE.") from None


def _socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """A socket that stays alive while a model thinks in silence."""
    opened = socket.socket(*address[:3])
    opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option in "TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL":  # macOS has the second
        if hasattr(socket, option):
            opened.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), _PROBE_S)
    return opened


class Oversized(Exception):
    """The reply passed the limit, and the rest of it was not read."""


async def bounded_text(response: httpx.Response) -> str:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            raise Oversized
    return body.decode(errors="replace")


async def bounded_events(response: httpx.Response) -> AsyncIterator[str]:
    """The data of each server-sent event. The limit applies to each event, not to their sum."""
    response.stream = stream = _CountingStream(cast(httpx.AsyncByteStream, response.stream))
    response.encoding = "utf-8"
    async for event in EventSource(response).aiter_sse():
        stream.pending_bytes = 0
        yield event.data.strip()


class _CountingStream(httpx.AsyncByteStream):
    def __init__(self, stream: httpx.AsyncByteStream) -> None:
        self._stream = stream
        self.pending_bytes = 0

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self.pending_bytes += len(chunk)
            if self.pending_bytes > MAX_REPLY_BYTES:
                raise Oversized
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


def network_fault(error: Exception) -> Fault:
    # To httpx a connection never made and one lost are alike, yet only the second is billed.
    match cause := error.__cause__ if isinstance(error, httpx.TransportError) else error:
        case aiohttp.ClientConnectorCertificateError():
            return Fault("certificate", str(cause.certificate_error))
        case aiohttp.ClientConnectorError():
            return Fault("unreachable", str(cause.os_error))
        case aiohttp.ClientHttpProxyError():
            return Fault("unreachable", f"the proxy answered {cause.status}")
        case aiohttp.ConnectionTimeoutError():
            return Fault("unreachable", "the connection timed out")
    return Fault("disconnected", str(error) or type(cause).__name__, billable=True)
