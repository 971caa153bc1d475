"""The bytes that the shipped teams send to the model, with the real CLI and a scripted model."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import mean

from benchmarks.measuring import Row, amount, ratio, run, scratch
from looppool.testing import ModelServer, Reply, Request, ToolUse, claude_environment
from tests.support.project import LOOPPOOL, PINNED_CLAUDE

TASK = "Add a --verbose flag"
TESTS = ("-e", "test_command=ls")
BOARD, TASKS = "kanbans/1-flag.md", ("tasks/1-parse.md", "tasks/2-print.md", "tasks/3-help.md")
SIGNS = {
    "planner": "Plan this change",
    "reviewer": "Review the change|You are the reviewer",
    "manager": "You are the manager",
    "implementor": "",
}
"""What a role's prompt begins with. The first that fits tells the role."""

Steps = list[ToolUse | str]
"""A spawn's tool calls, one for each request, and then its answer."""


def rows() -> Iterator[Row]:
    default = mean(sizes({"implementor": [["Done."]]}, PINNED_CLAUDE, "-p", TASK)["implementor"])
    for name, script in (("review", review()), ("kanban", kanban())):
        by_role = sizes(script, *LOOPPOOL, "play", name, TASK, *TESTS)
        every = [size for role in by_role.values() for size in role]
        figure = f"A request of `{name}`, the mean of {len(every)}"
        row = ratio(figure, mean(every), default, "a default `claude -p`", 0.6, "kB")
        parts = (f"{len(of)} × {amount(mean(of), 'kB')} {role}" for role, of in by_role.items())
        yield row | {"By role": ", ".join(parts)}


def sizes(script: dict[str, list[Steps]], *argv: object) -> dict[str, list[int]]:
    """Run a command that must use up the script, and give the size of each request, by role."""
    found: dict[str, list[int]] = defaultdict(list)
    spawns: dict[str, tuple[str, Steps]] = {}

    def answer(request: Request) -> Reply:
        session = request.headers["x-claude-code-session-id"]
        if not request.tool_results:
            prompt = request.prompt.lstrip()
            role = next(r for r, s in SIGNS.items() if prompt.startswith(tuple(s.split("|"))))
            spawns[session] = role, script[role].pop(0)
        role, steps = spawns[session]
        found[role].append(request.size)
        step = steps.pop(0)
        return Reply(step) if isinstance(step, str) else Reply(tools=[step])

    with scratch() as (project, _), ModelServer(answer) as server:
        project.write("CLAUDE.md", "Use tabs.")
        project.write("app.py", "print('Hello')\n")
        project.commit()
        project.env |= claude_environment(PINNED_CLAUDE, server.url, project.home)
        run(project, *argv)
    assert not any(script.values())
    assert not any(result.get("is_error") for r in server.requests for result in r.tool_results)
    return found


def read(path: str) -> ToolUse:
    return ToolUse("Read", {"file_path": path})


def shell(command: str) -> ToolUse:
    return ToolUse("Bash", {"command": command})


def review() -> dict[str, list[Steps]]:
    """Every spawn makes three requests, so that none weighs more than another."""
    look = [read("app.py"), shell("git log --oneline")]
    return {
        "planner": [[*look, "Parse the flag in app.py."]],
        "implementor": [[read("app.py"), shell("echo '# verbose' >> app.py"), "[READY] Added."]],
        "reviewer": [[*look, "[APPROVE] It is right."] for _ in range(2)],
    }


def kanban() -> dict[str, list[Steps]]:
    """The manager plans three tasks, and each is implemented and reviewed once."""

    def set_state(task: str, state: str) -> str:
        return f"printf -- '---\\nrole: implementor\\nstate: {state}\\n---\\n# Do it\\n' > {task}"

    def manage(command: str, first_open: int) -> Steps:
        left = TASKS[first_open:]
        data = {"kanban_file": BOARD, "tasks": left, "next_task": left[0] if left else None}
        return [read("app.py"), shell(command), ToolUse("StructuredOutput", data)]

    plan = ["mkdir kanbans tasks", *(f"echo - {task} >> {BOARD}" for task in TASKS)]
    plan += (set_state(task, "todo") for task in TASKS)
    script = {"manager": [manage("; ".join(plan), 0)], "implementor": [], "reviewer": []}
    for number, task in enumerate(TASKS):
        work = f"echo '# {number}' >> app.py; {set_state(task, 'review')}"
        script["implementor"].append([read(task), shell(work), "Added."])
        script["reviewer"].append([read(task), shell(set_state(task, "done")), "It is right."])
        note = f"echo >> {BOARD}"
        script["manager"] += [manage(note, number), manage(note, number + 1)]
    return script
