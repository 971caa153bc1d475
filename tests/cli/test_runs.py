"""`runs`, `show` and `doctor`."""

import json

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
