"""The plugins of one run: which are loaded, under what names, and what they add."""

import argparse
import os
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any

import pluggy

from looppool import hookspecs
from looppool.errors import UsageError, suggest
from looppool.playbook.loader import required_plugins
from looppool.playbook.values import fields_of
from looppool.pluginmanager import discovery
from looppool.pluginmanager.blame import log_traceback, scratch_log
from looppool.pluginmanager.isolation import NOTIFICATIONS, StandIn, raise_afterwards
from looppool.pluginmanager.validation import ENGINE, HOOKS, mistake_in
from looppool.runner import dispatch
from looppool.types.extensions import Extensions, PluginKeys
from looppool.types.masker import Masker
from looppool.types.playbook import YIELDING_KEYS, PlaybookKeys, RoleKeys
from looppool.types.source import PlaybookError, Problem, Source

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

BUILT_IN = {
    "agents": "agents",
    "shell": "shell",
    "ask": "ask",
    "usage_limits": "usage_limits",
    "redaction": "redaction",
    "changes": "changes",
    "guards": "guards:Guards",
    "board": "tasks",
    "proof": "proof",
    "awake": "awake:Awake",
    "reports": "reports:Reports",
    "console": "console:Console",
}
"""Each built-in plugin's name, as `-p no:NAME` takes it, and its place in `looppool.builtin`."""
_NEWER_BUILT_INS = {"proof", "awake"}
"""These came after the first release, so a user's plugin may have the name. It keeps it."""


