"""The environment variables with which codex logs in and reaches its model."""

from collections.abc import Iterable, Iterator, Mapping

from looppool_codex.settings import Settings, table, users_files

_NEEDED = (
    *("CODEX_*", "OPENAI_*", "SSL_CERT_*"),
    "DBUS_SESSION_BUS_ADDRESS",  # the login may be in a keyring
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("http_proxy", "https_proxy", "all_proxy", "no_proxy"),
)


def needed(env: Mapping[str, str]) -> list[str]:
    files = list(users_files(env))
    globs = [*_NEEDED, *of_providers(files)]
    if any("bedrock" in str(file.get("model_provider")) for file in files):
        globs.append("AWS_*")
    return globs


def of_providers(files: Iterable[Settings]) -> Iterator[str]:
    """The variables from which the user's model providers take their keys and headers."""
    for file in files:
        providers = table(file, "model_providers")
        for key in providers:
            provider = table(providers, key)
            names = (provider.get("env_key"), *table(provider, "env_http_headers").values())
            yield from (name for name in names if isinstance(name, str))
