"""All that comes before the first spawn of a run, and after its last."""
