"""Registering and calling hooks, so that a plugin's mistake is its own and harms no other."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import pluggy

from looppool import hookspecs
from looppool.errors import UsageError, suggest
from looppool.runner import spawn as dispatch
from looppool.types.agent import Agent
from looppool.types.runs import PluginKeys, Subcommand

ENGINE = "looppool.engine"
"""The name under which the engine's own hooks are registered."""
HOOKS = tuple(name for name in vars(hookspecs) if name.startswith("looppool_"))

_NEWS = frozenset(
    f"looppool_{name}"
    for name in ("run_start", "play_start", "event", "record", "play_end", "run_end")
)
"""Every plugin hears these, even if one before it raises: a report is written all the same."""


class Manager(pluggy.PluginManager):
    def __init__(self) -> None:
        super().__init__("looppool")
        self.add_hookspecs(hookspecs)
        self.register(dispatch, ENGINE)

    def add(self, plugin: object, name: str) -> None:
        """Register a plugin, unless one of its hooks would silently never be called."""
        if self.is_registered(plugin):
            return
        if isinstance(plugin, type):
            raise UsageError(f"plugin {name!r} is a class (give an instance of it)")
        for attribute in dir(plugin):
            if mistake := self._mistake_in(plugin, attribute):
                raise UsageError(f"plugin {name!r}: {mistake}")
        try:
            self.register(plugin, name)
        except pluggy.PluginValidationError as error:
            raise UsageError(f"plugin {name!r}: {' '.join(str(error).split())}") from None

    def _mistake_in(self, plugin: object, attribute: str) -> str | None:
        marks = self.parse_hookimpl_opts(plugin, attribute)
        if marks is None:
            meant = attribute.startswith("looppool_") and callable(getattr(plugin, attribute))
            return f"{attribute} is not marked (add @looppool.hookimpl)" if meant else None
        hook, function = marks.get("specname") or attribute, getattr(plugin, attribute)
        if hook not in HOOKS:
            is_optional = marks.get("optionalhook")
            return None if is_optional else f"unknown hook {hook!r} ({suggest(hook, HOOKS)})"
        if inspect.iscoroutinefunction(function):
            return f"{hook} would never be awaited (remove `async`)"
        is_wrapper = marks.get("wrapper") or marks.get("hookwrapper")
        if inspect.isgeneratorfunction(function) and not is_wrapper and hook not in _OFFERS:
            return f"{hook} yields (mark it @looppool.hookimpl(wrapper=True))"
        offered = getattr(self.hook, hook).spec.argnames
        for name in pluggy.HookImpl(plugin, "", function, marks).argnames:
            if name not in offered:
                return f"{hook} has no argument {name!r} ({suggest(name, offered)})"
        return None

    def _hookexec(
        self,
        hook_name: str,
        methods: Sequence[pluggy.HookImpl],
        kwargs: Mapping[str, object],
        firstresult: bool,
    ) -> Any:
        """pluggy makes every call through this."""
        one_by_one = hook_name in _NEWS or hook_name in _OFFERS
        if not one_by_one or any(method.wrapper or method.hookwrapper for method in methods):
            return self._call(hook_name, methods, kwargs, firstresult)
        results, errors = [], []
        for method in reversed(methods):
            try:
                for result in self._call(hook_name, [method], kwargs, False):
                    results.append(_vetted(hook_name, method.plugin_name, result))
            except Exception as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return results

    def _call(self, *call: Any) -> Any:
        try:
            return super()._hookexec(*call)
        except SystemExit as exit:  # it would end a worker's thread, and leave its play open
            error = RuntimeError(f"sys.exit({exit.code!r}) in a hook")
            raise error.with_traceback(exit.__traceback__) from None


def _is_agent(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Agent)


def _mapping_to(fits: Callable[[object], bool]) -> Callable[[Any], bool]:
    return lambda offer: isinstance(offer, Mapping) and all(map(fits, offer.values()))


def _list_of(*types: type) -> Callable[[Any], bool]:
    return lambda offer: isinstance(offer, list) and all(isinstance(x, types) for x in offer)


_OFFERS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "looppool_commands": (_list_of(Subcommand), "a list of Subcommand"),
    "looppool_keys": (lambda offer: isinstance(offer, PluginKeys), "a PluginKeys"),
    "looppool_agents": (_mapping_to(_is_agent), "a mapping of names to subclasses of Agent"),
    "looppool_template_functions": (_mapping_to(callable), "a mapping of names to functions"),
    "looppool_secrets": (_list_of(str, re.Pattern), "a list of texts and patterns"),
}
"""Hooks whose results are used far from the plugin, where it could no longer be named."""


def _vetted(hook: str, plugin: str, offer: Any) -> Any:
    if hook not in _OFFERS:
        return offer
    fits, expected = _OFFERS[hook]
    if isinstance(offer, Iterable) and not isinstance(offer, str | Mapping):
        offer = list(offer)
    if not fits(offer):  # its value is not shown, since it may be a secret
        raise UsageError(f"plugin {plugin!r}: {hook} must return {expected}, or None")
    return offer
