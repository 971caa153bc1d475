"""The claude CLI as an agent."""
