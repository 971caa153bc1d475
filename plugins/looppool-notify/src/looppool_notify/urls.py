"""The services' URLs. Each holds a key, so it comes from the environment and is never shown."""

import os
import re

VARIABLE = "LOOPPOOL_NOTIFY"

_PASSWORD = re.compile(r"://[^/:@]*:([^/@]{8,})@")
_TOKEN = re.compile(r"(?<=[/:=@])(?=[\w-]*\d)[\w-]{12,}(?=[/:@?&]|$)")


def configured() -> list[str]:
    """Return the URLs, which are separated by white space or by a comma before a scheme."""
    return [url for url in re.split(r",?\s+|,(?=\w+://)", os.environ.get(VARIABLE, "")) if url]


def secrets_in(url: str) -> list[str]:
    """Return the URL, and the parts of it that look like keys and might appear on their own."""
    return [url, *_PASSWORD.findall(url), *_TOKEN.findall(url)]
