"""codex's settings: reading those that it will load, and writing ours for its command line."""

import json
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from looppool import SpawnRequest
from looppool_codex.program import codex_home

Settings = dict[str, Any]

_SYSTEM_FILE = Path("/etc/codex/config.toml")


def as_arguments(settings: Mapping[str, Any]) -> list[str]:
    """Return `--config` flags. codex merges a table with the user's, and replaces other values."""
    return [word for key in settings for word in ("--config", f"{key}={_toml(settings[key])}")]


def distrust(request: SpawnRequest) -> Settings:
    """Under `settings: user`, mark the folders as untrusted, so that no `.codex` is loaded."""
    if request.access.settings != "user":
        return {}
    folders = {*_upwards(request.cwd), *_upwards(request.cwd.resolve())}
    return {"projects": {str(folder): {"trust_level": "untrusted"} for folder in sorted(folders)}}


def loaded(request: SpawnRequest) -> Settings:
    """What codex takes from its files and from the role's `args`, merged in codex's order."""
    args = request.config["args"]
    users = _chosen_files(request.env, args)
    given = [*_overrides(args), distrust(request)]
    projects = table(reduce(_merged, [*users, *given]), "projects")
    trusted = _trusted(request.cwd.resolve(), projects, by_default="--trust" in args)
    local = (_read(folder / ".codex/config.toml") for folder in trusted)
    return reduce(_merged, [*users, *local, *given])


def of_user(env: Mapping[str, str], args: Sequence[str]) -> Settings:
    """What codex takes from the user's files and `args`. A project cannot choose a provider."""
    return reduce(_merged, [*_chosen_files(env, args), *_overrides(args)])


def _chosen_files(env: Mapping[str, str], args: Sequence[str]) -> list[Settings]:
    home = codex_home(env)
    files = [_SYSTEM_FILE]
    if "--ignore-user-config" not in args:
        files.append(home / "config.toml")
    files += (home / f"{name}.config.toml" for name in _values(args, "-p", "--profile"))
    return [_read(file) for file in files]


def _overrides(args: Sequence[str]) -> Iterator[Settings]:
    return map(_override, _values(args, "-c", "--config"))


def users_files(env: Mapping[str, str]) -> Iterator[Settings]:
    """Each file of the user's that a role could load, whichever profile it chooses."""
    return map(_read, [_SYSTEM_FILE, *codex_home(env).glob("*config.toml")])


def table(settings: Any, key: str) -> Settings:
    """A value of the wrong type counts as missing. It is codex that reports it."""
    value = settings.get(key) if isinstance(settings, dict) else None
    return value if isinstance(value, dict) else {}


def _trusted(cwd: Path, projects: Settings, *, by_default: bool) -> Iterator[Path]:
    """The folders from the top of the repository down to `cwd` whose `.codex` is loaded."""
    top = next((folder for folder in _upwards(cwd) if (folder / ".git").exists()), cwd)
    for folder in reversed(_upwards(cwd)):
        if folder.is_relative_to(top):
            level = _trust_level(projects, [folder, top, _main_checkout(top)])
            if level == "trusted" or (by_default and not level):
                yield folder


def _trust_level(projects: Settings, folders: list[Path]) -> object:
    """Return the level of the first of the folders that has one, or None."""
    for folder in folders:
        if level := table(projects, str(folder)).get("trust_level"):
            return level
    return None


def _main_checkout(top: Path) -> Path:
    """A worktree is trusted if the checkout that it was made from is."""
    if not (pointer := top / ".git").is_file():
        return top
    own = (top / pointer.read_text(errors="replace").removeprefix("gitdir:").strip()).resolve()
    return own.parents[2] if own.match(".git/worktrees/*") else top


def _upwards(folder: Path) -> list[Path]:
    return [folder, *folder.parents]


def _values(args: Sequence[str], short: str, long: str) -> Iterable[str]:
    """Yield the values of a flag, written as `-c V`, `-cV`, `-c=V`, `--long V` or `--long=V`."""
    words = iter(args)
    for word in words:
        if word in (short, long):
            yield next(words, "")
        elif word.startswith(f"{long}="):
            yield word.removeprefix(f"{long}=")
        elif word.startswith(short):
            yield word.removeprefix(short).removeprefix("=")


def _override(text: str) -> Settings:
    key, _, written = text.partition("=")
    try:
        value = tomllib.loads(f"value={written}")["value"]
    except ValueError:  # codex takes what is not TOML as a string
        value = written
    for name in reversed(key.strip().split(".")):
        value = {name: value}
    return dict(value)


def _read(file: Path) -> Settings:
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except (OSError, ValueError):  # codex reports a file that is broken
        return {}


def _merged(base: Settings, over: Settings) -> Settings:
    tables = {k: _merged(table(base, k), v) for k, v in over.items() if isinstance(v, dict)}
    return base | over | tables


def _toml(value: Any) -> str:
    """TOML's strings are like JSON's, except that DEL is escaped."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(value[key])}" for key in value) + "}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
