"""A description of looppool's public interface, found by public ways alone.

A description maps each subject, such as a name, a flag or a key, to its traits. An argument's
subject is `OWNER(NAME)`, and it has the trait `optional` unless it is required. In a file, each
line is `SUBJECT: TRAIT; TRAIT`.
"""

import dataclasses
import enum
import importlib
import inspect
import re
import typing
from collections import defaultdict
from contextlib import redirect_stdout, suppress
from io import StringIO
from types import UnionType

import msgspec

import looppool
from looppool import cli, hookspecs, supervisor, testing
from tests.support.inner_pytest import looppool_here

_NOT_PROMISED = re.compile(
    r"""looppool\.(
        records\.(Answer|Budget|Ending|Kind|Source|SpawnResult|Spent) | events\.ToolCall
        | supervisor\.(SpawnResult|ToolCall)[.(]
        | StoredRun\.layout | testing\.(Played|Playground)\(
        | testing\.ModelServer\.(?!url|requests|__enter__|__exit__)
        | RunInfo\.(budget|options)\( | RunInfo\.options\.updated
    )""",
    re.X,
)
"""These are incidental imports, repeats, and plumbing that takes or gives private types."""
_JSON_TYPES = {str: "text", bool: "boolean", int: "number", float: "number", list: "list"}


def describe(project, playground):
    description = defaultdict(set)
    for subject, *traits in (
        *_library(playground),
        *_hooks(),
        *_commands(),
        *_playbook_keys(looppool_here(project, "schema").json),
        *_built_in(project),
        *_json_fields(project),
    ):
        if not _NOT_PROMISED.match(subject):
            description[subject].update(traits)
    return dict(description)


def dump(description):
    lines = (f"{subject}: {'; '.join(sorted(traits))}" for subject, traits in description.items())
    return "".join(sorted(f"{line.removesuffix(': ')}\n" for line in lines))


def load(text):
    lines = (line.partition(": ") for line in text.splitlines())
    return {subject: set(filter(None, traits.split("; "))) for subject, _, traits in lines}


def _library(playground):
    yield "looppool.__version__", type(looppool.__version__).__name__
    for path, module in {
        "looppool": looppool,
        "looppool.events": looppool.events,
        "looppool.records": looppool.records,
        "looppool.supervisor": supervisor,
        "looppool.testing": testing,
    }.items():
        for name in getattr(module, "__all__", None) or _names_in(module):
            yield from _value(f"{path}.{name}", getattr(module, name))
    yield from _instances(playground)


def _names_in(module):
    for name, value in vars(module).items():
        is_foreign = inspect.ismodule(value) or getattr(typing, name, None) is value
        if inspect.isclass(value) or inspect.isfunction(value):
            is_foreign = not _is_ours(value)
        if not name.startswith("_") and not is_foreign:
            yield name


def _is_ours(value):
    return value.__module__.startswith("looppool")


def _value(subject, value):
    if inspect.isclass(value):
        yield from _class(subject, value)
    elif inspect.isfunction(value) or inspect.ismethod(value):
        yield subject, "callable"
        yield from _arguments(subject, inspect.signature(value).parameters.values())
    elif isinstance(value, enum.Enum):
        yield subject, f"is {value.value!r}"
    else:
        is_choice = typing.get_origin(value) in (typing.Literal, typing.Union, UnionType)
        choices = typing.get_args(value) if is_choice else ()
        yield subject, *(f"may be {getattr(choice, '__name__', choice)}" for choice in choices)


def _class(subject, cls):
    ours = [base for base in cls.__mro__ if _is_ours(base)]
    bases = [base for base in cls.__mro__[1:] if base in (*ours, str, Exception)]
    yield subject, "callable", *(f"extends {base.__name__}" for base in bases)
    members = {name for base in ours for name in vars(base) if not name.startswith("_")}
    members |= {name for name in ("__enter__", "__exit__", "__add__") if hasattr(cls, name)}
    if issubclass(cls, enum.Enum):
        members = members - {"__add__"} | set(cls.__members__)
    elif hasattr(cls, "__struct_fields__"):
        yield from _arguments(subject, _struct_parameters(cls))
        if tag := cls.__struct_config__.tag:
            yield subject, f"tagged {tag}"
    elif any("__init__" in vars(base) for base in ours) and typing.Protocol not in cls.__mro__:
        yield from _arguments(subject, inspect.signature(cls).parameters.values())
    if dataclasses.is_dataclass(cls):
        members |= {field.name for field in dataclasses.fields(cls)}
    for name in members:
        yield from _value(f"{subject}.{name}", getattr(cls, name, None))


def _struct_parameters(struct):
    """`inspect.signature` fails on a struct that has a type which is imported only for mypy."""
    names, parameter = struct.__struct_fields__, inspect.Parameter
    defaults = dict(zip(reversed(names), reversed(struct.__struct_defaults__), strict=False))
    for name in names:
        is_positional = name in struct.__match_args__
        kind = parameter.POSITIONAL_OR_KEYWORD if is_positional else parameter.KEYWORD_ONLY
        default = defaults.get(name, msgspec.NODEFAULT)
        is_required = default is msgspec.NODEFAULT
        yield parameter(name, kind, default=parameter.empty if is_required else default)


