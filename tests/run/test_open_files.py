"""A run gets the open files that it needs, is refused, or ends in a way that resumes."""

import errno
import json
import os
import re
import resource
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from looppool.system import open_files
from looppool.system.processes import Child, Keepers
from tests.support.project import finish
from tests.support.standin import working_in

LEAK = """
import os, looppool

@looppool.hookimpl
def looppool_event():
    try:
        while True:
            os.open(os.devnull, os.O_RDONLY)
    except OSError:
        pass
"""


def play(project, limits, *args):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)

    return finish(project.start("play", "p.yml", "--json", *args, preexec_fn=limit), timeout=60)


def write_pool(project, plays, roles):
    pool = {"matrix": {"n": list(range(plays))}, "workspace": {}, "roles": roles}
    project.write("p.yml", json.dumps(pool))
    project.commit()


def meet(count):
    """Shell that ends only once that many plays are in it."""
    arrived = "$(ls $HOME/met | wc -l)"
    wait = f"until test {arrived} -ge {count}; do sleep 0.05; done"
    return f"mkdir -p $HOME/met/$LOOPPOOL_PLAY; {wait}"


def test_the_soft_limit_is_raised_as_far_as_the_pool_needs(project):
    write_pool(project, 5, {"work": {"run": f"{meet(5)}; ulimit -n"}})
    done = play(project, (32, 1000), "-n", 5)
    assert done.code == 0, done.err
    assert 32 < max(int(play["reason"]) for play in done.json["plays"]) < 256


def test_a_pool_that_cannot_fit_is_refused_and_the_size_that_is_named_works(project, standin):
    live = {"prompt": "Go", "session": "live"}
    roles = {"a": live | {"next": "b"}, "b": live | {"next": "all"}}
    roles |= {"all": {"parallel": ["c", "d"]}, "c": {"prompt": "Meet"}, "d": {"prompt": "Meet"}}
    write_pool(project, 16, roles)

    refused = play(project, (96, 96), "-n", 16)
    assert refused.code == 2 and "`ulimit -n`" in refused.err
    assert project.cli("show").code == 2 and not list(project.path.glob(".git/**/run.json"))
    assert not working_in(project.path)

    fitting = re.search(r"use -n (\d+)", refused.err)[1]
    standin.script(Meet=[{"shell": meet(fitting)}])
    done = play(project, (96, 96), "-n", fitting, "--limit", fitting)
    assert [play["outcome"] for play in done.json["plays"]] == ["completed"] * 3
    assert "open files" not in done.err


def test_a_single_play_is_not_refused_for_what_it_might_need(project, standin):
    unused = {f"r{n}": {"prompt": "Go", "session": "live"} for n in range(12)}
    first = {"prompt": "Go", "markers": {name.upper(): name for name in unused}, "next": "complete"}
    project.write("p.yml", json.dumps({"roles": {"first": first, **unused}}))
    done = play(project, (40, 40))
    assert done.code == 0, done.err


def test_running_out_midway_ends_the_plays_clearly_and_the_run_resumes(project, standin):
    write_pool(project, 4, {"work": {"prompt": "Go"}})
    (project.home / "leak.py").write_text(LEAK)
    standin.script({"sleep": 0.5}, "Done.")  # meanwhile the scheduler cannot read its inbox

    done = play(project, (128, 128), "-p", project.home / "leak.py")
    assert (done.code, len(done.json["plays"])) == (4, 1), done.err
    assert "has run out of open files, of which it may have 128" in done.err
    assert not re.search("Traceback|a bug in", done.err)
    assert not working_in(project.path)
    assert project.resume(plugins=["no:leak"]).outcome == "completed"


@pytest.mark.parametrize("terminal", [None, (24, 80)])
def test_a_program_that_cannot_be_started_leaves_nothing_open(tmp_path, terminal):
    """Each try has room for one more file, so each step of the start fails in turn."""
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    count, failures = psutil.Process().num_fds, []
    with Keepers() as keepers, ExitStack() as undo:
        undo.callback(resource.setrlimit, resource.RLIMIT_NOFILE, before)
        resource.setrlimit(resource.RLIMIT_NOFILE, (count() + 64, before[1]))
        hoard = []
        with suppress(OSError):
            while True:
                hoard.append(undo.enter_context(Path(os.devnull).open()))
        for file in hoard:
            file.close()
            room = open_files.room()
            try:
                Child(keepers, ["true"], os.environ, tmp_path, terminal=terminal).close(grace=30)
                break
            except OSError as error:
                failures.append(error.errno)
                assert open_files.room() == room
    assert set(failures) == {errno.EMFILE} and len(failures) < len(hoard)


def test_a_system_with_a_maximum_of_its_own_gives_what_it_can(monkeypatch):
    limits = [256, resource.RLIM_INFINITY]

    def as_on_macos(_, wanted):
        if wanted[0] > 1000:
            raise ValueError("current limit exceeds maximum limit")
        limits[:] = wanted

    monkeypatch.setattr(resource, "getrlimit", lambda _: tuple(limits))
    monkeypatch.setattr(resource, "setrlimit", as_on_macos)
    open_files.make_room(5000)
    assert 900 <= open_files.limit() <= 1000
