"""The docs' examples are run, their links followed, and both tutorials done step by step."""

import importlib
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from docs import public_types
from docs.generate import regenerated
from looppool.pluginmanager.manager import Plugins
from looppool.testing import Reply, ToolUse
from tests.support.inner_pytest import looppool_here
from tests.support.installing import Environment
from tests.support.project import PINNED_CLAUDE, ROOT, Finished

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```$", (ROOT / "docs" / page).read_text(), re.M | re.S)


def save(project, block):
    """A block's first line names a file: it is all of it, its end, or a change to it."""
    first, _, rest = block.partition("\n")
    file = project.path / re.search(r"\S+\.(yml|j2|py|toml)", first)[0]
    if first.startswith("---"):
        old, new = (line[1:] for line in rest.splitlines())
        assert file.read_text().count(old) == 1
        file.write_text(file.read_text().replace(old, new))
    else:
        file.write_text(file.read_text() + rest if "at the end of" in first else block)


def run(session, call):
    """Each command must print what the page shows, in which `...` is anything."""
    for step in re.split(r"^\$ ", session, flags=re.M)[1:]:
        command, _, shown = step.partition("\n")
        command, _, target = command.partition(" > ")
        done = call(*shlex.split(command))
        if target:
            Path(target).write_text(done.out)
        if shown:
            pattern = ".*".join(map(re.escape, shown.split("...")))
            assert re.fullmatch(pattern, done.err + done.out, re.S), done.err + done.out
        else:
            assert done.code == 0, done.err


def test_the_tutorial_gives_a_tested_playbook_that_plays(project, model, monkeypatch):
    def claude(request):
        if "[PUBLISH]" in request.prompt:
            return "[PUBLISH] True."
        page = {"file_path": str(project.path / "EXPLAINED.md"), "content": "From a file.\n"}
        return "Written." if request.tool_results else Reply(tools=[ToolUse("Write", page)])

    model(claude)
    monkeypatch.setenv("COLUMNS", "80")
    for language, block in blocks("tutorial.md"):
        if language == "console":
            run(block, lambda _, *args: looppool_here(project, *args))
        elif language == "sh":  # installing is for tests/test_install.py
            project.commit()
        else:
            save(project, block)
    assert project.read("EXPLAINED.md") == "From a file.\n"


def test_the_python_examples_pass(project, model):
    examples = [block for language, block in blocks("testing.md") if language == "python"]
    for example in examples:
        save(project, example)
    env = project.env | {"PATH": f"{PINNED_CLAUDE.parent}{os.pathsep}{project.env['PATH']}"}
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={project.home / 'pytest'}"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert f"{len(examples)} passed" in done.stdout, done.stdout


def test_the_plugin_tutorial_gives_an_installed_and_tested_plugin(project, tmp_path):
    environment = Environment(tmp_path / "venv", core=True)

    def call(program, *args):
        if program == "pip":
            environment.install(project.path / args[-1])
            return Finished(0, "", "")
        command = [environment.python, "-m", program, *args]
        done = subprocess.run(command, env=project.env, capture_output=True, text=True)
        return Finished(done.returncode, done.stdout, done.stderr)

    for language, block in blocks("plugins.md"):
        run(block, call) if language == "console" else save(project, block)
    assert (environment.site / "looppool_brevity.py").exists()


def test_the_library_examples_run(project, standin):
    standin.script("[COMPLETE] All there")
    for _, example in blocks("library.md"):
        command = [sys.executable, "-c", example]
        assert "All there" in subprocess.check_output(command, env=project.env, text=True)


def test_the_other_playbooks_are_sound_and_their_tests_pass(project):
    checked = []
    for page in (page for page in PAGES if page.stem not in ("tutorial", "plugins")):
        (folder := project.path / page.stem).mkdir()
        for _, block in blocks(page):
            if named := re.match(r"# ([^\s/]+\.(yml|py))\n", block):
                (folder / named[1]).write_text(block)
        checked += (file for file in folder.glob("*.yml") if not file.name.startswith("test_"))
    done = looppool_here(project, "check", "--strict", *checked)
    assert done.code == 0 and len(checked) > 5, done.err
    assert looppool_here(project, "test").code == 0


def test_the_source_of_tasks_gives_its_tasks(project):
    for _, block in blocks("hooks.md"):
        if block.startswith(("# sheet.py", "# planned.yml")):
            save(project, block)
    project.write("plan.csv", "key,what,state,after\nA,One,,B C\nB,Two,open,\nC,Three,Done,\n")
    done = looppool_here(project, "play", "planned.yml", "--collect-only")
    assert done.out == "planned[B]\nplanned[A]  needs B\n"


def test_the_command_lines_parse():
    shell = (block for page in PAGES for language, block in blocks(page) if language == "sh")
    lines = re.findall(r"^looppool (.*)", "".join(shell), re.M)
    for name, *args in map(shlex.split, lines):
        parser = importlib.import_module(f"looppool.cli.{name}").parser
        (parser(Plugins()) if name in ("play", "resume") else parser()).parse(args)
    assert len(lines) > 10


def test_generated_parts_are_up_to_date():
    assert [page.name for page in PAGES if page.read_text() != regenerated(page)] == [], "make docs"


def test_every_field_of_a_public_type_says_what_it_means():
    kinds = [kind for group in public_types.by_module().values() for kind in group]
    meanings = {
        f"{kind.__name__}.{field.name}": field.meaning
        for kind in kinds
        for field in public_types.fields(kind)
    }
    assert [name for name, meaning in meanings.items() if not meaning] == []
    # A field, a property, an attribute, and types that only a field or a method hands out.
    some = {"Task.id", "PlayResult.outcome", "History.spawns", "Options.workers", "Spawn.name"}
    assert some <= meanings.keys()


def test_the_readme_lists_every_page():
    _, _, listing = (ROOT / "README.md").read_text().partition("## Docs")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in listing] == []


def test_every_link_leads_somewhere():
    for page in [*PAGES, *ROOT.glob("plugins/*/README.md")]:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
                assert anchor in anchors, (page, anchor)
