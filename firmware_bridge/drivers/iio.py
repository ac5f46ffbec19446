"""Accelerometers that have a Linux kernel driver, through its IIO buffer."""

import errno
import os
import time
from contextlib import suppress
from pathlib import Path

from firmware_bridge.drivers import READ_S, Reading
from firmware_bridge.errors import DeviceError
from firmware_bridge.host_clock import steady_s
from firmware_bridge.protocol.batch import MAX_RATE_HZ, MIN_RATE_HZ
from firmware_bridge.protocol.iio import Element, IioDecoder

_DEVICES = "sys/bus/iio/devices"
_RATE_FILES = ("in_accel_sampling_frequency", "in_accel_x_sampling_frequency", "sampling_frequency")
_BUFFER_S = 8


def _read(path: Path) -> str:
    return path.read_text().strip()


def _write(path: Path, value: object) -> None:
    try:
        path.write_text(f"{value}\n")
    except PermissionError:
        raise DeviceError(f"no permission to write {path}. Install the udev rule for IIO devices.") from None
    except OSError as error:
        raise DeviceError(f"the kernel refused {value} for {path} ({error.strerror}). See `dmesg`.") from None


def _first(*paths: Path) -> Path | None:
    return next((path for path in paths if path.exists()), None)


def _elements_folder(device: Path) -> Path:
    return _first(device / "scan_elements") or device / "buffer0"


def find_accelerometers(root: Path) -> dict[Path, str]:
    """The sysfs folder and the name of each accelerometer that has a buffer."""
    devices = sorted((root / _DEVICES).glob("iio:device*"))
    return {
        path: _read(path / "name") for path in devices if any(_elements_folder(path).glob("in_accel*_en"))
    }


class IioDriver:
    """`name` is the kernel's name for the chip, or iio:deviceN. It may be empty while there is only one."""

    def __init__(self, name: str, rate_hz: float | None, trigger: str = "", root: Path = Path("/")) -> None:
        self._name, self._asked_hz, self._trigger, self._root = Path(name).name, rate_hz, trigger, root
        self._fd: int | None = None

    def open(self) -> None:
        found = find_accelerometers(self._root)
        chosen = [path for path, name in found.items() if self._name in ("", name, path.name)]
        if len(chosen) != 1:
            listed = ", ".join(f"{path.name} ({name})" for path, name in found.items())
            remedy = (
                f"Set `port` to one of {listed}." if found else "Check the wiring and the kernel's overlay."
            )
            raise DeviceError(f"{len(chosen) or 'no'} IIO accelerometers match. {remedy}")
        self._device = device = chosen[0]
        self._buffer = _first(device / "buffer") or device / "buffer0"
        node = self._root / "dev" / device.name
        try:
            # The kernel lets one program open the node. Opening it first leaves another's settings alone.
            self._fd = os.open(node, os.O_RDONLY | os.O_NONBLOCK)
        except OSError as error:
            remedy = "Stop the program that has it" if error.errno == errno.EBUSY else "Check the udev rule"
            raise DeviceError(f"cannot open {node} ({error.strerror}). {remedy}.") from None
        _write(self._buffer / "enable", 0)
        elements = self._enable_elements()
        rate_hz = self._set_rate(self._set_trigger(found[device]))
        if clock := _first(device / "current_timestamp_clock"):
            _write(clock, "monotonic_raw")  # the default is the time of day, whose steps would read as gaps
        self._decoder = IioDecoder(rate_hz, elements)
        length = int(_BUFFER_S * rate_hz)
        self._read_size = length * self._decoder.scan_size
        _write(self._buffer / "length", length)
        _write(self._buffer / "enable", 1)

    def _enable_elements(self) -> list[Element]:
        elements = []
        for switch in _elements_folder(self._device).glob("*_en"):
            name = switch.name.removesuffix("_en")
            wanted = name.startswith("in_accel") or name == "in_timestamp"
            _write(switch, int(wanted))
            if wanted:
                index, kind = (_read(switch.with_name(f"{name}_{part}")) for part in ("index", "type"))
                scale, offset = self._factor(name, "scale", 1), self._factor(name, "offset", 0)
                elements.append(Element(name, int(index), kind, scale, offset))
        return elements

    def _factor(self, element: str, kind: str, default: float) -> float:
        path = _first(self._device / f"{element}_{kind}", self._device / f"in_accel_{kind}")
        return float(_read(path)) if path and element != "in_timestamp" else default

    def _set_trigger(self, chip: str) -> Path | None:
        """The folder of the trigger now in use. A chip with a FIFO of its own may need none."""
        current = self._device / "trigger" / "current_trigger"
        if not current.exists():
            return None
        triggers = {_read(path / "name"): path for path in sorted((self._root / _DEVICES).glob("trigger*"))}
        number = self._device.name.removeprefix("iio:device")
        own = [name for name in (f"{chip}-dev{number}", f"{chip}-trigger") if name in triggers]
        name = self._trigger or _read(current) or next(iter(own), "")
        if self._trigger and name not in triggers:
            raise DeviceError(f"there is no trigger {name!r}. Set `trigger` to one of {list(triggers)}.")
        if name:
            _write(current, name)
        return triggers.get(name)

    def _set_rate(self, trigger: Path | None) -> float:
        # A timer that triggers the chip sets the pace, whatever the chip's own rate is.
        paths = [trigger / "sampling_frequency"] if trigger else []
        paths = [path for path in (*paths, *(self._device / name for name in _RATE_FILES)) if path.exists()]
        for path in paths if self._asked_hz else ():
            choice = f"{self._asked_hz:g}"
            offered = _first(*(path.with_name(f"{name}_available") for name in (path.name, *_RATE_FILES)))
            if offered and not _read(offered).startswith("["):  # brackets hold a range, not a list
                choice = min(_read(offered).split(), key=lambda rate: abs(float(rate) - float(choice)))
            _write(path, choice)
        rate_hz = float(_read(paths[0])) if paths else self._asked_hz
        if not rate_hz or not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
            raise DeviceError(f"{self._device.name} is not set to a usable rate. Set `rate_hz`.")
        return rate_hz

    def read(self) -> Reading:
        assert self._fd is not None
        time.sleep(READ_S)
        try:
            data = os.read(self._fd, self._read_size)
        except BlockingIOError:
            data = b""
        except OSError as error:
            raise DeviceError(f"lost {self._device.name} ({error.strerror}). Check its wiring.") from None
        host_s = steady_s()
        return Reading(self._decoder.feed(data), host_s)

    def explain_silence(self) -> str:
        return f"{self._device.name} fills no buffer. Check its interrupt wire, or set `trigger`."

    def close(self) -> None:
        if self._fd is not None:
            with suppress(DeviceError):
                _write(self._buffer / "enable", 0)
            os.close(self._fd)
            self._fd = None
