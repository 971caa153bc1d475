"""Outages, threads that go bad, and who pays, on the real CLI."""

import json
import os
import socket
import time

import pytest
from looppool_codex.agent import CodexAgent

import looppool
from looppool import records

AGAIN = {"[AGAIN]": "coder", "[DONE]": "complete"}
WORDS = {"message": "Some words."}


def failed(code, message="Some words."):
    return [{"type": "response.failed", "response": {"error": {"code": code, "message": message}}}]


def test_each_kind_of_outage_is_waited_out_at_no_cost(play, api):
    outages = [
        (500, WORDS),
        (502, {"message": "A proxy's page, which speaks of a refresh token."}),
        (503, {"code": "server_is_overloaded"}),
        (429, WORDS),
        failed("rate_limit_exceeded"),
        [],  # the stream breaks off
    ]
    api.script = [*outages, "Done."]
    played = play(budget={"failures": 1, "iterations": 1, "spawns": 1})

    assert played.outcome == "completed"
    assert [(s.outage, s.limit, s.tokens) for s in played.spawns[:-1]] == [(True, None, 0)] * 6


def test_the_probes_of_an_outage_do_not_fill_a_thread(play, api):
    api.script = ["[AGAIN]", (500, WORDS), (500, WORDS), "[DONE]"]
    prompt = "Turn {{ iteration }}. " + "Use a brush. " * 30
    assert play(session="live", markers=AGAIN, prompt=prompt).outcome == "completed"
    assert "".join(api.texts(3, "user")).count("Turn 2.") == 1


def test_an_empty_message_in_a_thread_is_not_taken_for_one_that_met_an_outage(play, api):
    api.script = ["[AGAIN]", "[DONE]"]
    play(session="live", markers=AGAIN, prompt="{% if iteration == 1 %}Go{% endif %}")
    assert api.texts(1, "user")[-1] == "(The message is empty.)"


def test_a_network_that_is_down_is_waited_for_by_the_run_and_not_by_codex(play, api):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        played = play(args=[f"-cmodel_providers.scripted.base_url={url}"], budget={"wait": 0})
    assert played.outcome == "paused" and played.reason.startswith("outage")


@pytest.mark.parametrize(
    ("error", "limit", "way_out"),
    [
        ((429, {"type": "usage_limit_reached"}), "workspace_owner_credits_depleted", "add credit"),
        ((429, {"type": "usage_limit_reached"}), "workspace_member_credits_depleted", "add credit"),
        ((429, {"type": "usage_limit_reached"}), "workspace_owner_usage_limit_reached", "raise"),
        ((429, {"code": "project_spend_limit_exceeded"}), "", "raise"),
        ((429, {"type": "usage_not_included"}), "", "renew the plan"),
        ((402, {"code": "deactivated_workspace"}), "", "renew the plan"),
    ],
    ids=["owner", "member", "cap", "project", "plan", "workspace"],
)
def test_an_account_that_cannot_pay_is_not_waited_for(play, api, error, limit, way_out):
    api.script, api.headers = [error], {"x-codex-rate-limit-reached-type": limit}
    played = play()
    assert (played.outcome, len(played.spawns), played.spawns[0].limit) == ("failed", 1, None)
    assert f"({way_out}" in played.reason


@pytest.mark.parametrize(
    "error",
    [failed("context_length_exceeded"), (400, {"message": "No tool output found for call_1."})],
    ids=["full", "tool-call"],
)
def test_a_thread_that_cannot_go_on_is_replaced(play, api, error):
    api.script = ["[AGAIN] Go on", error, "[DONE]"]
    played = play("The task", session="live", markers=AGAIN)

    assert played.outcome == "completed" and api.texts(2, "assistant") == []
    assert api.texts(2, "user")[-1].startswith("The task")


FILTERED = {"incomplete_details": {"reason": "content_filter"}}


@pytest.mark.parametrize(
    "error",
    [failed("cyber_policy"), [{"type": "response.incomplete", "response": FILTERED}]],
    ids=["policy", "filter"],
)
def test_a_refusal_by_policy_is_not_sent_again(play, api, error):
    api.script = [error]
    assert (play().outcome, len(api.requests)) == ("paused", 1)


def test_a_thread_that_was_compacted_is_given_its_task_and_instructions_again(play, api):
    full = [api.said("[AGAIN] Two"), api.completed(total_tokens=900_000)]
    api.script = [full, "A summary.", "[AGAIN] Three", "[DONE]"]
    played = play("The task", session="live", markers=AGAIN, append_system_prompt="Be brief.")

    assert [spawn.compacted for spawn in played.spawns] == [False, True, False]
    assert "was compacted" in played.warnings[0]
    assert "The task" in (last := api.texts(3, "user")[-1]) and "Be brief." in last


def test_a_reply_that_came_in_parts_is_whole(play, api):
    aside = api.said("Let me see.", phase="commentary")
    parts = [api.said(text) for text in ("One.", "Two.", "")]
    call = {"type": "response.output_item.done", "item": {"call_id": "c", **api.shell("true")}}
    api.script = [[api.said("Before."), call, api.completed()], [*parts, api.completed()]]
    assert play().reason == "One.\n\nTwo."
    api.script = [[aside, parts[0], api.completed()]]
    assert play().reason == "One."


