"""Live sensors as a source of blocks and gaps."""

from edge.sources.device.source import DeviceSource, DeviceStatus

__all__ = ["DeviceSource", "DeviceStatus"]
