"""A playbook together with its plugins."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from looppool.errors import UsageError
from looppool.playbook.builder import build
from looppool.playbook.checks import check
from looppool.playbook.loader import gather
from looppool.pluginmanager.blame import blaming
from looppool.pluginmanager.manager import BUILT_IN, Plugins
from looppool.pluginmanager.validation import ENGINE
from looppool.types.playbook import Playbook, Role
from looppool.types.runs import Extensions
from looppool.types.source import PlaybookError, Problem, Source


@dataclass(frozen=True)
class Loaded:
    playbook: Playbook
    plugins: Plugins
    extensions: Extensions
    project: Path
    sets: tuple[str, ...]
    given: Mapping[str, Any]
    problems: list[Problem]

    def require_sound(self, *more: Problem) -> None:
        if any(not problem.warning for problem in (*self.problems, *more)):
            raise PlaybookError([*self.problems, *more])

    def require_agents(self) -> None:
        """Refuse a run whose agents cannot start, unless a plugin may see to their spawns."""
        hook = self.plugins.hook
        takers = (*hook.looppool_spawn.get_hookimpls(), *hook.looppool_before_spawn.get_hookimpls())
        if any(not t.wrapper and t.plugin_name not in (ENGINE, *BUILT_IN) for t in takers):
            return
        for role in _roles(self.playbook):
            agent = self.extensions.agents.get(role.agent_name) if role.kind == "agent" else None
            if agent and not role.unrendered.keys() & {"agent", "env"}:
                with blaming(self.plugins):
                    if why := agent.obstacle({**os.environ, **role.env}):
                        raise UsageError(why)


def _roles(playbook: Playbook) -> Iterator[Role]:
    yield from playbook.roles.values()
    for child in playbook.children.values():
        yield from _roles(child)


def load(
    playbook: str | Source,
    project: Path,
    plugins: Plugins,
    sets: Sequence[str] = (),
    given: Mapping[str, Any] | None = None,
) -> Loaded:
    """Read `extends` and `plugins` first, register those, and only then check the keys.

    A stored playbook is not checked again unless it is changed: a later release may be stricter.
    """
    problems: list[Problem] = []
    source = gather(playbook, project, problems, sets, given)
    try:
        plugins.require(source)
    except PlaybookError as error:
        problems += error.problems
    with blaming(plugins):
        extensions = plugins.extensions(project)
    built = build(source, extensions, problems)
    if sets or isinstance(playbook, str):
        problems += check(built, extensions, given or {})
    return Loaded(
        built, plugins, extensions, project, tuple(sets), given or {}, sorted(set(problems))
    )
