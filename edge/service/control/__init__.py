"""The Unix socket in the state folder, through which other commands talk to the running daemon."""

from edge.service.control.client import Connection, NotRunningError, give_order, read_snapshot
from edge.service.control.messages import Acknowledge, FitBaseline, Order, SendTestAlarm, UseBaseline

__all__ = [
    "Acknowledge",
    "Connection",
    "FitBaseline",
    "NotRunningError",
    "Order",
    "SendTestAlarm",
    "UseBaseline",
    "give_order",
    "read_snapshot",
]
