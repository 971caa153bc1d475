"""The globs under a guard's keys, as regular expressions."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice, takewhile
from pathlib import Path

from looppool.errors import LooppoolError
from looppool.types.limits import GLOB_ALTERNATIVES

_BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")
_TOKEN = re.compile(r"\*+|\[!?.[^\]]*\]|.", re.S)
_WILD = re.compile(r"[*?\[]")


class Glob:
    def __init__(self, text: str, any_case: bool = False) -> None:
        def translate(name: str) -> str:
            return f"(?i:{_translate(name)})" if any_case else _translate(name)

        parts = [part for part in text.split("/") if part not in ("", ".")]
        last = parts[-1] if parts and parts[-1].strip("*") else None
        self._name = re.compile(translate(last) if last else "(?!)").fullmatch
        while parts[-1:] == ["**"]:
            parts.pop()
        self.prefix = "/".join(takewhile(lambda part: not _WILD.search(part), parts))
        """The leading parts of the glob that have no wildcard."""
        self.steps = ["(?:[^/]+/)*" if part == "**" else f"{translate(part)}/" for part in parts]
        """A pattern for each part, with the `/` after it."""
        self._fits = re.compile("".join(self.steps)).match
        on_the_way = ""
        for step in reversed(self.steps):
            on_the_way = rf"(?:\Z|{step}{on_the_way})"
        self._leads_on = re.compile(on_the_way).match

    def fits(self, path: str) -> bool:
        """True if the glob matches a path, or a folder above it."""
        return bool(self._fits(f"{path}/"))

    def picks(self, name: str) -> bool:
        """True if the glob selects a file by its name, and not merely by its folder."""
        return bool(self._name(name))

    def reaches(self, folder: str) -> bool:
        """True if the glob could match anything in a folder."""
        return bool(self._leads_on(f"{folder}/"))


def any_of(globs: Iterable[Glob]) -> str:
    """Build a pattern that matches the start of `path + "/"` if any glob fits the path."""
    return _merged([glob.steps for glob in globs]) or "(?!)"


def _merged(patterns: list[list[str]]) -> str:
    """Join patterns so that a shared start is matched once. Most start with the slow `**`."""
    if not all(patterns):
        return "(?:)"
    rests = defaultdict(list)
    for first, *rest in patterns:
        rests[first].append(rest)
    return "|".join(f"{first}(?:{_merged(rest)})" for first, rest in rests.items())


def parse(key: str, texts: Iterable[str], root: Path, any_case: bool) -> list[Glob]:
    """Make a glob of each alternative in the texts. `key` is named in any complaint."""
    plain: dict[str, None] = {}
    for text in texts:
        alternatives = [*islice(_alternatives(text), GLOB_ALTERNATIVES + 1)]
        if len(alternatives) > GLOB_ALTERNATIVES:
            raise LooppoolError(
                f"{key}: the braces in {text} make more than {GLOB_ALTERNATIVES:,} globs (use `*`)"
            )
        plain |= dict.fromkeys(alternatives)
    return [Glob(_inside(key, text, root), any_case) for text in plain]


def _inside(key: str, text: str, root: Path) -> str:
    if text.startswith("!"):
        raise LooppoolError(f"{key}: {text} cannot be negated (name what you mean instead)")
    relative = os.path.relpath(root / os.path.expanduser(text), root)
    if relative.split("/")[0] == "..":
        raise LooppoolError(f"{key}: {text} is outside {root} (write globs from that folder)")
    return relative


def _alternatives(text: str) -> Iterable[str]:
    if not (braces := _BRACES.search(text)):
        return [text]
    before, after = text[: braces.start()], text[braces.end() :]
    return (one for word in braces[1].split(",") for one in _alternatives(before + word + after))


def _translate(name: str) -> str:
    """A name also matches literally, since `app/[id]/page.tsx` is a path as well as a glob."""
    pattern = "".join(map(_translate_token, _TOKEN.findall(name)))
    return f"(?:{pattern}|{re.escape(name)})" if "[" in name else pattern


def _translate_token(token: str) -> str:
    if token.startswith("*"):
        return "[^/]*"
    if token == "?":
        return "[^/]"
    if len(token) == 1:
        return re.escape(token)
    negation = "^" if token.startswith("[!") else ""
    ranges = re.findall(r"(.)(?:-(.))?", token[1:-1].removeprefix("!"), re.S)
    members = "".join(
        f"{re.escape(low)}-{re.escape(high or low)}" for low, high in ranges if low <= (high or low)
    )
    return f"(?!/)[{negation}{members}]" if members else "(?!)"
