"""The browser tests' fixtures. They use Chromium, or Firefox with SAT_TEST_BROWSER=firefox.

Firefox 153 needs playwright 1.62, since later ones send it a command that it lacks.
"""

import os
import shutil
from contextlib import ExitStack

import pytest

from tests.queries.browsing import PATIENCE_MS, Tab

BROWSERS = {
    "chromium": (("chromium", "chromium-browser", "google-chrome"), None),
    "firefox": (("firefox", "firefox-esr"), "moz-firefox"),  # the channel for an unpatched one
}
DESK = {"width": 1366, "height": 768}


@pytest.fixture(scope="module")
def shared_tab():
    from playwright.sync_api import expect, sync_playwright

    kind = os.environ.get("SAT_TEST_BROWSER", "chromium")
    programs, channel = BROWSERS[kind]
    if (program := next(filter(None, map(shutil.which, programs)), None)) is None:
        pytest.skip(f"no browser on PATH: install one of {', '.join(programs)}")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright, ExitStack() as stack:
        page = playwright[kind].launch(executable_path=program, channel=channel).new_page()
        yield Tab(page, stack)
        page.close()


@pytest.fixture
def tab(shared_tab):
    shared_tab.faults.clear()
    shared_tab.page.set_viewport_size(DESK)
    yield shared_tab
    assert shared_tab.faults == []


@pytest.fixture(scope="module", params=["report", "viewer"])
def medium(request):
    return request.param


@pytest.fixture
def visit(medium, tab):
    """Opens a run's page, once as a file and once served."""
    home = getattr(tab, medium)
    return lambda lab, address="", run="sums": tab.open(home(lab, run) + address)
