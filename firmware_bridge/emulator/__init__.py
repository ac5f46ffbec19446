"""The far end of each serial link: a sensor on a pseudo-terminal."""

from firmware_bridge.emulator.boards import Board, FramedBoard, TextBoard
from firmware_bridge.emulator.instruments import DataqBoard, EpsonBoard
from firmware_bridge.emulator.terminal import Emulator

__all__ = ["Board", "DataqBoard", "Emulator", "EpsonBoard", "FramedBoard", "TextBoard"]
