"""What a proof is given, and what it finds."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol

from msgspec import Struct

from looppool.types.playbook import ProofKeys

Grade = Literal["unproved", "checked", "proved"]
"""The grades, from the lowest to the highest."""


class TestResult(Struct, frozen=True, omit_defaults=True):
    """What became of one test."""

    __test__: ClassVar = False  # or pytest would collect the class where a test imports it

    name: str
    """Its place and its title, as in `tests/test_a.py::Group::test_b[case]`."""
    status: Literal["passed", "failed", "skipped", "broken"]
    """What became of it.

    `broken` is for a file or package whose tests would not load. Its name begins theirs.
    """
    message: str = ""
    """Why the test failed or was skipped, if its runner says."""


class TestRun(Struct, frozen=True):
    """One run of a proof's command."""

    __test__: ClassVar = False

    exit_code: int
    """The command's exit code. It is negative if the command was stopped, as by a timeout."""
    tests: dict[str, TestResult] = {}
    """The results by name. There are none if no plugin knows the command's test runner."""
    output: str = ""
    """The start and the end of what the command printed."""
    edits: tuple[str, ...] = ()
    """The tracked files that the command changed in a clean copy."""
    seconds: float = 0
    """How long the command took."""

    @property
    def passed(self) -> bool:
        """True if the exit code is 0."""
        return self.exit_code == 0


class TestCommand(Struct, frozen=True, kw_only=True):
    """A proof's command that is about to be run. Plugins may change its `env` in place."""

    __test__: ClassVar = False

    env: dict[str, str]
    """The whole environment."""
    text: str
    """The command, as it is shown to people."""
    cwd: Path
    """The folder that it runs in: the play's own, or a clean copy."""
    folder: Path
    """An empty folder for this run's results. A line of output that names it is not shown."""
    keys: ProofKeys
    """The role's `proof`, rendered."""
    is_clean: bool
    """True in a clean copy, where a runner should go on after a failure."""
    is_mixed: bool
    """True if the tests and the code are of different moments, and so may not fit each other."""

    def __repr__(self) -> str:  # the environment must not reach a log
        return f"<TestCommand {self.text!r}>"


class Objection(Struct, frozen=True, omit_defaults=True):
    """A reason to refuse a claim. Two with one `subject` and one `problem` are the same."""

    subject: str
    """The name of a test, or of a file."""
    problem: str
    """What is wrong, as a sentence that can head a list of subjects."""
    advice: str = ""
    """What the agent is to do."""
    detail: str = ""
    """What is shown in brackets after the subject, such as a failed assertion."""
    files: tuple[str, ...] = ()
    """The files whose diff a person is shown if the agent disputes it."""
    version: str = ""
    """A fingerprint of what is objected to. An approval holds while this stays the same."""
    is_final: bool = False
    """True for what no person is asked about, such as a test that simply fails."""


class Findings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a proof found. Those of several plugins are added up, and the lowest grade holds."""

    grade: Grade | None = None
    """How much was proved. A plugin that only adds a check of its own leaves this as None."""
    command: str | None = None
    """The command that ran the tests, or None if none did."""
    kept: int = 0
    """The number of tests that passed at the start, and pass now as they were written then."""
    fixed: int = 0
    """The number of tests that failed at the start, and pass now as they were written then."""
    added: int = 0
    """The number of new tests that pass."""
    changed: tuple[str, ...] = ()
    """The tests that were changed, replaced or removed."""
    notes: tuple[str, ...] = ()
    """Sentences for people, which say what could not be checked and why."""
    objections: tuple[Objection, ...] = ()
    """The reasons to refuse the claim. With any, the proof role fails."""
    approved: tuple[Objection, ...] = ()
    """The objections that a person has set aside."""

    def to_json(self) -> dict[str, Any]:
        """Return the findings as `--json` and templates have them."""
        facts: dict[str, Any] = {
            "grade": self.grade,
            "command": self.command,
            "kept": self.kept,
            "fixed": self.fixed,
            "added": self.added,
            "changed": list(self.changed),
            "notes": list(self.notes),
        }
        if self.objections:
            facts["objections"] = [
                {"subject": objection.subject, "problem": objection.problem}
                for objection in self.objections
            ]
        return facts


UNPROVED = Findings(grade="unproved")


class Claim(Protocol):
    """The claim that some work is done: its files, and the means to run the tests on them.

    Paths start at the play's folder. The start is the play's, or the entry of a `playbook` role.
    """

    @property
    def command(self) -> str:
        """The proof role's command, as it is shown to people."""

    @property
    def keys(self) -> ProofKeys:
        """The role's `proof`, rendered. `hidden` is an absolute path."""

    @property
    def result(self) -> TestRun:
        """The command's run in the play's own folder. For a trial, that is the user's checkout."""

    @property
    def first_result(self) -> TestRun | None:
        """Its run there before anything else was spawned, if the playbook begins with one."""

    @property
    def obstacle(self) -> str | None:
        """Why there can be no clean copy, as outside git. No file is known then."""

    @property
    def files(self) -> Sequence[str]:
        """The files at the start, except those that git ignores."""

    @property
    def changed(self) -> Sequence[str]:
        """The files that a commit would add, change or delete."""

    @property
    def uncommitted(self) -> Sequence[str]:
        """The files that already differed from the last commit at the start."""

    @property
    def ignored(self) -> Sequence[str]:
        """The files that agents have added or changed, and that no commit would hold."""

    def before(self, path: str) -> bytes | None:
        """A file's content at the start, or None if it was not there."""

    def after(self, path: str) -> bytes | None:
        """A file's content now, or None if a commit would not hold it."""

    def run(
        self,
        files: Mapping[str, bytes | None] | None = None,
        *,
        at_start: bool = False,
        with_ignored: bool = False,
        again: bool = False,
        is_secret: bool = False,
        timeout_seconds: float | None = None,
    ) -> TestRun:
        """Run the command in a clean copy of the files as they are now, or were `at_start`.

        `files` are laid over the copy, where None deletes one. The result is remembered for the
        whole run, so asking twice costs nothing; `again` asks for a second one. With `is_secret`,
        only the tests' names and statuses are kept. `timeout_seconds` shortens the role's timeout.
        """
