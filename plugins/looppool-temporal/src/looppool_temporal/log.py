"""Where the plugin tells people things: a worker's log, and the client's warnings."""

import logging
import sys

log = logging.getLogger("looppool.worker")


def warn(text: str) -> None:
    """Print a warning on one line, though it may quote several of git's."""
    print(f"warning: {' '.join(text.split())}", file=sys.stderr)
