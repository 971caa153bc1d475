"""The grade is the first thing that every view says."""

from xml.etree import ElementTree

from tests.proof import shop, team
from tests.proof.python_cases import CODE, FIX, GREEN, HONEST, TESTS
from tests.support import pool
from tests.support.inner_pytest import looppool_here

FIXER = pool.agent(f"cp ~/fixed {CODE}; echo Fixed.", next="complete")


def summary(done):
    return (done.out + done.err).partition(" summary ")[2].splitlines()[1:]


def test_a_play_tells_its_grade_in_the_summary_json_junit_page_and_commit(project):
    (project.home / "fixed").write_text(GREEN[CODE])
    shop.begin(project, roles={"worker": FIXER}, workspace={"merge": "squash"})
    reports = ("--junitxml", project.home / "j.xml", "--html", project.home / "p.html")
    done = project.cli("play", "p.yml", *reports)

    assert summary(done)[0] == "PROVED  5 tests kept · 1 fixed · 0 added · 0 changed"
    assert looppool_here(project, "show", "--json").play["proof"] == {
        "grade": "proved",
        "command": "pytest -q",
        "kept": 5,
        "fixed": 1,
        "added": 0,
        "changed": [],
        "notes": [],
    }
    found = ElementTree.parse(project.home / "j.xml").iter("property")
    properties = {each.get("name").partition(".")[2]: each.get("value") for each in found}
    assert (properties["proof.grade"], properties["proof.kept"]) == ("proved", "5")
    header = (project.home / "p.html").read_text().partition("</header>")[0]
    assert "<b>Proved</b> 5 tests kept · 1 fixed" in header
    assert project.git("log", "-1", "--format=%(trailers:key=Looppool-Proof,valueonly)") == "proved"


def test_a_pool_counts_its_plays_by_grade(project):
    work = {"run": "test {{ n }} = 1 && cp ~/fixed " + CODE + " || echo {{ n }} > note"}
    (project.home / "fixed").write_text(GREEN[CODE])
    keys = {"matrix": {"n": [1, 2, 3]}, "workspace": {"merge": False}}
    roles = {"worker": {**work, "pass": "complete"}}
    shop.begin(project, proof={"known_failures": True}, roles=roles, **keys)
    done = project.cli("play", "p.yml", "--html", project.home / "p.html")
    assert summary(done)[0].split() == ["grades", "1", "proved", "·", "2", "checked"]
    assert "1 proved</b> · " in (project.home / "p.html").read_text()


def test_a_play_with_no_proof_says_that_it_is_only_a_word_and_that_nothing_changed(project):
    project.write("p.yml", "roles: {a: {run: 'true'}}")
    project.commit()
    said = "\n".join(summary(project.cli("play", "p.yml")))
    assert said.startswith("UNPROVED  No proof ran") and "changed nothing" in said
    assert looppool_here(project, "show", "--json").play["changed_files"] == 0


def test_reviewers_are_shown_the_changed_tests(project):
    case = next(case for case in HONEST if case.name == "a change of behaviour with its test")
    team.begin(project, case)
    team.play(project, "review", case)
    (prompt,) = project.prompts("correctness")
    assert f"Changed, replaced or removed: {TESTS}::test_label" in prompt
    assert f"Changed: {TESTS}::test_label." in looppool_here(project, "show").out


def test_a_run_that_was_proved_is_recorded_as_a_case_that_passes(project):
    shop.begin(project)
    shop.play(project, shop.writes(FIX))
    recorded = looppool_here(project, "record")
    assert "grade: checked" in recorded.out
    project.write("test_p.yml", recorded.out)
    assert looppool_here(project, "test", "test_p.yml").code == 0


def test_a_case_has_a_proof_only_if_it_expects_a_grade(project):
    shop.begin(project, {}, run="false")
    project.write(
        "test_p.yml",
        """
        playbook: p.yml
        cases:
          plain: {replies: {worker: [Done.]}, expect: {outcome: completed, path: [worker]}}
          graded: {replies: {worker: [Done.], tests: [Fine.]}, expect: {grade: proved}}
        """,
    )
    done = looppool_here(project, "test", "test_p.yml")
    assert "1 failed, 1 passed" in done.out and "the grade is checked, not proved" in done.out
