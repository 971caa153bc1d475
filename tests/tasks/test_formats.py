"""Tasks as people keep them. The samples are made up."""

import json
import unicodedata

import pytest

from looppool import UsageError, parse_task
from looppool.builtin.tasks import ProjectReader
from looppool.tasks.files import entries_in, mark_done

BACKLOG_MD = """---
id: TASK-{0}
title: >-
  Add flag: the
  {0}th
status: {1}
assignee:
  - '@somebody'
dependencies:{2}
---

## Acceptance Criteria
- [ ] #1 It is To Do until it works
"""


def test_backlog_md(backlog):
    collected = backlog.collect(
        {
            "t/task-10 - Ten.md": BACKLOG_MD.format(10, "To Do", " []"),
            "t/task-1 - One.md": BACKLOG_MD.format(1, "Done", " []"),
            "t/task-2 - Two.md": BACKLOG_MD.format(2, "In Progress", "\n  - task-1\n  - task-10"),
            "t/task-3 - Three.md": BACKLOG_MD.format(3, "To Do", " [task-1]"),
        }
    )
    assert list(collected.plays) == [
        f"p[t/task-{name}.md]" for name in ("3 - Three", "10 - Ten", "2 - Two")
    ]
    assert collected.needs.waiting() == {"p[t/task-2 - Two.md]": "needs t/task-10 - Ten.md"}
    task = collected.backlog.tasks["t/task-2 - Two.md"]
    assert (task.id, task.title) == ("TASK-2", "Add flag: the 2th")
    assert (collected.backlog.finished, collected.warnings) == (1, ())
    assert parse_task(task.text)["role"] is None


@pytest.mark.parametrize(
    "text",
    [
        *(f"---\ndepends_on: {need}\n---\n" for need in ("[t/02-b.md]", "02-b", "2", "['#2']")),
        "---\ndependsOn: [./02-b.md]  # it has the parser\n---\n",
        "---\nblocked-by: #2\n---\n",
        "---\nneeds:\n- B-7\n---\n",
        '+++\nneeds = ["B-7"]\n+++\n',
        "# A\n\n**Depends on:** b-7 (the parser)\n",
        "# A\n\nBlocked by ticket 2.\n",
        "> **Blocked by:** 02 The parser\n",
        "# A\n\n## Dependencies\n\n- [The parser](02-b.md)\n\n## Notes\n- 03-c\n",
        "| Status | Depends on |\n|---|---|\n| open | `02-b` |\n",
    ],
)
def test_a_dependency_is_an_id_a_path_or_a_stem(backlog, text):
    collected = backlog.collect({"t/01-a.md": text, "t/02-b.md": "ID: B-7", "t/03-c.md": "C"})
    assert collected.backlog.needs == {"t/01-a.md": ("t/02-b.md",)}
    assert collected.warnings == ()


@pytest.mark.parametrize(
    "text",
    [
        "---\ndepends_on: [null-check, task-2]\n---\n",
        "---\ndepends_on:\n  - null-check\nblocked_by: [task-2]\n---\n",
        "Depends on: task-1\nDepends on: task-2\n",
        "Depends on: task-1 & task-2",
        "**Dependencies:**\ntask-1, task-2\nIt is unlike task-3.",
        "## Dependencies\n- After task-1 and task-2\n- **Blocks:** task-3",
        "Depends on task-1 and on task-2 (not task-3)",
        "Depends on: task-1,\ntask-2\nIt is unlike task-3.",
        "## Dependencies\ntask-1\n\ntask-2\n## Notes\ntask-3",
        "## Dependencies\n| Task | Why |\n|---|---|\n| task-1 | Its API |\n| task-2 | Its data |\n",
        "## Dependencies\n### Ours\n- task-1\n### Related\n- task-3\n### Theirs\n- task-2",
        "## Dependencies\n- task-1\n  - Status: todo\n- task-2",
        "## Dependencies\nBlocks:\n- task-3\n\nIt waits for these:\n- task-1\n- task-2",
        {"title": "A", "dependencies": ["task-1"], "needs": [], "blockedBy": ["task-2"]},
    ],
)
def test_no_dependency_is_dropped(backlog, text):
    name = "t/a.md" if isinstance(text, str) else "t/a.json"
    files = {name: text, "t/null-check.md": "ID: task-1", "t/task-2.md": "B", "t/task-3.md": "C"}
    assert set(backlog.collect(files).backlog.needs[name]) == {"t/null-check.md", "t/task-2.md"}


