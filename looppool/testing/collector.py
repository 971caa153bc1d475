"""A `test_*.yml` file as a pytest collector, and each of its cases as a test."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import pytest

from looppool.errors import UsageError, suggest
from looppool.playbook.discovery import locate
from looppool.pluginmanager.manager import Plugins
from looppool.run.collection import Collection as Collected
from looppool.run.collection import collect
from looppool.run.config import Config, settings
from looppool.run.matrix import Plays
from looppool.run.start import start
from looppool.system.terminal import printable
from looppool.testing import route_coverage
from looppool.testing.account import decisions, paths
from looppool.testing.cases import Case, PlayCase, read_suite
from looppool.testing.expectations import differences, expected_path
from looppool.testing.played import Played, crashes, play_scripted, script_failures
from looppool.testing.role_names import not_spawned
from looppool.testing.route_summary import COVERAGE, Coverage
from looppool.testing.scratch import Scratch, write_files
from looppool.testing.scripted_agent import RoleScript, ScriptedAgent
from looppool.types.source import KeyPath, KeyProblem, Place, PlaybookError, Problem, Source


class CaseFailed(Exception):
    """A case has failed. pytest shows the message without a traceback."""


class SuiteFile(pytest.File):
    source: Source
    playbook: str

    def collect(self) -> Iterator["CaseItem"]:
        try:
            suite, self.source = read_suite(str(self.path))
        except PlaybookError as error:
            raise self.CollectError(printable(str(error))) from None
        try:
            self.playbook = locate(suite.playbook, self.path.parent)
        except UsageError as error:
            problem = Problem(self.source.place(("playbook",)), str(error))
            raise self.CollectError(printable(str(problem))) from None
        for name, case in suite.cases.items():
            yield CaseItem.from_parent(self, name=name, suite=self, case=case)


class CaseItem(pytest.Item):
    def __init__(self, *, suite: SuiteFile, case: Case, **options: Any) -> None:
        super().__init__(**options)
        self._suite, self._case = suite, case
        self.add_marker("looppool")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._place(()).line - 1, self.name

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, CaseFailed):
            return printable(str(excinfo.value))
        return super().repr_failure(excinfo, style)

    def runtest(self) -> None:
        case = self._case
        factory = self.config._tmp_path_factory  # type: ignore[attr-defined]
        scratch = Scratch(factory.mktemp("case"))
        try:
            config, collected = self._load(scratch)
            keys = self._play_ids("plays", case.plays, config, collected.plays)
            agent = self._scripted_agent(config, collected.plays, keys)
            proof = any(section.expect.grade for section in self._sections(case.plays).values())
            play = partial(start, collection=collected)
            played = play_scripted(config, agent, scratch, play, proof=proof)
        except UsageError as error:
            self._fail([((), "this case cannot be played")], [str(error)])
        self.stash[COVERAGE] = Coverage(
            taken=route_coverage.taken(config.playbook, played),
            offered=route_coverage.offered(config),
            file_cases=len(self._suite.source.data["cases"]),
        )
        findings = [*script_failures(agent, scratch), *crashes(played)]
        if not agent.stopped:  # otherwise the differences would only be side effects of the stop
            findings += differences(case, keys, played, scratch)
        if findings:
            account = self._account(played, keys, findings)
            where = f"The project and its journal are in {scratch.project}"
            raise CaseFailed("\n".join([*self._lines(findings), "", *account, where]))

    def _load(self, scratch: Scratch) -> tuple[Config, Collected]:
        case = self._case
        try:
            write_files(scratch.project, case.files)
        except OSError as error:
            file = Path(error.filename).relative_to(scratch.project)
            self._fail([(("files",), f"{file} cannot be written: {error.strerror} (mend it)")])
        scratch.commit()
        given = case.vars | ({"task": case.task} if case.task else {})
        plugins = Plugins((), self.path.parent, installed=False)
        config = Config.load(
            self._suite.playbook, scratch.project, plugins, settings(case.set), given
        )
        declared = config.playbook.vars.keys() - config.playbook.matrix.keys() - given.keys()
        if missing := [name for name in declared if config.playbook.vars[name] is None]:
            ways = {name: "`task`" if name == "task" else f"`vars.{name}`" for name in missing}
            self._fail(((), f"{name} is required (give the case {ways[name]})") for name in missing)
        with scratch.sealed():
            collected = collect(config)
        only = self._play_ids("only", case.only, config, collected.plays)
        return config, collected.only(only or collected.plays)

    def _scripted_agent(self, config: Config, plays: Plays, keys: dict[str, str]) -> ScriptedAgent:
        scripts = {play_id: self._scripts(keys.get(play_id)) for play_id in plays}
        agent = ScriptedAgent(config.playbook, scripts)
        if mistakes := [*agent.mistakes(), *self._unknown_prompts(config)]:
            self._fail(mistakes)
        return agent

    def _play_ids(
        self, key: str, names: Collection[str], config: Config, plays: Plays
    ) -> dict[str, str]:
        """Map each play's id to the case's name for it: the id, or the part in its brackets."""
        ids = {name: name if name in plays else f"{config.playbook.name}[{name}]" for name in names}
        if unknown := [name for name, play_id in ids.items() if play_id not in plays]:
            self._fail(((key, n), f"there is no play {n!r} ({suggest(n, plays)})") for n in unknown)
        return {play_id: name for name, play_id in ids.items()}

    def _sections(self, keys: Iterable[str]) -> dict[KeyPath, PlayCase]:
        """Return the case itself, and then those of its entries under `plays`, by their paths."""
        return {(): self._case, **{("plays", key): self._case.plays[key] for key in keys}}

    def _scripts(self, key: str | None) -> dict[str, RoleScript]:
        """Return a play's scripts: the case's replies, unless the play has its own for a role."""
        return {
            role: RoleScript(replies, (*at, "replies", role))
            for at, section in self._sections([key] if key else []).items()
            for role, replies in section.replies.items()
        }

    def _unknown_prompts(self, config: Config) -> Iterator[KeyProblem]:
        for at, section in self._sections(self._case.plays).items():
            for role in section.expect.prompts:
                if why := not_spawned(config.playbook, role):
                    yield (*at, "expect", "prompts", role), why

    def _account(
        self, played: Played, keys: dict[str, str], findings: list[KeyProblem]
    ) -> Iterator[str]:
        """Describe how the plays went. If the findings name some plays, describe only those."""
        plays = played.result.plays
        named = [play for play in plays if any(play.id in text for _, text in findings)]
        for play in named or plays:
            yield f"{self._place(())}: how {play.id} was played"
            expected = expected_path(self._case, keys.get(play.id))
            yield from (f"  {line}" for line in paths(play, expected))
            yield from (f"    {line}" for line in decisions(played, play.id))

    def _fail(self, findings: Iterable[KeyProblem], details: Iterable[str] = ()) -> NoReturn:
        raise CaseFailed("\n".join([*self._lines(findings), *details])) from None

    def _lines(self, findings: Iterable[KeyProblem]) -> list[str]:
        problems = {Problem(self._place(at), text) for at, text in findings}
        return [str(problem) for problem in sorted(problems)]

    def _place(self, at: KeyPath) -> Place:
        return self._suite.source.place(("cases", self.name, *at))
