"""Static checks of the values in a shell command, each of which reaches the shell as one word."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from jinja2 import nodes

from looppool.system.shell_words import simple_commands
from looppool.templates import shell
from looppool.types.source import Place, Problem

_LONE_VALUE = re.compile(r'(?P<quote>"?)\0(?P<index>\d+)\0(?P=quote)')
"""This matches a word that is nothing but the stand-in for one part of the template."""


def command_problems(
    tree: nodes.Template, place: Place, values: Mapping[str, Any], project: Path
) -> Iterator[Problem]:
    """`values` has the variables whose values are known, and will not change during the play."""
    parts = [part for output in tree.find_all(nodes.Output) for part in output.nodes]
    try:
        shell.bind("".join(_stand_in(part, shell.mark("")) for part in parts))
    except shell.ShellValueError as error:
        yield Problem(place, str(error))
    script = "".join(_stand_in(part, f"\0{index}\0") for index, part in enumerate(parts))
    is_fixed = all(isinstance(node, nodes.Output) for node in tree.body)
    for command in simple_commands(script):
        if not (program := _LONE_VALUE.fullmatch(command.words[0])):
            continue
        part = parts[int(program["index"])]
        name = part.name if isinstance(part, nodes.Name) else "…"
        value = values.get(name) if is_fixed else None
        at = place.within(part.lineno)
        way_out = f"write {{{{ {name} | unquoted }}}}"
        if isinstance(value, str) and " " in value and not _is_program(value, project):
            yield Problem(at, f"{value!r} would be taken for one program's name ({way_out})")
        elif not program["quote"] and not any(map(_is_unquoted, part.find_all(nodes.Filter))):
            complaint = f"this value is run as one program's name, with no arguments ({way_out})"
            yield Problem(at, complaint, warning=True)


def _stand_in(part: nodes.Node, slot: str) -> str:
    """The text that takes the place of a template's part, where no value is known yet."""
    if isinstance(part, nodes.TemplateData):
        return part.data
    return "x" if _is_unquoted(part) else slot


def _is_unquoted(part: nodes.Node) -> bool:
    return isinstance(part, nodes.Filter) and part.name == "unquoted"


def _is_program(name: str, project: Path) -> bool:
    return os.path.exists(project / name) or shutil.which(name) is not None