@pytest.mark.parametrize(
    "written", ["01 02 03", "01 + 02 + 03", "01 through 03", "1-3", "#1 to #3", "T1..T3"]
)
def test_needs_may_be_a_row_of_numbers_or_a_range(backlog, written):
    files = {f"t/0{n}-x.md": f"ID: T{n}" for n in (1, 2, 3, 4)}
    needs = backlog.collect(files | {"t/a.md": f"Depends on: {written}"}).backlog.needs
    assert needs == {"t/a.md": tuple(files)[:3]}


@pytest.mark.parametrize(
    "text",
    [
        "It crashes on orders like {id: 7, status: cancelled}.",
        "Example: `{id: 7, status: cancelled}`",
        "## Steps\n1. Order: 7, status: cancelled",
        "## Dependencies\n- 001, status: done",
        "## State machine\n- state: closed",
        "| Endpoint | Status |\n|---|---|\n| /a | Done |\n| /b | Blocked |\n",
        *(f"Status: {words}" for words in ("Complete by Friday", "Done in part", "Done 2 of 5")),
        "Status: ~~Done~~ Reopened",
        *(f"**Status:** {words}" for words in ("[ ] Done", "Completed: 40%", "Fixed, reopened")),
        "## Expected\n- state: closed",
        "It prints:\n\n    status: completed",
        "## Parent\n| Ticket | Status |\n|---|---|\n| 3 | Done |",
        "**Status:** 🚧\n\nDone.",
        "To repeat it:\n- State: closed\n\nStatus: todo",
    ],
)
def test_a_word_for_done_need_not_be_the_tasks_status(backlog, text):
    assert backlog.names({"t/a.md": f"# A\n{text}"}) == ["t/a.md"]


@pytest.mark.parametrize(
    "text",
    [
        *("> **Status:** Done", "Status: ✅", "## Metadata\n- Status: done", "## B\nStatus: done"),
        *("**Due date:** 3 May, **Status:** Done", "T-12 · Status: Done"),
    ],
)
def test_a_status_may_stand_in_many_places(backlog, text):
    assert backlog.names({"t/a.md": f"# A\n{text}"}) == []


def test_a_need_of_a_subtask_is_one_of_its_task(backlog):
    tasks = [{"id": 1, "dependencies": ["2.1"]}, {"id": 2, "subtasks": [{"id": 1}]}]
    assert backlog.names({"t/a.json": tasks}) == ["2", "1"]


@pytest.mark.parametrize(
    ("data", "names", "warning"),
    [
        ({"name": "app", "work": [{"id": 1}, {"id": 2}]}, ["1", "2"], ""),
        ({"name": "app", "userStories": []}, [], ""),
        ({"id": "A", "title": "Mend it", "issues": []}, ["t/a.json"], ""),
        ({"id": "A", "status": "done", "tasks": [{"title": "A step"}]}, [], ""),
        ({"title": "Sprint", "tasks": ["a", "b"]}, ["t/a.json"], "its tasks are played as a part"),
        (
            {"phases": [{"name": "P", "tasks": [{"id": 1}]}]},
            ["p"],
            "its tasks are played as a part",
        ),
    ],
)
def test_an_object_is_a_task_or_holds_tasks(backlog, data, names, warning):
    assert backlog.names({"t/a.json": data}) == names
    assert [warning in each for each in backlog.collect().warnings] == [True] * bool(warning)


def test_a_box_keeps_its_id_however_an_editor_saves_it(backlog):
    text, axis = "- [ ] Café\n  One thing\n- [ ] Café\n  Two\n", {"glob": "*.md", "checklist": True}
    saved = unicodedata.normalize("NFD", text).replace("e t", "e\xa0t")
    assert backlog.names({"a.md": text}, **axis) == backlog.names({"a.md": saved}, **axis)


def test_no_box_is_hidden_by_what_was_left_open(backlog):
    axis = {"glob": "TODO.md", "checklist": True}
    assert len(backlog.names({"TODO.md": "- [ ] Parse <!-- too\n- [ ] B\n"}, **axis)) == 2
    with pytest.raises(UsageError, match=r"TODO\.md ends inside a code fence"):
        backlog.collect({"TODO.md": "- [ ] A\n  ```\n- [ ] B\n"}, **axis)


