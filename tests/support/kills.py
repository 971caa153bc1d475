"""Killing a runner at a chosen step, from a plugin inside it."""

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


def at_record(kind):
    return f"on_record = lambda kind: kind == {kind!r} and die()"
