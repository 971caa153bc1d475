"""A run as JUnit XML, in which each play is a test case."""

import re
import time
from collections.abc import Callable
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from looppool import Outcome, PlayResult, RunResult, StoredRun
from looppool.types.text import shorten
from looppool.types.units import format_duration
from looppool.views.format import masked, status, target_of
from looppool.views.history import FullHistory, Spawn, trimmed

_TAGS = {
    Outcome.ABORTED: "failure",
    Outcome.EXHAUSTED: "failure",
    Outcome.FAILED: "error",
    Outcome.INTERRUPTED: "error",
    Outcome.PAUSED: "skipped",
    None: "skipped",
}
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}
"""The suite's attributes, each with the tag that it counts."""
_NONCHARACTERS = re.compile("[\ufffe\uffff]")
"""XML cannot hold these, even escaped."""
_PATH_CHARS = 2000
_MESSAGE_CHARS = 300
_TEXT_CHARS = 50_000


def render(run: StoredRun, result: RunResult, mask: Callable[[str], str]) -> str:
    def add(parent: Element, tag: str, text: str = "", **attributes: object) -> Element:
        shown = {name: clean(str(value)) for name, value in attributes.items()}
        if "message" in shown:
            shown["message"] = " ".join(shown["message"].split())[:_MESSAGE_CHARS]
        element = ElementTree.SubElement(parent, tag, shown)
        element.text = shorten(clean(text), _TEXT_CHARS)
        return element

    def clean(text: str) -> str:
        return _NONCHARACTERS.sub("\ufffd", masked(text, mask))

    playbook = run.manifest.source.name
    root = Element("testsuites", name="looppool")
    began = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(run.manifest.created))
    suite = add(root, "testsuite", name=playbook, timestamp=began, time=f"{result.seconds:.3f}")
    properties = add(suite, "properties")
    for name, value in (("run", run.id), ("outcome", result.outcome)):
        add(properties, "property", name=name, value=value)
    for play in result.plays:
        history = FullHistory.read_through(trimmed, run, play.id)
        seconds = f"{history.seconds:.3f}"
        case = add(suite, "testcase", classname=playbook, name=play.id, time=seconds)
        for name, fact in _facts(play).items():  # Jenkins' schema allows a case no properties
            add(properties, "property", name=f"{play.id}.{name}", value=fact)
        if tag := _TAGS.get(play.outcome):
            message = f"{play.outcome}: {play.reason}" if play.outcome else "still playing"
            add(case, tag, play.reason, message=message, type=status(play))
        lines = [*map(_line, history.spawns), f"{status(play)}: {play.reason}"]
        if play.proof:
            lines.append(f"proof.grade: {play.proof.grade}")
        add(case, "system-out", "\n".join(lines))
    why = f"not started: {result.halt.reason}" if result.halt else "not started"
    for play_id in result.pending:
        case = add(suite, "testcase", classname=playbook, name=play_id, time="0.000")
        needs = result.waiting.get(play_id)
        add(case, "skipped", message=f"not started: it {needs}" if needs else why, type="pending")
    suite.set("tests", str(len(suite.findall("testcase"))))
    for name, tag in _COUNTS.items():
        suite.set(name, str(len(suite.findall(f"testcase/{tag}"))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _facts(play: PlayResult) -> dict[str, object]:
    """Flatten what `--json` says of a play into properties."""
    left_out = ("id", "reason", "proof")
    facts = {name: value for name, value in play.to_json().items() if name not in left_out}
    proof = play.proof.to_json() if play.proof else {}
    for name, value in proof.items():
        if value or value == 0:
            facts[f"proof.{name}"] = "\n".join(value) if isinstance(value, list) else value
    facts |= {"outcome": status(play), "path": shorten(" ".join(play.path), _PATH_CHARS)}
    if "merged" in facts:
        facts["merged"] = "true" if play.merged else "false"
    return {name: "unknown" if value is None else value for name, value in facts.items()}


def _line(spawn: Spawn) -> str:
    decided = spawn.decided
    took = format_duration(spawn.ended_at - spawn.started.at)
    cost = f", {spawn.spent.describe_cost()}" if spawn.started.kind == "agent" else ""
    if decided is None:
        what = "no result" if spawn.finished is None else "not judged"
    elif decided.verdict == "accepted":
        what = f"{decided.route} -> {target_of(decided)}"
    else:
        what = f"{decided.verdict.replace('_', ' ')}: {decided.reason}".splitlines()[0]
    return f"{spawn.number}. {spawn.name} ({took}{cost}) {what}"
