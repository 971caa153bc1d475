"""Which of a project's files are a benchmark's own, and so are not the work that it measures.

They are the scripts that its command runs, also by `python -m`, a target of make or a script in
`package.json`, and the files that are named as benchmarks are. What those only read may well be
the work, such as a query or a prompt, so that is left to `metric.scripts`.
"""

import re
from collections.abc import Callable, Collection, Iterator
from itertools import pairwise

from looppool.system.shell_script import MAKEFILES, ShellScript, package_scripts

NAMED_AS_ONE = re.compile(r"(^|/)bench(es|marks?)?/|(^|[/_.-])bench(marks?)?([_.-][^/]*)?$", re.I)
_HARNESS = re.compile(r"\.(sh|bash|mk)$|bench|perf|measur|metric|eval|score|speed|timing", re.I)
"""A script that a script runs is the benchmark's if it has such a name, and is else the work."""
_MAKE_VARIABLE = re.compile(r"\$[({](PY|NODE|SHELL)?[^)}]*[)}]")
"""One such as `$(PYTHON)` runs a script, and one such as `$(CC)` reads the work."""

Reader = Callable[[str], str]
"""It gives a file's text at the play's start, which is empty if there was none."""


def run_by(command: str, files: Collection[str], read: Reader) -> set[str]:
    """Those of the files that a command runs as its own scripts."""
    script = ShellScript("\n".join([command, *_recipes(ShellScript(command), read)]))
    named = script.scripts(files, read, _HARNESS) | {*_modules(script)}.intersection(files)
    return named | {"package.json"} if script.runs_package_scripts else named


def _recipes(script: ShellScript, read: Reader) -> Iterator[str]:
    """Yield the commands that `make TARGET` and `npm run NAME` stand for."""
    for program, *words in script.commands:
        if program == "make":
            for target in words:
                yield from _make_recipes(target, read)
        if script.runs_package_scripts:
            scripts = package_scripts(read)
            yield from (str(scripts[word]) for word in words if word in scripts)


def _make_recipes(target: str, read: Reader) -> Iterator[str]:
    rule = re.compile(rf"^{re.escape(target)} *:.*((?:\n\t.*)+)", re.M)
    for name in MAKEFILES:
        for recipe in rule.findall(read(name)):
            yield _MAKE_VARIABLE.sub(lambda variable: "sh" if variable[1] else "_", recipe)


def _modules(script: ShellScript) -> Iterator[str]:
    """Yield the files that a `python -m` may mean."""
    names = (name for words in script.commands for flag, name in pairwise(words) if flag == "-m")
    for name in names:
        for folder in ("", "src/"):
            path = folder + name.replace(".", "/")
            yield from (f"{path}.py", f"{path}/__main__.py")
