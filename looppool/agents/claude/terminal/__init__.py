"""`session: terminal`: the interactive claude, in a PTY."""
