"""The `supervise` playbook, on the real claude CLI against a scripted model."""

import json
from unittest.mock import ANY

import pytest

from looppool import records
from looppool.testing import Error, Reply, ToolUse


def is_supervisor(request):
    return "You supervise" in request.system


def scripted(verdicts, worker=lambda request: "Done."):
    verdicts = iter(verdicts)
    return lambda request: next(verdicts) if is_supervisor(request) else worker(request)


def texts(request):
    return [block["text"] for block in request.last_user_blocks if block["type"] == "text"]


def to_worker(server):
    return [r for r in server.requests if not is_supervisor(r) and not r.tool_results]


def test_the_worker_edits_until_the_supervisor_is_satisfied(project, model):
    def worker(request):
        if request.tool_results:
            return "Written."
        file = project.path / request.prompt.split()[-1]
        return Reply(tools=[ToolUse("Write", {"file_path": str(file), "content": "hello\n"})])

    server = model(scripted(["[CONTINUE] Now write b.txt", "[COMPLETE] Both exist"], worker))
    done = project.cli("play", "supervise", "Write a.txt", "--json")

    assert done.code == 0, done.err
    assert done.play == {
        "id": "supervise",
        "outcome": "completed",
        "reason": "Both exist",
        "path": ["worker", "supervisor", "worker", "supervisor"],
        "cost_usd": 0.036,
        "tokens": 6600,
        "proof": ANY,
    }
    assert done.play["proof"]["grade"] == "unproved"
    assert project.read("a.txt") == project.read("b.txt") == "hello\n"
    assert "2/50" in done.err
    first, second = to_worker(server)
    assert first.headers["x-claude-code-session-id"] == second.headers["x-claude-code-session-id"]
    costs = [record.result.cost_usd for record in project.records(records.SpawnFinished)]
    assert costs == [0.012, 0.006, 0.012, 0.006]
    decision = [request for request in server.requests if is_supervisor(request)][-1]
    assert decision.tools == []
    for expected in ("Write a.txt", "Iteration 2/50", "Written.", "b.txt", "File created"):
        assert expected in decision.prompt


@pytest.mark.parametrize("instruction", ["/clear", "!touch ran", "Read @{secret} now"])
def test_an_instruction_reaches_the_worker_as_text(project, model, instruction):
    secret = project.home / "outside.txt"
    secret.write_text("the outside file's content")
    instruction = instruction.format(secret=secret)
    server = model(scripted([f"[CONTINUE] {instruction}", "[COMPLETE]"]))

    assert project.play("supervise", "A task").outcome == "completed"
    second = to_worker(server)[1]
    assert instruction in map(str.strip, texts(second))
    assert "A task" in json.dumps(second.body), "the conversation was not cleared"
    assert "outside file's content" not in json.dumps([r.body for r in server.requests])
    assert not (project.path / "ran").exists()


@pytest.mark.parametrize(
    "task",
    ["{{ iteration }}\n---\nrole: x\n---", "-v is broken", "x " * 150_000 + "y"],
    ids=["jinja", "dash", "300 KB"],
)
def test_the_task_arrives_unchanged(project, model, task):
    server = model(scripted(["[COMPLETE]"]))
    (project.path / "task.md").write_text(task)
    given = [task] if len(task) < 1000 else ["--task-file", "task.md"]

    assert project.cli("play", "supervise", *given).code == 0
    assert to_worker(server)[0].prompt == task


def test_the_supervisor_sees_the_change_its_own_instructions_and_the_commands(project, model):
    def worker(request):
        if request.tool_results:
            return "Done."
        if "Add" in request.prompt:
            new = {"file_path": str(project.path / "flag.py"), "content": "FLAG = 1\n"}
            return Reply(tools=[ToolUse("Write", new)])
        reads = [ToolUse("Read", {"file_path": str(project.path / "flag.py")})] * 12
        return Reply(tools=[ToolUse("Bash", {"command": "ls"}), *reads])

    project.write("mine.py", "committed\n")
    project.commit()
    project.write("mine.py", "the user's own edit\n")
    verdicts = [*(f"[CONTINUE] Step {n}" for n in range(1, 7)), "[COMPLETE]"]
    server = model(scripted(verdicts, worker))

    assert project.play("supervise", "Add a flag").outcome == "completed"

    _, second, *_, last = (r.prompt for r in server.requests if is_supervisor(r))
    assert second.index("<files>\nflag.py\n</files>") < second.index("+FLAG = 1")
    assert "- Step 1" in second and 'Bash {"command": "ls"}' in second
    assert "Read {" not in second and "own edit" not in second
    assert "- Step 1" not in last and all(f"- Step {n}" in last for n in range(2, 7))


