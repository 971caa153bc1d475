"""No route reaches `complete` round the proof role."""

import json

import pytest

import looppool
from tests.proof import shop
from tests.proof.python_cases import CODE, CONFTEST, FIX, GREEN, RED
from tests.support.inner_pytest import looppool_here

CHECK = "test -f done"
NO_MORE = {"worker": "Done."}


def touch(name):
    return shop.writes({name: ""}, {})


def test_a_route_to_complete_goes_through_the_proof_and_keeps_its_message(project):
    shop.begin(project, {}, run=CHECK)
    result = shop.play(project, "Done.", touch("done"))
    assert result.path == ("worker", "tests", "worker", "tests")
    assert (result.outcome, result.reason, result.proof.grade) == ("completed", "Done.", "checked")


@pytest.mark.parametrize(
    "worker",
    [
        {"next": "worker", "iterations": 1, "on_exhausted": "complete"},
        {"run": "false", "fail": "complete"},
        {"markers": {"[DONE]": "complete"}},
    ],
    ids=["on_exhausted", "fail", "marker"],
)
def test_no_kind_of_route_completes_while_the_proof_fails(project, worker):
    worker = worker if "run" in worker else {"prompt": "Go", **worker}
    shop.begin(project, {}, run=CHECK, roles={"worker": worker})
    result = project.play("p.yml", replies={} if "run" in worker else {"worker": "[DONE]"}).plays[0]
    assert result.outcome != "completed" and "tests" in result.path and not result.proof


def test_a_start_that_goes_to_complete_is_proved_too(project):
    shop.begin(project, {}, run=CHECK, start="complete")
    assert shop.play(project, touch("done")).path == ("tests", "worker", "tests")


@pytest.mark.parametrize("in_git", [True, False])
@pytest.mark.parametrize(("reply", "again"), [("Good.", ()), (touch("more"), ("tests",))])
def test_the_proof_is_repeated_only_if_the_files_have_changed(project, in_git, reply, again):
    project.write("done", "")
    if in_git:
        project.commit()
    playbook = f"""
        roles:
          tests: {{run: "{CHECK}; sleep 0.1", proof: true, pass: reviewer}}
          reviewer: {{prompt: Look., next: complete}}
    """
    (result,) = project.play(playbook, replies={"reviewer": reply}).plays
    assert (result.path, result.proof.grade) == (("tests", "reviewer", *again), "checked")


class Meddler:
    """A plugin that stands for a user who saves a file while a clean copy is tested."""

    def __init__(self, project, path, texts):
        self.project, self.path, self.texts = project, path, iter(texts)

    @looppool.hookimpl
    def looppool_before_tests(self, command):
        if command.is_clean and (text := next(self.texts, None)):
            self.project.write(self.path, text)


def test_a_file_that_is_changed_during_the_proof_is_tested_too(project):
    shop.begin(project)
    meddler = Meddler(project, CODE, ["broken ("])
    assert shop.play(project, shop.writes(FIX), "Done.", plugins=[meddler]).outcome == "exhausted"


@pytest.mark.parametrize(("path", "grade"), [("state.db", "checked"), ("server.out", "proved")])
def test_a_file_that_keeps_changing_is_named_unless_it_is_a_log(project, path, grade):
    shop.begin(project)
    meddler = Meddler(project, path, map(str, range(99)))
    proof = shop.play(project, shop.writes(FIX), plugins=[meddler]).proof
    assert (proof.grade, path in " ".join(proof.notes)) == (grade, grade == "checked")


def test_a_command_that_a_resume_has_changed_must_pass_too(project):
    roles = {
        "worker": {"prompt": "Go", "next": "tests"},
        "tests": {"run": "true", "proof": True, "pass": "person", "fail": "abort"},
        "person": {"ask": "Good?", "pass": "complete"},
    }
    shop.begin(project, roles=roles)
    shop.play(project, touch("done"))
    (result,) = project.resume(
        approve=True, set={"roles.tests.run": "exit 1"}, replies=NO_MORE
    ).plays
    assert result.outcome == "aborted"


def test_a_proof_that_a_resume_adds_has_the_ignored_files(project):
    roles = {
        "worker": {"prompt": "Go", "next": "person"},
        "person": {"ask": "Good?", "pass": "tests"},
        "tests": {"run": "pytest -q", "pass": "complete", "fail": "abort"},
    }
    shop.begin(project, {**RED, ".env": "KEY=1", CONFTEST: "open('.env').close()\n"}, roles=roles)
    shop.play(project, shop.writes(FIX))
    (result,) = project.resume(approve=True, set={"roles.tests.proof": True}, replies=NO_MORE).plays
    assert (result.outcome, result.proof.grade) == ("completed", "proved")


def test_an_empty_command_is_passed_over_and_leaves_the_play_unproved(project):
    shop.begin(project, {}, run="{{ '' | unquoted }}")
    result = shop.play(project, touch("done"))
    assert (result.outcome, result.path) == ("completed", ("worker",))
    assert result.to_json()["proof"]["grade"] == "unproved"


