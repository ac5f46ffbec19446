"""The steps of the pipeline. Each keeps its own state between blocks."""
