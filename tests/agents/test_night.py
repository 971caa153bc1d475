"""Outages, limits and conversations that go bad, on the real claude against a scripted model."""

import json
import time

import pytest

import looppool
from looppool import records
from looppool.rules import budgets
from looppool.testing.model_server import Error, Reply, ToolUse
from tests.agents.talking import main_requests, results, said, subscribe, talk, used_up, whole

HOUR = 3600
LOOK = [ToolUse("Bash", {"command": "ls"})]

every_session = pytest.mark.parametrize("session", ["fresh", "live", "terminal"])
conversations = pytest.mark.parametrize("session", ["live", "terminal"])


@pytest.fixture(autouse=True)
def short_waits(project, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "0")
    monkeypatch.setattr(budgets, "outage_seconds", lambda *_: 0.01)
    monkeypatch.setattr(budgets, "backoff_seconds", lambda *_: 0.01)


def in_turn(*replies):
    """A script whose last reply is given again and again."""
    left = iter(replies)
    return lambda request: (
        "<summary>Hm.</summary>" if request.kind == "compact" else next(left, replies[-1])
    )


def warnings(project):
    return "\n".join(record.text for record in project.records(records.Warned))


@pytest.mark.parametrize("error", [Error(500), Error(529), Error(429), None], ids=str)
def test_a_service_that_is_down_busy_or_out_of_reach_is_an_outage(
    project, model, monkeypatch, error
):
    server = model(lambda request: error)
    subscribe(project, monkeypatch)  # its claude reports even a busy server as `rejected`
    if error is None:
        server.__exit__()
    play = talk(project, "fresh", budget={"wait": 0})
    assert (play.outcome, play.ending.cause) == ("paused", "outage"), play.reason
    assert results(project)[0].limit is None and "timeout" not in play.reason


@conversations
def test_the_probes_of_an_outage_do_not_fill_the_conversation(project, model, session):
    long = "Paint the shed. " + "Use a brush. " * 30
    server = model(lambda request: Error(500) if len(results(project)) in (1, 2) else "Done.")
    play = talk(project, session, "Say one", long, budget={"iterations": 2})
    assert play.outcome == "completed", play.reason
    assert [result.outage for result in results(project)] == [False, True, True, False]
    last = whole(main_requests(server)[-1])
    assert last.count("Say one") == last.count("Paint the shed") == 1


def test_claudes_own_retries_are_not_the_roles_time(project, model, monkeypatch):
    """Once claude has started, the role has less time left than claude pauses for its retry."""

    class Hurry:
        @looppool.hookimpl
        def looppool_event(self, request, event):
            if isinstance(event, looppool.events.SessionOpened):
                request.timeout = time.monotonic() - began + 4

    monkeypatch.delenv("CLAUDE_CODE_MAX_RETRIES")
    model(in_turn(Error(500, headers={"retry-after": "5"}), "Done."))
    began = time.monotonic()
    play = talk(project, "fresh", plugins=[Hurry()])
    assert (play.outcome, play.path) == ("completed", ("talker",)), play.reason
    (started,), (finished,) = map(project.records, (records.SpawnStarted, records.SpawnFinished))
    assert finished.at - started.at - finished.seconds >= 4.9


@every_session
def test_a_subscribers_limit_is_read_from_the_real_events(project, model, monkeypatch, session):
    headers = used_up(HOUR)
    model(lambda request: Error(429, headers=headers))
    subscribe(project, monkeypatch)
    assert talk(project, session, budget={"wait": "1m"}).outcome == "paused"
    reset = int(headers["anthropic-ratelimit-unified-reset"])
    assert results(project)[0].limit.resets_at == reset


