"""`agent: codex`, on the real CLI."""

import json
import shutil
import time

import pytest

import looppool
from looppool import ToolCall, events

TOKENS = 750
"""Of one request: 1000 in, of which 300 were cached, and 50 out."""
AGAIN = {"[AGAIN]": "coder", "[DONE]": "complete"}
STRICT = {
    "type": "object",
    "properties": {"score": {"type": "integer"}},
    "required": ["score"],
    "additionalProperties": False,
}


def test_codex_reviews_the_work_of_another_agent(playground, api):
    api.script = ["[REVISE] Add a test", "[APPROVE] Good"]
    played = playground.play(
        """
        plugins: [codex]
        roles:
          worker: {prompt: "{{ message }}", next: reviewer}
          reviewer:
            agent: codex
            prompt: "Review: {{ message }}"
            markers: {"[APPROVE]": complete, "[REVISE]": worker}
        """,
        "Add a flag",
        replies={"worker": ["Added.", "Tested."]},
        real=["reviewer"],
    )

    assert (played.outcome, played.reason) == ("completed", "Good")
    assert played.prompts("worker") == ["Add a flag", "Add a test"]
    assert api.texts(1, "user")[-1] == "Review: Tested."
    assert api.texts(1, "assistant") == [], "each spawn is a new conversation"
    assert (played.result.plays[0].tokens, played.result.plays[0].cost_usd) == (2 * TOKENS, None)


def test_a_prompt_arrives_as_it_is(play, api):
    task = "--help {{ x }} /clear $(id) é\n" + "x" * 300_000
    api.script = ["Done."]
    assert play(task).outcome == "completed"
    assert api.texts(0, "user")[-1] == task


def test_the_keys_of_a_role_reach_the_model(play, api):
    api.script = ["Done."]
    extra = 'Say "no".\n\\ é \x7f'
    played = play(
        model="a-model",
        effort="high",
        system_prompt="You are a cat.",
        append_system_prompt=extra,
        args=["--config", 'model_reasoning_summary="detailed"'],
    )

    (request,) = api.requests
    assert request["model"] == played.spawns[0].model == "a-model"
    assert (request["reasoning"]["effort"], request["reasoning"]["summary"]) == ("high", "detailed")
    assert "You are a cat." in [request.get("instructions"), *api.texts(0, "developer")]
    assert extra in api.told()


@pytest.mark.parametrize("tool", ["apply_patch", "shell"])
def test_a_reader_cannot_write_and_is_told_how_it_could(play, playground, api, tool):
    api.script = [api.add_file("a") if tool == "apply_patch" else api.shell("echo >a"), "Done."]
    played = play(budget={"failures": 1})

    assert not (playground.path / "a").exists()
    assert played.outcome == "failed"
    assert f"denied {tool}" in played.reason and 'allow=["Edit"]' in played.reason


@pytest.mark.parametrize("keys", [{"permissions": "edit"}, {"allow": ["Edit"]}], ids=str)
def test_an_editor_can_write(play, playground, api, keys):
    api.script = [api.add_file("a"), "Done."]
    assert play(**keys).outcome == "completed"
    assert playground.read("a") == "hello\n"


@pytest.mark.parametrize(
    ("permissions", "network", "outside"),
    [("edit", False, False), ("shell", True, False), ("bypass", True, True)],
)
def test_permissions_decide_how_far_a_command_reaches(
    play, playground, api, home, permissions, network, outside
):
    connect = f"echo >/dev/tcp/127.0.0.1/{api.server_port} && touch connected"
    api.script = [api.shell(f"touch {home}/outside; bash -c '{connect}'; true"), "Done."]
    assert play(permissions=permissions).outcome == "completed"
    assert (playground.path / "connected").exists() == network
    assert (home / "outside").exists() == outside


def test_tools_are_streamed_and_kept_but_never_taken_for_the_reply(playground, api):
    class Listener:
        heard = []

        @looppool.hookimpl
        def looppool_event(self, event):
            self.heard.append(type(event))

    api.script = [api.shell("echo '[DONE]'"), api.shell("echo no; exit 3"), "Not yet."]
    played = playground.play(
        """
        budget: {failures: 1}
        roles:
          coder: {agent: codex, prompt: Go, markers: {"[DONE]": complete}}
        """,
        plugins=["codex", Listener()],
        real=["coder"],
    )

    assert "no marker" in played.reason
    (result,) = [r.result for r in played.records() if hasattr(r, "result")]
    first, second = result.tool_history
    assert first == ToolCall("shell", first.input, output="[DONE]\n")
    assert "exit 3" in second.input["command"] and second.error == "exit code 3: no\n"
    tool = [events.ToolStarted, events.ToolFinished]
    assert Listener.heard == [events.SessionOpened, *tool, *tool, events.Said]


def test_a_strict_schema_is_enforced_by_the_api_in_each_turn(play, api):
    api.script = [
        '{"score": 3}',
        [*map(api.said, ['{"score": 1}', '{"score": 9}']), api.completed()],
    ]
    again = {"when": "reply.data.score < 7", "to": "coder"}
    played = play(schema=STRICT, session="live", next=[again, "complete"])

    assert played.path == ["coder", "coder"] and played.outcome == "completed"
    assert [request["text"]["format"]["schema"] for request in api.requests] == [STRICT, STRICT]


