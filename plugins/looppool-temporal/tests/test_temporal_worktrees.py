"""What a pool promises of worktrees and commits, on workers."""

import json
import shutil
import signal
from pathlib import Path

import pytest

WORK = """
roles:
  first: {prompt: Begin, next: second}
  second: {prompt: Go on}
"""


def subjects(team, branch="main"):
    return team.git("log", "--format=%s", branch).split("\n")


def test_a_conflict_is_handed_back_survives_its_worker_and_is_squashed(team):
    (team.project / "app").write_text("base\n")
    team.commit("""
        workspace: {merge: squash, on_conflict: mend, verify: grep -x both app}
        roles:
          work: {run: echo ours > app, pass: second}
          second: {prompt: Go on}
          mend: {prompt: "{{ message }}", next: resolve}
          resolve: {run: "grep '^<<<<<<<' app && echo both > app"}
    """)
    hold = team.hold("it-second", "leaving")
    team.hold("it-mend", "leaving")
    leaving = team.worker("leaving")
    client = team.play("Change it")
    team.wait_for("it-second leaving")
    (team.project / "app").write_text("theirs\n")
    team.git("commit", "-qam", "Theirs")
    team.git("push", "-q", "origin", "main")
    hold.unlink()
    team.wait_for("it-mend leaving")
    leaving.terminate()
    assert leaving.wait() == 0
    team.worker("staying")

    code, result, _ = team.finish(client)

    assert (code, (team.project / "app").read_text()) == (0, "both\n")
    assert "conflict with main in app" in (team.folder / "prompt-it-mend-1").read_text()
    assert subjects(team) == ["Change it", "Theirs", "Start"]
    (play,) = result["plays"]
    assert (play["commit"], play["changed_files"]) == (team.git("rev-parse", "main"), 3)


@pytest.mark.parametrize("journals", ["origin", "journals"])
def test_a_branch_comes_home_with_its_own_commit_alone(team, journals):
    team.commit(WORK + "workspace: {commit: 'feat: {{ task }}', setup: touch made}")
    hold = team.hold("it-second", "one")
    team.worker("one")
    client = team.play("paint", "--journal-remote", journals)
    team.wait_for("it-second one")
    client.send_signal(signal.SIGINT)
    branch = f"looppool/{team.finish(client)[1]['run']}/loop"
    assert subjects(team, branch)[0] == "loop: work in progress"
    hold.unlink()
    team.eventually(lambda: "completed" in team.log("one"))

    assert team.cli("resume")[0] == 0

    assert subjects(team, branch) == ["feat: paint", "Start"]
    assert team.refs("origin")[f"refs/heads/{branch}"] == team.git("rev-parse", branch)
    assert team.git("diff", "--name-only", "main", branch) == "it-first.txt\nit-second.txt"


@pytest.mark.parametrize("obstacle", ["a commit of the user's", "a strict remote"])
def test_a_branch_that_cannot_be_tidied_keeps_all_its_commits(team, obstacle):
    team.commit(WORK)
    hold = team.hold("it-second", "one")
    team.worker("one")
    client = team.play()
    team.wait_for("it-second one")
    (ref,) = (ref for ref in team.refs("origin") if ref.startswith("refs/heads/looppool/"))
    if obstacle == "a strict remote":
        team.git("-C", "../origin", "config", "receive.denyNonFastForwards", "true")
    else:
        mine = team.git(
            "-C", "../origin", "commit-tree", f"{ref}^{{tree}}", "-p", ref, "-m", "Mine"
        )
        team.git("-C", "../origin", "update-ref", ref, mine)
    hold.unlink()

    assert team.finish(client)[0] == 0

    assert team.git("show", f"{ref}:it-second.txt") == "one"
    if obstacle == "a strict remote":
        assert "keeps the commits that carried it" in team.log("one")
    else:
        assert "Mine" in subjects(team, ref)


def test_plays_are_told_where_they_stand_and_one_that_changes_nothing_is_not_merged(team):
    team.commit("""
        matrix: {item: [a, b]}
        workspace: {merge: squash}
        roles:
          meet:
            run: |
              touch $OUTSIDE/$LOOPPOOL_WORKER
              until test -f $OUTSIDE/0 -a -f $OUTSIDE/1; do sleep 0.02; done
              test -f $LOOPPOOL_PROJECT/loop.yml && echo $LOOPPOOL_RUN $LOOPPOOL_PLAY
    """)
    team.worker("one", "-n", "2")
    code, result, _ = team.finish(team.play())
    assert [(p["reason"], p["merged"], p["changed_files"]) for p in result["plays"]] == [
        (f"{result['run']} loop[{item}]", False, 0) for item in "ab"
    ]
    assert (code, subjects(team)) == (0, ["Start"])


def test_an_ignored_file_that_the_change_needs_is_not_merged_and_comes_home(team):
    (team.project / ".gitignore").write_text("lib/\n")
    team.commit("""
        workspace: {merge: squash, verify: sh app}
        roles:
          work: {run: "mkdir lib; echo true > lib/util; echo . lib/util > app"}
    """)
    team.worker("one")
    code, result, _ = team.finish(team.play())
    assert code == 4 and "passes only with lib/util" in result["plays"][0]["reason"]
    (kept,) = team.cli("show", "--json")[1]["plays"][0]["kept"]
    assert Path(kept).read_text() == "true\n" and subjects(team) == ["Start"]


