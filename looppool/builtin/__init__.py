"""The built-in plugins. They use only the hooks and names that any other plugin can."""
