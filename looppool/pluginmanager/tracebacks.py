"""Tracebacks go to a log that is fit for a bug report, and never to the terminal."""

import os
import sys
import tempfile
import traceback
from pathlib import Path

from looppool import __version__
from looppool.system.files import open_private, write_all
from looppool.types.masker import Masker


def log_traceback(error: BaseException, log: Path, masker: Masker) -> str:
    """Append to the log, and give the words that tell the user where to look."""
    heading = f"looppool {__version__}, Python {sys.version.split()[0]} on {sys.platform}\n"
    report = heading + "".join(traceback.format_exception(error)) + "\n"
    try:
        fd = open_private(log, os.O_WRONLY | os.O_APPEND)
        try:
            write_all(fd, masker.text(report).encode(errors="replace"))
        finally:
            os.close(fd)
    except OSError:
        return "the traceback could not be logged"
    return f"the traceback is in {log}"


def scratch_log() -> Path:
    """For when there is no run's folder. Nothing is made until it is written."""
    return Path(tempfile.gettempdir(), f"looppool-{os.urandom(6).hex()}.log")
