"""Where samples come from: devices, files and the simulator."""
