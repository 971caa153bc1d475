"""What a play's commit holds, and what becomes of the rest of its worktree."""

import pytest

from tests.support.pool import (
    GIT,
    agent,
    branches,
    files,
    kept,
    kill_once,
    killed,
    playbook,
    warnings,
    worktree,
)

IMPORTS = "python -c 'import app'"


def history(project):
    return project.git("log", "--all", "--format=", "--name-only").split()


@pytest.mark.parametrize("then", ["true", "git add -A", f"git add -A; {GIT} commit -qm Mine"])
@pytest.mark.parametrize("merge", [True, False])
def test_what_setup_and_copy_made_is_never_committed(project, then, merge):
    project.write("config", "as committed\n")
    setup = "echo KEY > .env.local; ln -s /usr/lib linked; echo local >> config; git init -q dep"
    setup += f"; cd dep; {GIT} commit -q --allow-empty -m First"
    playbook(project, f"touch work; {then}", setup=setup, copy=["notes"], merge=merge)
    project.write("notes", "untracked")

    (play,) = project.play("p.yml").plays

    assert play.outcome == "completed", play.reason
    assert sorted(history(project)) == ["config", "p.yml", "work"] and kept(project) == {}


def test_an_edit_to_what_was_made_is_committed_if_git_tracks_it_and_else_kept(project):
    project.write("config", "")
    setup = "echo setup | tee config > made"
    playbook(project, "echo work | tee -a config >> made", setup=setup, merge=True)
    project.play("p.yml")
    assert files(project) == {"config"} and project.read("config") == "setup\nwork\n"
    assert kept(project) == {"made": "setup\nwork\n"}


def test_what_a_killed_setup_made_is_not_committed(project):
    playbook(
        project, "touch work", setup=f"test -f made || touch made; {kill_once('k')}", merge=True
    )
    killed(project, "play", "p.yml")
    assert project.resume().outcome == "completed" and files(project) == {"work"}


@pytest.mark.parametrize("then", ["true", f"git add -A; {GIT} commit -qm Mine"])
def test_by_products_are_neither_committed_nor_kept_but_their_namesakes_are_work(project, then):
    for name in ("package.json", "docs/.cache/tracked"):
        project.write(name, "")
    made = ["__pycache__/a.pyc", "node_modules/a/a.js", "target/CACHEDIR.TAG", ".cache/a"]
    made += ["env/pyvenv.cfg", "env/bin/python", "src/a.egg-info/PKG-INFO"]
    made += ["new/node_modules/.package-lock.json", "new/node_modules/a/a.js"]
    work = ["data/node_modules/a.js", "docs/.cache/new", "src/.cache/a.py", "data/env/pyvenv.cfg"]
    work += ["data/in/a.egg-info/PKG-INFO", "data/app/package.json", "data/app/node_modules/a.js"]
    work += ["new/package.json"]
    make = "; ".join(f"mkdir -p $(dirname {path}); touch {path}" for path in made + work)
    playbook(project, f"{make}; {then}", merge=True)
    project.play("p.yml")
    assert files(project) == {"package.json", "docs/.cache/tracked", *work} and kept(project) == {}


def test_a_supplied_module_that_a_build_writes_again_is_not_kept_but_an_edit_is(project):
    project.write(".gitignore", "app/*\n!app/__init__.py\n")
    for name in ("__init__", "_version", "generated", "settings"):
        project.write(f"app/{name}.py", "")
    playbook(project, "cd app; echo 2 > _version.py; touch generated.py; echo 1 > settings.py")
    project.play("p.yml")
    assert kept(project) == {"app/settings.py": "1\n"}


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_overlook_is_committed(project, flag):
    project.write("app", "old")
    playbook(project, f"git update-index {flag} app; echo new > app", merge=True)
    assert project.play("p.yml").plays[0].merged and project.read("app") == "new\n"


def test_the_index_decides_what_is_tracked_despite_the_ignore_rules(project):
    project.write("generated", "")
    project.commit()
    project.write(".gitignore", "generated\nwanted\n")
    playbook(project, "git rm -q --cached generated; touch wanted; git add -f wanted", merge=True)
    project.play("p.yml")
    assert files(project) == {".gitignore", "wanted"}


@pytest.fixture
def ignored_module(project):
    project.write(".gitignore", "lib/\n__pycache__\n")
    return "mkdir -p lib; echo 'X = 1' > lib/util.py; echo 'from lib import util' > app.py"


