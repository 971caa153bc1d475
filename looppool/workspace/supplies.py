"""What a working copy is given from the user's checkout, beyond the files that git tracks."""

import os
import re
import shutil
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

from looppool.system.files import read_text
from looppool.workspace.git import Git
from looppool.workspace.ignore import CACHES, FrozenRules, IgnoreRules
from looppool.workspace.python import is_virtual_environment

INCLUDE_FILE = ".worktreeinclude"
_ALWAYS = re.compile(
    r"(^|/)(CLAUDE\.local\.md|\.python-version|uv\.lock|package-lock\.json|pnpm-lock\.yaml"
    r"|[^/]+\.egg-info/)$"
)
_ENV_FILE = re.compile(r"(^|/)\.env(\.[^/]+)?$")
_INSTALLS_MODULES = re.compile(
    r"node_modules(?!/)|\b(npm|pnpm|yarn|bun)\b[^;&|\n]{0,1000}\s(ci|i|install)\b"
    r"|\byarn\s*($|[;&|\n])"
)
_MAKES_ENVIRONMENT = re.compile(r"(venv|virtualenv)\b(?!/)")


class Supplies:
    """The checkout is listed once for a run. Paths start at its top, and a folder's ends in `/`."""

    def __init__(self, git: Git, prefix: str) -> None:
        """`git` is at the top of the checkout, and `prefix` leads from there to the project."""
        self._git, self._prefix, self.top = git, prefix, git.cwd
        self._matching = cache(self._match)

    def paths(self, patterns: Sequence[str], setup: str) -> list[str]:
        """All that is to be copied, given `workspace.copy` and the `setup` that will follow."""
        modules = [path for path in self._untracked if Path(path).name == "node_modules"]
        wanted = [*self._usual, *self._included, *self._matching(self._prefix, tuple(patterns))]
        return wanted + ([] if _INSTALLS_MODULES.search(setup) else modules)

    def uses_environments(self, setup: str) -> bool:
        """True if `setup` expects the project's virtual environments, and does not make one."""
        is_used = any(name in setup for name in ("uv pip", *self.environments))
        return is_used and not _MAKES_ENVIRONMENT.search(setup)

    def unmatched(self, patterns: Sequence[str]) -> list[str]:
        """The patterns that name nothing in the checkout."""
        return [
            pattern
            for pattern in patterns
            if not (pattern.startswith("!") or self._matching(self._prefix, (pattern,)))
            and not os.path.lexists(self.top / self._prefix / pattern.lstrip("/"))
        ]

    def is_asked_for(self, patterns: Sequence[str]) -> bool:
        """True if the user has said which files to bring."""
        return bool(patterns or self._included)

    @cached_property
    def env_files(self) -> list[str]:
        """Tests often need these. They hold secrets, so they are copied only when asked for."""
        return [path for path in self._untracked if _ENV_FILE.search(path)]

    @cached_property
    def environments(self) -> list[str]:
        """The virtual environments that are kept in the checkout."""
        return [path for path in self._untracked if is_virtual_environment(self.top / path)]

    @cached_property
    def _untracked(self) -> list[str]:
        return self._git.paths("ls-files", "-z", "--others", "--directory")

    @cached_property
    def _usual(self) -> list[str]:
        ignored = self._git.paths("ls-files", "-zoi", "--exclude-standard", "--directory")
        return [*filter(_ALWAYS.search, self._untracked), *filter(self._is_built_module, ignored)]

    def _is_built_module(self, path: str) -> bool:
        """True for what a build puts into a Python package: `_version.py`, or an extension."""
        file = self.top / path
        # A module that was compiled from Python would hide the copy's source.
        source = file.with_name(file.name.partition(".")[0] + ".py")
        is_module = file.suffix == ".py" or (file.suffix == ".so" and not source.exists())
        return is_module and file.with_name("__init__.py").exists()

    @cached_property
    def _included(self) -> list[str]:
        return [
            path
            for folder in {"", self._prefix}
            if (file := self.top / folder / INCLUDE_FILE).is_file()
            for path in self._matching(folder, tuple(read_text(file).split("\n")))
        ]

    @cached_property
    def _every_file(self) -> list[str]:
        """A copy gets its own `node_modules` and virtual environments by other means."""
        left_out = (*CACHES - {".cache"}, *(f"/{path}" for path in self.environments))
        return self._git.paths("ls-files", "-zo", *(f"--exclude={name}" for name in left_out))

    def _match(self, folder: str, patterns: tuple[str, ...]) -> list[str]:
        text = "\n".join(re.sub(r"^\./", "/", pattern) for pattern in patterns)
        rules = IgnoreRules(FrozenRules({os.fsencode(folder): os.fsencode(text)}))
        return list(filter(rules.hides, self._every_file)) if patterns else []

    def copy(self, path: str, target: Path, root: Path) -> None:
        """Copy a file or a folder for the working copy at `root`.

        Nothing is linked to the checkout, since a write in the copy would then reach it.
        """
        source = self.top / path
        if source.is_symlink() and source.name == "node_modules":
            source = source.resolve()
        self._copy(source, target, root)

    def _copy(self, source: Path, target: Path, root: Path) -> None:
        if source.is_symlink():
            target.symlink_to(self._link_target(source, root))
        elif source.is_dir():
            target.mkdir()
            for name in set(os.listdir(source)) - {".cache"}:
                self._copy(source / name, target / name, root)
        elif source.is_file():
            shutil.copy2(source, target)
            if source.parent.name == ".bin":  # pnpm writes the checkout's path into its scripts
                content = source.read_bytes()
                target.write_bytes(content.replace(bytes(self.top) + b"/", bytes(root) + b"/"))

    def _link_target(self, link: Path, root: Path) -> Path:
        """A link into the checkout leads into the copy, and one out of it leads where it did."""
        written = link.readlink()
        target = Path(os.path.normpath(link.parent / written))
        if not target.is_relative_to(self.top):
            return target if link.is_relative_to(self.top) else written
        return root / target.relative_to(self.top) if written.is_absolute() else written
