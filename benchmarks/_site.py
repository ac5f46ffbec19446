"""A live site for benchmarks: `emulate`, `run` and Mosquitto in processes of their own, and a subscriber."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tests.support.broker import Broker, Subscriber, wait_until
from tests.support.daemon import RunningDaemon, write_site

MOSQUITTO = shutil.which("mosquitto") or "/usr/sbin/mosquitto"
SIX_MODES_HZ = (9.4, 11.8, 16.4, 25.5, 32.0, 38.7)


@contextmanager
def emulator(folder: Path, *options: object) -> Iterator[None]:
    """`modewatch emulate` with these options, on the port `folder / "sensor"`."""
    command = [sys.executable, "-m", "edge", "emulate", "--link", *map(str, (folder / "sensor", *options))]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until((folder / "sensor").exists)
            yield
        finally:
            process.terminate()


@contextmanager
def live_site(
    emulate: Sequence[object] = ("--rate", 1000),
    modes_hz: Sequence[float] = SIX_MODES_HZ,
    window: str = "60s",
    more: str = "",
) -> Iterator[tuple[RunningDaemon, Subscriber]]:
    """`emulate` is that command's options, and `more` is further tables for the config."""
    with (
        tempfile.TemporaryDirectory() as name,
        emulator(Path(name), *emulate),
        Broker(MOSQUITTO, Path(name)) as broker,
        Subscriber(broker) as subscriber,
        RunningDaemon(write_site(Path(name), modes_hz, window, broker.url, more)) as daemon,
    ):
        yield daemon, subscriber
