"""Runs the demo, and shows it: redrawn in place on a terminal, and printed now and then elsewhere."""

import shlex
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rich.console import Console
from rich.live import Live
from rich.text import Text

from edge.config import Config
from edge.service.daemon import Daemon
from edge.service.demo import story
from edge.service.demo.broker import embedded_broker
from edge.service.kernels import load_kernels
from edge.service.logs import configure_logs
from edge.service.signals import Stop
from edge.service.status import screen
from edge.sources.simulator import Frame
from edge.units import format_duration
from firmware_bridge.emulator import Emulator

_PRINT_EVERY_S = 5.0
_STYLES = {"HEALTHY": "bold green", "STILL LEARNING": "bold", "INSPECT THE STRUCTURE": "bold white on red"}


def run_demo(stop: Stop, broker_url: str | None, seconds: float, pattern: int, damage_after_s: float) -> None:
    """Monitor for `seconds`. Damage `pattern` strikes `damage_after_s` into them."""
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="modewatch-demo-")))
        configure_logs(stack.enter_context((folder / "log").open("w")))
        try:
            broker_url = broker_url or stack.enter_context(embedded_broker())
        except ImportError:
            console.print("Nothing will be published: name a --broker, or install modewatch's `demo` extra.")
        config = story.write_config(folder / "modewatch.toml", broker_url)
        hints = _hints(config, folder)
        console.print(f"A simulated four-storey steel frame, with 16 accelerometers.\n{hints}\n")
        past = format_duration(story.HISTORY_S)
        with console.status("Working"):
            console.print(
                f"Learning from {past} of its past. The first run also compiles, which takes longer."
            )
            load_kernels(meanwhile=story.compile_the_rest)
            simulator = story.building()
            story.live_through_history(config, simulator)
            simulator.skip(
                max(0, round((time.time() - simulator.clock.time_s) * story.RATE_HZ) - simulator.index)
            )
            port = Path(config.device[0].port)
            stack.enter_context(
                Emulator(simulator.read, story.RATE_HZ, port, temperature_c=lambda: simulator.temperature_c)
            )
            daemon = stack.enter_context(Daemon(config))
        damage = simulator.structure = Frame(pattern, simulator.elapsed_s + damage_after_s)

        def view() -> Text:
            left_s = damage.start_s - simulator.elapsed_s
            state = f"intact; damage pattern {pattern} strikes in {left_s:.0f} s"
            if not pattern or left_s <= 0:
                state = f"damaged {-left_s:.0f} s ago (pattern {pattern})" if pattern else "intact"
            truth = ", ".join(f"{hz:.3f}" for hz in simulator.frequencies_hz[: len(config.tracking.modes_hz)])
            text = Text(screen(daemon.picture.snapshot, round(time.time() * 1000)))
            for words, style in _STYLES.items():
                text.highlight_words([words], style)
            return Text(f"The building is {state}. Its true frequencies: {truth} Hz\n\n") + text

        with _showing(console, view):
            daemon.run(stop, seconds)


def _hints(config: Config, folder: Path) -> str:
    lines = [f"  Page:       http://{config.web.host}:{config.web.port}/"]
    if config.mqtt:
        address = config.mqtt.address
        lines.append(f"  Broker:     {address}")
        lines.append(f"  Subscribe:  mosquitto_sub -h {address.host} -p {address.port} -t 'modewatch/#' -v")
    lines.append(f"  Commands:   modewatch status --config {shlex.quote(str(folder / 'modewatch.toml'))}")
    return "\n".join([*lines, "  Stop:       Ctrl-C"])


@contextmanager
def _showing(console: Console, view: Callable[[], Text]) -> Iterator[None]:
    if console.is_interactive:
        with Live(console=console, get_renderable=view, refresh_per_second=2):
            yield
        return
    done = threading.Event()

    def print_now_and_then() -> None:
        while not done.wait(_PRINT_EVERY_S):
            console.print(view(), end="\n\n")

    threading.Thread(target=print_now_and_then, name="display", daemon=True).start()
    try:
        yield
    finally:
        done.set()
    console.print(view())
