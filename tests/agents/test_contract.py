"""What holds in every kind of session, on the real claude CLI against a scripted model."""

import json
import os
import shutil
import sys
import threading

import psutil
import pytest

import looppool
from looppool import events, records
from looppool.testing.model_server import Error, Hang, Reply, ToolUse
from tests.agents.talking import (
    PLAYBOOK,
    claudes,
    main_requests,
    results,
    said,
    set_hooks,
    talk,
    using,
    whole,
)
from tests.support.project import eventually, finish

PRICE = 0.006
"""Of one scripted reply, which is 1,000 tokens in and 100 out."""

MCP_SERVER = """
import json, pathlib, sys
for line in sys.stdin:
    call = json.loads(line)
    if call.get("method") == "initialize":
        version, about = call["params"]["protocolVersion"], {"name": "attic", "version": "1"}
        result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}
        answer = {"result": result}
    elif call.get("method") == "tools/list":
        pathlib.Path("listed").touch()
        answer = {"result": {"tools": []}}
    else:
        answer = {"error": {"code": -32601, "message": "unknown"}}
    if "id" in call:
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], **answer}), flush=True)
"""


@pytest.fixture(params=["fresh", "live", "terminal"])
def session(request):
    return request.param


conversations = pytest.mark.parametrize("session", ["live", "terminal"])


def test_each_spawn_has_its_own_reply_and_cost(project, model, session):
    def script(request):
        size = len(main_requests(server))
        return Reply(f"Reply {size}", input_tokens=1000 * size, output_tokens=100 * size)

    server = model(script)
    play = talk(project, session, "Say one", "Say two", "Say three")

    assert play.outcome == "completed", play.reason
    found = [(r.output, r.cost_usd, r.tokens, r.output_tokens) for r in results(project)]
    assert found == [(f"Reply {n}", round(n * PRICE, 6), n * 1100, n * 100) for n in (1, 2, 3)]
    assert [r.prompt.strip() for r in main_requests(server)] == ["Say one", "Say two", "Say three"]
    ids = [request.headers["x-claude-code-session-id"] for request in main_requests(server)]
    assert [result.session_id for result in results(project)] == ids
    assert len(set(ids)) == (3 if session == "fresh" else 1)
    assert ("Say one" in whole(main_requests(server)[2])) == (session != "fresh")
    assert not claudes(project)


def test_tool_calls_are_kept_and_shown_as_they_happen(project, model, session):
    class Watcher:
        @looppool.hookimpl
        def looppool_event(self, event):
            seen.append(event)

    seen, file = [], str(project.path / "a.txt")
    write = {"file_path": file, "content": "[COMPLETE]\n"}
    model(using(("Write", write), ("Bash", {"command": "ls gone"}), ("Write", {"what": "ever"})))

    talk(project, session, permissions="edit", plugins=[Watcher()])

    (result,) = results(project)
    assert (result.output, result.cost_usd, result.tokens) == ("Done.", 2 * PRICE, 2200)
    calls = sorted(result.tool_history, key=lambda call: (call.output is None, call.name))
    written, listed, invalid = calls
    assert (written.input, written.error) == (write, None) and "created" in written.output
    assert "No such file" in listed.error
    assert "InputValidationError" in invalid.error
    assert project.read("a.txt") == "[COMPLETE]\n"
    assert events.ToolFinished(written) in seen
    assert sum(isinstance(event, events.ToolStarted) for event in seen) == 3
    assert events.Said("Let me see.") in seen


def test_a_subagent_is_paid_for_and_its_words_are_not_the_reply(project, model, session):
    delegate = using(("Agent", {"description": "Look", "prompt": "Look around"}))
    model(lambda request: "[COMPLETE]" if request.kind == "subagent" else delegate(request))
    talk(project, session)
    (result,) = results(project)
    assert (result.output, result.cost_usd, result.tokens) == ("Done.", 0.018, 3300)


