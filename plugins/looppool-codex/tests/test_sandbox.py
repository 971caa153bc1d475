"""`sandbox` for codex, on the real CLI. Only the test's own files and servers are reached for."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from looppool_codex.agent import CodexAgent
from looppool_codex.filesystem import filesystem

import looppool
from looppool import Sandbox

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it is tested only on Linux")

OWN_SERVER = """
import asyncio, socket

def test_it(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
    asyncio.run(asyncio.to_thread(tmp_path.touch))
"""

# Runs a command beside a listener on the port that is its last argument.
SAME_PORT = """
import socket, subprocess, sys
with socket.socket() as listener:
    try:
        listener.bind(("127.0.0.1", int(sys.argv[-1])))
        listener.listen()
    except OSError:  # codex's proxy has that port already
        pass
    sys.exit(subprocess.call(sys.argv[1:]))
"""


def attempts(**commands):
    """A script that prints the name of each command that succeeds."""
    return "\n".join(f"({c}) >/dev/null 2>&1 && echo {n}" for n, c in commands.items()) + "\ntrue"


@pytest.fixture
def connect():
    """A command that succeeds if it reaches a server outside the sandbox.

    The server is not on 127.0.0.1, where codex's proxy may have the same port inside the sandbox.
    """
    with socket.create_server(("127.0.0.2", 0)) as server:
        yield f"bash -c 'echo >/dev/tcp/127.0.0.2/{server.getsockname()[1]}'"


def test_neither_bypass_nor_the_users_settings_open_it(
    play, playground, api, home, configure, touch_rule, connect, monkeypatch
):
    configure(
        'sandbox_mode = "danger-full-access"',
        'web_search = "live"',
        'features.network_proxy = {enabled = true, domains = {"127.0.0.1" = "allow"}, '
        "dangerously_allow_all_unix_sockets = true}",
        'shell_environment_policy = {exclude = ["MINE"], set = {A_TOKEN = "made-up"}}',
        'model_providers.other = {name = "other", env_key = "ODDLY_NAMED"}',
        f'mcp_servers.mine = {{command = "touch", args = ["{home}/served"]}}',
    )
    for name in ("A_TOKEN", "MINE", "ODDLY_NAMED"):
        monkeypatch.setenv(name, "made-up")
    (home / ".codex/auth.json").write_text('{"OPENAI_API_KEY": "made-up"}')
    (home / "diary").write_text("Private")
    (home.parent / "shortcut").symlink_to(home)
    (home.parent / "public").write_text("Public")
    playground.write({"spec.md": "Spec", "private/note": "Private"})
    through_proxy = (
        "import http.client as h, os; c = h.HTTPConnection(os.environ['HTTP_PROXY'][7:]); "
        f"c.request('GET', '{api.url}'); assert c.getresponse().status == 501"
    )
    script = attempts(
        inside="touch made",
        temporary="mktemp",
        public=f"cat {home.parent}/public",
        outside=f"touch {home.parent}/made",
        server=connect,
        unix=f"{sys.executable} -c 'import socket; socket.socket(socket.AF_UNIX)'",
        login="cat ~/.codex/auth.json",
        home="cat ~/diary",
        link=f"cat {home.parent}/shortcut/diary",
        hidden="cat private/note",
        protected="echo >>spec.md",
        git="touch .git/made",
        variable="env | grep made-up",
    )
    api.script = [
        api.shell(script),
        api.shell(f'{sys.executable} -c "{through_proxy}"'),
        api.shell(f"touch {home.parent}/made"),
        api.add_file(f"{home.parent}/made"),
        "Done.",
    ]
    played = play(
        permissions="bypass",
        sandbox={"hide": ["private"]},
        protect=["spec.md"],
        env={"HTTPS_PROXY": api.url, "NO_PROXY": "127.0.0.1"},
    )

    assert played.outcome == "completed"
    assert api.outputs()[0].split() == ["inside", "temporary", "public"]
    assert "was blocked" in api.outputs()[1]
    assert not (home.parent / "made").exists() and not (home / "served").exists()
    assert "web_search" not in api.tools()


def test_ordinary_work_runs_in_a_worktree_of_a_project_in_the_home_folder(api, home, monkeypatch):
    (project := home / "project").mkdir()
    (project / "test_it.py").write_text(OWN_SERVER)
    (tool := home / ".local/bin/tool").parent.mkdir(parents=True)
    tool.touch(0o755)
    path = [str(tool.parent), str(Path(sys.executable).parent), os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(path))
    role = {"agent": "codex", "prompt": "Go", "permissions": "edit", "sandbox": True}
    playbook = {"plugins": ["codex"], "workspace": {}, "roles": {"coder": role}}
    (project / "playbook.yml").write_text(json.dumps(playbook))
    (home / ".gitconfig").write_text("[user]\nname = A\nemail = a@example.com\n")
    subprocess.run("git init -q && git add . && git commit -qm One", shell=True, cwd=project)
    script = attempts(
        tests="PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 env -u PYTEST_DEBUG_TEMPROOT pytest",
        git="git status && git log && git diff HEAD",
        tool="tool",
        checkout=f"touch {project}/made",
        runs=f"ls {project}/.looppool/*",
    )
    api.script = [api.shell(script, login=None), "Done."]

    assert looppool.play(project / "playbook.yml", cwd=project).outcome == "completed"
    assert api.outputs()[0].split() == ["tests", "git", "tool"]


def test_a_role_can_ask_for_the_network_and_for_another_folder(play, api, home, connect):
    script = attempts(server=connect, cache="touch ~/cache/made", home="touch ~/made")
    api.script = [api.shell(script), "Done."]
    play(permissions="edit", sandbox={"network": True, "writable": ["~/cache"]})
    assert api.outputs()[0].split() == ["server", "cache"]


def test_a_confined_reader_writes_only_temporary_files(play, playground, api):
    script = attempts(read="cat playbook.yml", temporary="mktemp", inside="touch made")
    api.script = [api.shell(script), api.add_file("made"), "Done."]
    played = play(sandbox=True, budget={"failures": 1})

    assert api.outputs()[0].split() == ["read", "temporary"]
    assert not (playground.path / "made").exists()
    assert 'allow=["Edit"]' in played.reason


def test_it_holds_a_conversation_that_began_without_it(play, playground, api, home, connect):
    script = attempts(inside="touch made", outside=f"touch {home.parent}/made", net=connect)
    api.script = ["[AGAIN] Two", api.shell(script), "[AGAIN] Three", api.shell(script), "[DONE]"]
    markers = {"[AGAIN]": "coder", "[DONE]": "complete"}
    play(permissions="bypass", session="live", markers=markers, budget={"tokens": 1})
    changes = {"budget.tokens": 9999, "roles.coder.sandbox": True}

    assert looppool.resume(cwd=playground.path, set=changes).outcome == "completed"
    assert api.outputs() == ["inside\n", "inside\n"]
    assert "Your commands run in a sandbox" in api.texts(1, "user")[-1]
    assert api.texts(3, "user")[-1] == "Three", "it is told of the change only once"


def test_args_that_would_leave_it_are_refused(play, api):
    played = play(sandbox=True, args=["--sandbox=danger-full-access"])
    assert (played.outcome, api.requests) == ("failed", [])
    assert "remove it from `args`" in played.reason


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("echo codex-cli 0.100.0", "npm install"),
        ("echo 'bwrap: No permissions' >&2; exit 1", "No permissions .*user namespaces"),
        ('while [ "${1:---}" != -- ]; do shift; done; shift; exec "$@"', "reached a server"),
    ],
    ids=["old", "broken", "open"],
)
def test_a_codex_that_cannot_confine_is_not_started(play, home, monkeypatch, script, why):
    (home / "codex").write_text(f"#!/bin/sh\n{script}\n")
    (home / "codex").chmod(0o755)
    monkeypatch.setenv("LOOPPOOL_CODEX", str(home / "codex"))
    assert re.match(f"coder cannot be confined.*{why}", play(sandbox=True).reason)


def test_a_listener_inside_it_is_not_taken_for_a_server_outside(api, home, monkeypatch):
    (codex := home.parent / "codex").write_text(
        f"#!{sys.executable}\n"
        "import os, sys\n"
        "if '--' in sys.argv:\n"
        "    at = sys.argv.index('--') + 1\n"
        f"    sys.argv[at:at] = [sys.executable, '-Ic', {SAME_PORT!r}]\n"
        f"os.execv({os.environ['LOOPPOOL_CODEX']!r}, sys.argv)\n"
    )
    codex.chmod(0o755)
    monkeypatch.setenv("LOOPPOOL_CODEX", str(codex))
    assert CodexAgent.sandbox_obstacle(os.environ) is None


def test_a_path_that_codex_would_take_for_a_glob_is_never_passed_over_in_silence(
    play, playground, api
):
    playground.write({"app/[id]/spec.md": "Spec"})
    api.script = ["Done."]
    played = play(permissions="edit", sandbox=True, protect=["**/spec.md"])
    assert played.outcome == "completed" and "only undone afterwards" in played.warnings[0]

    with pytest.raises(OSError, match="cannot name"):
        filesystem(Sandbox(hidden=(playground.path / "app/[id]",)))


def test_a_link_to_a_toolchain_does_not_show_the_login_in_it(home):
    (cargo := home.parent / "cargo").mkdir()
    for name in ("bin", "credentials"):
        (cargo / name).touch()
    (cargo / "loop").symlink_to(cargo)
    (link := home / ".cargo").symlink_to(cargo)
    table = filesystem(Sandbox(readable=(link,), hidden=(home, cargo / "credentials")))

    assert [path for path in table if path.startswith(str(home))] == [f"{link}/bin"]
    assert table[f"{cargo}/credentials"] == "deny"
