"""What the supervisor and the reviewers are shown of the work."""

import subprocess

import pytest

from looppool import SpawnResult, ToolCall

REVIEW = {"planner": "Plan", "tests": "ok", "correctness": "[APPROVE]", "design": "[APPROVE]"}


def running(command, reply="[READY]"):
    def run(request):
        subprocess.run(["sh", "-ec", command], cwd=request.cwd, check=True)
        return SpawnResult(reply)

    return run


def test_one_large_file_does_not_crowd_the_others_out_of_the_supervisors_diff(project):
    project.commit()
    work = running("seq 100000 > a.txt; echo middle > b.py; seq 100000 > c.txt; echo last > d.py")
    project.play("supervise", "Work", replies={"worker": work, "supervisor": "[COMPLETE]"})
    (prompt,) = project.prompts("supervisor")
    assert "+middle" in prompt and "+last" in prompt and len(prompt) < 26_000
    assert prompt.count("+100000\n") == 2


def test_a_crowded_folder_comes_last(project):
    project.commit()
    work = running("mkdir env src; seq 300 | sed 's,^,env/,' | xargs touch; echo mine > src/a.py")
    project.play("supervise", "Work", replies={"worker": work, "supervisor": "[COMPLETE]"})
    assert all(text in project.prompts("supervisor")[0] for text in ("<files>\nsrc/a.py", "+mine"))


def test_the_supervisor_hears_of_an_edit_that_the_diff_cannot_show(project):
    def work(request):
        files = [project.write(name, "Text") for name in ("seen.py", "ignored.txt")]
        return SpawnResult(
            "Done", tool_history=[ToolCall("Write", {"file_path": str(f)}) for f in files]
        )

    project.write(".gitignore", "*.txt\n")
    project.commit()
    project.play("supervise", "Work", replies={"worker": work, "supervisor": "[COMPLETE]"})
    calls = project.prompts("supervisor")[0].partition("<last_tool_calls>")[2]
    assert "ignored.txt" in calls and "seen.py" not in calls


def test_the_supervisor_is_told_when_nothing_has_changed(project):
    project.commit()
    project.play("supervise", "Work", replies={"worker": "All done.", "supervisor": "[ABORT]"})
    assert "No file has changed" in project.prompts("supervisor")[0]


@pytest.mark.parametrize("workspace", [None, {}], ids=["checkout", "worktree"])
def test_reviewers_get_the_whole_change_after_a_commit_and_a_resume(project, workspace):
    project.commit()
    commit = "git add -A; git -c user.name=a -c user.email=a@localhost commit -qm Mine"
    first = {"implementor": running(f"echo one > first.py; {commit}"), "design": "[REVISE] More"}
    keys = {"budget.iterations": 1} | ({} if workspace is None else {"workspace": workspace})
    assert project.play("review", "Work", replies=REVIEW | first, set=keys).outcome == "exhausted"

    second = {"implementor": running("echo two > second.py")}
    result = project.resume(replies=REVIEW | second, set={"budget.iterations": 2})

    assert result.outcome == "completed"
    for role in ("correctness", "design"):
        assert all(line in project.prompts(role)[-1] for line in ("+one", "+two"))


@pytest.mark.parametrize("value", ["'my own'", "3", "[a]"])
@pytest.mark.parametrize("base", ["supervise", "review"])
def test_a_playbook_with_variables_of_the_new_names_still_extends_them(project, base, value):
    project.commit()
    playbook = f"extends: {base}\nvars: {{changes: {value}, history: {value}}}\n"
    replies = REVIEW | {"implementor": "[READY]", "worker": "Done", "supervisor": "[COMPLETE]"}
    result = project.play(playbook, "Work", replies=replies)
    assert result.outcome == "completed", result.reason
