"""Finds the sensors on this host, and the config that each needs."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from serial.tools.list_ports import comports

from edge.commission.text_columns import describe_lines
from edge.config.device import DeviceConfig
from edge.records import Record
from edge.sources.device.drivers import BAUDS, DEFAULT_RATE_HZ
from firmware_bridge.drivers import daqhats, iio, uldaq
from firmware_bridge.errors import DeviceError
from firmware_bridge.recognise import Recognised, recognise
from firmware_bridge.serial_link import PortBusyError, SerialLink

_STABLE_NAMES = Path("/dev/serial/by-id")


class Sensor(Record, frozen=True, kw_only=True):
    """What was found on one port. `driver` is None when it cannot be read, and `description` says why."""

    port: str
    description: str
    driver: str | None = None
    baud: int | None = None
    rate_hz: float | None = None
    channels: int | None = None
    busy: bool = False
    settings: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies it)
    """The keys of its `[[device]]` table, all but `name`, with those at their defaults left out."""

    def explain(self) -> str:
        """The description, with the port named once."""
        return self.description if f"{self.port} " in self.description else f"{self.port}: {self.description}"

    def device(self, name: str) -> DeviceConfig:
        """The table for a sensor that can be read."""
        return msgspec.convert({"name": name} | self.settings, DeviceConfig)


def probe(ports: Sequence[str] = (), baud: int | None = None) -> list[Sensor]:
    """One finding for each of `ports`. With none given: for each serial port, and each DAQ or IIO device."""
    serial = list(dict.fromkeys(ports)) or serial_ports()
    with ThreadPoolExecutor(16) as pool:
        found = list(pool.map(lambda port: probe_port(port, baud), serial))
    return found if ports else found + other_devices()


def serial_ports() -> list[str]:
    """This host's ports, by the names that outlast a replugging where there are such."""
    stable = {str(link.resolve()): str(link) for link in _STABLE_NAMES.glob("*")}
    return sorted(stable.get(port.device, port.device) for port in comports())


def probe_port(port: str, baud: int | None = None) -> Sensor:
    """What is on a serial port. One that another program holds is not opened."""
    link = SerialLink(port, baud or BAUDS["text"])
    try:
        link.open()
        return _sensor(port, recognise(link, baud))
    except DeviceError as error:
        return Sensor(port=port, description=str(error), busy=isinstance(error, PortBusyError))
    finally:
        link.close()


def other_devices(root: Path = Path("/")) -> list[Sensor]:
    """IIO accelerometers, and DAQs whose vendor's library is installed. None is started."""
    found = []
    chips = iio.find_accelerometers(root)
    for path, name in chips.items():
        port = name if list(chips.values()).count(name) == 1 else path.name  # numbers change between boots
        settings = {"driver": "iio", "port": port, "rate_hz": DEFAULT_RATE_HZ}
        found.append(Sensor(port=port, driver="iio", description=f"{name}, by the kernel", settings=settings))
    with suppress(DeviceError):
        hats = daqhats.find_hats()
        found.append(
            Sensor(
                port="Pi header", driver="daqhats", settings={"driver": "daqhats"},
                channels=sum(hat.inputs(differential=False) for hat in hats),
                description=", ".join(f"MCC {hat.model} at address {hat.address}" for hat in hats),
            )
        )  # fmt: skip
    with suppress(DeviceError):
        for unit in uldaq.find_units():
            port, name = unit.unique_id, unit.product_name
            settings = {"driver": "uldaq", "port": port}
            found.append(Sensor(port=port, driver="uldaq", description=name, settings=settings))
    return found


def _sensor(port: str, seen: Recognised) -> Sensor:
    settings: dict[str, Any] = {"driver": seen.driver, "port": port}
    if seen.baud != BAUDS[seen.driver]:
        settings["baud"] = seen.baud
    description, rate_hz, channels = seen.product, seen.rate_hz, seen.channels
    if seen.lines is not None:
        assert rate_hz is not None
        description, channels, learned = describe_lines(seen.lines, rate_hz)
        settings |= learned
        rate_hz = learned["rate_hz"]
    sensor = Sensor(
        port=port, description=description, driver=seen.driver, baud=seen.baud,
        rate_hz=rate_hz, channels=channels, settings=settings,
    )  # fmt: skip
    try:
        sensor.device("sensor")
    except msgspec.ValidationError as error:
        raise DeviceError(f"{description}, which cannot be used: {error}.") from None
    return sensor
