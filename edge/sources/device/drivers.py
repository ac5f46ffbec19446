"""From a `[[device]]` table to its driver."""

from msgspec.structs import replace

from edge.config.device import DeviceConfig
from firmware_bridge.drivers import Driver, daqhats, dataq, epson, iio, uldaq
from firmware_bridge.drivers.listener import FRAMED_BAUD, TEXT_BAUD, Listener
from firmware_bridge.errors import DeviceError
from firmware_bridge.protocol.framed import FramedDecoder
from firmware_bridge.protocol.text import TextDecoder
from firmware_bridge.serial_link import SerialLink

DEFAULT_RATE_HZ = 200.0
BAUDS = {"modewatch": FRAMED_BAUD, "text": TEXT_BAUD, "epson": epson.BAUD, "dataq": dataq.BAUD}


def make_driver(device: DeviceConfig) -> Driver:
    """The driver, not yet opened."""
    rate_hz, channels = device.rate_hz or DEFAULT_RATE_HZ, _inputs_needed(device)
    match device.driver:
        case "daqhats":
            return daqhats.DaqhatsDriver(
                device.addresses, rate_hz, channels, device.range_v, device.differential, device.iepe
            )
        case "uldaq":
            return uldaq.UldaqDriver(device.port, rate_hz, channels, device.range_v, device.differential)
        case "iio":
            return iio.IioDriver(device.port, device.rate_hz, device.trigger, device.root)
    link = SerialLink(device.port, device.baud or BAUDS[device.driver])
    match device.driver:
        case "text":
            return Listener(link, lambda: TextDecoder(rate_hz, device.columns))
        case "epson":
            return epson.EpsonDriver(link, rate_hz)
        case "dataq":
            return dataq.DataqDriver(link, rate_hz, channels, device.range_v)
    decoder = FramedDecoder()  # outlives a reconnection, so that the loss is counted exactly
    return Listener(link, lambda: decoder)


def by_clock(device: DeviceConfig) -> list[DeviceConfig]:
    """A stack of boards that are not wired together is as many devices, for each has its own crystal."""
    if device.driver != "daqhats" or device.synchronized:
        return [device]
    try:
        hats = daqhats.find_hats(device.addresses)
    except DeviceError:
        return [device]  # its driver will say why
    parts, first, needed = [], 0, _inputs_needed(device)
    for hat in hats:
        width = hat.inputs(device.differential)
        # What lies past the last board goes to it, to be refused there.
        end = 1 << 30 if hat is hats[-1] else first + width
        tables = tuple(
            replace(table, input=at - first)
            for table, at in zip(device.channel, device.inputs, strict=True)
            if first <= at < end
        )
        if tables or (not device.channel and first < (needed or end)):
            name = f"{device.name}-{hat.address}" if len(hats) > 1 else device.name
            count = min(needed, end) - first if needed and not tables else None
            parts.append(
                replace(device, name=name, port="", addresses=(hat.address,), channels=count, channel=tables)
            )
        first += width
    return parts


def _inputs_needed(device: DeviceConfig) -> int | None:
    return max(device.inputs) + 1 if device.channel else device.channels
