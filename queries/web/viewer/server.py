"""A read-only server on loopback. Each request sees the ledger as it stands at that moment."""

import asyncio
import signal
import threading
import time
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

import orjson
from aiohttp import web
from anyio.from_thread import start_blocking_portal

from ledger.bundles import is_bundle, ledger_or_bundle
from ledger.errors import BadInput, SatError
from ledger.store import FilePath, ledger_file, reading
from queries.web.viewer import pages, parts
from queries.web.viewer.addresses import Redirect, address, call
from sat.core.messages import Image
from sat.loopback import is_foreign, listening

USUAL_PORT = 7286
READERS_AT_ONCE = 2  # each may take its full share of memory
LONGEST_ADDRESS = 65_536  # the SQL box puts its query there
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

# Each takes the ledger, and the request's parameters by name.
ROUTES: dict[str, Callable[..., Any]] = {
    **{f"/{name}": page for name, page in pages.PAGES.items()},
    **{f"/part/{name}": part for name, part in parts.PARTS.items()},
}
# These do not start DuckDB, so they need not wait for a reader to be free.
QUICK = (parts.pulse, parts.words, parts.picture, pages.run_page, pages.runs_page)


class Viewer(NamedTuple):
    address: str

    def serve(self, *, browser: bool) -> None:
        """Waits until the process is interrupted. The server runs in a thread of its own."""
        if browser:  # some browsers do not return until they are closed
            threading.Thread(target=webbrowser.open, args=(self.address,), daemon=True).start()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            while True:
                time.sleep(3600)


@contextmanager
def viewing(source: FilePath | None, name: str | None, port: int | None) -> Iterator[Viewer]:
    """Serves a ledger or a bundle. The address opens at the named run or sweep, if any."""
    with ExitStack() as stack:
        file = ledger_file(source)
        if is_bundle(file):
            unpacked = stack.enter_context(ledger_or_bundle(file))
            file = Path(unpacked.db.execute("pragma database_list").fetchone()[2])
        first_page = "/"
        if name is not None:
            with reading(file) as ledger:
                ledger.file = ledger_file(source)  # so that an error names the bundle
                first_page = address("sweep" if ledger.select(name)[1:] else "run", name=name)
        portal = stack.enter_context(start_blocking_portal())

        def listen(port: int) -> str:
            server = listening(_application(file), port=port)
            return stack.enter_context(portal.wrap_async_context_manager(server))

        try:
            origin = listen(USUAL_PORT if port is None else port)
        except BadInput:
            if port is not None:
                raise
            origin = listen(0)
        yield Viewer(origin + first_page)


def _application(file: Path) -> web.Application:
    readers = asyncio.Semaphore(READERS_AT_ONCE)

    async def handle(request: web.Request) -> web.Response:
        if is_foreign(request):
            refusal = "The viewer answers only its own pages. Type in the address that it printed."
            return web.Response(status=403, text=refusal, headers=HEADERS)
        async with nullcontext() if ROUTES.get(request.path) in QUICK else readers:
            response = await asyncio.to_thread(_respond, file, request.path, dict(request.query))
        response.headers.update(HEADERS)
        return response

    limits = {"max_line_size": LONGEST_ADDRESS, "max_field_size": LONGEST_ADDRESS}
    app = web.Application(handler_args=limits)
    app.router.add_get("/{page:.*}", handle)
    return app


def _respond(file: Path, page: str, parameters: dict[str, str]) -> web.Response:
    is_part = page.startswith("/part/")
    try:
        if page not in ROUTES:
            raise BadInput("The viewer has no such page.")
        with reading(file) as ledger:
            answer = call(ROUTES[page], ledger, parameters)
    except SatError as error:
        status = 404 if isinstance(error, BadInput) else 409
        if is_part:
            return web.Response(status=status, text=str(error))
        waiting = page == "/" and status == 404  # there is no run yet, but one may begin
        html = pages.error_page(error, waiting=waiting)
        return web.Response(status=200 if waiting else status, text=html, content_type="text/html")
    if isinstance(answer, Redirect):
        return web.Response(status=303, headers={"Location": answer.address})
    if isinstance(answer, Image):
        return web.Response(body=answer, content_type=answer.media_type)
    if is_part:
        return web.Response(body=orjson.dumps(answer), content_type="application/json")
    return web.Response(text=answer, content_type="text/html")
