"""The keys that limit a role, as they reach a spawn and the header."""

import pytest

import looppool
from looppool import SpawnResult
from tests.support.inner_pytest import looppool_here

SHOW = "roles: {show: {run: env | grep =made-up | cut -d= -f1 | sort | xargs, pass: complete}}\n"


def request_of(project, playbook, role, **options):
    seen = []
    project.play(playbook, "Go", replies={role: lambda r: seen.append(r) or "[ABORT]"}, **options)
    return seen[0]


@pytest.mark.parametrize(
    ("keys", "seen"),
    [
        ({}, "A_ONE A_TWO B"),
        ({"pass_env": ["A_*"]}, "A_ONE A_TWO"),
        ({"pass_env": [], "env": {"C": "made-up"}}, "C"),
        ({"env": {"B": None}}, "A_ONE A_TWO"),
        ({"pass_env": ["A_*"], "env": {"A_TWO": None}}, "A_ONE"),
    ],
)
def test_a_role_inherits_the_variables_that_its_keys_leave_it(project, monkeypatch, keys, seen):
    for name in ("A_ONE", "A_TWO", "B"):
        monkeypatch.setenv(name, "made-up")
    settings = {f"roles.show.{key}": value for key, value in keys.items()}
    assert project.play(SHOW, set=settings).reason == seen


def test_each_try_in_a_row_gets_the_next_timeout(project, monkeypatch):
    def supervisor(request):
        timeouts.append(request.timeout)
        return SpawnResult("[CONTINUE] More") if len(timeouts) == 5 else late

    monkeypatch.setattr("looppool.rules.budgets.backoff_seconds", lambda failures, chance: 0)
    timeouts, late = [], SpawnResult(error="timed out", timed_out=True)
    replies = {"worker": "Done.", "supervisor": supervisor}
    keys = {"budget.failures": 5, "budget.iterations": 2}
    project.play("supervise", "Go", replies=replies, set=keys)
    assert timeouts[:6] == [30, 120, 300, 300, 300, 30]


@pytest.mark.parametrize(
    ("keys", "commands"),
    [
        ("{model: sonnet}", ("false",)),
        ("{allow: [Read]}", ()),
        ("{allow: [], commands: a}", ("a",)),
    ],
)
def test_a_child_that_writes_allow_inherits_no_commands(project, keys, commands):
    child = f"extends: fix-tests\nvars: {{test_command: 'false'}}\nroles: {{fixer: {keys}}}\n"
    assert request_of(project, child, "fixer").access.commands == commands


@pytest.mark.parametrize("key", ["sandbox", "commands", "pass_env", "settings"])
def test_a_plugin_that_had_one_of_these_names_keeps_it(project, key):
    class Plugin:
        @looppool.hookimpl
        def looppool_keys(self):
            return looppool.PluginKeys(key, role=str)

    playbook = f"roles: {{work: {{prompt: Go, {key}: docker, next: complete}}}}\n"
    request = request_of(project, playbook, "work", plugins=[Plugin()])
    assert (request.config[key], request.access) == ("docker", looppool.Access())


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        (["supervise"], "worker: no command (none was given, and no tests were found)"),
        (["supervise", "-e", "test_command=true"], "worker: true (from test_command)"),
        (["kanban", "-e", "test_command=true"], "implementor, reviewer: true (from test_command)"),
        (["loop", "--set", "roles.worker.permissions=shell"], "any command (from permissions"),
        (["loop", "--set", "roles.worker.allow=[Bash(ls *)]"], "Bash(ls *) (from its `allow`)"),
    ],
)
def test_the_header_says_what_agents_may_run_and_why(project, standin, arguments, line):
    standin.script({"fail": "Not logged in"})
    assert line in looppool_here(project, "play", arguments[0], "Go", *arguments[1:]).err


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("sandbox: {netwrok: true}", "did you mean 'network'"),
        ("network: true", "put it under sandbox"),
        ("sandbox: strict", "true or false"),
        ("settings: project", "choose from all, user"),
        ("timeout: []", "timeout"),
        ("timeout: [30s, soon]", "soon"),
    ],
)
def test_a_mistake_in_a_key_is_named_with_its_line(project, keys, said):
    project.write("p.yml", f"roles:\n  work:\n    prompt: Go\n    next: complete\n    {keys}\n")
    done = looppool_here(project, "check", "p.yml")
    assert done.code and "p.yml:5" in done.out + done.err and said in done.out + done.err


def test_a_sandbox_at_the_top_is_shown_its_place(project):
    project.write("p.yml", f"sandbox: true\n{SHOW}")
    assert "put it under defaults" in looppool_here(project, "check", "p.yml").err
