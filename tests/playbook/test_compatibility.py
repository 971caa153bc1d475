"""What a child of a shipped playbook does not inherit."""

import pytest

from looppool.pluginmanager.manager import Plugins
from looppool.run.config import Config

READING = (("Read", "Grep", "Glob", "Bash"), ("--strict-mcp-config",))


def child(project, parent, keys):
    project.write("child.yml", f"extends: {parent}\n{keys}")
    return Config.load("child.yml", project.path, Plugins((), project.path, installed=False))


@pytest.mark.parametrize("parent", ["backlog", "migrate"])
@pytest.mark.parametrize(
    ("keys", "is_train"),
    [("{timeout: 1h}", True), ("{verify: a}", False), ("{verify: a, train: true}", True)],
)
def test_a_child_with_its_own_verify_inherits_no_train(project, parent, keys, is_train):
    keys = f"workspace: {keys}\nvars: {{task: a, files: a, check_command: a}}"
    assert child(project, parent, keys).playbook.workspace.train is is_train


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("roles: {design: {model: sonnet}}", READING),
        ("roles: {planner: {prompt: Search the web.}}", READING),
        ("roles: {design: {prompt: Search the web.}}", (None, ())),
        ("roles: {design: {allow: [WebSearch]}}", (None, ())),
        ("roles: {design: {agent: {command: [cat]}}}", (None, ())),
        ("defaults: {tools: [Read]}", (("Read",), ())),
        ("defaults: {args: [--debug]}", (None, ("--debug",))),
    ],
)
def test_a_role_that_is_given_other_work_has_every_tool_again(project, keys, expected):
    role = child(project, "backlog", keys).playbook.roles["design"]
    assert (role.tools, role.args) == expected


@pytest.mark.parametrize(
    ("parent", "role", "tools"),
    [("supervise", "supervisor", ()), ("review-diff", "design", ("Read", "Grep", "Glob"))],
)
def test_a_role_that_always_had_few_tools_gains_none(project, parent, role, tools):
    keys = f"vars: {{task: a}}\nroles: {{{role}: {{prompt: Judge it.}}}}"
    assert child(project, parent, keys).playbook.roles[role].tools == tools


def test_default_permissions_reach_the_planner_and_no_reviewer(project):
    roles = child(project, "backlog", "defaults: {permissions: shell}").playbook.roles
    assert (roles["planner"].permissions, roles["design"].permissions) == ("shell", "read")
