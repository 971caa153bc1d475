"""Ctrl-C ends a runner whatever it is busy with, and leaves a run that resumes."""

import multiprocessing
import os
import signal
import socket

import pytest

import looppool
from tests.support.project import eventually, finish
from tests.support.standin import survivors, working_in
from tests.support.terminal import Terminal

ONE_ROLE = "roles:\n  work: {prompt: Go}\n"
STUCK = """
import os, re, time, looppool

@looppool.hookimpl
def looppool_{hook}():
    while True:
        try:
            os.mkdir(os.path.expanduser("~/stuck"))
            {statement}
        except BaseException:
            pass
"""
SLEEP = "time.sleep(999)"
HOLD_THE_GIL = "re.match('(a+)+b', 'a' * 99)"


def write_stuck_plugin(project, hook, statement):
    project.write("p.yml", ONE_ROLE)
    project.write("stuck.py", STUCK.format(hook=hook, statement=statement))


@pytest.fixture
def stuck(project, standin):
    """Starts looppool with a plugin that never returns from a hook, and waits until it is there."""
    started = []

    def start(command, hook, statement):
        write_stuck_plugin(project, hook, statement)
        started.append(project.start(command, "p.yml", "-p", "stuck.py"))
        eventually((project.home / "stuck").exists)
        return started[0]

    yield start
    started[0].kill()


def wait_for_hint(runner):
    os.set_blocking(fd := runner.stderr.fileno(), False)
    said = bytearray()

    def has_hint():
        said.extend(runner.stderr.buffer.read() or b"")
        return b"ends it at once" in said

    eventually(has_hint)
    os.set_blocking(fd, True)


@pytest.mark.parametrize(
    ("hook", "statement", "number", "died_of"),
    [
        ("event", SLEEP, signal.SIGTERM, signal.SIGTERM),
        ("event", HOLD_THE_GIL, signal.SIGINT, signal.SIGKILL),
        ("run_start", "while True: pass", signal.SIGINT, signal.SIGINT),
    ],
    ids=["asleep", "holding the GIL", "spinning at the start"],
)
def test_a_second_signal_ends_a_stuck_runner(
    project, standin, stuck, hook, statement, number, died_of
):
    standin.script({"hang": True} if hook == "event" else "Done.", "Done.")
    runner = stuck("play", hook, statement)
    runner.send_signal(number)
    wait_for_hint(runner)
    runner.send_signal(number)

    done = finish(runner)
    assert done.code == -died_of
    assert "`looppool resume`" in done.err
    assert not survivors(project.path)
    assert project.resume(plugins=["no:stuck"]).outcome == "completed"


def test_two_in_quick_succession_end_a_stuck_runner_too(project, standin, stuck):
    runner = stuck("play", "run_start", SLEEP)
    runner.send_signal(signal.SIGINT)
    runner.send_signal(signal.SIGTERM)  # the same signal twice could be delivered as one
    assert finish(runner, timeout=60).code in (-signal.SIGINT, -signal.SIGTERM)


@pytest.mark.parametrize("command", ["play", "check"])
def test_before_a_run_one_ctrl_c_is_enough_even_if_a_plugin_catches_everything(stuck, command):
    runner = stuck(command, "keys", SLEEP)
    runner.send_signal(signal.SIGINT)
    done = finish(runner, timeout=30)
    assert (done.code, done.err) == (-signal.SIGINT, "")


def test_a_second_ctrl_c_leaves_the_terminal_with_its_cursor_and_echo(project, standin):
    write_stuck_plugin(project, "after_spawn", SLEEP)
    terminal = Terminal(project, "play", "p.yml", "-p", "stuck.py")
    try:
        eventually(lambda: terminal.text and (project.home / "stuck").exists())
        terminal.child.sendintr()
        terminal.wait_for("Ctrl-C again ends it at once")
        terminal.child.sendintr()
        terminal.finish()
        assert terminal.child.signalstatus == signal.SIGINT
        assert "Ended at once" in terminal.text
        assert terminal.child.getecho() and not terminal.screen.cursor.hidden
    finally:
        terminal.child.close(force=True)


def test_a_ctrl_c_that_a_wrapper_repeats_is_one_and_the_spawn_is_charged(project, standin):
    project.write("p.yml", ONE_ROLE)
    twice = """
        import signal, looppool

        @looppool.hookimpl
        def looppool_run_start():
            handler = signal.getsignal(signal.SIGINT)

            def repeat(*args):
                signal.signal(signal.SIGINT, handler)
                handler(*args)
                signal.raise_signal(signal.SIGINT)

            signal.signal(signal.SIGINT, repeat)
    """
    project.write("twice.py", twice)
    standin.script({"hang": True})
    runner = project.start("play", "p.yml", "--json", "-p", "twice.py")
    eventually(lambda: standin.log("waiting"))
    runner.send_signal(signal.SIGINT)
    done = finish(runner)
    assert (done.code, done.play["outcome"], done.play["cost_usd"]) == (130, "interrupted", 0.01)


def test_a_program_that_embeds_a_run_gets_its_signal_handling_back(project):
    def signal_it(request):
        os.kill(os.getpid(), signal.SIGUSR1)
        return "Done."

    heard, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    heard.settimeout(30)
    handler = signal.signal(signal.SIGUSR1, lambda *_: None)
    on_sigint, earlier = signal.getsignal(signal.SIGINT), signal.set_wakeup_fd(wakeup.fileno())
    with heard, wakeup:
        try:
            project.play(ONE_ROLE, replies={"work": signal_it})
        finally:
            left = signal.set_wakeup_fd(earlier)
            signal.signal(signal.SIGUSR1, handler)
        assert left == wakeup.fileno()
        assert heard.recv(9) == bytes([signal.SIGUSR1])
    assert signal.getsignal(signal.SIGINT) is on_sigint
    assert not signal.pthread_sigmask(signal.SIG_BLOCK, ())
    assert not working_in(project.path)


def test_the_signals_of_a_plugins_fork_are_not_taken_for_the_runners(project):
    def exit_with_wakeup_fd():
        os._exit(signal.set_wakeup_fd(-1) + 1)

    class Forker:
        @looppool.hookimpl
        def looppool_run_start(self):
            self.fork = multiprocessing.get_context("fork").Process(target=exit_with_wakeup_fd)
            self.fork.start()
            self.fork.join()

    project.play(ONE_ROLE, replies={"work": "Done."}, plugins=[forker := Forker()])
    assert forker.fork.exitcode == 0
