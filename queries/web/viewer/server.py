"""A read-only server on loopback. Each request sees the ledger as it stands at that moment."""

import signal
import sys
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import orjson

from ledger.bundles import ledger_or_bundle
from ledger.errors import BadInput, SatError
from ledger.store import FilePath, reading
from queries.web.viewer import pages, parts
from queries.web.viewer.addresses import Redirect, call

USUAL_PORT = 7286
HOSTS = ("127.0.0.1", "localhost", "[::1]")
READERS_AT_ONCE = 2  # each may take its full share of memory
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
# These start no query engine, so they never wait for one.
QUICK = (parts.pulse, parts.words, pages.run_page, pages.runs_page)


class Viewer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, ledger: Path, port: int, first_page: str) -> None:
        super().__init__(("127.0.0.1", port), ViewerHandler)
        self.ledger = ledger
        self.address = f"http://127.0.0.1:{self.server_port}{first_page}"
        self.readers = threading.Semaphore(READERS_AT_ONCE)

    def serve(self, *, browser: bool) -> None:
        """As a process's one job, until it is interrupted."""
        if browser:  # some browsers hold on to whoever starts them
            threading.Thread(target=webbrowser.open, args=(self.address,), daemon=True).start()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            self.serve_forever()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a reader may leave at any time
            super().handle_error(request, client_address)


class ViewerHandler(BaseHTTPRequestHandler):
    server: Viewer
    timeout = 60

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        if refusal := self._refusal():
            return self._send(HTTPStatus.FORBIDDEN, "text/plain", refusal.encode())
        try:
            answer = self._answer(path, dict(parse_qsl(query)))
        except SatError as error:
            status = HTTPStatus.NOT_FOUND if isinstance(error, BadInput) else HTTPStatus.CONFLICT
            if path.startswith("/part/"):
                return self._send(status, "text/plain", str(error).encode())
            return self._send(status, "text/html", pages.error_page(error).encode())
        if isinstance(answer, Redirect):
            self._send(HTTPStatus.SEE_OTHER, "text/plain", b"", Location=answer.address)
        elif path.startswith("/part/"):
            self._send(HTTPStatus.OK, "application/json", orjson.dumps(answer))
        else:
            self._send(HTTPStatus.OK, "text/html", answer.encode())

    def log_message(self, format: str, *arguments: Any) -> None:
        """The terminal holds the address, and nothing else."""

    def _refusal(self) -> str | None:
        """Any page that the user has open can send requests here, under its own name or ours."""
        host = self.headers.get("Host", "").lower()
        name, _, port = host.rpartition(":")
        # Any port will do, since a tunnel may have changed it.
        if (name if port.isdigit() else host) not in HOSTS:
            return f"The viewer answers only to its own address: {self.server.address}"
        own = f"http://{host}"
        is_ours = (
            self.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
            and self.headers.get("Origin", own) == own
            and f"{self.headers.get('Referer', own)}/".startswith(f"{own}/")
        )
        return None if is_ours else "Another site sent this request. Type the address in yourself."

    def _answer(self, path: str, parameters: dict[str, str]) -> Any:
        if (route := ROUTES.get(path)) is None:
            raise BadInput("The viewer has no such page.")
        turn = nullcontext() if route in QUICK else self.server.readers
        with turn, reading(self.server.ledger) as ledger:
            return call(route, ledger, parameters)

    def _send(self, status: HTTPStatus, kind: str, body: bytes, **more: str) -> None:
        self.send_response(status)
        content = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (HEADERS | content | more).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def viewing(source: FilePath | None, name: str | None, port: int | None) -> Iterator[Viewer]:
    """A viewer of a ledger or a bundle, ready to serve, whose address shows a run or a sweep."""
    with ledger_or_bundle(source) as ledger:
        first_page = pages.first_page(ledger, name)
        file = Path(ledger.db.execute("pragma database_list").fetchone()[2])  # a bundle's, unpacked
        ledger.db.rollback()  # a snapshot held open would keep writers from ever resetting the WAL
        with _listening(file, port, first_page) as viewer:
            yield viewer


def _listening(ledger: Path, port: int | None, first_page: str) -> Viewer:
    try:
        return Viewer(ledger, USUAL_PORT if port is None else port, first_page)
    except OSError as error:
        if port is None:
            return _listening(ledger, 0, first_page)
        raise BadInput(
            f"Cannot listen on port {port}: {error.strerror}. "
            "Choose another with --port; --port 0 takes a free one."
        ) from None
