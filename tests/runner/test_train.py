"""The merge train. Each `verify` waits until the test lets it end, so no test depends on timing."""

import os
import signal

import psutil
import pytest

from looppool import open_run, records
from looppool.system.lock import is_held
from tests.support.pool import agent, branches, files, playbook
from tests.support.project import eventually, finish

WAIT = "wait_for() { until test -s $HOME/$1; do sleep 0.01; done; }; "
VERIFY = WAIT + (
    "name={{ item }}-on-$(ls | grep -x '[a-z]' | grep -v {{ item }} | tr -d '\\n'); "
    "echo $name $$ >> $HOME/began; wait_for $name; code=$(cat $HOME/$name); "
    "test $code != 0 || git rev-parse HEAD >> $HOME/passed; exit $code"
)


class Train:
    """A pool in which each play adds a file. `c-on-ab` is the verify of c, on top of a and b."""

    def __init__(self, project, items="abc", work="touch {{ item }}", roles=None, **keys):
        self.project, self.home, self.items = project, project.home, items
        keys = {"verify": VERIFY, "merge": "squash", "train": True} | keys
        roles = roles or WAIT + "wait_for go-{{ item }}; " + work
        playbook(project, roles, matrix={"item": list(items)}, **keys)
        for name in ("began", "passed"):
            (self.home / name).touch()
        self.runner = project.start("play", "p.yml", "-n", len(items), "--json")

    @property
    def began(self):
        return (self.home / "began").read_text().split()[::2]

    def board(self, *names):
        """Let each play finish its work, and wait for its verify."""
        for name in names:
            self.let_work(name[0])
            self.wait_for(name)

    def let_work(self, item):
        (self.home / f"go-{item}").write_text("go")

    def wait_for(self, *names):
        eventually(lambda: set(names) <= set(self.began))

    def end(self, *names, code=0):
        for name in names:
            (self.home / name).write_text(str(code))

    def wait_until_over(self, name):
        words = (self.home / "began").read_text().split()
        eventually(lambda: not psutil.pid_exists(int(words[words.index(name) + 1])))

    def wait_until_queued(self, count):
        """Each play in the queue has a clean copy of its own."""
        eventually(lambda: list(self.project.worktrees.glob(f"*/_clean-{count}")))

    def outcomes(self):
        """Also checks that main only ever moved to a commit that had passed."""
        self.plays = finish(self.runner).json["plays"]
        moves = self.project.git("reflog", "--format=%H %gs", "main").split("\n")
        merges = {move.split()[0] for move in moves if "Fast-forward" in move}
        assert merges <= set((self.home / "passed").read_text().split())
        assert len(merges) == sum(play["merged"] for play in self.plays)
        return [play["outcome"] for play in self.plays]


@pytest.fixture
def train(project):
    made = []

    def make(*args, **keys):
        made.append(Train(project, *args, **keys))
        return made[-1]

    yield make
    for each in made:
        each.runner.kill()
        each.runner.communicate()


@pytest.mark.parametrize("merge", ["squash", True])
def test_plays_are_verified_side_by_side_and_land_in_order(project, train, merge):
    train = train(merge=merge)
    train.board("a-on-", "b-on-a", "c-on-ab")
    train.end("c-on-ab", "b-on-a")
    train.wait_until_over("b-on-a")
    assert files(project) == set()
    train.end("a-on-")
    assert train.outcomes() == ["completed"] * 3 and len(train.began) == 3
    assert files(project) == set("abc") and branches(project) == ["main"]


def test_those_behind_a_failure_are_verified_again_without_it(project, train):
    train = train("abcd")
    train.board("a-on-", "b-on-a", "c-on-ab", "d-on-abc")
    train.end("b-on-a", "b-on-acd", code=1)
    train.wait_until_over("b-on-a")
    train.end("c-on-ab", "d-on-abc")
    train.wait_for("c-on-a", "d-on-ac")  # while a is still being verified
    train.end("a-on-", "c-on-a", "d-on-ac")
    assert train.outcomes() == ["completed", "failed", "completed", "completed"]
    assert files(project) == set("acd") and len(branches(project)) == 2
    # No verify was stopped before it could clean up: every one but b's reached its last line.
    assert len((project.home / "passed").read_text().split()) == 5


def test_a_play_that_fails_for_the_fault_of_one_ahead_keeps_its_place(project, train):
    train = train()
    train.board("a-on-", "b-on-a", "c-on-ab")
    train.end("b-on-a", "c-on-ab", code=1)
    train.wait_for("c-on-a")
    train.end("a-on-", "c-on-a", "a-on-bc", code=1)
    train.wait_for("b-on-", "c-on-b")
    train.end("b-on-", "c-on-b")
    assert train.outcomes() == ["failed", "completed", "completed"]


def test_a_pass_on_top_of_a_play_that_then_fails_does_not_count(project, train):
    train = train("ab")
    train.board("a-on-", "b-on-a")
    train.end("b-on-a")
    train.wait_until_over("b-on-a")
    train.end("a-on-", "b-on-", code=1)
    assert train.outcomes() == ["failed", "failed"] and files(project) == set()


def test_a_failure_beside_others_is_tried_by_itself_before_it_is_believed(project, train):
    train = train()
    train.board("a-on-", "b-on-a")
    train.end("a-on-", "b-on-a", code=1)
    train.wait_for("b-on-")
    train.end("b-on-")
    train.wait_for("a-on-b")
    train.let_work("c")
    eventually(lambda: project.records(records.Committed, "p[c]"))
    train.end("a-on-b", "c-on-ab")
    assert train.outcomes() == ["completed"] * 3
    assert train.began == ["a-on-", "b-on-a", "b-on-", "a-on-b", "c-on-ab"]
    tried, passed = project.records(records.Warned, "p[a]")
    assert "run once more" in tried.text and "workspace.verify passed by itself" in passed.text


