"""Streams that the real CLI has printed."""

import json
from pathlib import Path

import pytest

from looppool import SpawnResult
from looppool.agents.claude.charges import Totals
from looppool.agents.claude.failures import classified
from looppool.agents.claude.stream import HeadlessTurn
from looppool.system.lines import LineSplitter

SAMPLES = Path(__file__).with_name("samples")


def read_turn(name, size=1 << 20):
    data, splitter, events = (SAMPLES / f"{name}.jsonl").read_bytes(), LineSplitter(), []
    turn = HeadlessTurn(events.append, Totals())
    for start in range(0, len(data), size):
        for line in splitter.feed(data[start : start + size]):
            turn.read(line)
    return turn, events


def read(name, size=1 << 20):
    turn, events = read_turn(name, size)
    return turn.result(0, ""), events


@pytest.mark.parametrize("name", sorted(path.stem for path in SAMPLES.iterdir()))
def test_a_byte_at_a_time_is_the_same_as_whole(name):
    assert read(name, 1) == read(name)
    assert read(name)[1], "it has events"


@pytest.mark.parametrize(
    ("name", "fatal"),
    [
        ("error-401", True),
        ("error-not-logged-in", True),
        ("error-429", False),
        ("error-500-after-retry", False),
        ("max-turns", False),
        ("sigint", False),
    ],
)
def test_an_error_is_a_failure_whatever_the_exit_code(name, fatal):
    result, _ = read(name)
    assert (result.ok, result.fatal) == (False, fatal)


def test_tools_denials_data_and_limits_are_read():
    assert [call.name for call in read("write-tool")[0].tool_history] == ["Write"]
    assert "Write" in [call.name for call in read_turn("permission-denied")[0].denied]
    assert read("json-schema")[0].data
    assert read("retry-watchdog-usage-limit")[0].limit.resets_at > 1e9


@pytest.mark.parametrize(("version", "cost"), [("2.1.187", 3), ("2.1.358", 2)])
def test_the_totals_of_an_old_claude_begin_again_when_it_resumes(version, cost):
    turn = HeadlessTurn(lambda event: None, Totals(1))
    begun = {"type": "system", "subtype": "init", "session_id": "a", "claude_code_version": version}
    for event in (begun, {"type": "result", "result": "Done.", "total_cost_usd": 3}):
        turn.read(json.dumps(event))
    assert turn.result(0, "").cost_usd == cost


def test_a_certificate_that_is_not_trusted_is_no_outage():
    said = "API Error: Unable to connect to API: Self-signed certificate detected"
    result = classified(SpawnResult(exit_code=1, error=said), "server_error")
    assert result.fatal and not result.outage and "NODE_EXTRA_CA_CERTS" in result.error


def test_the_words_of_a_page_that_a_server_error_quotes_mean_nothing():
    said = "API Error: 502 Bad gateway\nNot logged in to the proxy"
    result = classified(SpawnResult(exit_code=1, error=said), "server_error")
    assert result.outage and not result.fatal
