"""The built-in agents: claude, and any command."""
