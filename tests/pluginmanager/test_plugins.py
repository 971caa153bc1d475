"""Loading plugins, their hooks, and what happens when one goes wrong."""

import inspect
import json
import re
import textwrap
import typing
from pathlib import Path

import pytest

import looppool
from looppool import SpawnResult, UsageError, hookimpl
from looppool.pluginmanager.validation import HOOKS
from tests.support.project import ROOT

ECHO = "roles:\n  echo: {prompt: 'Hello', agent: {command: [cat]}}"


def plugin(project, name, body):
    return project.write(f"{name}.py", "import looppool\n" + textwrap.dedent(body))


def test_the_hooks_fire_in_their_documented_order(project):
    heard = []

    def listener(name):
        return staticmethod(hookimpl(lambda: heard.append(name.removeprefix("looppool_"))))

    project.play(ECHO, plugins=[type("Ears", (), {name: listener(name) for name in HOOKS})()])
    order = ["executor", "run_start", "play_start", "before_spawn", "spawn", "after_spawn"]
    order += ["play_end", "run_end"]
    assert [name for name in heard if name in order] == order
    assert heard.index("play_start") < heard.index("record") < heard.index("before_spawn")


def test_a_plugin_changes_wraps_and_refuses_spawns(project):
    (project.path / "sub").mkdir()

    class Meddler:
        @hookimpl
        def looppool_before_spawn(self, request):
            request.prompt += " there"
            request.env["WHO"], request.cwd = "me", Path("sub")

        @hookimpl(wrapper=True)
        def looppool_spawn(self):
            return SpawnResult((yield).output.upper(), 0)

        @hookimpl
        def looppool_after_spawn(self, request, result):
            return None if "LOUDER" in result.output else "Louder"

    command = {"roles.echo.agent.command": ["sh", "-c", 'cat; echo " $WHO ${PWD##*/}"']}
    result = project.play(ECHO, set=command, plugins=[Meddler()])
    assert result.plays[0].path == ("echo", "echo") and result.reason.endswith("THERE ME SUB")


def test_a_plugin_adds_an_agent_a_function_keys_and_a_flag(project):
    plugin(
        project,
        "parrot",
        """
        from dataclasses import dataclass

        @dataclass
        class Keys:
            times: int = 1

        class Parrot(looppool.Agent):
            def spawn(self, request):
                noise = request.host.run_info.options.flags["noise"]
                times = request.config["parrot"]["times"]
                return looppool.SpawnResult(request.prompt * times + noise)

        @looppool.hookimpl
        def looppool_agents():
            return {"parrot": Parrot}

        @looppool.hookimpl
        def looppool_keys():
            return looppool.PluginKeys("parrot", role=Keys)

        @looppool.hookimpl
        def looppool_template_functions():
            return {"name": lambda: "Polly"}

        @looppool.hookimpl
        def looppool_addoption(parser):
            parser.add_argument("--noise")
        """,
    )
    role = "{prompt: '{{ name() }}', agent: parrot, parrot: {times: 2}}"
    project.write("p.yml", f"plugins: [parrot.py]\nroles:\n  a: {role}")
    assert project.cli("play", "p.yml", "--json", "--noise", "!").play["reason"] == "PollyPolly!"
    done = project.cli("check", "p.yml", "--set", "roles.a.parrot.tims=2")
    assert done.code == 2 and "did you mean 'times'?" in done.err
    assert '"times"' in project.cli("schema", "-p", "parrot.py").out
    listed = {
        entry["name"]: entry for entry in json.loads(project.cli("plugins", "p.yml", "--json").out)
    }
    assert "looppool_agents" in listed["parrot"]["hooks"]
    assert listed["guards"]["version"] == looppool.__version__


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (
            "@looppool.hookimpl\ndef looppool_befor_spawn(): ...",
            "did you mean 'looppool_before_spawn'",
        ),
        ("@looppool.hookimpl\ndef looppool_spawn(req): ...", "no argument 'req'"),
        ("def looppool_spawn(request): ...", "is not marked"),
        ("@looppool.hookimpl\ndef looppool_agents(): return {'a': 1}", "subclasses of Agent"),
        ("@looppool.hookimpl\ndef looppool_run_start(): 1 / 0", "ZeroDivisionError"),
        ("import not_installed", "not_installed"),
    ],
)
def test_a_broken_plugin_is_named_before_anything_is_spawned(project, monkeypatch, body, complaint):
    monkeypatch.setattr("tempfile.tempdir", str(project.home))
    plugin(project, "broken", body)
    with pytest.raises(UsageError, match=f"plugin 'broken'.*{complaint}"):
        project.play(ECHO, plugins=["broken.py"], replies={"echo": pytest.fail})


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ("otter", "'otter' is not installed"),
        ("gone.py", "does not exist"),
        ("no:gards", "'guards'"),
    ],
)
def test_a_missing_plugin_is_named(project, spec, complaint):
    with pytest.raises(UsageError, match=complaint):
        project.play(ECHO, plugins=[spec])


