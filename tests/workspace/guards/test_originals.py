"""How a guard puts files back, and what it does when it cannot."""

import json
import os
import shutil
import stat
import threading

import pytest

import looppool
from tests.support.kills import killed_by
from tests.support.pool import agent, before_git, warnings

ORIGINALS = "looppool.workspace.guards.originals"
SIDE_BY_SIDE = """
roles:
  both: {parallel: [left, right]}
  left: &member {prompt: Go, protect: tests/**}
  right: *member
"""


@pytest.fixture
def breach(project):
    """`breach(script)` plays an agent that may not change `tests/`, which has `a.py`."""
    project.write("tests/a.py", "first\n")
    project.write("playbook.yml", "budget: {failures: 1}\n")
    project.commit()

    def play(script, **keys):
        role = {"prompt": "Go", "agent": {"command": ["sh", "-c", script]}, "protect": "tests/**"}
        return project.play("playbook.yml", set={"roles.work": role | keys})

    return play


def refused(name):
    (path,) = looppool.open_run().folder.glob(f"plays/*/refused/*/{name}")
    return path


def test_a_link_comes_back_as_a_link(project, breach):
    (link := project.path / "tests/link").symlink_to("a.py")
    breach("rm tests/link; echo text > tests/link")
    assert os.readlink(link) == "a.py" and refused("tests/link").read_text() == "text\n"


def test_nothing_is_written_through_a_link_that_has_replaced_a_folder(project, breach):
    (outside := project.home / "outside").mkdir()
    breach(f"rm -r tests; ln -s {outside} tests", protect="tests/a.py")
    assert project.read("tests/a.py") == "first\n" and not os.listdir(outside)


def test_a_folder_that_was_locked_is_opened_again(project, breach):
    breach("echo second > tests/a.py; chmod 555 tests")
    assert project.read("tests/a.py") == "first\n"
    assert (project.path / "tests").stat().st_mode & stat.S_IWUSR


def test_python_does_not_take_the_refused_versions_bytecode_for_the_originals(project, breach):
    """It goes by a source's size, and the second in which that was written."""
    breach("echo other > tests/a.py")
    files = (project.path / "tests/a.py", refused("tests/a.py"))
    assert len({int(file.stat().st_mtime) for file in files}) == 2


@pytest.mark.parametrize(
    "hiding", [("status",), ("update-index", "--assume-unchanged", "tests/mine.py")], ids=str
)
def test_among_many_files_only_those_that_git_has_come_from_git(
    project, breach, monkeypatch, hiding
):
    monkeypatch.setattr(f"{ORIGINALS}._FEW_FILES", 0)
    project.write("tests/mine.py", "as committed\n")
    project.commit()
    project.git(*hiding)
    project.write("tests/mine.py", "my own edit!\n")
    breach("rm -r tests")
    assert (project.read("tests/a.py"), project.read("tests/mine.py")) == (
        "first\n",
        "my own edit!\n",
    )


def test_a_file_that_git_stores_filtered_does_not_come_from_git(project, breach, monkeypatch):
    monkeypatch.setattr(f"{ORIGINALS}._FEW_FILES", 0)
    project.write(".gitattributes", "*.bat eol=crlf\n")
    (file := project.path / "tests/run.bat").write_bytes(b"echo\r\n")
    project.commit()
    breach("rm tests/run.bat")
    assert file.read_bytes() == b"echo\r\n"


def test_a_file_too_large_to_copy_is_left_as_it_is_and_fails_the_play(project, breach, monkeypatch):
    monkeypatch.setattr(f"{ORIGINALS}.PLAY_BYTES", 10)
    project.write("tests/large", "more than there is room for\n")
    result = breach("echo more | tee -a tests/large >> tests/a.py")
    assert result.outcome == "failed" and "tests/large could not be put back" in result.reason
    assert "cannot keep a copy of 'tests/large'" in warnings(project)
    assert (
        project.read("tests/large").endswith("more\n") and project.read("tests/a.py") == "first\n"
    )


def test_a_damaged_copy_is_not_taken_for_the_original(project, breach):
    damage = (
        "for pack in $(find .git/looppool -path '*/guards/*.pack'); do echo spoilt > $pack; done"
    )
    result = breach(f"echo second > tests/a.py; {damage}")
    assert "could not be put back" in result.reason and project.read("tests/a.py") == "second\n"


@pytest.mark.parametrize("script", ["echo second > tests/a.py", "rm tests/a.py", "touch tests/new"])
def test_a_refused_change_is_taken_out_of_the_index_too(project, breach, script):
    breach(f"{script}; touch allowed; git add -A")
    assert project.git("status", "--porcelain") == "A  allowed"


def test_what_the_user_has_staged_stays_staged(project, breach):
    project.write("tests/a.py", "mine\n")
    project.git("add", "tests")
    breach("echo second > tests/a.py")
    assert project.git("show", ":tests/a.py") == "mine" and project.read("tests/a.py") == "mine\n"


