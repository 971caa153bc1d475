"""Getting the results of single tests out of a command, without changing the command.

Nobody has to say which runner a command starts. Each has a probe in the command's environment,
which does nothing unless that runner is started, and then writes into the run's results folder.
"""

import json
import os
import re
import shlex
import shutil
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import msgspec
from wcmatch import glob

from looppool import TestCommand, TestResult

_PROBES = Path(__file__).with_name("probes")
_GLOB_FLAGS = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.NODIR
_GO = """#!/bin/sh
[ "$1" = test ] || exec {go} "$@"
shift
PATH=$(printf %s "$PATH" | sed 's|[^:]*/looppool-go:||')
exec {python} -I {probe} {results} {go} {options} "$@"
"""
_CARGO_LINE = re.compile(
    r"^ +(?:Running (?:unittests )?(?P<file>\S+) \(.*?(?<![\w-])(?P<crate>[\w-]+)-\w+\)"
    r"|Doc-tests \S+)$"
    r"|^test (?P<title>.+?)(?: - should panic)? \.\.\. (?P<status>ok|FAILED|ignored)\b",
    re.M,
)
_STATUSES = {"ok": "passed", "passed": "passed", "FAILED": "failed", "failed": "failed"}
_COLOUR = re.compile(r"\x1b[\[(][\d;]*[mB]")


def prepare(command: TestCommand) -> None:
    if command.keys.report:
        (command.folder / "reports").write_text(json.dumps(_reports(command)))
        return
    _prepare_pytest(command)
    _prepare_go(command)
    probe = json.dumps(str(_PROBES / "node_probe.cjs"), ensure_ascii=False)
    _append(command.env, "NODE_OPTIONS", " ", f"--require {probe}")
    command.env["LOOPPOOL_RESULTS"] = str(command.folder)
    if command.is_clean and "CARGO_TARGET_DIR" in command.env:  # cargo would mistake the builds
        command.env["CARGO_TARGET_DIR"] = str(command.cwd / "target")


def _prepare_pytest(command: TestCommand) -> None:
    """A command that replaces `PYTHONPATH` loses the probe, and then writes JUnit XML instead."""
    options = [f"--junitxml={command.folder}/pytest.xml"]
    if command.is_clean:
        options.append("--continue-on-collection-errors")
    settings = {
        "options": options,
        "folder": str(command.folder),
        "cwd": str(command.cwd),
        "is_clean": command.is_clean,
        "is_mixed": command.is_mixed,
    }
    site = command.folder / "python"
    info = site / "looppool_probe-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: looppool-probe\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[pytest11]\nlooppool_probe = looppool_probe\n")
    (site / "settings.json").write_text(json.dumps(settings))
    shutil.copyfile(_PROBES / "pytest_probe.py", site / "looppool_probe.py")
    _append(command.env, "PYTHONPATH", os.pathsep, str(site))
    _append(command.env, "PYTEST_ADDOPTS", " ", shlex.join(options))


def _prepare_go(command: TestCommand) -> None:
    if not (go := shutil.which("go", path=command.env.get("PATH", ""))):
        return
    words = {"go": go, "python": sys.executable, "probe": _PROBES / "go_probe.py"}
    quoted = {name: shlex.quote(str(word)) for name, word in words.items()}
    results = shlex.quote(str(command.folder / "go.jsonl"))
    options = "-count=1" if command.is_clean else ""  # go would give the results that it cached
    script = command.folder / "looppool-go/go"
    script.parent.mkdir()
    script.write_text(_GO.format(**quoted, results=results, options=options))
    script.chmod(0o700)
    command.env["PATH"] = os.pathsep.join([str(script.parent), command.env["PATH"]])


def _append(env: dict[str, str], name: str, separator: str, value: str) -> None:
    env[name] = separator.join(filter(None, [env.get(name), value]))


