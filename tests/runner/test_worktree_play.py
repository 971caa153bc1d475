"""How a play's work lands: verify, squash, conflicts and publish, with kills at each step."""

import threading

import pytest

from looppool import records
from looppool.system.lock import is_held
from tests.support.inner_pytest import looppool_here
from tests.support.kills import killed_by
from tests.support.pool import (
    GIT,
    agent,
    branches,
    files,
    git_wrapped,
    kept,
    kill_once,
    killed,
    playbook,
    warnings,
)
from tests.support.project import eventually, finish

ITEMS = {"item": ["a", "b", "c"]}


def subjects(project):
    return project.git("log", "--format=%s").split("\n")


def lines(project, name):
    return (project.home / name).read_text().splitlines()


def test_squash_makes_one_commit_and_the_summary_gives_it_with_its_size(project):
    project.write("old", "1\n2\n3\n")
    playbook(project, f"echo 1 > old; {GIT} commit -qam One; echo 1 > new", merge="squash")
    done = project.cli("play", "p.yml", "Tidy up", "--json")
    commit = project.git("rev-parse", "HEAD")
    assert subjects(project) == ["Tidy up", "Work"]
    facts = [done.play[key] for key in ("commit", "changed_files", "added_lines", "removed_lines")]
    assert facts == [commit, 2, 1, 2]
    assert f"merged as {commit[:10]} · 2 files +1 -2" in done.err


@pytest.mark.parametrize("merge", [True, "squash", False])
def test_a_play_that_changes_nothing_says_so_and_is_not_published(project, merge):
    playbook(project, "true", merge=merge, verify="touch $HOME/verified", publish="false")
    done = project.cli("play", "p.yml", "--json")
    assert (done.code, done.play["merged"], done.play["changed_files"]) == (0, False, 0)
    assert "changed nothing" in done.err and "merged" not in done.err
    assert subjects(project) == ["Work"] and (project.home / "verified").exists()
    assert len(branches(project)) == (1 if merge else 2)


@pytest.mark.parametrize("merge", ["squash", False])
def test_verify_has_only_the_commit_and_setup_is_paid_for_once_there(project, merge):
    project.write(".gitignore", "ignored\nbuilt\n")
    verify = "test -f made -a -f {{ item }} -a ! -f ignored -a ! -f litter && touch litter"
    verify += " && echo >> built && wc -l < built >> $HOME/builds"
    setup = "touch made; echo >> $HOME/setups"
    playbook(
        project, "touch {{ item }} ignored", setup=setup, verify=verify, merge=merge, matrix=ITEMS
    )
    assert project.play("p.yml").outcome == "completed"
    assert len(lines(project, "setups")) == 3 + 1
    # Without a merge, each play lacks the file of the one before, and so the build starts afresh.
    assert "".join(lines(project, "builds")).replace(" ", "") == ("123" if merge else "111")


def test_verify_does_not_find_what_was_built_from_a_file_that_is_gone(project):
    project.write(".gitignore", "dist/\n")
    project.write("src/util", "")
    work = "touch {{ item }}; test {{ item }} != b || mv src/util src/tools"
    verify = "mkdir -p dist && cp src/* dist && test -f dist/util"
    playbook(project, work, verify=verify, merge="squash", matrix=ITEMS)
    assert [play.merged for play in project.play("p.yml").plays] == [True, False, True]


def test_a_verify_that_mends_what_it_checks_gets_a_warning(project):
    project.write("config", "")
    playbook(project, "echo bad > app", setup="echo 1 > config", verify="sed -i /bad/d app")
    project.play("p.yml")
    assert "workspace.verify changed app, and no commit has that" in warnings(project)


def test_a_pools_summary_shows_the_end_of_what_verify_said(project):
    playbook(project, "true", verify="seq 101 120; false", matrix=ITEMS)
    said = project.cli("play", "p.yml").err.partition("summary")[2]
    assert "│ 118\n" in said and "│ 101\n" not in said


@pytest.mark.parametrize(
    ("work", "setup"),
    [
        ("touch {{ item }}", "echo {{ item }} > made"),
        ("touch {{ item }}", "echo $LOOPPOOL_PLAY > made"),
        ("echo {{ item }} > requirements.txt", "cp requirements.txt made"),
        ("echo {{ item }} > source", "cp source made # build"),
        ("echo {{ item }} > source", "cp source made # pip install -q ."),
        ("echo {{ item }} > source", "cp source tracked; ln -s tracked made"),
    ],
)
def test_setup_runs_again_for_verify_when_it_would_make_something_else(project, work, setup):
    for name in ("requirements.txt", "source", "tracked"):
        project.write(name, "")
    playbook(project, work, setup=setup, verify="grep {{ item }} made", merge=True, matrix=ITEMS)
    assert [play.merged for play in project.play("p.yml").plays] == [True] * 3


