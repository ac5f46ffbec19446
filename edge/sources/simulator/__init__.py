"""Simulated structures with accelerometers on them: any set of modes, and the ASCE benchmark frame."""

from edge.sources.simulator.faults import FAULT_KINDS, Fault
from edge.sources.simulator.frame import Frame, frame_modes
from edge.sources.simulator.modal import LOADS, Modes, Simulator, Weather

__all__ = ["FAULT_KINDS", "LOADS", "Fault", "Frame", "Modes", "Simulator", "Weather", "frame_modes"]
