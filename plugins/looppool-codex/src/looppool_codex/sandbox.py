"""codex's own sandbox, set up to hold a role to a `Sandbox`.

It is a permission profile. Chosen on the command line, that overrides `sandbox_mode` in the user's
files, but not `--sandbox`. It holds commands, `apply_patch` and `view_image`.
"""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from looppool import Sandbox
from looppool_codex.filesystem import filesystem
from looppool_codex.program import own_files
from looppool_codex.settings import Settings, users_files
from looppool_codex.variables import of_providers

_WIDENS = re.compile(
    r"-[sC].*|--(sandbox|dangerously-bypass-approvals-and-sandbox|yolo|full-auto|approve-for-me"
    r"|add-dir|cd|worktree|cloud|remote)(=.*)?|(--disable=)?network_proxy"
)
_EVERY_HOST = "?*"
"""codex refuses to deny a plain `*`. A denial wins over the hosts that the user's files allow."""


def check_args(args: Sequence[str]) -> None:
    for word in args:
        if _WIDENS.fullmatch(word):
            raise OSError(
                f"{word} would take codex out of the role's sandbox "
                "(remove it from `args`, or set `sandbox` to false)"
            )


def sandbox_settings(
    sandbox: Sandbox, env: Mapping[str, str], temporary: Path, *, may_write: bool
) -> Settings:
    """Commands get the folder `temporary`, and can write there even if they may not elsewhere."""
    own = (path.resolve() for path in own_files(env))
    readable = sandbox.readable if may_write else (*sandbox.readable, *sandbox.writable)
    reached = Sandbox(
        writable=(*sandbox.writable, temporary) if may_write else (temporary,),
        readable=(*readable, *(path for path in own if sandbox.reach(path) == "hidden")),
        hidden=sandbox.hidden,
    )
    # With its network off, codex forbids the calls that asyncio and a test's own server make.
    # Behind its proxy, a command on Linux has a loopback of its own instead.
    has_proxy = not sandbox.network and sys.platform == "linux"
    provider_keys = (name for name in of_providers(users_files(env)) if name in env)
    secrets = (*sandbox.secrets, *provider_keys)
    name = f"looppool-{os.urandom(4).hex()}"  # a profile of the same name would be merged in
    return {
        "default_permissions": name,
        f"permissions.{name}": {
            "filesystem": filesystem(reached),
            "network": {"enabled": sandbox.network or has_proxy},
        },
        "features.network_proxy": {
            "enabled": has_proxy,
            "domains": {_EVERY_HOST: "deny"},
            "allow_local_binding": True,
            "dangerously_allow_all_unix_sockets": False,
        },
        "approval_policy": "never",
        # An `exclude` would replace the user's own, and would lose to the user's `set`.
        "shell_environment_policy.set": dict.fromkeys(secrets, "") | {"TMPDIR": str(temporary)},
        # A snapshot of the user's shell holds its secrets, and a login shell would reset PATH.
        "features.shell_snapshot": False,
        "allow_login_shell": False,
    }