def test_verify_does_not_take_an_earlier_plays_bytecode_for_this_ones(project):
    project.write(".gitignore", "__pycache__\n")
    verify = "touch -t 203001010000 app.py; python -c 'import app'"
    playbook(project, "echo X = {{ x }} > app.py", verify=verify, matrix={"x": ["1", "("]})
    assert [play.outcome for play in project.play("p.yml").plays] == ["completed", "failed"]


def test_two_runs_in_one_checkout_take_turns(project):
    verify = "mkdir $HOME/turn || touch $HOME/clash; sleep 0.3; rmdir $HOME/turn"
    meet = "touch $HOME/{{ task }}; until test -f $HOME/x -a -f $HOME/y; do sleep 0.01; done"
    playbook(
        project, meet + "; touch {{ task }}{{ item }}", verify=verify, merge="squash", matrix=ITEMS
    )
    runners = [project.start("play", "p.yml", task, "-n", "3") for task in "xy"]
    assert [finish(runner).code for runner in runners] == [0, 0]
    assert len(files(project)) == 6 and project.git("status", "--porcelain") == ""
    assert not (project.home / "clash").exists()


def test_a_squash_that_landed_just_before_a_kill_is_known_for_the_plays_own(project):
    playbook(project, f"touch work; git add work; {GIT} commit -qm Own", merge="squash")
    kill = "after(looppool.workspace.repository.Repository, 'advance', lambda *_: die())"
    killed_by(project, f"import looppool.workspace.repository\n{kill}", "play", "p.yml")
    (play,) = project.resume().plays
    assert play.merged and play.commit == project.git("rev-parse", "HEAD")


def test_an_index_lock_that_is_held_for_a_moment_is_waited_for(project):
    lock = project.path / ".git/index.lock"
    playbook(project, "touch work", verify=f"touch {lock}", merge=True)
    runner = project.start("play", "p.yml")
    eventually(lambda: lock.exists() and project.records(records.Verified))
    threading.Timer(1, lock.unlink).start()
    assert finish(runner).code == 0 and files(project) == {"work"}


def test_a_hook_that_leaves_a_job_running_holds_nothing_up(project):
    playbook(project, "touch {{ item }}", merge=True, matrix=ITEMS)
    job = "(touch $HOME/began; timeout 170 sh -c 'until test -f $HOME/end; do sleep 0.1; done') &"
    project.write(".git/hooks/post-merge", f"#!/bin/sh\n{job}\n").chmod(0o755)
    try:
        assert project.cli("play", "p.yml", "--limit", "1").code == 0
        (work_lock,) = project.path.glob(".looppool/runs/*/work-lock")
        assert not is_held(work_lock) and eventually((project.home / "began").exists)
    finally:
        (project.home / "end").touch()


def test_resume_mends_a_fast_forward_that_filled_the_disk(project):
    for name in ("a-edited", "deleted", "large", "mine"):
        project.write(name, "old\n")
    work = "echo new | tee a-edited a-new; rm deleted; seq 100000 > large"
    playbook(project, work, merge="squash")
    project.write("mine", "uncommitted\n")
    full = 'case "$*" in *--ff-only*) touch $HOME/full; ulimit -f 20;;'
    full += " *cat-file*--filters*) test ! -f $HOME/full || exit 1;; esac"
    git_wrapped(project, f"trap '' XFSZ; test -f $HOME/freed || {full}")
    assert project.cli("play", "p.yml").code == 4
    assert 0 < len(project.read("large")) < 30_000 and "resume` mends" in warnings(project)

    (project.home / "freed").touch()
    assert project.cli("resume").code == 0

    assert project.read("large").endswith("\n100000\n") and project.read("a-new") == "new\n"
    assert project.git("status", "--porcelain") == "M mine"


def test_a_file_of_the_users_that_begins_as_the_plays_does_is_not_taken_for_gits(project):
    playbook(project, "sleep 0.1; seq 9 > new", merge=True)
    project.write("new", "1\n")
    assert (project.play("p.yml").outcome, project.resume().outcome) == ("failed", "failed")
    assert project.read("new") == "1\n"