@pytest.mark.parametrize(
    "text", ["---\nblocks: [1]\n---", "**Blocks:** 1", "## Dependencies\nBlocks:\n- 1"]
)
def test_blocks_is_a_dependency_the_other_way_round(backlog, text):
    assert backlog.names({"t/1.md": "A", "t/2.md": text}) == ["t/2.md", "t/1.md"]


@pytest.mark.parametrize(
    "text",
    ["Depends on: none", "## Dependencies\nNone at present.", "```\nneeds: 2\n```", "needs: []"],
)
def test_what_names_no_dependency(backlog, text):
    collected = backlog.collect({"t/1.md": f"# A\n{text}", "t/2.md": "B"})
    assert (collected.backlog.needs, collected.warnings) == ({}, ())


NOTHING_TO_PLAY = ["done", "Completed", "closed", "RESOLVED", "merged", "cancelled", "obsolete"]
NOTHING_TO_PLAY += ["archived", "deferred", "Won't Do", "won’t do", "✅ Done on 2026-05-01"]


@pytest.mark.parametrize("status", NOTHING_TO_PLAY)
def test_nothing_to_play_means_the_same_in_read_task(backlog, status):
    text = f"---\nstatus: {status}\n---\nA\n"
    collected = backlog.collect({"t/1.md": text, "t/2.md": "Needs: 1"})
    waiting = {"p[t/2.md]": "needs t/1.md (deferred)"} if status == "deferred" else {}
    assert (list(collected.plays), collected.needs.waiting()) == (["p[t/2.md]"], waiting)
    assert parse_task(text)["open"] is False


def test_read_task_reads_a_json_file_that_is_one_task(backlog, project):
    task = {"id": 7, "title": "Add it", "role": "Architect", "status": "To Do", "dependsOn": [3]}
    backlog.write({"t/a.json": task, "t/b.json": [task], "t/c.json": "{", "t/d.md": "D"})
    one, *others = ProjectReader(project.path).read_tasks(
        ["t/a.json", "t/b.json", "t/c.json", "t/d.md"]
    )
    assert (one["id"], one["title"], one["needs"]) == ("7", "Add it", ["3"])
    assert (one["role"], one["state"], one["open"]) == ("architect", "todo", True)
    assert [(each["id"], each["state"]) for each in others] == [(stem, None) for stem in "bcd"]


def test_the_order_is_priority_and_then_natural(backlog):
    priorities = {"9": "", "10": "", "11": "low", "12": "High", "13": "P0", "2": "high"}
    files = {f"t/t-{n}.md": f"---\npriority: {word}\n---\n" for n, word in priorities.items()}
    assert backlog.names(files) == [f"t/t-{n}.md" for n in (13, 2, 12, 11, 9, 10)]


def test_task_master_ids_are_unique_only_within_a_tag(backlog):
    def tag(first):
        tasks = [
            {"id": 1, "title": "A", "status": first, "dependencies": [], "subtasks": []},
            {"id": 2, "title": "B", "status": "pending", "dependencies": [1]},
        ]
        return {"tasks": tasks, "metadata": {"description": "A tag"}}

    assert backlog.names({"t/tasks.json": {"master": tag("done")}}) == ["2"]
    collected = backlog.collect({"t/tasks.json": {"master": tag("done"), "ui": tag("pending")}})
    assert list(collected.plays) == ["p[master:2]", "p[ui:1]", "p[ui:2]"]
    assert collected.needs.waiting() == {"p[ui:2]": "needs ui:1"}


def test_in_beads_only_blocks_is_a_dependency(backlog):
    def bead(id, **links):
        needs = [{"issue_id": id, "depends_on_id": to, "type": t} for t, to in links.items()]
        return json.dumps({"id": id, "title": id, "status": "open", "dependencies": needs})

    lines = [bead("app-a1", Blocks="app-c3", related="app-b2"), bead("app-b2"), bead("app-c3")]
    assert backlog.collect({"t/b.jsonl": "\n".join(lines)}).backlog.needs == {"app-a1": ("app-c3",)}
    assert backlog.names({"t/b.jsonl": lines[1]}) == ["app-b2"]


