import signal
import socket
from collections import Counter

import pytest
from temporalio.api.enums.v1 import PendingActivityState

TWO_STEPS = """
roles:
  first: {prompt: "Begin {{ task }}", next: second}
  second: {prompt: Go on, next: look}
  look: {run: "git status --porcelain"}
"""
CANCELLING = PendingActivityState.PENDING_ACTIVITY_STATE_CANCEL_REQUESTED


def test_a_killed_workers_plays_go_on_from_their_last_spawn_and_all_merge(team):
    team.commit(
        TWO_STEPS
        + "matrix: {item: [a, b, c, d]}\n"
        + "workspace: {merge: true, verify: 'test -f {{ item }}-first.txt'}"
    )
    for item in "abcd":
        team.hold(f"{item}-second", "doomed")
    busy = [team.hold(f"{item}-first", "survivor") for item in "abcd"]
    doomed = team.worker("doomed", "-n", "2")
    client = team.play("--html", "report.html")
    team.eventually(lambda: sum("second doomed" in spawn for spawn in team.spawns()) == 2)
    team.worker("survivor", "-n", "2")
    team.eventually(lambda: sum("survivor" in spawn for spawn in team.spawns()) == 2)
    doomed.kill()
    team.time_out(doomed, plays=2)
    for hold in busy:
        hold.unlink()

    code, result, _ = team.finish(client)

    assert code == 0
    assert [(p["outcome"], p["merged"], p["path"]) for p in result["plays"]] == 4 * [
        ("completed", True, ["first", "second", "look"])
    ]
    made = Counter(spawn.split()[0] for spawn in team.spawns())
    in_flight = {spawn.split()[0] for spawn in team.spawns() if "second doomed" in spawn}
    assert {name for name, times in made.items() if times > 1} == in_flight
    assert max(made.values()) == 2
    assert sum(play.get("unpriced_spawns", 0) for play in result["plays"]) == 2
    assert {file.stem for file in team.project.glob("*.txt")} == set(made)
    assert [ref for ref in team.refs("origin") if "heads" in ref] == ["refs/heads/main"]
    assert team.git("rev-parse", "HEAD") == team.refs("origin")["refs/heads/main"]
    assert "loop[d]" in (team.project / "report.html").read_text()


@pytest.mark.parametrize("journals", ["origin", "journals"])
def test_a_frozen_worker_that_wakes_gives_up_and_harms_nothing(team, journals):
    team.commit(TWO_STEPS)
    thaw, finish = team.hold("it-second", "frozen"), team.hold("it-second", "awake")
    frozen = team.worker("frozen")
    client = team.play("--journal-remote", journals)
    team.wait_for("it-second frozen")
    frozen.send_signal(signal.SIGSTOP)
    team.time_out(frozen, plays=1)
    team.worker("awake")
    team.wait_for("it-second awake")

    thaw.unlink()
    frozen.send_signal(signal.SIGCONT)
    team.eventually(lambda: "another worker has taken loop" in team.log("frozen"))
    finish.unlink()
    code, result, _ = team.finish(client)

    (play,) = result["plays"]
    assert (code, play["path"]) == (0, ["first", "second", "look"])
    assert team.spawns() == ["it-first frozen", "it-second frozen", "it-second awake"]
    assert play["reason"] == "?? it-first.txt\n?? it-second.txt", "it is still uncommitted"
    assert team.git("show", f"{play['branch']}:it-first.txt") == "frozen"
    assert team.git("show", f"{play['branch']}:it-second.txt") == "awake"
    has_journals = any(ref.startswith("refs/looppool/") for ref in team.refs("origin"))
    assert has_journals == (journals == "origin")


def test_a_worker_that_is_shut_down_hands_its_play_on_and_the_conversation_starts_again(team):
    team.commit("""
        roles:
          first: {prompt: "{{ message }}", session: live, next: second}
          second:
            prompt: Judge
            next: [{when: iteration < 2, to: first, message: Once more}, complete]
    """)
    team.hold("it-second", "leaving")
    leaving = team.worker("leaving")
    client = team.play("Paint the fence")
    team.wait_for("it-second leaving")
    leaving.terminate()
    assert leaving.wait() == 0
    team.worker("staying")

    code, result, _ = team.finish(client)

    assert (code, result["plays"][0]["path"]) == (0, ["first", "second"] * 2)
    prompt = (team.folder / "prompt-it-first-2").read_text()
    assert prompt.startswith("Paint the fence") and prompt.endswith("Once more")


def test_a_file_that_the_play_hid_from_git_moves_with_it_and_is_in_the_report(team):
    team.commit("""
        roles:
          hide: {run: "echo Hidden > notes; echo notes > .gitignore", pass: second}
          second: {prompt: Go on, next: look}
          look: {run: "cat notes; echo {{ changes.files | join(' ') }}"}
    """)
    team.hold("it-second", "leaving")
    leaving = team.worker("leaving")
    client = team.play("--html", "report.html")
    team.wait_for("it-second leaving")
    leaving.terminate()
    assert leaving.wait() == 0
    team.worker("staying")

    code, result, _ = team.finish(client)

    assert (code, result["plays"][0]["reason"]) == (0, "Hidden\n.gitignore it-second.txt notes")
    assert ">Hidden<" in (team.project / "report.html").read_text()


