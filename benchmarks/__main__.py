"""`python -m benchmarks [NAME...]`: measure, and write the tables into the docs."""

import re
import sys

from benchmarks import (
    guards,
    metric,
    others,
    pool,
    proof,
    replay,
    report,
    requests,
    snapshots,
    soak,
    speed,
    tasks,
)
from benchmarks.measuring import table
from tests.support.project import ROOT

BENCHMARKS = {
    "speed": speed,
    "requests": requests,
    "others": others,
    "snapshots": snapshots,
    "guards": guards,
    "proof": proof,
    "pool": pool,
    "tasks": tasks,
    "metric": metric,
    "report": report,
    "replay": replay,
    "soak": soak,
}
PAGE = ROOT / "docs/performance.md"


def main(names: list[str]) -> int:
    if unknown := set(names) - BENCHMARKS.keys():
        sys.exit(f"no benchmark is named {unknown.pop()} (choose from {', '.join(BENCHMARKS)})")
    for name in names or [name for name in BENCHMARKS if name != "soak"]:
        print(f"\n{name}:", flush=True)
        print(measured := table(list(BENCHMARKS[name].rows())), flush=True)
        page = getattr(BENCHMARKS[name], "PAGE", PAGE)
        before, rest = page.read_text().split(opening := f"<!-- {name} -->\n")
        page.write_text(before + opening + measured + re.sub(r"\A(\|.*\n)*", "\n", rest))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
