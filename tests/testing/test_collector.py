"""Which files are collected, what is said of their mistakes, and pytest's own flags."""

import subprocess
import sys

import pytest

from tests.support.inner_pytest import looppool_here

GOOD = "{task: x, replies: {worker: A, supervisor: '[COMPLETE]'}}"
SUITE = f"playbook: supervise\ncases:\n  good: {GOOD}\n"


def test_every_mistake_in_a_file_is_reported_at_once(run_cases):
    done = run_cases("""
        a case:
          replys: {}
          files: {../outside: x, /etc/motd: x, data.json: {a: 1}}
          replies:
            worker:
              - [COMPLETE]
              - {txet: x, cost: lots, timeout: 30, usage_limit: soon}
          expect: {outcome: complete, path: {a: b}}
        twice: []
        twice: []
    """)
    assert done.code == 2
    for expected in (
        "4: unknown key 'replys' (did you mean 'replies'?)",
        "5: '../outside' is not a file in the project",
        "5: '/etc/motd' is not a file in the project",
        "5: the content of data.json is not text",
        "8: a reply is a text or a mapping (quote",
        "9: unknown key 'txet'",
        "9: 'lots' is not an amount",
        "9: a reply's timeout cannot be 30 (write true or false)",
        "9: 'soon' is not a duration",
        "10: outcome cannot be 'complete' (did you mean 'completed'?)",
        "10: path cannot be",
        "12: 'twice' is repeated",
        "12: twice is not a mapping",
    ):
        assert f"test_review.yml:{expected}" in done.out


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("playbook: supervize\ncases: {a: {}}", "1: 'supervize' is neither a file nor"),
        ("playbook: supervise\ncases:", "2: there are no cases"),
        ("playbook: supervise\ncase: {a: {}}", "2: unknown key 'case' (did you mean 'cases'?)"),
        ("cases: {a: {replies: {}, expect: {}}}", "1: no playbook is named"),
        ("playbook: supervise\ncases:\n  a: [", "3: not valid YAML"),
        ("playbook: supervise\ncases: [a]", "2: cases is not a mapping"),
        ("[\nplaybook: supervise,\ncases: {}\n]", "1: the file is not a mapping"),
    ],
)
def test_a_broken_file_is_not_passed_over(project, text, problem):
    project.write("test_a.yml", text)
    done = looppool_here(project, "test")
    assert done.code == 2
    assert f"test_a.yml:{problem}" in done.out


def test_other_projects_files_are_left_alone(project):
    project.write("test_ansible.yml", "- hosts: all\n  import_playbook: site.yml\n")
    project.write("test_api.yaml", "cases:\n  get: {url: /, expect: 200}\n")
    project.write("test_molecule.yml", "playbook: converge.yml\nplatforms: []\n")
    project.write("test_helm.yml", "{{- range .cases }}\n\t: [")
    project.write("test_empty.yml", "")
    project.write("ours_by_another_name.yml", SUITE)
    (project.path / "test_binary.yml").write_bytes(bytes(range(256)))

    done = looppool_here(project, "test")

    assert done.code == 5 and "collected 0 items" in done.out and "looppool init" in done.out
    assert looppool_here(project, "test", "ours_by_another_name.yml").code == 0


def test_files_are_read_as_people_save_them(project):
    (project.path / "test_a.yml").write_bytes(SUITE.replace("\n", "\r\n").encode("utf-16"))
    (project.path / "test_b.yaml").write_bytes(SUITE.encode("utf-8-sig"))
    project.write("test_c.yml", f'{{"playbook": "supervise", "cases": {{"good": {GOOD}}}}}')
    assert "3 passed" in looppool_here(project, "test").out


def test_the_projects_own_pytest_set_up_does_not_get_in_the_way(project):
    project.write("pytest.ini", "[pytest]\naddopts = --cov\ntestpaths = tests\n")
    project.write("conftest.py", "import not_installed_here")
    project.write("tests/test_app.py", "import not_installed_here")
    project.write("playbooks/test_a.yml", SUITE)
    done = looppool_here(project, "test")
    assert done.code == 0 and "1 passed" in done.out


def test_cases_are_selected_as_any_tests_are(project):
    project.write("test_a.yml", f"{SUITE}  bad one: {{}}\n  bad two: {{}}\n")
    assert "1 passed, 2 deselected" in looppool_here(project, "test", "-k", "good").out
    assert "1 failed, 1 passed in" in looppool_here(project, "test", "-x").out
    last_failed = looppool_here(project, "test", "--lf").out
    assert "1 failed" in last_failed and "passed" not in last_failed
    assert "1 passed in" in looppool_here(project, "test", "test_a.yml::good").out


def test_other_projects_pytest_runs_import_next_to_nothing(project):
    project.write(
        "test_app.py",
        """
        import sys

        def test_imports():
            assert "looppool.testing.plugin" in sys.modules
            assert not {"looppool.types", "msgspec", "jinja2", "ruamel.yaml"} & set(sys.modules)
        """,
    )
    command = [sys.executable, "-m", "pytest", "-q"]
    done = subprocess.run(command, env=project.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "route" not in done.stdout
