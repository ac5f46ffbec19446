"""Speed and accuracy, measured. Each module has a `run()` that yields `Figure`s."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

_ROOT = Path(__file__).resolve().parents[1]
RECORDINGS = _ROOT.parent / "shared" / "data"
"""Public recordings, which are not part of the project. Figures that need them are left out without."""


class Figure(NamedTuple):
    """One row of the table that `make bench` prints."""

    what: str
    measured: str
    peer: str = ""
    goal: str = ""


def best_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The least processor time that `work` took, which other load on the host disturbs least."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def peer_python(requirement: str) -> Path:
    """The interpreter of the peers' own environment, with `requirement` installed in it."""
    python = _ROOT / ".venv-bench" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", requirement], check=True, capture_output=True)
    return python


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def command_usage(*arguments: object, statuses: tuple[int, ...] = (0,)) -> Usage:
    """What one run of `modewatch` took, from the start of its process to the end."""
    # A child's peak memory starts from its parent's, so a small process stands between.
    launcher = (
        "import os, subprocess, sys, time; start = time.perf_counter()\n"
        "child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)\n"
        "_, status, used = os.wait4(child.pid, 0)\n"
        "print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)\n"
        "sys.exit(os.waitstatus_to_exitcode(status))"
    )
    command = [sys.executable, "-c", launcher, sys.executable, "-m", "edge", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in statuses:
        raise RuntimeError(f"modewatch {arguments[0]} failed: {done.stderr}")
    return Usage(*map(float, done.stdout.split()))
