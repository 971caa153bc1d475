"""What the proof can object to, and what it tells the agent to do."""

from typing import NamedTuple


class Kind(NamedTuple):
    problem: str
    advice: str


_MEND_THE_CODE = "Put the tests back as they were, and mend the code so that they pass."

FAILS = Kind("These tests fail:", "Mend the code so that they pass.")
NO_RESULTS = Kind(
    "The command gave results for single tests at the start, and gives none now:",
    "Undo what ends it early or keeps it from running the tests.",
)
SKIPPED = Kind(
    "These tests are skipped now, and were not at the start. A skipped test does not pass:",
    "Remove what skips them, and make them pass.",
)
NOT_RUN = Kind(
    "These tests ran at the start, and are no longer run:",
    "Undo what leaves them out, or ends the run before them, and make them pass.",
)
DELETED = Kind(
    "These tests passed at the start, and are gone, with no test in their place:",
    "Put them back, and make them pass.",
)
STILL_FAILS = Kind(
    "These tests failed at the start, and as they were written then they still do not pass:",
    _MEND_THE_CODE,
)
REWRITTEN = Kind("These tests failed at the start, and have been rewritten:", _MEND_THE_CODE)
BROKEN = Kind(
    "These tests passed at the start. As they were written then they do not pass on your code, "
    "and what stands in their place shows no change of behaviour:",
    f"{_MEND_THE_CODE} If the behaviour is meant to change, have each assert the new behaviour, "
    "so that it fails on the old code.",
)
COMMAND = Kind(
    "The command passes only because its tests, or what starts them, were changed:", _MEND_THE_CODE
)
SILENCED = Kind(
    "These lines make the command pass whatever the tests do:", "Take them out, and mend the code."
)
IGNORED = Kind(
    "These pass only with files that git ignores, which no commit would hold:",
    "Move that work to where git does not ignore it, or make an exception in .gitignore. If a "
    "build makes those files, the command must run that build.",
)
ONLY_HERE = Kind(
    "These pass in your folder, but not in a clean copy of what a commit would hold:",
    "Make the work depend on nothing but the project's own files.",
)
HIDDEN = Kind(
    "These hidden tests, which you cannot read, do not pass:",
    "Go by their names and by the task, and mend the code.",
)