def test_a_failure_with_no_other_beside_it_is_believed_at_once(train):
    train = train("a")
    train.board("a-on-")
    train.end("a-on-", code=1)
    assert train.outcomes() == ["failed"] and train.began == ["a-on-"]


@pytest.mark.parametrize("code", [0, 1])
def test_a_conflict_counts_only_once_the_other_side_has_landed(project, train, code):
    work = "wait_for go-{{ item }}; touch {{ item }}; test {{ item }} = c || echo {{ item }} > both"
    train = train(roles={"work": agent(WAIT + work)}, on_conflict="work")
    train.board("a-on-")
    train.let_work("b")
    train.wait_until_queued(2)
    train.board("c-on-a")  # b holds nobody up
    train.end("c-on-a", "b-on-", "c-on-b", "b-on-ac", "b-on-a")
    train.end("a-on-", "a-on-bc", code=code)
    assert train.outcomes()[1:] == ["completed"] * 2 and project.read("both") == "b\n"
    assert len(project.records(records.HandedBack, "p[b]")) == (0 if code else 1)


def test_the_users_commit_starts_the_whole_train_again(project, train):
    train = train("ab")
    train.board("a-on-", "b-on-a")
    project.write("u", "")
    project.commit()
    train.end("a-on-", "b-on-a")
    train.wait_for("a-on-u", "b-on-au")
    train.end("a-on-u", "b-on-au")
    assert train.outcomes() == ["completed"] * 2 and files(project) == set("abu")


def test_a_play_that_git_refuses_to_land_is_not_landed_by_the_next(project, train):
    train = train()
    train.board("a-on-", "b-on-a", "c-on-ab")
    project.write("a", "The user's own.")
    train.end("b-on-a", code=1)  # it would be believed if a had landed
    train.end("c-on-ab")
    train.wait_for("c-on-a")
    train.end("a-on-", "c-on-a", "b-on-", "c-on-b")
    assert train.outcomes() == ["failed", "completed", "completed"]
    assert not project.records(records.Warned, "p[b]")
    assert files(project) == {"b", "c"} and project.read("a") == "The user's own."


def test_a_play_that_changes_nothing_is_not_built_on(project, train):
    empty = "git -c user.name=a -c user.email=a@localhost commit -q --allow-empty -m Nothing"
    train = train("ab", f"test {{{{ item }}}} = b && touch b || {empty}", merge=True)
    train.board("a-on-", "b-on-")
    train.end("a-on-", "b-on-")
    assert train.outcomes() == ["completed"] * 2 and len(train.began) == 2


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_train_that_is_cut_off_loses_nothing_and_repeats_no_spawn(project, train, number):
    train = train()
    train.board("a-on-", "b-on-a", "c-on-ab")
    train.end("a-on-", "c-on-ab")
    eventually(lambda: project.records(records.Merged, "p[a]"))
    train.wait_until_over("c-on-ab")
    os.kill(train.runner.pid, number)
    finish(train.runner)
    assert files(project) == {"a"}
    train.end("b-on-a", "c-on-a", "b-on-ac")
    train.runner = project.start("resume", "--json")
    assert train.outcomes() == ["completed"] * 3 and branches(project) == ["main"]
    assert all(len(project.records(records.SpawnStarted, f"p[{item}]")) == 1 for item in "abc")
    assert not list(project.worktrees.iterdir())


def test_another_run_waits_for_the_train_and_no_play_joins_ahead_of_it(project, train):
    train = train("ab")
    train.board("a-on-")
    keys = "{merge: squash, verify: 'echo other 0 >> $HOME/began'}"
    file = project.write("../o.yml", f"workspace: {keys}\nroles: {{work: {{run: touch o}}}}")
    run = open_run(cwd=project.path)
    other = project.start("play", file)
    eventually(lambda: is_held(project.path / ".git/looppool/merge-entrance-lock"))
    train.let_work("b")
    eventually(lambda: any(isinstance(r, records.Committed) for r in run.records("p[b]")))
    train.end("a-on-", "b-on-ao")
    assert finish(other).code == 0 and finish(train.runner).code == 0
    assert train.began == ["a-on-", "other", "b-on-ao"]


def test_a_box_is_ticked_though_the_play_ahead_is_just_landing(project):
    project.write("TODO.md", "- [ ] a\n- [ ] b\n")
    work = WAIT + "test {{ t.title }} = a || wait_for landing; touch {{ t.title }}"
    matrix = {"t": {"glob": "TODO.md", "tasks": True, "checklist": True}}
    playbook(project, work, matrix=matrix, merge="squash", train=True, verify="true")
    # Git has written the files and not yet moved the branch, so they look like the user's edits.
    hook = f"""
        #!/bin/sh
        test $1 = prepared && grep -q refs/heads/main && test ! -f $HOME/landing || exit 0
        echo yes > $HOME/landing
        until test -f {project.worktrees}/*/_clean-2/b; do sleep 0.01; done
        sleep 1
        """
    project.write(".git/hooks/reference-transaction", hook).chmod(0o755)
    assert project.cli("play", "p.yml", "-n", "2").code == 0
    assert project.read("TODO.md") == "- [x] a\n- [x] b\n"


def test_a_verify_that_times_out_names_the_key_to_raise(project):
    playbook(project, "touch a", merge=True, verify="sleep 60", timeout=0.1)
    assert "(raise workspace.timeout)" in project.play("p.yml").plays[0].reason