class Plugins:
    def __init__(
        self,
        requested: Iterable[str | object] = (),
        folder: Path | None = None,
        *,
        installed: bool = True,
        stored: Iterable[str] = (),
    ) -> None:
        """`requested` is as for `-p`: names, `no:NAME`, paths from `folder`, or plugin objects.

        Without `installed`, an installed plugin is loaded only if it is named. `stored` is the
        `specs` of a run that is being resumed, which `requested` overrides.
        """
        self.folder = folder or Path.cwd()
        self.loaded: dict[str, object] = {}
        self.stand_ins: list[StandIn] = []
        self._manager = _new_manager()
        self.hook = self._manager.hook
        self.add(dispatch, ENGINE)

        given = [_absolute(spec, folder) if isinstance(spec, str) else spec for spec in requested]
        texts = [spec for spec in given if isinstance(spec, str)]
        turned_on = {_short(spec) for spec in texts if not spec.startswith("no:")}
        kept = [spec for spec in stored if _turns_off(spec) not in turned_on]
        self.specs = [*kept, *texts]
        """The plugins that were asked for or turned off, which are stored for `resume`."""
        self.turned_off = _names_turned_off(self.specs)
        self._just_turned_off = _names_turned_off(texts)
        self._seen: set[str] = set()
        """The name of every plugin that was found or asked for, even if it is turned off."""

        for name, place in BUILT_IN.items():
            self._load(self._own_name(name), partial(discovery.import_built_in, place))
        if installed:
            for name, entry in self.installed.items():
                self._load(name, partial(discovery.import_entry, entry))
        for spec in (*kept, *given):
            if not isinstance(spec, str):
                self.add(spec, self._name_of_object(spec))
            elif not spec.startswith("no:"):
                self._request(spec)

    @cached_property
    def installed(self) -> "dict[str, EntryPoint]":
        """The installed plugins by name. One whose name is taken goes by its module's."""
        found: dict[str, EntryPoint] = {}
        reserved = BUILT_IN.keys() - _NEWER_BUILT_INS
        for entry in discovery.entry_points():
            is_taken = entry.name in reserved or entry.name in found
            found[entry.module if is_taken else entry.name] = entry
        return found

    def has_built_in(self, name: str) -> bool:
        return self._own_name(name) in self.loaded

    def remove_built_in(self, name: str) -> None:
        """Unlike `no:NAME`, this is not stored, and spares a user's plugin of that name."""
        own_name = self._own_name(name)
        if self.loaded.pop(own_name, None):
            self._manager.unregister(name=own_name)

    def _own_name(self, name: str) -> str:
        """Return the name under which a built-in plugin is loaded."""
        if name in _NEWER_BUILT_INS and (name in self.installed or discovery.is_module(name)):
            return f"looppool.{name}"
        return name

    def add(self, plugin: object, name: str) -> None:
        """Register a plugin, unless one of its hooks would silently never be called."""
        if plugin in self.loaded.values():
            return
        if isinstance(plugin, type):
            raise UsageError(f"plugin {name!r} is a class (give an instance of it)")
        stand_ins = {}
        for attribute in dir(plugin):
            if mistake := mistake_in(plugin, attribute, self._manager):
                raise UsageError(f"plugin {name!r}: {mistake}")
            marks = self._manager.parse_hookimpl_opts(plugin, attribute)
            if marks and (hook := marks.get("specname") or attribute) in HOOKS:
                function = getattr(plugin, attribute)
                stand_ins[attribute] = StandIn(function, name, {**marks, "specname": hook})
        holder = ModuleType(name)
        vars(holder).update({key: each.as_hookimpl() for key, each in stand_ins.items()})
        try:
            self._manager.register(holder, name)
        except pluggy.PluginValidationError as error:
            raise UsageError(f"plugin {name!r}: {' '.join(str(error).split())}") from None
        self.loaded[name] = plugin
        self.stand_ins += stand_ins.values()

    @property
    def may_take_spawns(self) -> bool:
        """True if a plugin that is not built in may make spawns, or change what they start."""
        hook = self.hook
        hooks = hook.looppool_spawn, hook.looppool_before_spawn, hook.looppool_before_program
        takers = (taker for each in hooks for taker in each.get_hookimpls() if not taker.wrapper)
        return any(taker.plugin_name not in (ENGINE, *BUILT_IN) for taker in takers)

    def require(self, source: Source) -> None:
        """Load what a playbook lists under `plugins`, and then check every `no:NAME`."""
        problems = []
        for spec, place in required_plugins(source):
            try:
                self._request(spec)
            except UsageError as error:
                problems.append(Problem(place, str(error)))
        if problems:
            raise PlaybookError(problems)
        self.refuse_misspelt()

    def refuse_misspelt(self) -> None:
        """Refuse a `no:NAME` that names nothing, since the plugin that was meant would stay on."""
        if not self._just_turned_off:  # this spares the search for installed plugins
            return
        known = {_short(name) for name in (*self._seen, *self.installed)}
        for name in sorted(self._just_turned_off):
            if name not in known:
                raise UsageError(f"-p no:{name}: there is no such plugin ({suggest(name, known)})")

    def _request(self, spec: str) -> None:
        name = _short(spec)
        if spec.endswith(".py"):
            namesake = self.loaded.get(name)
            is_another = namesake is not None and discovery.file_of(namesake) != spec
            self._load(spec if is_another else name, partial(discovery.import_file, spec))
        elif spec in self.installed or name in self.installed:
            name = spec if spec in self.installed else name
            self._load(name, partial(discovery.import_entry, self.installed[name]))
        else:
            self._load(name, partial(discovery.import_named, spec, [*BUILT_IN, *self.installed]))

    def _load(self, name: str, importer: Callable[[], object]) -> None:
        self._seen.add(name)
        if _short(name) in self.turned_off or name in self.loaded:
            return
        try:
            plugin = importer()
        except UsageError:
            raise
        except (Exception, SystemExit) as error:
            raise UsageError(
                f"plugin {name!r} could not be loaded: {type(error).__name__}: {error} "
                f"({log_traceback(error, scratch_log(), Masker())}; "
                f"-p no:{_short(name)} turns it off)"
            ) from None
        self.add(plugin, name)

    def _name_of_object(self, plugin: object) -> str:
        name = getattr(plugin, "__name__", None) or type(plugin).__name__
        return f"{name}-{id(plugin):x}" if name in self.loaded else name

    def extensions(self, project: Path) -> Extensions:
        ours = {*fields_of(PlaybookKeys), *fields_of(RoleKeys)} - YIELDING_KEYS
        keys = {offered.name: offered for offered in reversed(self.hook.looppool_keys())}
        if clashes := keys.keys() & ours:
            name = min(clashes)
            raise UsageError(f"a plugin adds the key {name!r}, which is looppool's (rename it)")
        # Turning a plugin off must not turn the keys that a playbook has for it into mistakes.
        unread = {name: PluginKeys(name, object, object) for name in self.turned_off - ours}
        return Extensions(
            _merged(self.hook.looppool_agents()),
            _merged(self.hook.looppool_template_functions(cwd=project)),
            unread | keys,
            _merged(self.hook.looppool_task_sources(cwd=project)),
        )

    def flag_defaults(self) -> dict[str, Any]:
        parser = argparse.ArgumentParser(add_help=False)
        self.hook.looppool_addoption(parser=parser)
        return {action.dest: parser.get_default(action.dest) for action in parser._actions}

    def masker(self) -> Masker:
        return Masker(secret for secrets in self.hook.looppool_secrets() for secret in secrets)


def _new_manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("looppool")
    manager.add_hookspecs(hookspecs)
    innermost = hookspecs.hookimpl(wrapper=True, trylast=True)(raise_afterwards)
    wrappers = SimpleNamespace(**dict.fromkeys(NOTIFICATIONS, innermost))
    manager.register(wrappers, "looppool.isolation")
    return manager


def _absolute(spec: str, folder: Path | None) -> str:
    is_path = spec.endswith(".py") and not spec.startswith("no:")
    return os.path.abspath((folder or Path()) / spec) if is_path else spec


def _short(spec: str) -> str:
    """A plugin's short name: `otel`, `looppool-otel` and `path/to/otel.py` all give `otel`."""
    return Path(spec).stem if spec.endswith(".py") else spec.removeprefix("looppool-")


def _turns_off(spec: str) -> str | None:
    return _short(spec.removeprefix("no:")) if spec.startswith("no:") else None


def _names_turned_off(specs: Iterable[str]) -> set[str]:
    return {name for spec in specs if (name := _turns_off(spec))}


def _merged(offers: list[dict[str, Any]]) -> dict[str, Any]:
    """Merge a hook's results so that the latest plugin wins. pluggy calls that one first."""
    return {name: value for offer in reversed(offers) for name, value in offer.items()}
