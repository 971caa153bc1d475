"""The limit on how many files this process may have open. Pipes and sockets count too."""

import errno
import os
import resource
import sys

_SHORTAGES = (errno.EMFILE, errno.ENFILE)


def limit() -> int:
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return sys.maxsize if soft == resource.RLIM_INFINITY else soft


def room() -> int:
    """How many more files can be opened."""
    try:
        return limit() - len(os.listdir("/dev/fd")) + 1  # the listing was one of them
    except OSError as error:  # without /proc there is no list, and only the streams are counted
        return 0 if error.errno in _SHORTAGES else limit() - 3


def make_room(count: int) -> None:
    """Raise the limit until `count` more files can be opened, or as far as the system allows.

    It goes no higher, since programs inherit it, and some take time in proportion to it.
    """
    soft, hard = limit(), resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    wanted = soft + count - room()
    if hard != resource.RLIM_INFINITY:
        wanted = min(wanted, hard)
    while wanted > soft:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return
        except (ValueError, OSError):  # macOS has a maximum of its own, below the hard limit
            wanted = wanted * 9 // 10


def is_shortage(error: BaseException | None) -> bool:
    """True if an exception was raised because no more files could be opened."""
    while error and not (isinstance(error, OSError) and error.errno in _SHORTAGES):
        error = error.__context__
    return error is not None


def shortage() -> str:
    return (
        f"looppool has run out of open files, of which it may have {limit()} (raise `ulimit -n`, "
        "lower -n, or turn off a plugin that leaves files open; then resume)"
    )
