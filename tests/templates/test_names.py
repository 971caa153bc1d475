"""`history`, `task_path` and `exists`, and how the newer names give way."""

import pytest

import looppool
from looppool import SpawnResult

CAT = "defaults: {agent: {command: [cat]}}\n"


def test_history_has_the_last_fifty_accepted_replies_oldest_first(project):
    playbook = """
        budget: {iterations: 60}
        roles:
          a: {prompt: "{{ markers }}", markers: {"[MORE]": a}, on_exhausted: b}
          b:
            prompt: >-
              {{ history | length }} {{ history[0] | tojson }}
              {{ history[-1].content | length < 2100 }}
    """
    replies = [*(f"[MORE] {n}" for n in range(1, 59)), SpawnResult("", 0), "[MORE] " + "x " * 5000]
    project.play(playbook, replies={"a": replies, "b": "Done"})
    first = '{"role": "a", "marker": "[MORE]", "content": "11", "data": null, "ok": true}'
    assert project.prompts("b") == [f"50 {first} True"]


def test_history_has_the_members_of_a_parallel_role_in_their_order_and_outlives_a_resume(project):
    playbook = """
        roles:
          both: {parallel: [slow, quick], fail: gate}
          slow: {run: "until test -e flag; do sleep 0.01; done"}
          quick: {run: "touch flag; false"}
          gate: {ask: Go on, pass: last}
          last: {prompt: "{% for past in history %}{{ past.role }}:{{ past.ok }} {% endfor %}"}
    """
    project.play(playbook, replies={})
    project.resume(approve=True, replies={"last": "Done"})
    assert project.prompts("last") == ["slow:True quick:False both:False gate:True "]


@pytest.mark.parametrize(
    ("file", "path"), [("./docs/TODO.md", "docs/TODO.md"), ("../TODO.md", "None")]
)
def test_task_path_is_the_task_file_if_it_is_in_the_project(project, file, path):
    project.write(file, "Do it")
    project.write(
        "p.yml", CAT + "roles: {a: {ask: '{{ task }}', pass: b}, b: {prompt: '{{ task_path }}'}}"
    )
    assert project.cli("play", "p.yml", "--task-file", file).code == 5
    assert project.resume(approve=True).reason == path


def test_exists_is_about_the_projects_files(project):
    project.write("here", "")
    project.write("../outside", "")
    prompt = (
        "{{ exists('here') }} {{ exists('gone') }} {{ exists('../outside') }} {{ exists(none) }}"
    )
    result = project.play(CAT, set={"roles.a.prompt": prompt})
    assert result.reason == "True False False False"


@pytest.mark.parametrize("name", ["changes", "history", "task_path", "exists"])
def test_a_newer_name_gives_way_to_a_variable_and_to_a_plugins_function(project, name):
    class Plugin:
        @looppool.hookimpl
        def looppool_template_functions(self):
            return {name: lambda: "the plugin's"}

    as_variable = {"roles.a.prompt": f"{{{{ {name} }}}}", f"vars.{name}": "mine"}
    assert project.play(CAT, set=as_variable).reason == "mine"
    as_function = {"roles.a.prompt": f"{{{{ {name}() }}}}"}
    assert project.play(CAT, set=as_function, plugins=[Plugin()]).reason == "the plugin's"


def test_changes_can_be_named_by_let_and_required(project):
    project.commit()
    playbook = """
        roles:
          a:
            run: test {{ spent.time }} = 0.0 || touch new
            let: {work: changes}
            require: {that: work.files, else: nothing changed}
            pass: {to: complete, message: "{{ work.files }}"}
    """
    result = project.play(playbook)
    assert (result.reason, result.plays[0].path) == ("['new']", ("a", "a"))
