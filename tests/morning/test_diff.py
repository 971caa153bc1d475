"""`looppool diff`, and the lines of a play's output that lead to it."""

import subprocess

import pytest

import looppool
from tests.released.stored_runs import restore
from tests.support.pool import GIT, kill_once, killed, playbook
from tests.support.project import LOOPPOOL
from tests.support.terminal import Terminal

EVERY_KIND = r"""
sed -i 's/line 3$/three/' app; rm gone; mv moved elsewhere; chmod +x program; ln -s app link
printf '\0\1\377' > binary; printf 'caf\351\r\nno end' > latin; touch empty; echo x > 'é "a b"'
"""


def printed(project, *args):
    command = [*LOOPPOOL, "diff", *args]
    return subprocess.run(command, env=project.env, capture_output=True, check=True).stdout


def apply(project, patch, *flags):
    subprocess.run(["git", "apply", *flags], input=patch, env=project.env, check=True)


def test_the_patch_is_exactly_the_plays_work_and_git_applies_it(project, night, tree, edit):
    for name in ("gone", "moved", "program"):
        project.write(name, f"{name}\n")
    project.commit()
    edit("line 1\n", "mine\n")
    project.write("untracked", "mine\n")
    project.git("config", "diff.noprefix", "true")
    project.git("config", "color.ui", "always")
    before = tree()
    night(EVERY_KIND, f"git add app; {GIT} commit -qm 'Some of it'")
    after, patch = tree(), printed(project)

    apply(project, patch, "--reverse")
    assert tree() == before
    apply(project, patch)
    assert tree() == after and patch == looppool.diff().content


def test_it_shows_one_spawn_or_only_the_sizes(project, night):
    night("echo one > first", "echo two > second", "true")
    assert looppool.diff(spawn=2).files == ("second",)
    assert looppool.diff(spawn=3).notes == ("spawn 3 changed no file",)
    assert printed(project, "--stat").decode().endswith("2 files changed, 2 insertions(+)\n")
    done = project.cli("diff", "--spawn", "4")
    assert done.code == 2 and "choose from 1 to 3" in done.err


def test_the_users_edits_in_a_pause_and_since_are_not_in_it(project, night, edit):
    night("sed -i 's/line 3$/three/' app", {"ask": "Go on?"}, "sed -i 's/line 9$/nine/' app")
    edit("line 20", "paused")
    project.write("paused", "mine\n")
    project.resume(approve=True)
    edit("line 15", "since")
    changed = [line for line in looppool.diff().text.splitlines() if line[0] in "+-"]
    assert changed == ["--- a/app", "+++ b/app", "-line 3", "+three", "-line 9", "+nine"]


@pytest.mark.parametrize("merge", [False, True, "squash"])
def test_each_play_of_a_pool_has_its_own_work_and_no_others(project, merge):
    playbook(project, "echo {{ item }} > {{ item }}", merge=merge, matrix={"item": ["one", "two"]})
    start = project.git("rev-parse", "HEAD")
    project.play("p.yml")
    project.write("later", "")
    project.commit()
    assert looppool.diff(select="two").files == ("two",)
    assert "choose it with -k" in project.cli("diff", "--spawn", "1").err
    patch = printed(project)
    project.git("checkout", "-q", start)
    apply(project, patch)
    assert project.git("status", "--porcelain").split() == ["??", "one", "??", "two"]


def test_it_says_if_two_branches_change_one_file(project):
    playbook(project, "echo {{ item }} > same", merge=False, matrix={"item": ["one", "two"]})
    project.play("p.yml")
    assert "another play also changed same" in project.cli("diff").err


def test_from_a_subfolder_its_paths_are_from_the_top_as_gits_are(project, night):
    (folder := project.path / "sub").mkdir()
    looppool.play(str(night("touch new", later=True)), cwd=folder)
    assert looppool.diff(cwd=folder).files == ("sub/new",)


def test_no_secret_is_printed_and_no_mask_is_put_in_a_patch(project, night, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", secret := "made-up-secret-0000")
    night("echo $DEPLOY_TOKEN > config; echo KEY=1 > .env; echo plain > other")
    done = project.cli("diff")
    assert "+plain" in done.out and "config" not in done.out and "KEY" not in done.out
    assert "in the change of config" in done.err and "file of secrets: .env" in done.err
    terminal = Terminal(project, "diff", GIT_PAGER="cat")
    assert terminal.finish() == 0 and "+[secret]" in terminal.text
    assert secret in looppool.diff(secrets=True).text


def test_on_a_terminal_it_is_paged_and_in_colour_and_escape_codes_stay_text(project, night):
    night(r"printf 'new \033]0;owned\007\n' >> app")
    terminal = Terminal(project, "diff", GIT_PAGER="sed s/^/paged:/")
    assert terminal.finish() == 0 and not terminal.screen.title
    assert rb"paged:" + b"\x1b[32m" + rb"+new \x1b]0;owned" in terminal.raw
    terminal = Terminal(project, "diff", GIT_PAGER="no-such-pager", NO_COLOR="1")
    assert terminal.finish() == 0 and b"\n+new" in terminal.raw


def test_after_a_kill_it_names_what_it_cannot_vouch_for(project, night):
    killed(project, "play", night("touch first", f"touch half; {kill_once('k')}", later=True))
    patch = looppool.diff()
    assert patch.files == ("first",) and "changed since: half" in patch.notes[0]


def test_a_run_of_format_1_gives_what_its_records_allow_and_says_so(project):
    restore(project, "pool")
    done = project.cli("diff")
    assert "+++ b/a.txt" in done.out and "+++ b/b.txt" in done.out and "format 1" in done.err


def test_outside_git_it_says_why_there_is_none(project):
    project.play("roles:\n  work: {run: touch new}")
    for command in ("diff", "undo"):
        done = project.cli(command)
        assert done.code == 2 and "not in a git repository" in done.err


@pytest.mark.parametrize("ending", ["true", "false"])
def test_a_summary_ends_with_the_size_and_the_two_commands(project, night, ending):
    done = project.cli("play", night(f"echo new >> app; {ending}", later=True))
    run = looppool.open_run().id
    assert [" ".join(line.split()) for line in done.err.splitlines()[-4:-1]] == [
        "changed 1 file +1 -0",
        f"diff looppool diff {run}",
        f"undo looppool undo {run}",
    ]


def test_a_play_on_uncommitted_work_says_so_and_one_that_changes_nothing_offers_no_undo(
    project, night, edit
):
    file = night("true", later=True)
    assert "uncommitted" not in project.cli("play", file).err
    edit("line 1", "mine")
    project.write("notes/new", "")
    shown = project.cli("play", file).err
    assert "on your uncommitted work in 2 files" in shown and "looppool undo" not in shown


def test_a_plugin_that_had_a_command_of_that_name_keeps_it(project):
    site = project.home / "site"
    (site / "own-1.dist-info").mkdir(parents=True)
    (site / "own-1.dist-info/METADATA").write_text("Name: own\nVersion: 1\n")
    (site / "own-1.dist-info/entry_points.txt").write_text("[looppool]\nown = own\n")
    (site / "own.py").write_text(
        "import looppool\n@looppool.hookimpl\ndef looppool_commands():\n"
        "    return [looppool.Subcommand(name='diff', help='Mine.', main=lambda argv: 7)]\n"
    )
    project.env["PYTHONPATH"] = str(site)
    assert (project.cli("diff").code, project.cli("undo", "--help").code) == (7, 0)
