"""Killing a runner or an undo at a chosen step, from code inside it."""

import subprocess
import sys

from tests.support.pool import killed

KILLER = """
import os, pathlib, shutil, looppool
from looppool.workspace.git import Git

def die():
    os.kill(os.getpid(), 9)

def after(owner, name, act):
    real = getattr(owner, name)
    def wrapper(*args, **keys):
        result = real(*args, **keys)
        act(*map(str, args))
        return result
    setattr(owner, name, wrapper)

@looppool.hookimpl
def looppool_record(record):
    on_record(type(record).__name__)

def on_record(kind):
    pass
"""


def killed_by(project, code, *args):
    """Run a command with a plugin that holds `code`, which is to kill the runner."""
    (plugin := project.home / "killer.py").write_text(f"{KILLER}\n{code}\n")
    killed(project, *args, "-p", plugin)
    plugin.write_text("")


def killed_undo(project, code):
    """Undo the last run in a process that `code` is to kill. An undo is given no plugins."""
    program = f"{KILLER}\n{code}\nlooppool.undo()"
    assert subprocess.run([sys.executable, "-c", program], env=project.env).returncode == -9


def at_record(kind):
    return f"on_record = lambda kind: kind == {kind!r} and die()"
