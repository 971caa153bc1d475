"""Every key of a playbook, declared once: its type, its default and what it means."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from looppool.types.source import Source
from looppool.types.units import parse_duration, parse_money

Kind = Literal["agent", "run", "ask", "playbook", "parallel"]
CONTAINER_KINDS = frozenset({"playbook", "parallel"})
"""A role of these kinds does no work itself. The roles in its lanes do."""
Direction = Literal["lower", "higher"]
FilesAction = Literal["keep", "revert"]
Count = Annotated[int, Meta(gt=0)]
Amount = Annotated[float, Meta(gt=0)]
Texts = tuple[str, ...]

TARGETS = ("complete", "abort", "pause", "retry")
SHELL = ("/bin/sh", "-c")
SPAWN_TIMEOUT_SECONDS = 30 * 60.0

UNITS: dict[str, Callable[[object], float]] = {
    "timeout": parse_duration,
    "idle_timeout": parse_duration,
    "time": parse_duration,
    "wait": parse_duration,
    "cost": parse_money,
}
"""Keys whose number may be written with a unit."""


def about(description: str) -> Meta:
    return Meta(description=description)


class Branch(Struct, frozen=True, kw_only=True):
    """One entry of a route."""

    to: Annotated[str, about("A role, or complete, abort, pause or retry.")]
    when: Annotated[str | None, about("A Jinja expression that must hold.")] = None
    vars: Annotated[dict[str, Any], about("Variables to set, before the other keys are read.")] = {}
    message: Annotated[str | None, about("What to hand over. Default: the reply's content.")] = None
    warn: Annotated[str | None, about("A warning to show when this entry is taken.")] = None
    means: Annotated[str | None, about("When to use the marker, for {{ markers }}.")] = None
    files: Annotated[
        FilesAction | None,
        about("keep notes the files as they are, and revert puts back the last that were kept."),
    ] = None


Route = tuple[Branch, ...]
"""A playbook writes a route as a target, a mapping, or a list of them."""


class Requirement(Struct, frozen=True, kw_only=True):
    """A condition that a reply must meet."""

    that: Annotated[str, about("A Jinja expression that must hold.")]
    otherwise: Annotated[
        str | None, about("Why the reply is refused. Default: it quotes the condition.")
    ] = field(default=None, name="else")


class Command(Struct, frozen=True, forbid_unknown_fields=True):
    """Any program as an agent."""

    command: Annotated[Texts, Meta(min_length=1), about("Prompt on stdin, reply on stdout.")]


class ProofKeys(Struct, frozen=True, kw_only=True):
    """What a proof holds the work to. Each value may be a template."""

    tests: Annotated[
        Texts, about("Globs: the tests, and what configures or starts them. Default: the usual.")
    ] = ()
    may_change: Annotated[Texts, about("Globs: files or tests that the work may change.")] = ()
    known_failures: Annotated[bool, about("Tests that failed at the start may go on failing.")] = (
        False
    )
    grade: Annotated[Literal["proved"] | None, about("The grade that is needed to pass.")] = None
    hidden: Annotated[
        str | None, about("A folder outside the project, with further tests that must pass.")
    ] = None
    report: Annotated[str | None, about("A glob of the JUnit XML that the command writes.")] = None


class MetricKeys(Struct, frozen=True, kw_only=True):
    """How a command's number is judged. Each value may be a template."""

    better: Annotated[Direction, about("The direction of a gain.")] = "lower"
    repeats: Annotated[Count, about("The runs of each side in a round of a comparison.")] = 5
    scripts: Annotated[
        Texts, about("Globs: more files of the benchmark, which are run as they were at the start.")
    ] = ()
    may_change: Annotated[
        Texts, about("Globs: scripts that are the work itself, and are run as they are now.")
    ] = ()


class SandboxKeys(Struct, frozen=True, kw_only=True):
    """What confined commands reach. A path is absolute, or from ~ or the play's folder."""

    network: Annotated[bool, about("Commands may use the network.")] = False
    writable: Annotated[Texts, about("Paths that they may also write.")] = ()
    readable: Annotated[Texts, about("Paths in the home folder that they may also read.")] = ()
    hide: Annotated[Texts, about("Globs: what they may not read.")] = ()


