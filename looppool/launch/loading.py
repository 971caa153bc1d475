"""A playbook together with its plugins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from looppool.launch.blame import blaming
from looppool.model.runs import Extensions
from looppool.model.schema import Playbook
from looppool.model.sources import PlaybookError, Problem, Source
from looppool.playbook.building import build
from looppool.playbook.checking import check
from looppool.playbook.gathering import gather
from looppool.plugins import Plugins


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
