"""`writes`, `protect` and `append_only`: finding what a spawn was not to change, and undoing it."""
