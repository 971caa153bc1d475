"""The views as a plugin uses them: `History`, `LiveView`, `Report` and `ask_user`."""

import gc
import inspect
import io
import tracemalloc

import pytest

import looppool
from looppool import History, LiveView, Report, SpawnResult, StoredRun, UsageError, hookimpl
from tests.support.terminal import Terminal

REVIEW = """
vars: {goal: 1}
roles:
  worker: {prompt: Work, next: review}
  review: {playbook: inner.yml, pass: complete}
"""
INNER = """
roles:
  votes: {parallel: [style, tests], pass: gate}
  style: {run: "true"}
  tests: {run: "true"}
  gate: {ask: "Good?"}
"""


class Histories:
    @hookimpl
    def looppool_play_start(self, play):
        self.history = History.read(StoredRun(play.run.project, play.run.id), play.id)
        self.decided = []

    @hookimpl
    def looppool_record(self, record):
        if (spawn := self.history.add(record)) and spawn.decided:
            self.decided.append(spawn.name)


def test_a_plugin_keeps_a_history_across_a_resume(project):
    project.write("inner.yml", INNER)
    plugin, worker = Histories(), SpawnResult("Done.", cost_usd=0.5)
    paused = project.play(REVIEW, "Go", replies={"worker": worker}, plugins=[plugin])
    assert (plugin.history.result,) == paused.plays and paused.outcome == "paused"

    completed = project.resume(approve=True, replies={}, plugins=[plugin])

    history = plugin.history
    assert (history.result,) == completed.plays and history.damage is None
    assert plugin.decided == ["review/gate", "review"]
    assert {"review/votes", "review/style"} < {spawn.name for spawn in history.spawns}
    assert history.vars["goal"] == 1
    first = history.spawns[0]
    assert (first.number, first.started.prompt, first.spent.cost) == (1, "Work", 0.5)
    assert history.spawns == History.read(looppool.open_run(), history.id).spawns


def test_a_history_that_missed_the_first_records_says_so(project):
    project.play("roles: {only: {run: 'true'}}\n")
    history = History("playbook", project.path)
    history.add(*project.records(looppool.records.SpawnStarted))
    assert "does not follow" in history.damage


class LogFile:
    def __init__(self, stream):
        self.stream = stream

    @hookimpl
    def looppool_run_start(self, run):
        self.view = LiveView(run, self.stream, verbosity=1)

    @hookimpl
    def looppool_play_start(self, play):
        self.view.play_started(play.id)

    @hookimpl
    def looppool_record(self, play, record):
        self.view.record(play.id, record)

    @hookimpl
    def looppool_run_end(self, run, result):
        self.view.close(result)
        Report("junitxml", "out/r.xml").write(StoredRun(run.project, run.id), result, run.mask)


def test_a_plugin_writes_a_log_and_a_report_of_its_own(project):
    log = io.StringIO()
    playbook = "roles: {worker: {prompt: The prompt}}\n"
    project.play(playbook, replies={"worker": "The reply"}, plugins=[LogFile(log)])
    for words in ("worker 1/50", "The prompt", "The reply", "1 completed"):
        assert words in log.getvalue()
    assert 'tests="1"' in project.read("out/r.xml")


def test_an_unknown_kind_of_report_is_refused():
    with pytest.raises(UsageError, match="did you mean 'html'"):
        Report("htm", "r.html")


def test_the_live_view_does_not_hold_on_to_spawns(project, tmp_path):
    held = []

    def worker(request):
        held.append(tracemalloc.get_traced_memory()[0])
        return f"{request.number} " + "word " * 4000

    playbook = """
        budget: {iterations: 200}
        roles: {worker: {prompt: Go, next: worker, on_exhausted: complete}}
    """
    gc.disable()  # the command line collects garbage so seldom that a cycle would hold on too
    tracemalloc.start()
    try:
        with (tmp_path / "log").open("w") as log:
            project.play(playbook, replies={"worker": worker}, plugins=[LogFile(log)])
    finally:
        tracemalloc.stop()
        gc.enable()
    assert held[-1] - held[99] < 500_000, "the last 100 replies are 2 MB"


def test_a_plugin_asks_the_user(project):
    project.write("p.yml", "roles: {only: {run: 'true'}}")
    project.write(
        "confirm.py",
        """
        import looppool

        @looppool.hookimpl
        def looppool_after_spawn(request):
            print(looppool.ask_user(f"Keep {request.role}?"))
        """,
    )
    assert project.cli("play", "p.yml", "-p", "confirm.py").out == "None\n"
    terminal = Terminal(project, "play", "p.yml", "-p", "confirm.py")
    terminal.wait_for("Keep only?", "y or n")
    terminal.child.sendline("n, too slow")
    assert terminal.finish() == 0
    assert "Answer(approved=False, text='too slow')" in terminal.text


@pytest.mark.parametrize("name", ["History", "LiveView", "Report", "ask_user"])
def test_the_signatures_can_be_inspected(name):
    value = getattr(looppool, name)
    inspect.signature(value, eval_str=True)
    for member, function in inspect.getmembers(value, inspect.isroutine):
        if not member.startswith("_"):
            inspect.signature(function, eval_str=True)
