"""A run in a terminal or a log, while it is played and afterwards."""
