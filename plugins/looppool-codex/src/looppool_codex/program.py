"""Where the codex program is, and where it keeps its own files."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

INSTALL = "npm install -g @openai/codex"

_last_found: dict[str | None, str] = {}
"""Where codex was last found, for each value of `$LOOPPOOL_CODEX`."""


def find_codex(env: Mapping[str, str]) -> str:
    chosen = env.get("LOOPPOOL_CODEX")
    if found := shutil.which(chosen or "codex", path=env.get("PATH")):
        _last_found[chosen] = os.path.abspath(found)
        return _last_found[chosen]
    if chosen:
        raise FileNotFoundError(
            f"$LOOPPOOL_CODEX is {chosen}, where there is no program "
            "(point it at codex, or unset it)"
        )
    raise FileNotFoundError(
        f"codex was not found at $LOOPPOOL_CODEX or on PATH (install it with `{INSTALL}`)"
    )


def vanished(env: Mapping[str, str]) -> str | None:
    """Return the path of a codex that was found earlier and is now missing, as in an update."""
    with suppress(FileNotFoundError):
        find_codex(env)
    path = _last_found.get(env.get("LOOPPOOL_CODEX"))
    return path if path and not shutil.which(path) else None


def codex_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or _home(env) / ".codex")


def own_files(env: Mapping[str, str]) -> Iterator[Path]:
    """What codex reads from inside its sandbox: it starts itself again there, for each command."""
    program = Path(find_codex(env)).resolve()
    yield program
    yield from (folder for folder in program.parents if folder.name == "node_modules")
    yield from (f for f in program.parents[:2] if (f / "codex-resources").is_dir())
    yield from (codex_home(env) / name for name in ("tmp", "packages", "skills"))
    yield _home(env) / ".agents/skills"


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())
