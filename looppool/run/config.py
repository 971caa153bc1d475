"""The configuration of a run: its playbook, its plugins, and all that the user asked for.

The command line, the Python interface, tests and remote workers each make one `Config`, and then
give it to `start` or `resume`.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from msgspec import structs

from looppool.errors import UsageError
from looppool.playbook.builder import build
from looppool.playbook.checks import check
from looppool.playbook.checks.tries import settling
from looppool.playbook.loader import gather
from looppool.pluginmanager.blame import blaming
from looppool.pluginmanager.manager import Plugins
from looppool.store.codec import encode
from looppool.store.stored_run import StoredRun
from looppool.types.agent import Agent
from looppool.types.extensions import Extensions
from looppool.types.playbook import Playbook, Role
from looppool.types.runs import Options
from looppool.types.source import PlaybookError, Problem, Source
from looppool.workspace.git import Git, in_repository


@dataclass(frozen=True)
class Config:
    playbook: Playbook
    plugins: Plugins
    extensions: Extensions
    project: Path
    sets: tuple[str, ...]
    given: Mapping[str, Any]
    """The variables that the user gave, the task among them."""
    problems: list[Problem]
    task_path: str | None = None
    options: Options = field(default_factory=Options)
    keyword: str | None = None
    limit: int | None = None
    until: float | None = None
    """The moment that `--until` names. Unlike `options`, it is not stored with the run."""
    is_test: bool = False
    """True in tests of playbooks, where a wait takes no time and `find_tests()` finds nothing."""
    wants_proof: bool = True
    """False in a test of a playbook that expects no grade."""

    @property
    def proves(self) -> bool:
        """False if a role that has `proof` is to be played as a plain `run` role."""
        return self.wants_proof and self.plugins.has_built_in("proof")

    def agent_of(self, role: Role) -> type[Agent] | None:
        """None for a role of another kind, and for an agent that is not known."""
        return self.extensions.agents.get(role.agent_name) if role.kind == "agent" else None

    @classmethod
    def load(
        cls,
        playbook: str | Source,
        project: Path,
        plugins: Plugins,
        sets: Sequence[str] = (),
        given: Mapping[str, Any] | None = None,
    ) -> "Config":
        """Read `extends` and `plugins` first, register those, and only then check the keys.

        A stored playbook is checked again only if it is changed: a later release may be stricter.
        """
        problems: list[Problem] = []
        source = gather(playbook, plugins.folder, problems, sets, given)
        try:
            plugins.require(source)
        except PlaybookError as error:
            problems += error.problems
        with blaming(plugins):
            extensions = plugins.extensions(project)
        built = build(source, extensions, problems)
        if sets or isinstance(playbook, str):
            problems += check(built, extensions, given or {}, project)
        return cls(
            built, plugins, extensions, project, tuple(sets), given or {}, sorted(set(problems))
        )

    @classmethod
    def of_run(
        cls, run: StoredRun, plugins: Plugins, sets: Sequence[str] = (), reload: bool = False
    ) -> "Config":
        """A run's configuration as it was stored, under any new `--set`.

        With `reload`, the playbook is read again from its files.
        """
        manifest, project = run.manifest, run.layout.project
        reset = {setting.partition("=")[0].removeprefix("vars.") for setting in sets}
        given = {name: value for name, value in manifest.given.items() if name not in reset}
        every_set = (*manifest.sets, *sets)
        if reload:
            config = cls.load(manifest.source.file, project, plugins, every_set, given)
        else:
            config = cls.load(manifest.source, project, plugins, sets, given)
        return replace(
            config, sets=every_set, options=manifest.options, task_path=manifest.task_path
        )

    def with_options(
        self,
        flags: Mapping[str, Any],
        *,
        keyword: str | None = None,
        limit: int | None = None,
        until: float | None = None,
        sandbox: bool = False,
        **options: float | None,
    ) -> "Config":
        """Lay the given flags and `Options` over those that are stored, and over the defaults."""
        with blaming(self.plugins):
            defaults = self.plugins.flag_defaults()
        stored = {name: value for name, value in self.options.flags.items() if value is not None}
        specs = tuple(dict.fromkeys(self.plugins.specs))
        updated = self.options.updated(
            **options, sandbox=sandbox or None, plugins=specs, flags={**defaults, **stored, **flags}
        )
        return replace(self, options=updated, keyword=keyword, limit=limit, until=until)

    def with_variants(self, plays: Iterable[Mapping[str, Any]]) -> "Config":
        """Read and check the playbook for each play, if a path in it depends on the matrix."""
        source = self.playbook.source
        covered = tuple(source.variants[0][0]) if source.variants else ()
        if covered == source.path_names:
            return self
        keys = ({name: values[name] for name in source.path_names} for values in plays)
        distinct = {encode(key): key for key in keys}  # a value may be a list, which has no hash
        problems = list(self.problems)
        variants = []
        for key in distinct.values():
            given = {**self.given, **key}
            own = gather(source.file, self.plugins.folder, problems, self.sets, given)
            self.plugins.require(own)
            built = build(own, self.extensions, problems)
            problems += check(built, self.extensions, self.given, self.project)
            variants.append((key, own))
        source = structs.replace(source, variants=variants)
        playbook = structs.replace(self.playbook, source=source)
        config = replace(self, playbook=playbook, problems=sorted(set(problems)))
        config.require_sound()
        return config

    def require_sound(self, *more: Problem) -> None:
        if any(not problem.warning for problem in (*self.problems, *more)):
            raise PlaybookError([*self.problems, *more])

    def require_snapshots(self) -> None:
        """`files` and `metric` need every earlier version of the files, and so git."""
        if not (self.playbook.metric_role or settling(self.playbook)):
            return
        if "changes" not in self.plugins.loaded:
            raise UsageError("`files` and `metric` need files' text (leave out -p no:changes)")
        if not (in_repository(self.project) and Git(self.project).commit_of("HEAD")):
            way_out = "run `git init` if need be, and commit"
            raise UsageError(f"`metric` needs a commit, and {self.project} has none ({way_out})")

    def ready_agents(self) -> set[str]:
        """The agents that can start. One that cannot refuses the run, unless plugins may spawn."""
        ready = set()
        for role in _roles(self.playbook):
            if (agent := self.agent_of(role)) and not role.unrendered.keys() & {"agent", "env"}:
                with blaming(self.plugins):
                    why = agent.obstacle(environment_of(role))
                if not why:
                    ready.add(role.agent_name)
                elif not self.plugins.may_take_spawns:
                    raise UsageError(why)
        return ready


def _roles(playbook: Playbook) -> Iterator[Role]:
    yield from playbook.roles.values()
    for child in playbook.children.values():
        yield from _roles(child)


def environment_of(role: Role) -> dict[str, str]:
    """This process's variables under a role's `env`, for asking whether its agent can start."""
    env = {**os.environ, **role.env}
    return {name: value for name, value in env.items() if value is not None}


def plugins_of(run: StoredRun, requested: Sequence[str | object] = ()) -> Plugins:
    """The plugins that a run was played with, under those that are requested now."""
    return Plugins(requested, run.layout.project, stored=run.manifest.options.plugins)


def settings(values: Mapping[str, Any] | None) -> list[str]:
    """A mapping of key paths to values, as `--set` takes it. JSON is valid YAML."""
    return [f"{path}={encode(value).decode()}" for path, value in (values or {}).items()]