def _arguments(owner, parameters):
    parameters = [parameter for parameter in parameters if parameter.name != "self"]
    for position, parameter in enumerate(parameters, 1):
        kind, default = parameter.kind, parameter.default
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(kind)
        subject = f"{owner}({stars or parameter.name})"
        if kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            yield subject, "by name"
        if kind not in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD):
            yield subject, f"position {position}"
        if stars or default is not parameter.empty:
            yield subject, "optional"
        is_simple = default is None or default == () or type(default) in (bool, int, float, str)
        if is_simple and parameter.name != "v":  # A record's `v` follows the format.
            yield subject, f"default {default!r}"


def _instances(playground):
    """Describe what only an object shows: its attributes, and types that have no public name."""
    runs = []

    class Observer:
        @looppool.hookimpl
        def looppool_run_start(self, run):
            runs.append(run)

    played = playground.play("roles:\n  only: {run: 'true'}\n", plugins=[Observer()])
    (run,) = runs
    yield from _class("looppool.RunInfo.budget", type(run.budget))
    yield from _class("looppool.RunInfo.options", type(run.options))
    yield from ((f"looppool.RunInfo.options.flags[{name}]",) for name in run.options.flags)
    with testing.ModelServer(lambda request: testing.Reply("")) as server:
        for subject, instance in {
            "looppool.StoredRun": played.run,
            "looppool.testing.ModelServer": server,
            "looppool.testing.Played": played,
            "looppool.testing.Playground": playground,
        }.items():
            yield from ((f"{subject}.{n}",) for n in vars(instance) if not n.startswith("_"))


def _hooks():
    """A hook may gain any argument, since a plugin names only those that it wants."""
    for name, hook in vars(hookspecs).items():
        if name.startswith("looppool_"):
            results = "the first result" if hook.looppool_spec["firstresult"] else "every result"
            arguments = (f"gives {argument}" for argument in inspect.signature(hook).parameters)
            yield f"hook {name}", f"takes {results}", *arguments


def _commands():
    for flag in ("--version", "-V"):
        if looppool.__version__ in _printed(flag):
            yield (f"command looppool {flag}",)
    for command in re.findall(r"^ +([a-z]+)  ", _printed("--help"), re.M):
        subject = f"command looppool {command}"
        yield (subject,)
        # Only the help has the flags that built-in plugins add.
        for spellings in re.findall(r"^  (-\S+(?: \S+)*)", _printed(command, "--help"), re.M):
            value = "takes a value" if " " in spellings.split(", ")[-1] else "takes no value"
            yield from ((f"{subject} {flag.split()[0]}", value) for flag in spellings.split(", "))
        actions = importlib.import_module(f"looppool.cli.{command}").parser()._actions
        positionals = [action for action in actions if not action.option_strings]
        for position, action in enumerate(positionals, 1):
            traits = {"?": ["optional"], "*": ["optional", "many"], "+": ["many"]}
            yield f"{subject}({position})", *traits.get(action.nargs, [])
        yield from ((f"{subject}({a.dest})",) for a in actions if a.option_strings and a.required)


def _printed(*args):
    with redirect_stdout(StringIO()) as out, suppress(SystemExit):
        cli.main(args)
    return out.getvalue()


def _playbook_keys(schema):
    def walk(node, path, references):
        if (reference := node.get("$ref")) and reference not in references:
            target = schema["definitions"][reference.rpartition("/")[2]]
            yield from walk(target, path, {*references, reference})
        subject = f"key {'.'.join(path) or '.'}"
        types = node.get("type", [])
        if "pattern" not in node:  # That is a template, or a number that is written as text.
            yield subject, *{*([types] if isinstance(types, str) else types)} - {"null"}
        yield subject, *(f"may be {w}" for w in node.get("enum", ()) if str(w).islower())
        if node.get("default") is not None:
            yield subject, f"default {node['default']!r}"
        for option in (*node.get("anyOf", ()), *node.get("oneOf", ()), *node.get("allOf", ())):
            yield from walk(option, path, references)
        for name, child in node.get("properties", {}).items():
            yield from walk(child, (*path, name), references)
        if isinstance(child := node.get("additionalProperties"), dict):
            yield from walk(child, (*path, "*"), references)

    return walk(schema, (), set())


def _built_in(project):
    for plugin in looppool_here(project, "plugins", "--json").json:
        name = plugin["name"]
        if plugin["source"] == "built in":
            after = looppool_here(project, "plugins", "--json", "-p", f"no:{name}").json
            if not next(entry["enabled"] for entry in after if entry["name"] == name):
                yield f"plugin {name}", "can be turned off"
    for playbook in looppool_here(project, "list", "--json").json["playbooks"]:
        subject = f"playbook {playbook['name']}"
        yield (subject,)
        for name, default in playbook["vars"].items():
            yield f"{subject}({name})", *([] if default is None else ["optional"])


def _json_fields(project):
    """The fields of `show --json` are held by the golden files."""
    project.write(
        "pool.yml",
        """
        matrix: {item: [a, b, c]}
        workspace: {merge: false}
        roles: {only: {prompt: Go, agent: {command: [cat]}, next: complete}}
        """,
    )
    project.commit()
    for command in (
        "play pool.yml --collect-only",
        "play pool.yml --limit 1",
        "resume --collect-only",
        "resume --limit 1",
        "runs",
        "runs --prune --keep 0 --resumable --dry-run",
        "list",
        "plugins",
        "doctor",
    ):
        printed = looppool_here(project, *command.split(), "--json").json
        yield from _fields(f"json `{command}` ", printed)


def _fields(subject, value):
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _fields(f"{subject}.{name}", {} if name == "vars" else item)
    elif isinstance(value, list):
        for item in value:
            yield from _fields(f"{subject}[]", item)
    yield subject.strip(), *filter(None, [_JSON_TYPES.get(type(value))])
