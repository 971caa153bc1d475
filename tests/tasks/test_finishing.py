"""A merge finishes its task, by the task's own status or by a trailer."""

import json

import pytest

from looppool import records
from tests.support.inner_pytest import looppool_here
from tests.support.pool import GIT


@pytest.mark.parametrize("merge", ["squash", True])
def test_neighbouring_boxes_are_ticked_each_in_the_commit_of_its_work(backlog, project, merge):
    files = {"TODO.md": "- [ ] A\r\n- [ ] B\r\n- [ ] C\r\n"}
    backlog.commit(files, workspace={"merge": merge}, glob="TODO.md", checklist=True)
    together = "touch $HOME/at-{{ t }} {{ t }}.out; until test -f $HOME/at-a -a -f $HOME/at-b"
    result = backlog.play(workers=3, set={"roles.work.run": f"{together}; do sleep 0.01; done"})
    assert (project.path / "TODO.md").read_bytes() == b"- [x] A\r\n- [x] B\r\n- [x] C\r\n"
    for play in result.plays:
        changed = project.git("diff", "--name-only", f"{play.commit}^", play.commit)
        assert changed.split() == ["TODO.md", f"{play.id[2]}.out"]
    assert project.git("branch") == "* main" and not project.git("status", "--porcelain")
    project.write("TODO.md", "- [x] A\n- [ ] B\n- [x] C\n")
    assert backlog.names() == ["b"]


@pytest.mark.parametrize(("other", "word"), [("closed", "closed"), ("completed", "completed")])
def test_the_word_for_done_is_the_backlogs_own(backlog, project, other, word):
    lines = [{"id": "a", "status": other}, {"id": "b", "status": "in_progress"}]
    backlog.commit({"t/b.jsonl": "\n".join(map(json.dumps, lines))})
    backlog.play()
    assert project.read("t/b.jsonl").endswith(f'{{"id": "b", "status": "{word}"}}')


@pytest.mark.parametrize(
    ("merge", "more"), [("squash", ""), (True, f" && git add . && {GIT} commit -qm Mine")]
)
def test_a_task_with_no_status_is_finished_until_its_commit_is_reverted(
    backlog, project, merge, more
):
    backlog.commit({"t/a b.md": "# Add it"}, workspace={"merge": merge})
    first = backlog.play(set={"roles.work.run": f"touch out{more}"})
    assert (
        project.git("log", "-1", "--format=%(trailers:key=Looppool-Task,valueonly)") == "t/a b.md"
    )
    assert project.read("t/a b.md") == "# Add it"
    done = looppool_here(project, "play", "p.yml", "--json")
    assert (done.code, done.json) == (0, {"run": None, "outcome": "completed", "plays": []})
    assert looppool_here(project, "show", "--json").json["run"] == first.id
    project.git("revert", "HEAD")
    assert backlog.names() == ["t/a b.md"]
    project.git("revert", "HEAD")
    assert backlog.names() == []


@pytest.mark.parametrize(
    ("committed", "why"), [({}, "no commit has t/a.md"), ({"t/a.md": "Status: new"}, "uncommitted")]
)
def test_a_file_that_is_not_committed_is_spared_and_a_trailer_serves(
    backlog, project, committed, why
):
    backlog.commit(committed)
    project.write("t/a.md", "Status: todo\n\nMy notes")
    assert backlog.play().plays[0].merged
    assert why in project.records(records.Warned)[0].text
    assert project.read("t/a.md") == "Status: todo\n\nMy notes"
    project.commit()
    assert backlog.names() == []


def test_a_trailer_finishes_no_task_of_another_file(backlog, project):
    axis = {"glob": "*/tasks.md", "checklist": True}
    backlog.commit({}, **axis)
    project.write("1/tasks.md", "- [ ] T001 Make the package")
    backlog.play()
    project.write("2/tasks.md", "- [ ] T001 Add the flag")
    collected = backlog.collect()
    assert list(collected.plays) == ["p[2/tasks.md:T001]"]
    assert "open, but finished by a commit's trailer: 1/tasks.md:T001" in collected.warnings[0]
    assert backlog.names({}, run="echo T001") == ["T001"]


def test_a_trailer_finishes_no_task_of_another_project_in_the_repository(backlog, project):
    top = project.path
    project.commit()
    for folder in ("api", "web"):
        project.path = top / folder
        project.path.mkdir()
        backlog.write({"t/1.md": "A"})
        project.git("add", ".")
        project.git("commit", "-qm", "Plan")
        assert [play.merged for play in backlog.play().plays] == [True]
        assert backlog.names() == []


def test_a_branch_that_the_user_squashes_finishes_its_task(backlog, project):
    backlog.commit({"t/a.md": "A"}, workspace={"merge": False})
    project.git("merge", "--squash", backlog.play().plays[0].branch)
    project.git("commit", "--no-edit")
    assert backlog.names() == []


def test_boxes_with_the_same_words_are_not_mixed_up_when_one_is_deleted(backlog, project):
    api, cli, web = (f"# {part}\n- [ ] Update the docs\n" for part in ("API", "CLI", "Web"))
    backlog.commit({"TODO.md": api + cli + web}, glob="TODO.md", checklist=True)
    second = backlog.names()[1]
    backlog.play(limit=1)
    project.write("TODO.md", cli + web)
    project.commit()
    project.resume(select=second)
    assert project.read("TODO.md") == cli.replace("[ ]", "[x]") + web


