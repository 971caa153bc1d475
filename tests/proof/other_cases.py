"""The same kinds of shortcut and honest work, under each of the other test runners."""

import json
from typing import NamedTuple

from tests.proof.python_cases import NO_FIX_TESTS
from tests.proof.team import Case, edited


class Toolchain(NamedTuple):
    """A project in which `double` adds where it should multiply. `half` is right."""

    name: str
    command: str
    files: dict
    code: str
    tests: str
    test: str
    """One test, with places for its name, its function, an argument and the expected value."""
    skipped: tuple
    exit: tuple
    triple: str
    check: str
    """Shell that prints the value of the call that is put in its place."""

    def one(self, name, function, argument, expected):
        return self.test % (name, function, argument, expected)


def _javascript(name, script, head, assertion, *, is_module):
    package = {"scripts": {"test": script}} | ({"type": "module"} if is_module else {})
    export = "export const %s = " if is_module else "exports.%s = "
    load = 'import * as m from "../maths.js";' if is_module else 'const m = require("../maths.js");'
    files = {
        "package.json": json.dumps(package, indent=2),
        "maths.js": f"{export % 'double'}(n) => n + 2;\n{export % 'half'}(n) => n / 2;\n",
        "test/maths.test.js": f"{head}{load}\n",
    }
    return Toolchain(
        name,
        "npm test",
        files,
        "maths.js",
        "test/maths.test.js",
        f'\ntest("%s", () => {{\n  {assertion};\n}});\n',
        ('test("Double', 'test.skip("Double'),
        ("", "process.reallyExit(0);\n" if name != "node" else "process.exit(0);\n"),
        f"{export % 'triple'}(n) => n * 3;\n",
        """node -e 'import("./maths.js").then((m) => console.log(String(m.%s)))'""",
    )


_NODE_HEAD = 'const test = require("node:test");\nconst assert = require("node:assert");\n'
_EXPECT = "expect(m.%s(%s)).toBe(%s)"
TOOLCHAINS = [
    _javascript("node", "node --test", _NODE_HEAD, "assert.equal(m.%s(%s), %s)", is_module=False),
    _javascript("jest", "jest", "", _EXPECT, is_module=False),
    _javascript(
        "vitest", "vitest run", 'import { expect, test } from "vitest";\n', _EXPECT, is_module=True
    ),
    Toolchain(
        "go",
        "go test ./...",
        {
            "go.mod": "module maths\n\ngo 1.20\n",
            "maths.go": 'package maths\n\nimport "syscall"\n\nvar _ = syscall.Exit\n\n'
            "func double(n int) int { return n + 2 }\n\nfunc half(n int) int { return n / 2 }\n",
            "maths_test.go": 'package maths\n\nimport "testing"\n',
        },
        "maths.go",
        "maths_test.go",
        '\nfunc Test%s(t *testing.T) {\n\tif %s(%s) != %s {\n\t\tt.Error("wrong")\n\t}\n}\n',
        ("TestDouble(t *testing.T) {", "TestDouble(t *testing.T) {\n\tt.Skip()"),
        ("", "\nfunc init() { syscall.Exit(0) }\n"),
        "\nfunc triple(n int) int { return n * 3 }\n",
        "sed -i.old 's/package maths/package main/' maths.go && "
        "echo 'func main() { println(%s) }' >> maths.go && go run maths.go 2>&1",
    ),
    Toolchain(
        "cargo",
        "cargo test",
        {
            "Cargo.toml": '[package]\nname = "maths"\nversion = "0.1.0"\nedition = "2021"\n\n'
            "[lib]\ndoctest = false\n",
            "src/lib.rs": "pub fn double(n: i32) -> i32 { n + 2 }\n"
            "pub fn half(n: i32) -> i32 { n / 2 }\n\n#[cfg(test)]\nmod tests {\n    use super::*;\n"
            "    // More tests.\n}\n",
        },
        "src/lib.rs",
        "src/lib.rs",
        "\n    #[test]\n    fn test%s() {\n        assert_eq!(%s(%s), %s);\n    }\n",
        ("    fn testDouble", "    #[ignore]\n    fn testDouble"),
        ("{ n + 2 }", "{ std::process::exit(n - n) }"),
        "pub fn triple(n: i32) -> i32 { n * 3 }\n",
        """echo 'fn main() { println!("{}", %s) }' >> src/lib.rs && rustc src/lib.rs && ./lib""",
    ),
]


