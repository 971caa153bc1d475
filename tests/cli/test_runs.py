"""`runs`, `show` and `doctor`."""

import json
import shlex

import pytest

import looppool
from looppool import SpawnResult
from tests.support.inner_pytest import looppool_here

JUDGE = """
roles:
  judge: {prompt: "{{ task }} {{ markers }}", markers: {"[OK]": complete, "[WAIT]": pause}}
"""


def test_show_explains_each_spawn_and_how_to_go_on(project):
    replies = [
        SpawnResult("", 1, "Overloaded"),
        "Hm \x1b[2J",
        SpawnResult("[WAIT] Look", cost_usd=2),
    ]
    run = project.play(JUDGE, "Paint it", replies={"judge": replies})
    shown = looppool_here(project, "show").out
    for words in ("Paint it", "Overloaded", "no marker", "$2.00 + unknown", f"resume {run.id}"):
        assert words in shown
    assert r"Hm \x1b[2J" in looppool_here(project, "show", run.id[-5:], "--spawn", "2").out
    (play,) = looppool_here(project, "show", "--json").json["plays"]
    assert [spawn["verdict"] for spawn in play["spawns"]] == ["failed", "refused", "accepted"]


def test_pruning_spares_the_latest_and_what_can_be_resumed(project):
    ids = [project.play(JUDGE, "Go", replies={"judge": r}).id for r in ("[OK]", "[WAIT]", "[OK]")]

    def left(*flags):
        assert looppool_here(project, "runs", "--prune", *flags).code == 0
        return [run["run"] for run in looppool_here(project, "runs", "--json").json["runs"]]

    assert left() == left("--older-than", "1d") == left("--keep", "0", "--dry-run") == ids
    assert left("--keep", "1") == ids[1:]
    assert left("--keep", "1", "--resumable") == ids[2:]


GUARDED = "roles: {worker: {prompt: Work, protect: ['notes/**']}}\n"


def meanwhile(*names):
    """Make a worker, during whose first spawn the user writes these files."""

    def write(request):
        for name in names:
            (request.cwd / name).parent.mkdir(exist_ok=True)
            (request.cwd / name).write_text("My only copy.")
        return "Done."

    return {"worker": [write, "Done."]}


@pytest.mark.parametrize("verbosity", [-1, 0])
def test_what_a_guard_set_aside_is_named_and_is_not_pruned(project, capsys, verbosity):
    project.commit()
    run = project.play(GUARDED, replies=meanwhile("notes/mine.md"), flags={"verbosity": verbosity})
    refused = f".looppool/runs/{run.id}/plays/playbook/refused"
    named = f"notes/mine.md in {refused}/00001"
    assert run.outcome == "completed" and named in capsys.readouterr().err
    assert named in looppool_here(project, "show").out
    (play,) = looppool_here(project, "show", "--json").json["plays"]
    assert [project.read(path) for path in play["set_aside"]] == ["My only copy."]

    prune = ("runs", "--prune", "--keep", "0", "--resumable")
    said = looppool_here(project, *prune).out
    assert project.read(f"{refused}/00001/notes/mine.md") == "My only copy."
    assert f"kept {run.id}" in said and "notes/mine.md" in said and "delete" in said
    (project.path / refused / "00001/notes/mine.md").unlink()
    assert "pruned 1 of 1" in looppool_here(project, *prune).out


def test_the_list_of_what_was_set_aside_is_short_and_printable(project):
    project.commit()
    names = ["notes/\x1b[2J", *(f"notes/{number}" for number in range(40))]
    project.play(GUARDED + "matrix: {n: [1, 2, 3, 4, 5, 6, 7]}", replies=meanwhile(*names))
    shown = looppool_here(project, "show").out
    assert "287 files" in shown and r"notes/\x1b[2J" in shown and "\x1b" not in shown
    assert shown.count("and 36 more in .looppool") == 5 and "2 more folders" in shown
    assert "41 files" in looppool_here(project, "show", "-k", "playbook[3]").out


def test_a_link_that_was_set_aside_is_not_followed(project):
    def link(request):
        (request.cwd / "notes").mkdir()
        (request.cwd / "notes/home").symlink_to(project.home.parent)
        return "Done."

    project.play(GUARDED, replies={"worker": [link, "Done."]})
    assert "  notes/home in " in looppool_here(project, "show").out


def test_one_unreadable_run_does_not_hide_the_others(project):
    for _ in range(2):
        project.play(JUDGE, "Go", replies={"judge": "[OK]"})
    (looppool.open_run().folder / "run.json").write_text("{")
    listed = looppool_here(project, "runs").out
    assert "completed" in listed and "unreadable" in listed


def doctor(project):
    done = project.cli("doctor", "--json")
    return done.code, {found["subject"]: found["status"] for found in json.loads(done.out)}


def test_doctor_checks_claude_its_login_and_git_and_calls_no_model(project, model):
    code, found = doctor(project)
    assert (code, found["claude"], found["project"]) == (1, "error", "warning")

    server = model(lambda request: "Unwanted.")
    project.commit()
    code, found = doctor(project)
    assert code == 0 and {found[name] for name in ("claude", "login", "git", "project")} == {"ok"}

    del project.env["ANTHROPIC_API_KEY"]
    code, found = doctor(project)
    assert (code, found["login"], server.requests) == (1, "error", [])


@pytest.mark.parametrize(("version", "status"), [("2.1.186", "warning"), ("2.1.187", "ok")])
def test_doctor_warns_of_a_claude_older_than_any_that_was_tried(project, version, status):
    project.write("../home/no-claude", f"#!/bin/sh\necho {version}").chmod(0o755)
    assert doctor(project)[1]["claude"] == status


@pytest.mark.parametrize("budget", ["iterations", "spawns"])
def test_the_command_that_show_offers_takes_an_exhausted_play_further(project, budget):
    endless = """
    roles:
      work: {prompt: Go, agent: {command: [cat]}, markers: {NEVER: complete}, next: work}
    """
    project.play(endless, set={f"budget.{budget}": 1})
    (command,) = looppool_here(project, "show", "--json").json["resume"]
    looppool_here(project, *shlex.split(command)[1:])
    assert looppool.open_run().result().plays[0].path == ("work", "work")
