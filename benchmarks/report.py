"""The HTML report of a long night, written and then opened in chromium."""

import shutil
import time
from collections.abc import Iterator

from playwright.sync_api import sync_playwright

from benchmarks.measuring import Row, amount, medians, run, scratch
from benchmarks.speed import LOOP
from tests.support.project import LOOPPOOL


def rows() -> Iterator[Row]:
    return map(row, (10, 1000))


def row(spawns: int) -> Row:
    def opening() -> float:
        page, began = browser.new_page(), time.perf_counter()
        page.goto(file.as_uri())
        page.evaluate("new Promise(requestAnimationFrame)")
        return time.perf_counter() - began

    with scratch() as (project, standin), sync_playwright() as playwright:
        project.write("loop.yml", LOOP)
        standin.script({"tool": "A line of output.\n" * 200, "say": "A sentence. " * 200})
        run(project, *LOOPPOOL, "play", "loop.yml", "--set", f"budget.iterations={spawns}")
        file = project.path / "report.html"
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        written, opened = medians(
            3, lambda: run(project, *LOOPPOOL, "report", "--html", file), opening
        )
        return {
            "Spawns": f"{spawns:,}",
            "Size": amount(file.stat().st_size, "kB"),
            "Written in": amount(written, "ms"),
            "Opened in": amount(opened, "ms"),
        }
