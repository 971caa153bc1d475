"""`parallel` and `playbook` roles."""

import threading

import pytest

from looppool import SpawnResult, UsageError

PANEL = """
budget: {failures: 1}
roles:
  panel: {parallel: [left, right]}
  left: &member {prompt: "{{ message }} {{ markers }}", markers: {"[YES]": complete, "[NO]": abort}}
  right: *member
"""


def test_members_are_spawned_together_and_their_contents_joined(project):
    together = threading.Barrier(2, timeout=60)

    def member(request):
        together.wait()
        return f"[YES] From {request.role}"

    result = project.play(PANEL, "Look", replies={"left": member, "right": member})
    assert (result.outcome, result.reason) == ("completed", "From left\n\nFrom right")
    assert result.plays[0].path == ("left", "right", "panel")


@pytest.mark.parametrize("reply", ["[NO]", "", "Looks good.", SpawnResult("[YES]", 1)])
def test_a_member_that_does_not_say_yes_fails_the_round(project, reply):
    assert project.play(PANEL, replies={"left": "[YES]", "right": reply}).outcome == "aborted"


def test_an_approval_counts_only_in_its_round(project):
    replies = {"left": ["[YES]", "[NO]", "[YES]"], "right": ["[NO]", "[YES]"]}
    result = project.play(PANEL, set={"roles.panel.fail": "panel"}, replies=replies)
    assert result.plays[0].path.count("panel") == 3


def test_a_resume_spawns_only_the_member_that_had_not_finished(project):
    paused = {"roles.right.markers": {"[WAIT]": "pause"}}
    replies = {"left": "[YES] Kept", "right": "[WAIT]"}
    assert project.play(PANEL, set=paused, replies=replies).outcome == "paused"
    assert project.resume(replies={"left": pytest.fail, "right": "[YES]"}).reason == "Kept"


INNER = """
vars: {colour: null}
roles:
  painter: {prompt: "{{ task }} in {{ colour }}", next: sign_off}
  sign_off: {ask: Happy?}
"""
OUTER = """
roles:
  planner: {prompt: Plan, next: build}
  build:
    playbook: inner.yml
    vars: {colour: red}
    pass: {to: complete, message: "Built: {{ reply.text }}"}
"""


def test_a_playbook_role_gets_the_message_as_its_task_and_resumes_midway(project):
    project.write("inner.yml", INNER)
    replies = {"planner": "Paint it", "painter": SpawnResult("Wet", cost_usd=1)}
    assert project.play(OUTER, replies=replies).outcome == "paused"
    assert project.prompts("painter") == ["Paint it in red"]
    result = project.resume(approve=True, message="Lovely", replies={"painter": pytest.fail})
    assert (result.reason, result.spent.cost) == ("Built: Lovely", 1)
    assert result.plays[0].path == ("planner", "painter", "sign_off", "build")


def test_a_playbook_role_spends_from_the_outer_budget(project):
    project.write("inner.yml", INNER)
    replies = {"planner": SpawnResult("Paint it", cost_usd=2), "painter": "Wet"}
    result = project.play(OUTER, set={"budget.cost": 2}, replies=replies)
    assert (result.outcome, result.plays[0].path) == ("exhausted", ("planner",))
    assert project.resume(set={"budget.cost": 3}, replies=replies).outcome == "paused"


def test_recursion_is_refused(project):
    project.write("inner.yml", "roles: {again: {playbook: playbook.yml}}")
    with pytest.raises(UsageError, match=r"inner\.yml:1: .*playbook\.yml"):
        project.play("roles:\n  build: {playbook: inner.yml}")


def test_an_error_that_cannot_heal_takes_no_route_and_is_resumed_in_place(project):
    project.write("inner.yml", PANEL)
    broke = SpawnResult("", 1, "No credit", fatal=True)
    playbook = "roles:\n  build: {playbook: inner.yml}"
    result = project.play(playbook, replies={"left": "[YES]", "right": broke})
    assert (result.outcome, result.reason) == ("failed", "No credit")
    assert project.resume(replies={"left": pytest.fail, "right": "[YES]"}).outcome == "completed"


def test_the_outer_stall_budget_reaches_inside(project):
    project.write(
        "inner.yml", "roles: {a: {prompt: Go, permissions: edit, next: a, on_failed: complete}}"
    )
    project.commit()
    playbook = "budget: {stall: 2}\nroles: {build: {playbook: inner.yml}}"
    result = project.play(playbook, replies={"a": "Nothing."})
    assert (result.outcome, result.plays[0].path) == ("exhausted", ("a", "a"))
