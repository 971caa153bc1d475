"""The `playground` fixture: what a case of a `test_*.yml` does, for tests written in Python."""

import os
import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from looppool.pluginmanager.manager import Plugins
from looppool.run.collection import collect
from looppool.run.config import Config, settings
from looppool.run.resume import resume
from looppool.run.start import start
from looppool.store.stored_run import open_run
from looppool.system.terminal import printable
from looppool.testing import route_coverage
from looppool.testing.account import paths
from looppool.testing.cases import read_reply
from looppool.testing.played import Played, play_scripted, script_failures
from looppool.testing.route_summary import COVERAGE, Coverage
from looppool.testing.scratch import Scratch, write_files
from looppool.testing.scripted_agent import AnyReply, RoleScript, ScriptedAgent
from looppool.types.outcomes import RunResult
from looppool.types.spawns import SpawnResult


class Playground:
    """A scratch git repository, at `path`, in which playbooks are played with scripted agents."""

    def __init__(self, root: Path, test: pytest.Item) -> None:
        self._scratch = Scratch(root)
        self._folder = test.path.parent
        self._coverage = test.stash[COVERAGE] = Coverage(taken=[], offered=[], file_cases=0)
        self.path: Path = self._scratch.project
        """The folder of the scratch repository."""

    def write(self, files: Mapping[str, str | None]) -> None:
        """Write files, by their paths in the project. None deletes a file."""
        write_files(self.path, files)

    def read(self, name: str) -> str:
        return (self.path / name).read_text(encoding="utf-8")

    def play(
        self,
        playbook: str | os.PathLike[str],
        task: str = "",
        *,
        replies: Mapping[str, Any] | None = None,
        vars: Mapping[str, Any] | None = None,
        set: Mapping[str, Any] | None = None,
        plugins: Sequence[str | object] = (),
        flags: Mapping[str, Any] | None = None,
        real: Collection[str] = (),
        proof: bool = False,
    ) -> Played:
        """Commit the project's files, and play a playbook in it.

        `playbook` is YAML of several lines, a path from the project or else from the test's
        folder, or a shipped name. `replies` has a list for each role, of texts, mappings as in a
        case, `SpawnResult`s, or functions from the request to one of those. The test fails if a
        list runs out or is left over. The roles in `real` are left to their own agents, with the
        test's environment. A role that has `proof` is a plain `run` role unless `proof` is true.
        The rest is as for `looppool.play`, and a mistake raises `UsageError`.
        """
        __tracebackhide__ = True
        reference = os.fspath(playbook)
        if "\n" in reference:
            self.write({"playbook.yml": textwrap.dedent(reference).lstrip("\n")})
            reference = "playbook.yml"
        if (self.path / reference).is_file():
            reference = str(self.path / reference)
        self._scratch.commit()
        given = {**(vars or {}), **({"task": task} if task else {})}
        config = Config.load(reference, self.path, self._plugins(plugins), settings(set), given)
        with self._scratch.sealed(real_agents=bool(real)):
            collected = collect(config)
        agent = _scripted_agent(config, collected.plays, replies, real)
        return self._play(config, agent, lambda config: start(config, collected), flags, proof)

    def resume(
        self,
        *,
        replies: Mapping[str, Any] | None = None,
        approve: bool | None = None,
        message: str | None = None,
        set: Mapping[str, Any] | None = None,
        plugins: Sequence[str | object] = (),
        flags: Mapping[str, Any] | None = None,
        real: Collection[str] = (),
        proof: bool = False,
    ) -> Played:
        """Resume the latest run, with a new script for each play that is left."""
        __tracebackhide__ = True
        run = open_run(cwd=self.path)
        stored = run.manifest.options.plugins
        config = Config.of_run(run, self._plugins([*stored, *plugins]), settings(set))
        over = [play.id for play in run.result().plays if play.outcome in ("completed", "aborted")]
        return self._play(
            config,
            _scripted_agent(config, run.manifest.plays.keys() - over, replies, real),
            lambda config: resume(config, run, approve=approve, message=message),
            flags,
            proof,
        )

    def _plugins(self, requested: Sequence[str | object]) -> Plugins:
        """Of the installed plugins, only those that are named are loaded."""
        return Plugins(requested, self._folder, installed=False)

    def _play(
        self,
        config: Config,
        agent: ScriptedAgent,
        play: Callable[[Config], RunResult],
        flags: Mapping[str, Any] | None,
        proof: bool,
    ) -> Played:
        __tracebackhide__ = True
        if mistakes := agent.mistakes():
            pytest.fail("\n".join(sorted(text for _, text in mistakes)))
        played = play_scripted(config, agent, self._scratch, play, flags, proof=proof)
        self._coverage["taken"] += route_coverage.taken(config.playbook, played)
        if lines := [text for _, text in script_failures(agent, self._scratch)]:
            for result in played.result.plays:
                lines += paths(result, None)
            pytest.fail(printable("\n".join(lines)))
        return played


def _scripted_agent(
    config: Config,
    play_ids: Iterable[str],
    replies: Mapping[str, Any] | None,
    real: Collection[str],
) -> ScriptedAgent:
    scripts = {
        role: RoleScript(_replies(script), (role,)) for role, script in (replies or {}).items()
    }
    roles = [real] if isinstance(real, str) else real
    return ScriptedAgent(config.playbook, dict.fromkeys(play_ids, scripts), roles)


def _replies(script: Any) -> list[AnyReply]:
    return [
        reply if isinstance(reply, SpawnResult) or callable(reply) else read_reply(reply)
        for reply in (script if isinstance(script, list | tuple) else [script])
    ]
