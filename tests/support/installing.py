"""Clean environments to install into, made in milliseconds and with no network."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from tests.support.project import ROOT

_SUITES_PLUGINS = ("pytest_timeout", "pytest_xdist", "xdist")
_SELDOM_COLLECT = "import atexit, gc; gc.set_threshold(200_000); atexit.register(gc.freeze)\n"
"""A short run of pytest or pip spends a fifth of its time on looking for garbage."""


class Environment:
    """A virtual environment that borrows this one's third-party packages, and nothing of ours.

    With `core`, it also has looppool, as it stands in the checkout. It lacks the pytest plugins
    that only this suite needs, since every pytest would take the time to load them.
    """

    def __init__(self, path: Path, *, core: bool = False):
        venv.create(path, symlinks=True)
        self.bin = path / "bin"
        self.python = self.bin / "python"
        self.site = Path(sysconfig.get_path("purelib", "venv", {"base": str(path)}))
        borrowed = path / "borrowed"
        borrowed.mkdir()
        for entry in Path(sysconfig.get_path("purelib")).iterdir():
            if entry.name.startswith(_SUITES_PLUGINS):
                continue
            is_ours = "looppool" in entry.name.lower()
            if not is_ours or (core and entry.name.startswith("looppool_runner-")):
                (borrowed / entry.name).symlink_to(entry)
        if core:
            (borrowed / "looppool").symlink_to(ROOT / "looppool")
        (self.site / "borrowed.pth").write_text(f"{borrowed}\n")
        (self.site / "seldom-collect.pth").write_text(_SELDOM_COLLECT)

    def add_pytest_command(self):
        """Unlike `python -m pytest`, the command does not look in the current folder."""
        script = f"#!{self.python}\nimport sys, pytest\nsys.exit(pytest.main())\n"
        (self.bin / "pytest").write_text(script)
        (self.bin / "pytest").chmod(0o755)

    def pip(self, *args):
        quiet = ["--isolated", "--quiet", "--disable-pip-version-check", "--no-cache-dir"]
        env = {"PATH": f"/usr/local/bin{os.pathsep}{os.defpath}", "HOME": str(self.bin.parent)}
        done = subprocess.run(
            [self.python, "-m", "pip", *quiet, *map(str, args)],
            cwd=self.bin.parent,
            env=env,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr

    def install(self, *targets):
        """Folders, wheels or git URLs. Their commands are then in `bin`."""
        offline = ["--no-index", "--no-deps", "--no-build-isolation"]
        self.pip("install", *offline, "--no-compile", "--no-warn-script-location", *targets)


def copy_of_checkout(destination: Path) -> Path:
    """The files that git would keep, as they stand now."""
    listing = ["git", "-c", "safe.directory=*", "ls-files", "-zco", "--exclude-standard"]
    names = subprocess.run(listing, cwd=ROOT, capture_output=True, check=True).stdout
    for name in filter(None, names.decode(sys.getfilesystemencoding()).split("\0")):
        if (ROOT / name).is_file():
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, destination / name)
    return destination
