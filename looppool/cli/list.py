"""`looppool list`."""

import json
import shutil
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from looppool.cli.arguments import Parser
from looppool.errors import UsageError
from looppool.playbook import catalog
from looppool.playbook.catalog import CatalogEntry
from looppool.system.terminal import printable

_VALUE_CHARS = 50
_NAME_COLUMNS = 24


def parser() -> Parser:
    parser = Parser("list", epilog="No plugin is loaded, so no code of a playbook's is run.")
    parser.add_argument(
        "folder",
        metavar="FOLDER",
        nargs="?",
        default=".",
        help="where to look, one folder deep (default: here)",
    )
    parser.add_json()
    return parser


def main(argv: Sequence[str]) -> int:
    args = parser().parse(argv)
    if not Path(args.folder).is_dir():
        raise UsageError(f"looppool list: {args.folder} is not a folder (give one, or none)")
    shipped = catalog.shipped()
    local = list(catalog.local(Path(args.folder)))
    if args.json:
        print(json.dumps({"playbooks": msgspec.to_builtins(shipped + local)}))
        return 0
    width = min(max(len(playbook.name) for playbook in shipped + local), _NAME_COLUMNS)
    lines = ["Shipped", *(line for playbook in shipped for line in _rows(playbook, width))]
    lines += ["", "Local", *(line for playbook in local for line in _rows(playbook, width))]
    if not local:
        lines.append("  none (`looppool init` writes one)")
    print(printable("\n".join(lines)))
    return 0


def _rows(playbook: CatalogEntry, width: int) -> Iterator[str]:
    indent = " " * (width + 4)
    room = max(shutil.get_terminal_size((100, 24)).columns - len(indent), 40)
    about = playbook.description if playbook.readable else "cannot be read (see `looppool check`)"
    texts = [*textwrap.wrap(about, room), *(_variable(*item) for item in playbook.vars.items())]
    beside = texts.pop(0) if texts and len(playbook.name) <= width else ""
    yield f"  {playbook.name:<{width}}  {beside}".rstrip()
    yield from (indent + text for text in texts)


def _variable(name: str, default: Any) -> str:
    if default is None:
        argument = "TASK" if name == "task" else f"-e {name}=…"
        return f"  {argument}  (required)"
    value = json.dumps(default, ensure_ascii=False)
    if len(value) > _VALUE_CHARS:
        value = value[: _VALUE_CHARS - 1] + "…"
    return f"  -e {name}={value}"
