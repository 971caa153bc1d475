"""What a spawn may run, and what its commands can reach."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

Reach = Literal["writable", "readable", "hidden"]


class Sandbox(Struct, frozen=True, kw_only=True):
    """What confined commands can reach. The paths are absolute.

    Each path stands for all that is under it, and the longest one that holds a file decides. A
    file that none of them holds can be read, and cannot be written.
    """

    writable: tuple[Path, ...] = ()
    """These can be read and written."""
    readable: tuple[Path, ...] = ()
    """These can only be read: tools in a hidden folder, or protected files in a writable one."""
    hidden: tuple[Path, ...] = ()
    """These can be neither read nor written."""
    secrets: tuple[str, ...] = ()
    """The names of the variables that commands must not get."""
    network: bool = False
    """True if commands may use the network."""

    @property
    def paths(self) -> dict[Path, Reach]:
        """Every path, the outer ones first. If one is listed twice, the stricter reach holds."""
        paths: dict[Path, Reach] = dict.fromkeys(self.writable, "writable")
        paths |= dict.fromkeys(self.readable, "readable")
        paths |= dict.fromkeys(self.hidden, "hidden")
        return {path: paths[path] for path in sorted(paths)}

    def reach(self, path: Path) -> Reach:
        """What a command can do with a path."""
        for holder in (path, *path.parents):
            if holder in self.hidden:
                return "hidden"
            if holder in self.readable:
                return "readable"
            if holder in self.writable:
                return "writable"
        return "readable"


class Access(Struct, frozen=True, kw_only=True):
    """What a spawn may do, beyond the `permissions` and `allow` of its role."""

    commands: tuple[str, ...] = ()
    """The role's `commands`, rendered. None of them is empty."""
    sandbox: Sandbox | None = None
    """What its commands can reach, or None if the spawn is not confined."""
    settings: Literal["all", "user"] = "all"
    """With `user`, the agent must leave out the project's settings and hooks."""
    denies_edits: bool = False
    """True if the playbook writes `permissions: read` out. The user's settings cannot widen it."""
