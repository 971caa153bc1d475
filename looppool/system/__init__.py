"""The operating system: processes, signals, files and terminals."""
