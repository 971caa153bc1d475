"""Tasks as people keep them: reading them from files and commands, and marking them as done."""
