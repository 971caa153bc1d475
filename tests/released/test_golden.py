"""Runs of format 1 are shown, reported and recorded as release 0.1.0 did it.

The files in `golden/` are what the functions of `views.py` returned with that release installed.
They are never edited.
"""

import json
from xml.etree import ElementTree

import pytest

from tests.released import views
from tests.released.stored_runs import ENDED, HERE, restore

pytestmark = pytest.mark.parametrize("name", [*ENDED, "guard", "pool"])

TEXTS = {
    "show.txt": views.show,
    "page.txt": views.page_text,
    "record.yml": views.recording,
}


@pytest.mark.parametrize("file", TEXTS)
def test_the_text_is_the_same(project, name, file):
    run = restore(project, name)
    assert TEXTS[file](project, run) == (HERE / "golden" / name / file).read_text()


def test_junit_is_the_same_but_that_a_cases_properties_are_now_the_suites(project, name):
    run = restore(project, name)
    golden = ElementTree.parse(HERE / "golden" / name / "junit.xml").getroot()
    for case in golden.findall("*/testcase[properties]"):
        case.remove(own := case.find("properties"))
        for fact in own:
            fact.set("name", f"{case.get('name')}.{fact.get('name')}")
        golden.find("testsuite/properties").extend(own)
    ElementTree.indent(golden)
    expected = ElementTree.tostring(golden, "unicode")
    assert views.junit(project, run) == f'<?xml version="1.0" encoding="utf-8"?>\n{expected}\n'


def test_the_json_has_all_that_it_had(project, name):
    run = restore(project, name)
    golden = json.loads((HERE / "golden" / name / "show.json").read_text())
    assert without_new_fields(views.show_json(project, run), golden) == golden


def without_new_fields(value, golden):
    if isinstance(value, dict) and isinstance(golden, dict):
        return {key: without_new_fields(value[key], golden[key]) for key in golden if key in value}
    if isinstance(value, list) and isinstance(golden, list) and len(value) == len(golden):
        return list(map(without_new_fields, value, golden))
    return value
