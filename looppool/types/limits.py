"""Sizes past which input is refused. All are far above real use."""

KIB = 1024
MIB = 1024 * KIB

FILE_BYTES = 1 * MIB
"""The size of one playbook, template or test file."""
YAML_VALUES = 100_000
"""The number of values in one YAML file, with its aliases expanded."""
YAML_DEPTH = 50
"""The nesting of lists and mappings in one YAML file."""
PLAYBOOK_DEPTH = 10
"""The length of a chain of `extends`, or of `playbook` roles."""
NESTED_ROLES = 10_000
"""The roles that `playbook` roles lead to. A playbook counts again for each role that plays it."""
PLAYS = 100_000
"""The number of plays in a matrix."""
TASK_FILE_BYTES = 64 * MIB
"""The size of a file, or of a command's output, that the matrix takes its values from."""
GLOB_ALTERNATIVES = 10_000
"""The number of globs that the braces in one glob of a guard stand for."""
PROMPT_CHARS = 8 * MIB
"""The length of one rendered template. The claude CLI takes no more than 10 MB on stdin."""
TEMPLATE_STEPS = 5_000_000
"""The work of one rendering. `templates/meter.py` says what a step is."""
VALUE_CHARS = 32 * MIB
"""The size of a value that a template makes, or that a variable is set to."""
ITEM_CHARS = 16
"""What each item of a list or a mapping adds to that size, apart from its text."""
REPLY_BYTES = 8 * MIB
"""The size of an agent's reply, or of one line of its event stream."""
SHELL_VALUE_BYTES = 127 * KIB
"""The size of a value in a `run` command. Linux allows 128 KiB a variable, name included."""
TRANSCRIPT_BYTES = 1024 * MIB
"""The most that is kept of one spawn's output."""
TOOL_CALLS = 200
"""How many of a spawn's latest tool calls its reply holds. Its transcript has them all."""
TOOL_TEXT_CHARS = 4000
"""The length to which each text of those calls is cut."""
