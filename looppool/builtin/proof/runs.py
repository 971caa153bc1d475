"""The runs of the tests that the rule goes by. Each is made when it is first asked for.

|          | Old tests    | New tests  |
|----------|--------------|------------|
| Old code | `start`      | `reverted` |
| New code | `as_written` | `clean`    |
"""

import signal
from collections import Counter
from functools import cached_property
from typing import Literal

from looppool import Claim, TestResult, TestRun
from looppool.builtin.proof.layout import Files, SuiteLayout
from looppool.builtin.proof.sources import family, place, title

Status = Literal["passed", "failed", "skipped", "absent", "unknown"]
"""A test is `unknown` if a failure may have kept the run from loading it, or from reaching it."""

GRACE_SECONDS = 60
_SLOWDOWN = 5
_KILLED = (128 + signal.SIGKILL, 128 + signal.SIGTERM)


class Results:
    """One run, or a run together with its repeat."""

    def __init__(self, run: TestRun, repeat: TestRun | None = None) -> None:
        self.exit_code, self.output, self.seconds = run.exit_code, run.output, run.seconds
        self.last_line = run.output.strip().rpartition("\n")[2] or f"exit code {run.exit_code}"
        self.was_stopped = run.exit_code < 0 or run.exit_code in _KILLED
        """True if the run did not end by itself, so that its exit code says nothing of the code."""
        self.passed = run.passed or bool(repeat and repeat.passed)
        self.tests = {name: test for name, test in run.tests.items() if test.status != "broken"}
        self.broken = {name: test for name, test in run.tests.items() if test.status == "broken"}
        self.flaky = {
            name: test
            for name, test in (repeat.tests if repeat else {}).items()
            if test.status == "passed" and self._is_not_passing(name)
        }
        """The tests that passed only in the repeat."""
        self.tests |= self.flaky
        if repeat:
            self.broken = {name: t for name, t in self.broken.items() if name in repeat.tests}
        self.cases = Counter(map(family, self.tests))
        self.families = Counter(map(family, self.having("passed")))
        """For each test, the number of its cases that pass."""

    def _is_not_passing(self, name: str) -> bool:
        return name not in self.tests or self.tests[name].status != "passed"

    def __bool__(self) -> bool:
        """True if there are results for single tests."""
        return bool(self.tests or self.broken)

    def having(self, status: str) -> list[str]:
        return [name for name, test in self.tests.items() if test.status == status]

    @cached_property
    def failures(self) -> list[str]:
        return [*self.having("failed"), *self.broken]

    def status(self, name: str) -> Status:
        if test := self.tests.get(name):
            assert test.status != "broken", "those are kept apart"
            return test.status
        if self._around(name, self._skipped):
            return "skipped"
        return "unknown" if not self.passed and (self.failures or not self) else "absent"

    def passes(self, name: str, like: "Results") -> bool:
        """A case whose name differs from run to run passes if as many of its test's cases do."""
        if name in self.tests or family(name) == name:
            return self.status(name) == "passed"
        return self.families[family(name)] >= like.cases[family(name)]

    def has_tests_in(self, group: str) -> bool:
        return any(name.startswith(group) for name in self.tests)

    def could_not_load(self, name: str) -> bool:
        return name in self.broken or bool(self._around(name, self.broken))

    def message(self, name: str) -> str:
        test = self.tests.get(name) or self.broken.get(name) or self._around(name, self.broken)
        return test.message if test else ""

    @cached_property
    def _skipped(self) -> dict[str, TestResult]:
        return {name: self.tests[name] for name in self.having("skipped")}

    @staticmethod
    def _around(name: str, groups: dict[str, TestResult]) -> TestResult | None:
        """The file, the package or the group that a test is in, if that has a result of its own."""
        ends = (at for at, char in enumerate(name) if char in ":./[") if groups else ()
        return next((groups[name[:at]] for at in ends if name[:at] in groups), None)


class Runs:
    def __init__(self, claim: Claim, layout: SuiteLayout, *, repeats: bool) -> None:
        """With `repeats`, a run of the new code in which something fails is made once more."""
        self._claim, self._layout, self._repeats = claim, layout, repeats
        self.own = Results(claim.result)

    @cached_property
    def start(self) -> Results:
        """All else is compared with this one, so it gets a second try if something killed it."""
        run = self._claim.run(at_start=True)
        is_killed = run.exit_code in _KILLED
        return Results(self._claim.run(at_start=True, again=True) if is_killed else run)

    @cached_property
    def reverted(self) -> Results:
        files, is_secret = self._layout.new_tests | self._layout.hidden, bool(self._layout.hidden)
        return Results(self._run(files, at_start=True, is_secret=is_secret))

    @cached_property
    def as_written(self) -> Results:
        hidden = self._layout.hidden
        return self._of_new_code(self._layout.old_tests | hidden, is_secret=bool(hidden))

    @cached_property
    def clean(self) -> Results:
        return self._of_new_code({}, is_secret=False)

    @cached_property
    def with_ignored(self) -> Results:
        return Results(self._claim.run(with_ignored=True))

    @cached_property
    def hidden_tests(self) -> list[str]:
        if not (hidden := self._layout.hidden):
            return []
        texts = b"\n".join(content or b"" for content in hidden.values())
        known = {*self._claim.files, *self._claim.changed}

        def is_hidden(name: str) -> bool:
            if place(name) in hidden or place(name) in known:
                return place(name) in hidden
            return name not in self.start.tests or title(name).encode() in texts

        return list(filter(is_hidden, [*self.as_written.tests, *self.as_written.broken]))

    def _of_new_code(self, files: Files, *, is_secret: bool) -> Results:
        run = self._run(files, is_secret=is_secret)
        if self._repeats and not run.passed:
            return Results(run, self._run(files, again=True, is_secret=is_secret))
        return Results(run)

    def _run(self, files: Files, **options: bool) -> TestRun:
        """The test of a mended endless loop never ends on the old code, so a mix has a limit."""
        usual = max(self.own.seconds, self.start.seconds)
        is_limited = files and not self._layout.hidden  # it is not known how long those take
        limit = GRACE_SECONDS + _SLOWDOWN * usual if is_limited else None
        return self._claim.run(files, timeout_seconds=limit, **options)
