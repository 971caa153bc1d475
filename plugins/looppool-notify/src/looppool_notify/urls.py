"""Where to send. A URL holds a service's key, so it is read from the environment, never shown."""

import os
import re

VARIABLE = "LOOPPOOL_NOTIFY"

_PASSWORD = re.compile(r"://[^/:@]*:([^/@]{8,})@")
_TOKEN = re.compile(r"(?<=[/:=@])(?=[\w-]*\d)[\w-]{12,}(?=[/:@?&]|$)")


def configured() -> list[str]:
    """They are parted by white space, or by a comma that a scheme follows."""
    return [url for url in re.split(r",?\s+|,(?=\w+://)", os.environ.get(VARIABLE, "")) if url]


def secrets_in(url: str) -> list[str]:
    """The URL, and those parts of it that look like keys and might be met alone."""
    return [url, *_PASSWORD.findall(url), *_TOKEN.findall(url)]
