"""A guard's globs. They start at the spawn's folder; one that fits a folder fits all in it."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from looppool.errors import LooppoolError

_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_TOKEN = re.compile(r"\*+|\[!?.[^\]]*\]|.", re.S)
_WILD = re.compile(r"[*?\[]")


class Glob:
    def __init__(self, text: str) -> None:
        parts = [part for part in text.split("/") if part not in ("", ".")]
        last = parts[-1] if parts and parts[-1].strip("*") else None
        self._name = re.compile(_translate(last) if last else "(?!)").fullmatch
        while parts[-1:] == ["**"]:
            parts.pop()
        fixed = next((at for at, part in enumerate(parts) if _WILD.search(part)), len(parts))
        self.prefix = "/".join(parts[:fixed])
        """What stands before the first wildcard."""
        steps = ["(?:[^/]+/)*" if part == "**" else f"{_translate(part)}/" for part in parts]
        self.steps = steps
        """A pattern for each part, with the `/` after it."""
        self._fits = re.compile("".join(steps)).match
        on_the_way = ""
        for step in reversed(steps):
            on_the_way = rf"(?:\Z|{step}{on_the_way})"
        self._leads_on = re.compile(on_the_way).match

    def fits(self, path: str) -> bool:
        return bool(self._fits(f"{path}/"))

    def picks(self, name: str) -> bool:
        """Whether it fits a file for its name, and not merely for being in some folder."""
        return bool(self._name(name))

    def reaches(self, folder: str) -> bool:
        """Whether anything in a folder could fit."""
        return bool(self._leads_on(f"{folder}/"))


def any_of(globs: Iterable[Glob]) -> str:
    """A pattern that matches the start of `path + "/"` if any glob fits the path."""
    return _merged([glob.steps for glob in globs]) or "(?!)"


def _merged(patterns: list[list[str]]) -> str:
    """What several begin with is matched once: most begin with `**`, which is slow."""
    if not all(patterns):
        return "(?:)"
    rests = defaultdict(list)
    for first, *rest in patterns:
        rests[first].append(rest)
    return "|".join(f"{first}(?:{_merged(rest)})" for first, rest in rests.items())


def parse(key: str, texts: Iterable[str], root: Path) -> list[Glob]:
    plain = dict.fromkeys(one for text in texts for one in _alternatives(text))
    return [Glob(_inside(key, text, root)) for text in plain]


def _inside(key: str, text: str, root: Path) -> str:
    if text.startswith("!"):
        raise LooppoolError(f"{key}: {text} cannot be negated (name what you mean instead)")
    relative = os.path.relpath(root / os.path.expanduser(text), root)
    if relative.split("/")[0] == "..":
        raise LooppoolError(f"{key}: {text} is outside {root} (write globs from that folder)")
    return relative


def _alternatives(text: str) -> list[str]:
    if not (braces := _BRACES.search(text)):
        return [text]
    before, after = text[: braces.start()], text[braces.end() :]
    return [one for word in braces[1].split(",") for one in _alternatives(before + word + after)]


def _translate(name: str) -> str:
    """A name also fits itself, since `app/[id]/page.tsx` is a path as well as a glob."""
    pattern = "".join(map(_translate_token, _TOKEN.findall(name)))
    return f"(?:{pattern}|{re.escape(name)})" if "[" in name else pattern


def _translate_token(token: str) -> str:
    if token.startswith("*") or token == "?":
        return "[^/]" if token == "?" else "[^/]*"
    if len(token) == 1:
        return re.escape(token)
    negated = token.startswith("[!")
    ranges = re.findall(r"(.)(?:-(.))?", token[1 + negated : -1], re.S)
    members = "".join(
        f"{re.escape(low)}-{re.escape(high or low)}" for low, high in ranges if low <= (high or low)
    )
    return f"(?!/)[{'^' * negated}{members}]" if members else "(?!)"
