"""`let` and `require`: naming what a reply means, and refusing one that cannot be used."""

import pytest

import looppool
from looppool import SpawnResult, records

SCORED = """
vars: {score: not yet}
budget: {failures: 3}
roles:
  judge:
    prompt: "{{ score }} {{ markers }}"
    let:
      score: reply.content | int
      double: "{{ score * 2 }}"
    require:
      - {that: score > 0, else: "{{ score }} is too low"}
      - that: >-
          {{ double
          < 20 and score >= 0 }}
    markers:
      "[GOOD]":
        - when: double == 18
          vars: {kept: "{{ double }}"}
          warn: "Scored {{ score }}"
          message: "Twice is {{ double }}"
          to: "{{ 'scribe' if score else 'judge' }}"
        - complete
      "[BAD]": abort
  scribe: {prompt: "{{ message }}, {{ kept }}, {{ score }}"}
"""


def play(project, *replies, **options):
    return project.play(SCORED, replies={"judge": [*replies], "scribe": "Noted"}, **options)


def refusals(project):
    decisions = project.records(records.Decided)
    return [(d.route, d.branch, d.reason) for d in decisions if d.verdict == "refused"]


def test_the_route_sees_the_names_and_the_next_prompt_does_not(project):
    assert play(project, "[GOOD] 9").outcome == "completed"
    assert project.prompts("scribe") == ["Twice is 18, 18, not yet"]
    judged = project.records(records.Decided)[1]
    assert (judged.vars, judged.warnings) == ({"kept": 18}, ("Scored 9",))


def test_the_first_broken_requirement_refuses_the_reply_whichever_marker_it_has(project):
    assert play(project, "[GOOD] -1", "[BAD] 10", "[GOOD] 5").outcome == "completed"
    assert refusals(project) == [
        ("require", 0, "-1 is too low"),
        ("require", 1, "it must meet this condition: double < 20 and score >= 0"),
    ]
    assert project.prompts("judge")[1].endswith("Your last reply was refused: -1 is too low")
    assert [spawn.iteration for spawn in project.records(records.SpawnStarted)] == [1, 1, 1]


def test_refusals_use_up_the_failures_and_on_failed_does_not_see_the_names(project):
    assert play(project, *["[GOOD] 0"] * 3).outcome == "failed"
    on_failed = {"roles.judge.on_failed": {"to": "abort", "message": "{{ score }}"}}
    result = play(project, *["[GOOD] 0"] * 3, set=on_failed)
    assert (result.outcome, result.reason) == ("aborted", "not yet")


def test_a_reply_with_no_marker_is_refused_for_that_first(project):
    play(project, "0", "[GOOD] 5")
    assert refusals(project) == [(None, 0, "it has no marker")]


def test_a_name_that_cannot_be_worked_out_fails_the_play_at_its_line(project):
    result = play(project, "[GOOD] 0", set={"roles.judge.let.share": "1 / score"})
    assert result.outcome == "failed" and "roles.judge.let.share: division by zero" in result.reason


@pytest.mark.parametrize(
    ("command", "outcome", "reason"),
    [
        ("""echo '{"n": 2}'""", "completed", "2"),
        ("""echo '{"n": 2}'; exit 1""", "aborted", "2 1"),
        ("""echo '{"n": 0}'; exit 1""", "failed", "count was refused: it is nothing"),
        ("echo Crashed; exit 3", "aborted", "None 3"),
    ],
)
def test_a_failing_command_without_its_data_still_takes_fail(project, command, outcome, reason):
    playbook = """
    budget: {failures: 1}
    roles:
      count:
        run: "true"
        schema: {type: object}
        let: {n: reply.data.n, code: reply.exit_code}
        require: {that: n > 0, else: it is nothing}
        pass: {to: complete, message: "{{ n }}"}
        fail: {to: abort, message: "{{ n }} {{ code }}"}
    """
    result = project.play(playbook, set={"roles.count.run": command})
    assert (result.outcome, result.reason) == (outcome, reason)


@pytest.mark.parametrize("kind", ["playbook: inner.yml", "parallel: [worker]", "ask: Well?"])
def test_every_kind_of_role_is_tried_again(project, kind):
    project.write("inner.yml", "roles: {worker: {prompt: Go}}")
    playbook = f"""
    roles:
      outer:
        {kind}
        let: {{word: reply.content | lower}}
        require: {{that: word == 'right'}}
        pass: {{to: complete, message: "{{{{ word }}}}"}}
      worker: {{prompt: Go}}
    """
    speaker = "outer" if kind.startswith("ask") else "worker"
    assert project.play(playbook, replies={speaker: ["Wrong", "Right"]}).reason == "right"


def test_let_merges_by_name_and_require_is_replaced_whole(project):
    project.write(
        "base.yml",
        """
        vars: {b: variable, c: variable}
        defaults:
          let: {a: 1, b: 1, c: 1}
          require: {that: true, else: inherited}
        roles:
          only:
            prompt: Go
            let: {d: a + 1}
            require: {that: reply.content == 'Yes'}
            next: {to: complete, message: "{{ a }} {{ b }} {{ c }} {{ d }}"}
        """,
    )
    playbook = "extends: base.yml\nroles: {only: {let: {a: 5, b: null}}}"
    result = project.play(playbook, replies={"only": ["No", "Yes"]}, set={"defaults.let.c": None})
    assert result.reason == "5 variable variable 6"
    assert refusals(project)[0][2] == "it must meet this condition: reply.content == 'Yes'"


def test_markers_may_be_named_let_and_require(project):
    playbook = """
    roles:
      only:
        prompt: "{{ markers }}"
        require: {that: reply.content, else: say more}
        markers: {let: complete, require: {to: retry, message: not that}}
    """
    result = project.play(playbook, replies={"only": ["require x", "let", "let x"]})
    assert result.outcome == "completed"
    assert refusals(project) == [("require", 0, "not that"), ("require", 1, "say more")]


class Licences:
    """A plugin that had role keys of these names before looppool did."""

    def __init__(self, key):
        self.key, self.seen = key, []

    @looppool.hookimpl
    def looppool_keys(self):
        return looppool.PluginKeys(self.key, role=dict[str, str])

    @looppool.hookimpl
    def looppool_before_spawn(self, request):
        self.seen.append(request.config.get(self.key))


@pytest.mark.parametrize("key", ["let", "require"])
def test_a_plugins_key_of_the_same_name_wins(project, key):
    plugin, setting = Licences(key), {f"roles.worker.{key}.that": "MIT or nothing"}
    replies = {"worker": "Done", "supervisor": "[COMPLETE]"}
    result = project.play("supervise", "Go", replies=replies, set=setting, plugins=[plugin])
    assert result.outcome == "completed" and plugin.seen[0] == {"that": "MIT or nothing"}


def manager(**data):
    return SpawnResult("", data={"kanban_file": "kanbans/1.md", "tasks": [], **data})


@pytest.mark.parametrize("key", ["let", "require"])
def test_such_a_plugin_leaves_a_shipped_playbook_working(project, key):
    project.write("kanbans/1.md", "# Board")
    replies = {"manager": [manager(next_task="gone.md"), manager(next_task=None)]}
    result = project.play("kanban", "Go", replies=replies, plugins=[Licences(key)])
    assert result.outcome == "completed" and "not a file" in refusals(project)[0][2]


def test_a_playbook_that_replaces_kanbans_routes_inherits_none_of_its_checks(project):
    playbook = "extends: kanban\nroles: {manager: {next: complete}}"
    result = project.play(playbook, "Go", replies={"manager": manager(next_task="gone.md")})
    assert result.outcome == "completed"