def conflicting(project, mend, theirs="echo theirs > app", **workspace):
    """A colleague commits to main during the play's first spawn. `mend` is every later one."""
    project.write("app", "base\n")
    colleague = f"cd $LOOPPOOL_PROJECT; {theirs}; touch other; git add -A; {GIT} commit -qm Theirs"
    first = f"touch $HOME/once; echo ours > app; touch new; ({colleague}); echo Did the work"
    work = f"echo >> $HOME/spawns; if test -f $HOME/once; then {mend}; else {first}; fi"
    look = "echo {{ changes.files | join(' ') }} / $(git diff HEAD --name-only)"
    roles = {"work": agent(work, next="look"), "look": look}
    defaults = {"merge": "squash", "on_conflict": "work", "verify": "cat app >> $HOME/verified"}
    playbook(project, roles, **defaults | workspace)


RESOLVE = "grep -q '^=======' app && echo both > app && echo Resolved"


@pytest.mark.parametrize("merge", ["squash", True])
def test_a_conflict_is_resolved_by_the_role_and_then_tested_and_verified(project, merge):
    conflicting(project, RESOLVE, merge=merge)

    (play,) = project.play("p.yml", "Change it").plays

    assert play.path == ("work", "look") * 2 and play.reason == "app new / app new"
    assert "conflict with main in app" in project.prompts("work")[1]
    assert (project.read("app"), lines(project, "verified")) == ("both\n", ["both"])
    assert subjects(project) == ["Change it", "Theirs", "Work"]
    assert project.git("log", "-1", "--format=%b").startswith("Did the work")
    assert "handed back: conflict with main in app" in project.cli("show").out
    project.cli("report", "--html", project.home / "page.html")
    diff = (
        (project.home / "page.html").read_text().partition('id="diff"')[2].partition("</section")[0]
    )
    assert ">both<" in diff and ">theirs<" in diff and "other" not in diff


@pytest.mark.parametrize(
    "mend",
    ["true", "git add -A", f"git add -A; {GIT} commit -qm Done; true", "sed -i '/^[<>]/d' app"],
)
def test_a_conflict_that_is_not_resolved_is_never_merged_and_has_a_cap(project, mend):
    conflicting(project, f"if test -f $HOME/able; then {RESOLVE}; else {mend}; fi")

    (play,) = project.play("p.yml").plays

    assert (play.outcome, play.path.count("work")) == ("failed", 1 + 3) and "app" in play.reason
    assert project.read("app") == "theirs\n" and "ours" in project.git("show", f"{play.branch}:app")
    (project.home / "able").touch()
    assert project.resume().outcome == "completed" and project.read("app") == "both\n"
    assert subjects(project)[1:] == ["Theirs", "Work"]


def test_a_conflict_with_a_deletion_is_the_roles_to_decide(project):
    conflicting(project, "true", theirs="rm app")
    assert project.play("p.yml").outcome == "completed" and project.read("app") == "ours\n"
    assert len(project.prompts("work")) == 2


def test_a_conflict_in_a_binary_file_fails(project):
    conflicting(project, "true", theirs=r"printf '\0' > app")
    (play,) = project.play("p.yml").plays
    assert (play.outcome, play.path) == ("failed", ("work", "look"))


@pytest.mark.parametrize(("target", "outcome"), [("abort", "aborted"), ("pause", "paused")])
def test_on_conflict_may_end_the_play_with_its_work_untouched(project, target, outcome):
    conflicting(project, "false", on_conflict=target)
    (play,) = project.play("p.yml").plays
    assert play.outcome == outcome and play.reason.startswith("conflict with main in app")
    assert project.git("show", f"{play.branch}:app") == "ours"
    project.git("revert", "--no-edit", "HEAD")
    assert project.resume().outcome == ("completed" if target == "pause" else "aborted")
    assert len(lines(project, "spawns")) == 1


def test_a_child_of_migrate_that_has_no_migrator_still_loads(project):
    project.write("p.yml", "extends: migrate\nroles: {migrator: null, check: {fail: abort}}")
    assert project.cli("check", "p.yml").code == 0


@pytest.mark.parametrize("merge", [False, "squash"])
def test_publish_runs_last_and_its_last_line_is_shown(project, merge):
    project.commit()
    project.git("init", "-q", "--bare", project.home / "remote")
    project.git("remote", "add", "origin", project.home / "remote")
    publish = (
        "git push -qu origin HEAD && touch litter && echo pushed && echo pull/7 && echo hm >&2"
    )
    playbook(project, "touch work", branch="agent/it", merge=merge, publish=publish)
    done = project.cli("play", "p.yml", "--json", "--html", project.home / "page.html")
    assert done.play["published"] == "pull/7" and "published pull/7" in done.err
    assert "pull/7" in (project.home / "page.html").read_text() and "kept" not in done.err
    landed = project.git("rev-parse", "main" if merge else "agent/it")
    assert project.git("ls-remote", "origin", "agent/it").startswith(landed)


