"""What the benchmarks of the store and the publisher share."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.support.broker import wait_until

MOSQUITTO = shutil.which("mosquitto") or "/usr/sbin/mosquitto"


@contextmanager
def emulator(folder: Path, rate_hz: int) -> Iterator[None]:
    """The simulated building on the port `folder / "sensor"`, in a process of its own."""
    command = [sys.executable, "-m", "edge", "emulate", "--link", folder / "sensor", "--rate", str(rate_hz)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until((folder / "sensor").exists)
            yield
        finally:
            process.terminate()
