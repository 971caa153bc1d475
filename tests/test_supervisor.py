"""`looppool.supervisor`, for programs that own their worker."""

import pytest

from looppool.supervisor import (
    ClaudeSupervisorConfig,
    ParsedResponse,
    SupervisorContext,
    build_supervisor_prompt,
    create_claude_supervisor,
    parse_response,
    spawn_supervisor,
)

CONTEXT = SupervisorContext("Add a flag", [], "a-session")


@pytest.mark.parametrize(
    ("output", "action", "content"),
    [
        (" [COMPLETE] All done\n", "complete", "All done"),
        ("[ABORT] Stuck", "abort", "Stuck"),
        ("[CONTINUE] Add a test", "continue", "Add a test"),
        ("[complete] done", "continue", "[complete] done"),
        ("Not yet.\n[COMPLETE]", "continue", "Not yet.\n[COMPLETE]"),
        ("", "continue", ""),
    ],
)
def test_parse_response(output, action, content):
    assert parse_response(output) == ParsedResponse(action, content, output)


def test_the_prompt_has_the_task_the_iteration_and_the_last_ten_calls_cut_short():
    calls = [{"name": f"Tool{n:02}", "input": {"n": n}, "output": "x" * 9000} for n in range(12)]
    calls[-1] = {"name": "Bash", "input": {"command": "make"}, "error": "No rule"}
    prompt = build_supervisor_prompt(SupervisorContext("Add {{ x }}", calls, "s"), 3, 7)
    assert all(text in prompt for text in ("Add {{ x }}", "Iteration 3/7", "Tool02", "No rule"))
    assert "Tool01" not in prompt and len(prompt) < 9000


def test_a_spawn_is_a_claude_with_no_tools_and_leaves_nothing_behind(project, model):
    server = model(lambda request: "[COMPLETE] Seen")
    result = spawn_supervisor("-v {{ x }}")
    assert (result.output, result.exit_code, result.error) == ("[COMPLETE] Seen", 0, None)
    assert [(request.prompt, request.tools) for request in server.requests] == [("-v {{ x }}", [])]
    assert not list(project.path.iterdir())


def test_a_missing_claude_is_exit_code_minus_one(project):
    result = spawn_supervisor("Well?")
    assert result.exit_code == -1 and "LOOPPOOL_CLAUDE" in result.error


def test_a_timeout_is_exit_code_minus_one(standin):
    standin.script({"hang": True})
    result = spawn_supervisor("Well?", timeout=0.3)
    assert result.exit_code == -1 and "timed out" in result.error


def decisions(count, **config):
    supervise = create_claude_supervisor(ClaudeSupervisorConfig(**config))
    return [supervise(CONTEXT) for _ in range(count)]


def test_each_marker_gives_its_decision(standin):
    standin.script("[CONTINUE] Test it", "Just do it", "[ABORT] Stuck", "[COMPLETE] Done")
    assert [(d.action, d.command) for d in decisions(4)] == [
        ("inject", "Test it"),
        ("inject", "Just do it"),
        ("abort", "/clear"),
        ("stop", None),
    ]
    assert "Iteration 4/50" in standin.prompts[-1]


def test_the_budget_aborts_without_a_spawn(standin):
    standin.script("[CONTINUE] More")
    last = decisions(3, max_iterations=2)[-1]
    assert (last.action, last.command, len(standin.prompts)) == ("abort", "/clear", 2)


def test_the_third_failure_in_a_row_aborts(standin):
    standin.script(*[{"fail": "Down"}] * 2, "[CONTINUE] More", {"fail": "Down"})
    actions = [decision.action for decision in decisions(6)]
    assert actions == ["continue", "continue", "inject", "continue", "continue", "abort"]
