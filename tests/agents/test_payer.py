"""Who is said to pay, held against the login that the real claude then sends."""

import json
import os
from fnmatch import fnmatchcase

import pytest

from looppool import ClaudeAgent, LooppoolError
from looppool.testing import model_server
from tests.agents.talking import subscribe

KEY = {"ANTHROPIC_API_KEY": "made-up-key-of-the-project"}


@pytest.fixture
def logins(monkeypatch):
    """The credentials of each request, which the scripted model itself does not keep."""
    seen, answer = [], model_server._Handler._answer

    def note(handler, raw):
        seen.append(handler.headers["authorization"] or handler.headers["x-api-key"])
        answer(handler, raw)

    monkeypatch.setattr(model_server._Handler, "_answer", note)
    return seen


def reject_the_key(project):
    state = json.loads(project.read("../home/.claude.json"))
    answers = state["customApiKeyResponses"]
    answers["approved"], answers["rejected"] = [], answers["approved"]
    project.write("../home/.claude.json", json.dumps(state))


@pytest.mark.parametrize(
    ("role", "settings", "key"),
    [
        ({}, {}, "`unset ANTHROPIC_API_KEY`"),
        ({"session": "terminal"}, {}, None),
        ({"env": {"ANTHROPIC_API_KEY": None}}, {}, None),
        ({"env": {"ANTHROPIC_API_KEY": None}}, {"env": KEY}, ".claude/settings.json"),
        ({"env": {"ANTHROPIC_API_KEY": None}, "settings": "user"}, {"env": KEY}, None),
        ({"env": {"ANTHROPIC_API_KEY": ""}}, {"apiKeyHelper": "echo key"}, "apiKeyHelper"),
    ],
)
def test_the_header_names_whoever_is_billed(project, model, logins, role, settings, key):
    model(lambda request: "Done.")
    subscribe(project)
    reject_the_key(project)
    project.write(".claude/settings.json", json.dumps(settings))
    project.write("p.yml", json.dumps({"roles": {"a": {"prompt": "Go", **role}}}))

    said = project.cli("play", "p.yml").err

    assert {"sk-ant-oat01" in login for login in logins} == {key is None}
    assert f"paid by  {'an API key' if key else 'a Max subscription'}" in said
    warning = next((line for line in said.splitlines() if "overrides your Max" in line), None)
    assert key in warning if key else warning is None


def test_doctor_names_the_payer_and_warns_of_a_key_over_a_subscription(project, model):
    def paid_by():
        found = json.loads(project.cli("doctor", "--json").out)
        return next(
            (each["status"], each["text"]) for each in found if each["subject"] == "paid by"
        )

    model(lambda request: "Unwanted.")
    subscribe(project)
    status, text = paid_by()
    assert status == "warning" and "overrides your Max subscription" in text
    del project.env["ANTHROPIC_API_KEY"]
    assert paid_by() == ("ok", "a Max subscription")


@pytest.mark.parametrize(
    ("env", "state", "name"),
    [
        ({"CLAUDE_CODE_USE_BEDROCK": "1", **KEY}, {}, "a cloud provider (Amazon Bedrock)"),
        ({"CLAUDE_CODE_USE_VERTEX": "0", **KEY}, {}, "an API key (ANTHROPIC_API_KEY)"),
        (
            {"ANTHROPIC_BASE_URL": "https://me:pw@proxy/", **KEY},
            {},
            "an API key (ANTHROPIC_API_KEY, at proxy)",
        ),
        ({"CLAUDE_CODE_OAUTH_TOKEN": "made-up"}, {}, "a subscription"),
        ({}, {"oauthAccount": {"billingType": "stripe_subscription"}}, "a subscription"),
        ({}, {"primaryApiKey": "made-up"}, "an API key (claude's login to the Console)"),
        ({}, [], "unknown (no login of claude's was found)"),
    ],
)
def test_the_other_ways_to_pay(project, env, state, name):
    project.write("../home/.claude.json", json.dumps(state))
    payer = ClaudeAgent.payer({**os.environ, **env}, {}, project.path)
    assert (payer.name, payer.warning) == (name, "")


@pytest.mark.parametrize("value", ["yes", "true"])
def test_a_wrong_value_for_extra_usage_is_told_the_right_ones(project, value):
    project.write("p.yml", f"usage_limits: {{extra: {value}}}\nroles: {{a: {{prompt: Go}}}}")
    with pytest.raises(LooppoolError, match="choose from use, wait"):
        project.play("p.yml")


@pytest.mark.parametrize(
    ("provider", "login"),
    [
        ("BEDROCK", "AWS_PROFILE"),
        ("MANTLE", "AWS_PROFILE"),
        ("ANTHROPIC_AWS", "AWS_PROFILE"),
        ("ANTHROPIC_GOOGLE_CLOUD", "GOOGLE_APPLICATION_CREDENTIALS"),
    ],
)
def test_pass_env_leaves_claude_the_login_of_the_provider_that_pays(provider, login):
    def is_needed(env):
        return any(fnmatchcase(login, glob) for glob in ClaudeAgent.needed_variables(env))

    assert is_needed({f"CLAUDE_CODE_USE_{provider}": "1"}) and not is_needed({})