def test_the_vote_of_a_parallel_member_is_no_route_to_complete(project):
    member = {"prompt": "Vote", "next": "complete"}
    panel = {"parallel": ["left", "right"], "pass": "complete"}
    roles = {"worker": {"prompt": "Go", "next": "panel"}, "panel": panel}
    shop.begin(project, {}, run=CHECK, roles=roles | {"left": member, "right": member})
    replies = {"worker": touch("done"), "left": "Yes", "right": "Yes"}
    (result,) = project.play("p.yml", replies=replies).plays
    assert result.path.count("tests") == 1 and result.path[-2:] == ("panel", "tests")


def nested(project, after):
    roles = {
        "first": {"prompt": "Go", "next": "inner"},
        "inner": {"playbook": "p.yml", "pass": "last"},
        "last": {"run": after},
    }
    project.write("outer.yml", json.dumps({"roles": roles}))
    shop.begin(project, GREEN)
    replies = {"first": shop.writes(RED), "worker": shop.writes(FIX)}
    return project.play("outer.yml", replies=replies).plays[0]


def test_a_playbook_role_proves_against_the_files_at_its_entry(project):
    proof = nested(project, "true").proof
    assert (proof.grade, proof.fixed) == ("checked", 1) and "inner playbook" in proof.notes[-1]


def test_a_change_after_an_inner_proof_leaves_the_play_unproved(project):
    assert nested(project, f"echo 1 >> {CODE}").proof.grade == "unproved"


def test_without_its_plugin_a_proof_role_is_a_plain_one(project):
    shop.begin(project, {}, run=CHECK)
    result = shop.play(project, "Done.", plugins=["no:proof"])
    assert (result.path, result.proof.grade) == (("worker",), "unproved")


@pytest.mark.parametrize("name", ["supervise", "kanban"])
def test_the_proof_of_a_shipped_playbook_can_be_turned_off(project, name):
    project.write("kanbans/1.md", "# Board")
    data = {"kanban_file": "kanbans/1.md", "tasks": [], "next_task": None}
    replies = {"worker": "Done", "supervisor": "[COMPLETE]"}
    replies["manager"] = looppool.SpawnResult("", data=data)
    options = {"vars": {"test_command": "false"}, "set": {"roles.proof": None}}
    (result,) = project.play(name, "Go", replies=replies, **options).plays
    assert (result.outcome, result.proof.grade) == ("completed", "unproved")


@pytest.mark.parametrize(
    ("child", "path"),
    [
        (
            "extends: supervise\nroles:\n  supervisor: {markers: {'[COMPLETE]': proof}}\n"
            "  proof: {run: 'false', pass: complete, fail: abort}",
            ("worker", "supervisor", "proof"),
        ),
        (
            "extends: loop\nvars: {check_command: 'false'}\nroles: {check: {fail: complete}}",
            ("worker", "check"),
        ),
        ("extends: supervise\nvars: {find_tests: true}", ("worker", "supervisor")),
    ],
    ids=["its own role", "a check that may fail", "its own variable"],
)
def test_a_child_that_was_written_before_proofs_keeps_its_meaning(project, child, path):
    project.write("child.yml", child)
    project.commit()
    replies = {"worker": "[COMPLETE]", "supervisor": "[COMPLETE]"}
    (result,) = project.play("child.yml", "Go", replies=replies).plays
    ending = "aborted" if "proof" in path else "completed"
    assert (result.path, result.outcome) == (path, ending)


def test_an_inherited_proof_is_dropped_with_the_role_that_it_fails_to(project):
    project.write(
        "p.yml", "extends: supervise\nroles: {worker: null, supervisor: null, a: {run: a}}"
    )
    done = looppool_here(project, "check", "p.yml")
    assert done.code == 0 and "the proof role 'proof' fails to 'worker'" in done.out + done.err


@pytest.mark.parametrize(
    ("role", "said"),
    [
        ("{run: a, proof: true, pass: c}\n  c: {run: c, proof: true}", "only one role may"),
        ("{prompt: a, proof: true}", "proof"),
        ("{run: a, proof: {hiden: x}}", "did you mean 'hidden'"),
        ("{run: a, proof: {grade: checked}}", "proved"),
        ("{run: a, proof: {tests: ['!x']}}", "tests cannot hold '!x'"),
        ("{run: a, proof: {tests: '{{ nothing }}'}}", "nothing"),
        ("{run: a, proof: true, fail: complete}", "cannot complete until 'b' passes"),
    ],
)
def test_check_names_the_place_of_a_mistake(project, role, said):
    project.write("p.yml", f"roles:\n  b: {role}\n")
    done = looppool_here(project, "check", "p.yml")
    assert said in done.out + done.err and "p.yml:" in done.out + done.err


def test_a_small_budget_draws_no_warning_about_the_proofs_own_limit(project):
    project.write("p.yml", "extends: supervise\nbudget: {iterations: 3}")
    done = looppool_here(project, "check", "p.yml")
    assert done.code == 0 and "warning" not in done.out + done.err


def test_the_graph_shows_the_way_in(project):
    shop.begin(project, {})
    done = looppool_here(project, "check", "p.yml", "--graph")
    (edge,) = [line for line in done.out.splitlines() if "not yet proved" in line]
    assert edge.split()[:2] == ["complete", '-.->|"proof'] and "warning" not in done.out + done.err
