"""The agents that come in the box. They use only what any plugin can."""
