"""`files: keep` and `files: revert`."""

import os

import pytest

import looppool
from tests.support.kills import at_record, killed_by
from tests.support.pool import GIT, agent, files, playbook, warnings, worktree

COMMIT = f"git add -A; {GIT} commit -qm Theirs"
MARKERS = {
    "[KEEP]": {"files": "keep", "to": "work"},
    "[DROP]": {"files": "revert", "to": "work"},
    "[DONE]": "complete",
}


def tries(project, *scripts, roles=None, **keys):
    """Commit a playbook whose agent runs a script in each turn, and then says its first word."""
    for turn, script in enumerate(scripts, 1):
        marker, _, commands = script.partition(" ")
        (project.home / f"turn-{turn}").write_text(f"set -e\n{commands}\necho '[{marker}] {turn}.'")
    prompt = "{{ iteration }} {{ markers }}"
    work = agent('sh "$HOME/turn-${prompt%% *}"', prompt=prompt, markers=MARKERS)
    playbook(project, {"work": work, **(roles or {})}, **{"merge": "squash"} | keys)


def test_a_revert_puts_back_the_last_kept_files_whatever_was_done_to_them(project):
    for name in ("edited", "deleted", "program", "folder/inner"):
        project.write(name, "start\n")
    mess = (
        "echo bad > edited; rm deleted gain; chmod +x program; rm -r folder; echo x > folder; "
        f"mkdir -p new/deep; touch new/deep/file; ln -s edited link; {COMMIT}"
    )
    look = "ls -A > $HOME/seen; git log --format=%s > $HOME/log"
    tries(project, "KEEP echo good > edited; echo good > gain", f"DROP {mess}", f"DONE {look}")

    assert project.play("p.yml").outcome == "completed"

    assert files(project) == {"edited", "deleted", "program", "folder/inner", "gain"}
    assert project.git("diff", "--name-status", "HEAD~") == "M\tedited\nA\tgain"
    assert project.read("edited") == project.read("gain") == "good\n"
    assert {"new", "link"}.isdisjoint((project.home / "seen").read_text().split())
    assert (project.home / "log").read_text() == "Work\n"


def test_with_nothing_kept_it_is_the_start_and_what_was_reverted_stays_in_the_run(project):
    tries(project, "DROP echo idea > new", "DONE")
    (play,) = project.play("p.yml").plays
    assert play.changed_nothing and not play.merged
    assert "+idea" in looppool.diff(spawn=1).text and not looppool.diff().content
    (attempt,) = project.cli("show", "--json").play["tries"]
    assert (attempt["kept"], attempt["files"], attempt["summary"]) == (False, ["new"], "1.")


def test_a_try_cannot_outlast_its_revert_by_having_git_ignore_it(project):
    hide = "echo hidden > .gitignore; touch hidden"
    tries(project, f"DROP {hide}", "DONE test ! -e hidden -a ! -e .gitignore")
    assert project.play("p.yml").outcome == "completed"


def test_a_revert_spares_what_setup_made_and_what_was_ignored_at_the_start(project):
    project.write(".gitignore", "cache\n")
    tries(project, "DROP touch cache new", "DONE test -f cache -a -f made", setup="touch made")
    assert project.play("p.yml").outcome == "completed"


def test_a_revert_moves_no_branch_that_an_agent_has_checked_out(project):
    tries(project, f"DROP git checkout -qb mine; touch new; {COMMIT}", "DONE")
    project.play("p.yml")
    assert files(project, "mine") == {"new"} and not files(project)


def test_a_file_too_large_for_a_snapshot_is_kept_whole_and_put_back(project):
    project.write("old", "").write_bytes(content := os.urandom(9 << 20))
    make = "head -c 9000000 /dev/urandom | tee $HOME/big > big"
    tries(project, f"KEEP {make}", "DROP echo x > big; echo x > old", "DONE")
    project.play("p.yml")
    assert (project.path / "big").read_bytes() == (project.home / "big").read_bytes()
    assert (project.path / "old").read_bytes() == content and not warnings(project)


@pytest.mark.parametrize("budget", [{"iterations": 3}, {"spawns": 3}, {"plateau": 2}], ids=str)
def test_a_budget_completes_a_play_with_what_it_has_kept(project, budget):
    tries(project, "KEEP touch gain", "DROP touch one", "DROP touch two", budget=budget)
    result = project.play("p.yml", "Improve it")
    assert result.outcome == "completed" and "1 try was kept" in result.reason
    assert files(project) == {"gain"}
    message = project.git("log", "-1", "--format=%B")
    assert "1." in message and "3." not in message


