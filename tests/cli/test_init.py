import json
import re

import jsonschema
import pytest

from looppool.playbook.discovery import shipped_playbooks
from looppool.playbook.loader import gather
from looppool.playbook.yaml import read_yaml
from tests.support.inner_pytest import looppool_here


def contents(project):
    return {path: path.read_bytes() for path in project.path.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["starter", *shipped_playbooks()])
def test_it_writes_a_playbook_of_ones_own_with_a_passing_test(project, name):
    done = looppool_here(project, "init", *([] if name == "starter" else [name]))
    playbook = project.path / f"playbooks/{name}.yml"
    assert done.code == 0 and f"looppool play playbooks/{name}.yml" in done.out

    for member in gather(str(playbook), project.path, []).family():
        files = {*member.templates, *(place.file for place in member.places.values())}
        assert all(file.startswith(str(project.path)) for file in files)
    assert read_yaml(f"playbooks/test_{name}.yml", []).data["playbook"] == f"{name}.yml"
    tested = looppool_here(project, "test", "--require-routes")
    assert tested.code == 0, tested.out

    schema = re.match(r"# yaml-language-server: \$schema=(\S+)\n", playbook.read_text())[1]
    schema = json.loads((playbook.parent / schema).read_text())
    jsonschema.Draft7Validator(schema).validate(read_yaml(str(playbook), []).data)


def test_it_never_overwrites(project):
    project.write("prompts/starter/reviewer.md.j2", "Mine")
    (project.path / "playbooks").mkdir()
    (project.path / "playbooks/starter.yml").symlink_to("nowhere")
    before = contents(project)

    done = looppool_here(project, "init")

    assert done.code == 2
    assert "playbooks/starter.yml, prompts/starter/reviewer.md.j2 would be" in done.err
    assert contents(project) == before


def test_it_can_be_run_again_and_for_a_second_playbook(project):
    looppool_here(project, "init")
    project.write("playbooks/looppool.schema.json", "{}")
    before = contents(project)
    assert "wrote" not in looppool_here(project, "init").out
    assert looppool_here(project, "init", "supervise").code == 0
    assert before.items() < contents(project).items()


def test_a_mistake_gets_a_way_out(project):
    assert "did you mean 'supervise'?" in looppool_here(project, "init", "supervize").err
    project.write("playbooks", "a file")
    done = looppool_here(project, "init")
    assert done.code == 2 and "cannot be written" in done.err


def test_checking_all_that_it_wrote_passes_over_the_test(project):
    looppool_here(project, "init")
    playbook, test = "playbooks/starter.yml", "playbooks/test_starter.yml"
    done = looppool_here(project, "check", playbook, test)
    assert done.code == 0 and f"{test}: passed over" in done.err

    alone = looppool_here(project, "check", test)
    assert alone.code == 2 and "looppool test" in alone.err
    project.write("mine.yml", f"extends: {test}")
    assert looppool_here(project, "check", playbook, "mine.yml").code == 2