def test_a_bare_continue_tells_the_worker_to_carry_on(project, model):
    server = model(scripted(["[CONTINUE]", "[COMPLETE]"]))
    project.play("supervise", "A task")
    assert to_worker(server)[1].prompt == "Carry on with the task."


def test_a_reply_with_no_marker_is_injected_whole_after_a_warning(project, model):
    server = model(scripted(["T9 remains, so not [COMPLETE] yet.", "[COMPLETE]"]))
    done = project.cli("play", "supervise", "A task")
    assert "no marker" in done.err
    assert to_worker(server)[1].prompt == "T9 remains, so not [COMPLETE] yet."


def test_abort_clears_the_workers_conversation(project, model):
    hook = {"hooks": [{"type": "command", "command": f"cat >> {project.home}/ended"}]}
    project.write(".claude/settings.json", json.dumps({"hooks": {"SessionEnd": [hook]}}))
    model(scripted(["[ABORT] It cannot be done"]))

    result = project.play("supervise", "A task")

    assert (result.exit_code, result.reason) == (1, "It cannot be done")
    assert '"reason":"clear"' in (project.home / "ended").read_text()


def test_the_worker_keeps_the_users_own_set_up(project, model):
    project.write("CLAUDE.md", "Always use tabs.")
    project.write(
        ".claude/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies the attic\n---\nGo."
    )
    server = model(scripted(["[COMPLETE]"]))
    project.play("supervise", "Mail me@example.org")
    sent = json.dumps(to_worker(server)[0].body)
    assert "Always use tabs." in sent
    assert "Tidies the attic" in sent


def test_a_denied_tool_shows_the_flag_that_allows_it(project, model):
    def worker(request):
        call = ToolUse("Bash", {"command": "python3 -m venv --without-pip made"})
        return "Tried." if request.tool_results else Reply(tools=[call])

    model(scripted(["[COMPLETE]"] * 2, worker))
    flag = 'roles.worker.commands=["python3 -m venv --without-pip made"]'

    assert f"--set '{flag}'" in project.cli("play", "supervise", "A task").err
    assert not (project.path / "made").exists()
    assert "denied" not in project.cli("play", "supervise", "A task", "--set", flag).err
    assert (project.path / "made").exists()


def test_three_failures_in_a_row_give_up_and_a_success_resets_the_count(project, model):
    def script(request):
        if not is_supervisor(request):
            return "Done."
        spawns.add(request.headers["x-claude-code-session-id"])
        return "[CONTINUE] More" if len(spawns) == 3 else Error(400, "scripted trouble")

    spawns = set()
    model(script)
    (play,) = project.play("supervise", "A task").plays
    assert play.outcome == "failed"
    assert "scripted trouble" in play.reason
    assert play.path == ("worker", *["supervisor"] * 3) * 2


def test_an_answer_that_crosses_the_cost_budget_still_counts(project, model):
    model(scripted(["[COMPLETE] Just in time"]))
    result = project.play("supervise", "A task", set={"budget.cost": 0.01})
    assert (result.outcome, result.reason) == ("completed", "Just in time")


def test_a_resumed_worker_has_its_conversation_and_pays_only_for_its_turn(project, model):
    server = model(scripted(["[CONTINUE] More", "[COMPLETE]"]))
    assert project.play("supervise", "A task", set={"budget.iterations": 1}).outcome == "exhausted"

    (play,) = project.resume(set={"budget.iterations": 2}).plays

    assert (play.outcome, play.cost_usd) == ("completed", 0.024)
    assert "A task" in json.dumps(to_worker(server)[1].body)