def test_a_closed_client_attaches_again_without_playing_anything_twice(team):
    team.commit(TWO_STEPS)
    hold = team.hold("it-second", "one")
    team.worker("one")
    client = team.play()
    team.wait_for("it-second one")
    client.send_signal(signal.SIGINT)
    code, _, said = team.finish(client)
    assert code == 130 and "go on elsewhere" in said

    code, _, said = team.cli("resume", "-p", "no:temporal")
    assert code == 2 and "is played elsewhere" in said
    hold.unlink()
    team.eventually(lambda: "completed" in team.log("one"))
    code, result, _ = team.cli("resume", "--json")

    assert (code, result["plays"][0]["cost_usd"]) == (0, 2.0)
    assert team.spawns() == ["it-first one", "it-second one"]


def test_stop_cancels_even_with_the_client_closed_and_resume_goes_on(team):
    team.commit(TWO_STEPS + "matrix: {item: [a, b]}")
    holds = [team.hold(f"{item}-second", "one") for item in "ab"]
    team.worker("one", hears_soon=True)
    client = team.play()
    team.eventually(lambda: len(team.spawns()) == 2)
    client.kill()
    client.wait()

    team.cli("stop", "--now")

    assert len(team.spawns()) == 2
    _, stopped, _ = team.cli("show", "--json")
    assert [play["outcome"] for play in stopped["plays"]] == ["interrupted"]
    for hold in holds:
        hold.unlink()
    code, result, _ = team.cli("resume", "--json")
    assert (code, len(result["plays"]), len(team.spawns())) == (0, 2, 5)


def test_a_play_that_is_stopped_while_its_worker_is_dead_is_paused(team):
    team.commit(TWO_STEPS)
    team.hold("it-first", "dead")
    dead = team.worker("dead")
    client = team.play()
    team.wait_for("it-first dead")
    dead.kill()
    team.worker("other")

    team.cli("stop")
    team.eventually(lambda: [a.state for a in team.server.activities().values()] == [CANCELLING])
    ((workflow_id, activity),) = team.server.activities().items()
    team.server.set_heartbeat_timeout(workflow_id, activity, 1)

    code, result, _ = team.finish(client)
    assert (code, result["plays"][0]["reason"]) == (5, "stopped by `looppool stop`")


def test_max_cost_holds_across_workers_and_resumes(team):
    team.commit("matrix: {item: [a, b, c, d]}\nroles: {first: {prompt: Work}}")
    one = team.worker("one")
    code, _, _ = team.finish(team.play("--max-cost", "3", "--limit", "2"))
    assert code == 0
    one.terminate()
    one.wait()
    team.worker("two")

    code, result, said = team.cli("resume", "--json")

    assert (code, len(result["pending"])) == (3, 1) and "$3.00 of $3.00" in said
    assert [spawn.split()[1] for spawn in team.spawns()] == ["one", "one", "two"]


def test_a_question_pauses_and_a_red_verify_keeps_the_branch_to_be_mended(team):
    team.commit("""
        workspace: {merge: true, verify: test -f mended}
        roles:
          first: {prompt: Work, next: gate}
          gate: {ask: "Merge it?"}
    """)
    team.worker("one")
    assert team.finish(team.play())[0] == 5

    code, result, _ = team.cli("resume", "--approve", "--json")
    (play,) = result["plays"]
    assert (code, play["merged"]) == (4, False) and play["branch"] in play["reason"]
    assert not (team.project / "it-first.txt").exists()

    team.git("checkout", "-q", play["branch"])
    (team.project / "mended").touch()
    team.git("add", "mended")
    team.git("commit", "-qm", "Mend")
    team.git("checkout", "-q", "main")
    code, _, said = team.cli("resume")
    assert code == 2 and f"git push origin {play['branch']}" in said
    team.git("push", "-q", "origin", play["branch"])
    assert team.cli("resume")[0] == 0
    assert (team.project / "it-first.txt").exists() and team.spawns() == ["it-first one"]


def test_a_worker_plays_only_from_the_remotes_that_it_allows(team):
    team.commit(TWO_STEPS)
    team.worker("choosy", "--allow-remote", str(team.folder / "journals"))

    code, result, _ = team.finish(team.play())

    assert code == 4 and "--allow-remote" in result["plays"][0]["reason"]
    assert team.spawns() == []


def test_what_workers_could_not_reach_is_refused_before_a_run_is_made(team):
    team.commit(TWO_STEPS, push=False)
    code, _, said = team.finish(team.play())
    assert code == 2 and "is not on origin" in said and "push it first" in said

    code, _, said = team.finish(team.play("--remote", "upstream"))
    assert code == 2 and "no git remote 'upstream'" in said

    team.git("push", "-q", "origin", "main")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        team.address = f"127.0.0.1:{deaf.getsockname()[1]}"
        code, _, said = team.finish(team.play())
    assert code == 2 and f"Temporal at {team.address} cannot be used" in said
    assert not list(team.project.glob(".looppool/runs/*"))
