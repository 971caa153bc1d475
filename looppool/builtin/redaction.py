"""What counts as a secret: the values of secret-looking variables, and well-known key formats."""

import os
import re
from collections.abc import Generator, Iterator

from looppool import Host, Program, SpawnRequest, hookimpl, is_secret_name

_SHORTEST_CHARS = 8
_ORDINARY = frozenset(
    {"password", "postgres", "changeme", "disabled", "required", "optional", "undefined"}
    | {"development", "production", "localhost", "anonymous", "placeholder", "database"}
    | {"username", "internal", "external", "test-key", "test_key", "test-token", "test_token"}
)
"""These values are so common that masking them would garble ordinary text."""
_LONE_LINE_CHARS = 20
"""A line of a longer secret is also masked by itself, if it has this many characters."""


def _key(prefix: str, rest: str) -> str:
    """Build the pattern for a key, which begins a word or follows a JSON escape or colour code.

    That is checked after its prefix, since `re` is quick only at finding a leading literal.
    """
    begins_a_word = rf"(?<![A-Za-z0-9]{prefix})"
    follows_an_escape = rf"(?<=\\[nrt]{prefix})"
    follows_a_colour = rf"(?<=[\[\d]m{prefix})"
    return f"{prefix}(?:{begins_a_word}|{follows_an_escape}|{follows_a_colour}){rest}"


def _url_password(condition: str = "") -> str:
    """Build the pattern for the password in a URL. `condition` is a lookahead that it must meet."""
    return r"://[^\s/:@\"]{0,200}+:(?P<secret>" + condition + r"[^\s/@\"]{8,400}+)@"


_FORMATS = (
    # Anthropic, OpenAI and OpenRouter; Stripe
    _key("sk", r"(?:-(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|(?:-|_live_|_test_)[^\W_]{24,})"),
    # GitHub, GitLab and Groq
    _key("g", r"(?:h[pousr]_\w{30,}|ithub_pat_\w{30,}|lpat-[\w.-]{20,}|sk_\w{40,})"),
    # AWS and Google
    _key("A", r"(?:[KS]IA[A-Z0-9]{16}\b|Iza[\w-]{35,})"),
    _key("xox", r"[abeprs]-\d[\w-]{10,}"),  # Slack
    _key("npm_", r"[A-Za-z0-9]{36,}"),
    _key("hf_", r"[A-Za-z0-9]{34,}"),  # Hugging Face
    r"pypi-AgE[\w-]{50,}",
    _key("eyJ", r"(?:(?![-_]eyJ)[\w-]){10,}\.eyJ[\w-]{10,}+\.[\w-]{10,}"),  # a JSON Web Token
    # A private key: its lines of base64, however they are quoted or numbered.
    r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?>(?:.{5,160}?[A-Za-z0-9+/]{40,}+)+)"
    r"(?:.{0,100}?-----END [A-Z ]+-----)?",
    r"Bearer (?P<secret>(?=[\w.~+/-]*\d)[\w.~+/-]{24,}=*)",
    _url_password(r"(?![$<{%])(?=[^\s/@]{0,400}\d)"),  # unless it is a placeholder
)


@hookimpl
def looppool_secrets() -> Iterator[str | re.Pattern[str]]:
    for name, value in os.environ.items():
        yield from secrets_in(name, value)
    for key_format in _FORMATS:
        yield re.compile(key_format, re.ASCII)


@hookimpl(wrapper=True)
def looppool_before_spawn(request: SpawnRequest) -> Generator[None, object, object]:
    """Mask the secrets in a role's `env`, once it is rendered and plugins have added to it."""
    results = yield
    _mask_secrets(request.env, request.host)
    return results


@hookimpl(wrapper=True)
def looppool_before_program(program: Program) -> Generator[None, object, object]:
    """Mask the secrets that a plugin has added to a program's environment."""
    before = dict(program.env)
    results = yield
    if program.env != before:
        _mask_secrets(program.env, program.host)
    return results


def _mask_secrets(env: dict[str, str], host: Host) -> None:
    for name, value in env.items():
        if isinstance(value, str) and (is_secret_name(name) or "://" in value):
            for secret in secrets_in(name, value):
                host.mask(secret)


def secrets_in(name: str, value: str) -> list[str]:
    """Return the parts of one environment variable's value that must be masked."""
    found = re.findall(_url_password(), value) if "://" in value else []
    if is_secret_name(name) and not _is_location(name, value):
        lines = (line.strip() for line in value.splitlines())  # a stream is masked line by line
        long_lines = (line for line in lines if len(line) >= _LONE_LINE_CHARS)
        found += [value.strip(), *(line for line in long_lines if not line.startswith("-----"))]
    return [secret for secret in dict.fromkeys(found) if not _is_ordinary(secret)]


def _is_location(name: str, value: str) -> bool:
    """True for a key's path or a token server's URL. A webhook's URL is itself the secret."""
    if value.startswith(("http://", "https://")):
        return not re.search("WEBHOOK|DSN|SECRET", name.upper())
    return value.startswith(("/", "~/", "./")) and os.path.exists(os.path.expanduser(value))


def _is_ordinary(value: str) -> bool:
    is_quantity = value.isdigit() and value.endswith("000")
    return len(value) < _SHORTEST_CHARS or is_quantity or value.lower() in _ORDINARY
