"""How well a device's true rate is found.

A text board on a pseudo-terminal states 200 Hz, runs 1% fast, and sends a 7.5 Hz sine in bursts that are 5
to 400 ms apart. The frequency is the slope of the received sine's phase, at the rate that the last block
carries. The other rows feed the estimator simulated arrivals, with 200 seeds each, and give the worst.
"""

import os
import tempfile
import threading
import time
import tty
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import Figure
from edge.config.device import DeviceConfig
from edge.sources.device import DeviceSource
from firmware_bridge.host_clock import steady_s
from firmware_bridge.protocol.clock import ClockEstimator
from tests.support.devices import blocks
from tests.support.line_noise import arrivals

NOMINAL_HZ, TRUE_HZ, TONE_HZ = 200, 202, 7.5


def _print_bursts(master: int, counter: bool, stopping: threading.Event) -> None:
    random, start_s, sent = np.random.default_rng(0), steady_s(), 0
    while not stopping.wait(random.uniform(0.005, 0.4)):
        numbers = np.arange(sent, int((steady_s() - start_s) * TRUE_HZ))
        angles = 2 * np.pi * TONE_HZ * numbers / TRUE_HZ
        form = "{0},{1:.4f},{2:.4f}\r\n" if counter else "{1:.4f},{2:.4f}\r\n"
        os.write(master, "".join(map(form.format, numbers, np.cos(angles), np.sin(angles))).encode())
        sent += len(numbers)


def frequency_error(seconds: float, counter: bool) -> float:
    """Relative, after so long on a pseudo-terminal."""
    master, slave = os.openpty()
    tty.setraw(slave)
    stopping, items = threading.Event(), []
    board = threading.Thread(target=_print_bursts, args=(master, counter, stopping), daemon=True)
    board.start()
    with tempfile.TemporaryDirectory() as folder:
        (port := Path(folder) / "sensor").symlink_to(os.ttyname(slave))
        columns = ("counter",) if counter else ()
        device = DeviceConfig(name="d", driver="text", port=str(port), rate_hz=NOMINAL_HZ, columns=columns)
        with DeviceSource([device]) as source:
            end_s = time.monotonic() + seconds
            while time.monotonic() < end_s:
                items += source.read(0.5)
    stopping.set()
    board.join()
    os.close(master)
    os.close(slave)
    received = blocks(items)
    if len(received) < len(items):
        raise RuntimeError("a gap was reported, though nothing was lost")
    phase = np.unwrap(np.angle(np.concatenate([block.samples for block in received]) @ [1, 1j]))
    cycles_a_sample = np.polyfit(np.arange(len(phase)), phase, 1)[0] / (2 * np.pi)
    return abs(cycles_a_sample * received[-1].clock.rate_hz / TONE_HZ - 1)


def _errors(true_hz: float, seconds: float, seed: int) -> list[float]:
    clock, seen = ClockEstimator(NOMINAL_HZ), arrivals(true_hz, seconds, np.random.default_rng(seed))
    return [abs(clock.observe(*arrival).rate_hz / true_hz - 1) for arrival in seen]


def run() -> Iterator[Figure]:
    error = frequency_error(40, counter=False)
    yield Figure("frequency after 40 s, clock 1% fast, bursts", f"{error:.4%}", "nominal rate: 0.99%", "0.2%")
    worst = max(_errors(TRUE_HZ, 300, seed)[-1] for seed in range(200))
    yield Figure("rate after 5 min, simulated, worst", f"{worst * 1e6:.1f} ppm", "", "20 ppm")
    worst = max(max(_errors(NOMINAL_HZ, 120, seed)) for seed in range(200))
    yield Figure("rate of a perfect crystal at any time, simulated, worst", f"{worst * 1e6:.1f} ppm")