@pytest.mark.parametrize("policy", ['exclude = ["MINE"]', 'filters.MINE = "exclude"'])
def test_an_mcp_server_that_fails_to_start_is_named(play, api, configure, policy):
    configure('mcp_servers.docs.command = "/no/such"', f"shell_environment_policy.{policy}")
    api.script = [api.shell("echo ${RUST_LOG-unset} ${MINE-unset}"), "Done."]
    played = play(env={"MINE": "private"})

    assert [warning.partition(",")[0] for warning in played.warnings] == [
        "codex's MCP server docs failed to start"
    ]
    assert api.outputs() == ["unset unset\n"]


def test_a_codex_that_vanishes_for_an_update_is_waited_for(play, api, home, monkeypatch):
    class Update:
        @looppool.hookimpl
        def looppool_record(self, record):
            if isinstance(record, records.SpawnStarted) and record.spawn == 2:
                link.unlink()
            elif isinstance(record, records.Waiting):
                link.symlink_to(real)

    (link := home / "codex").symlink_to(real := os.environ["LOOPPOOL_CODEX"])
    monkeypatch.setenv("LOOPPOOL_CODEX", str(link))
    api.script = ["[AGAIN]", "[DONE]"]
    played = play(plugins=[Update()], budget={"failures": 1}, markers=AGAIN, sandbox=True)
    assert (played.outcome, played.spawns[1].outage) == ("completed", True)


def test_system_prompts_that_change_in_a_thread_arrive(play, api):
    api.script = ["[AGAIN]", "[DONE]"]
    keys = {"system_prompt": "Own {{ iteration }}", "append_system_prompt": "More {{ iteration }}"}
    play(session="live", markers=AGAIN, **keys)
    assert "Own 2" in json.dumps(api.requests[1]) and "More 2" in api.texts(1, "user")[-1]


def test_instructions_too_long_for_an_argument_arrive_once(play, api, configure):
    configure('developer_instructions = "Speak French."')
    api.script, long = ["[AGAIN]", "[DONE]"], "é" * 70_000
    played = play(session="live", markers=AGAIN, append_system_prompt=long)

    assert played.outcome == "completed" and "Speak French." in api.told()
    assert "".join(api.texts(1, "user")).count(long) == 1


@pytest.fixture
def reset(api):
    """The plan's allowance is used up for three days, and the account has credits."""
    reset = int(time.time()) + 72 * 3600
    api.headers = {
        "x-codex-primary-used-percent": "100",
        "x-codex-primary-reset-at": str(reset),
        "x-codex-credits-has-credits": "true",
        "x-codex-credits-unlimited": "false",
    }
    return reset


def test_a_turn_that_goes_on_into_credits_is_stopped(play, api, reset):
    api.script = [api.shell("true")] * 50
    played = play()
    assert played.outcome == "paused" and "extra: use" in played.reason and api.script
    assert played.spawns[0].limit == looppool.UsageLimit(reset, extra=True)


def test_a_whole_reply_is_kept_though_the_next_would_cost_credits(play, api, reset):
    api.script = ["Done."]
    played = play()
    assert (played.outcome, played.spawns[0].limit.extra) == ("completed", True)


def test_credits_are_spent_if_the_playbook_says_so(play, api, reset):
    api.script = [api.shell("true"), api.shell("true"), "Done."]
    played = play(set={"usage_limits.extra": "use"})
    assert (played.outcome, played.spawns[0].limit) == ("completed", None)


TOKENS = {"id_token": "e30.e30.c2ln", "access_token": "made-up-login", "refresh_token": "made-up"}
LOGIN = {"tokens": TOKENS, "last_refresh": "2999-01-01T00:00:00Z"}
OPENAI = ["-cmodel_provider=openai"]


@pytest.mark.parametrize(
    ("stored", "variable", "args", "sent", "payer"),
    [
        (LOGIN, "OPENAI_API_KEY", OPENAI, "made-up-login", "a ChatGPT subscription"),
        (LOGIN, "CODEX_API_KEY", OPENAI, "of-the-shell", "key in $CODEX_API_KEY"),
        (LOGIN | {"OPENAI_API_KEY": "stored"}, "UNUSED", OPENAI, "stored", "key of `codex login`"),
        (LOGIN, "CODEX_API_KEY", [], "made-up-key", "provider scripted"),
    ],
    ids=["subscription", "override", "stored-key", "provider"],
)
def test_the_payer_that_is_named_is_the_one_whose_key_is_sent(
    play, api, home, configure, monkeypatch, stored, variable, args, sent, payer
):
    configure(f'openai_base_url = "{api.url}/v1"', f'chatgpt_base_url = "{api.url}"')
    configure("features.enable_request_compression = false")
    (home / ".codex/auth.json").write_text(json.dumps(stored))
    monkeypatch.setenv(variable, "of-the-shell")
    api.script = ["Done."]
    play(args=args)

    named = CodexAgent.payer(os.environ, {"args": args}, home)
    assert api.keys == [f"Bearer {sent}"] and named.name.endswith(payer)
    assert ("overrides" in named.warning) == (sent == "of-the-shell")
