"""Running a `metric` role's command on two versions of a play's files.

Invariants:
- Each version has a clean copy, and both copies are furnished alike.
- Both have the benchmark's own files as they were at the start.
- Nothing else in the repository is being measured meanwhile.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, cached_property, partial

from looppool.rules.metric import Sampler, last_number, line_of_number
from looppool.runner import benchmark_files
from looppool.runner.commands import CommandFailed, require_no_interrupt
from looppool.runner.lane import Lane
from looppool.runner.request import repeated_request
from looppool.runner.snapshot_copy import SnapshotCopy
from looppool.system.terminal import printable
from looppool.types.outcomes import Outcome
from looppool.types.playbook import SHELL, MetricKeys, Role
from looppool.types.spawns import SpawnRequest
from looppool.types.text import ending, shorten
from looppool.workspace.clean_copy import DEPENDENCY_FILE, CleanCopy
from looppool.workspace.guards.globs import any_of, parse

_OUTPUT_CHARS = 2000
_LINE_CHARS = 200
_NO_NUMBER = "it printed no number on stdout (if that is on stderr, add 2>&1)"


class NoNumber(Exception):
    def __init__(self, problem: str, *, is_new: bool) -> None:
        super().__init__(problem)
        self.is_new = is_new
        """True if the new files gave none, and false if those that they are compared with did."""


class Benchmark:
    """A sampler raises `NoNumber`, or `CommandFailed` if the run is interrupted."""

    def __init__(self, lane: Lane, role: Role, request: SpawnRequest, keys: MetricKeys) -> None:
        self._lane, self._role, self._request = lane, role, request
        self.keys = keys
        self._versions = lane.play.files.versions()
        self._listed = self._pattern("metric.scripts", keys.scripts)
        self._freed = self._pattern("metric.may_change", keys.may_change)
        standing = lane.state.tries.standing
        self.unit = standing.unit if standing and standing.start is not None else None
        """The unit of the play's first number, to which the others are converted."""
        self.line = ""
        """The line that the last number was read from."""
        self.runs = 0
        """How often the command has been run on the new files."""

    def _pattern(self, key: str, globs: Sequence[str]) -> re.Pattern[str]:
        return re.compile(any_of(parse(key, globs, self._lane.play.cwd, False)))

    @cached_property
    def edited(self) -> list[str]:
        """The benchmark's files that were changed. A new one may be only what a run wrote."""
        return sorted({*map(self._relative, self._versions.edits)}.intersection(self.scripts))

    @cached_property
    def scripts(self) -> list[str]:
        paths = map(self._relative, self._versions.at_start)
        return [path for path in paths if self._is_script(path)]

    def _is_script(self, path: str) -> bool:
        is_usual = path in self._named or bool(benchmark_files.NAMED_AS_ONE.search(path))
        is_held = is_usual or bool(self._listed.match(f"{path}/"))
        return is_held and not self._freed.match(f"{path}/")

    @cached_property
    def _named(self) -> set[str]:
        files = {*map(self._relative, self._versions.at_start)}
        return benchmark_files.run_by(self._lane.command(self._role), files, self._read)

    def _read(self, path: str) -> str:
        file = self._versions.before(self._from_top(path))
        return file.content.decode(errors="replace") if file else ""

    def inputs_among(self, paths: Iterable[str]) -> list[str]:
        """Those of these files whose names stand in a script that the command runs."""
        text = "\n".join(map(self._read, self._named))
        own = (path for path in map(self._relative, paths) if not self._is_script(path))
        return [p for p in own if re.search(rf"\b{re.escape(os.path.basename(p))}\b", text)]

    @contextmanager
    def samplers(self, other: str | None) -> Iterator[tuple[Sampler, Sampler]]:
        """Give one for the files as they are, and one for a kept tree, or else for the start."""
        turns = self._lane.play.run.clean_copies().repository.measuring
        with turns.take(partial(require_no_interrupt, self._lane)), ExitStack() as copies:
            yield (
                self._sampler(copies, self._versions.now, is_new=True),
                self._sampler(copies, other or self._versions.start, is_new=False),
            )

    def _sampler(self, copies: ExitStack, tree: str, *, is_new: bool) -> Sampler:
        """Make a sampler for a tree. Its clean copy is made when it is first called."""
        furnished = cache(partial(self._furnish, copies, tree))

        def sample() -> float:
            try:
                if not is_new:  # a try is not to be lost to one mishap of the other side
                    with suppress(NoNumber):
                        return self._run(*furnished(), is_new=False)
                return self._run(*furnished(), is_new=is_new)
            except CommandFailed as failure:
                if failure.ending.outcome is Outcome.FAILED:  # `setup` did
                    raise NoNumber(failure.ending.reason, is_new=is_new) from None
                raise

        return sample

    def _furnish(self, copies: ExitStack, tree: str) -> tuple[SnapshotCopy, CleanCopy]:
        versions = self._versions
        laid = versions.corrections(tree) if tree in (versions.now, versions.start) else {}
        held = (p for p in versions.differing(tree) if self._is_script(self._relative(p)))
        laid |= {path: versions.before(path) for path in held}
        has_new_dependencies = any(map(DEPENDENCY_FILE.search, versions.changed))
        holder = copies.enter_context(SnapshotCopy(self._lane, has_new_dependencies))
        return holder, holder.holding(versions, tree, laid)

    def _run(self, holder: SnapshotCopy, copy: CleanCopy, *, is_new: bool) -> float:
        request, host = repeated_request(
            self._lane, self._role, self._request, copy, holder.relocated
        )
        holder.lend_packages(request.env)
        host.purpose, host.keeps_transcript = "metric", False
        if is_new:
            self.runs += 1
        try:
            result = host.run([*SHELL, request.prompt])
        finally:
            host.end()
        if result.interrupted:
            require_no_interrupt(self._lane)
        if not (result.ok and (reading := last_number(printable(result.output)))):
            output = ending(result.output.strip(), _OUTPUT_CHARS)
            problem = ending(result.error or _NO_NUMBER, _OUTPUT_CHARS)
            if output not in problem:
                problem += f"\n{output}"
            raise NoNumber(problem.strip(), is_new=is_new)
        self.unit = reading.unit if self.unit is None else self.unit
        self.line = shorten(line_of_number(printable(result.output)), _LINE_CHARS)
        if (number := reading.in_unit(self.unit)) is None:
            first = f"was in {self.unit}" if self.unit else "had no unit"
            problem = f"it printed {self.line!r}, and its first number {first} (keep to one unit)"
            raise NoNumber(problem, is_new=is_new)
        return number

    def _relative(self, path: str) -> str:
        return os.path.relpath(path, prefix) if (prefix := self._lane.play.prefix) else path

    def _from_top(self, path: str) -> str:
        return os.path.normpath(self._lane.play.prefix + path)
