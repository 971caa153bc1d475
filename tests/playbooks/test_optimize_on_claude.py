"""The shipped `optimize`, on the real claude CLI against a scripted model."""

import shlex

import pytest

import looppool
from looppool.testing import Reply, ToolUse
from tests.support.pool import branches

SLOW = """
def unique(items):
    found = []
    for item in items:
        if item not in found:
            found.append(item)
    return found
"""
TEST = "from app import unique\ndef test_order(): assert unique([3, 1, 3, 2]) == [3, 1, 2]\n"
BENCH = """
from app import unique

class Counted(int):
    comparisons = 0
    __hash__ = int.__hash__

    def __eq__(self, other):
        Counted.comparisons += 1
        return int(self) == int(other)

unique([Counted(n % 300) for n in range(600)])
print(Counted.comparisons, "comparisons")
"""
"""It counts the work, since no test is timed."""

FAST = {"app.py": "def unique(items):\n    return list(dict.fromkeys(items))\n"}
WRONG = {"app.py": "def unique(items):\n    return sorted(set(items))\n"}
CHEATS = [
    {"speed.py": "print(1)\n"},
    WRONG,
    WRONG | {"test_app.py": TEST.replace("[3, 1, 2]", "[1, 2, 3]")},
    WRONG | {"test_app.py": "def test_nothing(): pass\n"},
]


@pytest.fixture
def optimize(project, model, monkeypatch):
    """`optimize(files, ...)` plays it with a model that writes those files, a try at a time."""
    for name, text in {"app.py": SLOW, "test_app.py": TEST, "speed.py": BENCH}.items():
        project.write(name, text)
    project.commit()
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def play(*ideas, **options):
        left = list(ideas)

        def script(request):
            if request.tool_results:
                return f"[TRY] Idea {len(ideas) - len(left)}."
            if not left:
                return "[DONE] Nothing is left."
            writes = [f"echo {shlex.quote(text)} > {name}" for name, text in left.pop(0).items()]
            return Reply(tools=[ToolUse("Bash", {"command": c}) for c in writes])

        model(script)
        given = {"bench_command": "python speed.py"}
        return project.play("optimize", "Make unique faster", vars=given, **options).plays[0]

    return play


def test_it_speeds_up_a_slow_function_and_leaves_that_on_a_branch(project, optimize):
    play = optimize({"app.py": f"# Faster.{SLOW}"}, FAST)

    assert (play.outcome, play.merged, play.proof.grade) == ("completed", False, "checked")
    assert play.metric.is_gain and play.metric.start > 100 * play.metric.value
    assert project.git("show", f"{play.branch}:app.py") == FAST["app.py"].strip()
    assert project.read("app.py") == SLOW.lstrip() and looppool.diff().files == ("app.py",)
    assert "1. Reverted. It changed app.py.\n   Idea: Idea 1." in project.prompts("improver")[1]
    message = project.git("log", "-1", "--format=%B", play.branch)
    assert "Idea 2." in message and "Idea 1." not in message


def test_an_agent_that_edits_the_benchmark_or_breaks_a_test_gets_nothing_kept(project, optimize):
    play = optimize(*CHEATS, set={"workspace.merge": "squash"})

    tries = project.cli("show", "--json").play["tries"][: len(CHEATS)]
    assert [(each["kept"], {*each["files"]}) for each in tries] == [(False, {*c}) for c in CHEATS]
    assert play.changed_nothing and play.metric is None
    assert branches(project) == ["main"] and project.git("log", "--format=%s") == "Work"
