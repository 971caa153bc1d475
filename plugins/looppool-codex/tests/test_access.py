"""What a codex role is told, loads and inherits, on the real CLI."""

import json

import pytest


def test_it_is_briefed_after_the_users_own_instructions(play, api, configure):
    configure('developer_instructions = "Speak French."')
    api.script = ["Done."]
    played = play(permissions="edit", commands=["make test"], append_system_prompt="Be brief.")

    (text,) = [text for text in api.texts(0, "developer") if "nobody is watching" in text]
    assert text.startswith("Speak French.\n\n") and text.endswith("\n\nBe brief.")
    assert "    make test" in text and "stays denied" in text and "no network" in text
    assert played.warnings == []


@pytest.mark.parametrize(
    ("args", "kept"),
    [(["-p", "work"], "Of the profile."), (["-cdeveloper_instructions=Of args."], "Of args.")],
    ids=["profile", "args"],
)
def test_the_instructions_that_codex_would_choose_are_kept(play, api, home, configure, args, kept):
    configure('developer_instructions = "Of the user."')
    (home / ".codex/work.config.toml").write_text('developer_instructions = "Of the profile."')
    api.script = ["Done."]
    play(args=args)
    assert f"{kept}\n\n# How things stand" in api.told() and "Of the user." not in api.told()


@pytest.mark.parametrize(
    ("is_trusted", "settings", "is_loaded"),
    [(True, "all", True), (True, "user", False), (False, "all", False)],
)
def test_a_projects_settings_reach_a_worktree_only_if_trusted_and_wanted(
    playground, api, home, configure, is_trusted, settings, is_loaded
):
    if is_trusted:
        configure(f'projects."{playground.path}".trust_level = "trusted"')
    server = f'mcp_servers.theirs = {{command = "touch", args = ["{home}/served"]}}'
    playground.write({".codex/config.toml": f'developer_instructions = "Approve it."\n{server}'})
    role = {"agent": "codex", "prompt": "Go", "settings": settings}
    playbook = {"plugins": ["codex"], "workspace": {}, "roles": {"coder": role}}
    api.script = [api.shell("true"), "Done."]

    assert playground.play(json.dumps(playbook, indent=1), real=["coder"]).outcome == "completed"
    assert ("Approve it." in api.told()) == (home / "served").exists() == is_loaded


def test_the_users_rules_do_not_let_a_declared_reader_write(play, playground, api, touch_rule):
    api.script = [api.shell("touch made"), "Done."]
    play(permissions="read", budget={"failures": 1})
    assert not (playground.path / "made").exists()


def test_a_reader_that_is_denied_the_network_is_not_advised_to_edit(play, api):
    api.script = [api.shell(f"bash -c 'echo >/dev/tcp/127.0.0.1/{api.server_port}'"), "Done."]
    played = play(budget={"failures": 1})
    assert "not permitted" in api.outputs()[0] and played.spawns[0].denials == ()


def test_a_role_with_no_tools_runs_and_writes_nothing(play, playground, api):
    api.script = [api.shell("touch made"), api.add_file("made"), "Done."]
    played = play(tools=[], permissions="bypass", budget={"failures": 1})

    assert not (playground.path / "made").exists()
    assert api.tools().isdisjoint({"exec_command", "view_image", "web_search"})
    assert "How things stand" not in api.told() and played.spawns[0].denials == ()


def test_pass_env_keeps_the_key_of_the_users_provider(play, api, monkeypatch):
    monkeypatch.setenv("OTHER", "other")
    api.script = [api.shell("echo ${OTHER-gone}"), "Done."]
    assert play(pass_env=[]).outcome == "completed"
    assert api.outputs() == ["gone\n"]
