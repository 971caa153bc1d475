"""The other shipped playbooks, on the real claude CLI against a scripted model."""

import json
import sys
from pathlib import Path

import pytest

from looppool import records
from looppool.testing import Reply, ToolUse

READING_TOOLS = {"Read", "Grep", "Glob", "Bash"}
MCP_SERVER = """
import json, sys
about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "attic", "version": "1"}}
tools = {"tools": [{"name": "rummage", "inputSchema": {"type": "object"}}]}
for call in map(json.loads, sys.stdin):
    version = {"protocolVersion": call.get("params", {}).get("protocolVersion")}
    result = {"initialize": about | version, "tools/list": tools}.get(call.get("method"))
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
    if "id" in call:
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], **answer}), flush=True)
"""


def scripted(**turns):
    """For each word that tells a role's prompt, its turns: (shell command, final answer).

    An answer that is a mapping is given as structured output.
    """
    left = {word: list(script) for word, script in turns.items()}
    current = {}

    def model(request):
        session = request.headers["x-claude-code-session-id"]
        if not request.tool_results:
            told = request.prompt + request.system
            command, current[session] = next(s for w, s in left.items() if w in told).pop(0)
            if command:
                return Reply(tools=[ToolUse("Bash", {"command": command})])
        answer = current.pop(session, "")
        is_data = isinstance(answer, dict)
        return Reply(tools=[ToolUse("StructuredOutput", answer)]) if is_data else answer

    return model


def add_skill_and_mcp_server(project):
    project.write(".claude/skills/tidy/SKILL.md", "---\ndescription: Tidies the attic\n---\nGo.")
    server = {"command": sys.executable, "args": ["-IS", "-c", MCP_SERVER]}
    project.write(".mcp.json", json.dumps({"mcpServers": {"attic": server}}))
    project.write(".claude/settings.local.json", '{"enableAllProjectMcpServers": true}')


def tools_of(server, word):
    """All the tools that were offered beside a prompt with that word."""
    names = {name for made in server.requests if word in made.prompt for name in made.tools}
    return names - {"DeferredToolPlaceholder"}


def task(name, role, state, log=""):
    text = f"---\\nrole: {role}\\nstate: {state}\\n---\\n# {name}\\n{log}"
    return f"printf -- '{text}' > tasks/{name}.md"


def test_kanban_goes_through_an_escalation(project, model):
    def upcoming(*names):
        tasks = [f"tasks/{name}.md" for name in names]
        return {"kanban_file": "kanbans/1.md", "tasks": tasks, "next_task": next(iter(tasks), None)}

    stuck = "### ESCALATION\\nWhich name?\\n"
    plan = "mkdir kanbans tasks; echo tasks/1-flag.md > kanbans/1.md; "
    escalate = "echo tasks/2-escalation.md >> kanbans/1.md; "
    turns = {
        "You are the manager": [
            (plan + task("1-flag", "implementor", "todo"), upcoming("1-flag")),
            (escalate + task("2-escalation", "architect", "todo"), upcoming("2-escalation")),
            (task("1-flag", "implementor", "todo", stuck), upcoming("1-flag")),
            (None, upcoming()),
            (None, upcoming("1-flag")),
            (None, upcoming()),
        ],
        "You are the implementor": [
            (task("1-flag", "implementor", "escalated", stuck), "Stuck."),
            ("echo FLAG > app.py; " + task("1-flag", "implementor", "review", stuck), "Added."),
        ],
        "You are the architect": [(task("2-escalation", "architect", "done", "FLAG"), "Decided.")],
        "You are the reviewer": [(task("1-flag", "implementor", "done", stuck), "Good.")],
    }
    server = model(scripted(**turns))
    add_skill_and_mcp_server(project)

    result = project.play("kanban", "Add a flag")

    assert (result.outcome, result.reason) == (
        "completed",
        "Project complete. Kanban: kanbans/1.md\nClosed with no review: tasks/2-escalation.md",
    )
    workers = [role for role in result.plays[0].path if role != "manager"]
    assert workers == ["implementor", "architect", "implementor", "reviewer"]
    assert "tasks/1-flag.md (review)" in project.prompts("manager")[4]
    assert project.records(records.SpawnStarted)[1].todos == ("tasks/1-flag.md",)
    assert project.read("app.py") == "FLAG\n"
    writing = READING_TOOLS | {"Edit", "Write"}
    assert tools_of(server, "You are the manager") == writing | {"StructuredOutput"}
    assert tools_of(server, "You are the architect") == writing
    assert tools_of(server, "You are the reviewer") == writing
    assert tools_of(server, "You are the implementor") > {"Edit", "Skill"}


