"""`modewatch emulate`."""

import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from edge.cli.options import PATH, Parsed
from edge.cli.output import warn
from edge.config.device import SERIAL_DRIVERS

_NUMBERS = Parsed("numbers", int, many=True)
_CHANNELS = {"epson": 3, "dataq": 8}


@click.command()
@click.option("--link", type=PATH, required=True, help="Becomes a link to the terminal: the config's port.")
@click.option("--rate", "rate_hz", type=float, metavar="HZ", help="Samples a second.  [default: 200]")
@click.option("--channels", type=int, metavar="N", help="Of the building.  [default: 16, or all it has]")
@click.option("--play", type=PATH, help="Play this recording on a loop, with its own channels.")
@click.option(
    "--driver", type=click.Choice(SERIAL_DRIVERS), default="modewatch", show_default=True,
    help="Be the kind of device that this driver reads.",
)  # fmt: skip
@click.option("--counter", is_flag=True, help="With --driver text: start each line with a counter.")
@click.option(
    "--clock-error", "clock_error_ppm", type=click.IntRange(-500_000, 400_000), default=0, metavar="PPM",
    help="Sample this much faster than stated: 10000 is 1% fast.",
)  # fmt: skip
@click.option(
    "--fault", "faults", multiple=True, metavar="CH:KIND[@TIME]",
    help="Spoil a channel: dead, stuck, clipped, noisy, loose, upside-down, scaled or missing.",
)  # fmt: skip
@click.option("--damage", metavar="N[@TIME]", help="Take damage pattern 1 (worst: 2) to 6, as in 1@2min.")
@click.option("--load", metavar="KIND", help="ambient, shaker or hammer.  [default: ambient]")
@click.option("--knock", "knocks", type=_NUMBERS, metavar="A,B", help="Knock by these in turn, every 3 s.")
@click.option("--vertical", type=_NUMBERS, metavar="A,B", help="Channels that point up, and feel gravity.")
@click.option("--seed", type=click.IntRange(0), metavar="N", help="Make the building's motion repeatable.")
def command(
    link: Path, rate_hz: float | None, channels: int | None, play: Path | None, driver: str,
    counter: bool, clock_error_ppm: int, **scene: Any,
) -> None:  # fmt: skip
    """Be a sensor on a pseudo-terminal, in real time, until Ctrl-C.

    It feels the simulated building, or plays a recording. Channels are numbered from 0.
    """
    from edge.sources.device import emulation

    scene = {key: value for key, value in scene.items() if value not in (None, ())}
    if play and scene:
        raise click.UsageError("Faults, damage, loads and knocks are for the building. Drop them, or --play.")
    if counter and driver != "text":
        raise click.UsageError("--counter goes with --driver text.")
    if play:
        felt = emulation.recorded(play, rate_hz, warn)
        if channels not in (None, felt.channels):
            warn(f"--channels is ignored: {play} has {felt.channels}.")
    else:
        count = _CHANNELS.get(driver, 16) if channels is None else channels
        felt = emulation.building(200.0 if rate_hz is None else rate_hz, count, emulation.Scene(**scene))
    emulator = emulation.start_emulator(felt, link, driver, counter, clock_error_ppm)
    try:
        with suppress(KeyboardInterrupt):
            # A link left behind would come to point at whichever terminal is opened next.
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # under nohup
                    signal.signal(number, signal.default_int_handler)
            click.echo(
                f"Sending {play or 'the simulated building'} on {link} ({emulator.terminal}): "
                f'{felt.channels} channels at {felt.rate_hz:g} Hz, for driver "{driver}". Ctrl-C stops it.'
            )
            emulation.serve(emulator)
    finally:
        emulator.stop()