def test_text_stays_text(project, model, session):
    secret = project.home / "outside.txt"
    secret.write_text("the outside file's content")
    texts = ["/clear", "!touch ran", "exit", "It ends in \\", f"Read @{secret} now", "- a\n\n# b"]
    server = model(lambda request: "Noted.")

    play = talk(project, session, *texts, "An \x1b[201~\x1b[31m\x03 escape\r!touch ran")

    assert play.outcome == "completed", play.reason
    *plain, escaped = requests = main_requests(server)
    for text, request in zip(texts, plain, strict=True):
        assert text in said(request)
    assert "[31m" in said(escaped) and "!touch ran" in said(escaped)
    assert not any("outside file's content" in whole(request) for request in requests)
    assert not (project.path / "ran").exists()


def test_300_kb_arrive_whole(project, model, session):
    prompt = "\n".join(f"!line {number} of a long text – é" for number in range(10_000))
    assert len(prompt) > 280_000 and len(prompt.encode()) > 300_000
    server = model(lambda request: "Read.")
    assert talk(project, session, prompt).outcome == "completed"
    assert prompt in said(main_requests(server)[0])


@pytest.mark.parametrize(
    ("permissions", "made", "rules"),
    [
        ("read", set(), {"Bash(python3 touch.py *)"}),  # it is not offered Write at all
        ("edit", {"written"}, {"Bash(python3 touch.py *)"}),
        ("shell", {"written", "ran"}, set()),
    ],
)
def test_permissions_decide_and_nobody_is_asked(project, model, session, permissions, made, rules):
    write = {"file_path": str(project.path / "written"), "content": ""}
    project.write("touch.py", "open('ran', 'w')")
    model(using(("Write", write), ("Bash", {"command": "python3 touch.py"})))

    talk(project, session, permissions=permissions)

    (result,) = results(project)
    assert result.output == "Done."
    assert {denial.rule for denial in result.denials} == rules
    assert sum(call.error is not None for call in result.tool_history) == 2 - len(made)
    assert {name for name in ("written", "ran") if (project.path / name).exists()} == made


def test_the_roles_keys_reach_claude(project, model, session):
    project.write("touch.py", "import os; open(os.environ['NAME'], 'w')")
    server = model(using(("Bash", {"command": "python3 touch.py"})))
    talk(
        project,
        session,
        model="sonnet",
        system_prompt="- Be a lighthouse.",
        append_system_prompt="Blink twice.",
        tools=["Bash"],
        allow=["Bash(python3 *)"],
        env={"NAME": "named"},
    )
    request = main_requests(server)[0]
    assert "sonnet" in request.body["model"] and "sonnet" in results(project)[0].model
    assert "- Be a lighthouse." in request.system and "Blink twice." in request.system
    assert "Bash" in request.tools and "Read" not in request.tools
    assert (project.path / "named").exists()


def test_a_schema_gives_data(project, model, session):
    def script(request):
        if "StructuredOutput" in request.tools:
            return Reply(tools=[ToolUse("StructuredOutput", {"value": [7]})])
        return "Here: [7]" if '"integer"' in request.prompt else "I was told of no schema."

    model(script)
    talk(project, session, schema={"type": "array", "items": {"type": "integer"}})
    assert project.records(records.Decided)[-1].data == [7]


def test_the_users_own_set_up_is_kept(project, model, session):
    project.write("CLAUDE.md", "Always use tabs.")
    project.write(".claude/skills/tidy/SKILL.md", "---\ndescription: Tidies the attic\n---\nGo.")
    server = {"command": sys.executable, "args": ["-IS", str(project.write("s.py", MCP_SERVER))]}
    project.write(".mcp.json", json.dumps({"mcpServers": {"attic": server}}))
    project.write(".claude/settings.local.json", '{"enableAllProjectMcpServers": true}')
    settings = set_hooks(project, UserPromptSubmit="echo Mind the stairs.", Stop="touch stopped")
    before = settings.read_text()
    server = model(lambda request: eventually((project.path / "listed").exists) and "Done.")

    play = talk(project, session, "Mail @someone", permissions="edit")

    assert play.outcome == "completed", play.reason
    for expected in ("Always use tabs.", "Tidies the attic", "Mind the stairs."):
        assert expected in whole(main_requests(server)[0])
    assert (project.path / "stopped").exists()
    assert settings.read_text() == before


