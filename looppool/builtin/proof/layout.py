"""Which of a project's files are its tests, and which configure or start them."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from wcmatch import glob

from looppool import Claim
from looppool.builtin.proof.manifests import has_test_part, is_manifest, with_tests_of

JAVASCRIPT = ("js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts")
_JS = f"{{{','.join(JAVASCRIPT)}}}"
_TESTS = (
    "**/{test,tests,__tests__,__snapshots__,__mocks__,testdata,e2e}/**",
    "**/{test_*.py,tests.{py,rs},*_test.{py,go,exs,rs},*_tests.rs,*_spec.rb,*.bats}",
    f"**/{{test,tests,test-*,*[._-]{{test,spec}}}}.{_JS}",
    f"**/spec/**/*.{{rb,{_JS}}}",
    "testing/**",
)
_SETTINGS = (
    "**/{conftest.py,{,.}pytest.{ini,toml},tox.ini,noxfile.py,.coveragerc,{site,user}customize.py}",
    "**/{{jest,vitest,vite,playwright}.{config,setup,workspace}.*,setupTests.*,.mocharc.*}",
    "**/{.npmrc,.nycrc,.taprc,.rspec,.cargo/config.toml}",
    "{pytest.py,{,_}pytest/**}",
)
_LAUNCHERS = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile"),
    "rake": ("Rakefile",),
    "task": ("Taskfile.yml",),
}
_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn", "bun"}
_INTERPRETER = re.compile(r"(ba|z|da)?sh|python[\d.]*|node|tsx|deno|ruby|perl|php|source|\.|run")
_SCRIPT_OF_TESTS = re.compile(r"\.(sh|bash|mk)$|(^|[/_-])(tests?|check|ci)\b[^/]*$")
_LINTERS = {"ruff", "mypy", "pyright", "flake8", "pylint", "black", "isort", "eslint", "tsc"}
_LINTERS |= {"prettier", "biome", "gofmt", "shellcheck", "grep", "rg"}
_WRAPPERS = re.compile(r"\w+=.*|env|exec|time|npx|uvx?|poetry|!|then|do|if|-.*")

Files = dict[str, bytes | None]


def matcher(globs: Sequence[str], flags: int = 0) -> Callable[[str], bool]:
    """A glob also names all that is in a folder, and a path matches as it is written."""
    plain = [each.removeprefix("./").removesuffix("/") for each in globs]
    patterns = [
        p for each in plain for form in (each, glob.escape(each)) for p in (form, f"{form}/**")
    ]
    compiled = glob.compile(patterns, flags=glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | flags)
    return lambda path: compiled.match(re.sub(r"^(\.\./)+", "", path))


class Layout:
    def __init__(self, claim: Claim) -> None:
        self._claim = claim
        self.is_test = matcher(claim.keys.tests or _TESTS)
        self.is_free = matcher(claim.keys.may_change)
        # Runners open their settings by name, and on many disks that finds `Conftest.py` too.
        self._is_setting = matcher(_SETTINGS, glob.IGNORECASE)
        self._at_start = set(claim.files)

    def text(self, path: str, *, before: bool) -> str:
        content = self._claim.before(path) if before else self._claim.after(path)
        return (content or b"").decode(errors="replace")

    def new_lines(self, path: str) -> list[str]:
        old = set(self.text(path, before=True).splitlines())
        return [
            *dict.fromkeys(x for x in self.text(path, before=False).splitlines() if x not in old)
        ]

    def is_setting(self, path: str) -> bool:
        """True for a file that configures or starts the tests."""
        return is_manifest(path) or self._is_setting(path) or path.lower() in self._script_names

    def belongs_to_tests(self, path: str) -> bool:
        """True if the whole of a file does."""
        if self._claim.keys.tests:
            return self.is_test(path) and not is_manifest(path)
        if is_manifest(path):  # in a folder of tests, it is a fixture
            return self.is_test(path)
        return self.is_setting(path) or (self.is_test(path) and not self._only_lints)

    @cached_property
    def had_tests(self) -> bool:
        paths = (path for path in self._at_start if Path(path).name[0] not in "._")
        return any(self.is_test(path) and not self.is_setting(path) for path in paths)

    @cached_property
    def old_tests(self) -> Files:
        """What gives the new code the tests of the start."""
        mixed = self._mixed(self._claim.after, self._claim.before)
        return {path: content for path, content in mixed if not self.is_free(path)}

    @cached_property
    def new_tests(self) -> Files:
        """What gives the old code the tests of now."""
        return dict(self._mixed(self._claim.before, self._claim.after))

    def _mixed(
        self, code: Callable[[str], bytes | None], tests: Callable[[str], bytes | None]
    ) -> Iterator[tuple[str, bytes | None]]:
        for path in self._claim.changed:
            if self.belongs_to_tests(path):
                yield path, tests(path)
            elif has_test_part(path) and (own := code(path)) is not None:
                other = tests(path)
                if other is not None or is_manifest(path):
                    mixed = with_tests_of(path, own, other or b"", self._programs)
                    yield from [(path, mixed)] if mixed != own else ()

    @cached_property
    def hidden(self) -> Files:
        folder = self._claim.keys.hidden
        files = (file for file in Path(folder).rglob("*") if file.is_file()) if folder else ()
        named = {str(file.relative_to(folder or "")): file for file in files}
        left_out = {".git", "__pycache__"}
        return {p: f.read_bytes() for p, f in named.items() if left_out.isdisjoint(p.split("/"))}

    @cached_property
    def scripts(self) -> set[str]:
        """The scripts of the start that the command names, and the test scripts that they name."""
        found = set(self._named(self._claim.command))
        pending = [self._package_scripts, *(self.text(path, before=True) for path in found)]
        while pending:
            for path in set(self._named(pending.pop())) - found:
                if _SCRIPT_OF_TESTS.search(path) or any(path in n for n in _LAUNCHERS.values()):
                    found.add(path)
                    pending.append(self.text(path, before=True))
        return found

    @cached_property
    def _script_names(self) -> set[str]:
        return {path.lower() for path in self.scripts}

    @cached_property
    def _package_scripts(self) -> str:
        if self._programs & _PACKAGE_MANAGERS:
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                scripts = json.loads(self.text("package.json", before=True))["scripts"]
                return "\n".join(scripts.values())
        return ""

    def _named(self, script: str) -> Iterator[str]:
        folder = ""
        for words in _commands(script):
            if words[0] == "cd" and words[1:]:
                folder = words[1]
            if "-C" in words[:-1]:
                folder = words[words.index("-C") + 1]
            if launchers := _LAUNCHERS.get(words[0]):
                yield from (os.path.normpath(os.path.join(folder, name)) for name in launchers)
            for word in _run_by(words):
                paths = {os.path.normpath(os.path.join(place, word)) for place in ("", folder)}
                yield from paths & self._at_start

    @cached_property
    def _programs(self) -> set[str]:
        commands = _commands(self._claim.command)
        return {Path(word).name for words in commands for word in words[:3] if word[0] != "-"}

    @cached_property
    def _only_lints(self) -> bool:
        """True for a command that reads test files as it reads any others, and runs none."""
        commands = list(_commands(self._claim.command))
        return all(_LINTERS.intersection(Path(w).name for w in words[:3]) for words in commands)


def _commands(script: str) -> Iterator[list[str]]:
    """The words of each simple command, from its program on. It need only find paths."""
    for command in re.split(r"[;&|\n()`]+", re.sub(r"\d?>&\d|[\"']", " ", script)):
        words = command.strip().lstrip("@+-").split()
        while words and _WRAPPERS.fullmatch(words[0]):
            del words[0]
        if words:
            yield words


def _run_by(words: list[str]) -> Iterator[str]:
    """The words that may name a script which a command runs, and not a file that it only reads."""
    yield words[0]
    if words[0] == "include" or ("-f" in words and words[0] in _LAUNCHERS):
        yield from words[1:]
    if _INTERPRETER.fullmatch(Path(words[0]).name or "."):
        operands = [word for word in words[1:] if not word.startswith("-")]
        if {"-m", "-n", "--check", "-e"}.isdisjoint(words[1:2]) and operands:
            yield from _run_by(operands)
