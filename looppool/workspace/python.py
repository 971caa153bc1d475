"""Python in a working copy: it imports the copy's code, and installs nothing into the user's.

`python_site/sitecustomize.py` sees to the imports. Installs go to a layer: a small virtual
environment that sees the packages of the user's, and takes whatever pip or uv add or change.
"""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

HOOK_FOLDER = Path(__file__).with_name("python_site")
_PYTHON_HEADER = re.compile(rb"#!/bin/sh\n'''exec' .*\n' '''\n|#!.*(python|pypy).*\n")
_OWN_HEADER = b"""#!/bin/sh\n'''exec' "${0%/*}/python" "$0" "$@"\n' '''\n"""
"""Both sh and Python can read this, and unlike `#!` it allows any path."""
_HEADER_BYTES = 4096


def is_virtual_environment(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg") and os.path.exists(folder / "bin/python")


def active_environment(env: Mapping[str, str]) -> Path | None:
    """The virtual environment that `python3` on the path belongs to, if there is one."""
    python = shutil.which("python3", path=env.get("PATH"))
    folder = Path(python).parent.parent.resolve() if python else None
    return folder if folder and is_virtual_environment(folder) else None


def make_layer(base: Path, layer: Path, place: Path) -> None:
    """Make a virtual environment with the packages and commands of `base`, which is only read.

    It is made at `layer`, and will be moved to `place`.
    """
    (layer / "bin").mkdir(parents=True)
    (layer / ".gitignore").write_text("*\n")
    shutil.copyfile(base / "pyvenv.cfg", layer / "pyvenv.cfg")
    if (base / "lib64").is_symlink():
        (layer / "lib64").symlink_to("lib")
    for site in base.glob("lib/*/site-packages"):
        own = layer / site.relative_to(base)
        own.mkdir(parents=True)
        (own / "looppool-base.pth").write_text(f"import site; site.addsitedir({str(site)!a})\n")
    python = (base / "bin/python").resolve()
    for command in (base / "bin").iterdir():
        own = layer / "bin" / command.name
        if re.fullmatch(r"(python|pypy)[\d.]*t?", command.name):
            own.symlink_to(python)
        elif command.is_file():
            own.write_bytes(_for_layer(command, place))
            shutil.copymode(command, own)


def _for_layer(command: Path, place: Path) -> bytes:
    """A command is never linked, since an installer might write through the link."""
    with command.open("rb") as file:
        start = file.read(_HEADER_BYTES)
        if header := _PYTHON_HEADER.match(start):
            return _OWN_HEADER + start[header.end() :] + file.read()
        if command.name.lower().startswith("activate"):
            return (start + file.read()).replace(bytes(command.parent.parent), bytes(place))
    return os.fsencode(f'#!/bin/sh\nexec {shlex.quote(str(command))} "$@"\n')