def test_a_budget_in_the_middle_of_a_try_leaves_it_out_and_the_kept_files_are_proved(project):
    proof = {"run": "test -f gain -a ! -f half", "proof": True}
    tries(project, "KEEP touch gain", "MORE touch half", roles={"proof": proof})
    more = {"roles.work.next": "work", "budget.iterations": 2}
    (play,) = project.play("p.yml", set=more).plays
    assert (play.path[-1], play.proof.grade, files(project)) == ("proof", "checked", {"gain"})


def test_a_budget_exhausts_a_play_that_kept_nothing_and_a_resume_gives_it_new_tries(project):
    tries(project, "KEEP", "DROP touch one", "DROP", "DONE touch last", budget={"plateau": 1})
    assert project.play("p.yml").ending.cause == "budget.plateau"
    assert project.resume(set={"budget.plateau": 2}).outcome == "completed"
    assert files(project) == {"last"}


def test_a_revert_forgets_a_proofs_objection_so_the_next_one_asks_nobody(project):
    project.write("test_app.py", "def test_one(): pass\ndef test_two(): pass\n")
    cheat = "DONE echo 'def test_one(): pass' > test_app.py"
    proof = {"run": "pytest -q", "proof": True, "fail": {"files": "revert", "to": "work"}}
    tries(project, cheat, cheat, "DONE touch honest", roles={"proof": proof})
    assert project.play("p.yml").outcome == "completed"
    assert project.git("diff", "--name-only", "HEAD~") == "honest"


def test_a_revert_after_a_conflict_keeps_the_work_that_was_merged_in(project):
    project.write("app", "start\n")
    meanwhile = f"cd $LOOPPOOL_PROJECT; echo theirs | tee app > other; {COMMIT}"
    turns = ("KEEP echo mine > app", f"DONE {meanwhile}", "DROP touch bad", "DONE echo both > app")
    tries(project, *turns, on_conflict="work")
    assert project.play("p.yml").outcome == "completed"
    assert files(project) == {"app", "other"} and project.read("app") == "both\n"


WRITING = "import looppool.workspace.file_contents as contents\n"


@pytest.mark.parametrize(
    "moment",
    [
        "def looppool_record(record): getattr(record, 'files', 0) == 'keep' and die()",
        "def looppool_record(record): getattr(record, 'files', 0) == 'revert' and die()",
        at_record("Settled"),
        "after(Git, '__call__', lambda _, *words: 'reset' in words and '--' in words and die())",
        WRITING + "after(contents, 'clear', lambda *_: die())",
        WRITING + "after(contents.File, 'write', lambda *_: die())",
        "def looppool_record(record): getattr(record, 'route', 0) == 'budget' and die()",
    ],
    ids=["keep due", "revert due", "kept", "reset", "cleared", "written", "budget"],
)
def test_a_kill_at_any_step_loses_no_gain_and_keeps_no_reverted_file(project, moment):
    project.write("a", "start\n")
    project.write("b", "start\n")
    turns = ("KEEP echo good > a", "DROP echo bad | tee a b c", "KEEP echo good > d")
    tries(project, *turns, budget={"iterations": 3})
    killed_by(project, moment.replace("def ", "@looppool.hookimpl\ndef "), "play", "p.yml")

    assert project.cli("resume").code == 0

    found = {name: project.read(name) for name in files(project)}
    assert found == {"a": "good\n", "b": "start\n", "d": "good\n"}
    shown = project.cli("show", "--json").play["tries"]
    assert [each["kept"] for each in shown] == [True, False, True]
    assert looppool.diff(spawn=2).text.count("+bad") == 3


def test_kept_files_outlast_a_pause_in_which_the_worktree_is_put_away(project):
    wait = "WAIT echo bad > a; echo 'echo [DROP]' > $HOME/turn-2"
    tries(project, "KEEP echo good > a", wait, "DROP", "DONE")
    assert project.play("p.yml", set={"roles.work.next": "pause"}).outcome == "paused"
    assert not worktree(project).exists()
    assert project.resume().outcome == "completed"
    assert project.read("a") == "good\n"


def test_files_is_refused_where_it_could_not_be_safe(project):
    project.write("own.yml", "roles:\n  work: {run: 'true', pass: {files: revert, to: complete}}")
    project.write("inner.yml", project.read("own.yml") + "\nworkspace: {}")
    project.write("outer.yml", "workspace: {}\nroles:\n  inner: {playbook: inner.yml}")
    tries(project, "DONE")
    assert "move them to this playbook" in project.cli("play", "outer.yml").err
    assert "own.yml:2: `files` needs a workspace" in project.cli("play", "own.yml").err
    assert "leave out -p no:changes" in project.cli("play", "p.yml", "-p", "no:changes").err
    assert not [*project.path.glob(".looppool/runs/*")]
