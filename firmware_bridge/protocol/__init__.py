"""Each device's format, and the counting and timing of samples. Nothing here does I/O or reads a clock."""
