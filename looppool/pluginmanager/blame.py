"""Telling the user's mistake from a plugin's, and both from a bug in looppool."""

import os
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from looppool import __version__
from looppool.errors import LooppoolError, UsageError
from looppool.pluginmanager.discovery import module_of
from looppool.system import open_files
from looppool.system.files import append_file
from looppool.types.masker import Masker

if TYPE_CHECKING:
    from looppool.pluginmanager.manager import Plugins


def explain(error: Exception, plugins: "Plugins | None", log: Path, masker: Masker) -> str:
    """Return one line for the user. An unexpected exception leaves its traceback in `log`."""
    if open_files.is_shortage(error):  # whoever met it need not be the one who caused it
        return open_files.shortage()
    raised: BaseException = error
    if isinstance(error, LooppoolError):  # it may wrap what a plugin's template function raised
        raised = error.__cause__ or error
    culprit = _culprit(raised, plugins) if plugins else None
    if isinstance(error, LooppoolError) and (raised is error or not culprit):
        return masker.text(str(error))
    where = log_traceback(error, log, masker)
    who = f"plugin {culprit} raised" if culprit else "a bug in looppool:"
    return masker.text(f"{who} {type(raised).__name__}: {raised} ({where})")


@contextmanager
def blaming(plugins: "Plugins") -> Iterator[None]:
    """Turn a plugin's exception into a `UsageError`. Use it only before anything is spawned."""
    try:
        yield
    except Exception as error:
        if isinstance(error, LooppoolError) or not _culprit(error, plugins):
            raise
        raise UsageError(explain(error, plugins, scratch_log(), _masker(plugins))) from error


def _masker(plugins: "Plugins") -> Masker:
    try:
        return plugins.masker()
    except Exception:  # this may be the very hook that is being blamed
        return Masker()


def _culprit(error: BaseException, plugins: "Plugins") -> str | None:
    """Name the plugin that an exception came out of, and its hook, unless it is built in.

    The innermost hook is blamed, since those around it are only wrappers. Where that is
    looppool's own, it may still have called a plugin's agent or template function.
    """
    packages = {name: _package(plugin) for name, plugin in plugins.loaded.items()}
    outside = {name: package for name, package in packages.items() if package != "looppool"}
    by_package = {package: name for name, package in outside.items()}
    by_code = {getattr(each.function, "__code__", None): each for each in plugins.stand_ins}
    blamed = None
    for frame, _ in traceback.walk_tb(error.__traceback__):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if stand_in := by_code.get(frame.f_code):
            name, hook = stand_in.plugin, stand_in.hook
            blamed = f"{name!r} in {hook}" if name in outside else None
        elif package in by_package and not blamed:
            blamed = repr(by_package[package])
    return blamed


def _package(plugin: object) -> str:
    return getattr(module_of(plugin), "__name__", "").partition(".")[0]


def log_traceback(error: BaseException, log: Path, masker: Masker) -> str:
    """Append to the log, and give the words that tell the user where to look."""
    heading = f"looppool {__version__}, Python {sys.version.split()[0]} on {sys.platform}\n"
    report = heading + "".join(traceback.format_exception(error)) + "\n"
    try:
        append_file(log, masker.text(report).encode(errors="replace"))
    except OSError:
        return "the traceback could not be logged"
    return f"the traceback is in {log}"


def scratch_log() -> Path:
    """Name a log for errors that belong to no run. It is not made until it is written."""
    return Path(tempfile.gettempdir(), f"looppool-{os.urandom(6).hex()}.log")
