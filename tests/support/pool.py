"""A committed playbook with a workspace, for tests of worktrees."""

import json
import os
import shutil
from pathlib import Path

from looppool import records

GIT = "git -c user.name=a -c user.email=a@localhost"


def playbook(project, roles, **keys):
    """Write and commit `p.yml`. A role that is a text is a command, and `roles` may be just one."""
    roles = {"work": roles} if isinstance(roles, str) else roles
    roles = {name: {"run": r} if isinstance(r, str) else r for name, r in roles.items()}
    top = {key: keys.pop(key) for key in ("matrix", "budget", "vars") if key in keys}
    project.write("p.yml", json.dumps({**top, "workspace": keys, "roles": roles}))
    project.commit()


def agent(script, **keys):
    """A role whose agent is a shell script. Its prompt is in `$prompt`."""
    return {"prompt": "Go", "agent": {"command": ["sh", "-c", f"prompt=$(cat); {script}"]}, **keys}


def worktree(project, play_id=None):
    return Path(project.records(records.Branched, play_id)[-1].folder)


def branches(project):
    return project.git("branch", "--format=%(refname:short)").split()


def files(project, commit="HEAD"):
    return set(project.git("ls-tree", "-r", "--name-only", commit).split("\n")) - {"p.yml"}


def kept(project):
    """The text of each file that the latest run has kept, by its name."""
    paths = (path for play in project.cli("show", "--json").json["plays"] for path in play["kept"])
    return {path.partition("/kept/")[2].partition("/")[2]: Path(path).read_text() for path in paths}


def warnings(project):
    return "\n".join(record.text for record in project.records(records.Warned))


def git_wrapped(project, script):
    """Put a script before git. It finds the real one in `$git`."""
    (folder := project.home / "bin").mkdir(exist_ok=True)
    (folder / "git").write_text(f'#!/bin/sh\ngit={shutil.which("git")}\n{script}\nexec $git "$@"\n')
    (folder / "git").chmod(0o755)
    project.env["PATH"] = f"{folder}:{project.env['PATH']}"


def before_git(project, monkeypatch, words, script):
    """Have shell run first, whenever this process gives git a command with these words in it."""
    git_wrapped(project, f'case " $* " in *" {words} "*) {script};; esac')
    monkeypatch.setenv("PATH", str(project.home / "bin"), prepend=os.pathsep)


def kill_once(name):
    """Shell that kills the runner, the first time that it is run. Start that with `killed`."""
    wait = "until test -s $HOME/pid; do sleep 0.01; done"
    kill = "kill -9 $(cat $HOME/pid); sleep 60"
    return f"test -f $HOME/{name} || {{ touch $HOME/{name}; {wait}; {kill}; }}"


def killed(project, *args):
    runner = project.start(*args)
    (project.home / "pid").write_text(str(runner.pid))
    out, err = runner.communicate(timeout=120)
    assert runner.returncode == -9, out + err
    (project.home / "pid").unlink()
