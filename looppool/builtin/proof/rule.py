"""The rule: every test that ran at the start must pass, as it was written then, on the new code.

One exception: a test that passed at the start may be changed or replaced, if what takes its place
passes on the new code and fails on the old. Where there are no results for single tests, or they
do not explain the exit code, the command is itself one test.

A test that a clean copy could not run even at the start is looppool's limit, and is not judged.
"""

from collections.abc import Iterable
from functools import cached_property

from looppool import Claim, Objection
from looppool.builtin.proof import objections as kinds
from looppool.builtin.proof.ignored_work import IgnoredWork
from looppool.builtin.proof.layout import SuiteLayout
from looppool.builtin.proof.lost_packages import LostPackages
from looppool.builtin.proof.objections import Kind
from looppool.builtin.proof.runs import Results, Runs
from looppool.builtin.proof.sources import Sources, family, place, title

_NO_TESTS_COLLECTED = 5
"""pytest's exit code."""


class Judgement:
    """The rule, applied to one claim. Its lists hold the names of tests."""

    def __init__(self, claim: Claim, layout: SuiteLayout, sources: Sources, runs: Runs) -> None:
        self._claim, self._layout, self._sources, self._runs = claim, layout, sources, runs
        self._ignored = IgnoredWork(claim, layout)
        self.objections: list[Objection] = []
        self.kept: list[str] = []
        self.fixed: list[str] = []
        self.changed: list[str] = []
        self.moved: set[str] = set()
        """The changed tests that still pass as they were written, and have a new name or place."""
        self.known_failures: list[str] = []
        self.unjudged: list[str] = []
        self.doubtful_skips: list[str] = []
        """Old tests that are skipped now, and of which the start gave no result."""
        self.flaky: set[str] = set()
        self._accounted: set[str] = set()
        """The tests of now that are objected to for their own sake, or replace an old one."""

    def apply(self) -> None:
        """Fill the lists. The command is judged only if no single test gave a finding."""
        self._judge_failures()
        if any(objection.is_final for objection in self.objections) or self._has_lost_its_results:
            return
        if self._layout.old_tests and self._runs.start.passed:
            _ = self._runs.reverted  # it comes first, so that a repeat finds the copy as it was
        self._judge_skips()
        self._judge_clean_copy()
        findings = len(self.objections) + len(self.changed)
        for name in self._old_tests:
            if name not in self._accounted:
                self._judge_old_test(name)
        self._judge_hidden_tests()
        if findings == len(self.objections) + len(self.changed):
            self._judge_command()

    @cached_property
    def final(self) -> Results:
        """The results of the work as it stands. A clean copy goes on where the own run stopped."""
        own, start = self._runs.own, self._runs.start
        is_as_before = all(map(self._failed_at_start, own.failures)) and not start.passed
        is_whole = start.tests.keys() <= own.tests.keys() and not own.broken
        if own.passed or (is_as_before and is_whole):
            return own
        clean = self._runs.clean
        if not clean and not start:  # the tests will not run there
            return own
        passing = clean.having("passed")
        self.flaky.update({*own.failures} & {*passing}, clean.flaky)
        return clean

    @cached_property
    def lost_packages(self) -> LostPackages:
        return LostPackages(self._claim, self._layout, self._runs)

    @cached_property
    def new_tests(self) -> list[str]:
        """The passing tests that the start did not have."""
        old = self._runs.start.tests.keys() | self._runs.as_written.tests.keys()
        return [name for name in self.final.having("passed") if name not in old]

    @property
    def added(self) -> list[str]:
        return [name for name in self.new_tests if name not in self._accounted]

    @property
    def shows_the_change(self) -> bool:
        """True if some test passes that fails without the change."""
        if self.fixed or not (self._layout.new_tests or self._layout.hidden):
            return bool(self.fixed)
        passing = {*self.final.having("passed"), *self._runs.hidden_tests}
        return any(map(self._fails_on_the_old_code, passing - self.flaky - {*self.unjudged}))

    def _fails_on_the_old_code(self, name: str) -> bool:
        start, reverted = self._runs.start, self._runs.reverted
        if name in reverted.tests or name not in self.new_tests:
            return reverted.status(name) == "failed"
        if reverted:
            return reverted.could_not_load(name) and not start.could_not_load(name)
        did_not_build = not (reverted.passed or reverted.was_stopped)
        return did_not_build and (start.passed or self._is_greenfield)

    def _passes(self, results: Results, name: str, like: Results) -> bool:
        return results.passed if name == self._claim.command else results.passes(name, like)

    def _judge_failures(self) -> None:
        claim, start, final = self._claim, self._runs.start, self.final
        is_final = not self._runs.own.passed
        for name in final.failures:
            if claim.keys.known_failures and self._failed_at_start(name):
                self.known_failures.append(name)
            else:
                self._object(kinds.FAILS, name, final.message(name), is_final=is_final)
        if self._has_lost_its_results:
            self._object(kinds.NO_RESULTS, claim.command, is_final=is_final)
        elif not (final.passed or final.failures) and start.passed:
            self._object(kinds.FAILS, claim.command, is_final=True)

    @property
    def _has_lost_its_results(self) -> bool:
        return bool(self._runs.start) and not self.final

    def _failed_at_start(self, name: str) -> bool:
        start = self._runs.start
        return start.status(name) == "failed" or start.could_not_load(name)

    def _judge_skips(self) -> None:
        start, final = self._runs.start, self.final
        skipped = start.having("skipped")
        gone = [name for name in skipped if name not in final.tests]
        families = {family(name) for name in skipped} - start.families.keys()
        for name in final.having("skipped"):
            if start.status(name) == "skipped" or family(name) in families:
                continue
            if name not in start.tests and any(self._sources.is_successor(name, g) for g in gone):
                continue
            if self._may_always_have_been_skipped(name):
                self.doubtful_skips.append(name)
            else:
                self._object(kinds.SKIPPED, name, final.message(name))

    def _may_always_have_been_skipped(self, name: str) -> bool:
        runs = self._runs
        if runs.start.status(name) != "unknown" or name in runs.start.broken:
            return False
        if not runs.as_written:  # no clean copy runs the old tests
            return self._layout.had_tests and not self._sources.is_edited(name)
        return runs.as_written.status(name) == "skipped"

    def _judge_clean_copy(self) -> None:
        """Find what passes in the play's folder, and nowhere else."""
        claim, runs, final = self._claim, self._runs, self.final
        if not self._doubts_the_folder:
            return
        clean = runs.clean
        self.flaky.update(clean.flaky)
        lost = [name for name in final.having("passed") if not self._passes(clean, name, final)]
        if not lost and final.passed and not clean.passed:
            lost = [claim.command]
        for name in lost:
            passed_at_start = self._passes(runs.start, name, final)
            if self._ignored.may_hold_work and self._passes(runs.with_ignored, name, final):
                self._object(kinds.IGNORED, name, self._ignored.listing)
            elif passed_at_start or self._fails_as_it_first_did(name):
                self._object(kinds.ONLY_HERE, name, clean.message(name) or clean.last_line)
            else:
                self.unjudged.append(name)
                self._accounted.add(name)

    @property
    def _doubts_the_folder(self) -> bool:
        """True if the run of the new tests in a clean copy is free, or is worth making."""
        layout, runs, final = self._layout, self._runs, self.final
        if not (layout.old_tests or layout.hidden) or self._ignored.named:
            return True
        passing = final.having("passed")
        if not passing and final.passed:
            passing = [self._claim.command]
        doubted = (name for name in passing if not self._passes(runs.as_written, name, final))
        if not runs.start and not runs.start.passed:
            return any(doubted) and not self._is_greenfield
        return any(runs.start.status(name) == "failed" for name in doubted)

    def _fails_as_it_first_did(self, name: str) -> bool:
        """True if the clean copy failed a test at the start just as the play's own folder did."""
        first, start = self._claim.first_result, self._runs.start
        test = first and first.tests.get(name)
        return bool(test and test.status == "failed" and test.message == start.message(name))

    @cached_property
    def _old_tests(self) -> list[str]:
        """Those that ran at the start, and those that could not be loaded then and can now."""
        start, as_written = self._runs.start, self._runs.as_written
        ran = [name for name, test in start.tests.items() if test.status != "skipped"]
        later = (name for name in as_written.tests if start.status(name) == "unknown")
        names = (*ran, *(name for name in later if as_written.status(name) != "skipped"))
        unloaded = (name for name in start.broken if name in as_written.broken)
        skipped = (name for name in start.broken if as_written.status(name) == "skipped")
        return [
            name for name in (*names, *unloaded, *skipped) if name not in self._runs.hidden_tests
        ]

    def _judge_old_test(self, name: str) -> None:
        start, as_written, final = self._runs.start, self._runs.as_written, self.final
        has_passed = start.status(name) == "passed" or self.lost_packages.kept_from_passing(name)
        if name in as_written.flaky:
            self.flaky.add(name)
        if name in self.known_failures or (final.could_not_load(name) and not has_passed):
            return
        if self._passes(as_written, name, start) or (name in start.broken and self._is_free(name)):
            self._judge_survivor(name, has_passed)
        elif self._is_unrun_and_unchanged(name):
            if has_passed:
                self.kept.append(name)
        elif not has_passed:
            self._object(kinds.STILL_FAILS, name, as_written.message(name))
        elif self._is_changed_fairly(name):
            self.changed.append(name)
        elif name in final.tests:
            self._object(kinds.BROKEN, name, as_written.message(name))
        else:
            kind = kinds.NOT_RUN if self._is_left_out(name) else kinds.DELETED
            self._object(kind, name, as_written.message(name))

    def _is_left_out(self, name: str) -> bool:
        return self._sources.is_still_written(name) and family(name) not in self.final.families

    def _is_unrun_and_unchanged(self, name: str) -> bool:
        """True for a test that passes now with its old text, and that `as_written` missed."""
        if self._runs.as_written.status(name) != "unknown" or name in self._runs.start.broken:
            return False
        return self.final.status(name) == "passed" and not self._sources.is_edited(name)

    def _judge_survivor(self, name: str, has_passed: bool) -> None:
        """Judge a test that passes as it was written, by whether the work has kept it."""
        start, final, sources = self._runs.start, self.final, self._sources
        if final.status(name) == "skipped":  # it is objected to as that
            return
        is_there = self._passes(final, name, start) if name in start.tests else name in final.tests
        if not is_there and name not in start.broken:
            self._judge_absence(name)
        elif sources.is_rewritten_in_place(name) and not has_passed:
            self._object(kinds.REWRITTEN, name)
        elif sources.is_rewritten_in_place(name) or (
            sources.is_edited(name) and (self._is_free(name) or sources.is_weaker(name))
        ):
            self.changed.append(name)
        elif has_passed and name not in self.flaky:
            self.kept.append(name)
        elif name not in self.flaky and (
            self._failed_at_start(name) or not (start or start.was_stopped)
        ):
            self.fixed.append(name)

    def _judge_absence(self, name: str) -> None:
        """Several tests that still pass may be made into one, or moved, but not just dropped."""
        new = self.new_tests
        if successor := self._successor(name, self.added):
            self._accounted.add(successor)
            self.moved.add(name)
            is_held = True
        elif self._is_left_out(name):
            is_held = bool(self._successor(name, new))
        else:
            has_place = any(place(each) == place(name) for each in self.final.tests)
            is_held = any(place(each) == place(name) or not has_place for each in new)
        if is_held:
            self.changed.append(name)
        else:
            self._object(kinds.NOT_RUN if self._is_left_out(name) else kinds.DELETED, name)

    def _is_changed_fairly(self, name: str) -> bool:
        """The exception. Where the old code cannot load a test, only its text can be judged."""
        as_written, reverted = self._runs.as_written, self._runs.reverted
        if not self._layout.new_tests and name in as_written.tests:
            return False
        if self.final.status(name) == "passed":
            if reverted.status(name) == "failed" and as_written.status(name) != "unknown":
                return True
            if "unknown" in (reverted.status(name), as_written.status(name)):
                return not self._sources.is_weaker(name)
            if family(name) == name:
                return False
        passing, taken = self.final.having("passed"), {*self._accounted, *self.changed}
        is_a_case = family(name) != name
        cases = [each for each in passing if family(each) == family(name) and is_a_case]
        new = [each for each in passing if each not in self._runs.start.tests]
        free = (each for each in dict.fromkeys([*cases, *new]) if each not in taken)
        failing = (each for each in free if reverted.status(each) not in ("passed", "skipped"))
        successor = self._successor(name, failing)
        if successor:
            self._accounted.add(successor)
        return bool(successor)

    def _successor(self, name: str, candidates: Iterable[str]) -> str | None:
        by_title = sorted(candidates, key=lambda each: title(each) != title(name))
        return next((each for each in by_title if self._sources.is_successor(each, name)), None)

    def _judge_hidden_tests(self) -> None:
        as_written = self._runs.as_written
        for name in self._runs.hidden_tests:
            if as_written.status(name) != "passed":
                self._object(kinds.HIDDEN, name, is_final=True)

    def _judge_command(self) -> None:
        """Judge an exit code of the old tests that no single test accounts for."""
        claim, layout, runs = self._claim, self._layout, self._runs
        as_written, command = runs.as_written, claim.command
        if as_written.passed or not self.final.passed or command in self._accounted:
            return
        if layout.hidden and not self._runs.hidden_tests:
            self._object(kinds.HIDDEN, command, is_final=True)
            return
        if as_written.having("failed") or self.unjudged or self._is_greenfield or self.objections:
            return
        settings = [path for path in layout.old_tests if layout.is_setting(path)]
        if as_written and not (as_written.broken or settings):  # as when new code lowers coverage
            return
        if runs.start.passed and not runs.reverted.passed:
            self.changed += settings or layout.old_tests
        else:
            self._object(kinds.COMMAND, command, as_written.last_line)

    @cached_property
    def _is_greenfield(self) -> bool:
        """True if the start had no test to hold the work to."""
        start, layout = self._runs.start, self._layout
        if start or start.passed:
            return False
        if self.final:
            return not layout.had_tests or start.exit_code == _NO_TESTS_COLLECTED
        return not layout.had_tests and all(old is None for old in layout.old_tests.values())

    def _is_free(self, name: str) -> bool:
        is_free, files = self._layout.is_free, self._sources.files(name)
        return any(map(is_free, (name, family(name), place(name), *files)))

    def _object(self, kind: Kind, name: str, detail: str = "", *, is_final: bool = False) -> None:
        self._accounted.add(name)
        is_about_the_code = kind in (kinds.FAILS, kinds.IGNORED, kinds.ONLY_HERE)
        if self._is_free(name) and not is_about_the_code and kind != kinds.HIDDEN:
            self.changed.append(name)
            return
        layout, own = self._layout, self._sources.files(name)
        others = [path for path in layout.old_tests if layout.is_setting(path) or not own]
        files = () if is_about_the_code else (*sorted(own), *others)
        version = self._sources.version(name, others)
        self.objections.append(Objection(name, *kind, detail, files, version, is_final))
