"""The machine is kept awake while a run works. The system's tools are stand-ins here."""

import os

import pytest

from looppool.builtin import awake
from tests.support.project import eventually, finish
from tests.support.standin import survivors

ONE_ROLE = "roles:\n  work: {prompt: Go}\n"
TOOL = """#!/bin/sh
test "$1" = --help && {{ echo "{help}"; exit; }}
echo "${{0##*/}} $*" >> "$HOME/asked"
{then}
for last; do :; done
exec "$last"
"""
WHO = "--who=looppool --why=A run is working cat"


@pytest.fixture
def tool(project, standin, monkeypatch):
    """Puts stand-ins on the PATH, and returns a function that lists how they were called."""

    def install(help="", then=""):
        for name in ("systemd-inhibit", "caffeinate"):
            (project.home / name).write_text(TOOL.format(help=help, then=then))
            (project.home / name).chmod(0o755)
        for name in ("bus", "asked"):
            (project.home / name).touch()
        project.env["PATH"] = f"{project.home}{os.pathsep}{project.env['PATH']}"
        monkeypatch.setenv("PATH", project.env["PATH"])
        return lambda: (project.home / "asked").read_text().splitlines()

    return install


@pytest.mark.parametrize(
    ("platform", "behaviour", "calls"),
    [
        ("darwin", {}, ["caffeinate -i cat"]),
        ("linux", {}, [f"systemd-inhibit --what=sleep {WHO}"]),
        (
            "linux",
            {"help": "  --no-ask-password  Do not prompt", "then": "echo Denied >&2; exit 1"},
            [f"systemd-inhibit --no-ask-password --what={w} {WHO}" for w in ("sleep", "idle")],
        ),
        ("linux", {"then": "sleep 999"}, [f"systemd-inhibit --what=sleep {WHO}"]),
    ],
    ids=["macOS", "Linux", "refused", "hung"],
)
def test_the_systems_tool_is_asked_and_ends_with_the_run(
    project, tool, monkeypatch, capfd, platform, behaviour, calls
):
    asked = tool(**behaviour)
    monkeypatch.setattr(awake, "sys", type("sys", (), {"platform": platform}))
    result = project.play(
        ONE_ROLE, replies={"work": lambda _: eventually(lambda: len(asked()) == len(calls)) and "."}
    )
    assert (result.outcome, asked()) == ("completed", calls)
    assert not survivors(project.path)
    assert capfd.readouterr().err == ""


def test_it_has_no_terminal_to_ask_on_and_ends_with_a_killed_runner(project, standin, tool):
    asked = tool(then='cut -d " " -f 6 /proc/$$/stat >> "$HOME/asked"; sleep 999')
    project.write("p.yml", ONE_ROLE)
    standin.script({"hang": True})
    runner = project.start("play", "p.yml")
    try:
        eventually(lambda: len(asked()) == 2)
    finally:
        runner.kill()
    finish(runner)
    assert int(asked()[1]) != os.getsid(0)
    assert not survivors(project.path)


def test_it_is_not_started_when_turned_off_nor_in_a_test_of_a_playbook(
    project, playground, monkeypatch
):
    starts = []
    monkeypatch.setattr(awake, "_command", lambda: starts.append("asked"))
    project.play(ONE_ROLE, replies={"work": "Done."}, plugins=["no:awake"])
    playground.play(ONE_ROLE, replies={"work": ["Done."]})
    assert not starts
    project.play(ONE_ROLE, replies={"work": "Done."})
    assert starts


def test_a_users_plugin_of_the_same_name_is_still_loaded(project):
    mine = "import looppool\n@looppool.hookimpl\ndef looppool_run_end(): open('heard', 'w').close()"
    project.write("lib/awake.py", mine)
    project.env["PYTHONPATH"] = str(project.path / "lib")
    project.write("p.yml", "roles:\n  work: {run: 'true'}\n")
    assert project.cli("play", "p.yml", "-p", "awake").code == 0
    assert (project.path / "heard").exists()
