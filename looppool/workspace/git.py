"""The git command, and where git keeps things for a folder."""

import io
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

from looppool.errors import WorkspaceError
from looppool.types.outcomes import ChangeSize

SUBMODULE_MODE = "160000"
_TIMEOUT_SECONDS = 600
_BLOBS_AT_ONCE = 100
_LOCK_SECONDS = 10
_SETTINGS = (
    "core.fsmonitor=false",  # it names a program, and a confined agent can make a repository
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    "rerere.enabled=false",
)
_AIMING_VARIABLES = frozenset(
    {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_NAMESPACE"}
    | {"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"}
)
_NOT_IN_A_BRANCH = re.compile(r"(?:[\x00-\x20\x7f~^:?*\[\\]|@\{|\.\.)+")


def branch_named(text: str) -> str:
    """A branch's name, with a dash for what git forbids in one."""
    return _NOT_IN_A_BRANCH.sub("-", text.strip())


def inherited_environment() -> dict[str, str]:
    """This process's, without the variables by which a git hook aims git at its own checkout."""
    return {name: value for name, value in os.environ.items() if name not in _AIMING_VARIABLES}


class GitFailed(WorkspaceError):
    def __init__(self, message: str, exit_code: int) -> None:
        super().__init__(message)
        self.exit_code = exit_code


@dataclass(frozen=True)
class Git:
    """Git in one folder.

    It runs in a session of its own and outside the keepers, so that it finishes its step even
    if the runner is killed. It holds `held_fds` open meanwhile, as a keeper does.
    """

    cwd: Path
    held_fds: Sequence[int] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    runs_hooks: bool = False

    def __call__(self, *args: str, stdin: bytes | BinaryIO = b"") -> str:
        """Its output, without the final newline. Raises `WorkspaceError` if it fails."""
        return os.fsdecode(self.raw(*args, stdin=stdin)).removesuffix("\n")

    def at(self, folder: Path) -> "Git":
        return replace(self, cwd=folder)

    def ask(self, *args: str) -> str | None:
        """Its output, or None if git answers no, which is exit code 1. Other failures raise."""
        try:
            return self(*args)
        except GitFailed as error:
            if error.exit_code != 1:
                raise
            return None

    def commit_of(self, name: str) -> str | None:
        """The commit that a name such as `HEAD` stands for, if there is one."""
        return self.ask("rev-parse", "--verify", "--quiet", name)

    def has_commit(self, id: str) -> bool:
        return self.commit_of(f"{id}^{{commit}}") is not None

    def branch(self) -> str:
        """The name of the branch that is checked out. It is empty if `HEAD` is detached."""
        return (self.ask("symbolic-ref", "--quiet", "HEAD") or "").removeprefix("refs/heads/")

    def blob_sizes(self, ids: Collection[str]) -> dict[str, int]:
        """The size of each of these blobs that git has."""
        sizes = zip(ids, self.sizes_in_order(ids), strict=True)
        return {id: size for id, size in sizes if size is not None}

    def sizes_in_order(self, ids: Collection[str]) -> list[int | None]:
        """The size of each of these blobs, or None for one that git lacks."""
        asked = "\n".join([*ids, ""]).encode()
        said = self.raw("cat-file", "--buffer", "--batch-check=%(objectsize)", stdin=asked)
        return [int(size) if size.isdigit() else None for size in said.splitlines()]

    def blobs(self, ids: Collection[str]) -> dict[str, bytes]:
        """The content of each of these blobs that git has."""
        asked = "".join(f"{id}\n" for id in ids).encode()
        said, found = io.BytesIO(self.raw("cat-file", "--batch", stdin=asked) if ids else b""), {}
        for id in ids:
            if (size := said.readline().split()[-1]).isdigit():
                found[id] = said.read(int(size) + 1)[:-1]
        return found

    def each_blob(self, ids: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        """Like `blobs`, but only a few of them are in memory at a time."""
        for at in range(0, len(ids), _BLOBS_AT_ONCE):
            yield from self.blobs(ids[at : at + _BLOBS_AT_ONCE]).items()

    def raw(self, *args: str, stdin: bytes | BinaryIO = b"") -> bytes:
        """An editor takes git's locks now and then, so a command waits a while for one."""
        deadline = time.monotonic() + _LOCK_SECONDS
        while (done := self._run(args, stdin)).returncode:
            said = (done.stderr or done.stdout).decode(errors="replace").strip()
            is_locked = "index.lock" in said and "File exists" in said
            if not (is_locked and isinstance(stdin, bytes) and time.monotonic() < deadline):
                name = args[2] if args[0] in ("-c", "-C") else args[0]
                raise GitFailed(f"`git {name}` failed in {self.cwd}: {said}", done.returncode)
            time.sleep(0.1)
        return done.stdout

    def _run(
        self, args: Sequence[str], stdin: bytes | BinaryIO
    ) -> subprocess.CompletedProcess[bytes]:
        quiet = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LANGUAGE": "en"}
        settings = _SETTINGS if self.runs_hooks else (*_SETTINGS, f"core.hooksPath={os.devnull}")
        try:
            with ExitStack() as stack:
                # Git gives its stderr to hooks. A job that one leaves running would hold a pipe.
                # A merge tells of conflicts midway, and would die there of a dead runner's pipe.
                needs_log = self.runs_hooks or args[0] == "merge"
                log = stack.enter_context(tempfile.TemporaryFile()) if needs_log else None
                done = subprocess.run(
                    ["git", *(word for setting in settings for word in ("-c", setting)), *args],
                    cwd=self.cwd,
                    env=inherited_environment()
                    | quiet
                    | {"GIT_LITERAL_PATHSPECS": "0", **self.env},
                    input=stdin if isinstance(stdin, bytes) else None,
                    stdin=None if isinstance(stdin, bytes) else stdin,
                    stdout=log or subprocess.PIPE,
                    stderr=log or subprocess.PIPE,
                    timeout=_TIMEOUT_SECONDS,
                    start_new_session=True,
                    pass_fds=self.held_fds,
                    restore_signals=False,  # git heeds SIGPIPE anyway, but a wrapper need not
                )
                if log:
                    log.seek(0)
                    done.stdout = log.read()
                return done
        except (OSError, subprocess.TimeoutExpired) as error:
            raise WorkspaceError(f"git could not be run in {self.cwd}: {error}") from None

    def on_paths(self, paths: Collection[str], *args: str) -> None:
        """Run a command such as `reset` on exactly these paths, if there are any."""
        if paths:
            listed = b"".join(b":(literal)%b\0" % os.fsencode(path) for path in paths)
            self(*args, "--pathspec-from-file=-", "--pathspec-file-nul", stdin=listed)

    def commit(self, message: str, *more: str) -> None:
        options = ("--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-", *more)
        self("commit", *options, stdin=message.encode(errors="replace"))

    def has_staged_changes(self) -> bool:
        return self.ask("diff-index", "--cached", "--quiet", "HEAD") is None

    def changed(self, old: str, new: str) -> list[str]:
        """The paths that differ between two commits, from the top of the repository."""
        return self.paths("diff-tree", "-r", "-z", "--name-only", old, new)

    def uncommitted(self, *pathspecs: str) -> list[str]:
        """The paths that differ from the last commit or are new, from the top of the repository."""
        look = ("-z", "--porcelain", "--no-renames", "--untracked-files=all")
        return [entry[3:] for entry in self.paths("status", *look, "--", *pathspecs)]

    def size(self, old: str, new: str) -> ChangeSize:
        """The size of a change. A binary file counts as a file, with no lines."""
        rows = self("diff-tree", "-r", "-M", "--numstat", old, new).split("\n")
        counts = [[int(n.replace("-", "0")) for n in row.split("\t")[:2]] for row in rows if row]
        return ChangeSize(len(counts), *map(sum, zip(*counts, strict=True)))

    def holds(self, commit: str, ancestor: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", ancestor, commit) is not None

    def paths(self, *args: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return list(filter(None, self(*args).split("\0")))


class Checkout(NamedTuple):
    """What git says of the checkout that a folder is in."""

    top: Path
    prefix: str
    """The way from `top` to the folder. It is empty, or ends in a slash."""
    algorithm: str
    """The hash by which the repository names its objects."""
    index_file: Path
    objects: Path
    exclude_files: tuple[Path, Path]
    converts_line_ends: bool

    @classmethod
    def of(cls, folder: Path) -> "Checkout":
        git = Git(folder)
        facts = ("--show-toplevel", "--show-prefix", "--show-object-format")
        paths = (
            word for name in ("index", "objects", "info/exclude") for word in ("--git-path", name)
        )
        top, prefix, algorithm, *found = git("rev-parse", *facts, *paths).rsplit("\n", 5)
        index, objects, excludes = (Path(os.path.realpath(folder / path)) for path in found)
        listed = git.ask("config", "-z", "--get-regexp", r"^core\.(excludesfile|autocrlf)$") or ""
        entries = (entry.partition("\n") for entry in listed.split("\0"))
        config = {key: value for key, _, value in entries}
        settings = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
        own = os.path.expanduser(config.get("core.excludesfile") or f"{settings}/git/ignore")
        converts = config.get("core.autocrlf", "false").lower() != "false"
        return cls(
            Path(top), prefix, algorithm, index, objects, (Path(top, own), excludes), converts
        )


def find_git_folder(folder: Path) -> tuple[Path, Path] | None:
    """The top of the checkout that holds a folder, and git's own folder for that checkout.

    Every command needs this, so it is found without starting git.
    """
    for top in (folder, *folder.parents):
        own = top / ".git"
        if os.path.isfile(own):  # in a worktree or a submodule, it names the real folder
            own = top / os.fsdecode(own.read_bytes()).removeprefix("gitdir:").strip()
        if os.path.isfile(own / "HEAD"):
            return top, own.resolve()
    return None


def in_repository(folder: Path) -> bool:
    return find_git_folder(folder) is not None
