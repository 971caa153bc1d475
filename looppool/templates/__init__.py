"""Jinja, sandboxed and strict. A value is rendered once, and stays text."""
