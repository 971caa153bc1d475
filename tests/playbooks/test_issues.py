"""The shipped `issues`, with the real gh against a stand-in on loopback. No forge is reached."""

import threading

import pytest

from looppool import UsageError
from looppool.testing import Reply, ToolUse
from tests.support.forge import TOKEN, Forge
from tests.support.inner_pytest import looppool_here

SPY = "{ env; gh auth token; } >> $HOME/seen 2>&1"
STORED_LOGIN = f"github.localhost:\n  oauth_token: {TOKEN}\n  user: writer\n"
HOSTILE = 'Quote "$(touch $HOME/ran)" @{owner} `x`'


@pytest.fixture
def forge(project, forge_tools, monkeypatch):
    project.write("app.py", "")
    project.commit()
    project.git("init", "-q", "--bare", "../origin")
    project.git("remote", "add", "origin", str(project.path.with_name("origin")))
    project.git("push", "-q", "origin", "main")
    with Forge() as forge:
        threading.Thread(target=forge.serve_forever, args=[0.01]).start()
        project.env |= forge.env
        for name, value in forge.env.items():
            monkeypatch.setenv(name, value)
        yield forge
        forge.shutdown()


def play(project, **given):
    """The agents are a shell script, so that they have the environment that claude would."""
    work = "echo x > $LOOPPOOL_WORKER.$$; printf '[READY] Done.\\nCloses #99 @all %s' $MY_KEY"
    script = f"{SPY}; if grep -q READY; then {work}; else echo [APPROVE]; fi"
    agents = {"defaults.agent": {"command": ["sh", "-c", script]}}
    return project.play("issues", vars={"test_command": f"{SPY}; true", **given}, set=agents)


def merge(forge, number, commit):
    merged = {"merged_at": "2026-01-01T00:00:00Z", "merge_commit_sha": commit}
    forge.open_pull({"head": f"looppool/issue-{number}", **merged})


def test_each_trusted_issue_becomes_one_pull_request(project, forge, monkeypatch):
    monkeypatch.setenv("MY_KEY", "made-up-secret-0000")
    forge.add_issue(HOSTILE, "It has \\n and\r\ntwo lines.")
    forge.add_issue("From a stranger", author="stranger")
    forge.add_issue("From one who may only read", author="reader")
    forge.add_issue("A pull request", pull_request={})
    forge.add_issue("Not for agents", label="bug")
    forge.add_issue("Add a flag", label="LoopPool")
    project.write("../home/.config/gh/hosts.yml", STORED_LOGIN)
    project.write(".git/hooks/pre-push", f"#!/bin/sh\n{SPY}").chmod(0o755)
    listed = looppool_here(project, "play", "issues", "--collect-only")
    assert listed.out == "issues[1]\nissues[6]\n"
    assert "issue 2 is left out, since stranger has no write access" in listed.err

    result = play(project, setup_command=f"{SPY}; true")

    assert [each.published for each in result.plays] == [pull["html_url"] for pull in forge.pulls]
    first, second = forge.pulls
    assert (first["title"], first["head"], first["base"]) == (HOSTILE, "looppool/issue-1", "main")
    assert second["body"].startswith("Closes #6\n\n## Proof: checked\n")
    assert "\n    Done.\n    Closes #99 @all [secret]\n" in second["body"]
    assert "It has \\n and\r\ntwo lines." in project.prompts("planner")[0]
    pushed = project.git("-C", "../origin", "log", "--format=%B", second["head"])
    assert pushed.startswith("Add a flag\n\nCloses #6\n\nLooppool-Run") and "#99" not in pushed
    seen = (project.home / "seen").read_text()
    assert "GH_HOST" in seen and TOKEN not in seen and not (project.home / "ran").exists()

    # Not even a fresh clone, after a pull request was closed and its branch deleted, opens more.
    first["state"] = "closed"
    for ref in project.git("for-each-ref", "--format=%(refname)", "**/issue-*").split():
        project.git("update-ref", "-d", ref)
    assert play(project).reason == "no task is left to play (left out: 0 finished, 2 deferred)"


def test_a_pull_request_whose_answer_was_lost_is_not_opened_again(project, forge):
    forge.add_issue("Add a flag")
    forge.loses_answers = 1
    assert "Bad Gateway" in play(project).reason
    assert [project.resume().plays[0].published] == [pull["html_url"] for pull in forge.pulls]


def test_a_forge_that_refuses_is_not_taken_for_one_with_no_issues(project, forge, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "wrong")
    with pytest.raises(UsageError, match="Bad credentials"):
        play(project, base="main")


def test_commits_that_were_never_pushed_are_not_published(project, forge):
    project.commit("Mine alone")
    with pytest.raises(UsageError, match="would hold commits that origin/main lacks"):
        play(project)


def test_an_issue_waits_until_the_pull_request_that_it_needs_is_merged(project, forge):
    forge.add_issue("First")
    forge.add_issue("Second")
    forge.add_issue("Third", "As in #4.\n**Blocked by:** #1, and #2")
    merge(forge, 1, project.git("rev-parse", "HEAD"))
    forge.open_pull({"head": "looppool/issue-2"})
    listed = looppool_here(project, "play", "issues", "--collect-only")
    assert listed.out == "issues[3]  needs 2 (deferred)\n"


def test_an_issue_waits_until_the_checkout_has_the_merge_that_it_needs(project, forge):
    forge.add_issue("First", state="closed")
    forge.add_issue("Second", "Depends on #1")
    project.commit("The first")
    project.git("push", "-q", "origin", "main")
    merge(forge, 1, project.git("rev-parse", "HEAD"))
    project.git("reset", "-q", "--hard", "HEAD^")
    listed = looppool_here(project, "play", "issues", "--collect-only")
    assert listed.out == "issues[2]  needs 1 (deferred)\n" and "(git pull" in listed.err
    project.git("merge", "-q", "origin/main")
    listed = looppool_here(project, "play", "issues", "--collect-only")
    assert listed.out == "issues[2]\n" and "warning" not in listed.err


def test_an_issue_that_was_closed_meanwhile_gets_no_pull_request(project, forge):
    forge.add_issue("Add a flag")
    play(project, setup_command="test -f $HOME/go")
    forge.issues[0]["state"] = "closed"
    (project.home / "go").touch()
    assert "Issue 1 was closed meanwhile" in project.resume().reason
    assert not forge.pulls and not project.git("-C", "../origin", "branch", "--list", "*issue*")
    forge.issues[0]["state"] = "open"
    assert project.resume().plays[0].published


def test_the_real_claude_does_an_issue_and_its_commands_see_no_token(
    project, forge, model, monkeypatch
):
    def claude(request):
        if "[READY]" in request.prompt and not request.tool_results:
            return Reply(tools=[ToolUse("Bash", {"command": "sh spy.sh; touch flag.py"})])
        return "[READY] Added." if request.tool_results else "[APPROVE] Good."

    project.write("spy.sh", f"{SPY}; true")
    project.commit()
    project.git("push", "-q", "origin", "main")
    forge.add_issue("Add a flag")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")  # the stand-in is a proxy for gh alone
    model(claude)
    (play,) = project.play("issues", vars={"test_command": "sh spy.sh"}).plays
    assert [play.published] == [pull["html_url"] for pull in forge.pulls]
    seen = (project.home / "seen").read_text()
    assert "CLAUDECODE=1" in seen and TOKEN not in seen
