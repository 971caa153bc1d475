"""Write the parts of the docs that are made from the code: `make docs`.

Each part stands between `<!-- generated: NAME -->` and `<!-- end -->`.
"""

import argparse
import importlib
import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Protocol, get_args

import msgspec

from docs import public_types
from looppool import Agent, hookspecs
from looppool.cli import COMMANDS
from looppool.pluginmanager.manager import Plugins
from looppool.pluginmanager.validation import HOOKS
from looppool.types import playbook as schema
from looppool.types.units import format_duration

DOCS = Path(__file__).parent
_PART = re.compile(r"(<!-- generated: (.*?) -->\n).*?(?=<!-- end -->)", re.S)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    for cells in (headings, ["---"] * len(headings), *rows):
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def keys(struct: type[msgspec.Struct]) -> Iterator[str]:
    """Yield the table of a playbook's keys. That of a role's also says which kinds take each."""
    is_role = struct is schema.RoleKeys
    rows = []
    for field in msgspec.structs.fields(struct):
        kind, *notes = get_args(field.type)
        choices = [f"`{word}`" for word in get_args(kind) if isinstance(word, str)]
        meaning = (f"{', '.join(choices)}. " if choices else "") + notes[-1].description
        owners = [takers(field.encode_name)] if is_role else []
        rows.append([f"`{field.encode_name}`", *owners, shown(field.name, field.default), meaning])
    return table(["Key", *(["For"] if is_role else []), "Default", "Meaning"], rows)


def takers(key: str) -> str:
    kinds = [kind for kind, taken in schema.KEYS_OF_KIND.items() if key in taken]
    return "any" if len(kinds) == len(schema.KEYS_OF_KIND) else ", ".join(kinds)


def shown(name: str, default: Any) -> str:
    if isinstance(default, float) and name in schema.UNITS:
        return format_duration(default)
    return f"`{default}`".lower() if isinstance(default, int | str) and default != "" else ""


def commands() -> Iterator[str]:
    known: set[str] = set()
    for name in COMMANDS:
        make = importlib.import_module(f"looppool.cli.{name}").parser
        parser = make(Plugins(installed=False)) if name in ("play", "resume") else make()
        rows = {spelling(action): action.help or "" for action in parser._actions[1:]}
        notes = [parser.description, parser.epilog]
        if name == "resume":
            rows = {flag: about for flag, about in rows.items() if flag not in known}
            notes.append("It also takes the flags of `play`, from `--set` on.")
        known = set(rows)
        yield from (f"## `looppool {name}`", "", " ".join(filter(None, notes)), "")
        if rows:
            yield from (*table(["Argument", "Meaning"], rows.items()), "")


def spelling(action: argparse.Action) -> str:
    value = str(action.metavar or action.dest.upper()) if action.nargs != 0 else ""
    if action.nargs in ("*", "+"):
        value += "..."
    if action.nargs in ("?", "*"):
        value = f"[{value}]"
    return f"`{' '.join(filter(None, [', '.join(action.option_strings), value]))}`"


def hooks() -> Iterator[str]:
    _, _, order, rest = (hookspecs.__doc__ or "").split("\n\n", 3)
    yield from ("```text", inspect.cleandoc(f"\n{order}"), "```", "", rest)
    for name in HOOKS:
        hook = getattr(hookspecs, name)
        signature = f"def {name}{inspect.signature(hook)}".replace("'", "")
        yield from (f"### `{name}`", "", f"```python\n{signature}\n```", "")
        yield from (inspect.getdoc(hook) or "", "")


def types() -> Iterator[str]:
    for module, kinds in public_types.by_module().items():
        yield from (f"## In `{module}`" if module else "## Types that you are only handed", "")
        for kind in kinds:
            yield from one_type(kind)


def one_type(kind: type) -> Iterator[str]:
    """Yield a type's section. Only an interface has its methods listed as well as its fields."""
    rows = [
        (f"`{name}`", f"`{public_types.spelling(hint)}`" if hint else "", one_line(meaning))
        for name, hint, meaning in public_types.fields(kind)
    ]
    bases = [base.__name__ for base in kind.__bases__ if base.__module__.startswith("looppool")]
    about = [one_line(public_types.docstring(kind))]
    about += [f"It is a kind of [`{base}`](#{base.lower()})." for base in bases]
    yield from (f"### `{kind.__name__}`", "", " ".join(about).strip(), "")
    if rows:
        yield from (*table(["Field", "Type", "Meaning"], rows), "")
    if Protocol in kind.__bases__ or kind is Agent:
        methods = [
            (f"`{public_types.signature(method)}`", one_line(method.__doc__))
            for method in public_types.methods(kind)
        ]
        yield from (*table(["Method", "Meaning"], methods), "")


def one_line(text: str) -> str:
    return " ".join(text.split())


PARTS: dict[str, Callable[[], Iterable[str]]] = {
    "top-level keys": partial(keys, schema.PlaybookKeys),
    "role keys": partial(keys, schema.RoleKeys),
    "route keys": partial(keys, schema.Branch),
    "require keys": partial(keys, schema.Requirement),
    "proof keys": partial(keys, schema.ProofKeys),
    "metric keys": partial(keys, schema.MetricKeys),
    "sandbox keys": partial(keys, schema.SandboxKeys),
    "budget keys": partial(keys, schema.Budget),
    "matrix keys": partial(keys, schema.AxisKeys),
    "workspace keys": partial(keys, schema.Workspace),
    "commands": commands,
    "hooks": hooks,
    "types": types,
}


def regenerated(page: Path) -> str:
    return _PART.sub(lambda part: part[1] + "\n".join([*PARTS[part[2]](), ""]), page.read_text())


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        page.write_text(regenerated(page))
