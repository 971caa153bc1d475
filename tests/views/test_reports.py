"""JUnit XML, and the page in a real browser."""

import os
import shutil
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect, sync_playwright

from looppool import SpawnResult, ToolCall, UsageError

HOSTILE = "</pre></script><script>window.owned=1</script><img src=x onerror=owned=1> ]]> \x1b\0"
PLAYBOOK = """
roles:
  worker: {prompt: "{{ task }}", permissions: edit, next: judge}
  judge: {prompt: "{{ markers }}", markers: {"[OK]": complete, "[MORE]": worker, "[NO]": abort}}
"""


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def opened(browser, file, **options):
    """The page, which must load nothing else and raise nothing."""
    page, seen = browser.new_page(**options), []
    page.on("request", lambda request: seen.append(request.url))
    page.on("pageerror", seen.append)
    page.on("console", lambda message: seen.append(message.text))
    page.goto(file.as_uri())
    assert seen == [file.as_uri()]
    return page


def worker(request):
    (request.cwd / "app.py").write_text(f"print({request.iteration})  # {HOSTILE[:-2]}\n")
    calls = (ToolCall("Bash", {"command": HOSTILE}, output="the tool's words"),)
    return SpawnResult(f"Turn number{request.iteration}.", cost_usd=0.25, tool_history=calls)


def test_the_page_tells_the_night_and_agent_text_stays_text(browser, project):
    project.write("app.py", "print(0)\n")
    project.commit()
    replies = {"worker": worker, "judge": ["[MORE]", f"[OK] {HOSTILE}"]}
    project.play(PLAYBOOK, HOSTILE, replies=replies, flags={"html": "r.html"})

    page = opened(browser, project.path / "r.html")

    expect(page.locator("h1")).to_have_text("Completed")
    expect(page.locator("header .reason")).to_contain_text("<script>window.owned=1</script>")
    expect(page.locator("#route svg")).to_contain_text("[MORE]")
    expect(page.locator("#cost")).to_contain_text("$0.50")
    expect(page.locator("#diff")).to_contain_text("print(2)")
    page.get_by_label("Search spawns").fill("number2")
    (row,) = page.locator("#spawns .rows > :visible").all()
    row.locator("summary").first.click()
    expect(row).to_contain_text("the tool's words")
    assert page.evaluate("window.owned") is None and not page.locator("img").count()


def test_it_is_light_or_dark_and_fits_a_phone(browser, project):
    project.play(PLAYBOOK, "Go", replies={"worker": worker, "judge": "[OK]"})
    done = project.cli("report")
    brightness = {}
    for scheme in ("light", "dark"):
        size = {"width": 390, "height": 800}
        page = opened(browser, project.path / done.out.strip(), color_scheme=scheme, viewport=size)
        colour = page.evaluate("getComputedStyle(document.body).color")
        brightness[scheme] = int(colour.removeprefix("rgb(").split(",")[0])
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert brightness["light"] < 100 < brightness["dark"]


def test_a_thousand_long_spawns_are_all_there_in_a_bounded_page(browser, project):
    replies = {"worker": "Long. " * 5000, "judge": "[MORE]"}
    project.play(PLAYBOOK, "Go", set={"budget.iterations": 500}, replies=replies)
    project.cli("report", "--html", "r.html")
    assert (project.path / "r.html").stat().st_size < 10_000_000
    expect(opened(browser, project.path / "r.html").locator("#spawns .rows > *")).to_have_count(
        1000
    )


def test_each_play_of_a_pool_is_a_row_in_both_formats(browser, project):
    project.commit()
    replies = {"worker": worker, "judge": lambda r: f"[{r.vars['say']}] {HOSTILE}"}
    project.play(
        PLAYBOOK + "matrix: {say: [OK, 'NO', '<b>', later]}\nbudget: {failures: 1}",
        "Go",
        replies=replies,
        limit=3,
        flags={"html": "r.html", "junitxml": "out/r.xml"},
    )
    cases = ElementTree.parse(project.path / "out/r.xml").findall("*/testcase")
    found = [(case.get("name"), *(child.tag for child in case[-2:][:1])) for case in cases]
    assert found == [
        ("playbook[OK]", "system-out"),
        ("playbook[NO]", "failure"),
        ("playbook[<b>]", "error"),
        ("playbook[later]", "skipped"),
    ]
    assert "</script>" in cases[1].find("failure").text
    page = opened(browser, project.path / "r.html")
    expect(page.locator("#plays > .rows > *")).to_have_count(4)
    page.get_by_role("button", name="aborted").click()
    expect(page.locator("#plays > .rows > :visible")).to_contain_text(["playbook[NO]"])


