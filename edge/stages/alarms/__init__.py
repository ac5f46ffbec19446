"""Structural alarms."""

from edge.stages.alarms.absences import Absences
from edge.stages.alarms.drops import Drops

__all__ = ["Absences", "Drops"]
