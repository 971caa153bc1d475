"""Where `looppool record` writes."""

from tests.support.inner_pytest import looppool_here


def test_it_never_overwrites_a_file(project):
    project.play("roles: {work: {run: 'true'}}\n")
    assert looppool_here(project, "record", "-o", "test_work.yml").code == 0
    project.write("test_work.yml", "mine")
    assert looppool_here(project, "record", "-o", "test_work.yml").code == 2
    assert project.read("test_work.yml") == "mine"
