"""A run's folder, locked by the one runner that may write to it."""

import os
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from looppool.errors import UsageError, storing
from looppool.store import codec
from looppool.store.layout import Layout, link_runs, links_folder, runs_folder
from looppool.system.files import make_private_folder, replace_file
from looppool.system.lock import Lock, is_held
from looppool.types.runs import Manifest

_LEFTOVER_SECONDS = 30.0
"""How long to wait for the programs of a runner that was killed, before going on regardless."""


def new_run_id() -> str:
    """Ids sort by age: UTC to the millisecond, then two random characters."""
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    moment = time.strftime("%Y%m%d-%H%M%S", time.gmtime(seconds))
    return f"{moment}-{nanoseconds // 10**6:03}{os.urandom(1).hex()}"


class RunStore:
    def __init__(self, project: Path, run_id: str) -> None:
        with storing(runs_folder(project)), ExitStack() as locks:
            _move_out_of_reach(project)
            self.layout = layout = Layout(project, run_id)
            make_private_folder(layout.inbox)
            lock = locks.enter_context(closing(Lock(layout.lock)))
            if not lock.acquire(patience_seconds=0.2):  # a reader may be looking at it
                raise UsageError(
                    f"run {run_id} is being played by another runner "
                    "(`looppool watch` follows it, and `looppool stop` pauses it)"
                )
            work_lock = locks.enter_context(closing(Lock(layout.work_lock)))
            work_lock.acquire(_LEFTOVER_SECONDS)
            self.held_fds = (work_lock.fd,)
            """Keepers and git hold these open, so that the next runner waits until they end."""
            link_runs(project)
            self._locks = locks.pop_all()

    def close(self) -> None:
        self._locks.close()

    def save(self, manifest: Manifest) -> None:
        with storing(self.layout.manifest):
            replace_file(self.layout.manifest, codec.encode(manifest))


def _move_out_of_reach(project: Path) -> None:
    """Move the runs that `git clean` would delete into git's own folder, unless they are live."""
    links, runs = links_folder(project), runs_folder(project)
    if links == runs:
        return
    for manifest in list(links.glob("*/run.json")):
        folder = manifest.parent
        if not (folder.is_symlink() or is_held(folder / "lock") or (runs / folder.name).exists()):
            make_private_folder(runs)
            with suppress(FileNotFoundError):  # another runner has just moved it
                if folder.stat().st_dev == runs.stat().st_dev:  # only a rename is all or nothing
                    folder.rename(runs / folder.name)
