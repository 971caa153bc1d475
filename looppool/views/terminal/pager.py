"""A patch on a terminal: in colour, and in the pager that the user has told git of."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from looppool.system.terminal import printable
from looppool.views.terminal.displays import can_draw
from looppool.workspace.git import Git

_BOLD, _RED, _GREEN, _CYAN = "1", "31", "32", "36"
_IN_A_HUNK = {"+": _GREEN, "-": _RED, "@": _CYAN}
_NOT_FOUND = 127
"""A shell exits with this if there is no such command."""


def page_patch(patch: str, project: Path) -> None:
    has_colour = can_draw(sys.stdout) and not os.environ.get("NO_COLOR")
    text = "".join(
        f"\x1b[{colour}m{line}\x1b[m\n" if colour and has_colour else f"{line}\n"
        for line, colour in _coloured(patch)
    )
    pager = Git(project)("var", "GIT_PAGER") if can_draw(sys.stdout) else "cat"
    earlier = signal.signal(signal.SIGINT, lambda *_: None)  # in a pager, Ctrl-C is the pager's
    try:
        env = {"LESS": "FRX", **os.environ}  # git gives less the same options
        content = text.encode(sys.stdout.encoding, "replace")
        if subprocess.run(pager, shell=True, input=content, env=env).returncode == _NOT_FOUND:
            sys.stdout.buffer.write(content)
            sys.stdout.flush()
    finally:
        signal.signal(signal.SIGINT, earlier)


def _coloured(patch: str) -> Iterator[tuple[str, str]]:
    """Yield each line with its colour. The data of a binary file is of no use to a reader."""
    part = "stat"
    for line in patch.removesuffix("\n").split("\n"):
        is_title = line.startswith("# ")
        if is_title:
            part = "stat"
        elif line.startswith("diff --git "):
            part = "header"
        elif line.startswith("@@"):
            part = "hunk"
        if part == "hunk":
            yield printable(line.removesuffix("\r")), _IN_A_HUNK.get(line[:1], "")
        elif part != "binary":
            yield printable(line), _BOLD if part == "header" or is_title else ""
        if line == "GIT binary patch":
            part = "binary"
