"""The flags of `looppool play --temporal` and of `looppool worker`."""

import argparse
import os
from pathlib import Path

WORKER_HELP = "Play the plays that are sent through Temporal."


def add_for_client(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("playing on Temporal")
    _add_connection(group, required=False)
    group.add_argument(
        "--remote",
        dest="temporal_remote",
        metavar="NAME",
        default="origin",
        help="the git remote that workers fetch from and push to (default: origin)",
    )
    group.add_argument(
        "--journal-remote",
        dest="temporal_journal_remote",
        metavar="NAME",
        help="another git remote for the playbook, prompts and replies",
    )
    group.add_argument(
        "--heartbeat-timeout",
        dest="temporal_heartbeat",
        metavar="SECONDS",
        type=_count,
        default=60,
        help="the silence after which a worker's play goes to another (default: 60)",
    )


def worker_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("looppool worker", description=WORKER_HELP, allow_abbrev=False)
    _add_connection(parser, required=True)
    parser.add_argument(
        "-n", dest="slots", metavar="SLOTS", type=_count, default=1, help="plays at once (1)"
    )
    parser.add_argument(
        "--allow-remote",
        dest="allowed",
        metavar="URL",
        action="append",
        default=[],
        help="play only from these git remotes (default: from any)",
    )
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser.add_argument(
        "--folder",
        type=Path,
        default=cache / "looppool-worker",
        help="where to keep clones (default: ~/.cache/looppool-worker)",
    )
    return parser


def _add_connection(flags: argparse._ActionsContainer, *, required: bool) -> None:
    flags.add_argument(
        "--temporal", metavar="ADDRESS", required=required, help="the server, as HOST:PORT"
    )
    for name, otherwise in (
        ("namespace", "$TEMPORAL_NAMESPACE, the profile's, or default"),
        ("task-queue", "$TEMPORAL_TASK_QUEUE, or looppool"),
        ("profile", "$TEMPORAL_PROFILE, or default, in temporal.toml"),
    ):
        dest = f"temporal_{name.replace('-', '_')}"
        flags.add_argument(f"--{name}", dest=dest, metavar="NAME", help=f"default: {otherwise}")


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)
