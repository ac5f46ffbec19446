"""Serves a board on a pseudo-terminal, in real time."""

import errno
import math
import os
import select
import shutil
import termios
import threading
import tty
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

import numpy as np

from firmware_bridge.emulator.boards import Board, FramedBoard
from firmware_bridge.errors import DeviceError
from firmware_bridge.host_clock import steady_s
from firmware_bridge.protocol.batch import Samples

_TICK_S = 0.04
_BYTES_A_TICK = 1500
_MOST_TICKS = 4  # after a stall of its own, the emulator catches up gently, as a UART would have to


class Emulator:
    """A sensor at `link`, from `start` to `stop`, or as a context manager.

    `read(count)` gives the next (count, channels) samples in m/s². A row of NaN is a lost sample, and fewer
    rows than were asked for mean that the signal breaks after them. Like a UART, the emulator drops what the
    host is too slow to take.
    """

    def __init__(
        self,
        read: Callable[[int], Samples],
        rate_hz: float,
        link: Path,
        *,
        board: Callable[[float], Board] = FramedBoard,
        temperature_c: Callable[[], float | None] = lambda: None,
        speed: float = 1.0,
        baud: int | None = None,
    ) -> None:
        """`speed` 1.01 is a clock that runs 1% fast. With `baud`, a host at another speed gets only noise."""
        self.link = link
        self.samples_sent = 0
        self.bytes_dropped = 0
        self._read, self._temperature_c, self._speed = read, temperature_c, speed
        self._board, self._rate_hz = board(rate_hz), rate_hz
        self._line_speed = None if baud is None else getattr(termios, f"B{baud}")
        self._noise = np.random.default_rng(0)
        self._stopping = threading.Event()
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._run, name="emulator", daemon=True)

    def start(self) -> None:
        """Make the terminal and the link. An old link is replaced, and anything else is FileExistsError."""
        if self.link.exists() and not self.link.is_symlink():
            raise FileExistsError(errno.EEXIST, "it exists, and is not a link", str(self.link))
        self.link.unlink(missing_ok=True)
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        self.terminal = Path(os.ttyname(self._slave))
        with suppress(OSError, LookupError):  # as on a real port, so that the installed service can read it
            shutil.chown(self.terminal, group="dialout")
            self.terminal.chmod(0o660)
        self.link.symlink_to(self.terminal)
        self._thread.start()

    def wait(self, timeout_s: float | None = None) -> None:
        """Sleep while the emulator runs. Raises whatever `read` raised."""
        self._stopping.wait(timeout_s)
        if self._failure:
            raise self._failure

    def stop(self) -> None:
        """Unplug: the host's port hangs up, and the link goes unless another emulator has taken it over."""
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _run(self) -> None:
        try:
            self._serve()
        except Exception as error:
            self._failure = error
        with suppress(OSError):
            if self.link.readlink() == self.terminal:
                self.link.unlink()
        os.close(self._master)
        os.close(self._slave)
        self._stopping.set()

    def _serve(self) -> None:
        index, owed, last_s, tick_s = 0, 0.0, steady_s(), _TICK_S / 8
        while not self._stopping.is_set():
            if select.select([self._master], [], [], tick_s)[0]:
                command = os.read(self._master, 4096)
                if self._understood():
                    self._send(self._board.answer(command))
            if self._board.sampling and abs(self._board.rate_hz / self._rate_hz - 1) > 1e-3:
                raise DeviceError(
                    f"The host asked for {self._board.rate_hz:g} Hz and the signal has {self._rate_hz:g}, "
                    "which would shift its frequencies. Give the emulator and `rate_hz` the same rate."
                )
            now_s, rate_hz = steady_s(), self._board.rate_hz * self._speed
            owed = owed + (now_s - last_s) * rate_hz if self._board.sampling else 0.0
            allowed_s, last_s = min(now_s - last_s + tick_s, _MOST_TICKS * tick_s), now_s
            if count := min(int(owed), math.ceil(allowed_s * rate_hz)):
                samples = np.asarray(self._read(count), np.float32)
                wire = self._encode(samples, index)
                if len(samples) < count:
                    wire += self._board.mark_break()
                elif wire:
                    tick_s = min(_TICK_S, _BYTES_A_TICK * count / (len(wire) * rate_hz))
                self._send(wire)
                index += len(samples)
                owed -= len(samples)

    def _encode(self, samples: Samples, index: int) -> bytes:
        present = ~np.isnan(samples).all(axis=1)
        self.samples_sent += int(present.sum())
        edges = np.flatnonzero(np.diff(present, prepend=False, append=False)).tolist()
        return b"".join(
            self._board.encode(samples[start:end], index + start, self._temperature_c())
            for start, end in zip(edges[::2], edges[1::2], strict=True)
        )

    def _understood(self) -> bool:
        return self._line_speed in (None, termios.tcgetattr(self._slave)[4])

    def _send(self, wire: bytes) -> None:
        if not self._understood():
            wire = self._noise.bytes(len(wire))
        try:
            self.bytes_dropped += len(wire) - os.write(self._master, wire)
        except BlockingIOError:
            self.bytes_dropped += len(wire)