JENKINS_ALLOWS = {
    "testsuites": ("testsuite", "", "name time tests failures errors"),
    "testsuite": ("properties testcase", "name tests failures errors", "skipped time timestamp"),
    "properties": ("property", "", ""),
    "property": ("", "name value", ""),
    "testcase": ("skipped error failure system-out", "name", "classname time"),
    "system-out": ("", "", ""),
    **dict.fromkeys(["skipped", "error", "failure"], ("", "", "type message")),
}
"""For each element: its children, the attributes that it must have, and those that it may have."""


def test_junit_has_only_what_jenkins_allows_and_each_plays_facts(project):
    project.commit()
    project.play(
        PLAYBOOK + "matrix: {say: [OK, 'NO', neither, later]}\nbudget: {failures: 1}",
        "Go",
        replies={"worker": worker, "judge": lambda request: f"[{request.vars['say']}]"},
        limit=3,
        flags={"junitxml": "r.xml"},
    )
    report = ElementTree.parse(project.path / "r.xml")

    assert {element.tag for element in report.iter()} == JENKINS_ALLOWS.keys()
    for element in report.iter():
        children, required, optional = (set(names.split()) for names in JENKINS_ALLOWS[element.tag])
        assert {child.tag for child in element} <= children
        assert required <= element.attrib.keys() <= required | optional
    facts = {each.get("name"): each.get("value") for each in report.iter("property")}
    assert [facts[f"playbook[{say}].outcome"] for say in ("OK", "NO")] == ["completed", "aborted"]


def test_a_file_that_cannot_be_written_is_refused_before_the_night(project):
    project.write("taken", "")
    with pytest.raises(UsageError, match="taken"):
        project.play(
            PLAYBOOK, "Go", replies={"worker": pytest.fail}, flags={"html": "taken/r.html"}
        )


def test_the_page_charts_every_try_and_each_mark_leads_to_its_diff(browser, project):
    numbers = ["8", "9", "none", "5", "9000"]
    project.write("number", "10\n")
    project.commit()

    def improver(request):
        (request.cwd / "number").write_text(f"{numbers[request.iteration - 1]}\n")
        return f"[TRY] Idea {request.iteration}. {HOSTILE}"

    given = {"bench_command": "cat number", "test_command": "true"}
    options = {"vars": given, "set": {"budget.iterations": 5}, "flags": {"html": "r.html"}}
    project.play("optimize", "Go", replies={"improver": improver}, **options)

    page = opened(browser, project.path / "r.html", viewport={"width": 390, "height": 800})

    expect(page.locator("header")).to_contain_text("10 → 5 (-50.0%): better beyond the noise")
    marks = page.locator("#tries .plot .mark")
    expect(marks).to_have_class(
        [f"mark {kind}" for kind in ("kept", "reverted", "reverted none", "kept", "reverted far")]
    )
    tops = [mark.bounding_box()["y"] for mark in marks.all()]
    assert tops[4] < tops[1] < tops[0] < tops[3] < tops[2]
    marks.nth(1).click()
    shown = page.locator("#tries details.try[open]")
    expect(shown).to_contain_text("No better: 8 → 9")
    expect(shown.locator(".diff .add")).to_have_text(["9"])
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.evaluate("window.owned") is None and not page.locator("img").count()


def test_the_page_names_a_search_by_its_pattern_and_counts_tokens_in_billions(project):
    search = ToolCall("Grep", {"path": "src", "pattern": "needle"})
    reply = SpawnResult("Done.", tokens=1_234_000_000, tool_history=(search,))
    project.play("roles: {work: {prompt: Go}}\n", replies={"work": reply}, flags={"html": "r.html"})
    page = project.read("r.html")
    assert '<b>Grep</b><span class="gist">needle</span>' in page
    assert "<dt>Tokens</dt><dd>1.23B</dd>" in page
