import os
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

from tests.lab import Lab
from tests.scripted import Server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """No test sees the user's cache or ledger, and loopback is never sent to a proxy."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SAT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("NO_PROXY", "127.0.0.1")
        patch.setenv("COLUMNS", "200")
        patch.delenv("SAT_LEDGER", raising=False)
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # or each process compiles anew
        yield


@pytest.fixture(scope="session")
def shared():
    """Public benchmark data, which is kept beside the checkout and never in it."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the public benchmark data is not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def inspect_python():
    """A Python that has Inspect AI: this one, or that of the environment in INSPECT_PYTHON."""
    if not (os.environ.get("INSPECT_PYTHON") or find_spec("inspect_ai")):
        pytest.skip("Inspect AI is not installed")
    return os.environ.get("INSPECT_PYTHON") or sys.executable


@pytest.fixture
def lab(tmp_path):
    with Server() as server:
        yield Lab(tmp_path, server)


@pytest.fixture(scope="session")
def finished_once(tmp_path_factory):
    with Server() as server:
        lab = Lab(tmp_path_factory.mktemp("finished"), server)
        lab.everything()
        lab.ok("run", "experiment.toml")
        yield lab


@pytest.fixture
def finished(finished_once, tmp_path):
    """A copy of a finished run, "sums", with learning, every method and a panel."""
    return finished_once.copy_to(tmp_path)
