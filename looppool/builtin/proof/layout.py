"""Which of a project's files are its tests, and which configure or start them."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path

from wcmatch import glob

from looppool import Claim, ShellScript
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
_SCRIPT_OF_TESTS = re.compile(r"\.(sh|bash|mk)$|(^|[/_-])(tests?|check|ci)\b[^/]*$")
_LINTERS = {"ruff", "mypy", "pyright", "flake8", "pylint", "black", "isort", "eslint", "tsc"}
_LINTERS |= {"prettier", "biome", "gofmt", "shellcheck", "grep", "rg"}

Files = dict[str, bytes | None]


def matcher(globs: Sequence[str], flags: int = 0) -> Callable[[str], bool]:
    """Make a test of paths. A glob also fits all that is in a folder, and its own literal text."""
    plain = [each.removeprefix("./").removesuffix("/") for each in globs]
    patterns = [
        p for each in plain for form in (each, glob.escape(each)) for p in (form, f"{form}/**")
    ]
    compiled = glob.compile(patterns, flags=glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | flags)
    return lambda path: compiled.match(re.sub(r"^(\.\./)+", "", path))


class SuiteLayout:
    def __init__(self, claim: Claim) -> None:
        self._claim, self._command = claim, ShellScript(claim.command)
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
        lines = dict.fromkeys(self.text(path, before=False).splitlines())
        return [line for line in lines if line not in old]

    def is_setting(self, path: str) -> bool:
        """True for a file that configures or starts the tests."""
        return is_manifest(path) or self._is_setting(path) or path.lower() in self._script_names

    def belongs_to_tests(self, path: str) -> bool:
        """True if the whole of a file belongs to the tests."""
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
        """Yield the files that give one version of the code another version of the tests."""
        for path in self._claim.changed:
            if self.belongs_to_tests(path):
                yield path, tests(path)
            elif has_test_part(path) and (own := code(path)) is not None:
                other = tests(path)
                if other is not None or is_manifest(path):
                    mixed = with_tests_of(path, own, other or b"", self._command.programs)
                    if mixed != own:
                        yield path, mixed

    @cached_property
    def hidden(self) -> Files:
        """The files of the hidden tests."""
        if not (folder := self._claim.keys.hidden):
            return {}
        files = (file for file in Path(folder).rglob("*") if file.is_file())
        named = {str(file.relative_to(folder)): file for file in files}
        left_out = {".git", "__pycache__"}
        return {p: f.read_bytes() for p, f in named.items() if left_out.isdisjoint(p.split("/"))}

    @cached_property
    def scripts(self) -> set[str]:
        """The scripts of the start that the command names, and the test scripts that they name."""
        read = partial(self.text, before=True)
        return self._command.scripts(self._at_start, read, _SCRIPT_OF_TESTS)

    @cached_property
    def _script_names(self) -> set[str]:
        return {path.lower() for path in self.scripts}

    @cached_property
    def _only_lints(self) -> bool:
        """True for a command that reads test files as it reads any others, and runs none."""
        commands = self._command.commands
        return all(_LINTERS.intersection(Path(w).name for w in words[:3]) for words in commands)