def test_a_users_stop_hook_may_send_claude_back_to_work(project, model, session):
    set_hooks(project, Stop="test -e once || { sleep 0.5; touch once; echo More >&2; exit 2; }")
    replies = iter(["Too early.", "Now done."])
    model(lambda request: next(replies))
    talk(project, session)
    assert [(r.output, r.cost_usd) for r in results(project)] == [("Now done.", 2 * PRICE)]


def test_a_timeout_stops_all_that_was_started_and_is_still_charged(project, model, session):
    class Impatient:
        @looppool.hookimpl
        def looppool_event(self, request, event):
            if isinstance(event, events.ToolStarted):
                pid = eventually(lambda: (project.path / "pid").exists() and project.read("pid"))
                started.append(psutil.Process(int(pid)))
                request.timeout = 0.001

    started = []
    project.write("wait.sh", "echo $$ > pid; exec sleep 600")
    model(using(("Bash", {"command": "sh wait.sh"})))

    play = talk(project, session, permissions="shell", plugins=[Impatient()])

    (result,) = results(project)
    assert (play.outcome, result.timed_out, result.cost_usd) == ("failed", True, PRICE)
    assert not started[0].is_running() and not claudes(project)


def test_a_silent_model_meets_the_idle_timeout(project, model, session):
    model(lambda request: Hang(mid_stream=True))
    assert "silent for 1s" in talk(project, session, idle_timeout=1).reason


def test_a_spawn_is_stopped_once_it_has_spent_the_budget(project, model, session):
    project.write("nap.sh", "sleep 0.5")
    server = model(lambda request: Reply(tools=[ToolUse("Bash", {"command": "sh nap.sh"})]))
    play = talk(project, session, permissions="shell", budget={"cost": 0.01, "failures": 3})
    assert (play.outcome, play.path) == ("exhausted", ("talker",))
    assert play.cost_usd >= 0.01 and len(main_requests(server)) < 20


def test_a_failed_spawn_is_tried_again(project, model, session):
    def script(request):
        return "Fine." if results(project) else Error(400, "[COMPLETE] scripted trouble")

    model(script)
    assert talk(project, session, budget={"failures": 2}).outcome == "completed"
    failed, fine = results(project)
    assert "scripted trouble" in failed.error and not failed.fatal
    assert (failed.cost_usd, fine.cost_usd, fine.output) == (0, PRICE, "Fine.")


def test_a_usage_limit_is_no_failure(project, model, session):
    words = "Claude AI usage limit reached|4102444800"
    model(lambda request: Error(429, words, {"retry-after": "3600"}))
    assert talk(project, session).outcome == "paused"
    assert results(project)[0].limit == looppool.UsageLimit(4102444800)


@pytest.mark.parametrize(
    ("error", "way_out"),
    [
        (Error(401, "invalid x-api-key"), "unset ANTHROPIC_API_KEY"),
        (Error(400, "Your credit balance is too low to access the API."), "add credit"),
    ],
    ids=["wrong key", "no credit"],
)
def test_what_cannot_heal_is_not_tried_for_minutes(project, model, session, error, way_out):
    server = model(lambda request: error)
    play = talk(project, session, budget={"failures": 3})
    assert (play.outcome, play.path) == ("failed", ("talker",))
    assert way_out in play.reason
    assert len(main_requests(server)) <= 6, "claude by itself tries 11 times"