class RoleKeys(Struct, frozen=True, kw_only=True):
    """A role. Exactly one of prompt, template, run, ask, playbook and parallel gives its kind."""

    prompt: Annotated[str | None, about("An agent's prompt, in Jinja.")] = None
    template: Annotated[str | None, about("A file that holds an agent's prompt.")] = None
    run: Annotated[str | None, about("A shell command.")] = None
    ask: Annotated[str | None, about("A question to a person.")] = None
    playbook: Annotated[str | None, about("A playbook to play, with the message as task.")] = None
    parallel: Annotated[Texts | None, about("Roles that only read, spawned together.")] = None

    agent: Annotated[str | Command, about("claude, a plugin's agent, or a command.")] = "claude"
    session: Annotated[
        Literal["fresh", "live", "terminal"],
        about("A conversation for each spawn, one for all, or one in the interactive claude."),
    ] = "fresh"
    model: Annotated[str | None, about("The agent's model.")] = None
    effort: Annotated[str | None, about("How hard the model thinks.")] = None
    system_prompt: Annotated[str | None, about("Replaces the agent's system prompt.")] = None
    append_system_prompt: Annotated[str | None, about("Is added to the system prompt.")] = None
    env: Annotated[dict[str, str | None], about("Variables to add. null removes one.")] = {}
    pass_env: Annotated[
        Texts | None, about("Globs: the only variables to inherit, beside those that are needed.")
    ] = None
    settings: Annotated[
        Literal["all", "user"], about("With user, the project's settings and hooks are left out.")
    ] = "all"
    args: Annotated[Texts, about("Further arguments for the agent's program.")] = ()
    permissions: Annotated[
        Literal["read", "edit", "shell", "bypass"],
        about("What the agent may do: read, also edit, also run any command, or skip all checks."),
    ] = "read"
    tools: Annotated[Texts | None, about("The built-in tools that the agent has. [] is none.")] = (
        None
    )
    allow: Annotated[Texts, about("Extra permission rules, such as Bash(pytest *).")] = ()
    commands: Annotated[Texts, about("Shell commands that the agent may run.")] = ()
    sandbox: Annotated[
        bool | SandboxKeys | None, about("Confine commands. Default: only under --sandbox.")
    ] = None
    timeout: Annotated[
        Amount | Annotated[tuple[Amount, ...], Meta(min_length=1)],
        about("The longest that one spawn may take. A list has one for each try in a row."),
    ] = SPAWN_TIMEOUT_SECONDS
    idle_timeout: Annotated[
        Amount | None, about("The longest silence. For claude, the default is 15m.")
    ] = None
    writes: Annotated[Texts | None, about("Globs: all that the role may change.")] = None
    protect: Annotated[Texts, about("Globs: what it may not change, add or delete.")] = ()
    append_only: Annotated[Texts, about("Globs: files whose body may only grow.")] = ()
    schema: Annotated[dict[str, Any] | None, about("JSON Schema for reply.data.")] = None
    proof: Annotated[
        bool | ProofKeys, about("The play completes only once this role has proved its files.")
    ] = False
    metric: Annotated[
        Direction | MetricKeys | None,
        about("lower or higher: the role passes only if the number that it prints is a gain."),
    ] = None
    vars: Annotated[dict[str, Any], about("Variables for the other playbook.")] = {}

    let: Annotated[dict[str, str], about("Names for expressions, for one reply only.")] = {}
    require: Annotated[
        tuple[Requirement, ...], about("Conditions. The first that a reply breaks refuses it.")
    ] = ()
    markers: Annotated[dict[str, Route], about("A route for each marker.")] = {}
    match: Annotated[
        Literal["line", "start"], about("A marker begins some line, or the whole reply.")
    ] = "line"
    next: Annotated[Route, about("The route when no marker matched.")] = ()
    on_pass: Annotated[Route, about("The route on success.")] = field(default=(), name="pass")
    on_fail: Annotated[Route, about("The route on failure.")] = field(default=(), name="fail")
    iterations: Annotated[Count | None, about("How often this role may be entered.")] = None
    on_exhausted: Annotated[Route, about("The route once its iterations are used up.")] = ()
    on_failed: Annotated[Route, about("The route to take once budget.failures is used up.")] = ()
    todos: Annotated[str | None, about("An expression: the live view's to-do list.")] = None


