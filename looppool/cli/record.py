"""`looppool record`."""

import io
import sys
from collections.abc import Sequence
from pathlib import Path

from looppool.cli.arguments import Parser
from looppool.errors import UsageError
from looppool.pluginmanager.manager import Plugins
from looppool.run.keyword import select_stored
from looppool.store.stored_run import open_run
from looppool.system.terminal import printable
from looppool.views.recorder import record


def parser() -> Parser:
    parser = Parser("record")
    parser.add_run()
    parser.add_keyword()
    parser.add_argument(
        "-o", "--output", metavar="F", type=Path, help="write a new file, with paths from there"
    )
    return parser


def main(argv: Sequence[str]) -> int:
    args = parser().parse(argv)
    run = open_run(args.run)
    play_ids = select_stored(run, args.keyword)
    folder = args.output.resolve().parent if args.output else run.layout.project
    recording = record(run, play_ids, folder, Plugins().masker())
    if args.output:
        _write(args.output, recording.text)
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a test file is UTF-8 in any locale
            sys.stdout.reconfigure(encoding="utf-8")
        print(recording.text, end="", flush=True)
    for note in recording.notes:
        print(printable(f"note: {note}"), file=sys.stderr)
    return 0


def _write(file: Path, text: str) -> None:
    """No file is overwritten, since a test may have been edited after it was recorded."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except OSError as error:
        raise UsageError(f"{file} cannot be made: {error.strerror} (choose a new file)") from None