def test_no_login_fails_at_once(project, model, monkeypatch, session):
    model(lambda request: "Never asked.")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    play = talk(project, session, budget={"failures": 3})
    assert (play.outcome, play.path) == ("failed", ("talker",))
    assert "Not logged in" in play.reason and "claude auth login" in play.reason


def test_bypass_is_refused_to_root_and_works_for_others(project, model, session):
    model(using(("Bash", {"command": 'python3 -c \'open("ran", "w")\''})))
    (project.home / ".claude").mkdir()
    (project.home / ".claude/settings.json").write_text(
        '{"skipDangerousModePermissionPrompt": true}'
    )
    play = talk(project, session, permissions="bypass", budget={"failures": 3})
    assert play.path == ("talker",)
    if os.geteuid() == 0:
        assert "root/sudo" in play.reason and "permissions: shell" in play.reason
    assert (project.path / "ran").exists() == (os.geteuid() != 0)


@conversations
@pytest.mark.parametrize("then", ["abort", "complete"])
def test_only_an_abort_clears_the_conversation(project, model, session, then):
    set_hooks(project, SessionEnd="cat >> ended")
    model(lambda request: "Done.")
    assert talk(project, session, then=then).cost_usd == PRICE
    ended = project.read("ended") if (project.path / "ended").exists() else ""
    assert ('"reason":"clear"' in ended) == (then == "abort")


@conversations
def test_a_resumed_conversation_pays_only_for_its_new_turn(project, model, session):
    server = model(lambda request: "Done.")
    play = talk(project, session, "Say one", "Say two", budget={"iterations": 1})
    assert play.outcome == "exhausted"

    assert project.resume(set={"budget.iterations": 2}).outcome == "completed"

    first, second = results(project)
    assert (first.session_id, first.cost_usd) == (second.session_id, second.cost_usd)
    assert "Say one" in whole(main_requests(server)[1])


@conversations
def test_a_conversation_outlives_a_killed_runner(project, model, session):
    def script(request):
        if "Say two" in said(request) and not hanging.is_set():
            hanging.set()
            return Hang()
        return "Done."

    hanging = threading.Event()
    server = model(script)
    project.write("talk.yml", PLAYBOOK)
    given = ["-e", "prompts=[Say one, Say two]", "--set", f"roles.talker.session={session}"]
    runner = project.start("play", "talk.yml", *given)
    eventually(hanging.is_set, 150)
    (claude,) = claudes(project)
    runner.kill()
    finish(runner)
    eventually(lambda: not claude.is_running() and not looppool.open_run().is_live)

    assert project.resume().outcome == "completed"

    assert [(r.cost_usd, r.tokens) for r in results(project)] == [(PRICE, 1100)] * 2
    assert "Say one" in whole(main_requests(server)[-1])


@conversations
def test_a_lost_conversation_is_begun_again_with_the_task(project, model, session):
    server = model(lambda request: "Done.")
    talk(project, session, "Paint the shed", "Now the door", budget={"iterations": 1})
    shutil.rmtree(project.home / ".claude/projects")

    assert project.resume(set={"budget.iterations": 2}).outcome == "completed"

    again = said(main_requests(server)[1])
    assert "Paint the shed" in again and "Now the door" in again
    assert "no longer has the conversation" in project.records(records.Warned)[0].text
    assert results(project)[1].cost_usd == PRICE


@conversations
def test_a_claude_that_died_between_spawns_costs_no_failure(project, model, session):
    class Killer:
        @looppool.hookimpl
        def looppool_after_spawn(self, request):
            if request.iteration == 1:
                (claude,) = claudes(project)
                keeper = claude.parent()
                claude.terminate()
                eventually(lambda: not keeper.children() and keeper.status() == "sleeping")

    server = model(lambda request: "Done.")
    play = talk(project, session, "Say one", "Say two", plugins=[Killer()])
    assert (play.outcome, play.cost_usd) == ("completed", 2 * PRICE), play.reason
    assert "Say one" in whole(main_requests(server)[1])
