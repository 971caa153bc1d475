"""Routes, markers and budgets, as a playbook's author meets them."""

import pytest

from looppool import SpawnResult, records

JUDGED = """
budget: {failures: 2}
roles:
  writer: {prompt: "{{ message }}", next: judge}
  judge:
    prompt: "{{ iteration }}/{{ max_iterations }} {{ markers }}"
    markers:
      "[YES]": {to: complete, means: It is good.}
      "[NO]": writer
      "[HALT]": pause
      "[HUH]": {to: retry, message: Be clear}
"""


def play(project, *verdicts, **options):
    return project.play(JUDGED, "Go", replies={"writer": "Text", "judge": [*verdicts]}, **options)


@pytest.mark.parametrize(
    ("reply", "told"),
    [("Is it good?", "no marker"), ("[YES]\n[NO]", "more than one"), ("[HUH]", "Be clear")],
)
def test_a_refused_reply_is_asked_again_in_the_same_iteration(project, reply, told):
    assert play(project, reply, "[YES] Fine").reason == "Fine"
    first, second = project.prompts("judge")
    assert second.startswith(first) and first.startswith("1/50") and told in second


def test_an_echoed_prompt_approves_nothing(project):
    result = play(project, lambda request: request.prompt)
    assert (result.outcome, result.exit_code) == ("failed", 4)
    assert "- [YES]: It is good." in project.prompts("judge")[0]


def test_an_accepted_reply_resets_the_failures(project):
    assert play(project, "Hm", "[NO] a", "Hm", "[NO] b", "Hm", "[YES]").outcome == "completed"
    assert project.prompts("writer") == ["Go", "a", "b"]


def test_pause_spawns_the_same_role_again_on_resume(project):
    assert play(project, "[HALT] Look at this").exit_code == 5
    result = project.resume(replies={"judge": "[YES]"}, message="Use tabs")
    assert result.plays[0].path == ("writer", "judge", "judge")
    assert project.prompts("judge")[1].endswith("Use tabs")


def test_on_exhausted_takes_the_place_of_the_role_with_its_message(project):
    fallback = {"roles.writer.iterations": 1, "roles.writer.on_exhausted": "abort"}
    result = play(project, "[NO] Still bad", set=fallback)
    assert (result.outcome, result.reason, result.exit_code) == ("aborted", "Still bad", 1)


def test_a_cycle_of_on_exhausted_routes_is_exhausted(project):
    cycle = {"roles.writer.on_exhausted": "judge", "roles.judge.on_exhausted": "writer"}
    assert play(project, "[NO]", set=cycle | {"budget.iterations": 1}).exit_code == 3


def test_on_failed_starts_the_count_again(project):
    result = play(project, "Hm", "Hm", "Hm", "[YES]", set={"roles.judge.on_failed": "writer"})
    assert result.plays[0].path == ("writer", "judge", "judge", "writer", "judge", "judge")
    assert "judge was refused 2 times" in project.prompts("writer")[1]


SCORED = """
vars: {best: 0}
roles:
  critic:
    prompt: "Best: {{ best + 1 }}. {{ message }}"
    schema: {type: object, required: [score]}
    next:
      - when: reply.data.score < 7
        vars: {best: "{{ reply.data.score }}", version: "{{ '1.10' }}"}
        to: "{{ reply.data.ask }}"
        message: "{{ reply.data.items[0] }} {{ version }}"
        warn: Only {{ best }}.
      - complete
"""


def test_a_route_sets_typed_variables_before_its_other_keys_are_read(project):
    low = '{"score": 3, "ask": "critic", "items": ["{{ task }}"]}'
    assert project.play(SCORED, replies={"critic": [low, '{"score": 9}']}).outcome == "completed"
    assert project.prompts("critic")[1].startswith("Best: 4. {{ task }} 1.10")
    assert project.records(records.Decided)[1].warnings == ("Only 3.",)


def test_a_reply_cannot_route_itself_to_complete(project):
    result = project.play(SCORED, replies={"critic": '{"score": 3, "ask": "complete"}'})
    assert result.outcome == "failed" and "'complete' is not a role" in result.reason


def test_a_condition_that_cannot_be_read_fails_at_its_line_and_the_reply_is_kept(project):
    result = project.play(SCORED.replace("data.score <", "data.scor <"), replies={"critic": "{}"})
    assert result.outcome == "failed" and "'score' is a required property" in result.reason
    result = project.resume(replies={"critic": '{"score": 9}'})
    assert result.outcome == "failed" and result.reason.startswith("playbook.yml:7: ")
    project.write("playbook.yml", SCORED)
    assert project.resume(reload=True, replies={"critic": pytest.fail}).outcome == "completed"


def test_a_run_role_checks_the_last_edit(project):
    playbook = """
    budget: {iterations: 2}
    roles:
      tests: {run: test -f mended, fail: fixer}
      fixer: {prompt: Mend it, next: tests}
    """
    result = project.play(playbook, replies={"fixer": ["No", lambda _: project.git("init", "-q")]})
    assert result.plays[0].path == ("tests", "fixer", "tests", "fixer", "tests")
    assert "fixer has used all 2" in result.reason


@pytest.mark.parametrize(
    ("command", "outcome", "reason"),
    [
        ("echo out; echo err >&2", "completed", "out\nerr"),
        ("echo red; exit 3", "aborted", "red"),
        ("sleep 60", "aborted", "timed out"),
        ("no-such-program", "failed", "not found"),
        ("/dev/null", "failed", "Permission denied"),
    ],
)
def test_a_command_passes_fails_or_never_ran(project, command, outcome, reason):
    role = {"run": command, "timeout": 0.2 if "sleep" in command else 60}
    result = project.play("budget: {failures: 1}\n", set={"roles.check": role})
    assert result.outcome == outcome and reason in result.reason


def test_a_commands_data_comes_from_its_stdout_alone(project):
    playbook = """
    roles:
      measure:
        run: |
          echo '{"n": 1}'; echo '{"n": 2}' >&2
        schema: {type: object}
        pass: {to: complete, message: "{{ reply.data.n }}"}
    """
    assert project.play(playbook).reason == "1"


def test_a_failed_spawn_is_tried_again_within_a_second_and_never_read(project):
    assert play(project, SpawnResult("[YES]", 1), "[NO]", "[YES]").plays[0].path[-2] == "writer"
    (failed,) = [d for d in project.records(records.Decided) if d.verdict == "failed"]
    assert failed.marker is None and 0 < failed.delay_seconds <= 1


def test_an_empty_command_never_passes(project):
    result = project.play("fix-tests", vars={"test_command": " "}, replies={})
    assert result.outcome == "failed" and "tests has an empty command" in result.reason


def test_a_note_that_no_agent_got_is_warned_of(project):
    project.play("roles:\n  gate: {ask: Go?}", replies={})
    project.resume(message="Use tabs", replies={"gate": "Yes"})
    assert "Use tabs" in project.records(records.Warned)[0].text
