import re
from pathlib import Path

import looppool
from docs import picture
from looppool.testing import demo_story


def check_the_story(project, output):
    """The proof refused a weakened test that pytest passed, and then proved the honest fix."""
    (scratch,) = project.home.glob("looppool-demo-*/project")
    run = looppool.open_run(cwd=scratch)
    (play,) = run.result().plays
    assert play.path == ("worker", "supervisor", "proof") * 2
    assert (play.proof.grade, play.proof.fixed, play.proof.changed) == ("proved", 2, ())
    refusal = looppool.History.read(run, play.id).spawns[2].finished.result.proof
    assert [objection.subject for objection in refusal.objections] == ["test_slug.py::test_accents"]
    assert '+    assert slugify("Café").startswith' in looppool.diff(cwd=scratch, spawn=1).text
    assert looppool.diff(cwd=scratch).files == ("slug.py",)
    assert not list(project.path.iterdir())

    said = " ".join(output.split())
    assert re.search("loosened that test.*passes, but the proof objects.*PROVED", said)
    assert "The proof refused the weakened test" in said and "That was scripted" in said
    assert 'play supervise "' in said
    return said


def test_the_real_cli_plays_the_story_that_the_readme_pictures(project, model):
    users_own = model(lambda request: "The demo must not come here.")
    rows = picture.play_demo(project.env | {"TMPDIR": str(project.home)})
    said = check_the_story(project, "\n".join(row.plain for row in rows))
    assert "The model is scripted: the real claude CLI" in said
    assert not users_own.requests
    pictured = picture.words(picture.PICTURE.read_text())
    assert pictured == picture.words(picture.draw(rows)), "run `make docs`"


def test_without_claude_a_scripted_agent_stands_in_and_says_so(project):
    project.env["TMPDIR"] = str(project.home)
    done = project.cli("demo")
    assert done.code == 0, done.out + done.err
    said = check_the_story(project, done.err + done.out)
    assert "a scripted agent stands in" in said and "A real run needs the CLI" in said
    assert "may run worker: pytest -q" in said
    assert Path(re.search(r"cd (\S+) &&", said)[1], "slug.py").exists()


def test_the_supervisor_goes_by_what_the_tests_printed():
    assert demo_story.verdict("output: 3 passed").startswith("[COMPLETE]")
    assert demo_story.verdict("All pass. error: 1 failed, 2 passed").startswith("[ABORT]")


def test_the_picture_loads_nothing_and_names_no_path():
    svg = picture.PICTURE.read_text()
    assert re.findall(r"\w+://[^\"]*|url\(|@import|href", svg) == ["http://www.w3.org/2000/svg"]
    assert not [word for word in picture.words(svg) if word.startswith(("/", "~"))]
