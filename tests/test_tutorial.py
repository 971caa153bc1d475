"""The tutorial, followed step by step; and the Python examples of the page on testing."""

import os
import re
import shlex
import subprocess
import sys

from looppool.testing import Reply, ToolUse
from tests.support.inner_pytest import looppool_here
from tests.support.project import PINNED_CLAUDE, ROOT


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```$", (ROOT / "docs" / page).read_text(), re.M | re.S)


def save(project, block):
    """A block's first line names a file: it is all of it, its end, or a change to it."""
    first, _, rest = block.partition("\n")
    file = project.path / re.search(r"\S+\.(yml|j2|py)", first)[0]
    if first.startswith("---"):
        old, new = (line[1:] for line in rest.splitlines())
        assert file.read_text().count(old) == 1
        file.write_text(file.read_text().replace(old, new))
    else:
        file.write_text(file.read_text() + rest if "at the end of" in first else block)


def run(project, session):
    """Each command must print what the page shows, in which `...` is anything."""
    for step in re.split(r"^\$ ", session, flags=re.M)[1:]:
        command, _, shown = step.partition("\n")
        command, _, target = command.partition(" > ")
        program, *args = shlex.split(command)
        assert program == "looppool"
        done = looppool_here(project, *args)
        if target:
            project.write(target, done.out)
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
            run(project, block)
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