@pytest.mark.parametrize(
    "keys", [{"roles.work.run": "touch a; false"}, {"workspace.verify": "false"}]
)
def test_publish_is_only_for_a_play_that_completed(project, keys):
    playbook(project, "touch work", publish="touch $HOME/published")
    assert project.play("p.yml", set=keys).exit_code and not (project.home / "published").exists()


@pytest.mark.parametrize("merge", [False, "squash"])
@pytest.mark.parametrize("trouble", ["echo No network >&2; test -f $HOME/online", kill_once("k")])
def test_after_a_publish_that_failed_or_was_killed_only_that_is_run_again(project, merge, trouble):
    steps = {key: f"echo {key} >> $HOME/log" for key in ("setup", "verify", "publish")}
    steps["publish"] += f"; touch litter; {trouble}"
    playbook(project, "echo work >> $HOME/log; touch work", merge=merge, **steps)
    if "online" in trouble:
        result = project.play("p.yml")
        assert (result.ending.cause, "No network" in result.reason) == ("workspace.publish", True)
    else:
        killed(project, "play", "p.yml")
    (project.home / "online").touch()

    (play,) = project.resume().plays

    assert (play.outcome, play.merged) == ("completed", bool(merge))
    assert lines(project, "log") == ["setup", "work", "setup", "verify", "publish", "publish"]
    assert files(project, play.commit or play.branch) == {"work"}


STEPS = [
    *("update-ref --create-reflog", "worktree add", "reset --quiet --hard", "update-index --add"),
    *("commit --quiet", "merge --quiet --ff ", "checkout --quiet --detach", "--squash refs/heads"),
    *("--force-create", "--ff-only", "checkout --quiet -B", "update-ref -d"),
]


@pytest.mark.parametrize("step", STEPS)
def test_a_kill_just_after_any_step_of_git_loses_nothing_and_repeats_no_spawn(project, step):
    conflicting(
        project, RESOLVE, branch="agent/it", setup="touch made", publish="echo >> $HOME/sent"
    )
    kill = kill_once("k").replace("sleep 60", "true")
    git_wrapped(project, f'case "$*" in *"{step}"*) $git "$@"; code=$?; {kill}; exit $code;; esac')
    killed(project, "play", "p.yml", "Change it")
    assert_resume_finishes(project)


def test_a_merge_that_tells_a_dead_runner_of_a_conflict_still_ends_its_step(project):
    project.write("app", "")
    work = "git reset -q --hard $(git rev-list --max-parents=0 HEAD); echo {{ item }} > app"
    playbook(project, work, merge=True, verify="true", matrix={"item": ["a", "b"]})
    kill = kill_once("k").replace("sleep 60", "while test -s $HOME/pid; do sleep 0.01; done")
    git_wrapped(project, f'case "$*" in *"--no-edit"*"p: b"*) {kill};; esac')
    killed(project, "play", "p.yml")
    assert "conflict with main in app" in project.cli("resume").err
    assert kept(project) == {} and not list(project.worktrees.iterdir())


AT_RECORD_OR_ROUTE = """
@looppool.hookimpl
def looppool_record(record):
    if "STEP" in (type(record).__name__, getattr(record, "route", "")):
        die()
"""


@pytest.mark.parametrize(
    "step",
    ["Prepared", "Committed", "HandedBack", "on_conflict", "Verified", "Merged", "Published"],
)
def test_a_kill_just_after_any_record_loses_nothing_and_repeats_no_spawn(project, step):
    conflicting(project, RESOLVE, setup="touch made", publish="echo >> $HOME/sent")
    killed_by(project, AT_RECORD_OR_ROUTE.replace("STEP", step), "play", "p.yml", "Change it")
    assert_resume_finishes(project)


def assert_resume_finishes(project):
    done = looppool_here(project, "resume", "--json")
    assert (done.code, done.play["commit"]) == (0, project.git("rev-parse", "HEAD")), done.err
    assert (len(lines(project, "spawns")), len(lines(project, "sent"))) == (2, 1)
    assert project.read("app") == "both\n" and files(project) == {"app", "new", "other"}
    assert subjects(project) == ["Change it", "Theirs", "Work"] and branches(project) == ["main"]
    assert len(project.git("worktree", "list").splitlines()) == 1
