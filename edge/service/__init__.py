"""The daemon: its threads, and its place on the host."""