def test_a_submodule_comes_along_and_work_in_it_is_kept_on_the_worker(team):
    inner = team.folder / "inner"
    team.git("init", "-q", str(inner))
    (inner / "helper").touch()
    team.git("-C", str(inner), "add", "helper")
    team.git("-C", str(inner), "commit", "-qm", "First")
    team.git("config", "--global", "protocol.file.allow", "always")
    team.git("submodule", "add", "-q", str(inner), "sub")
    team.commit("""
        matrix: {file: [new, sub/new]}
        workspace: {merge: squash, verify: test -f sub/helper}
        roles:
          work: {run: "test -f sub/helper && echo work > {{ file }}"}
    """)
    team.worker("one")

    merged, failed = team.finish(team.play())[1]["plays"]

    assert merged["merged"] and failed["outcome"] == "failed"
    worktree = Path(failed["reason"].partition("is kept at ")[2].removesuffix(")"))
    assert (worktree / "sub/new").read_text() == "work\n"


@pytest.mark.parametrize("setting", ["copy=[.env]", "branch=mine", "publish=git push"])
def test_what_holds_only_at_home_is_refused_by_name(team, setting):
    team.commit(WORK)
    code, _, said = team.finish(team.play("--set", f"workspace.{setting}"))
    assert code == 2 and f"workspace.{setting.partition('=')[0]} cannot be used" in said
    assert not list(team.project.glob(".looppool/runs/*"))


def test_worktreeinclude_gets_a_warning(team):
    (team.project / ".worktreeinclude").write_text(".env\n")
    team.commit(WORK, push=False)
    assert ".worktreeinclude brings nothing" in team.finish(team.play())[2]


def test_the_sandbox_goes_with_a_play_to_its_worker(team):
    team.commit("""
        workspace: {merge: true}
        roles:
          work: {run: "touch $OUTSIDE/escaped; echo work > work.txt"}
    """)
    team.worker("one")
    assert team.finish(team.play("--sandbox"))[0] == 0
    assert (team.project / "work.txt").exists() and not (team.folder / "escaped").exists()


def test_a_task_waits_for_the_merge_of_what_it_needs_though_the_client_is_killed(team):
    tasks = [{"id": "a", "needs": ["b"]}, {"id": "b", "needs": ["c"]}, {"id": "c"}]
    tasks += [{"id": "d"}, {"id": "e", "needs": ["d"]}]
    (team.project / "tasks.json").write_text(json.dumps([t | {"passes": False} for t in tasks]))
    team.commit("""
        matrix: {item: {glob: tasks.json, tasks: true}}
        workspace: {merge: squash}
        roles:
          work: {prompt: "{{ item.id }}", next: look}
          look: {run: "ls > {{ item }}.saw; test {{ item }} != d"}
    """)
    hold = team.hold("b-work", "one")
    team.worker("one", "-n", "4")
    client = team.play()
    team.wait_for("b-work one")
    client.kill()
    client.wait()
    hold.unlink()

    code, result, _ = team.cli("resume", "--json")

    assert (code, result["waiting"]) == (1, {"loop[e]": "needs d (aborted)"})
    assert sorted(team.spawns()) == [f"{name}-work one" for name in "abcd"]
    assert {"b.saw", "c.saw"} <= set((team.project / "a.saw").read_text().split())
    marked = json.loads((team.project / "tasks.json").read_text())
    assert [task["id"] for task in marked if task["passes"]] == ["a", "b", "c"]


@pytest.mark.parametrize("journals", ["origin", "journals"])
def test_kept_files_outlast_their_worker_and_the_merge_can_be_undone_at_home(team, journals):
    (team.project / "number").write_text("10\n")
    team.commit("""
        workspace: {merge: squash}
        roles:
          gain: {run: echo 5 > number, pass: measure}
          measure:
            run: cat number
            metric: {better: lower, repeats: 2}
            pass: {files: keep, to: second}
            fail: {files: revert, to: last}
          second: {prompt: Go on, next: measure}
          last: {prompt: End}
    """)
    team.hold("it-second", "leaving")
    leaving = team.worker("leaving")
    client = team.play("--journal-remote", journals)
    team.wait_for("it-second leaving")
    leaving.terminate()
    assert leaving.wait() == 0
    team.worker("staying")

    code, result, _ = team.finish(client)

    assert (code, result["plays"][0]["metric"]["value"]) == (0, 5)
    assert team.git("diff", "--name-only", "main~", "main") == "it-last.txt\nnumber"
    assert team.cli("undo")[0] == 0 and not team.git("diff", "main~2", "main")


def test_a_push_while_the_client_looks_at_the_remote_does_not_refuse_the_run(team):
    team.commit("workspace: {merge: squash}\nroles: {work: {prompt: Go}}")
    git = f"{shutil.which('git')} -c user.name=a -c user.email=a@localhost"
    origin = f"{git} -C {team.folder / 'origin'}"
    commit = f"{origin} commit-tree -p main -m New main^{{tree}}"
    push = f"{origin} update-ref refs/heads/main $({commit})"
    script = f'#!/bin/sh\n{git} "$@" || exit\ncase " $* " in *" fetch "*) {push};; esac\n'
    (team.folder / "git").write_text(script)
    (team.folder / "git").chmod(0o755)
    hold = team.hold("it-work", "one")
    team.worker("one")

    client = team.play(env={"PATH": f"{team.folder}:{team.env['PATH']}"})

    team.eventually(lambda: team.spawns() or client.poll() is not None)
    (team.folder / "git").unlink()
    assert team.spawns(), client.stderr.read()
    hold.unlink()
    assert team.finish(client)[0] == 0
