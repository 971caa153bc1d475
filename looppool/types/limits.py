"""Sizes past which input is refused. All are far above real use."""

KIB = 1024
MIB = 1024 * KIB

FILE_BYTES = 1 * MIB
"""One playbook, template or test file."""
YAML_VALUES = 100_000
"""Values in one YAML file, with its aliases expanded."""
YAML_DEPTH = 50
PLAYBOOK_DEPTH = 10
"""A chain of `extends`, or of `playbook` roles."""
PLAYS = 100_000
PROMPT_CHARS = 8 * MIB
"""One rendered template. The claude CLI takes no more than 10 MB on stdin."""
REPLY_BYTES = 8 * MIB
"""An agent's reply, or one line of its event stream."""
SHELL_VALUE_BYTES = 127 * KIB
"""One value in a `run` command: Linux passes at most 128 KiB in a variable, name included."""
TRANSCRIPT_BYTES = 1024 * MIB
"""What is kept of one spawn's stream."""
TOOL_CALLS = 200
"""The latest tool calls of a spawn that its reply holds. Its transcript has them all."""
TOOL_TEXT_CHARS = 4000
