"""`kanban` finishes only on a board that it can read, with nothing open."""

import pytest

import looppool
from looppool.testing.scratch import write_files

DONE = {"tasks/1-flag.md": "---\nrole: implementor\nstate: done\n---\n"}
OPEN = "---\nrole: implementor\nstate: todo\n---\n"


def finish(project, board, files):
    write_files(project.path, {"kanbans/1.md": board, **files})
    data = {"kanban_file": "kanbans/1.md", "tasks": [], "next_task": None}
    return project.play("kanban", "Go", replies={"manager": looppool.SpawnResult("", data=data)})


@pytest.mark.parametrize(
    ("board", "files", "named"),
    [
        ("- [ ] Add the flag\n- [ ] Docs\n", {}, "Add the flag"),
        ("- [x] Add the flag\n", {}, "Add the flag"),
        ("| Task | State |\n|---|---|\n| Add the flag | todo |\n", {}, "Add the flag"),
        ("# Board\n\nFirst the flag, then the docs.\n", {}, "First the flag"),
        ("## Done\n- tasks/1-flag.md\n## To do\n1. Write the docs\n", DONE, "Write the docs"),
        ("## Todo\r\n- tasks/2-gone.md\r\n## Done\r\n- tasks/1-flag.md\r\n", DONE, "2-gone"),
        ("## Todo\n- tasks/2 add the flag.md\n", {"tasks/2 add the flag.md": OPEN}, "add the flag"),
        ("- [Docs](<tasks/the docs.md>)\n", {"tasks/the docs.md": OPEN}, "the docs.md"),
        ("- [Docs](tasks/the%20docs.md)\n", {"tasks/the docs.md": OPEN}, "the docs.md"),
        ("## Done\n- tasks/1-flag.md\n## Pending\n-\u00a0Write the docs\n", DONE, "Write the docs"),
        ("| tasks/1-flag.md | done |\n| Write the docs | todo |\n", DONE, "Write the docs"),
        ("- Phase 1\n  - [x] tasks/1-flag.md\n  - [ ] Write the docs\n", DONE, "Write the docs"),
        ("## Done\n- tasks/1-flag.md\n## Plan\n1. [ ] Write the docs\n", DONE, "Write the docs"),
        ("tasks/1-flag.md\n## Todo\n### Phase 2\n  - Write the docs\n", DONE, "Write the docs"),
        ("# Feature request\n- [ ] Add the flag\n", {}, "Add the flag"),
        ("## Done\n- tasks/1-flag.md\n", {"tasks/1-flag.md": "Add it.\n"}, "never handed out"),
    ],
)
def test_it_refuses_to_finish(project, board, files, named):
    assert finish(project, board, files).outcome == "failed"
    assert named in project.prompts("manager")[1].partition("not complete")[2]


@pytest.mark.parametrize(
    "board",
    [
        "## Request\n- [ ] A flag\n\n## Todo\n\n## Done\n- tasks/1-flag.md: Add it\n",
        "## Todo\n- (none)\n## Review\n_Nothing._\n## Done\n- [x] 1-flag\n## Notes\n- Small.\n",
        "| Task | State | Review |\n|---|---|---|\n| tasks/1-flag.md | done | |\n",
        "## Request\nAdd:\n- [ ] A flag\n## Todo\n- (none left)\n## Done\n- tasks/1-flag.md\n",
        "# Backlog\n## Context\n- Small.\n## Work\n- tasks/1-flag.md\n  - [ ] A step of it\n",
        "## Todo\n- ~~Docs~~\n<!-- - [ ] Old -->\n## Done\n- [ ] tasks/1-flag.md\n",
    ],
)
def test_it_finishes_and_names_what_was_not_reviewed(project, board):
    reason = finish(project, board, DONE).reason
    assert reason.endswith("\nClosed with no review: tasks/1-flag.md")


def test_a_board_with_nothing_to_do_says_so(project):
    board = "# Flag\n## Request\nAdd a flag.\n## Todo\n---\n## Notes\nIt is there already.\n"
    assert finish(project, board, {}).reason.endswith("\nThe board has no task.")
