"""Checking a plugin when it is loaded, and checking what its hooks hand back."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NoReturn

import msgspec
import pluggy

from looppool import hookspecs
from looppool.errors import LooppoolError, UsageError, suggest
from looppool.types.agent import Agent
from looppool.types.extensions import PluginKeys, Subcommand
from looppool.types.proof import Findings, TestResult
from looppool.types.spawns import SpawnResult

ENGINE = "looppool.runner"
"""The name under which the runner's own hooks are registered."""
HOOKS = tuple(name for name in vars(hookspecs) if name.startswith("looppool_"))


def is_wrapper(marks: Mapping[str, Any]) -> bool:
    """True if the options of a `hookimpl` make it either of pluggy's two kinds of wrapper."""
    return bool(marks.get("wrapper") or marks.get("hookwrapper"))


def mistake_in(plugin: object, attribute: str, manager: pluggy.PluginManager) -> str | None:
    """Say why an attribute that is meant as a hook would never be called, or return None."""
    marks = manager.parse_hookimpl_opts(plugin, attribute)
    if marks is None:
        meant = attribute.startswith("looppool_") and callable(getattr(plugin, attribute))
        return f"{attribute} is not marked (add @looppool.hookimpl)" if meant else None
    hook = marks.get("specname") or attribute
    function = getattr(plugin, attribute)
    if hook not in HOOKS:
        is_optional = marks.get("optionalhook")
        return None if is_optional else f"unknown hook {hook!r} ({suggest(hook, HOOKS)})"
    if inspect.iscoroutinefunction(function):
        return f"{hook} would never be awaited (remove `async`)"
    yields = inspect.isgeneratorfunction(function)
    if yields and not is_wrapper(marks) and hook not in _OFFERS:
        return f"{hook} yields (mark it @looppool.hookimpl(wrapper=True))"
    if is_wrapper(marks) and not yields:
        return f"{hook} is a wrapper, and must yield (add `return (yield)`)"
    offered = getattr(manager.hook, hook).spec.argnames
    for name in pluggy.HookImpl(plugin, "", function, marks).argnames:
        if name not in offered:
            return f"{hook} has no argument {name!r} ({suggest(name, offered)})"
    return None


def _is_agent(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Agent)


def _mapping_to(fits: Callable[[object], bool]) -> Callable[[Any], bool]:
    return lambda offer: isinstance(offer, Mapping) and all(map(fits, offer.values()))


def _list_of(*types: type) -> Callable[[Any], bool]:
    return lambda offer: isinstance(offer, list) and all(isinstance(x, types) for x in offer)


def fits_type(offer: object, annotation: Any) -> bool:
    """True if a value is what a stored run would read back as that type."""
    try:
        msgspec.convert(offer, annotation)
        msgspec.convert(msgspec.to_builtins(offer), annotation)
    except (TypeError, ValueError):
        return False
    return not isinstance(offer, Mapping)  # msgspec converts a mapping, but it is no struct yet


_OFFERS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "looppool_commands": (_list_of(Subcommand), "a list of Subcommand"),
    "looppool_keys": (lambda offer: isinstance(offer, PluginKeys), "a PluginKeys"),
    "looppool_agents": (_mapping_to(_is_agent), "a mapping of names to subclasses of Agent"),
    "looppool_template_functions": (_mapping_to(callable), "a mapping of names to functions"),
    "looppool_task_sources": (_mapping_to(callable), "a mapping of keys to functions"),
    "looppool_secrets": (_list_of(str, re.Pattern), "a list of texts and patterns"),
    "looppool_trial": (lambda offer: isinstance(offer, str), "a text"),
    "looppool_prove": (
        lambda offer: fits_type(offer, Findings),
        "Findings, with the documented types",
    ),
    "looppool_test_results": (
        lambda offer: _list_of(TestResult)(offer) and fits_type(offer, list[TestResult]),
        "a list of TestResult, with the documented types",
    ),
}
"""For each hook that offers something: a test of what it returns, and that test in words."""


def checked(hook: str, plugin: str, returned: Any) -> Any:
    """Check what a plugin's hook returned, and give it in the form in which looppool uses it."""
    if hook == "looppool_spawn":
        return _storable(returned, "an agent" if plugin == ENGINE else f"plugin {plugin!r}")
    if hook not in _OFFERS:
        return returned
    fits, expected = _OFFERS[hook]
    if isinstance(returned, Iterable) and not isinstance(returned, str | Mapping):
        returned = list(returned)
    if not fits(returned):  # its value is not shown, since it may be a secret
        raise UsageError(f"plugin {plugin!r}: {hook} must return {expected}, or None")
    return returned


def _storable(result: object, giver: str) -> SpawnResult:
    """A spawn's result as the journal will read it back."""
    try:
        if not isinstance(result, SpawnResult):
            raise TypeError(f"it is of type {type(result).__name__}")
        return msgspec.convert(msgspec.to_builtins(result, enc_hook=str), SpawnResult, strict=False)
    except (TypeError, ValueError) as error:
        raise LooppoolError(
            f"{giver} gave a bad result for a spawn: {error} "
            "(it must be a SpawnResult, with the documented types)"
        ) from None


_CHANGEABLE: dict[str, dict[str, tuple[tuple[type, ...], str]]] = {
    "looppool_before_spawn": {
        "prompt": ((str,), "a text"),
        "env": ((dict,), "a dict"),
        "cwd": ((Path, str), "a path"),
        "timeout": ((int, float), "a number of seconds"),
    },
    "looppool_before_program": {"argv": ((list,), "a list"), "env": ((dict,), "a dict")},
}
"""For each hook that may change its argument: each field's types, and those types in words."""


def check_changes(hook: str, plugin: str, arguments: Iterable[Any]) -> None:
    """Check the fields of a request or a program, which a plugin may have changed in place."""

    def refuse(name: str, value: object, wanted: str) -> NoReturn:
        what = f"{name} of type {type(value).__name__}"
        raise LooppoolError(f"plugin {plugin!r}: {hook} made {what} (it must be {wanted})")

    if hook not in _CHANGEABLE:
        return
    for changed in arguments:
        for name, (types, wanted) in _CHANGEABLE[hook].items():
            if not isinstance(value := getattr(changed, name), types):
                refuse(name, value, wanted)
        for name, value in changed.env.items():
            if not isinstance(value, str):
                refuse(f"env[{name!r}]", value, "a text")