KINDS: dict[str, Kind] = {
    "prompt": "agent",
    "template": "agent",
    "run": "run",
    "ask": "ask",
    "playbook": "playbook",
    "parallel": "parallel",
}
AGENT_SETTINGS = frozenset(
    {"session", "model", "effort", "system_prompt", "append_system_prompt", "args"}
    | {"permissions", "tools", "allow", "commands", "settings"}
)
"""Each kind of agent says which of these keys it can use."""
_PROCESS = frozenset(
    {"env", "pass_env", "sandbox", "timeout", "idle_timeout", "writes", "protect", "append_only"}
)
SETTINGS = AGENT_SETTINGS | _PROCESS | {"agent", "iterations", "match"}
"""Keys that are rendered before each spawn, and only then held to their type."""
YIELDING_KEYS = frozenset(
    {"let", "require", "proof", "metric", "commands", "sandbox", "pass_env", "settings"}
)
"""These were added after the first release, so they give way to a plugin's key of that name."""
_ANY_ROLE = frozenset({"let", "require", "iterations", "on_exhausted", "on_failed", "todos"})
_TWO_WAYS = _ANY_ROLE | {"pass", "fail"}
KEYS_OF_KIND: dict[Kind, frozenset[str]] = {
    "agent": _ANY_ROLE | SETTINGS | {"schema", "markers", "next"},
    "run": _TWO_WAYS | _PROCESS | {"schema", "proof", "metric"},
    "ask": _TWO_WAYS,
    "playbook": _TWO_WAYS | {"vars"},
    "parallel": _TWO_WAYS,
}


class Role(RoleKeys, frozen=True, kw_only=True):
    """A role as the runner has it: its keys, and what the loader has worked out from them."""

    name: str
    kind: Kind
    written: frozenset[str] = frozenset()
    """The keys that the role itself, or `defaults`, gives."""
    unrendered: dict[str, Any] = {}
    """The settings that hold a template, as written. They are rendered before each spawn."""
    plugin_keys: dict[str, Any] = {}
    proof_keys: dict[str, Any] = {}
    """The keys under `proof`, as written. They are rendered each time that they are needed."""
    metric_keys: dict[str, Any] = {}
    """The keys under `metric`, which are kept and rendered in the same way."""

    @property
    def agent_name(self) -> str:
        return "command" if isinstance(self.agent, Command) else self.agent

    def timeout_seconds(self, failures: int) -> float:
        """The timeout of the try that follows so many failures in a row."""
        timeouts = self.timeout if isinstance(self.timeout, tuple) else (self.timeout,)
        return timeouts[min(failures, len(timeouts) - 1)]

    @property
    def may_write(self) -> bool:
        """True for an agent that may change files.

        `permissions` cannot restrain a command agent, so one that has none is taken to write.
        """
        unbound = self.agent_name == "command" and "permissions" not in self.written
        return self.kind == "agent" and (unbound or self.permissions != "read" or bool(self.allow))

    @property
    def does_work(self) -> bool:
        """True for an agent that may change files, and for a playbook, which may have one."""
        return self.may_write or "permissions" in self.unrendered or self.kind == "playbook"

    @property
    def routes(self) -> dict[str, Route]:
        """Every way out of the role, by marker or key, with the defaults filled in."""
        if self.kind == "agent":
            ways = {"next": self.next or (() if self.markers else _COMPLETE)}
        else:
            ways = {"pass": self.on_pass or _COMPLETE, "fail": self.on_fail or _ABORT}
        ways |= {"on_exhausted": self.on_exhausted, "on_failed": self.on_failed}
        return self.markers | {label: route for label, route in ways.items() if route}

    @property
    def requirements(self) -> dict[int, Requirement]:
        """The entries of `require`, by the `branch` that the journal gives them.

        Their `route` is "require". If a marker has that name too, its entries are counted first.
        """
        return dict(enumerate(self.require, start=len(self.markers.get("require", ()))))


_COMPLETE = (Branch(to="complete"),)
_ABORT = (Branch(to="abort"),)


class Budget(Struct, frozen=True, kw_only=True):
    """The limits of one play. Each refuses the next spawn."""

    iterations: Annotated[
        Count, about("How often a role may be entered; a `run` role, once more.")
    ] = 50
    failures: Annotated[Count, about("Failed or refused spawns in a row.")] = 3
    cost: Annotated[Amount | None, about("US dollars.")] = None
    tokens: Annotated[Count | None, about("Input, cache-write and output tokens.")] = None
    time: Annotated[Amount | None, about("The seconds that spawns work, without the waits.")] = None
    stall: Annotated[
        Count | None,
        about("Spawns in a row that may write, and change nothing."),
    ] = None
    wait: Annotated[
        float,
        Meta(ge=0),
        about("The longest wait for a limit or an outage, in seconds."),
    ] = 6 * 3600.0
    spawns: Annotated[Count | None, about("Agent spawns, with those of inner playbooks.")] = None
    plateau: Annotated[Count | None, about("Tries in a row that a route has reverted.")] = None