@pytest.mark.parametrize("verify", [IMPORTS, None])
def test_a_change_that_needs_an_ignored_file_is_not_merged(project, ignored_module, verify):
    roles = {"work": agent(ignored_module, next="tests"), "tests": IMPORTS}
    playbook(project, roles, verify=verify, merge=True)

    (play,) = project.play("p.yml").plays

    assert (play.outcome, play.merged) == ("failed", False) and "lib/util.py" in play.reason
    later = project.prompts("work")[1:]
    assert len(later) == 3 and all("lib/util.py" in p and "git ignores" in p for p in later)
    assert kept(project) == {"lib/util.py": "X = 1\n"} and "app.py" not in files(project)
    assert "lib/util.py" in project.cli("show").out.partition("summary")[2]
    pruned = project.cli("runs", "--prune", "--keep", "0", "--resumable")
    assert "files that no commit holds" in pruned.out


def test_the_agent_can_mend_that_and_it_gives_one_commit(project, ignored_module):
    mend = "case $prompt in *lib/util.py*) echo __pycache__ > .gitignore; echo Mended;;"
    work = agent(f"{mend} *) {ignored_module}; echo Added;; esac")
    playbook(project, {"work": work}, verify=IMPORTS, merge=True)
    assert project.play("p.yml").plays[0].merged and "lib/util.py" in files(project)
    assert project.git("log", "--format=%s").split("\n") == ["Added", "Work"]


@pytest.mark.parametrize("verify", ["true", "false", None])
def test_ignored_files_that_make_no_difference_cost_no_spawn_and_are_kept(project, verify):
    project.write(".gitignore", "dist/\n")
    work = "echo \"require('./b')\" > a.js; touch b.js; mkdir dist; echo built > dist/b.js"
    playbook(project, {"work": agent(work)}, verify=verify, merge=True)
    (play,) = project.play("p.yml").plays
    assert (play.path, play.merged) == (("work",), verify != "false")
    assert kept(project) == {"dist/b.js": "built\n"}


def test_a_resumed_play_has_its_whole_change_uncommitted_and_its_ignored_files(project):
    project.write(".gitignore", "notes\n")
    project.write("old", "")
    roles = {
        "work": {"run": "echo 1 | tee old new notes", "pass": "wait"},
        "wait": {"run": "false", "fail": "wait", "iterations": 1},
    }
    playbook(project, roles, merge=True)
    (play,) = project.play("p.yml", "Write ones").plays
    assert project.git("log", "-1", "--format=%s", play.branch) == "Unfinished: Write ones"

    review = {"run": "git diff HEAD --name-only; cat notes; rm notes", "iterations": 2}
    result = project.resume(set={"roles.wait": review})

    assert result.reason.split() == ["new", "old", "1"] and kept(project) == {}
    assert project.git("log", "--format=%s").split("\n") == ["Write ones", "Work"]


def test_a_commit_that_the_user_added_to_the_branch_stays_on_resume(project):
    playbook(project, {"work": {"run": "touch work; test -f mended", "fail": "pause"}}, merge=True)
    (play,) = project.play("p.yml").plays
    project.git("switch", "-q", play.branch)
    project.write("mended", "")
    project.commit("Mend")
    project.git("switch", "-q", "main")
    assert project.resume().outcome == "completed"
    assert project.git("log", "-1", "--format=%s") == "Mend"


@pytest.mark.parametrize(
    "then", ["true", "git add -A", f"{GIT} commit -qam Merged; git reset -q --hard"]
)
def test_a_merge_that_the_agent_left_unresolved_is_not_merged(project, then):
    project.write("app", "base\n")
    project.commit()
    project.git("switch", "-qc", "other")
    project.write("app", "theirs\n")
    project.commit()
    project.git("switch", "-q", "main")
    work = f"echo ours > app; {GIT} commit -qam Ours; {GIT} merge other; {then}"
    playbook(project, work, merge=True)

    for result in (project.play("p.yml"), project.resume()):
        assert result.outcome == "failed" and "an unresolved merge in app" in result.reason
    assert project.read("app") == "base\n"

    (worktree(project) / "app").write_text("both\n")
    project.git("-C", worktree(project), "add", "app")
    assert project.resume().outcome == "completed" and project.read("app") == "both\n"


def test_a_file_may_show_conflict_markers_on_purpose(project):
    project.write("guide", "")
    playbook(project, r"printf '<<<<<<< ours\n=======\n>>>>>>> theirs\n' > guide", merge=True)
    assert project.play("p.yml").plays[0].merged


@pytest.fixture
def stashed(project):
    def stash(work):
        project.write("mine", "committed")
        playbook(project, work, merge=True)
        project.write("mine", "half done")
        project.git("stash", "push", "-qm", "my idea")
        return project.git("rev-parse", "stash")

    return stash


@pytest.mark.parametrize("how", ["pop", "apply"])
def test_the_users_stash_is_not_merged_and_is_given_back(project, stashed, how):
    stash = stashed(f"git stash; git stash {how}; touch work")
    result = project.play("p.yml")
    assert result.outcome == "failed" and "your stash 'On main: my idea'" in result.reason
    assert project.git("stash", "list", "--format=%H") == stash
    assert project.read("mine") == "committed"


