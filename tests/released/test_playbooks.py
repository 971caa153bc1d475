"""The playbooks of release 0.1.0, and their tests.

`shipped/` is a copy of that release's `playbooks/` and `prompts/`. `every-key/` is a playbook and a
test that pass on that release, and use each key of a case and each name of a template. Neither
folder is ever edited.
"""

import re
import shutil
from xml.etree import ElementTree

import pytest

from tests.released.stored_runs import HERE
from tests.support.inner_pytest import looppool_here

CASES = {
    "backlog": 1,
    "fix-tests": 5,
    "kanban": 12,
    "loop": 3,
    "migrate": 1,
    "review": 3,
    "supervise": 6,
}
_SHIPPED_NAME = re.compile(r"^(?:playbook|extends): [\w-]+$", re.M)


def cases_that_pass(project, *args):
    results = project.home / "results.xml"
    done = looppool_here(project, "test", *args, f"--junitxml={results}")
    assert done.code == 0, done.out + done.err
    return sum(len(case) == 0 for case in ElementTree.parse(results).iter("testcase"))


@pytest.mark.parametrize("name", CASES)
def test_a_released_playbook_passes_its_tests_on_this_engine(project, name):
    shutil.copytree(HERE / "shipped", project.path, dirs_exist_ok=True)
    # A bare name means the playbook that is shipped today, and a path means the released copy.
    for file in project.path.glob("playbooks/*.yml"):
        file.write_text(_SHIPPED_NAME.sub(r"\g<0>.yml", file.read_text()))
    assert f"playbook: {name}.yml\n" in project.read(f"playbooks/test_{name}.yml")
    assert "extends: review.yml\n" in project.read("playbooks/backlog.yml")

    assert cases_that_pass(project, f"playbooks/test_{name}.yml") == CASES[name]


@pytest.mark.parametrize("name", CASES)
def test_a_shipped_playbook_passes_its_released_tests(project, name):
    shutil.copy(HERE / f"shipped/playbooks/test_{name}.yml", project.path)
    assert cases_that_pass(project) == CASES[name]


def test_every_key_of_a_case_and_every_name_of_a_template_still_works(project):
    shutil.copytree(HERE / "every-key", project.path, dirs_exist_ok=True)
    assert cases_that_pass(project) == 7
