"""Finding and loading plugins, and saying which of them raised. Each run has its own."""

import argparse
import importlib
import os
import sys
import traceback
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pluggy

from looppool import hookspecs
from looppool.engine import dispatch
from looppool.errors import UsageError, suggest
from looppool.model.masking import Masker
from looppool.model.runs import Extensions
from looppool.model.schema import PlaybookKeys, RoleKeys
from looppool.model.sources import PlaybookError, Problem, Source
from looppool.playbook.converting import fields_of
from looppool.playbook.gathering import required_plugins

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

BUILT_IN = (
    *("agents", "shell", "ask", "usage_limits", "redaction"),
    *("changes", "guards", "board", "reports", "console"),
)
"""Modules of `looppool.builtin`. `-p no:NAME` turns one off like any other."""


class Plugins:
    def __init__(
        self,
        requested: Iterable[str | object] = (),
        folder: Path | None = None,
        *,
        installed: bool = True,
    ) -> None:
        """`requested` is as for `-p`: names, `no:NAME`, paths from `folder`, or plugin objects."""
        self.manager = pluggy.PluginManager("looppool")
        self.manager.add_hookspecs(hookspecs)
        self.manager.register(dispatch, "engine")
        self.hook = self.manager.hook
        self.specs: list[str] = []
        """What was requested, as a resume must request it again."""
        requested = list(requested)
        names = [spec for spec in requested if isinstance(spec, str)]
        turned_off = {spec.removeprefix("no:") for spec in names if spec.startswith("no:")}
        for name in turned_off:
            self.manager.set_blocked(name) if name != "engine" else None
        for name in BUILT_IN:
            self._load(name, f"looppool.builtin.{name}")
        for name in self.installed if installed else ():
            self._load(name, name)
        for spec in requested:
            if not isinstance(spec, str):
                self._register(
                    spec, getattr(spec, "__name__", None) or f"{type(spec).__name__}-{id(spec):x}"
                )
                continue
            self.specs.append(
                os.path.abspath((folder or Path()) / spec) if spec.endswith(".py") else spec
            )
            if not spec.startswith("no:"):
                self._request(self.specs[-1])

    @cached_property
    def installed(self) -> "dict[str, EntryPoint]":
        from importlib.metadata import entry_points

        return {entry.name: entry for entry in entry_points(group="looppool")}

    def require(self, source: Source) -> None:
        """Load what a playbook lists under `plugins`."""
        problems = []
        for spec, place in required_plugins(source):
            try:
                self._request(spec)
            except UsageError as error:
                problems.append(Problem(place, str(error)))
        if problems:
            raise PlaybookError(problems)

    def _request(self, spec: str) -> None:
        name = Path(spec).stem if spec.endswith(".py") else spec
        if name not in self.installed:
            name = name.removeprefix("looppool-")
        taken = self.manager.get_plugin(name)
        if spec.endswith(".py") and taken and getattr(taken, "__file__", None) != spec:
            name = spec
        self._load(name, spec)

    def _load(self, name: str, spec: str) -> None:
        if self.manager.is_blocked(name) or self.manager.has_plugin(name):
            return
        try:
            plugin = self._import(spec)
        except UsageError:
            raise
        except Exception as error:
            where = traceback.extract_tb(error.__traceback__)[-1]
            place = "" if isinstance(error, SyntaxError) else f" at {where.filename}:{where.lineno}"
            raise UsageError(
                f"plugin {name!r} could not be loaded: {type(error).__name__}: {error}{place} "
                f"(mend it, or turn it off with -p no:{name})"
            ) from None
        self._register(plugin, name)

    def _import(self, spec: str) -> object:
        if spec.endswith(".py"):
            return _import_file(spec)
        if not spec.startswith("looppool.builtin.") and spec in self.installed:
            return self.installed[spec].load()
        try:
            return importlib.import_module(spec)
        except ModuleNotFoundError as error:
            if not f"{spec}.".startswith(f"{error.name}."):
                raise
        near = suggest(spec, [*BUILT_IN, *self.installed])
        way_out = near if near.endswith("?") else "install it, or give the path of a .py file"
        raise UsageError(f"plugin {spec!r} is not installed ({way_out})")

    def _register(self, plugin: object, name: str) -> None:
        if self.manager.is_registered(plugin):
            return
        known = [hook for hook in vars(hookspecs) if hook.startswith("looppool_")]
        for attribute in dir(plugin):
            marks = self.manager.parse_hookimpl_opts(plugin, attribute)
            hook = (marks and marks.get("specname")) or attribute
            if marks is None and attribute in known:
                raise UsageError(f"plugin {name!r}: {hook} is not marked (add @looppool.hookimpl)")
            if marks is not None and hook not in known and not marks.get("optionalhook"):
                raise UsageError(f"plugin {name!r}: unknown hook {hook!r} ({suggest(hook, known)})")
        try:
            self.manager.register(plugin, name)
        except pluggy.PluginValidationError as error:
            said = " ".join(str(error).split())
            raise UsageError(f"plugin {name!r}: {said} (see docs/hooks.md)") from None

    def extensions(self, project: Path) -> Extensions:
        keys = {offered.name: offered for offered in reversed(self.hook.looppool_keys())}
        for name in keys.keys() & {*fields_of(PlaybookKeys), *fields_of(RoleKeys)}:
            raise UsageError(f"a plugin adds the key {name!r}, which is looppool's (rename it)")
        return Extensions(
            _merged(self.hook.looppool_agents()),
            _merged(self.hook.looppool_template_functions(cwd=project)),
            keys,
        )

    def flag_defaults(self) -> dict[str, Any]:
        parser = argparse.ArgumentParser(add_help=False)
        self.hook.looppool_addoption(parser=parser)
        return {action.dest: parser.get_default(action.dest) for action in parser._actions}

    def masker(self) -> Masker:
        return Masker(secret for secrets in self.hook.looppool_secrets() for secret in secrets)

    def culprit(self, error: BaseException) -> str | None:
        """The plugin from outside the box, and its hook, that an exception came out of."""
        blamed = None
        for frame, _ in traceback.walk_tb(error.__traceback__):
            for name, plugin, hooks in self._implementations():
                module = plugin if isinstance(plugin, ModuleType) else None
                is_ours = name == "engine" or name in BUILT_IN
                if hook := hooks.get(frame.f_code):
                    blamed = None if is_ours else f"{name!r} in {hook}"
                elif module and not is_ours and not blamed and _is_within(frame.f_globals, module):
                    blamed = repr(name)
        return blamed

    def _implementations(self) -> Iterator[tuple[str, object, dict[Any, str]]]:
        for name, plugin in self.manager.list_name_plugin():
            callers = (self.manager.get_hookcallers(plugin) or []) if plugin else []
            yield (
                name,
                plugin,
                {
                    getattr(impl.function, "__code__", None): caller.name
                    for caller in callers
                    for impl in caller.get_hookimpls()
                    if impl.plugin is plugin
                },
            )


def _merged(offers: list[dict[str, Any]]) -> dict[str, Any]:
    """pluggy calls the latest plugin first, and the latest is to win."""
    return {name: value for offer in reversed(offers) for name, value in offer.items()}


def _is_within(namespace: dict[str, Any], module: ModuleType) -> bool:
    return str(namespace.get("__name__")).partition(".")[0] == module.__name__.partition(".")[0]


def _import_file(path: str) -> ModuleType:
    if not os.path.isfile(path):
        raise UsageError(f"plugin file {path} does not exist (mend the path)")
    module = ModuleType(f"looppool_plugin_{Path(path).stem}_{abs(hash(path)):x}")
    module.__file__ = path
    sys.modules[module.__name__] = module  # dataclasses look their module up there
    exec(compile(Path(path).read_bytes(), path, "exec"), vars(module))  # leaves no __pycache__
    return module
