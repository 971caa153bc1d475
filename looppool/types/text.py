"""Shortening text, and making it fit to store."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

_CUT_WORD = re.compile(r"[\w+/=~-]{1,200}+(?=[^\w+/=~-])", re.ASCII)
_NAMES_SHOWN = 20
_CROWD = 50
_LEAST_DIFF_CHARS = 400
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def well_formed(text: str) -> str:
    """Replace the lone surrogates that undecodable bytes leave, since UTF-8 cannot hold them."""
    return _LONE_SURROGATE.sub("\ufffd", text)


def shorten(text: str, chars: int) -> str:
    """Cut the middle out of a long text, keeping how it began and how it ended."""
    if len(text) <= chars:
        return text
    start, end = beginning(text, max(chars // 2, 1)), ending(text, max(chars // 2, 1))
    return f"{start}\n[… {len(text) - len(start) - len(end):,} characters left out …]\n{end}"


def ending(text: str, chars: int) -> str:
    """Return at most the last `chars`. No word is cut, as half a secret could not be masked."""
    if len(text) <= chars:
        return text
    cut_word = _CUT_WORD.match(text, len(text) - chars - 1)
    return text[cut_word.end() if cut_word else -chars :]


def beginning(text: str, chars: int) -> str:
    """Return at most the first `chars`, with no word cut. It is `ending` of the reversed text."""
    return ending(text[: chars + 1][::-1], chars)[::-1]


def listed(paths: Iterable[str]) -> str:
    """Join file names for a message, escaping line ends, control codes and undecodable bytes."""
    shown = [path if path.isprintable() else ascii(path) for path in paths]
    more = len(shown) - _NAMES_SHOWN
    return ", ".join(shown[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def crowds_last(items: list[str], path_of: Callable[[str], str] = str) -> list[str]:
    """Put the files of a crowded folder, such as a new virtual environment, after the others."""

    def top_folder(item: str) -> str:
        return path_of(item).partition("/")[0]

    counts = Counter(top_folder(item) for item in items)
    # All folders up to the size of a crowd rank the same, so their files keep their order.
    return sorted(items, key=lambda item: max(counts[top_folder(item)], _CROWD))


class Diff(str):
    """A unified diff. When a template shortens it, its files share the room fairly."""

    def shortened(self, chars: int) -> str:
        """Shorten the diff. A file that needs less than its share leaves the rest to others."""
        if len(self) <= chars:
            return str(self)
        files = re.split(r"^(?=diff --git )", self, flags=re.M)[1:]
        files = crowds_last(files, lambda text: text.partition("a/")[2])
        shown = files[: max(chars // _LEAST_DIFF_CHARS, 1)]
        shortest_first = sorted(range(len(shown)), key=lambda index: len(shown[index]))
        for done, index in enumerate(shortest_first):
            shown[index] = shorten(shown[index], chars // (len(shown) - done))
            chars = max(chars - len(shown[index]), _LEAST_DIFF_CHARS)
        if more := len(files) - len(shown):
            shown.append(f"[… {more:,} more files left out …]\n")
        return "".join(shown)