def test_a_prd_goes_by_priority_and_its_text_has_the_criteria(backlog):
    stories = [
        {"id": f"US-{n}", "title": "Log in", "acceptanceCriteria": ["It is quick"]}
        | {"priority": 4 - n, "passes": n == 2, "notes": ""}
        for n in (1, 2, 3)
    ]
    collected = backlog.collect({"t/prd.json": {"description": "An app", "userStories": stories}})
    assert list(collected.plays) == ["p[US-3]", "p[US-1]"]
    assert collected.backlog.tasks["US-1"].text == "Log in\n\nacceptanceCriteria:\n- It is quick"


def test_a_file_of_data_that_is_one_task_keeps_its_path(backlog):
    files = {"t/1.json": {"title": "A", "tasks": ["x", "y"]}, "t/2.yml": "title: B\nneeds: [1]\n"}
    files["t/3.yml"] = "title: C\nstatus: done\n"
    assert backlog.collect(files).needs.waiting() == {"p[t/2.yml]": "needs t/1.json"}
    assert backlog.names() == ["t/1.json", "t/2.yml"]


CHECKLIST = """# Plan
## Setup
- [X] T001 Make the package
- [ ] T002 [P] Add the flag
  - [ ] with a test

  and docs
```
- [ ] An example
```
<!-- - [ ] A thought -->
- Later
  * [ ] Write the *manual*
1.\xa0[\xa0]\xa0Write the manual
- [ ] ~~Rewrite it~~
- [A](link.md)
"""


def test_a_checklist_has_a_task_for_each_top_level_box(backlog):
    tasks = backlog.collect({"t/a.md": CHECKLIST}, glob="t/*", checklist=True).backlog.tasks
    assert [name.partition("--")[0] for name in tasks] == ["T002", *["write-the-manual"] * 2]
    assert tasks["T002"].title == "Add the flag"
    assert "with a test\n\n  and docs\n\n(This is one item of t/a.md, under 'Setup'" in (
        tasks["T002"].text
    )
    names = backlog.names({"t/b.md": "- [ ] T002 Another"}, glob="t/*", checklist=True)
    assert (names[0], names[-1]) == ("t/a.md:T002", "t/b.md:T002")


@pytest.mark.parametrize(
    ("output", "names"),
    [
        ('[{"number": 10, "id": 9001, "title": "A"}][{"number": 2, "title": "B"}]', ["2", "10"]),
        ('{"id": "a", "state": {"name": "Done"}}\n{"id": "b"}\n', ["b"]),
        ("[bug] Mend it\r\n\r\nAdd it\r\n", ["[bug] Mend it", "Add it"]),
        ('["Mend it", "Add it"]', ["mend-it", "add-it"]),
        ("[]", []),
        ("null\n", []),
        ("", []),
    ],
)
def test_a_command_prints_json_or_lines(backlog, output, names):
    assert backlog.names({"out": output}, run="cat out") == names


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("a.json", '[\n{"id": 1,}]', r"t/a.json:2: not valid JSON"),
        ("a.jsonl", '{"id": 1}\n<<<<<<< HEAD\n', r"t/a.jsonl:2: not valid JSON"),
        ("a.json", "", "t/a.json: no tasks can be read"),
        ("a.json", {"a": 1, "b": 2}, "t/a.json: no task is found among its keys: a, b"),
        ("a.json", [{"id": 1}, 7], "t/a.json, entry 2: 7 is not a task"),
        ("a.json", [{"id": 1}, {"id": 1}], "entry 2: the id '1' is also that of t/a.json, entry 1"),
        ("a.json", [{"id": 1, "passes": "false"}], "passes is neither true nor false"),
        ("a.json", [{"id": 1, "status": ["done"]}], "status is not a text"),
        ("a.json", [{"id": 1, "needs": [[2]]}], "needs holds what is no id"),
        ("a.json", [{"id": 1, "needs": 2}, {"id": 2, "needs": 1}], "cycle: . needs ., and . needs"),
        ("a.md", "Depends on: a", "t/a.md: .* cycle: t/a.md needs t/a.md"),
        ("a.json", {"errors": ["rate limited"]}, "no task is found among its keys: errors"),
        ("a.yml", "userStories:\n  - id: US-1\n", "t/a.yml: a list of tasks in YAML"),
        ("a.yml", "# All\n- title: A\n", "t/a.yml: a list of tasks in YAML"),
        ("a.csv", "id,title\n1,A\n", "t/a.csv: no tasks can be read"),
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0", "t/a.png: no tasks can be read"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_file_and_cause(backlog, name, content, complaint):
    with pytest.raises(UsageError, match=complaint):
        backlog.collect({f"t/{name}": content})


