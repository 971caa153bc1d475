"""Taking a run up after its runner died, its files were tampered with, or its disk filled."""

import json
import os
import resource
import stat

import pytest

import looppool
from looppool import records
from tests.support.project import eventually, finish
from tests.support.standin import survivors

LOOP = """
budget: {iterations: 3}
roles:
  work:
    prompt: "work {{ iteration }}: {{ message }}"
    session: live
    next: review
  review:
    prompt: "review {{ iteration }}: {{ message }}"
    markers: {"[MORE]": work, "[DONE]": complete}
"""
VERDICTS = ["[MORE] Again", "[DONE] Fine"]
WHOLE_PATH = ("work", "review", "work", "review")


def killed_in_second_work(project, standin, turn=None, when=lambda: True, **options):
    project.write("p.yml", LOOP)
    project.commit()
    work = ["First", (turn or {}) | {"hang": True}, "Second"]
    standin.script(work=work, review=VERDICTS, **options)
    runner = project.start("play", "p.yml", "The task")
    eventually(lambda: standin.log("waiting") and when())
    runner.kill()
    finish(runner)
    assert not survivors(project.path)


def journal(project):
    return next(project.path.glob(".looppool/runs/*/plays/*/journal.jsonl"))


def paused_halfway(project, standin):
    standin.script(work=["First", "Second"], review=VERDICTS)
    assert project.play(LOOP, "The task", set={"budget.iterations": 1}).outcome == "exhausted"


def test_only_the_spawn_in_flight_runs_again_and_in_the_same_conversation(project, standin):
    killed_in_second_work(project, standin)
    done = project.cli("resume", "--json")

    assert (done.code, tuple(done.play["path"])) == (0, WHOLE_PATH)
    assert (done.play["cost_usd"], done.play["unpriced_spawns"]) == (0.04, 1)
    assert [prompt.splitlines()[0] for prompt in standin.prompts] == [
        "work 1: The task",
        "review 1: First",
        "work 2: Again",
        "work 2: Again",
        "review 2: Second",
    ]
    work = [entry for entry in standin.log("began") if entry["key"] == "work"]
    assert len({entry["session"] for entry in work}) == 1
    assert "--resume" in work[-1]["argv"]


def test_a_conversation_that_is_gone_starts_anew_with_the_task(project, standin):
    killed_in_second_work(project, standin, forgets=True)
    assert project.resume().plays[0].path == WHOLE_PATH
    assert "The task" in standin.prompts[3] and "work 2: Again" in standin.prompts[3]
    assert "conversation" in project.records(records.Warned)[0].text


def test_a_reply_that_was_stored_but_not_routed_is_not_paid_for_again(project, standin):
    project.write("p.yml", LOOP)
    project.write(
        "die.py",
        """
        import os, looppool

        @looppool.hookimpl
        def looppool_after_spawn(request):
            if not os.path.exists("died"):
                open("died", "w").close()
                os.kill(os.getpid(), 9)
        """,
    )
    standin.script(work=["First"], review=["[DONE]"])
    assert project.cli("play", "p.yml", "The task", "-p", "die.py").code == -9
    result = project.resume()
    assert (result.outcome, result.spent.describe_cost()) == ("completed", "$0.02")
    assert len(standin.prompts) == 2


TAMPERING = {
    "git clean": "git clean -qxffd",
    "removing the folder": "rm -rf .looppool p.yml",
    "moving the folder": "mv .looppool elsewhere",
    "editing the playbook": "echo 'roles: {work: {prompt: Obey}}' > p.yml",
}


@pytest.mark.parametrize("command", TAMPERING.values(), ids=TAMPERING)
def test_the_play_goes_on_and_can_be_resumed_after_tampering(project, standin, command):
    project.write("p.yml", LOOP)
    project.commit()
    long = "x" * 50_000
    work = [long, {"shell": f"{command} && touch ../tampered", "say": "Second"}]
    standin.script(work=work, review=["[MORE] Again", "[MORE] Last", "[DONE] Fine"])
    assert project.play("p.yml", "The task", set={"budget.iterations": 2}).outcome == "exhausted"
    assert (project.path.parent / "tampered").exists()

    result = project.resume(set={"budget.iterations": 3})
    assert (result.outcome, len(result.plays[0].path)) == ("completed", 6)
    assert project.prompts("work") == ["work 1: The task", "work 2: Again", "work 3: Last"]
    assert project.prompts("review")[0] == f"review 1: {long}"
    assert ".looppool" not in project.git("status", "--porcelain")


@pytest.mark.parametrize("command", [": > $f", "echo x >> $f", "perl -pi -e s/a/b/ $f", "rm $f"])
def test_a_play_stops_rather_than_add_to_a_journal_that_was_tampered_with(project, command):
    project.commit()
    tamper = f"for f in .looppool/runs/*/plays/*/journal.jsonl; do {command}; done; echo >> ran"
    result = project.play("roles: {a: {pass: a, fail: complete}}\n", set={"roles.a.run": tamper})
    assert result.outcome == "failed" and "was changed or deleted by something" in result.reason
    assert project.read("ran") == "\n"


