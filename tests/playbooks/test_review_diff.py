"""The shipped `review-diff`, and the workflow that the docs give for it."""

import json
import re
import subprocess

import pytest
from ruamel.yaml import YAML

from looppool import SpawnResult
from looppool.testing import Reply, ToolUse
from tests.support.project import ROOT

WORKFLOW = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.S)[1]
CONTENT = {"summary": "Fine.", "findings": []}


def found(severity, problem="Mend it."):
    finding = {"file": "my_app.py", "line": 1, "severity": severity, "problem": problem}
    return {"summary": "Look.", "findings": [finding]}


@pytest.fixture
def change(project):
    """A branch, behind which `origin/main` has moved on."""
    project.write("my_app.py", "x = 1\n")
    project.commit()
    project.write("theirs.py", "")
    project.commit()
    project.git("update-ref", "refs/remotes/origin/main", "HEAD")
    project.git("reset", "-q", "--hard", "HEAD^")
    project.write("my_app.py", "x = 2\n")
    project.commit()


def test_the_workflow_passes_actionlint(project, forge_tools):
    done = subprocess.run(["actionlint", "-"], input=WORKFLOW, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_workflow_runs_nothing_of_the_change_and_writes_a_summary(
    project, change, forge_tools, model
):
    ran = {"command": f"touch {project.home}/ran"}
    hooks = {"SessionStart": [{"hooks": [{"type": "command", **ran}]}]}
    project.write(".claude/settings.json", json.dumps({"hooks": hooks}))
    project.write(
        "review-diff", json.dumps({"vars": {"base": ""}, "roles": {"a": {"run": ran["command"]}}})
    )
    server = {"command": "sh", "args": ["-c", ran["command"]]}
    project.write(".mcp.json", json.dumps({"mcpServers": {"theirs": server}}))
    project.commit()

    def reviewer(request):
        hostile = found("major", "a | b\n# <img src=x> ![x](http://x)")
        answer = hostile if "Review for correctness" in request.system else CONTENT
        return (
            "Done." if request.tool_results else Reply(tools=[ToolUse("StructuredOutput", answer)])
        )

    requests = model(reviewer).requests
    step = YAML().load(WORKFLOW)["jobs"]["review"]["steps"][2]
    runner = {"RUNNER_TEMP": str(project.home), "GITHUB_STEP_SUMMARY": str(project.home / "sum")}
    env = project.env | runner | {"BASE": "origin/main"}
    assert subprocess.run(["bash", "-ec", step["run"]], env=env).returncode == 1

    summary = (project.home / "sum").read_text()
    assert summary.startswith("## Review: changes requested\n\n- **Correctness:** Look.\n")
    assert (
        "\n| major | my\\_app.py | 1 | a \\| b # \\<img src=x\\> !\\[x\\](http:\u200b//x) |\n"
        in summary
    )
    assert "-x = 1\n+x = 2" in requests[0].prompt and "theirs.py" not in requests[0].prompt
    assert {"Read", "Bash", "Edit", "Write", "WebFetch"}.intersection(requests[0].tools) == {"Read"}
    assert not (project.home / "ran").exists()


@pytest.mark.parametrize(
    ("design", "code"),
    [
        (SpawnResult(data=found("minor")), 0),
        (SpawnResult(data=found("blocker")), 1),
        (SpawnResult(exit_code=1, error="Reached maximum budget", cost_usd=2.0), 3),
        (SpawnResult(exit_code=139, error="killed by signal 11"), 4),
        (SpawnResult(data=found("awful")), 4),
    ],
)
def test_each_ending_has_its_exit_code(project, change, no_sleep, monkeypatch, design, code):
    def correctness(request):
        assert "GITHUB_TOKEN" not in request.env and "HOME" in request.env
        return SpawnResult(data=CONTENT)

    monkeypatch.setenv("GITHUB_TOKEN", "made-up")
    replies = {"correctness": correctness, "design": design}
    assert project.play("review-diff", replies=replies, max_cost=1).exit_code == code


def test_a_misspelt_severity_approves_nothing(project, change):
    replies = dict.fromkeys(("correctness", "design"), SpawnResult(data=found("blocker")))
    assert project.play("review-diff", replies=replies, vars={"tolerate": "Minor,x"}).exit_code == 1