def results(command: TestCommand, output: str) -> list[TestResult]:
    """Read a run's results. If it ran one test twice, as to retry it, the later result holds."""
    if command.keys.report:
        before = json.loads((command.folder / "reports").read_text())
        files = [Path(path) for path, at in _reports(command).items() if before.get(path) != at]
        return _numbered(test for file in files for test in _junit(file))
    readers = {".jsonl": _lines, ".json": _jest, ".xml": _junit}
    files = [file for file in sorted(command.folder.iterdir()) if file.suffix in readers]
    found = [test for file in files for test in _numbered(readers[file.suffix](file))]
    root = f"{command.cwd}/"
    found = [msgspec.structs.replace(t, name=t.name.removeprefix(root)) for t in found]
    return [*found, *_numbered(_cargo(output))]


def _reports(command: TestCommand) -> dict[str, int]:
    """The time of each report, by which one that an earlier run left is told from a new one."""
    paths = glob.glob(command.keys.report or "", flags=_GLOB_FLAGS, root_dir=command.cwd)
    return {str(command.cwd / path): (command.cwd / path).stat().st_ctime_ns for path in paths}


def _numbered(tests: Iterable[TestResult]) -> list[TestResult]:
    """Tests of one name are told apart as if they were cases of one test."""
    seen, numbered = Counter[str](), []
    for test in tests:
        seen[test.name] += 1
        number = f"[{seen[test.name]}]" if seen[test.name] > 1 else ""
        numbered.append(msgspec.structs.replace(test, name=test.name + number))
    return numbered


def _lines(file: Path) -> Iterable[TestResult]:
    """Read what a probe wrote. A last line that was cut off has no line end."""
    lines = map(json.loads, file.read_bytes().split(b"\n")[:-1])
    latest = {line["name"]: line for line in lines}
    return [TestResult(**line) for line in latest.values() if line["status"]]


def _jest(file: Path) -> Iterator[TestResult]:
    """Read jest's JSON, which vitest writes too."""
    with suppress(json.JSONDecodeError):  # the runner was cut off
        for suite in json.loads(file.read_bytes())["testResults"]:
            statuses = {test["status"] for test in suite["assertionResults"]}
            if suite["status"] == "failed" and "failed" not in statuses:
                yield TestResult(suite["name"], "broken", _gist(suite.get("message") or ""))
            for test in suite["assertionResults"]:
                name = "::".join(
                    [suite["name"], *filter(None, test["ancestorTitles"]), test["title"]]
                )
                yield _result(name, test["status"], "".join(test.get("failureMessages") or ()))


def _junit(file: Path) -> Iterator[TestResult]:
    with suppress(ElementTree.ParseError):  # the runner was cut off
        for case in ElementTree.parse(file).iter("testcase"):
            name = "::".join(filter(None, [case.get("classname"), case.get("name")]))
            marks = {child.tag: child.get("message") or child.text or "" for child in case}
            failure = marks.get("failure", marks.get("error"))
            if failure == "collection failure":
                yield TestResult(name, "broken")
            elif failure is not None:
                yield _result(name, "failed", failure)
            else:
                yield _result(name, "skipped" if "skipped" in marks else "passed", "")


def _cargo(output: str) -> Iterator[TestResult]:
    place = None
    for line in _CARGO_LINE.finditer(_COLOUR.sub("", output)):
        if not line["title"]:
            place = f"{line['crate']} {line['file']}" if line["file"] else "doc"
        elif place:
            title = re.sub(r" \(line \d+\)", "", line["title"])
            yield _result(f"{place}::{title}", line["status"], "")


def _result(name: str, status: str, message: str) -> TestResult:
    fields = {"name": name, "status": _STATUSES.get(status, "skipped"), "message": _gist(message)}
    return msgspec.convert(fields, TestResult)


def _gist(message: str) -> str:
    """A failure's message, without its colours and its stack."""
    return " ".join(_COLOUR.sub("", message).partition("\n    at ")[0].split())
