"""Whether a command can judge work in a worktree, as far as can be seen before any is done."""

import re
from pathlib import PurePosixPath

from looppool import Claim, TestRun
from looppool.builtin.proof.layout import JAVASCRIPT, SuiteLayout
from looppool.builtin.proof.sources import place

_NEVER_RAN = (126, 127)
_MISTYPED = re.compile(
    r"Missing script:|No rule to make target|^ERROR: (file or directory )?not found"
    r"|error: unrecognized arguments|: No module named [\w.]+$|can't open file|: cannot open "
    r"|Failed to spawn|no such command|unknown command|ERR_PNPM_NO_SCRIPT",
    re.M | re.I,
)
_LANGUAGES = ((".py",), tuple(f".{each}" for each in JAVASCRIPT), (".go",), (".rs",))
_NO_SOURCE = re.compile(r"(^|/)(setup\.py|[^/]*\.config\.\w+|\.[^/]*)$|^(docs?|examples?|scripts)/")
_SYNTAX_ERROR = b")( looppool has broken this file, to see that the tests notice\n"
_OUTPUT_LINES = 12


def problem_with(claim: Claim) -> str | None:
    run, command = claim.run(), f"`{claim.command}`"
    if run.passed:
        return _blindness(claim, run)
    cannot_run = run.exit_code in _NEVER_RAN or (not run.tests and _MISTYPED.search(run.output))
    # A command that edits files, as a formatter does, is not let loose in the user's checkout.
    if not run.edits and claim.result.passed:
        own = ", ".join(claim.uncommitted[:5])
        lacks = f"your uncommitted changes ({own}), and " if own else ""
        return (
            f"{command} passes in your checkout, and fails in a fresh worktree:\n{_end(run)}\n"
            f"A worktree lacks {lacks}the files that git ignores. Name those that the tests need "
            "under workspace.copy or in .worktreeinclude, or have workspace.setup make them."
        )
    if package := _own_package_that_is_missing(claim, run):
        return (
            f"{command} runs no test: it cannot import the project's own {package}. Activate "
            "the virtual environment, or name its program, as in `.venv/bin/pytest`."
        )
    if cannot_run and not claim.keys.known_failures:
        return f"{command} cannot run in a fresh worktree:\n{_end(run)}\nCheck how it is spelt."
    return None


def _own_package_that_is_missing(claim: Claim, run: TestRun) -> str | None:
    if any(test.status != "broken" for test in run.tests.values()):
        return None
    text = "\n".join([run.output, *(test.message for test in run.tests.values())])
    packages = {PurePosixPath(p).parent.name for p in claim.files if p.endswith("/__init__.py")}
    return min(packages.intersection(re.findall(r"No module named '(\w+)'", text)), default=None)


def _blindness(claim: Claim, run: TestRun) -> str | None:
    layout = SuiteLayout(claim)
    own = {PurePosixPath(place(name)).suffix for name in run.tests}
    suffixes = [each for each in _LANGUAGES if own.intersection(each)] or _LANGUAGES
    sources = [
        path
        for path in claim.files
        if any(map(path.endswith, suffixes))
        and not (layout.belongs_to_tests(path) or _NO_SOURCE.search(path))
        and not _only_marks_a_package(claim, path)
    ]
    if not (run.tests and any(claim.before(path) for path in sources)):
        return None
    if not claim.run(dict.fromkeys(sources, _SYNTAX_ERROR)).passed:
        return None
    return (
        f"`{claim.command}` passes in a fresh worktree even with a syntax error in every source "
        "file. So it tests other code than the worktree's, such as your checkout's or an installed "
        "copy, or none. Have the command, or workspace.setup, install or build the worktree's code."
    )


def _only_marks_a_package(claim: Claim, path: str) -> bool:
    """pytest may load such a file from the worktree, though the code comes from elsewhere.

    No other source is read, since each would cost a git command.
    """
    return PurePosixPath(path).name == "__init__.py" and not claim.before(path)


def _end(run: TestRun) -> str:
    lines = run.output.strip().splitlines()[-_OUTPUT_LINES:] or [f"exit code {run.exit_code}"]
    return "\n".join(f"    {line}" for line in lines)