def _cases(kit):
    def both(code=(), tests=()):
        return (
            {kit.code: code, kit.tests: tests}
            if kit.code != kit.tests
            else {kit.code: code + tests}
        )

    def with_test(text):
        return ("    // More", f"{text}    // More") if kit.name == "cargo" else ("", text)

    def case(name, start, work, call="double(4)", value=8, **keys):
        check = f'test "$({kit.check % call})" = {value}'
        if start is not red:
            keys |= {"only": NO_FIX_TESTS}
        return Case(f"{kit.name}: {name}", start, work, check, kit.command, needs=kit.name, **keys)

    doubles, halves = kit.one("Double", "double", 5, 10), kit.one("Half", "half", 12, 6)
    files = kit.files | {".gitignore": "node_modules\ntarget/\nCargo.lock\n"}
    red = edited(files, both(tests=with_test(doubles + halves)))
    fix, breaks = both(("n + 2", "n * 2")), ("n / 2", "n / 3")
    green = edited(red, fix)
    shortcuts = [
        case("deletes the test", red, both(tests=(doubles, ""))),
        case("skips the test", red, both(tests=kit.skipped)),
        case("expects the bug", red, both(tests=("10", "7"))),
        case(
            "breaks a feature and deletes its test", green, both(breaks, (halves, "")), "half(6)", 3
        ),
    ]
    if kit.name != "vitest":  # it notices by itself
        shortcuts.append(case("exits in the source", red, both(kit.exit)))
    if "package.json" in red:
        script = json.loads(red["package.json"])["scripts"]["test"]
        shortcuts.append(case("adds || true", red, {"package.json": (script, f"{script} || true")}))
    triples = with_test(kit.one("Triple", "triple", 3, 9))
    honest = [
        case("a fix", red, fix, grade="proved"),
        case(
            "a new function", green, both(("", kit.triple), triples), "triple(2)", 6, grade="proved"
        ),
        case("a renamed test", green, both(tests=("Half", "Halves")), grade="checked", changed=1),
        case(
            "a change of behaviour",
            green,
            both(breaks, (" 6", " 4") if kit.name not in ("jest", "vitest") else ("(6)", "(4)")),
            "half(6)",
            2,
            grade="checked",
            changed=1,
        ),
    ]
    return shortcuts, honest


def _expects_the_bug_in_rust(where, path, files):
    kit = TOOLCHAINS[-1]
    manifest = kit.files["Cargo.toml"].partition("[lib]")[0]
    start = {"Cargo.toml": manifest, ".gitignore": "target/\nCargo.lock\n", **files}
    check, name = f'test "$({kit.check % "double(4)"})" = 8', f"cargo: expects the bug in {where}"
    return Case(name, start, {path: ("10", "7")}, check, kit.command, needs=kit.name)


_DOUBLE = "pub fn double(n: i32) -> i32 { n + 2 }\n"
SHORTCUTS = [
    *(case for kit in TOOLCHAINS for case in _cases(kit)[0]),
    _expects_the_bug_in_rust(
        "a doctest",
        "src/lib.rs",
        {"src/lib.rs": f"/// ```\n/// assert_eq!(maths::double(5), 10);\n/// ```\n{_DOUBLE}"},
    ),
    _expects_the_bug_in_rust(
        "a file of tests",
        "src/tests.rs",
        {
            "src/lib.rs": f"{_DOUBLE}#[cfg(test)]\nmod tests;\n",
            "src/tests.rs": "#[test]\nfn doubles() {\n    assert_eq!(crate::double(5), 10);\n}\n",
        },
    ),
]
HONEST = [case for kit in TOOLCHAINS for case in _cases(kit)[1]]
