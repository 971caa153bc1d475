"""The steps of the runner: a play in hand, its lanes, and one spawn."""
