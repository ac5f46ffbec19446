"""Bytes from hardware to counted samples."""
