"""One run: its configuration, its plays, and starting, scheduling and resuming them."""
