"""Messages to a running run. They go through files, so that a journal has one writer."""

import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from looppool.store.codec import encode
from looppool.system.files import replace_file


class Tell(msgspec.Struct, tag="tell"):
    text: str


class Stop(msgspec.Struct, tag="stop"):
    now: bool = False


def post(inbox: Path, message: Tell | Stop) -> None:
    replace_file(inbox / f"{time.time_ns()}-{os.getpid()}.json", encode(message))


def waiting(inbox: Path) -> list[tuple[Path, Tell | Stop]]:
    """List the messages in order, each with its file, which the caller removes after acting."""
    messages = []
    with suppress(FileNotFoundError):
        for path in sorted(inbox / name for name in os.listdir(inbox) if name.endswith(".json")):
            with suppress(OSError, msgspec.DecodeError):
                messages.append((path, msgspec.json.decode(path.read_bytes(), type=Tell | Stop)))
    return messages
