"""A run, recorded, is a test that passes; and that fails once the playbook changes."""

import pytest

from looppool import SpawnResult
from tests.support.inner_pytest import looppool_here

PLAYBOOK = """
vars: {goal: 1}
roles:
  worker:
    prompt: "{{ read('notes.md') }} {{ message }}"
    permissions: edit
    protect: [keep]
    next: tests
  tests: {run: "test -f new.py", pass: judge, fail: worker}
  judge:
    prompt: Judge
    schema: {type: object}
    next: [{when: reply.data.score < goal, to: worker}, complete]
"""
AWKWARD = "[x]: 'a' {{ b }}\n\ttab \x1b é\n"


def changing(files):
    def reply(request):
        for name, text in files.items():
            (request.cwd / name).unlink() if text is None else (request.cwd / name).write_text(text)
        return SpawnResult(AWKWARD, cost_usd=0.5)

    return reply


@pytest.mark.parametrize("many", [False, True], ids=["one play", "a matrix"])
def test_the_recording_replays(project, many):
    project.write("p.yml", PLAYBOOK + "matrix: {n: [1, 2]}\n" * many)
    for name in ("notes.md", "keep", "old.py"):
        project.write(name, f"{name}\n")
    project.commit()
    worker = [changing({"keep": ""}), changing({"old.py": None}), changing({"new.py": AWKWARD})]
    judge = [SpawnResult("", 1, "Down"), '{"score": 2}', '{"score": 9}']
    run = project.play(
        "p.yml", "Do it", vars={"goal": 5}, replies={"worker": worker, "judge": judge}
    )
    assert run.outcome == "completed"

    recorded = looppool_here(project, "record").out

    assert "old.py: null" in recorded and "new.py:" in recorded
    project.write("test_night.yml", recorded)
    tested = looppool_here(project, "test")
    assert tested.code == 0, tested.out
    project.write("p.yml", project.read("p.yml").replace("< goal", "< 1"))
    assert looppool_here(project, "test").code == 1
