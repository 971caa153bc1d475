"""Runs `go test` so that it writes down each test's result, and prints what it would have.

`GOFLAGS=-json` would also change `go list` and `go vet`, and so looppool puts this on the path
instead. Its arguments are a file for the results, the real `go`, and what `go test` was given.
"""

import json
import subprocess
import sys
from collections import defaultdict

_STATUSES = {"pass": "passed", "fail": "failed", "skip": "skipped"}


def main(results: str, go: str, *given: str) -> int:
    wants_json = any(word.lstrip("-") == "json" for word in given)
    is_verbose = any(word.lstrip("-") in ("v", "test.v") for word in given)
    said: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    has_failed: set[str] = set()
    process = subprocess.Popen([go, "test", "-json", *given], stdout=subprocess.PIPE)
    with process, open(results, "a", encoding="utf-8", buffering=1) as file:
        for line in process.stdout or ():
            if wants_json or not line.startswith(b"{"):
                show(line.decode(errors="replace"))
            event = json.loads(line) if line.startswith(b"{") else {}
            package, test, text = (event.get(key, "") for key in ("Package", "Test", "Output"))
            said[package, test].append(text)
            if not wants_json and (is_verbose or not (test or text == "PASS\n")):
                show(text)
            if not (status := _STATUSES.get(event.get("Action", ""))):
                continue
            lines = [text for text in said.pop((package, test)) if not text.startswith("=== ")]
            if test and status == "failed":
                has_failed.add(package)
            if not test and status == "failed":  # a test that was cut off has no line of its own
                lines = [text for key in said if key[0] == package for text in said[key]]
            if status == "failed" and not (wants_json or is_verbose):
                show("".join(sorted(lines, key=lambda text: not text.startswith("--- "))))
            if test or (status == "failed" and package not in has_failed):
                message = next((text for text in lines if text.startswith("    ")), "").strip()
                result = {"name": name_of(package, test), "status": status if test else "broken"}
                print(json.dumps({**result, "message": message}), file=file)
    return process.returncode


def name_of(package: str, test: str) -> str:
    """A subtest is named as a case of its test."""
    title, _, case = test.partition("/")
    name = f"{package}::{title}" if title else package
    return f"{name}[{case}]" if case else name


def show(text: str) -> None:
    sys.stdout.buffer.write(text.encode(errors="replace"))
    sys.stdout.flush()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
