"""Strict, restricted Jinja templates. A value is rendered once, and never read as a template."""