def test_a_folder_that_a_file_has_replaced_comes_back(project, breach):
    breach("rm -r tests; echo text > tests", protect="tests/a.py")
    assert project.read("tests/a.py") == "first\n" and refused("tests").read_text() == "text\n"


def test_a_switch_of_branch_is_seen_where_git_keeps_no_reflog(project, breach):
    project.git("config", "core.logAllRefUpdates", "false")
    project.git("switch", "-qc", "other")
    project.write("tests/a.py", "on other\n")
    project.commit()
    project.git("switch", "-q", "main")
    shutil.rmtree(project.path / ".git/logs")
    assert breach("git switch -q other").outcome == "paused"
    assert project.read("tests/a.py") == "on other\n"


def test_what_may_be_appended_stays_beside_a_breach(project, breach):
    project.write("log", "old\n")
    breach("echo second > tests/a.py; echo new >> log", append_only="log")
    assert (project.read("tests/a.py"), project.read("log")) == ("first\n", "old\nnew\n")


def breach_beside_a_slow_role(project, **options):
    """`left` breaches its guard, and is refused and tried again, all while `right` is at work."""

    def left(request):
        assert has_begun.wait(60)
        project.write("tests/a.py", "second\n")
        return "Done."

    def left_again(request):
        is_trying_again.set()
        return "Done."

    def right(request):
        has_begun.set()
        assert is_trying_again.wait(60)
        return "Done."

    has_begun, is_trying_again = threading.Event(), threading.Event()
    project.write("tests/a.py", "first\n")
    replies = {"left": [left, left_again], "right": [right, "Done."]}
    project.play(SIDE_BY_SIDE, replies=replies, **options)
    assert project.read("tests/a.py") == "first\n"


def test_two_roles_side_by_side_are_both_refused_for_a_breach_that_either_may_have_made(project):
    breach_beside_a_slow_role(project)
    for role in ("left", "right"):
        assert "it, or a role beside it, changed tests/a.py" in project.prompts(role)[-1]


def test_a_breach_is_not_shared_with_a_role_whose_own_guard_allows_it(project):
    breach_beside_a_slow_role(project, set={"roles.right.protect": "docs/**"})
    assert "refused: it changed tests/a.py" in project.prompts("left")[-1]
    assert len(project.prompts("right")) == 1


def test_a_role_that_got_its_guards_only_after_it_ran_is_not_judged_by_anothers(project):
    project.write("tests/a.py", "first\n")
    first = agent("true", protect="tests/**", next="second")
    roles = {"first": first, "second": agent("echo second > tests/a.py")}
    project.write("p.yml", json.dumps({"roles": roles}))
    has_run = "'second' in open('tests/a.py').read()"
    at_its_end = f"on_record = lambda kind: kind == 'SpawnFinished' and {has_run} and die()"
    killed_by(project, at_its_end, "play", "p.yml")
    assert project.resume(set={"roles.second.protect": "tests/**"}).outcome == "completed"
    assert len(project.prompts("second")) == 1 and project.read("tests/a.py") == "second\n"


def test_a_role_that_begins_late_does_not_take_its_neighbours_breach_for_the_original(project):
    class Latecomer:
        @looppool.hookimpl
        def looppool_before_spawn(self, request):
            if request.role == "right":
                assert has_breached.wait(60)

    def left(request):
        project.write("tests/a.py", "second\n")
        has_breached.set()
        assert has_begun.wait(60)
        return "Done."

    def right(request):
        has_begun.set()
        return "Done."

    has_breached, has_begun = threading.Event(), threading.Event()
    project.write("tests/a.py", "first\n")
    replies = {"left": [left, "Done."], "right": right}
    project.play(SIDE_BY_SIDE, replies=replies, plugins=[Latecomer()])
    assert project.read("tests/a.py") == "first\n"


def test_a_blob_that_has_been_swapped_in_git_is_not_taken_for_the_original(
    project, breach, monkeypatch
):
    monkeypatch.setattr(f"{ORIGINALS}._FEW_FILES", 0)
    first = project.git("rev-parse", ":tests/a.py")
    other = project.git("rev-parse", ":playbook.yml")
    swap = f"cd .git/objects; cp -f {other[:2]}/{other[2:]} {first[:2]}/{first[2:]}"
    result = breach(f"echo second > tests/a.py; {swap}")
    assert "could not be put back" in result.reason and project.read("tests/a.py") == "second\n"


@pytest.mark.parametrize("command", ["diff-files", "cat-file --batch"])
def test_what_was_copied_is_put_back_when_git_fails(project, breach, monkeypatch, command):
    monkeypatch.setattr(f"{ORIGINALS}._FEW_FILES", 0)
    project.write("tests/mine.py", "mine\n")
    before_git(project, monkeypatch, command, "exit 3")
    breach("rm -r tests")
    assert project.read("tests/mine.py") == "mine\n" and "guards " in warnings(project)