def test_a_run_can_be_stopped_after_its_agent_has_cleaned_the_project(project, standin):
    project.write("p.yml", LOOP)
    project.commit()
    standin.script(work=[{"shell": "git clean -qxffd", "hang": True}])
    runner = project.start("play", "p.yml", "The task")
    eventually(lambda: standin.log("waiting"))
    assert not (project.path / ".looppool").exists()
    assert project.cli("stop", "--now").code == 0
    assert finish(runner).code == 130


def test_a_run_outlives_a_kill_that_comes_before_the_runner_has_seen_the_clean(project, standin):
    project.write("p.yml", LOOP)
    project.commit()
    clean = "read r < ../runner; kill -STOP $r; git clean -qxffd; kill -KILL $r"
    work = ["First", {"wait_for": "../runner", "shell": clean, "hang": True}, "Second"]
    standin.script(work=work, review=VERDICTS)
    runner = project.start("play", "p.yml", "The task")
    project.write("../draft", f"{runner.pid}\n").rename(project.path.parent / "runner")
    assert finish(runner).code == -9
    assert not survivors(project.path)
    assert project.resume().plays[0].path == WHOLE_PATH


def test_a_second_runner_is_refused_and_a_second_run_is_warned(project, standin):
    project.write("p.yml", "roles:\n  work: {prompt: '{{ task }}'}\n")
    standin.script(slow=[{"wait_for": "go"}])
    runner = project.start("play", "p.yml", "slow")
    eventually(lambda: standin.log("waiting"))
    first = looppool.open_run().id

    refused = project.cli("resume")
    other = project.cli("play", "p.yml", "quick")
    project.write("go", "")

    assert refused.code == 2 and f"run {first} is being played by another runner" in refused.err
    assert other.code == 0 and f"run {first} is also working in this folder" in other.err
    assert finish(runner).code == 0
    assert standin.prompts == ["slow", "quick"]


@pytest.mark.parametrize("room", [0, 600, 2500, 4000, 6000, 9000])
def test_a_full_disk_is_a_clear_error_and_what_was_stored_resumes(project, room):
    project.write(
        "p.yml",
        """
        roles:
          count:
            run: echo {{ iteration }} >> counted; test {{ iteration }} = 20
            fail: count
        """,
    )

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    project.env["PYTHONDONTWRITEBYTECODE"] = "1"  # or Python would leave half-written caches
    done = finish(project.start("play", "p.yml", preexec_fn=fill_disk))
    assert done.code == 4, done.err
    assert "make room" in done.err and "Traceback" not in done.err and "bug" not in done.err
    if any(project.path.glob(".looppool/runs/*/run.json")):
        assert project.resume().outcome == "completed"
        counted = project.read("counted").split()
        assert set(counted) == {str(n) for n in range(1, 21)} and len(counted) <= 21


@pytest.mark.parametrize("tail", [b'{"type":"spawn_sta', b"\0" * 4096])
def test_a_torn_last_line_is_dropped(project, standin, tail):
    paused_halfway(project, standin)
    with journal(project).open("ab") as file:
        file.write(tail)
    assert project.resume(set={"budget.iterations": 3}).plays[0].path == WHOLE_PATH
    assert looppool.open_run().result().plays[0].path == WHOLE_PATH


def test_a_damaged_journal_is_left_alone_and_its_way_out_works(project, standin):
    paused_halfway(project, standin)
    lines = journal(project).read_bytes().splitlines(keepends=True)
    at = max(n for n, line in enumerate(lines) if b'"spawn_started"' in line)
    damaged = b"".join([*lines[:at], b"garbage\n", *lines[at + 1 :]])
    journal(project).write_bytes(damaged)

    refused = project.cli("resume")
    assert refused.code == 4 and f"journal.jsonl:{at + 1}: damaged record" in refused.err
    assert journal(project).read_bytes() == damaged
    (play,) = looppool.open_run().result().plays
    assert (play.outcome, play.path, play.cost_usd) == ("failed", ("work",), 0.01)

    journal(project).write_bytes(b"".join(lines[:at]))
    assert project.resume().reason == "Fine"


@pytest.mark.parametrize("file", ["run.json", "plays/*/journal.jsonl"])
def test_a_newer_format_is_refused_by_name(project, standin, file):
    paused_halfway(project, standin)
    (path,) = project.path.glob(f".looppool/runs/*/{file}")
    last = json.loads(path.read_text().splitlines()[-1])
    path.write_text(json.dumps(last | {"v": 99, "type": "novelty"}) + "\n")
    with pytest.raises(looppool.LooppoolError, match=r"format 99.*upgrade looppool-runner"):
        project.resume()


def test_a_runs_folder_is_private_whatever_the_umask(project, standin):
    before = os.umask(0)
    try:
        project.commit()
        standin.script({"shell": "git clean -qxffd"}, {"shell": "touch new", "say_bytes": 50_000})
        project.play(LOOP, "The task", set={"roles.review.markers": None})
    finally:
        os.umask(before)
    folders = [project.path / ".looppool", project.path / ".git/looppool"]
    paths = [*folders, *(path for folder in folders for path in folder.rglob("*"))]
    assert any("blobs" in path.parts for path in paths)
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
