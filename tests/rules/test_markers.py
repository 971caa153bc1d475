import pytest

from looppool.rules.markers import read_markers
from looppool.rules.reply_schema import SchemaMismatch, read_data

MARKERS = ["[COMPLETE]", "[CONTINUE]", "DONE"]


@pytest.mark.parametrize(
    ("text", "content"),
    [
        ("[COMPLETE] All there", "All there"),
        ("I checked.\n[COMPLETE] All there\nBye", "I checked.\nAll there\nBye"),
        ("[COMPLETE]: All there", "All there"),
        ("[COMPLETE]::1 answers", "::1 answers"),
        ("**[COMPLETE]** All there", "All there"),
        ("**[COMPLETE] All there**", "All there"),
        ("## _[COMPLETE]_", ""),
        ("One\r\n[COMPLETE]\r\n", "One"),
        ("```\n[CONTINUE]\n```\n[COMPLETE]", "```\n[CONTINUE]\n```"),
        ("[COMPLETE] a\n[COMPLETE] b", "a\nb"),
    ],
)
def test_a_marker_may_begin_any_line(text, content):
    assert read_markers(text, MARKERS, "line") == (("[COMPLETE]",), content)


@pytest.mark.parametrize(
    "text",
    [
        "T9 remains, so not [COMPLETE] yet.",
        "[complete]",
        "> [COMPLETE] is what you asked me to say",
        '"[COMPLETE]" is not my answer',
        "`[COMPLETE]`",
        "```text\n[COMPLETE]\n```",
        "````\n```\n[COMPLETE]\n````",
        "~~~\n[COMPLETE]",
        "Like this:\n\n    [COMPLETE]",
        "- [COMPLETE]: all is done",
        "DONE_SOON",
        "Shall I go on?",
        "",
    ],
)
@pytest.mark.parametrize("match", ["line", "start"])
def test_a_mention_never_counts(text, match):
    assert read_markers(text, MARKERS, match) == ((), text)


def test_match_start_reads_only_the_beginning():
    text = "\n [CONTINUE] Say\n[COMPLETE] later"
    assert read_markers(text, MARKERS, "start") == (("[CONTINUE]",), "Say\n[COMPLETE] later")
    assert read_markers(text, MARKERS, "line").markers == ("[CONTINUE]", "[COMPLETE]")
    assert not read_markers("Well.\n[COMPLETE]", MARKERS, "start").markers


SCORE = {"type": "object", "required": ["score"], "properties": {"score": {"type": "integer"}}}


@pytest.mark.parametrize(
    "text",
    [
        '{"score": 7}',
        'Here:\n```json\n{"score": 7}\n```\nSee note [1].',
        'At first {"score": 2}, but on reflection {"score": 7}.',
        'A {broken one, then {"score": 7}',
    ],
)
def test_json_is_found_fenced_or_not(text):
    assert read_data(text, None, SCORE) == {"score": 7}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("Seven.", "no JSON"),
        ('{"score": NaN}', "no JSON"),
        ('{"score": 7} No, wait: {"score": "low"}', r"\$.score: 'low' is not of type"),
        ("[" * 100_000, "JSON"),
    ],
    ids=["prose", "nan", "taken back", "deep"],
)
def test_a_reply_that_does_not_fit_says_why(text, complaint):
    with pytest.raises(SchemaMismatch, match=complaint):
        read_data(text, None, SCORE)