@pytest.mark.parametrize(
    ("axis", "complaint"),
    [
        ({"run": "echo no login >&2; exit 4"}, r"(?s)p.yml:1: .* exit code 4 .*no login"),
        ({"run": """echo Loading; echo '[{"id": 1}]'"""}, "matrix.t:1: not valid JSON"),
        ({"run": "yes"}, "printed more than 64 MiB"),
        ({"run": "echo {{ tusk }}"}, "unknown variable 'tusk'"),
        ({"run": "true", "checklist": True}, "checklist reads tasks from files"),
        ({"run": "true", "glob": "*"}, "needs one source"),
        ({"golb": "*"}, "did you mean 'glob'"),
        ({"glob": "p.yml", "checklist": True}, "p.yml has no boxes"),
        ({"glob": "tickets/*"}, "no file that git would keep matches"),
    ],
)
def test_a_source_that_gives_no_tasks_is_refused(backlog, axis, complaint):
    with pytest.raises(UsageError, match=complaint):
        backlog.collect({}, **axis)


@pytest.mark.parametrize(
    ("files", "warning"),
    [
        ({"t/1.md": "Status: Parked"}, "t/1.md: the status 'Parked' is not known"),
        ({"t/1.md": "Status: blocked"}, "t/1.md: it is blocked by no task"),
        ({"t/1.md": "# A\n## B\n- State: closed"}, "its 'closed' may be about something else"),
        ({"t/1.md": "Priority: soon"}, "t/1.md: the priority 'soon' is not known"),
        ({"t/1.md": "Needs: 7"}, "t/1.md: it needs '7', which is no task here"),
        ({"t/1.md": "Needs: 2 more", "t/2.md": "Status: done"}, "it needs '2 more', which is no"),
        ({"t/1.md": "\n"}, "t/1.md: it is empty"),
        ({"t/1.md": "---\nid: 1\nA\n"}, "t/1.md: its front matter has no end"),
        ({"t/1.md": "- [ ] A\n- [ ] B\n"}, "t/1.md: it is played as one task"),
        ({"t/1.md": "A", "t/README.md": "Our tickets"}, "t/README.md is left out"),
    ],
)
def test_a_doubt_is_a_warning(backlog, files, warning):
    collected = backlog.collect(files)
    assert list(collected.plays) == ["p[t/1.md]"]
    assert [warning in each for each in collected.warnings] == [True]


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.md", "---\ntitle: To Do list\nstatus: 'To Do' # é\n---\nTo Do", ("'To Do'", "'Done'")),
        ("a.md", "# A\n\n**Status:** in_progress (é)\n", ("in_progress", "done")),
        ("a.md", "| Role | State |\n|---|---|\n| é | TODO |\n", ("TODO", "DONE")),
        ("a.md", "| é | Status |\n|---|---|\n| a | Blocked |\n| b | Open |", ("", "")),
        ("a.md", "# é\n## Actual\n- state: pending", ("", "")),
        ("a.md", "# é\nStatus: ready-for-agent", ("ready-for-agent", "done")),
        ("a.md", "---\ndone: false\n---\né", ("false", "true")),
        ("a.md", "# A\nStatus: 500 from the sérver\n", ("", "")),
        ("TODO.md", "- [X] é\n- [ ] B\n  - [ ] C\n- [ ] D", ("[ ] B", "[X] B")),
        ("a.json", '[ {"id":"b", "x": {"status": "é"},\n\t"status" :"Open"} ]', ("Open", "Done")),
        ("a.json", '{"é":{"tasks":["c",{"id":"b","done": false}]}}', ("false", "true")),
        ("a.jsonl", '{"id":"a","status":"é"}\n{"id":"b","status":"open"}\n', ("open", "done")),
    ],
)  # fmt: skip
@pytest.mark.parametrize(
    ("encoding", "line_end"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\n")],
)
def test_marking_changes_no_other_byte(project, name, before, after, encoding, line_end):
    def saved(text):
        return text.replace("\n", line_end).encode(encoding)

    (file := project.path / name).write_bytes(saved(before))
    entries = entries_in([name], project.path, is_checklist=name == "TODO.md")
    task = next((entry for entry in entries if entry.name == "b"), entries[0]).task
    mark_done(task, project.path, "done", is_checklist=name == "TODO.md")
    assert file.read_bytes() == saved(before.replace(*after))
