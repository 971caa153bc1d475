"""usage_limits."""
