"""From a `[[device]]` table to its driver."""

from edge.config.device import DeviceConfig
from firmware_bridge.drivers import Driver
from firmware_bridge.drivers.framed import FramedDriver


def make_driver(device: DeviceConfig) -> Driver:
    """The driver, not yet opened."""
    return FramedDriver(device.port, device.baud)
