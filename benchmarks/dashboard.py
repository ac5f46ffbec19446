"""The page, `report` and `export` on a small and a large store of made-up records, with six modes.

The small store is a day of 60 s windows. The large one is a year: a window every 20 minutes, then a week
of 60 s windows. Beyond a few days the page and the report read hourly values, so a year of 60 s windows
costs them the same. "Drawn" is the wall time in headless Chromium from asking for the page to the frame
after it has loaded, the server's work included, best of 5. Requests are in processor time, with the client's.
The peer for `export` reads the same rows with pandas and writes them with `to_csv`, in a process of its own.
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.request import Request, urlopen

import psutil

from benchmarks import Figure, best_seconds, command_usage
from edge.config import Config
from tests.support.page import chromium, configure, now_ms, serving, snapshots, store, visiting
from tests.support.site import START_MS, windows

_PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
_PANDAS = """import io, sqlite3, sys, pandas
rows = sqlite3.connect(sys.argv[1]).execute("SELECT body FROM records WHERE kind = 'mode' ORDER BY time_ms")
lines = io.BytesIO(b"\\n".join(body for body, in rows))
pandas.read_json(lines, lines=True).to_csv(sys.argv[2], index=False)"""


def run() -> Iterator[Figure]:
    for size, stretches in (("a day", [(1, 0, 60)]), ("a year", [(365, 7, 1200), (7, 0, 60)])):
        with tempfile.TemporaryDirectory() as name:
            config, rows = configure(Path(name)), 0
            for from_days, to_days, step_s in stretches:
                first = (now_ms() - START_MS) // (1000 * step_s) - from_days * 86_400 // step_s
                made = windows((from_days - to_days) * 86_400 // step_s, first=first, step_s=step_s)
                records = [mode for window in made for mode in window]
                store(config, records)
                rows += len(records)
            yield from _page(config, size)
            yield from _commands(Path(name), f"{size} ({rows:,} records)")


def _page(config: Config, size: str) -> Iterator[Figure]:
    with serving(config, snapshots(config)) as server:

        def cost(path: str) -> str:
            request = Request(server.url + path, headers={"Accept-Encoding": "gzip"})
            seconds = best_seconds(lambda: urlopen(request).read())
            return f"{1000 * seconds:.1f} ms, {len(urlopen(request).read()) / 1000:.1f} kB"

        yield Figure(f"Page, {size} stored: the live parts, asked for every 2 s", cost("live"))
        for period in ("day", "year"):
            yield Figure(
                f"Page, {size} stored: the whole page, showing a {period}", cost(f"?period={period}")
            )
        if size != "a year":
            return
        time.sleep(1)  # on a busy host, waitress spins until its worker has finished the last request
        start_s = time.process_time()
        time.sleep(3)
        yield Figure("Page with no visitor", f"{(time.process_time() - start_s) / 3:.3%} of a core")
        with chromium(shutil.which("chromium")) as browser, visiting(browser, server.url) as (tab, _):
            walls_s, cpus_s = [], []
            for _ in range(5):
                start_s = _family_cpu_s()
                tab.goto(f"{server.url}?period=year")
                walls_s.append(tab.evaluate(_PAINTED) / 1000)
                cpus_s.append(_family_cpu_s() - start_s)
        measured = f"{min(walls_s):.2f} s ({min(cpus_s):.2f} s CPU)"
        yield Figure("Page: a year of six modes drawn in Chromium", measured, goal="< 1 s")


def _family_cpu_s() -> float:
    """Of this process, which serves the page, and of the browser's."""
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in (own, *own.children(recursive=True)))


def _commands(folder: Path, size: str) -> Iterator[Figure]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [sys.executable, "-c", _PANDAS, folder / "state/modewatch.db", folder / "peer.csv"], check=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    pandas_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    for command, out, peer in (
        ("report", "out.html", ""),
        ("export", "out.csv", f"pandas {pandas_s:.2f} s CPU"),
    ):
        used = command_usage(command, "--config", folder / "modewatch.toml", "--out", folder / out)
        yield Figure(f"`{command}`, {size}", f"{used.cpu_s:.2f} s CPU, {used.peak_mb:.0f} MB", peer)
