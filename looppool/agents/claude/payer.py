"""Who pays for claude's work, read from the variables and files that claude itself goes by.

`claude auth status` is not asked. It takes a quarter of a second, and overlooks a key in a
project's settings, which `claude -p` does use.
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from looppool.agents.claude.command_line import own_folder
from looppool.agents.claude.providers import PROVIDERS
from looppool.agents.claude.settings import Settings, split_settings
from looppool.types.agent import Payer

_KEY, _HELPER = "ANTHROPIC_API_KEY", "apiKeyHelper"
_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
_KEY_END_CHARS = 20
"""claude remembers the answer about a key by this many of its last characters."""


def payer(env: Mapping[str, str], config: Mapping[str, Any], cwd: Path) -> Payer:
    values = dict(env)
    places: dict[str, str] = {}
    for place, settings in _settings(env, config, cwd):
        given = dict(_part(settings, "env"))
        if _HELPER in settings:
            given[_HELPER] = settings[_HELPER]
        values |= {name: str(value or "") for name, value in given.items()}
        places |= dict.fromkeys(given, place)
    for switch, provider in PROVIDERS.items():
        if values.get(switch, "").lower() in ("1", "true", "yes", "on"):
            return Payer(f"a cloud provider ({provider.name})")
    if config.get("session") == "terminal" and _is_rejected(values.get(_KEY, ""), env):
        del values[_KEY]
    plan = _subscription(values)
    key = next((n for n in ("ANTHROPIC_AUTH_TOKEN", _KEY, _HELPER) if values.get(n)), None)
    if key is None:
        if plan:
            return Payer(f"a {plan}")
        if _has_console_login(env):
            return Payer("an API key (claude's login to the Console)")
        return Payer("unknown (no login of claude's was found)")
    way_out = f"remove it from {places[key]}" if key in places else f"`unset {key}`"
    warning = f"{key} overrides your {plan}, so claude is billed by the API (or else {way_out})"
    host = urlsplit(values.get("ANTHROPIC_BASE_URL", "")).netloc.rpartition("@")[2]
    source = f"{key}, at {host}" if host else key
    return Payer(f"an API key ({source})", warning if plan else "")


def _settings(
    env: Mapping[str, str], config: Mapping[str, Any], cwd: Path
) -> Iterator[tuple[str, Settings]]:
    """Yield claude's settings with their places, each overriding those before it."""
    files = [own_folder(env) / "settings.json"]
    if config.get("settings") != "user":
        files += [cwd / ".claude/settings.json", cwd / ".claude/settings.local.json"]
    yield from ((str(file), _read(file)) for file in files)
    try:
        yield "the role's `args`", split_settings(config.get("args", ()), cwd)[1]
    except OSError:  # the role's first spawn reports this, and pays for nothing
        return
    managed = (Path(folder, "managed-settings.json") for folder in _MANAGED)
    yield from ((str(file), _read(file)) for file in managed)


def _subscription(env: Mapping[str, str]) -> str | None:
    if env.get("CLAUDE_CODE_OAUTH_TOKEN"):
        return "subscription"
    login = _part(_read(own_folder(env) / ".credentials.json"), "claudeAiOauth")
    if "user:inference" in str(login.get("scopes")):
        return f"{str(login.get('subscriptionType') or '').title()} subscription".lstrip()
    # On macOS the login is in the keychain, and only this is in a file.
    billing = str(_part(_state(env), "oauthAccount").get("billingType"))
    return "subscription" if "subscription" in billing else None


def _has_console_login(env: Mapping[str, str]) -> bool:
    return bool(_state(env).keys() & {"primaryApiKey", "oauthAccount"})


def _is_rejected(key: str, env: Mapping[str, str]) -> bool:
    """Only the interactive claude heeds the user's answer to its question about a key."""
    rejected = _part(_state(env), "customApiKeyResponses").get("rejected") or ()
    return bool(key) and key[-_KEY_END_CHARS:] in rejected


def _state(env: Mapping[str, str]) -> Settings:
    folder = env.get("CLAUDE_CONFIG_DIR") or own_folder(env).parent
    return _read(Path(folder, ".claude.json"))


def _read(file: Path) -> Settings:
    try:
        return {**json.loads(file.read_bytes())}
    except (OSError, ValueError, TypeError):  # claude passes over such a file too
        return {}


def _part(settings: Settings, key: str) -> Settings:
    return part if isinstance(part := settings.get(key), dict) else {}
