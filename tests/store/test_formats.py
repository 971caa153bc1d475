"""Runs as each format stored them. Those folders are never edited: a new format adds one."""

import json
import shutil
import typing
from pathlib import Path

import pytest

import looppool
from looppool import records
from tests.support.inner_pytest import looppool_here


def copy_in(project, format):
    runs = project.path / ".looppool/runs"
    shutil.copytree(Path(__file__).with_name(f"format-{format}"), runs, dirs_exist_ok=True)
    return [looppool.open_run(folder.name) for folder in sorted(runs.iterdir())]


@pytest.fixture
def stored(project):
    """Of format 1: a pool of two plays, and then one play that is paused at its second question."""
    return copy_in(project, 1)


def test_every_format_has_its_stored_runs():
    folders = sorted(path.name for path in Path(__file__).parent.glob("format-*"))
    assert folders == [f"format-{number}" for number in range(1, records.FORMAT + 1)]


def test_they_open_whole(project, stored):
    pool, single = (run.result() for run in stored)
    assert [(p.outcome, p.merged) for p in pool.plays] == [("completed", True), ("failed", False)]
    assert single.plays[0].path == ("worker", "worker", "left", "right", "panel", "gate")
    assert (single.outcome, single.spent.cost, single.spent.tokens) == ("paused", 0.75, 1010)
    copy_in(project, 3)
    copy_in(project, 4)
    runs = copy_in(project, 8)
    kinds = {type(r) for run in runs for play in run.manifest.plays for r in run.records(play)}
    assert kinds == set(typing.get_args(records.AnyRecord))
    for run in runs:
        for command in ("show", "report", "record"):
            assert looppool_here(project, command, run.id).code == 0


def test_they_resume_without_their_playbook(project, stored):
    result = project.resume(approve=True, replies={})
    assert (result.outcome, result.reason) == ("completed", "blue Use made-up-secret-1234 36000")


@pytest.mark.parametrize(
    ("outcome", "reason", "cause", "cap"),
    [
        (
            "exhausted",
            "spent $2 of $1 (to go on, resume with --set budget.cost=…)",
            "budget.cost",
            0,
        ),
        (
            "exhausted",
            "the run has had its 1h (to go on, resume with a higher --max-time)",
            "--max-time",
            0,
        ),
        (
            "exhausted",
            "used all 7 of its iterations (to go on, resume with --set roles.a b.iterations=…)",
            "roles.a b.iterations",
            7,
        ),
        ("failed", "workspace.verify failed, exit code 1", "workspace.verify", 0),
        ("paused", "Sure?\n(answer with `looppool resume --approve` or `--reject`)", "question", 0),
        ("aborted", "workspace.verify failed, says an agent", "", 0),
    ],
)
def test_an_ending_of_format_1_gets_its_cause(project, stored, outcome, reason, cause, cap):
    (journal,) = stored[-1].folder.glob("plays/*/journal.jsonl")
    ended = {"type": "ended", "v": 1, "at": 1, "ending": {"outcome": outcome, "reason": reason}}
    journal.write_text(journal.read_text() + json.dumps(ended) + "\n")
    ending = stored[-1].result().ending
    assert (ending.reason, ending.cause, ending.cap) == (reason, cause, cap)


def test_a_run_of_format_2_shows_its_changes_without_its_repository(project):
    (run,) = copy_in(project, 2)
    assert (run.result().ending.cause, run.result().ending.cap) == ("roles.last.iterations", 1)
    assert looppool_here(project, "report", "--html", "page.html").code == 0
    page = project.read("page.html")
    assert all(text in page for text in (">mine<", ">two<", ">[secret]<", "Put back when"))
    assert "made-up-secret" not in page


def test_a_run_of_format_2_resumes_with_its_changes(project):
    for name, text in {
        "app.py": "mine\ntwo\ntwo\n",
        "kept": "kept\n",
        ".gitignore": "*.log\n",
    }.items():
        project.write(name, text)
    (run,) = copy_in(project, 2)
    project.git("init", "-q")
    result = project.resume(set={"roles.last.iterations": 2})
    assert result.id == run.id and result.plays[0].path == ("worker", "worker", "last", "last")
    assert "@@ -1 +1,3 @@\n mine\n+two\n+two\n" in result.reason and "kept" not in result.reason


def test_a_run_of_format_3_tells_how_its_work_landed(project):
    (run,) = copy_in(project, 3)
    (play,) = run.result().plays
    assert (play.commit[:10], play.published) == ("009e355805", "pull/7")
    assert play.size == looppool.ChangeSize(files=1, added=1, removed=1)
    shown = looppool_here(project, "show").out
    assert "handed back: conflict with main in app" in shown and "notes.log" in shown


def test_a_run_of_format_4_tells_what_was_proved(project):
    (run,) = copy_in(project, 4)
    (play,) = run.result().plays
    assert (play.proof.grade, play.proof.kept, play.proof.fixed) == ("proved", 1, 1)
    shown = looppool_here(project, "show").out
    assert "is fit to judge the work" in shown and "1 test kept" in shown


def test_a_run_from_before_proofs_claims_none(project):
    copy_in(project, 3)
    assert looppool_here(project, "show", "--json").play["proof"]["grade"] == "unproved"


def test_a_run_of_format_5_resumes_in_its_sandbox(project, monkeypatch):
    copy_in(project, 5)
    monkeypatch.setenv("DEPLOY_TOKEN", "made-up-secret-0000")
    assert project.resume(approve=True).reason == "The token is hidden."


def test_a_run_of_format_6_resumes_after_its_outage_in_a_new_conversation(project):
    copy_in(project, 6)
    assert "an outage" in looppool_here(project, "show").out
    result = project.resume(replies={"work": lambda request: f"{request.conversation}"})
    assert (result.outcome, result.reason) == ("completed", "None")


def test_a_run_of_format_7_resumes_its_tasks_in_the_order_of_their_needs(project):
    (run,) = copy_in(project, 7)
    assert run.result().waiting == {"p[c]": "needs b"}
    titles = {"a": "First", "b": "Second", "c": "Third"}
    project.write("tasks.json", json.dumps([{"id": id, "title": titles[id]} for id in titles]))
    project.commit()
    result = project.resume(replies={})
    assert [play.reason for play in result.plays] == ["First", "Second", "Third"]


def test_a_run_of_format_8_tells_its_tries_and_that_it_was_undone(project):
    copy_in(project, 8)
    play = looppool_here(project, "show", "--json").play
    assert [(each["kept"], each["value"]) for each in play["tries"]] == [(True, 8), (False, 12)]
    assert play["undone"] and "10 → 8 (-20.0%): better" in looppool_here(project, "show").out
