"""Running looppool as an ordinary user, when the suite itself runs as root."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.project import LOOPPOOL, ROOT, Finished

_NOBODY = "65534"


def cli_as_ordinary_user(project, *args, owning):
    """The user is given the folders in `owning`. No other folder's permissions are changed."""
    argv = [*LOOPPOOL, *map(str, args)]
    if os.geteuid() == 0:
        subprocess.run(["chown", "-hR", f"{_NOBODY}:{_NOBODY}", *owning], check=True)
        view = ["bwrap", "--dev-bind", "/", "/", *_reaching([sys.base_prefix, ROOT, *owning])]
        user = ["setpriv", "--reuid", _NOBODY, "--regid", _NOBODY, "--clear-groups"]
        argv = [*view, "--cap-add", "ALL", *user, "--inh-caps=-all", *argv]
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    done = subprocess.run(argv, cwd=project.path, env=project.unmeasured_env, **options)
    return Finished(done.returncode, done.stdout, done.stderr)


def _reaching(paths):
    """A folder that is closed to others is replaced by one that holds only these paths."""
    paths = sorted(Path(path).resolve() for path in paths)
    closed = {up for path in paths for up in path.parents if not up.stat().st_mode & 0o001}
    for folder in sorted(closed):
        yield from ("--tmpfs", str(folder))
    for path in paths:
        yield from ("--dir", str(path), "--bind", str(path), str(path))
