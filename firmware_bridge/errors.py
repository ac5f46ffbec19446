"""What a driver raises."""


class DeviceError(Exception):
    """A device cannot be read just now. The message gives the cause and the remedy; the host tries again."""