@every_session
def test_a_spawn_that_reaches_extra_usage_is_stopped(project, model, monkeypatch, session):
    project.write("nap.sh", "sleep 60")
    nap = [ToolUse("Bash", {"command": "sh nap.sh"})]
    server = model(lambda request: Reply("On it.", nap, headers=used_up(HOUR, extra=True)))
    subscribe(project, monkeypatch)
    play = talk(project, session, permissions="shell", budget={"wait": "1m"})
    assert play.outcome == "paused" and "usage_limits: {extra: use}" in play.reason
    (result,) = results(project)
    assert len(main_requests(server)) == 1 and result.cost_usd
    assert abs(result.limit.resets_at - time.time() - HOUR) < 300


@every_session
def test_a_whole_reply_is_kept_and_the_next_waits(project, model, monkeypatch, session):
    server = model(lambda request: Reply("Done.", headers=used_up(HOUR, extra=True)))
    subscribe(project, monkeypatch)
    play = talk(project, session, "Say one", "Say two", budget={"wait": "1m"})
    assert play.outcome == "paused" and "extra usage" in play.reason
    assert project.records(records.Decided)[-1].content == "Done."
    assert len(main_requests(server)) == 1


def test_data_that_does_not_fit_is_not_asked_for_again_at_a_price(project, model, monkeypatch):
    wrong = [ToolUse("StructuredOutput", {"colour": 1})]
    extra = used_up(HOUR, extra=True)
    replies = in_turn(Reply("", wrong, headers=extra), Reply("", wrong, headers=extra, delay=2))
    server = model(replies)
    subscribe(project, monkeypatch)
    schema = {"type": "object", "properties": {"colour": {"type": "string"}}}
    assert talk(project, "fresh", schema=schema, budget={"wait": "1m"}).outcome == "paused"
    assert len(main_requests(server)) <= 2, "claude may have sent the second already"


def test_extra_usage_is_noticed_again_if_it_outlasts_the_wait(project, model, monkeypatch):
    monkeypatch.setattr(budgets, "limit_seconds", lambda *_: 0.5)
    headers = used_up(HOUR, extra=True)
    model(lambda request: Reply("Done.", headers=headers))
    subscribe(project, monkeypatch)
    assert talk(project, "live", "Say one", "Say two").outcome == "completed"
    assert [result.limit.extra for result in results(project)] == [True, True]


def test_extra_usage_is_used_on_request_and_a_later_error_is_no_limit(project, model, monkeypatch):
    model(in_turn(Reply("Hm.", LOOK, headers=used_up(99 * HOUR, extra=True)), Error(500), "Done."))
    subscribe(project, monkeypatch)
    run = project.play("usage_limits: {extra: use}\nroles: {a: {prompt: Go}}")
    assert run.outcome == "completed", run.reason
    assert results(project)[0].outage and "paid extra usage" in warnings(project)


@pytest.mark.parametrize(
    ("error", "way_out"),
    [
        (
            Error(403, "OAuth authentication is currently not allowed for this organization."),
            "renew",
        ),
        (Error(400, "This organization has been disabled."), "another key or login"),
        (Error(402, "Payment required"), "add credit"),
        (Error(429, "Extra usage is required for long context requests."), "`model`"),
    ],
    ids=["lapsed", "disabled", "unpaid", "long context"],
)
def test_an_account_that_cannot_pay_is_stopped_at_once(project, model, monkeypatch, error, way_out):
    model(lambda request: error)
    subscribe(project, monkeypatch)
    play = talk(project, "fresh", budget={"failures": 3, "wait": 0})
    assert (play.outcome, play.path) == ("failed", ("talker",))
    assert way_out in play.reason.rpartition("(")[2]


@pytest.mark.parametrize(
    ("session", "message"),
    [
        ("live", "prompt is too long: 250000 tokens > 200000 maximum"),
        ("live", "`tool_use` ids were found without `tool_result` blocks immediately after: x"),
        ("terminal", "prompt is too long: 250000 tokens > 200000 maximum"),
    ],
)
def test_a_conversation_that_has_gone_bad_is_replaced(project, model, session, message):
    def script(request):
        session_id = request.headers["x-claude-code-session-id"]
        if not (done := results(project)):
            project.write("shed.txt", "Painted green\n")
        return Error(400, message) if done and session_id == done[0].session_id else "Done."

    project.commit()
    server = model(script)
    play = talk(project, session, "Paint the shed", "Now the door", budget={"failures": 2})
    assert play.outcome == "completed", play.reason
    again = said(main_requests(server)[-1])
    assert all(text in again for text in ("Paint the shed", "+Painted green", "Now the door"))
    assert "cannot go on" in warnings(project)


