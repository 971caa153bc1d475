"""The results of test runs, remembered across the plays of a run and across resumes."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec

from looppool.errors import storing
from looppool.store.codec import encode
from looppool.system.files import replace_file
from looppool.types.proof import TestRun

T = TypeVar("T")


class ResultCache:
    """The results that a run has worked out. They are shared by its plays, and outlast a resume."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._locks: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)

    def get(self, key: object, work_out: Callable[[], TestRun]) -> TestRun:
        """A play that needs a result that another is working out waits for it."""
        with self._locks[self._file(key)]:
            if (known := self.load(key, TestRun)) is None:
                self.save(key, known := work_out())
            return known

    def load(self, key: object, kind: type[T]) -> T | None:
        file = self._file(key)
        return msgspec.json.decode(file.read_bytes(), type=kind) if file.exists() else None

    def save(self, key: object, value: object) -> None:
        with storing(file := self._file(key)):
            replace_file(file, encode(value))

    def forget(self, key: object) -> None:
        self._file(key).unlink(missing_ok=True)

    def _file(self, key: object) -> Path:
        return self._folder / f"{hashlib.sha256(encode(key)).hexdigest()}.json"
