"""The words in which a usage limit is told. tests/night has the waiting."""

from datetime import datetime

import pytest

from looppool import SpawnResult, records
from looppool.builtin.usage_limits.notices import notice_in
from looppool.builtin.usage_limits.resets import reset_time

NOW = datetime.fromisoformat("2026-07-10T05:00Z").timestamp()


@pytest.mark.parametrize(
    ("text", "resets"),
    [
        ("Claude AI usage limit reached|1783666800", "2026-07-10T07:00Z"),
        (
            "You've hit your session limit · resets 12:50am (America/Los_Angeles)",
            "2026-07-10T07:50Z",
        ),
        ("Limit reached · resets 11:30am (Asia/Calcutta) · /upgrade to Max", "2026-07-10T06:00Z"),
        ("Weekly limit reached · resets 10am (Asia/Seoul)", "2026-07-11T01:00Z"),
        (
            "You've hit your weekly limit · resets Jul 15 at 12am (Australia/Melbourne)",
            "2026-07-14T14:00Z",
        ),
        ("You’ve hit your limit · resets Jan 2 at 9pm (UTC)", "2027-01-02T21:00Z"),
        ("5-hour limit reached - resets 4:59am (UTC)", "2026-07-10T04:59Z"),
        ("You've hit your monthly spend limit.", None),
    ],
)
def test_the_family_is_recognised_and_its_time_read(text, resets):
    notice = notice_in(text, ())
    assert notice and reset_time(notice, NOW) == (
        resets and datetime.fromisoformat(resets).timestamp()
    )


@pytest.mark.parametrize(
    "text",
    [
        "API Error: Server is temporarily limiting requests (not your usage limit)",
        "API Error: Request rejected (429)",
        "API Error: Repeated 529",
        "See x.rb:418-429",
    ],
)
def test_a_busy_server_is_no_limit(text):
    assert notice_in(text, ()) is None


def test_a_playbook_adds_patterns(project):
    playbook = """
    usage_limits: {patterns: [out of beans]}
    budget: {wait: 0}
    roles: {a: {prompt: Go}}
    """
    assert project.play(playbook, replies={"a": SpawnResult("out of beans", 1)}).outcome == "paused"
    assert project.records(records.Decided)[-1].verdict == "postponed"