def test_fix_tests_undoes_a_silenced_test_and_lets_the_fixer_run_the_suite(
    project, model, monkeypatch
):
    project.write("app.py", "ANSWER = 41\n")
    project.write("test_app.py", "import app\ndef test_answer(): assert app.ANSWER == 42\n")
    project.commit()
    turns = [
        ("echo 'def test_answer(): pass' > test_app.py", "[FIXED]"),
        ("echo 'ANSWER = 40 + 2' > app.py; pytest -q", "[FIXED]"),
    ]
    server = model(scripted(fails=turns))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    result = project.play("fix-tests")

    assert (result.outcome, result.plays[0].path) == (
        "completed",
        ("tests", *["fixer"] * 2, "tests"),
    )
    assert "assert 41 == 42" in server.requests[0].prompt
    assert "1 passed" in str(server.requests[-1].tool_results)
    assert project.git("diff", "--name-only") == "app.py"


def test_loop_goes_on_until_the_check_agrees(project, model):
    server = model(scripted(turn=[(None, "[COMPLETE] Surely"), ("touch a", "[COMPLETE] Made")]))
    result = project.play("loop", "Make a", vars={"check_command": "ls a"})
    assert (result.reason, result.plays[0].path) == ("Made", ("worker", "check") * 2)
    assert len({r.headers["x-claude-code-session-id"] for r in server.requests}) == 2


@pytest.mark.parametrize("has_managed_servers", [False, True])
def test_review_needs_both_reviewers(project, model, monkeypatch, has_managed_servers):
    if has_managed_servers:  # claude would refuse the flag, so the servers' tools are denied
        monkeypatch.setattr("looppool.agents.claude.settings._MANAGED_MCP_FILES", [project.path])
    turns = {
        "Plan this change": [(None, "Make a.")],
        "Review for correctness": [(None, "[APPROVE] Right.")] * 2,
        "Review for design": [(None, "[REVISE] Add b."), (None, "[APPROVE] Plain.")],
        "[READY]": [("touch a", "[READY]"), ("touch b", "[READY]")],
    }
    server = model(scripted(**turns))
    add_skill_and_mcp_server(project)
    result = project.play("review", "Make files", vars={"test_command": "ls a"})
    assert (result.outcome, result.reason) == ("completed", "Right.\n\nPlain.")
    assert (project.path / "b").exists()
    assert tools_of(server, "Plan this") == tools_of(server, "Review the change") == READING_TOOLS
    assert tools_of(server, "[READY]") > {"Edit", "Skill"}
    for own in ("Tidies the attic", "mcp__attic__rummage"):
        offered = {request.prompt[:10] for request in server.requests if own in str(request.body)}
        assert offered and not offered & {"Plan this ", "Review the"}


def test_migrate_merges_what_claude_did_in_each_worktree(project, model):
    for name in "ab":
        project.write(f"{name}.js", "var x")
    project.commit()
    model(scripted(**{f"to {n}.js": [(f"echo const x > {n}.js", "[READY]")] for n in "ab"}))
    given = {"files": "*.js", "check_command": 'grep const "$FILE"'}
    assert project.play("migrate", "Use const", vars=given, workers=2).outcome == "completed"
    assert project.read("a.js") == project.read("b.js") == "const x\n"


def test_backlog_merges_a_ticket_that_both_reviewers_approve(project, model):
    project.write("tickets/1.md", "Make a")
    project.commit()
    turns = {
        "Plan this change": [(None, "Touch it.")],
        "Review for correctness": [(None, "[APPROVE] Right.")],
        "Review for design": [(None, "[APPROVE] Plain.")],
        "[READY]": [("touch a", "[READY]")],
    }
    server = model(scripted(**turns))
    (play,) = project.play("backlog", vars={"test_command": "ls a"}).plays
    assert (play.outcome, play.merged) == ("completed", True)
    assert "Make a" in server.requests[0].prompt and (project.path / "a").exists()


def test_migrate_hands_a_conflict_to_its_agent_which_resolves_it_by_editing(project, model):
    project.write("a.js", "var x\n")
    project.commit()

    def migrator(request):
        is_told = bool(project.records(records.HandedBack))
        if not (is_told or request.tool_results):
            project.write("a.js", "var y\n")
            project.commit("Rename x")
        file = f"{project.records(records.Branched)[-1].folder}/a.js"
        if not request.tool_results:
            return Reply(tools=[ToolUse("Read", {"file_path": file})])
        if (text := "const y\n" if is_told else "const x\n") != Path(file).read_text():
            return Reply(tools=[ToolUse("Write", {"file_path": file, "content": text})])
        return "[READY] Resolved." if is_told else "[READY] It is a constant now."

    server = model(migrator)
    given = {"files": "*.js", "check_command": 'grep const "$FILE"'}
    (play,) = project.play("migrate", "Use const", vars=given).plays
    assert play.path == ("migrator", "check") * 2 and project.read("a.js") == "const y\n"
    assert project.git("log", "--format=%s").split("\n") == ["Use const (a.js)", "Rename x", "Work"]
    assert project.git("log", "-1", "--format=%b").startswith("It is a constant now.")
    assert any("conflict with main in a.js" in request.prompt for request in server.requests)
