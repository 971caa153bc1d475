"""The git command, and commits as a way to carry files."""

import io
import os
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import looppool

_TIMEOUT_SECONDS = 1800
_NAME = "looppool"
_EMAIL = "looppool@localhost"
_DRAFT = "refs/looppool/draft"
"""`git fast-import` commits only to a ref. This one is reset before it is ever written."""

Files = Mapping[str, bytes]


class GitError(looppool.LooppoolError):
    pass


@dataclass(frozen=True)
class Git:
    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)

    def __call__(self, *args: str) -> str:
        return os.fsdecode(self._run(*args)).removesuffix("\n")

    def ask(self, *args: str) -> str | None:
        """Run a command that may well fail. Return its output, or None if it does."""
        try:
            return self(*args)
        except GitError:
            return None

    def tip(self, remote: str, ref: str) -> str | None:
        """Fetch a ref from a remote and return its commit, or None if the remote lacks it."""
        listed = (line.split("\t") for line in self("ls-remote", "--", remote, ref).splitlines())
        if not any(name == ref for _, name in listed):
            return None
        mirror = f"refs/looppool/fetched/{ref}"
        self.fetch(remote, f"+{ref}:{mirror}")
        return self("rev-parse", mirror)

    def fetch(self, remote: str, *refspecs: str) -> None:
        self("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", remote, *refspecs)

    def push(self, remote: str, *refspecs: str) -> None:
        """Push all of the refs or none of them, and never by force."""
        self("push", "--quiet", "--atomic", "--no-verify", "--", remote, *refspecs)

    def forget(self, prefix: str) -> None:
        """Delete the local refs under a prefix."""
        deletions = self._run("for-each-ref", "--format=delete %(refname)", prefix)
        self._run("update-ref", "--stdin", stdin=deletions)

    def add_regardless(self, paths: list[str]) -> None:
        """Add those of the paths that are files, whatever git is told to ignore."""
        listed = bytearray()
        for path in paths:
            file = Path(os.path.normpath(self.cwd.resolve() / path))
            is_behind_a_link = file.parent != file.parent.resolve()  # git would refuse it
            if (file.is_file() or file.is_symlink()) and not is_behind_a_link:
                listed += os.fsencode(file) + b"\0"
        self._run("update-index", "--add", "--replace", "-z", "--stdin", stdin=bytes(listed))

    def contains(self, commit: str, ancestor: str) -> bool:
        """True if `ancestor` is `commit`, or is in its history."""
        return self.ask("merge-base", "--is-ancestor", ancestor, commit) is not None

    def commit_tree(self, tree: str, message: str, parents: list[str]) -> str:
        identity = ("-c", f"user.name={_NAME}", "-c", f"user.email={_EMAIL}")
        flags = (word for parent in parents for word in ("-p", parent))
        return self(*identity, "commit-tree", tree, "-m", message, *flags)

    def commit_files(self, files: Files, message: str, parent: str | None = None) -> str:
        """Commit exactly these bytes, under no ref. No filter or ignore rule applies to them."""
        committer = f"committer {_NAME} <{_EMAIL}> {int(time.time())} +0000"
        stream = [f"commit {_DRAFT}\nmark :1\n{committer}\n".encode(), _data(message.encode())]
        if parent:
            stream.append(f"from {parent}\ndeleteall\n".encode())
        for name, content in files.items():
            quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(name))
            stream += [f'M 100644 inline "{quoted}"\n'.encode(), _data(content)]
        stream.append(f"\nget-mark :1\nreset {_DRAFT}\n\n".encode())
        return self._run("fast-import", "--quiet", stdin=b"".join(stream)).decode().strip()

    def files(self, commit: str) -> Files:
        """Read every file of a commit."""
        listing = self("ls-tree", "-rz", "--full-tree", commit)
        entries = [entry.split("\t", 1) for entry in listing.split("\0") if entry]
        wanted = "".join(f"{about.split()[2]}\n" for about, _ in entries)
        blobs = io.BytesIO(self._run("cat-file", "--batch", stdin=wanted.encode()))
        files = {}
        for _, name in entries:
            _id, _kind, size = blobs.readline().split()
            files[name] = blobs.read(int(size))
            blobs.readline()  # a newline follows each blob
        return files

    def _run(self, *args: str, stdin: bytes = b"") -> bytes:
        try:
            done = subprocess.run(
                ["git", "-c", "gc.auto=0", "-c", "maintenance.auto=false", *args],
                cwd=self.cwd,
                env={**os.environ, "GIT_TERMINAL_PROMPT": "0", **self.env},
                input=stdin,
                capture_output=True,
                timeout=_TIMEOUT_SECONDS,
                start_new_session=True,  # Ctrl-C must not cut a push short
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GitError(f"git could not be run in {self.cwd}: {error}") from None
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()
            raise GitError(f"`git {args[0]}` failed: {said}")
        return done.stdout


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)
