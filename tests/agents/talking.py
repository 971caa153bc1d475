"""One role, given a list of prompts in turn, on the real claude."""

import json
import time

import psutil

from looppool import records
from looppool.testing.model_server import Reply, ToolUse

PLAYBOOK = """
vars: {prompts: [Say hello], then: complete}
roles:
  talker:
    prompt: "{{ prompts[iteration - 1] }}"
    next:
      - {when: iteration < prompts | length, to: talker}
      - {when: then == 'abort', to: abort}
      - complete
"""


def talk(project, session, *prompts, then="complete", budget=None, plugins=(), flags=None, **keys):
    """Returns the play's result. `keys` are the role's."""
    settings = {f"roles.talker.{key}": value for key, value in {"session": session, **keys}.items()}
    settings["budget"] = {"failures": 1, **(budget or {})}
    vars = {"prompts": list(prompts or ["Say hello"]), "then": then}
    run = project.play(PLAYBOOK, vars=vars, set=settings, plugins=plugins, flags=flags)
    return run.plays[0]


def results(project):
    return [record.result for record in project.records(records.SpawnFinished)]


def using(*calls):
    """A script that makes these (tool, input) calls at each prompt, and then says "Done."."""
    tools = [ToolUse(*call) for call in calls]
    return lambda request: "Done." if request.tool_results else Reply("Let me see.", tools)


def writing(path, content="Written."):
    return "Write", {"file_path": str(path), "content": content}


def main_requests(server):
    return [request for request in server.requests if request.kind == "main"]


def said(request):
    """The newest message, with whatever claude put around it."""
    return "\n".join(block.get("text", "") for block in request.last_user_blocks)


def whole(request):
    return json.dumps(request.body, ensure_ascii=False)


def set_hooks(project, **commands):
    hooks = {name: [{"hooks": [{"type": "command", "command": c}]}] for name, c in commands.items()}
    return project.write(".claude/settings.json", json.dumps({"hooks": hooks}))


def set_users_settings(project, settings):
    project.write("../home/.claude/settings.json", json.dumps(settings))


def subscribe(project, monkeypatch=None):
    """Log in to a made-up subscription. Given `monkeypatch`, also take the API key away."""
    login = {"accessToken": "sk-ant-oat01-made-up", "refreshToken": "sk-ant-ort01-made-up"}
    login |= {"expiresAt": 4102444800000, "scopes": ["user:inference", "user:profile"]}
    login = {"claudeAiOauth": login | {"subscriptionType": "max"}}
    project.write("../home/.claude/.credentials.json", json.dumps(login))
    if monkeypatch:
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        del project.env["ANTHROPIC_API_KEY"]


def used_up(seconds, *, extra=False):
    """The headers that tell a subscriber of a limit that resets in so many seconds."""
    facts = {"status": "rejected", "reset": int(time.time() + seconds)}
    facts |= {"representative-claim": "five_hour"}
    facts |= {"overage-status": "allowed", "overage-in-use": "true"} if extra else {}
    return {f"anthropic-ratelimit-unified-{name}": str(fact) for name, fact in facts.items()}


def claudes(project):
    """The claude processes that this test has started, and that still run."""
    found = []
    for process in psutil.Process().children(recursive=True):
        try:
            if "--permission-mode" in process.cmdline() and process.cwd() == str(project.path):
                found.append(process)
        except psutil.Error:
            continue
    return found
