"""Telling the user's mistake from a plugin's, and both from a bug in looppool."""

import os
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from looppool import __version__
from looppool.errors import LooppoolError, UsageError
from looppool.model.masking import Masker
from looppool.plugins import Plugins
from looppool.system.files import open_private, write_all


def explain(error: Exception, plugins: Plugins | None, log: Path, masker: Masker) -> str:
    """One line for the user. An exception that nobody expected leaves its traceback in `log`."""
    culprit = plugins and (plugins.culprit(error) or plugins.culprit(error.__cause__ or error))
    if isinstance(error, LooppoolError) and not (culprit and error.__cause__):
        return masker.text(str(error))
    heading = f"looppool {__version__}, Python {sys.version.split()[0]} on {sys.platform}\n"
    report = heading + "".join(traceback.format_exception(error)) + "\n"
    try:
        fd = open_private(log, os.O_WRONLY | os.O_APPEND)
        try:
            write_all(fd, masker.text(report).encode(errors="replace"))
        finally:
            os.close(fd)
        where = f"the traceback is in {log}"
    except OSError:
        where = "the traceback could not be logged"
    who = f"plugin {culprit} raised" if culprit else "a bug in looppool:"
    return masker.text(f"{who} {type(error).__name__}: {error} ({where})")


def scratch_log() -> Path:
    """For when there is no run's folder."""
    return Path(tempfile.mkdtemp(prefix="looppool-"), "errors.log")


@contextmanager
def blaming(plugins: Plugins) -> Iterator[None]:
    """Before anything is spawned, a plugin that raises is a mistake like any other."""
    try:
        yield
    except Exception as error:
        if isinstance(error, LooppoolError) or not plugins.culprit(error):
            raise
        raise UsageError(explain(error, plugins, scratch_log(), Masker())) from error
