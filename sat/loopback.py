"""What every server of ours shares: opening a port, and refusing requests from other sites."""

import ipaddress
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aiohttp import web

from ledger.errors import BadInput


@asynccontextmanager
async def listening(
    app: web.Application, host: str = "127.0.0.1", port: int = 0, *, backlog: int = 128
) -> AsyncIterator[str]:
    """Serves `app`, and gives its origin, such as `http://127.0.0.1:7286`. Port 0 is any free one.

    On the way out, requests that are under way still get their responses.
    """
    runner = web.AppRunner(app, access_log=None, auto_decompress=False)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=backlog).start()
        except OSError as error:
            cause = str(error.strerror).rpartition(": ")[2]
            raise BadInput(
                f"Cannot listen on port {port} of {host}: {cause}. "
                "Choose another with --port; --port 0 takes a free one."
            ) from None
        address, port, *_ = runner.addresses[0]
        yield f"http://{f'[{address}]' if ':' in address else address}:{port}"
    finally:
        await runner.cleanup()


def is_loopback(host: str) -> bool:
    """Whether a name or an address, with no port, can only mean this machine."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


def is_foreign(request: web.BaseRequest) -> bool:
    """Whether a request names another host, or was sent by another site's page.

    Any page in the user's browser can send requests to loopback, and can read the responses if
    it points its own host name there. Any port is accepted, since an SSH tunnel may change it.
    """
    headers = request.headers
    host = headers.get("Host", "").lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    own = f"http://{host}"
    return not (
        is_loopback(name)
        and headers.get("Origin", own) == own
        and headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
        and f"{headers.get('Referer', own)}/".startswith(f"{own}/")
    )
