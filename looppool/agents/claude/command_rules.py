"""From a role's `commands` to claude's permission rules, which match each simple command alone.

A command may always be given further arguments. It may also lose those that follow a word such as
`test`, `lint` or `pytest`. So `pytest -q` allows every run of pytest and `npm test` no other npm,
while `./deploy.sh --dry-run` keeps its flag.
"""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import dropwhile, takewhile
from pathlib import Path

from looppool.system.shell_words import SimpleCommand, simple_commands

Words = list[str]

_PYTHON_CHECKERS = ("pytest", "unittest", "mypy", "pyright", "flake8", "pylint", "ruff", "tox")
_NODE_CHECKERS = ("jest", "vitest", "mocha", "eslint", "tsc")
_CHECKERS = {"rspec", "phpunit", "ctest", "shellcheck", *_PYTHON_CHECKERS, *_NODE_CHECKERS}
_CHECKERS -= {"ruff", "tox"}  # these have other commands too
"""These programs only check, whatever arguments they are given."""
_JOBS = frozenset({"test", "tests", "lint", "check", "typecheck", "spec", "vet", "clippy"})
"""A subcommand, a script or a target that has one of these as a part of its name is a check."""
_TAKES_TARGETS = re.compile(r"g?make|just|task|rake|mvnw?|gradlew?")
"""A further word would be another job for these, as in `make test deploy`."""
_NAMES_A_JOB = re.compile(rf"run|pnpm|yarn|{_TAKES_TARGETS.pattern}")
_PYTHON = re.compile(r"python[\d.]*")
_ENVIRONMENTS = (".venv/bin/", "venv/bin/")
_PYTHONS = [folder + name for folder in ("", *_ENVIRONMENTS) for name in ("python", "python3")]
_RUNS_A_PROGRAM = [
    *([tool, "run"] for tool in ("uv", "poetry", "pdm", "pipenv", "hatch")),
    *(["npx"], ["pnpm", "exec"], ["bundle", "exec"]),
]
_LAUNCHERS_FLAG = re.compile(r"--(frozen|locked|no-sync|offline|quiet|no-install)|-q")
_REDIRECTION = re.compile(r"[\d&]?[<>]")
_EXIT_CODE = 'echo "*$?"'
"""Models often show the exit code of the command before."""


def rules_for(commands: Sequence[str], cwd: Path) -> list[str]:
    return [f"Bash({_escaped(pattern)})" for pattern in patterns_for(commands, cwd)]


def _escaped(pattern: str) -> str:
    return re.sub(r"[\\()]", r"\\\g<0>", pattern)


def patterns_for(commands: Sequence[str], cwd: Path) -> list[str]:
    """The patterns that allow the commands. A last ` *` also matches no arguments at all."""
    patterns = [pattern for command in commands for pattern in _patterns(command)]
    patterns += [each for pattern in patterns for each in _other_paths(pattern, cwd)]
    return [*dict.fromkeys(patterns), _EXIT_CODE] if patterns else []


def _other_paths(pattern: str, cwd: Path) -> Iterator[str]:
    """Models also name a program of the virtual environment from `./`, or by its whole path."""
    if pattern.startswith(_ENVIRONMENTS):
        program, space, rest = pattern.partition(" ")
        yield f"./{pattern}"
        yield shlex.quote(f"{cwd}/{program}") + space + rest


def _patterns(command: str) -> Iterator[str]:
    yield command  # this alone allows a loop or a substitution, which claude does not take apart
    for simple in simple_commands(command):
        if not (words := without_redirections(simple.words)):
            continue
        yield " ".join(words)
        if not simple.is_piped:  # the `tee log` of `pytest | tee log` must not take further files
            yield from _open_ended(simple._replace(words=without_timeout(words)))


def without_redirections(words: Words) -> Words:
    return list(takewhile(lambda word: not _REDIRECTION.match(word), words))


def without_timeout(words: Words) -> Words:
    """claude looks past a `timeout 60` before a command."""
    return words[2:] if re.match(r"timeout \d\S* .", " ".join(words)) else words


def through_check(words: Words) -> Words | None:
    """The words up to the one that names a check, if one does. A program comes before a job."""
    names = [os.path.basename(word) for word in words]
    for index, name in enumerate(names):
        if name in _CHECKERS:
            return words[: index + 1]
    for index, (name, before) in enumerate(zip(names, ["", *names], strict=False)):
        is_job = index == 0 or _NAMES_A_JOB.fullmatch(before) or re.search(r"\.(sh|py|js)$", name)
        parts = re.split(r"[-_.:]", name) if is_job else [name]
        is_value = before.startswith("-") and before != "-m"
        if not is_value and re.fullmatch(r"[\w./:-]+", words[index]) and _JOBS.intersection(parts):
            return words[: index + 1]
    return None


def _open_ended(command: SimpleCommand) -> Iterator[str]:
    """Yield the patterns that let a command be spelt in other ways, and take other arguments."""
    words = command.words
    stems = [through_check(words) or words]
    endings = [" *"]
    if _TAKES_TARGETS.fullmatch(os.path.basename(words[0])):
        stems.append(words)
        endings = ["", " -*", " *=*"]  # flags and variables, but no further target
        if all(re.fullmatch(r"\w[\w:-]*", word) for word in words[1:]):
            stems += ([words[0], target] for target in words[1:])
    for stem in stems:
        for spelling in (stem, *_spellings(stem)):
            for start in (command.assignments, []):
                yield from (" ".join([*start, *spelling]) + ending for ending in endings)


def _spellings(words: Words) -> Iterator[Words]:
    """The other ways in which people and models type a command."""
    launcher = next((each for each in _RUNS_A_PROGRAM if words[: len(each)] == each), [])
    launched = [*dropwhile(_LAUNCHERS_FLAG.fullmatch, words[len(launcher) :])]
    program, *rest = launched or words
    if not rest and launcher == [program]:
        return
    for start in _starts(program, rest):
        yield start
        if launcher and "/" not in start[0] and start[0] != "npx":
            yield [*launcher, *start]


def _starts(program: str, rest: Words) -> Sequence[Words]:
    """The ways to start a program, such as `pytest`, `.venv/bin/pytest` and `python -m pytest`."""
    name = os.path.basename(program)
    if _PYTHON.fullmatch(name) and rest:
        if rest[0] == "-m" and rest[1:] and rest[1] in _PYTHON_CHECKERS:
            return _starts(rest[1], rest[2:])
        return [[python, *rest] for python in _PYTHONS]
    if name in _PYTHON_CHECKERS:
        scripts = [[folder + name, *rest] for folder in ("", *_ENVIRONMENTS)]
        return [*scripts, *([python, "-m", name, *rest] for python in _PYTHONS)]
    if name in _NODE_CHECKERS:
        return [[name, *rest], ["npx", name, *rest], [f"node_modules/.bin/{name}", *rest]]
    if name in ("npm", "pnpm", "yarn") and rest in (["test"], ["run", "test"], ["t"]):
        return [[program, "test"], [program, "run", "test"], [program, "t"]]
    if name in ("sh", "bash") and rest and rest[0].endswith(".sh"):
        return _starts(rest[0], rest[1:])
    plain = os.path.normpath(program)
    paths = {program, os.path.join(".", plain)}
    if name.endswith(".sh"):
        shells = [[], ["sh"], ["bash"]]
        return [[*shell, path, *rest] for shell in shells for path in sorted({*paths, plain})]
    if program.startswith("./"):
        return [[path, *rest] for path in sorted(paths)]
    return [[program, *rest]]
