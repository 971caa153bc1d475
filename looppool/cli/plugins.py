"""`looppool plugins`."""

import json
import shutil
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from looppool import __version__
from looppool.cli.arguments import Parser
from looppool.playbook.loader import gather
from looppool.pluginmanager.discovery import file_of
from looppool.pluginmanager.manager import BUILT_IN, Plugins
from looppool.pluginmanager.validation import ENGINE, HOOKS
from looppool.system.terminal import printable


class _PluginRow(TypedDict):
    name: str
    version: str | None
    source: str | None
    enabled: bool
    hooks: list[str]


def parser() -> Parser:
    parser = Parser("plugins")
    parser.add_argument(
        "playbook", metavar="PLAYBOOK", nargs="?", help="also list the plugins that it loads"
    )
    parser.add_plugins()
    parser.add_json("print one list on stdout")
    return parser


def main(argv: Sequence[str]) -> int:
    args = parser().parse(argv)
    plugins = Plugins(args.plugins, Path.cwd())
    if args.playbook:
        plugins.require(gather(args.playbook, Path.cwd(), []))
    plugins.refuse_misspelt()
    loaded = (name for name in plugins.loaded if name != ENGINE)
    names = dict.fromkeys([*BUILT_IN, *plugins.installed, *loaded])
    rows = [_describe(name, plugins) for name in names]
    if args.json:
        print(json.dumps(rows))
    else:
        print(printable("\n".join(_paragraph(row) for row in rows)))
    return 0


def _describe(name: str, plugins: Plugins) -> _PluginRow:
    plugin = plugins.loaded.get(name)
    version, source = getattr(plugin, "__version__", None), file_of(plugin)
    if name in BUILT_IN:
        version, source = __version__, "built in"
    elif (entry := plugins.installed.get(name)) and entry.dist:
        version, source = entry.dist.version, entry.dist.name
    implemented = {each.hook for each in plugins.stand_ins if each.plugin == name}
    return _PluginRow(
        name=name,
        version=None if version is None else str(version),
        source=source,
        enabled=plugin is not None,
        hooks=[hook for hook in HOOKS if hook in implemented],
    )


def _paragraph(row: _PluginRow) -> str:
    heading = " ".join(part for part in (row["name"], row["version"], f"({row['source']})") if part)
    hooks = ", ".join(row["hooks"]) or "no hooks"
    if not row["enabled"]:
        hooks = "turned off"
    lines = textwrap.wrap(hooks, max(shutil.get_terminal_size().columns - 4, 40))
    return "\n    ".join([heading, *lines])
