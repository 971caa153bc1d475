import re
from pathlib import Path

import pytest

import looppool
from looppool.testing import demo_story as story


def demo(project):
    """What it printed, in single spaces, and the project that it left."""
    project.env["TMPDIR"] = str(project.home)
    done = project.cli("demo")
    assert done.code == 0, done.out + done.err
    scratch = Path(re.search(r"cd (\S+) &&", done.out)[1])
    (play,) = looppool.open_run(cwd=scratch).result().plays
    assert play.path == ("worker", "supervisor") * 2 + ("proof",)
    assert play.proof.grade == "checked"
    assert "unicodedata" in (scratch / "slug.py").read_text()
    assert "You never ran the tests" in done.err and "FAILED: got crème-brûlée" in done.err
    assert 'looppool play supervise "' in done.out
    assert not list(project.path.iterdir())
    return " ".join(done.out.split())


def test_the_real_cli_edits_files_against_a_model_of_the_demos_own(project, model):
    users_own = model(lambda request: "The demo must not come here.")
    assert "The model is scripted: the real claude CLI" in demo(project)
    assert not users_own.requests


def test_without_claude_a_scripted_agent_stands_in_and_says_so(project):
    said = demo(project)
    assert "a scripted agent stands in" in said and "A real run needs the CLI" in said


@pytest.mark.parametrize(
    ("evidence", "marker"),
    [("output: 2 passed", "[COMPLETE]"), ("both tests pass. error: FAILED", "[ABORT]")],
)
def test_the_supervisor_goes_by_what_the_tests_printed(evidence, marker):
    assert story.verdict(f"Iteration 2/50 {evidence}").startswith(marker)
