"""Where plugins come from: entry points, modules and files."""

import importlib
import os
import sys
from collections.abc import Iterable
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from looppool.errors import UsageError, suggest

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

_GROUP = "looppool"


def entry_points() -> "list[EntryPoint]":
    """The installed plugins in order of name, so that every machine loads them alike."""
    if not _may_have_entry_points():
        return []
    from importlib import metadata

    return sorted(metadata.entry_points(group=_GROUP), key=lambda entry: (entry.name, entry.value))


def _may_have_entry_points() -> bool:
    """False only where `importlib.metadata`, which is slow to import, would find none."""
    finders = (finder for finder in sys.meta_path if finder is not PathFinder)
    if any(hasattr(finder, "find_distributions") for finder in finders):
        return True
    return any(_may_declare_group(os.fspath(folder) or ".") for folder in sys.path)


def _may_declare_group(folder: str) -> bool:
    try:
        names = os.listdir(folder)
    except OSError:
        return os.path.isfile(folder)  # a zip, which is not looked into here
    for name in names:
        if name.lower().endswith((".dist-info", "egg-info")):
            try:
                with open(os.path.join(folder, name, "entry_points.txt"), "rb") as file:
                    if f"[{_GROUP}]".encode() in file.read():
                        return True
            except OSError:
                continue
    return False


def import_entry(entry: "EntryPoint") -> object:
    return _instance(entry.load())


def import_built_in(place: str) -> object:
    """`place` is a module of `looppool.builtin`, or a class in one, as an entry point gives it."""
    name, _, attribute = place.partition(":")
    module = importlib.import_module(f"looppool.builtin.{name}")
    return _instance(getattr(module, attribute) if attribute else module)


def _instance(plugin: object) -> object:
    """Each run gets its own instance of a class, in which it can keep what it knows of the run."""
    return plugin() if isinstance(plugin, type) else plugin


def import_named(name: str, known: Iterable[str]) -> ModuleType:
    """Import a plugin by its module's name, for one that has no entry point."""
    try:
        if all(part.isidentifier() for part in name.split(".")):
            module = importlib.import_module(name)
            if any(key.startswith("looppool_") for key in vars(module)):
                return module
    except ModuleNotFoundError as error:
        is_itself_missing = f"{name}.".startswith(f"{error.name}.")
        if not is_itself_missing:  # the plugin is there, and lacks a module that it imports
            raise
    near = suggest(name, known)
    is_misspelt = near.endswith("?")
    way_out = near if is_misspelt else "install it, or give the path of a .py file"
    raise UsageError(f"plugin {name!r} is not installed ({way_out})")


def is_module(name: str) -> bool:
    """True if Python could import that name from a file. A mere folder does not count."""
    spec = PathFinder.find_spec(name)
    return bool(spec and spec.origin)


def import_file(path: str) -> ModuleType:
    if not os.path.isfile(path):
        raise UsageError(f"plugin file {path} does not exist (mend the path)")
    module = ModuleType(f"looppool_plugin_{abs(hash(path)):x}")
    module.__file__ = path
    sys.modules[module.__name__] = module  # dataclasses look their module up there
    exec(compile(Path(path).read_bytes(), path, "exec"), vars(module))  # leaves no __pycache__
    return module


def module_of(plugin: object) -> ModuleType | None:
    return plugin if isinstance(plugin, ModuleType) else sys.modules.get(type(plugin).__module__)


def file_of(plugin: object) -> str | None:
    return getattr(module_of(plugin), "__file__", None)
