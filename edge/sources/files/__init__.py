"""Recordings on disk, read as the stream that a sensor would have given."""

from edge.sources.files.recording import Recording, open_recording

__all__ = ["Recording", "open_recording"]
