"""What the real CLI cannot be made to do on demand, from a script in its place."""

import json
import shlex

import pytest
from looppool_codex.schemas import is_strict
from looppool_codex.stream import Turn

from looppool import events

STARTED = {"type": "thread.started", "thread_id": "t"}
SAID = {"type": "item.completed", "item": {"id": "1", "type": "agent_message", "text": "Doné"}}
COMPLETED = {"type": "turn.completed", "usage": {"input_tokens": 5, "output_tokens": 2}}


def lines(*events):
    return "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in events)


@pytest.fixture
def codex(home, monkeypatch):
    def install(*events, then=""):
        script = f"#!/bin/sh\ncat >/dev/null\nprintf %s {shlex.quote(lines(*events))}\n{then}\n"
        (home / "codex").write_text(script, "utf-8")
        (home / "codex").chmod(0o755)
        monkeypatch.setenv("LOOPPOOL_CODEX", str(home / "codex"))

    return install


def test_a_missing_codex_fails_at_once_with_the_way_out(play):
    played = play()
    assert (played.outcome, played.path) == ("failed", ["coder"])
    assert "$LOOPPOOL_CODEX" in played.reason


def test_a_codex_that_is_missing_refuses_no_run_that_does_not_reach_it(playground, home):
    played = playground.play("""
        plugins: [codex]
        roles:
          look: {run: "true", fail: coder}
          coder: {agent: codex, prompt: Go}
    """)
    assert played.outcome == "completed"


def test_a_turn_that_never_completed_is_no_reply_even_with_exit_code_0(play, codex):
    codex(STARTED, SAID, then="echo crashed >&2")
    played = play(budget={"failures": 1})
    assert played.outcome == "failed"
    assert "crashed" in played.reason and "no result" in played.reason
    assert played.spawns[0].tokens is None


def test_a_result_counts_though_codex_never_exits(play, codex, monkeypatch):
    monkeypatch.setattr("looppool_codex.agent._EXIT_GRACE_SECONDS", 0.01)
    codex(STARTED, SAID, COMPLETED, then="exec sleep 999")
    played = play()
    assert (played.outcome, played.reason, played.spawns[0].tokens) == ("completed", "Doné", 7)


def test_a_spawn_that_hangs_is_timed_out(play, codex):
    codex(STARTED, SAID, then="exec sleep 999")
    played = play(timeout=0.2, budget={"failures": 1})
    assert played.outcome == "failed" and played.spawns[0].timed_out


@pytest.mark.parametrize("size", [1, 1_000_000])
def test_noise_and_unknown_events_are_passed_over_however_the_stream_is_split(size):
    search = {"type": "item.completed", "item": {"id": "2", "type": "web_search", "query": "q"}}
    noise = b"plain text\n\xff\n" + lines([], {"type": "new"}, {"type": "item.completed"}).encode()
    stream = noise + lines(STARTED, search, SAID, COMPLETED).encode()
    heard = []
    turn = Turn(heard.append)
    for start in range(0, len(stream), size):
        turn.feed(stream[start : start + size])

    assert (turn.reply, turn.failure(0, "")) == ("Doné", None)
    assert list(map(type, heard[1:3])) == [events.ToolStarted, events.ToolFinished]


def closed(**properties):
    keys = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **keys}


TEXT = {"type": "string"}


@pytest.mark.parametrize(
    ("schema", "strict"),
    [
        (closed(a={"type": "array", "items": closed(b={"anyOf": [TEXT, {"type": "null"}]})}), True),
        (closed(a=TEXT) | {"required": []}, False),
        (closed(a=TEXT) | {"additionalProperties": True}, False),
        (closed(a={"type": "object"}), False),
        (closed(a={"type": "array"}), False),
        (closed(a={"enum": [1]}), False),
        (closed(a=TEXT | {"not": {"const": ""}}), False),
        (closed(a=True), False),
        (TEXT, False),
    ],
)
def test_only_a_closed_schema_goes_to_the_api(schema, strict):
    assert is_strict(schema) == strict
