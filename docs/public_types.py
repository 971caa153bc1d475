"""Find looppool's public types, and read from the source what each of their fields means.

A type is public if a public module offers it, or if a hook or another public type hands it out. Its
fields are its annotated names, its properties, and the attributes that `__init__` sets.
"""

import ast
import enum
import functools
import inspect
import sys
import types
import typing
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

import looppool
import looppool.supervisor
import looppool.testing
from looppool import events, hookspecs, records
from looppool.pluginmanager.validation import HOOKS


class Field(NamedTuple):
    name: str
    type: Any
    """The annotation, or None for an attribute whose type the source does not state."""
    meaning: str


def by_module() -> dict[str | None, list[type]]:
    """List the public types by the module to import them from. None has those with no such name."""
    groups: dict[str | None, list[type]] = {}
    for module in (looppool, events, records, looppool.supervisor, looppool.testing):
        listed = [kind for group in groups.values() for kind in group]
        name = module.__name__.replace(".types.", ".")
        groups[name] = [kind for kind in _offered(module) if kind not in listed]
    named = {kind for group in groups.values() for kind in group}
    unnamed = _reachable(named | _in_hooks()) - named
    return groups | {None: sorted(unnamed, key=lambda kind: kind.__name__)}


def _offered(module: types.ModuleType) -> list[type]:
    if hasattr(module, "__all__"):
        values = [getattr(module, name) for name in module.__all__]
        return [value for value in values if inspect.isclass(value)]
    classes = [value for value in vars(module).values() if inspect.isclass(value)]
    return [kind for kind in classes if kind.__module__ == module.__name__]


def _in_hooks() -> set[type]:
    """hookspecs imports its types only for the type checker, so they are looked up here."""
    imports = ast.parse(inspect.getsource(hookspecs)).body
    (block,) = (statement for statement in imports if isinstance(statement, ast.If))
    names = dict(vars(hookspecs))
    exec(ast.unparse(ast.Module(block.body, [])), names)
    hints = [get_type_hints(getattr(hookspecs, hook), names) for hook in HOOKS]
    return set(_classes_in([kind for hint in hints for kind in hint.values()]))


def _reachable(kinds: set[type]) -> set[type]:
    found, pending = set(kinds), list(kinds)
    while pending:
        kind = pending.pop()
        handed_out = [field.type for field in fields(kind)]
        handed_out += [get_type_hints(method).get("return") for method in methods(kind)]
        new = set(_classes_in([*handed_out, *kind.__bases__])) - found
        found |= new
        pending += new
    return found


def _classes_in(annotation: Any) -> Iterator[type]:
    """Yield looppool's own classes in an annotation, or in a list of them."""
    if inspect.isclass(annotation) and annotation.__module__.startswith("looppool"):
        yield annotation
    for part in annotation if isinstance(annotation, list) else get_args(annotation):
        yield from _classes_in(part)


def methods(kind: type) -> list[Any]:
    """List the public methods that a class itself defines."""
    members = [getattr(kind, name) for name in vars(kind) if not name.startswith("_")]
    return [member for member in members if inspect.isfunction(member) or inspect.ismethod(member)]


def signature(method: Any) -> str:
    """Write a method's name and arguments, and the type that it returns."""
    whole = inspect.signature(method)
    arguments = [each for name, each in whole.parameters.items() if name != "self"]
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in arguments])
    return f"{method.__name__}{bare} -> {spelling(get_type_hints(method)['return'])}"


def docstring(kind: type) -> str:
    """Return what the source says of a class. `__doc__` may be a text that `dataclass` made up."""
    return ast.get_docstring(_definition(kind)) or ""


@functools.cache
def _definition(kind: type) -> ast.ClassDef:
    return ast.parse(inspect.getsource(kind)).body[0]


def fields(kind: type) -> list[Field]:
    """List the public fields that a class itself defines, in the order of its source."""
    found: list[Field] = []
    for statement, meaning in _documented(_definition(kind).body):
        match statement:
            case ast.AnnAssign(target=ast.Name(id=name)):
                found.append(_annotated(kind, name, meaning))
            case ast.Assign(targets=[ast.Name(id=name)]) if issubclass(kind, enum.Enum):
                found.append(Field(name, typing.Literal[kind[name].value], meaning))
            case ast.FunctionDef(name="__init__"):
                found += _attributes(kind, statement)
            case ast.FunctionDef(name=name):
                found += _property(name, vars(kind)[name])
    return [field for field in found if not field.name.startswith("_")]


def _documented(statements: list[ast.stmt]) -> Iterator[tuple[ast.stmt, str]]:
    """Pair each statement with the docstring that follows it, or else with an empty text."""
    for statement, following in pairwise([*statements, None]):
        match following:
            case ast.Expr(value=ast.Constant(value=str(text))):
                yield statement, text
            case _:
                yield statement, ""


def _annotated(kind: type, name: str, docstring: str) -> Field:
    """A playbook's key has its meaning in its annotation, where the JSON Schema finds it too."""
    notes = getattr(get_type_hints(kind, include_extras=True)[name], "__metadata__", ())
    return Field(name, get_type_hints(kind)[name], notes[-1].description if notes else docstring)


def _property(name: str, member: Any) -> Iterator[Field]:
    if isinstance(member, property | functools.cached_property):
        getter = member.fget if isinstance(member, property) else member.func
        yield Field(name, get_type_hints(getter)["return"], getter.__doc__ or "")


def _attributes(kind: type, init: ast.FunctionDef) -> Iterator[Field]:
    """An attribute has the type that it is annotated with, or that of the argument it is given."""
    module_names = vars(sys.modules[kind.__module__])
    arguments = get_type_hints(kind.__init__)
    for statement, meaning in _documented(init.body):
        match statement:
            case ast.AnnAssign(target=ast.Attribute(attr=name), annotation=annotation):
                yield Field(name, eval(ast.unparse(annotation), module_names), meaning)
            case ast.Assign(targets=[ast.Attribute(attr=name), *_], value=value):
                yield Field(name, arguments.get(ast.unparse(value)), meaning)
            case ast.Assign(targets=[ast.Tuple(elts=targets)]):  # these can have no docstring
                names = (each.attr for each in targets if isinstance(each, ast.Attribute))
                yield from (Field(name, None, "") for name in names)


def spelling(annotation: Any) -> str:
    """Write a type as its source would, but with its aliases spelt out."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is typing.Literal:
        return " | ".join(f'"{word}"' for word in parts)
    if origin in (typing.Union, types.UnionType):
        return " | ".join(spelling(part) for part in parts)
    if origin:
        return f"{origin.__name__}{spelling(list(parts))}"
    if isinstance(annotation, list):
        return f"[{', '.join(spelling(part) for part in annotation)}]"
    if annotation is ...:
        return "..."
    return "None" if annotation is types.NoneType else annotation.__name__
