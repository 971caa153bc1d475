"""The pool of warm claude processes."""

import pytest

import looppool
from tests.agents.talking import claudes, set_hooks, talk, whole
from tests.support.project import eventually

RULE = ".claude/rules/.hidden.md"
PROMPTS = ["One", "Two", "Three", "Four"]


class Between:
    """Notes which processes are waiting before each spawn, and does `act` before the last."""

    def __init__(self, project, act=lambda request: None):
        self.project, self.act, self.waiting, self.used = project, act, set(), []

    @looppool.hookimpl
    def looppool_before_spawn(self, request):
        self.waiting = {process.pid for process in claudes(self.project)}
        if request.iteration == len(PROMPTS):
            self.act(request)

    def answer(self, request):
        """The oldest process that has not answered yet is the one that is asking."""
        fresh = (p for p in claudes(self.project) if p.pid not in dict(self.used))
        pid = min(fresh, key=lambda process: process.create_time()).pid
        self.used.append((pid, pid in self.waiting))
        return "Done."

    @property
    def warm(self):
        return [was_waiting for _, was_waiting in self.used]


def test_a_process_is_started_ahead_used_once_and_does_not_outlive_the_run(project, model):
    between = Between(project)
    server = model(between.answer)
    assert talk(project, "fresh", *PROMPTS, plugins=[between]).spent.cost == 0.024
    assert between.warm == [False, False, True, True]
    assert "Three" not in whole(server.requests[3]) and not claudes(project)


@pytest.mark.parametrize(("flag", "is_warm"), [("--strict-mcp-config", True), ("--debug", False)])
def test_of_a_roles_own_args_only_the_one_without_mcp_allows_it(project, model, flag, is_warm):
    between = Between(project)
    model(between.answer)
    talk(project, "fresh", *PROMPTS[:3], plugins=[between], args=[flag])
    assert between.warm[-1] is is_warm


@pytest.mark.parametrize(
    ("file", "keys"),
    [
        ("CLAUDE.md", {}),
        *((file, {"system_prompt": "Be brief."}) for file in ("CLAUDE.md", "a.md", RULE)),
    ],
)
def test_it_never_sees_stale_context(project, model, file, keys):
    project.write("CLAUDE.md", "Follow **@a.md** always." * (file == "a.md"))
    project.write(file, "An old rule.")
    project.commit()

    def change(request):
        (spare,) = eventually(lambda: (found := claudes(project)) and len(found) == 1 and found)
        eventually(lambda: spare.cpu_percent(0.2) < 10)  # it has read what it reads at its start
        project.write(file, "A new rule.")
        project.write("brand-new-file", "")

    between = Between(project, change)
    server = model(between.answer)
    talk(project, "fresh", *PROMPTS, plugins=[between], **keys)
    last = whole(server.requests[-1])
    assert between.warm[-1] and "A new rule." in last and "An old rule." not in last
    assert ("brand-new-file" in last) == (not keys)


@pytest.mark.parametrize("changed", ["env", "cwd"])
def test_it_is_not_used_once_a_plugin_has_changed_the_request(project, standin, changed):
    (project.path / "sub").mkdir()
    standin.script({"shell": 'echo "$MARK $PWD" >> $HOME/seen'})

    def change(request):
        if changed == "env":
            request.env["MARK"] = "marked"
        else:
            request.cwd = project.path / "sub"

    talk(project, "fresh", *PROMPTS, plugins=[Between(project, change)])
    last = (project.home / "seen").read_text().splitlines()[-1]
    assert last == {"env": f"marked {project.path}", "cwd": f" {project.path}/sub"}[changed]


@pytest.mark.parametrize("why", ["--no-warm", "SessionStart", "SessionEnd"])
def test_none_is_started_ahead_under(project, model, why):
    between = Between(project)
    model(between.answer)
    if why != "--no-warm":
        set_hooks(project, **{why: "date"})
    talk(project, "fresh", *PROMPTS, plugins=[between], flags={"no_warm": why == "--no-warm"})
    assert between.warm == [False] * 4
