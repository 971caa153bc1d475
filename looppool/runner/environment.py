"""Which variables a role inherits, and which of them its confined commands must not see."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from looppool.types.agent import Agent
from looppool.types.masker import Masker, is_secret_name
from looppool.types.playbook import Role

_NEEDED = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ", "LANG", "LC_*"),
    *("XDG_*", "VIRTUAL_ENV", "LOOPPOOL_*"),
)
"""Every program gets these, whatever `pass_env` says."""
OFFLINE = {
    "UV_NO_SYNC": "1",
    "UV_OFFLINE": "1",
    "CARGO_NET_OFFLINE": "true",
    "GOPROXY": "off",
    "npm_config_offline": "true",
    "npm_config_update_notifier": "false",
}
"""These have tools use what is installed, where they would else wait for a network, or fail."""


def inherited(env: Mapping[str, str], role: Role, agent: type[Agent] | None) -> dict[str, str]:
    """What a role gets of the runner's environment."""
    kept = {name: value for name, value in env.items() if role.env.get(name, "") is not None}
    if role.pass_env is None:
        return kept
    globs = (*_NEEDED, *role.pass_env, *(agent.needed_variables(env) if agent else ()))
    return {name: value for name, value in kept.items() if _matches(name, globs)}


def secret_variables(
    env: Mapping[str, str], role: Role, agent: type[Agent] | None, masker: Masker
) -> tuple[str, ...]:
    """The secrets that the role was not given by name, and any with which its agent logs in."""
    own, passed = agent.needed_variables(env) if agent else (), role.pass_env or ()

    def is_given(name: str) -> bool:
        if agent and not agent.has_own_sandbox:  # the agent itself is inside
            return name in role.env or _matches(name, (*passed, *own))
        return (name in role.env or name in passed) and not _matches(name, own)

    secrets = (n for n, value in env.items() if is_secret_name(n) or masker.text(value) != value)
    return tuple(sorted(n for n in secrets if not (is_given(n) or _matches(n, _NEEDED))))


def _matches(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)
