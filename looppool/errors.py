"""Errors that are told to the user as they stand. Anything else is a bug, and gets a log."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class LooppoolError(Exception):
    """An error whose message says where the problem is, what it is, and the way out."""


class UsageError(LooppoolError):
    """A mistake in the command line, a playbook or a plugin, found before anything is spawned."""


class Pause(LooppoolError):
    """Raised from a hook of a spawn, it pauses the play with this reason, for a person to act.

    On `resume` that hook fires again. A spawn that had finished is not made again.
    """


class TemplateError(LooppoolError):
    """A template could not be rendered with the values of the moment."""


class StorageError(LooppoolError):
    """A run's folder could not be read or written."""


class WorkspaceError(LooppoolError):
    """Git, or a workspace's command, did not do what a play needs."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Word the way out of a misspelt name: offer the nearest known one, or else all of them."""
    names = sorted(known)
    if close := difflib.get_close_matches(name, names, n=1):
        return f"did you mean {close[0]!r}?"
    return f"choose from {', '.join(names)}" if names else "there are none"


@contextmanager
def storing(path: object) -> Iterator[None]:
    """Turn a failure to write into a run's folder into an error that gives the way out."""
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"cannot write {path}: {error.strerror} "
            "(what was stored is intact: make room or allow writing, then resume)"
        ) from None
