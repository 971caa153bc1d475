"""`looppool init`."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from looppool import testing
from looppool.cli.arguments import Parser
from looppool.errors import UsageError, suggest
from looppool.playbook.discovery import shipped_playbooks
from looppool.playbook.json_schema import json_schema
from looppool.playbook.loader import gather
from looppool.pluginmanager.manager import Plugins
from looppool.system.files import read_text

_STARTER = Path(testing.__file__).parent / "starter/playbooks/starter.yml"
_SCHEMA = Path("playbooks/looppool.schema.json")
_NAMED_PLAYBOOK = re.compile(r"^( *(?:extends|playbook): +)([\w-]+)(?= *(?:#|$))", re.M)
_HEADING = """\
# yaml-language-server: $schema={schema}
#
# A looppool playbook. Its prompts are Jinja, and its paths are relative to this file.
# After a change: `looppool check {path}`, then `looppool test`.

"""


def parser() -> Parser:
    parser = Parser("init")
    parser.add_argument(
        "shipped",
        metavar="SHIPPED",
        nargs="?",
        help="a shipped playbook to copy (default: a small one that implements, tests and reviews)",
    )
    return parser


def main(argv: Sequence[str]) -> int:
    name = parser().parse(argv).shipped
    shipped = shipped_playbooks()
    if name is not None and name not in shipped:
        raise UsageError(f"no shipped playbook is named {name!r} ({suggest(name, shipped)})")
    playbook = _STARTER if name is None else shipped[name]
    files = _copies(playbook)
    _refuse_to_overwrite(files)
    files[_SCHEMA] = json.dumps(json_schema(Plugins().extensions(Path.cwd())), indent=2) + "\n"
    for path, text in files.items():
        if os.path.lexists(path):
            print(f"kept  {path}")
        else:
            _write_new(path, text)
            print(f"wrote {path}")
    print("\nTest it, at no cost:  looppool test")
    arguments = _required_arguments(playbook)
    print(f"Play it:              looppool play playbooks/{playbook.name}{arguments}")
    return 0


def _copies(playbook: Path) -> dict[Path, str]:
    """Return the text of a playbook, the files it uses and their tests, by path to write to."""
    family = list(gather(str(playbook), playbook.parent, []).family())
    playbooks = {Path(place.file) for member in family for place in member.places.values()}
    prompts = {Path(file) for member in family for file in member.templates}
    tests = {file.with_name(f"test_{file.name}") for file in playbooks}
    copied = {file.stem for file in playbooks}

    def local(reference: re.Match[str]) -> str:
        """Point a shipped playbook's name at its copy."""
        return f"{reference[0]}.yml" if reference[2] in copied else reference[0]

    files = {}
    for file in dict.fromkeys([playbook, *sorted(playbooks), *sorted(prompts), *sorted(tests)]):
        path = file.relative_to(playbook.parent.parent)
        text = read_text(file)
        if file in playbooks:
            text = _HEADING.format(schema=_SCHEMA.name, path=path) + text
        files[path] = text if file in prompts else _NAMED_PLAYBOOK.sub(local, text)
    return files


def _refuse_to_overwrite(files: dict[Path, str]) -> None:
    """Write nothing if any file differs: the copied test would then be testing something else."""
    taken = [
        str(path)
        for path, text in files.items()
        if os.path.lexists(path) and not _holds(path, text)
    ]
    if taken:
        way_out = "nothing was written: rename what is there, or run init in another folder"
        raise UsageError(f"{', '.join(taken)} would be overwritten ({way_out})")


def _holds(path: Path, text: str) -> bool:
    try:
        return os.path.isfile(path) and read_text(path) == text
    except OSError:
        return False


def _write_new(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        why = f"{error.filename or path}: {error.strerror}"
        raise UsageError(f"{path} cannot be written: {why} (run init in another folder)") from None


def _required_arguments(playbook: Path) -> str:
    """Return the arguments that the playbook requires, for the suggested command line."""
    declared = gather(str(playbook), playbook.parent, []).data.get("vars", {})
    required = [name for name, default in declared.items() if default is None]
    return "".join(' "What you want done"' if n == "task" else f" -e {n}=…" for n in required)