@pytest.mark.parametrize(
    "hook",
    [
        "@looppool.hookimpl\ndef looppool_after_spawn(): 1 / 0",
        "@looppool.hookimpl(wrapper=True)\ndef looppool_spawn(): yield; 1 / 0",
        "@looppool.hookimpl\ndef looppool_event(): 1 / 0",
        "@looppool.hookimpl\ndef looppool_record(record): 1 / (not hasattr(record, 'result'))",
    ],
)
def test_a_plugin_that_raises_is_named_and_the_spawn_is_not_paid_for_again(project, standin, hook):
    plugin(project, "faulty", hook)
    result = project.play("plugins: [faulty.py]\nroles: {a: {prompt: Go}}")
    assert result.outcome == "failed" and "plugin 'faulty'" in result.reason
    log = re.search(r"the traceback is in (.*)\)", result.reason)[1]
    assert "faulty.py" in Path(log).read_text()

    result = project.resume(plugins=["no:faulty"])

    assert (result.outcome, result.spent.cost, len(standin.prompts)) == ("completed", 0.01, 1)


def test_a_result_is_stored_only_as_it_can_be_read_back(project):
    project.play(ECHO, replies={"echo": SpawnResult("Hi", tokens=1500.0, cost_usd="0.5")})
    assert looppool.open_run().result().plays[0].cost_usd == 0.5
    result = project.play(ECHO, replies={"echo": SpawnResult("Hi", tokens="many")})
    assert result.outcome == "failed" and "$.tokens" in result.reason
    assert looppool.open_run().result().reason == result.reason


def test_every_public_name_is_there_and_typed():
    assert all(getattr(looppool, name) for name in looppool.__all__)
    assert (ROOT / "looppool/py.typed").exists()


def test_each_hook_is_used_by_a_plugin_here_and_the_packages_use_only_public_names():
    packaged = "".join(path.read_text() for path in ROOT.glob("plugins/*/src/**/*.py"))
    built_in = "".join(path.read_text() for path in ROOT.glob("looppool/builtin/**/*.py"))
    unused = [hook for hook in HOOKS if f"def {hook}(" not in packaged + built_in]
    assert unused == ["looppool_task_sources"], "that one is used by a plugin in the docs"
    assert not re.findall(r"(?:from|import) looppool\.\w+", packaged)


def test_every_public_name_has_a_signature_whose_types_resolve():
    for name in looppool.__all__:
        if callable(public := getattr(looppool, name)) and name not in ("Executor", "hookimpl"):
            if not (isinstance(public, type) and issubclass(public, Exception)):
                assert inspect.signature(public) is not None
            assert not any(isinstance(hint, str) for hint in typing.get_type_hints(public).values())


@pytest.mark.parametrize(
    "hook",
    [
        "@looppool.hookimpl\ndef looppool_run_end(): 1 / 0",
        "@looppool.hookimpl\ndef looppool_run_end(): raise SystemExit(3)",
        "@looppool.hookimpl(wrapper=True)\ndef looppool_run_end(): 1 / 0; yield",
        "@looppool.hookimpl(wrapper=True)\ndef looppool_run_end(): yield; 1 / 0",
    ],
)
def test_a_plugin_that_raises_at_the_end_is_named_and_the_report_is_written(project, hook):
    plugin(project, "faulty", hook)
    project.write("p.yml", ECHO)
    done = project.cli("play", "p.yml", "-p", "faulty.py", "--junitxml", "results.xml")
    assert "plugin 'faulty' in looppool_run_end raised" in done.err and "1 completed" in done.err
    assert "<testcase" in project.read("results.xml")


@pytest.mark.parametrize(
    ("hook", "complaint"),
    [
        ("\ndef looppool_before_spawn(request): request.env['A'] = 1", "made env['A'] of type int"),
        ("\ndef looppool_before_program(program): program.argv = 'ls'", "made argv of type str"),
        ("\ndef looppool_spawn(): return 'Hi'", "it is of type str"),
        ("(wrapper=True)\ndef looppool_spawn(): yield", "it is of type NoneType"),
    ],
)
def test_a_plugin_that_hands_back_a_bad_value_is_named(project, hook, complaint):
    plugin(project, "faulty", f"@looppool.hookimpl{hook}")
    result = project.play(ECHO, plugins=["faulty.py"])
    assert "plugin 'faulty'" in result.reason and complaint in result.reason
    assert len(result.plays[0].path) == ("wrapper" in hook), "a result that was paid for is kept"


def test_pluggys_older_kind_of_wrapper_can_replace_a_result(project):
    class Old:
        @hookimpl(hookwrapper=True)
        def looppool_spawn(self):
            (yield).force_result(SpawnResult("Replaced"))

    assert project.play(ECHO, plugins=[Old()]).reason == "Replaced"


def test_a_plugin_can_hide_a_variable_from_every_program_and_wrap_it(project, monkeypatch):
    monkeypatch.setenv("FORGE", "visible")
    project.commit()
    programs, spawns = [], []

    class Hider:
        @hookimpl
        def looppool_before_program(self, program):
            programs.append((program.purpose, program.role))
            del program.env["FORGE"]
            program.argv[:0] = ["env", "WRAPPED=yes"]

        @hookimpl
        def looppool_before_spawn(self, request):
            spawns.append(request.role)

    test = 'test "$FORGE$WRAPPED" = yes'
    keys = {
        "workspace": {"setup": test, "verify": test},
        "roles.echo": {"agent": {"command": ["sh", "-c", test]}, "next": "check"},
        "roles.check.run": test,
    }
    result = project.play(ECHO, set=keys, plugins=[Hider()])
    assert result.outcome == "completed", result.reason
    assert programs == [
        *(("setup", None), ("agent", "echo"), ("run", "check")),
        *(("setup", None), ("verify", None)),
    ]
    assert spawns == ["echo", "check"]
