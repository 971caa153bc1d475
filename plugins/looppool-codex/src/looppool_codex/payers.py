"""Who pays for codex's work, told from its environment and its files in codex's own order."""

import json
from collections.abc import Mapping, Sequence

from looppool import Payer
from looppool_codex.program import codex_home
from looppool_codex.settings import Settings, of_user, table

_SUBSCRIPTION = Payer("a ChatGPT subscription")
_OVERRIDDEN = (
    "$CODEX_API_KEY overrides codex's ChatGPT subscription, so its work is billed by the token "
    "(unset it to use the subscription)"
)


def payer(env: Mapping[str, str], args: Sequence[str]) -> Payer | None:
    """Return None if codex has no login. It reads `$OPENAI_API_KEY` only for a provider."""
    if "--oss" in args:
        return Payer("nobody, for a local model")
    settings = of_user(env, args)
    if (name := str(settings.get("model_provider", "openai"))) != "openai":
        provider = table(table(settings, "model_providers"), name)
        has_own_key = provider.keys() & {"env_key", "experimental_bearer_token", "auth"}
        if has_own_key or not provider.get("requires_openai_auth"):
            return Payer(f"codex's provider {name}")
    login = _login(env, settings)
    if env.get("CODEX_API_KEY", "").strip():
        warning = _OVERRIDDEN if login is _SUBSCRIPTION else ""
        return Payer("the OpenAI API key in $CODEX_API_KEY", warning)
    if env.get("CODEX_ACCESS_TOKEN"):
        return Payer("the account of $CODEX_ACCESS_TOKEN")
    return login


def _login(env: Mapping[str, str], settings: Settings) -> Payer | None:
    if settings.get("cli_auth_credentials_store") == "keyring":
        return Payer("codex's login in the keyring")
    try:
        stored = json.loads((codex_home(env) / "auth.json").read_bytes())
        mode = stored.get("auth_mode") or ("apikey" if stored.get("OPENAI_API_KEY") else "chatgpt")
    except (OSError, ValueError, AttributeError):
        return None
    if mode == "apikey":
        return Payer("the OpenAI API key of `codex login`")
    return _SUBSCRIPTION if stored.get("tokens") else None
