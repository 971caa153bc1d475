"""What a role is told after its conversation has gone bad, or has been compacted."""

from looppool import SpawnResult

TWO_TURNS = """
roles:
  work:
    session: live
    prompt: "{{ 'Be tidy.' if iteration == 1 else 'Turn ' ~ iteration }}"
    next: [{when: iteration < 3, to: work}, complete]
"""
FINE = SpawnResult("Fine.", session_id="a")
BROKEN = SpawnResult(exit_code=1, error="Too long", session_id="a", broken=True)


def test_a_resume_does_not_go_back_into_a_broken_conversation(project):
    replies = {"work": [FINE, BROKEN]}
    assert project.play(
        TWO_TURNS, "Paint it", replies=replies, set={"budget.failures": 1}
    ).resumable
    seen = []
    project.resume(replies={"work": lambda request: seen.append(request.conversation) or "Fine."})
    assert seen[0] is None
    assert all(text in project.prompts("work")[2] for text in ("Paint it", "Be tidy.", "Turn 2"))


def test_a_first_prompt_that_broke_it_is_not_brought_back_once_it_is_mended(project):
    project.play(TWO_TURNS, replies={"work": BROKEN}, set={"budget.failures": 1})
    project.resume(replies={"work": FINE}, set={"roles.work.prompt": "Shorter."})
    assert project.prompts("work")[1] == "Shorter."


def test_a_first_prompt_that_breaks_the_new_one_too_is_shortened(project, no_sleep):
    prompt = "{{ 'Be tidy. ' * 9999 if iteration == 1 else 'Go on.' }}"
    replies = {"work": [FINE, BROKEN, BROKEN, FINE]}
    project.play(TWO_TURNS, replies=replies, set={"roles.work.prompt": prompt})
    whole, short = project.prompts("work")[2:4]
    assert len(whole) > 80_000 > 5000 > len(short) and short.startswith("Be tidy.")


def test_a_first_prompt_that_is_declined_in_the_new_one_too_is_left_out(project):
    declined = SpawnResult(exit_code=1, error="No", session_id="a", declined=True)
    project.play(TWO_TURNS, replies={"work": [FINE, declined]})
    project.resume(replies={"work": declined})
    project.resume(replies={"work": FINE})
    assert ["Be tidy." in prompt for prompt in project.prompts("work")[2:4]] == [True, False]


def test_the_task_is_given_once_more_after_a_compaction(project):
    compacted = SpawnResult("Fine.", session_id="a", compacted=True)
    project.play(TWO_TURNS, "Paint it", replies={"work": [compacted, FINE]})
    assert ["Paint it" in prompt for prompt in project.prompts("work")] == [False, True, False]


def test_an_old_claude_is_not_given_a_flag_that_it_refuses(project, standin, monkeypatch):
    refusal = "echo \"error: unknown option '--system-prompt-snapshot'\" >&2; exit 1"
    script = f'#!/bin/sh\ncase "$*" in *-snapshot*) {refusal};; esac\nexec {standin.path} "$@"\n'
    (old := project.write("../old-claude", script)).chmod(0o755)
    monkeypatch.setenv("LOOPPOOL_CLAUDE", str(old))
    result = project.play(TWO_TURNS, set={"roles.work.system_prompt": "Turn {{ iteration }}"})
    assert (result.outcome, len(result.plays[0].path)) == ("completed", 3)
