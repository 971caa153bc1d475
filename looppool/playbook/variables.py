"""A play's variables: the playbook's defaults, overridden by what the user gave."""

from collections.abc import Mapping
from typing import Any

from looppool.errors import UsageError
from looppool.playbook.values import convert
from looppool.playbook.yaml import parse_yaml
from looppool.templates.environment import plain
from looppool.types.playbook import Playbook
from looppool.types.source import PlaybookError, Problem


def resolve(playbook: Playbook, given: Mapping[str, Any]) -> dict[str, Any]:
    """The play's variables. Text that the user gave is converted to the type of the default."""
    typed = {name: _typed(name, value, playbook.vars.get(name)) for name, value in given.items()}
    return playbook.vars | typed


def missing(playbook: Playbook, given: Mapping[str, Any]) -> list[Problem]:
    """A problem for each required variable that has been given no value."""
    problems = []
    for name, default in playbook.vars.items():
        if default is None and given.get(name) is None and name not in playbook.matrix:
            how = "give it after the playbook, or --task-file" if name == "task" else f"-e {name}=…"
            problems.append(
                Problem(playbook.source.place(("vars", name)), f"{name} is required ({how})")
            )
    return problems


def _typed(name: str, value: Any, default: Any) -> Any:
    if not isinstance(value, str) or default is None or isinstance(default, str):
        return plain(value)
    flag, kind = f"-e {name}", type(default)
    try:
        if not isinstance(default, list | dict):
            return convert(flag, value, kind)
        problems: list[Problem] = []
        parsed = parse_yaml(value, flag, problems).data
        if problems:
            raise PlaybookError(problems)
        return convert(flag, kind() if parsed is None else parsed, kind)
    except PlaybookError:
        if isinstance(default, list) and not value.lstrip().startswith("["):
            return [value]  # It may be a glob, which YAML would take for an alias.
        raise
    except ValueError as error:
        raise UsageError(str(error)) from None
