"""What the user sees, on a terminal and in a log."""

import json
import re

import pytest

import looppool
from looppool import SpawnResult
from tests.support.pool import playbook
from tests.support.project import eventually
from tests.support.terminal import Terminal

ESCAPES = "\x1b]0;owned\x07\x1b[2J\x9b31m\u202eevil"
TEAM = """
budget: {iterations: 7, cost: 5}
roles:
  worker: {prompt: "work {{ task }}", todos: "['first thing', 'second thing']", next: judge}
  judge: {prompt: "judge {{ markers }}", markers: {"[OK]": complete}}
"""


@pytest.fixture
def team(project, standin):
    project.write("p.yml", TEAM)
    standin.script(work=[{"tool": ESCAPES, "say": ESCAPES}], judge=[f"[OK] Fine {ESCAPES}"])
    return project


@pytest.mark.parametrize("columns", [80, 200])
def test_the_live_view_shows_the_work_as_it_happens_and_leaves_a_summary(team, standin, columns):
    standin.script(work=["Did it."], judge=[{"tool": "x", "wait_for": "go", "say": "[OK] Fine"}])
    terminal = Terminal(team, "play", "p.yml", "it", columns=columns)
    terminal.wait_for("● judge", "1/7", "Read a", "$0.01", "$5.00", "second thing", "→ judge")
    team.write("go", "")
    assert terminal.finish() == 0
    assert "●" not in terminal.text
    last = terminal.text.splitlines()[-1]
    assert "1 completed" in last and "$0.02" in last and len(last) == columns


@pytest.mark.parametrize("no_color", ["", "1"])
def test_an_agents_escape_codes_stay_text_and_no_color_is_heeded(team, no_color):
    terminal = Terminal(team, "play", "p.yml", "it", "-v", NO_COLOR=no_color)
    assert terminal.finish() == 0
    assert not terminal.screen.title and r"\x1b]0;owned" in terminal.text
    assert not re.search("\x1b]|\x1b\\[2J|\x9b|\u202e", terminal.raw.decode())
    assert bool(re.search(rb"\x1b\[[\d;]*m", terminal.raw)) == (not no_color)


def test_a_log_has_plain_lines_on_stderr_and_q_and_v_choose_how_many(team):
    quiet, usual, verbose = (team.cli("play", "p.yml", "xyz", *v) for v in (["-q"], [], ["-v"]))
    for done in (quiet, usual, verbose):
        assert done.out == "" and "1 completed" in done.err and "\x1b" not in done.err
    assert ["worker 1/7" in done.err for done in (quiet, usual, verbose)] == [False, True, True]
    assert ["work xyz" in done.err for done in (quiet, usual, verbose)] == [False, False, True]
    assert "7 iterations" in usual.err and "$5.00" in usual.err


def test_a_resumed_play_is_shown_with_what_earlier_runners_spent(project, standin):
    project.write(
        "p.yml",
        """
        roles:
          work: {prompt: Work, next: gate}
          gate: {ask: "Good?", pass: wait}
          wait: {run: "until test -f go; do sleep 0.02; done"}
        """,
    )
    replies = {"work": SpawnResult("Done.", cost_usd=1.25)}
    project.play("p.yml", replies=replies, max_time="9h", flags={"verbosity": 0})
    manifest = looppool.open_run().folder / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"earlier_seconds": 7200}))
    terminal = Terminal(project, "resume", "--approve")
    shown = terminal.wait_for("● wait", "by the clock ·")
    project.write("go", "")
    assert terminal.finish() == 0
    assert re.search(r"2:0\d:\d\d of 9h by the clock · \$1.25", shown), shown


def test_a_pool_has_a_line_for_each_worker_and_a_row_for_each_play(project):
    project.write(
        "p.yml",
        """
        matrix: {item: [first, second, third]}
        roles:
          wait: {run: "until test {{ item }} = first -o -f $HOME/go; do sleep 0.02; done"}
        """,
    )
    project.commit()
    terminal = Terminal(project, "play", "p.yml", "-n", "2")
    terminal.wait_for("● second", "● third", "1/3", "to go")
    (project.home / "go").touch()
    assert terminal.finish() == 0 and terminal.text.count("COMPLETED") == 3


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["play", "supervise", "A task"], "$LOOPPOOL_CLAUDE"),
        (["play", "supervize", "A task"], "did you mean 'supervise'?"),
        (["play", "supervise", "A task", "--max-cots", "1"], "did you mean '--max-cost'?"),
        (["play", "supervise", "A task", "-n", "0"], "above 0"),
        (["play", "supervise", "--task-file", "gone"], "gone cannot be read"),
        (["resume"], "no runs"),
        (["paly"], "did you mean 'play'?"),
    ],
)
def test_a_mistake_is_one_line_and_exit_code_2(project, args, message):
    done = project.cli(*args)
    assert (done.code, done.err.count("\n")) == (2, 1) and message in done.err
    assert not list(project.path.glob(".looppool/runs/*"))


def test_a_slow_verify_is_shown_with_a_clock(project):
    verify = "until test -f $HOME/seen; do sleep 0.01; done"
    playbook(project, "touch a", merge=True, verify=verify, matrix={"item": ["a"]})
    terminal = Terminal(project, "play", "p.yml")
    eventually(lambda: re.search(r"landing its work +0:\d\d", terminal.text))
    (project.home / "seen").touch()
    assert terminal.finish() == 0


def test_a_narrow_terminal_shows_each_merged_plays_commit_and_size(project):
    work = "test {{ item }} = idle || echo a > new"
    playbook(project, work, merge="squash", matrix={"item": ["a-long-name-" * 3, "idle"]})
    terminal = Terminal(project, "play", "p.yml")
    assert terminal.finish() == 0
    shown = re.sub(r"\s", "", terminal.text.partition("summary")[2])
    assert f"mergedas{project.git('rev-parse', 'HEAD')[:10]}·1file+1-0" in shown
    assert "changednothing│work:pass" in shown


@pytest.mark.parametrize("matrix", [{}, {"item": ["first", "second"]}], ids=["one play", "a pool"])
def test_the_live_view_shows_the_best_so_far(project, matrix):
    project.write("number", "10 ms")
    roles = {
        "work": {"run": "echo 8 ms > number", "pass": "measure"},
        "measure": {
            "run": "cat number",
            "metric": "lower",
            "pass": {"files": "keep", "to": "wait"},
        },
        "wait": "until test -f $HOME/go; do sleep 0.02; done",
    }
    playbook(project, roles, matrix=matrix)
    terminal = Terminal(project, "play", "p.yml", columns=120)
    eventually(lambda: "best 10 ms → 8 ms (-20.0%)" in terminal.text.partition("●")[2])
    (project.home / "go").touch()
    assert terminal.finish() == 0 and "measured 10 ms → 8 ms (-20.0%): better" in terminal.text
