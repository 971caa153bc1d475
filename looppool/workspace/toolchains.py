"""What a sandbox hides of the user's files, and which of them ordinary work needs all the same.

The home folder is hidden whole, since no list of logins could be complete. The programs and the
packages that are installed in it are shown again, to be read.
"""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from looppool.workspace.python_site.sitecustomize import local_installs

_TOOLS = (
    *(".gitconfig", ".config/git/config", ".config/git/ignore", ".config/git/attributes"),
    *(".gitignore_global", ".gitignore", ".tool-versions", ".python-version", ".local/lib"),
    *(".pyenv", ".virtualenvs", ".conda/envs", ".local/pipx", ".cache/pypoetry/virtualenvs"),
    *(".nvm", ".volta", ".fnm", ".bun", ".deno", ".cache/node/corepack", ".cache/ms-playwright"),
    *(".cargo", ".rustup", "go/pkg/mod", "sdk", ".asdf", ".rbenv", ".rvm", ".gem"),
    *(".sdkman", ".m2/repository", ".nuget/packages", ".config/mise", ".nix-profile"),
    *(f".local/share/{name}" for name in ("uv/python", "uv/tools", "pipx", "virtualenvs")),
    *(f".local/share/{name}" for name in ("hatch", "pypoetry", "pnpm", "fnm", "mise", "gem")),
)
"""Where installers put toolchains and packages, from the home folder."""
_TOOL_VARIABLES = (
    *("PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT"),
    *("PYENV_ROOT", "NVM_DIR", "CARGO_HOME", "RUSTUP_HOME", "GOROOT", "GOMODCACHE", "JAVA_HOME"),
    *("PLAYWRIGHT_BROWSERS_PATH", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "GIT_CONFIG_GLOBAL"),
)
_LOGINS = (
    *(".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".config/gh", ".config/gcloud"),
    *(".netrc", ".npmrc", ".pypirc", ".git-credentials", ".config/git/credentials"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials"),
    *(".claude.json", ".claude/.credentials.json", ".codex/auth.json"),
)
"""These stay hidden even if a folder that holds them is shown."""
_LOGIN_VARIABLES = (
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GH_CONFIG_DIR", "GNUPGHOME", "DOCKER_CONFIG", "NETRC"),
    *("KUBECONFIG", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS"),
    *("NPM_CONFIG_USERCONFIG", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"),
)
_MANIFESTS = ("pyproject.toml", "setup.py", "package.json")


def homes(env: Mapping[str, str]) -> list[Path]:
    """The user's home folder, and the role's if it sets another."""
    folders = {Path(home).resolve() for home in (Path.home(), env.get("HOME")) if home}
    return sorted(folder for folder in folders if folder != folder.parent)


def logins(env: Mapping[str, str]) -> Iterator[Path]:
    yield from (home / name for home in homes(env) for name in _LOGINS)
    yield from _paths_in({**os.environ, **env}, *_LOGIN_VARIABLES)
    yield from (folder / "credentials.toml" for folder in _paths_in(env, "CARGO_HOME"))
    yield Path("/run/secrets")


def toolchains(env: Mapping[str, str]) -> Iterator[Path]:
    """The paths that programs need. Some may not exist."""
    own = homes(env)
    yield from (home / name for home in own for name in _TOOLS)
    yield from _paths_in(env, *_TOOL_VARIABLES)
    yield Path(__file__).parents[1]  # the probes of a proof, and the hook of a worktree
    for folder in (*_paths_in(env, "PATH"), Path(sys.executable).parent):
        yield from installation(folder)
        yield from _linked_programs(folder, own)


def _linked_programs(folder: Path, own: Sequence[Path]) -> Iterator[Path]:
    """What the links in a folder of programs lead to, where that is in one of the `own` homes."""
    if not os.access(folder, os.R_OK) or not folder.is_dir():
        return
    starts = tuple(f"{home}{os.sep}" for home in own)
    for link in filter(os.DirEntry.is_symlink, os.scandir(folder)):
        target = os.path.normpath(os.path.join(folder, os.readlink(link)))
        if target.startswith(starts) and os.path.isfile(program := Path(target)):
            yield from installation(program.parent) if program.parent.name == "bin" else [program]


def installation(programs: Path) -> Iterator[Path]:
    """A folder of programs, with what they are installed in.

    Its parent counts only if that has a `lib`: beside `~/.docker/bin`, for one, lies a login.
    """
    yield programs
    whole = programs.parent
    if programs.name == ".bin" or (os.path.isdir(whole / "lib") and whole.name != ".local"):
        yield whole
    if os.path.isfile(whole / "pyvenv.cfg") and os.path.islink(python := programs / "python"):
        for base in {(programs / os.readlink(python)).parent, python.resolve().parent}:
            yield from (base, base.parent / "lib")


def linked_projects(project: Path, env: Mapping[str, str]) -> Iterator[Path]:
    """The other projects that one uses where they lie, by `pip install -e` or a link of npm's."""
    prefixes = [project / ".venv", project / "venv", *(p.parent for p in _paths_in(env, "PATH"))]
    folders: list[Path] = []
    for site in (site for prefix in {*prefixes} for site in prefix.glob("lib/*/site-packages")):
        with suppress(ValueError):  # the record of an install is damaged, which shows nothing
            folders += (Path(f) for _, f, is_editable in local_installs(str(site)) if is_editable)
    packages = (*project.glob("node_modules/*"), *project.glob("node_modules/@*/*"))
    folders += (package.resolve() for package in packages if package.is_symlink())
    return (f for f in folders if any(os.path.isfile(f / name) for name in _MANIFESTS))


def _paths_in(env: Mapping[str, str], *names: str) -> Iterator[Path]:
    entries = (entry for name in names for entry in env.get(name, "").split(os.pathsep))
    return (Path(os.path.normpath(entry)) for entry in entries if os.path.isabs(entry))
