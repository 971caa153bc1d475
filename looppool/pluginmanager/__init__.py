"""Finding, checking and calling plugins. Each run has a manager of its own."""