def test_the_new_conversation_has_the_task_though_an_outage_came_first(project, model):
    too_long = Error(400, "prompt is too long: 250000 tokens > 200000 maximum")
    server = model(lambda request: ["Done.", too_long, Error(500), "Done."][len(results(project))])
    play = talk(project, "live", "Paint the shed", "Now the door", budget={"failures": 2})
    assert play.outcome == "completed", play.reason
    last = whole(main_requests(server)[-1])
    assert last.count("Paint the shed") == last.count("Now the door") == 1


def test_what_a_content_filter_blocked_is_not_sent_again(project, model):
    model(lambda request: Error(400, "Output blocked by content filtering policy"))
    play = talk(project, "fresh", budget={"failures": 3})
    assert (play.ending.cause, play.path) == ("policy", ("talker",))


@every_session
def test_a_refusal_by_policy_waits_for_a_person(project, model, session):
    server = model(lambda r: "Done." if "my own shed" in whole(r) else Reply(stop_reason="refusal"))
    play = talk(project, session, budget={"failures": 3})
    assert (play.outcome, play.ending.cause, play.path) == ("paused", "policy", ("talker",))

    assert project.resume(message="It is my own shed.").outcome == "completed"
    assert len({result.session_id for result in results(project)}) == 2
    assert whole(main_requests(server)[-1]).count("Say hello") == 1


@every_session
def test_compaction_is_shown_and_the_task_is_given_again_at_once(project, model, session):
    full = Reply("Hm.", LOOK, input_tokens=990_000)
    server = model(in_turn(Reply("Hm.", LOOK), full, "Done."))
    assert talk(project, session, "Paint the shed").outcome == "completed"
    assert "compact" in [request.kind for request in server.requests]
    assert "Paint the shed" in whole(main_requests(server)[-1])
    assert "was compacted" in warnings(project)


@pytest.mark.parametrize("session", ["fresh", "terminal"])
def test_a_reply_that_came_in_parts_is_whole(project, model, session):
    cut = [Reply(text, stop_reason="max_tokens") for text in ("The begin", "ning, the mid")]
    model(in_turn(Reply("Hm.", LOOK), *cut, "dle and the end.", Reply("All said.", LOOK), ""))
    talk(project, session, "Say one", "Say two")
    outputs = [result.output for result in results(project)]
    assert outputs == ["The beginning, the middle and the end.", "All said."]


@pytest.mark.parametrize("session", ["fresh", "terminal"])
def test_an_mcp_server_that_does_not_start_is_named_once(project, model, session):
    model(
        lambda request: (
            Reply("Done.", cached_tokens=700) if request.tool_results else Reply("", LOOK)
        )
    )
    servers = json.dumps({"mcpServers": {"attic": {"command": "false"}}})
    talk(project, session, "Say one", "Say two", args=["--mcp-config", servers])
    assert warnings(project).count("MCP server attic") == 1
    assert (results(project)[0].tokens, results(project)[0].cached_tokens) == (2200, 700)


@pytest.mark.parametrize(
    ("session", "key"), [("live", "system_prompt"), ("terminal", "append_system_prompt")]
)
def test_a_system_prompt_arrives_when_it_changes_and_when_it_is_long(project, model, session, key):
    server = model(lambda request: "Done.")
    changing = "{{ 'Be brief.' if iteration == 1 else 'Be é. ' * 20000 }}"
    play = talk(project, session, "Say one", "Say two", **{key: changing})
    assert play.outcome == "completed", play.reason
    first, second = main_requests(server)
    assert "Be brief." in first.system and "Be brief." not in second.system
    assert second.system.count("Be é.") == 20000 and "Say one" in whole(second)
