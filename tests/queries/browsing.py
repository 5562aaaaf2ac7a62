"""What the browser tests share: one browser, and runs to open as reports or in the viewer."""

from contextlib import closing, contextmanager
from html import unescape
from http.client import HTTPConnection
from urllib.parse import urlencode

from queries.web.viewer import viewing

PATIENCE_MS = 30_000
GO_TO = """(address) => {
    history.pushState(null, "", address);
    dispatchEvent(new Event("hashchange"));
}"""


def at(view, **parameters):
    return f"#{view}?{urlencode(parameters)}"


def get(origin, path, method="GET", **headers):
    """The status, and the page's text or where it redirects to."""
    with closing(HTTPConnection(origin.removeprefix("http://"))) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.getheader("Location") or unescape(response.read().decode())


@contextmanager
def served(ledger):
    """A viewer's origin."""
    with viewing(ledger, None, 0) as viewer:
        yield viewer.address.rstrip("/")


class Tab:
    """One page of the browser. It notes script errors, policy violations and stray requests."""

    def __init__(self, page, stack):
        self.page = page
        self.faults = []
        self._stack = stack
        self._homes = {}
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("console", lambda message: self.faults.append(message.text))
        page.on("request", self._check)

    def origin(self, lab):
        if lab.ledger not in self._homes:
            self._homes[lab.ledger] = self._stack.enter_context(served(lab.ledger))
        return self._homes[lab.ledger]

    def report(self, lab, run):
        out = lab.folder.with_name(f"{lab.folder.name}-{len(self._homes)}.html")
        if (lab.ledger, run) not in self._homes:
            lab.ok("report", run, "--out", out)
            self._homes[lab.ledger, run] = out.as_uri()
        return self._homes[lab.ledger, run]

    def viewer(self, lab, run):
        return f"{self.origin(lab)}/run?{urlencode({'name': run})}"

    def open(self, address, *, afresh=False):
        """A page that is already loaded is only taken to the address, which is far quicker."""
        if not afresh and address.partition("#")[0] == self.page.url.partition("#")[0]:
            self.page.evaluate(GO_TO, address)
        else:
            self.page.goto("about:blank")
            self.page.goto(address)
        self.page.wait_for_selector("body.ready, body:has(#runs)")  # a sweep's report has no script
        return self.page

    def _check(self, request):
        if not request.url.startswith(("file:", "data:", *self._homes.values())):
            self.faults.append(request.url)