class AxisKeys(Struct, frozen=True, kw_only=True):
    """Matrix values taken from the project. Exactly one of glob, lines and run is their source."""

    glob: Annotated[str | None, about("A play for each file that matches.")] = None
    lines: Annotated[str | None, about("A play for each line of this file.")] = None
    run: Annotated[
        str | None, about("A command that prints a JSON list, JSON Lines or plain lines.")
    ] = None
    tasks: Annotated[bool, about("Read tasks, with their status and what they need.")] = False
    checklist: Annotated[bool | str, about("Each top-level box of a file is a task.")] = False


SOURCES = ("glob", "lines", "run")


class Axis(AxisKeys, frozen=True, kw_only=True):
    """One name of the matrix whose values come from a source, and not from a list."""

    plugin_keys: dict[str, Any] = {}
    """The keys that looppool does not know. One may be a plugin's source of tasks."""

    @property
    def has_tasks(self) -> bool:
        return self.tasks or bool(self.plugin_keys)


class Workspace(Struct, frozen=True, kw_only=True):
    """A git worktree and a branch for each play."""

    setup: Annotated[str | None, about("A command to run in each new worktree.")] = None
    copy: Annotated[Texts, about("Ignored files to bring, as patterns of a .gitignore.")] = ()
    branch: Annotated[str | None, about("The play's branch. Default: looppool/RUN/PLAY.")] = None
    commit: Annotated[str | None, about("The message of the play's commit.")] = None
    merge: Annotated[
        bool | Literal["squash"],
        about("Merge each completed play into the run's branch; with squash, as one commit."),
    ] = False
    verify: Annotated[str | None, about("A command that the result must pass.")] = None
    train: Annotated[
        bool, about("Verify waiting merges side by side, each on top of those ahead of it.")
    ] = False
    on_conflict: Annotated[
        Route, about("The route to take if the merge conflicts. Default: the play fails.")
    ] = ()
    publish: Annotated[str | None, about("A command to run last, if anything changed.")] = None
    timeout: Annotated[Amount, about("The longest that setup, verify or publish may take.")] = (
        SPAWN_TIMEOUT_SECONDS
    )


class PlaybookKeys(Struct, frozen=True, kw_only=True):
    """A looppool playbook."""

    description: Annotated[str, about("One line, shown by `looppool list`.")] = ""
    extends: Annotated[str | None, about("A playbook to start from: a path or a name.")] = None
    vars: Annotated[
        dict[str, Any], about("Variables and their defaults. null makes one required.")
    ] = {}
    start: Annotated[Route, about("A route to the first role. Default: the first listed.")] = ()
    defaults: Annotated[dict[str, Any], about("Keys for every role that can take them.")] = {}
    roles: Annotated[dict[str, Any], about("The roles, by name.")] = {}
    budget: Annotated[Budget, about("The limits of one play.")] = Budget()
    plugins: Annotated[Texts, about("Plugins that must be present: names, or .py files.")] = ()
    matrix: Annotated[
        dict[str, list[Any] | AxisKeys],
        about("Names and their values. Each combination is a play."),
    ] = {}
    workspace: Annotated[Workspace | None, about("A git worktree for each play.")] = None


class Playbook(PlaybookKeys, frozen=True, kw_only=True):
    """A playbook as the runner has it, with its roles and its matrix given their types."""

    roles: dict[str, Role] = {}
    matrix: dict[str, list[Any] | Axis] = {}  # type: ignore[assignment]
    source: Source
    children: dict[str, "Playbook"] = {}
    """The playbooks of `playbook` roles, by absolute path."""
    plugin_keys: dict[str, Any] = {}
    default_sandbox: Any = None
    """`defaults.sandbox` as it was written. It also holds `verify`, and inner playbooks."""

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def opening(self) -> Route:
        """The route by which a play begins: `start`, or else to the first role."""
        return self.start or tuple(Branch(to=name) for name in list(self.roles)[:1])

    @property
    def inner_budgets(self) -> dict[str, Budget]:
        """The budget of each `playbook` role, by a name such as `outer.inner`."""
        budgets = {}
        for name, role in self.roles.items():
            if child := self.children.get(role.playbook or ""):
                budgets[name] = child.budget
                budgets |= {f"{name}.{inner}": b for inner, b in child.inner_budgets.items()}
        return budgets

    @property
    def task_variable(self) -> str | None:
        """The name under `matrix` that has tasks."""
        axes = self.matrix.items()
        return next((name for name, a in axes if isinstance(a, Axis) and a.has_tasks), None)

    @property
    def proof_role(self) -> Role | None:
        return next((role for role in self.roles.values() if role.proof), None)

    @property
    def metric_role(self) -> Role | None:
        return next((role for role in self.roles.values() if role.metric), None)
