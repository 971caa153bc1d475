"""`looppool schema`."""

import json
from collections.abc import Sequence
from pathlib import Path

from looppool.cli.arguments import Parser
from looppool.playbook.json_schema import json_schema
from looppool.pluginmanager.blame import blaming
from looppool.pluginmanager.manager import Plugins


def parser() -> Parser:
    parser = Parser("schema", epilog="It has the keys of installed plugins, and of those in -p.")
    parser.add_plugins()
    return parser


def main(argv: Sequence[str]) -> int:
    args = parser().parse(argv)
    project = Path.cwd()
    plugins = Plugins(args.plugins, project)
    with blaming(plugins):
        extensions = plugins.extensions(project)
    print(json.dumps(json_schema(extensions), indent=2))
    return 0