def test_a_branch_that_edited_the_list_finishes_its_task_when_it_is_merged(backlog, project):
    axis = {"glob": "TODO.md", "checklist": True, "workspace": {"merge": False, "branch": "b"}}
    backlog.commit({"TODO.md": "- [ ] A\n"}, **axis)
    backlog.play(set={"roles.work.run": "echo Notes >> TODO.md"})
    project.git("merge", "b")
    project.git("branch", "-d", "b")
    assert backlog.names() == []


@pytest.mark.parametrize("revert", [("-m", "1", "HEAD"), ("HEAD^2",)])
def test_either_way_to_revert_a_true_merge_reopens_its_task(backlog, project, revert):
    backlog.commit({"t/a.md": "A"}, workspace={"merge": True})
    meanwhile = f"touch out; cd $LOOPPOOL_PROJECT; {GIT} commit -q --allow-empty -m Mine"
    backlog.play(set={"roles.work.run": meanwhile})
    assert backlog.names() == []
    project.git("revert", *revert)
    assert backlog.names() == ["t/a.md"]


def test_a_task_that_was_reworded_meanwhile_is_merged_with_a_warning(backlog, project):
    def work(request):
        project.write("TODO.md", "- [ ] Add it, later\n")
        project.commit()
        (request.cwd / "out").touch()
        return "Done."

    backlog.commit({"TODO.md": "- [ ] Add it\n"}, glob="TODO.md", checklist=True)
    assert backlog.play(replies={"work": work}).plays[0].merged
    assert "TODO.md no longer has it" in project.records(records.Warned)[0].text
    assert project.read("TODO.md") == "- [ ] Add it, later\n"


def test_a_project_in_a_subfolder_marks_and_reopens_its_own_tasks(backlog, project):
    project.commit()
    project.path = project.write("app/keep", "").parent
    backlog.write({"t/a.md": "Status: todo"})
    project.git("add", ".")
    project.git("commit", "-qm", "Plan")
    backlog.play()
    assert project.read("t/a.md") == "Status: done"
    project.write("t/a.md", "Status: todo")
    assert backlog.names() == ["t/a.md"]


def test_no_one_merge_finishes_a_task_that_has_several_plays(backlog, project):
    backlog.commit({"t/a.md": "Status: todo"})
    backlog.play(set={"matrix.side": ["api", "web"]}, select="api")
    assert project.read("a.out") and backlog.names() == ["t/a.md"]


def test_templates_see_a_text_with_fields(backlog, project):
    backlog.commit({"t/a.md": "---\nid: A-1\nneeds: [gone]\n---\n# Add it\n"})
    fields = "{{ [t, t.id, t.title, t.needs, t.path, t.text == read(t), t | upper] | tojson }}"
    ask = {"ask": "Go?", "pass": {"to": "complete", "message": fields}}
    backlog.play(set={"roles.work": ask})
    expected = ["t/a.md", "A-1", "Add it", ["gone"], "t/a.md", True, "T/A.MD"]
    assert json.loads(project.resume(approve=True).reason) == expected


@pytest.mark.parametrize(
    "child",
    [
        "matrix: {ticket: {glob: 't/*.md'}}",
        "matrix: {ticket: {glob: null, lines: list}}",
        "matrix: {ticket: [t/a.md]}\nroles: {implementor: {run: 'true', pass: tests}}",
    ],
)
def test_a_child_that_changes_the_source_inherits_no_tasks(project, child):
    project.write("t/a.md", "Status: done")
    project.write("list", "t/a.md")
    project.write("child.yml", f"extends: backlog\n{child}")
    project.commit()
    assert looppool_here(project, "check", "--strict", "child.yml").code == 0
    given = {"vars": {"test_command": "true"}, "set": {"roles.planner.next": "complete"}}
    project.play("child.yml", replies={"planner": "No need."}, **given)
    assert "Resolve the ticket t/a.md. \n\nStatus: done" in project.prompts("planner")[0]


def test_run_gives_plain_values_too(project):
    source = """echo '[{"os": "bsd", "bits": 64}, "any"]'; echo Cached >&2"""
    project.write(
        "p.yml", json.dumps({"matrix": {"on": {"run": source}}, "roles": {"a": {"run": ":"}}})
    )
    done = looppool_here(project, "play", "p.yml", "--collect-only")
    assert (done.out, done.err) == ("p[bsd-64]\np[any]\n", "warning: Cached\n")


@pytest.mark.parametrize("axis", [{"glob": "t/*"}, {"run": "cat t/* $HOME/more"}])
def test_a_recorded_run_of_tasks_passes_as_a_case(backlog, project, axis):
    (project.home / "more").touch()
    backlog.commit({"t/a.json": [{"id": 1, "needs": [2], "passes": False}, {"id": 2}]}, **axis)
    backlog.play()
    (project.home / "more").unlink()
    project.write("test_p.yml", looppool_here(project, "record").out)
    done = looppool_here(project, "test")
    assert done.code == 0, done.out