def test_any_other_schema_is_asked_for_in_words_and_still_checked(play, api):
    schema = {"type": "array", "items": {"type": "integer"}}
    api.script = ['["one"]', "Here: [1]"]
    played = play(schema=schema, next={"to": "complete", "message": "{{ reply.data[0] + 1 }}"})

    assert (played.outcome, played.reason) == ("completed", "2")
    assert "format" not in api.requests[0]["text"]
    assert json.dumps(schema) in api.texts(0, "user")[-1]


def test_a_live_session_remembers_and_each_turn_is_charged_once(play, api):
    api.script = ["[AGAIN] Two", "[AGAIN]", "[DONE]"]
    played = play("One", session="live", markers=AGAIN)

    assert played.outcome == "completed"
    assert api.texts(2, "assistant") == ["[AGAIN] Two", "[AGAIN]"]
    charged = [(spawn.tokens, spawn.output_tokens, spawn.cached_tokens) for spawn in played.spawns]
    assert charged == [(TOKENS, 50, 300)] * 3


def test_a_live_session_outlasts_its_runner(play, playground, api):
    api.script = ["[AGAIN] Two", "[DONE]"]
    assert play(budget={"tokens": 1}, session="live", markers=AGAIN).outcome == "exhausted"
    result = looppool.resume(cwd=playground.path, set={"budget.tokens": 9999})

    assert (result.outcome, result.plays[0].tokens) == ("completed", 2 * TOKENS)
    assert api.texts(1, "assistant") == ["[AGAIN] Two"]


def test_a_lost_conversation_is_begun_again_with_its_task_and_changes(play, playground, api, home):
    def lose_it():
        playground.write({"begun.txt": "Half of it\n"})
        shutil.rmtree(home / ".codex/sessions")
        return "[AGAIN] Go on"

    api.script = [lose_it, "[DONE]"]
    played = play("The task", session="live", markers=AGAIN)

    assert played.outcome == "completed"
    assert "no longer has the conversation" in played.warnings[0]
    prompt = api.texts(1, "user")[-1]
    assert prompt.startswith("The task") and prompt.endswith("Go on") and "+Half of it" in prompt


def test_values_that_codex_cannot_use_are_warned_of_once(play, api):
    api.script = ["[AGAIN] Two", "[DONE]"]
    played = play(session="terminal", tools=["Read"], allow=["Bash(ls *)"], markers=AGAIN)

    terminal, tools, rule = played.warnings
    assert "`tools: []`" in tools
    assert "session: live" in terminal and "Bash(ls *)" in rule
    assert api.texts(1, "assistant") == ["[AGAIN] Two"]


@pytest.mark.parametrize("session", ["fresh", "live"])
def test_a_failed_turn_is_charged_and_tried_again(play, api, session):
    api.script = [api.shell("true"), (500, {"message": "oops"}), "Done."]
    played = play(session=session)

    assert played.outcome == "completed"
    assert [(spawn.ok, spawn.tokens) for spawn in played.spawns] == [(0, TOKENS), (1, TOKENS)]


def test_an_error_that_codex_gets_over_is_no_failure_and_stops_the_roles_clock(play, api):
    class Listener:
        pauses = []

        @looppool.hookimpl
        def looppool_event(self, event):
            if isinstance(event, events.Status):
                self.pauses.append(event.retry_seconds)

    api.script = [(500, {"message": "oops"}), "Done."]
    retry = ["--config", "model_providers.scripted.stream_max_retries=1"]
    played = play(args=retry, plugins=[Listener()])
    assert [spawn.ok for spawn in played.spawns] == [True] and Listener.pauses == [60]


@pytest.mark.parametrize(
    ("error", "keys", "way_out"),
    [
        ((401, {"message": "Incorrect API key"}), {}, "codex login"),
        (None, {"env": {"SCRIPTED_API_KEY": ""}}, "codex login"),
        ((429, {"type": "insufficient_quota", "code": "insufficient_quota"}), {}, "add credit"),
        (
            (404, {"message": "The model x does not exist", "code": "model_not_found"}),
            {},
            "`model`",
        ),
        ((400, {"code": "invalid_json_schema"}), {}, "`schema`"),
        (None, {"args": ["--no-such-flag"]}, "role's keys"),
        (None, {"prompt": "{{ 'x' * 1000 * 1100 }}"}, "shorten the prompt"),
    ],
    ids=["key", "no-key", "credit", "model", "schema", "flag", "length"],
)
def test_what_no_retry_can_heal_fails_at_once_with_the_way_out(play, api, error, keys, way_out):
    api.script = [error]
    played = play(**keys)
    assert (played.outcome, played.path) == ("failed", ["coder"])
    assert way_out in played.reason


@pytest.mark.parametrize(("hours", "outcome"), [(1, "completed"), (72, "paused"), (0, "completed")])
def test_a_usage_limit_is_waited_out_or_pauses_the_play(play, api, hours, outcome):
    resets_at = int(time.time()) + hours * 3600 if hours else None
    api.script = [(429, {"type": "usage_limit_reached", "resets_at": resets_at}), "Done."]
    played = play(budget={"failures": 1})

    assert played.outcome == outcome
    read = played.spawns[0].limit.resets_at
    assert resets_at <= read <= resets_at + 60 if hours else read is None


def test_a_reply_that_speaks_of_a_usage_limit_is_a_reply(play, api):
    api.script = ["You've hit your usage limit. Try again later."]
    played = play()
    assert (played.outcome, played.spawns[0].limit) == ("completed", None)
