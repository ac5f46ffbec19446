import os
import shutil
import subprocess
import sys
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings

from tests.support.broker import Broker, Subscriber

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def program():
    """Finds a system program. Without it the test skips, or fails where CI has promised it."""

    def find(name):
        path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
        if path is None:
            (pytest.fail if os.environ.get("MODEWATCH_REQUIRE_PROGRAMS") else pytest.skip)(f"needs {name}")
        return path

    return find


@pytest.fixture
def broker(program, tmp_path):
    """A Mosquitto of this test's own."""
    with Broker(program("mosquitto"), tmp_path) as running:
        yield running


@pytest.fixture
def subscriber(broker):
    with Subscriber(broker) as listening:
        yield listening


@pytest.fixture(scope="session")
def recording():
    """Finds a public recording. They are not part of the project, so the test skips without it."""

    def find(name):
        if not (SHARED_DATA / name).exists():
            pytest.skip(f"needs the recording ../shared/data/{name}")
        return SHARED_DATA / name

    return find


@pytest.fixture(scope="session")
def modewatch():
    """Runs the command in a process of its own, as a user does."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "edge", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, **({"timeout": 200} | options))

    return run
