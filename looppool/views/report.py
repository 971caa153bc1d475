"""A report's file. One that cannot be written is refused before a run, and not after it."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from looppool.errors import UsageError, suggest
from looppool.store.stored_run import StoredRun
from looppool.system.terminal import printable
from looppool.types.outcomes import RunResult

_TITLES = {"junitxml": "JUnit XML", "html": "HTML report"}


class Report:
    """An `html` or `junitxml` report. Raises `UsageError` if its file cannot be written."""

    def __init__(self, kind: str, file: str | Path, *, cwd: str | Path = ".") -> None:
        if kind not in _TITLES:
            raise UsageError(f"there is no {kind!r} report ({suggest(kind, _TITLES)})")
        self._kind = kind
        path = Path(cwd, os.path.expanduser(file)).absolute()
        self.path: Path = path
        """The absolute path of the report's file."""
        # Only trying can tell, since permission bits say nothing of root or of a read-only mount.
        with self._explaining():
            if path.is_file() or path.is_dir():
                path.open("ab").close()
            elif not path.exists():
                nearest = next(folder for folder in path.parents if folder.exists())
                tempfile.TemporaryFile(dir=nearest).close()

    def __str__(self) -> str:
        return printable(f"{_TITLES[self._kind]}: {self.path}")

    def write(self, run: StoredRun, result: RunResult, mask: Callable[[str], str]) -> None:
        """Write the report, with every text passed through `mask`."""
        if self._kind == "html":
            from looppool.views.html import render
        else:
            from looppool.views.junit import render

        text = render(run, result, mask)
        with self._explaining():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.write_text(text, encoding="utf-8")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            way_out = f"choose another file for the {_TITLES[self._kind]}"
            message = f"{self.path} cannot be written: {error.strerror} ({way_out})"
            raise UsageError(message) from None