def test_a_stash_that_is_gone_is_named_and_one_that_is_untouched_is_not(project, stashed):
    stash = stashed("echo $LOOPPOOL_RUN > work; test -z {{ task }} || git stash clear")
    assert project.play("p.yml").plays[0].merged and not warnings(project)
    assert project.play("p.yml", "clear").plays[0].merged
    assert f"git stash store {stash}" in warnings(project)


def test_a_stash_that_the_user_pops_meanwhile_is_not_blamed_on_the_play(project, stashed):
    stashed("echo work > mine; git -C $LOOPPOOL_PROJECT stash pop")
    assert project.play("p.yml", set={"workspace.merge": False}).outcome == "completed"
    assert project.git("stash", "list") == "" and project.read("mine") == "half done"


@pytest.mark.parametrize("folder", ["worktree", "clean copy"])
def test_an_edit_made_after_a_kill_during_verify_is_kept(project, folder):
    project.write("app", "")
    verify = f"pwd > $HOME/at; {kill_once('k')}"
    playbook(project, "echo work > app", verify=verify, merge="squash")
    killed(project, "play", "p.yml")
    clean_copy = project.home / (project.home / "at").read_text().strip()
    ((worktree(project) if folder == "worktree" else clean_copy) / "app").write_text("by hand")

    assert project.resume().outcome == "completed"

    expected = ("by hand", {}) if folder == "worktree" else ("work\n", {"app": "by hand"})
    assert (project.read("app"), kept(project)) == expected


def test_what_a_killed_verify_built_is_not_taken_for_an_edit(project):
    project.write(".gitignore", "dist\n")
    verify = f"mkdir -p dist; touch dist/app; {kill_once('k')}"
    playbook(project, "touch work", verify=verify, merge="squash")
    killed(project, "play", "p.yml")
    assert project.resume().outcome == "completed" and kept(project) == {}


def test_what_the_user_does_in_the_worktree_during_verify_is_kept(project):
    there = (
        f"cd $(cat $HOME/at); touch committed; git add -A; {GIT} commit -qm Mine; echo a > loose"
    )
    playbook(project, "pwd > $HOME/at; touch work", verify=there, merge="squash")
    (play,) = project.play("p.yml").plays
    assert files(project) == {"work"} and "committed" in files(project, play.branch)
    assert kept(project) == {"loose": "a\n"}


def test_a_branch_is_named_by_a_template(project):
    playbook(project, "touch work", branch="agent/{{ item }}", matrix={"item": ["a b?", "c"]})
    assert [play.branch for play in project.play("p.yml").plays] == ["agent/a-b-", "agent/c"]
    assert files(project, "agent/c") == {"work"}


@pytest.mark.parametrize(
    ("name", "said"),
    [("mine", "exists already"), ("a//b", "allows no branch"), ("HEAD", "allows no branch")],
)
def test_a_branch_that_cannot_be_the_plays_costs_nothing(project, name, said):
    playbook(project, "touch work", branch=name, merge=True)
    project.git("branch", "mine")
    for result in (project.play("p.yml"), project.resume()):
        assert (result.outcome, result.plays[0].path) == ("failed", ()) and said in result.reason
    assert branches(project) == ["main", "mine"]
    assert project.resume(set={"workspace.branch": "free"}).outcome == "completed"


def test_pruning_deletes_branches_only_when_asked_and_only_as_they_were_left(project):
    items = ["left", "moved", "visited"]
    playbook(project, "touch work", branch="agent/{{ item }}", matrix={"item": items})
    project.play("p.yml")
    left = project.git("rev-parse", "agent/left")
    project.git("switch", "-q", "agent/moved")
    project.commit()
    project.git("switch", "-q", "agent/visited")
    prune = ("runs", "--prune", "--keep", "0")
    (run,) = project.cli(*prune, "--dry-run", "--json").json["runs"]
    assert (len(run["branches"]), run["deleted_branches"]) == (3, {})
    assert (
        "would delete its branch agent/left" in project.cli(*prune, "--dry-run", "--branches").out
    )
    assert len(branches(project)) == 4

    assert f"agent/left at {left}" in project.cli(*prune, "--branches").out
    assert branches(project) == ["agent/moved", "agent/visited", "main"]


def test_pruning_removes_the_worktrees_that_hold_only_what_was_made(project):
    playbook(project, "touch work", setup="touch made", verify=kill_once("k"))
    killed(project, "play", "p.yml")
    assert (
        "pruned 1" in project.cli("runs", "--prune", "--keep", "0", "--resumable", "--branches").out
    )
    assert not list(project.worktrees.iterdir()) and branches(project) == ["main"]
    assert len(project.git("worktree", "list").splitlines()) == 1
