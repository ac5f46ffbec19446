"""The stages, joined. Time comes from the data alone, and nothing here does I/O."""
