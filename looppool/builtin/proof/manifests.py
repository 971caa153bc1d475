"""Files of which only a part belongs to the tests, such as `pyproject.toml`."""

import configparser
import io
import json
import re
from collections.abc import Callable, Collection, MutableMapping, Sequence
from pathlib import PurePosixPath
from typing import Any

import tomlkit

_KeyPath = tuple[str, ...]

_PYPROJECT = [
    *(("tool", name) for name in ("pytest", "coverage", "tox", "poe", "taskipy")),
    ("tool", "pdm", "scripts"),
    ("tool", "hatch", "envs"),
    ("project", "entry-points", "pytest11"),
]
_PACKAGE = [(key,) for key in ("scripts", "jest", "vitest", "mocha", "ava", "tap", "c8", "nyc")]
_CARGO = [("test",), ("lib", "test"), ("lib", "doctest"), ("package", "autotests")]
_INI_SECTION = re.compile(r"(tool:pytest|coverage:|tox:|testenv)")
_RUST_TESTS = re.compile(
    r"(^#\[cfg\(test\)\]\s*(?>#\[.*\]\s*){0,20}(?:pub )?mod \w+ \{.*\n(?:(?!\}).*\n)*\})", re.M
)


def is_manifest(path: str) -> bool:
    return _name(path) in ("pyproject.toml", "setup.cfg", "package.json", "cargo.toml")


def _name(path: str) -> str:
    return PurePosixPath(path).name.lower()


def has_test_part(path: str) -> bool:
    """A Rust source file counts too, since its unit tests are a module within it."""
    return is_manifest(path) or path.endswith(".rs")


def with_tests_of(path: str, rest: bytes, tests: bytes, programs: Collection[str]) -> bytes:
    """One version of a file, with the part that belongs to the tests taken from another.

    The settings of the `programs` that the command names belong to the tests too. If either
    version cannot be read, the whole of `tests` is given.
    """
    name = _name(path)
    try:
        own, other = rest.decode("utf-8-sig"), tests.decode("utf-8-sig")
        if name == "package.json":
            mixed = _mixed(
                own, other, _PACKAGE, json.loads, lambda d: json.dumps(d, indent=2) + "\n"
            )
        elif name.endswith(".toml"):
            keys = _CARGO if name == "cargo.toml" else _PYPROJECT + [("tool", p) for p in programs]
            mixed = _mixed(own, other, keys, tomlkit.parse, tomlkit.dumps)
        else:
            mixed = _ini(own, other, programs) if name == "setup.cfg" else _rust(own, other)
    except (ValueError, TypeError, configparser.Error, tomlkit.exceptions.TOMLKitError):
        return tests
    return rest if mixed == own else mixed.encode()


def _mixed(
    own: str,
    other: str,
    keys: Sequence[_KeyPath],
    load: Callable[[str], Any],
    dump: Callable[[Any], str],
) -> str:
    """The text of `own`, with the values that `other` has at these keys."""
    data, theirs = load(own), load(other or dump({}))
    is_changed = False
    for *way, key in keys:
        wanted = _table(theirs, way).get(key)
        if wanted == _table(data, way).get(key):
            continue
        is_changed = True
        table = data
        for step in way:
            table[step] = table.get(step, {})
            table = table[step]
        if wanted is None:
            del table[key]
        else:
            table[key] = wanted.unwrap() if hasattr(wanted, "unwrap") else wanted
    if not is_changed:
        return own
    return other if data == theirs else dump(data)


def _table(data: Any, way: list[str]) -> MutableMapping[str, Any]:
    for step in way:
        data = data.get(step) if isinstance(data, MutableMapping) else None
    return data if isinstance(data, MutableMapping) else {}


def _ini(own: str, other: str, programs: Collection[str]) -> str:
    def load(text: str) -> dict[str, dict[str, str]]:
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        parser.read_string(text)
        return {name: dict(parser[name]) for name in parser.sections()}

    def dump(sections: dict[str, dict[str, str]]) -> str:
        parser, text = configparser.ConfigParser(interpolation=None), io.StringIO()
        parser.read_dict(sections)
        parser.write(text)
        return text.getvalue()

    names = {*load(own), *load(other)}
    keys: list[_KeyPath] = [(n,) for n in sorted(names) if _INI_SECTION.match(n) or n in programs]
    return _mixed(own, other, keys, load, dump)


def _rust(own: str, other: str) -> str:
    """The modules under `#[cfg(test)]` are found by their layout, as rustfmt leaves it."""
    (code, own_modules), (other_code, modules) = _rust_parts(own), _rust_parts(other)
    if own_modules == modules:
        return own
    if code.split() == other_code.split():
        return other
    return "\n\n".join([code.rstrip(), *modules]) + "\n"


def _rust_parts(text: str) -> tuple[str, list[str]]:
    """A file's code, and its modules of tests. None of those ends after the last closing line."""
    above, closing, below = text.rpartition("\n}")
    pieces = _RUST_TESTS.split(above + closing)
    return "".join(pieces[::2]) + below, pieces[1::2]
