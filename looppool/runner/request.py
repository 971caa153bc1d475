"""Making the request for a spawn: its prompt, its environment and its settings."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from looppool.errors import TemplateError
from looppool.rules.budgets import max_iterations
from looppool.rules.reply_schema import schema_instructions
from looppool.runner.host import SpawnHost
from looppool.runner.lane import Lane
from looppool.templates.renderer import Names
from looppool.types.access import Access
from looppool.types.playbook import KEYS_OF_KIND, KINDS, SETTINGS, YIELDING_KEYS, Command, Role
from looppool.types.records import SpawnStarted
from looppool.types.spawns import SpawnRequest

if TYPE_CHECKING:
    from looppool.workspace.working_copy import WorkingCopy

_CONFIG_KEYS = {
    kind: sorted(
        (keys & SETTINGS - YIELDING_KEYS)
        | (keys & {"schema"})
        | {k for k in KINDS if KINDS[k] == kind}
    )
    for kind, keys in KEYS_OF_KIND.items()
}
"""For each kind of role, the keys that plugins find in `SpawnRequest.config`."""


def bare_request(
    lane: Lane, role: Role, number: int, names: Names, copy: "WorkingCopy | None" = None
) -> tuple[SpawnRequest, SpawnHost]:
    """A request that lacks only its prompt. It is for the play's own folder, or for `copy`."""
    state, play, host = lane.state, lane.play, SpawnHost(lane)
    env, access = _surroundings(lane, role, copy)
    was_cut_off = state.started is not None and state.finished is None
    conversation = state.conversations.get(role.name)
    host.request = SpawnRequest(
        prompt="",
        env=env,
        cwd=copy.cwd if copy else play.cwd,
        timeout=role.timeout_seconds(state.failures),
        role=role.name,
        kind=role.kind,
        config=_config(lane, role, access) | lane.value(role.plugin_keys, names),
        vars={**state.vars, "task": state.task},
        iteration=state.iteration(role.name),
        max_iterations=max_iterations(lane.playbook.budget, role),
        play_id=play.id,
        number=number,
        host=host,
        lane=lane.path,
        repeats=state.started.spawn if state.started and was_cut_off else None,
        may_write=role.may_write,
        cost_left_usd=lane.cost_left_usd,
        conversation=conversation if conversation and conversation.id else None,
        answer=state.answer,
        access=access,
    )
    return host.request, host


def repeated_request(
    lane: Lane,
    role: Role,
    given: SpawnRequest,
    copy: "WorkingCopy | None",
    moved: Callable[[str], str],
) -> tuple[SpawnRequest, SpawnHost]:
    """A request to run a role's command once more, with what plugins have changed in `given`.

    `moved` rewrites a text that names the play's folder, so that it names the copy.
    """
    play, (request, host) = lane.play, bare_request(lane, role, 0, lane.names(role), copy)
    usual = play.environment({}, None)
    added = {name: moved(value) for name, value in given.env.items() if usual.get(name) != value}
    env, removed = play.environment(added, copy), usual.keys() - given.env.keys()
    request.env = {name: value for name, value in env.items() if name not in removed}
    request.prompt, request.timeout = moved(given.prompt), given.timeout
    if copy and given.cwd.is_relative_to(play.cwd):
        request.cwd = copy.cwd / given.cwd.relative_to(play.cwd)
    return request, host


def _surroundings(
    lane: Lane, role: Role, copy: "WorkingCopy | None"
) -> tuple[dict[str, str], Access]:
    """A spawn's environment, and what it may run and reach."""
    added = {name: value for name, value in role.env.items() if value is not None}
    env, sandbox = lane.play.environment(added, copy, role), None
    if role.kind in ("agent", "run") and (keys := lane.sandbox(role)):
        from looppool.runner.sandbox import confined  # most runs need none

        env, sandbox = confined(lane, role, keys, env, copy)
    return env, Access(
        commands=tuple(filter(None, map(str.strip, role.commands))),
        sandbox=sandbox,
        settings=role.settings,
        denies_edits=role.permissions == "read" and "permissions" in role.written,
    )


def _config(lane: Lane, role: Role, access: Access) -> dict[str, Any]:
    config: dict[str, Any] = {key: getattr(role, key) for key in _CONFIG_KEYS[role.kind]}
    if isinstance(role.agent, Command):
        config["agent"] = {"command": list(role.agent.command)}
    if "timeout" in config:
        config["timeout"] = role.timeout_seconds(lane.state.failures)
    agent = lane.play.run.config.agent_of(role)
    if agent and "allow" in agent.keys and "commands" not in agent.keys:
        # An agent that knows only `allow` gets the rules that shipped playbooks used to give it.
        rules = (f"Bash({command}{more})" for command in access.commands for more in ("", " *"))
        config["allow"] = (*role.allow, *rules)
    return config


def fill_prompt(
    request: SpawnRequest, lane: Lane, role: Role, names: Names, notes: tuple[str, ...]
) -> str | None:
    """Give a request its prompt. If that is a command, returns it as people would read it."""
    if role.run is not None:
        script = lane.templates.command(role.run, names)
        request.prompt = script.text
        request.env.update(script.env)
        return script.display
    if role.template:
        parts = [lane.templates.file(role.template, names)]
    else:
        parts = [lane.templates.text(role.prompt or role.ask or "", names)]
    if role.session != "fresh" and (earlier := lane.state.conversations.get(role.name)):
        task = lane.state.task or earlier.opening
        if not earlier.id:
            parts = [request.host.starting_over(parts[0])]
        elif earlier.compacted and task not in parts[0]:
            parts.insert(0, f"Your conversation was compacted. The task is still this:\n{task}")
            parts.insert(1, "The latest message follows.")
    agent = lane.play.run.config.agent_of(role)
    if role.schema is not None and not (agent and "schema" in agent.keys):
        parts.append(schema_instructions(role.schema))
    if (step := lane.state.step) and step.is_notice and lane.state.message not in parts[0]:
        parts.append(lane.state.message)
    if step and step.refusal:
        parts.append(f"Your last reply was refused: {step.refusal}")
    parts += (f"A note from the user, who is watching this run:\n{note}" for note in notes)
    request.prompt = "\n\n".join(parts)
    return None


def announcement(lane: Lane, role: Role, number: int, names: Names, **fields: Any) -> SpawnStarted:
    """The record that begins a spawn."""
    is_agent = role.kind == "agent"
    return SpawnStarted(
        spawn=number,
        role=role.name,
        kind=role.kind,
        iteration=lane.state.iteration(role.name),
        max_iterations=max_iterations(lane.playbook.budget, role),
        agent=role.agent_name if is_agent else None,
        session=role.session if is_agent else None,
        todos=_todos(lane, role, names),
        **fields,
    )


def _todos(lane: Lane, role: Role, names: Names) -> tuple[str, ...] | None:
    if role.todos is None:
        return None
    todos = lane.expression(role.todos, names) or []
    if not isinstance(todos, list):
        place = lane.templates.place(role.todos)
        raise TemplateError(f"{place}: todos gave {todos!r} (it must give a list of texts)")
    return tuple(map(str, todos))
