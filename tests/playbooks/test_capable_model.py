"""What a capable model does with the shipped playbooks, scripted, on the real claude CLI."""

import re

import pytest

from looppool import SpawnResult, records
from looppool.testing import Reply, ToolUse
from tests.agents.talking import main_requests, set_users_settings, writing
from tests.support.inner_pytest import looppool_here
from tests.support.project import ROOT


@pytest.fixture
def project(project, monkeypatch):
    project.write("app.py", "FLAGS = []\n")
    project.write("test_app.py", "import app\ndef test_flags(): assert len(app.FLAGS) < 2\n")
    project.commit()
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    return project


def shell(command):
    return Reply(tools=[ToolUse("Bash", {"command": command})])


def test_the_readmes_first_command_runs_the_tests_and_ends_with_a_grade(project, model):
    def script(request):
        if not request.tools:
            return "[COMPLETE]" if "2 passed" in request.prompt else "[ABORT] No test ran."
        test = "import app\ndef test_verbose(): assert app.FLAGS\n"
        calls = [writing(project.path / "test_verbose.py", test)]
        calls += [("Bash", {"command": "echo 'FLAGS = [1]' > app.py; python -m pytest -q | tail"})]
        return "Done." if request.tool_results else Reply(tools=[ToolUse(*c) for c in calls])

    server = model(script)
    readme = re.search(r'^looppool (play \w+) "(.*)" (.*)', (ROOT / "README.md").read_text(), re.M)

    done = project.cli(*readme[1].split(), readme[2], *readme[3].split())

    assert done.code == 0 and "PROVED" in done.err and "denied" not in done.err, done.err
    assert "may run  worker: pytest (found in the project's files)" in done.err
    assert "nobody is watching" in main_requests(server)[0].system


def test_reviewers_are_told_not_to_run_the_tests_and_cannot_edit(project, model):
    def script(request):
        if "Review for" not in request.system:
            return "[READY]"
        breaking = ToolUse(*writing(project.path / "test_more.py", "assert False"))
        return "[APPROVE]" if request.tool_results else Reply(tools=[breaking])

    set_users_settings(project, {"permissions": {"allow": ["Edit", "Write"]}})
    server = model(script)

    assert project.play("review", "Look").outcome == "completed"

    review = next(r for r in server.requests if "Review for" in r.system)
    assert "Do not run the tests" in review.prompt and "denied, the tests too" in review.system
    assert not (project.path / "test_more.py").exists()


def test_what_a_reviewer_changes_all_the_same_is_tested_again(project):
    def breaking(request):
        project.write("app.py", "FLAGS = [1, 2]\n")
        return SpawnResult("[APPROVE]")

    replies = {"planner": "Plan", "implementor": ["[READY]", "[ABORT]"], "design": "[APPROVE]"}
    result = project.play("review", "Look", replies=replies | {"correctness": breaking})
    assert result.outcome == "aborted" and "1 failed" in project.prompts("implementor")[1]


def test_migrates_agent_runs_its_check(project, model):
    check = 'python -m py_compile "$FILE" && echo compiled "$FILE"'
    server = model(lambda request: "[READY]" if request.tool_results else shell(check))
    project.play("migrate", "Look", vars={"files": "app.py", "check_command": check})
    assert "compiled app.py" in str(main_requests(server)[1].tool_results)


def test_a_kanban_with_no_tests_tells_every_role_and_shows_the_managers_summary(project):
    def manager(request):
        task = "tasks/1.md"
        if request.iteration == 1:
            project.write("kanbans/1.md", task)
            project.write(task, "---\nrole: implementor\nstate: todo\n---\n")
        tasks, summary = [task] * (request.iteration < 3), "Nothing was run."
        data = {"kanban_file": "kanbans/1.md", "tasks": tasks, "summary": summary}
        return SpawnResult("", data=data | {"next_task": next(iter(tasks), None)})

    def leaving(state):
        text = f"---\nrole: implementor\nstate: {state}\n---\n"
        return lambda request: project.write("tasks/1.md", text) and "Done."

    project.git("rm", "test_app.py")
    replies = {"manager": manager, "implementor": leaving("review"), "reviewer": leaving("done")}

    result = project.play("kanban", "Add a flag", replies=replies)

    assert result.outcome == "completed" and "Nothing was run." in result.reason
    for role in replies:
        assert "No test command was given, and none was found" in project.prompts(role)[0]


def test_loop_works_from_its_task_file_as_it_is(project, model):
    def script(request):
        if request.tool_results:
            return "[CONTINUE]"
        is_ticked = "- [x] One" in request.prompt and "TODO.md" in request.prompt
        return "[COMPLETE]" if is_ticked else shell("echo '- [x] One' > TODO.md")

    project.write("TODO.md", "- [ ] One\n")
    model(script)
    done = project.cli("play", "loop", "--task-file", "TODO.md", "--json")
    assert (done.play["outcome"], done.play["path"]) == ("completed", ["worker", "worker"])


def test_an_inner_loop_with_a_task_of_its_own_is_not_given_the_task_file(project, standin):
    project.write("TODO.md", "- [ ] All of it\n")
    project.write("outer.yml", "roles: {part: {playbook: loop, vars: {task: Only the docs}}}\n")
    standin.script("[COMPLETE]")
    looppool_here(project, "play", "outer.yml", "--task-file", "TODO.md")
    assert "Only the docs" in standin.prompts[0] and "TODO.md" not in standin.prompts[0]


def test_loop_warns_the_user_and_the_agent_of_a_missing_marker(project):
    project.play("loop", "Work", replies={"worker": ["<promise>DONE</promise>", "[COMPLETE]"]})
    assert "gave no marker" in project.records(records.Decided)[-2].warnings[0]
    first, second = project.prompts("worker")
    assert "gave none of the markers" in second and "gave none" not in first
