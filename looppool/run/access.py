"""What a run's roles may do, and who pays for them, as far as can be told before it starts.

The header shows it. A run is refused if something that is to be confined cannot be.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from looppool.errors import TemplateError, UsageError
from looppool.playbook import variables
from looppool.playbook.values import settle, settle_sandbox
from looppool.pluginmanager.blame import blaming
from looppool.rules.context import names_for
from looppool.rules.state import State
from looppool.run.config import environment_of
from looppool.runner.environment import inherited
from looppool.store import layout
from looppool.templates.renderer import texts_in
from looppool.types.agent import Payer
from looppool.types.playbook import AGENT_SETTINGS, Playbook, Role

if TYPE_CHECKING:
    from looppool.run.run import Run

_KEYS_OF_ACCESS = ("agent", "permissions", "allow", "commands", "sandbox")
_KEYS_OF_PAYER = ("session", "env", "pass_env", "settings", "args")


class _Foreseen(NamedTuple):
    """A role, or a command of the workspace, as it is expected to be spawned."""

    name: str
    role: Role
    """The keys that could not be rendered yet are still in its `unrendered`."""
    is_confined: bool | None
    """None if that is decided as it plays."""
    origin: str
    """Where its `commands` came from."""


class RunAccess:
    """Templates are rendered as the first of the run's plays will see them at its next spawn."""

    def __init__(self, run: "Run", play_id: str) -> None:
        self._run, self._config, self._play_id = run, run.config, play_id
        playbook = run.playbook_of(play_id)
        state = run.journals[play_id].state
        given = variables.resolve(playbook, run.manifest.given) | run.manifest.plays[play_id]
        self._roles = list(
            self._foresee(playbook, state.vars | given, "", run.manifest.options.sandbox)
        )

    def may_run(self) -> tuple[str, ...]:
        """Lines that say which commands the agents may run. Roles that are alike share one."""
        names = defaultdict(list)
        for each in self._roles:
            if text := self._describe(each):
                names[text].append(each.name)
        return tuple(f"{', '.join(names[text])}: {text}" for text in names)

    def confined(self) -> str:
        """A line that says which roles are in the sandbox. It is empty if none is known to be."""
        inside = [each.name for each in self._roles if each.is_confined]
        others = {
            "outside it": [each.name for each in self._roles if each.is_confined is False],
            "decided as it plays": [each.name for each in self._roles if each.is_confined is None],
        }
        notes = [f"({what}: {', '.join(names)})" for what, names in others.items() if names]
        return " ".join([", ".join(inside), *notes]) if inside else ""

    def payers(self) -> tuple[tuple[str, ...], list[str]]:
        """Lines that say who pays, and the warnings that go with them."""
        roles_of = defaultdict(list)
        warnings = []
        agents = [each for each in self._roles if each.role.kind == "agent"]
        for each in agents:
            if payer := self._payer(each.role):
                roles_of[payer.name].append(each.name)
                if payer.warning and payer.warning not in warnings:
                    warnings.append(payer.warning)
        is_one_for_all = any(len(roles) == len(agents) for roles in roles_of.values())
        if is_one_for_all:
            return tuple(roles_of), warnings
        return tuple(f"{', '.join(roles)}: {name}" for name, roles in roles_of.items()), warnings

    def _payer(self, role: Role) -> Payer | None:
        if not (agent := self._config.agent_of(role)):
            return None
        if role.unrendered.keys() & {"agent", "env", "pass_env"}:
            return Payer("decided as it plays")
        own = {name: value for name, value in role.env.items() if value is not None}
        env = inherited(self._run.environment, role, agent) | own
        keys = {key: getattr(role, key) for key in AGENT_SETTINGS}
        with blaming(self._config.plugins):
            return agent.payer(env, keys, self._config.project)

    def require_sandbox(self) -> None:
        """Raise `UsageError` if a role is to be confined, and cannot be.

        A role whose `sandbox` is not known yet is checked at its spawn.
        """
        for each in (each for each in self._roles if each.is_confined):
            from looppool.system import bubblewrap

            agent, role = self._config.agent_of(each.role), each.role
            if role.kind == "agent" and (not agent or "agent" in role.unrendered):
                continue
            env = environment_of(role)
            with blaming(self._config.plugins):
                why = agent.sandbox_obstacle(env) if agent else bubblewrap.obstacle()
            if why:
                key = "defaults" if each.name == "verify" else f"roles.{role.name}"
                raise UsageError(
                    f"{each.name} cannot be confined, since {why}\n"
                    f"To run it outside the sandbox, set {key}.sandbox to false."
                )

    def _foresee(
        self, playbook: Playbook, vars: Mapping[str, Any], prefix: str, confines: bool | None
    ) -> Iterator[_Foreseen]:
        """`confines` is whether a role is confined if neither it nor its playbook says so."""
        changing = _set_by_routes(playbook)
        state = State(vars={name: vars[name] for name in vars.keys() - changing})

        def names(role: Role | None) -> dict[str, Any]:
            return {**self._functions, **names_for(playbook, state, role)}

        def render(role: Role | None, value: Any) -> Any:
            return self._run.templates(playbook).value(value, names(role))

        try:
            default = settle_sandbox(playbook, partial(render, None))
            confines = confines if default is None else bool(default)
        except TemplateError:
            confines = None
        for name, written in playbook.roles.items():
            role = _partly_settled(written, playbook, render)
            if child := playbook.children.get(role.playbook or ""):
                passed = {"task": "", **dict.fromkeys(role.vars, "…")}
                with suppress(TemplateError):
                    passed = variables.resolve(child, {"task": "", **render(role, role.vars)})
                yield from self._foresee(child, child.vars | passed, f"{prefix}{name}.", confines)
            elif role.kind in ("agent", "run"):
                is_confined = confines if role.sandbox is None else bool(role.sandbox)
                if "sandbox" in role.unrendered:
                    is_confined = None
                origin = self._origin(written, role, vars)
                yield _Foreseen(prefix + name, role, is_confined, origin)
        for key, is_confined in {"setup": False, "verify": confines, "publish": False}.items():
            if command := getattr(playbook.workspace, key, None):
                with suppress(TemplateError):
                    command = self._run.templates(playbook).command(command, names(None)).display
                if command.strip():
                    yield _Foreseen(key, Role(name=key, kind="run"), is_confined, "")

    @cached_property
    def _functions(self) -> dict[str, Any]:
        ours = {"find_tests": lambda: self._found_tests, "task_path": self._run.manifest.task_path}
        return {**ours, **self._config.extensions.functions}

    @cached_property
    def _found_tests(self) -> str:
        from looppool.workspace.find_tests import find_tests

        if (file := layout.found_tests(self._run.store.layout.play(self._play_id))).exists():
            return file.read_text()
        return "" if self._config.is_test else find_tests(self._config.project, os.environ)

    def _origin(self, written: Role, role: Role, vars: Mapping[str, Any]) -> str:
        """Say where a role's `commands` came from, so that the user knows what to change."""
        templates = " ".join(text for _, text in texts_in(written.unrendered.get("commands")))
        holders = [n for n, value in vars.items() if n in templates and value in role.commands]
        if holders and any(role.commands):
            return f"from {' and '.join(name for name in holders if vars[name])}"
        if "find_tests" in templates and not any(role.commands):
            return "none was given, and no tests were found"
        if "find_tests" in templates and self._found_tests in role.commands:
            return "found in the project's files"
        return "from its `commands`"

    def _describe(self, each: _Foreseen) -> str | None:
        """Say which commands a role may run. There is nothing to say of one with no shell."""
        role, agent = each.role, self._config.agent_of(each.role)
        if not agent or (role.tools is not None and "Bash" not in role.tools):
            return None
        if role.unrendered.keys() & {"agent", "permissions", "commands", "sandbox"}:
            return "decided as it plays"
        if not agent.limits_commands:
            return f"any command (the {role.agent_name} agent has no list of them)"
        if each.is_confined and role.permissions != "read":
            return "any command (in the sandbox)"
        if role.permissions in ("shell", "bypass"):
            return f"any command (from permissions: {role.permissions})"
        commands = ", ".join(" ".join(command.split()) for command in role.commands if command)
        rules = ", ".join(rule for rule in role.allow if rule.startswith("Bash"))
        parts = []
        if commands:
            parts.append(f"{commands} ({each.origin})")
        if rules:
            parts.append(f"{rules} (from its `allow`)")
        if not parts and "commands" in role.written:
            return f"no command ({each.origin})"
        return ", and ".join(parts)


def _set_by_routes(playbook: Playbook) -> set[str]:
    routes = [playbook.start]
    for role in playbook.roles.values():
        routes += role.routes.values()
    return {name for route in routes for branch in route for name in branch.vars}


def _partly_settled(role: Role, playbook: Playbook, render: Callable[[Role, Any], Any]) -> Role:
    """Render each key that the header needs by itself, since some may not be known yet."""
    for key in role.unrendered.keys() & {*_KEYS_OF_ACCESS, *_KEYS_OF_PAYER}:
        alone = replace(role, unrendered={key: role.unrendered[key]})
        others = {other: value for other, value in role.unrendered.items() if other != key}
        with suppress(TemplateError):  # it uses a name that a route sets
            settled = settle(alone, playbook.source, partial(render, role))
            role = replace(settled, unrendered=others)
    return role
