"""Makes every Python that is started in a working copy import the copy's code.

An editable install names the user's checkout, so tests in a copy would judge the wrong files.
looppool puts this folder on `PYTHONPATH`, and Python imports this module once it has set up its
paths. Only what leads to the project is changed, so a tool that has its own environment is left
alone. This runs in the user's Python, 3.8 or later, so it imports nothing of looppool.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")


def redirect(checkout: str, copy: str) -> None:
    moves = {checkout: copy}
    for site in [entry for entry in sys.path if entry.endswith("-packages")]:
        for info, folder, is_editable in local_installs(site):
            if _is_in(folder, copy):
                # `pip install .` took the files as they were then.
                if not is_editable and _is_pure_python(os.path.join(site, info)):
                    sys.path.insert(sys.path.index(site), _import_root(folder))
            elif own := _counterpart(folder, info.partition("-")[0], checkout, copy):
                moves[folder] = own
                # This also finds a new top-level module, and covers an install that is no link.
                sys.path.insert(sys.path.index(site), _import_root(own))

    def moved(path: str) -> str:
        real = os.path.realpath(path)
        for old, new in moves.items():
            if _is_in(real, old) and not _is_in(real, copy) and not _is_environment(real, old):
                return new + real[len(old) :]
        return path

    given = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    sys.path[:] = [entry if entry in given else moved(entry) for entry in sys.path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):  # setuptools keeps a table of packages there
            for package, path in getattr(module, "MAPPING", {}).items():
                module.MAPPING[package] = moved(path)
            for paths in getattr(module, "NAMESPACES", {}).values():
                paths[:] = map(moved, paths)


def local_installs(site: str) -> list[tuple[str, str, bool]]:
    """For each install from a folder: its `.dist-info`, that folder, and if it is editable."""
    installs = []
    for entry in os.listdir(site) if os.path.isdir(site) else ():
        origin = os.path.join(site, entry, "direct_url.json")
        if entry.endswith(".dist-info") and os.path.isfile(origin):
            import json
            from urllib.parse import unquote

            with open(origin, "rb") as file:
                facts = json.load(file)
            if "dir_info" in facts:
                folder = unquote(facts["url"][len("file://") :])
                folder = os.path.join(folder, facts.get("subdirectory", ""))
                is_editable = bool(facts["dir_info"].get("editable"))
                installs.append((entry, os.path.realpath(folder), is_editable))
    return installs


def _is_pure_python(info: str) -> bool:
    with open(os.path.join(info, "WHEEL"), "rb") as file:
        return b"-none-any" in file.read()


def _counterpart(folder: str, name: str, checkout: str, copy: str) -> str | None:
    """Where the copy has a distribution that came from this checkout, or from another clone."""
    if _is_environment(folder, checkout):
        return None
    if _is_in(folder, checkout):
        return copy + folder[len(checkout) :]
    import re

    tops = (top for top in _folders_up_from(folder) if os.path.exists(os.path.join(top, ".git")))
    own = copy + folder[len(next(tops, folder)) :]
    spelling = "[-_.]".join(map(re.escape, re.split("[-_.]", name)))
    naming = re.compile(rf"""\bname\s*=\s*["']?{spelling}["']?\s*[,)\n#]""".encode(), re.I)
    for manifest in (os.path.join(own, file) for file in _MANIFESTS):
        if os.path.isfile(manifest):
            with open(manifest, "rb") as file:
                if naming.search(file.read()):
                    return own
    return None


def _import_root(project: str) -> str:
    src = os.path.join(project, "src")
    names = os.listdir(src) if os.path.isdir(src) else []
    has_python = any(
        name.endswith(".py") or os.path.isfile(os.path.join(src, name, "__init__.py"))
        for name in names
    )
    return src if has_python and "__init__.py" not in names else project


def _is_environment(path: str, project: str) -> bool:
    """True inside a virtual environment, or a whole Python, that is kept in the project."""
    return any(
        folder == sys.base_prefix or os.path.isfile(os.path.join(folder, "pyvenv.cfg"))
        for folder in _folders_up_from(path)
        if folder != project and _is_in(folder, project)
    )


def _folders_up_from(path: str) -> list[str]:
    parent = os.path.dirname(path)
    return [path, *(_folders_up_from(parent) if parent != path else [])]


def _is_in(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def _run_the_next_sitecustomize() -> None:
    """Python imports only the first module of this name, and the user may have one."""
    here = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    if (spec := PathFinder.find_spec(__name__)) and spec.loader:
        sys.modules[__name__] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


if __name__ == "sitecustomize":
    if "LOOPPOOL_COPY" in os.environ:
        redirect(*os.environ["LOOPPOOL_COPY"].split("\n"))
    _run_the_next_sitecustomize()
