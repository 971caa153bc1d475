"""The summary of routes that no case took."""

STRAIGHT = "straight: {replies: {worker: A, reviewer: '[OK]'}}\n"
AGAIN = "again: {replies: {worker: [A, B], reviewer: ['[AGAIN]', '[OK]']}}\n"


def missed(done):
    return [line for line in done.out.splitlines() if " → " in line]


def test_a_route_that_no_case_took_is_listed_and_can_be_required(run_cases):
    done = run_cases(STRAIGHT)
    assert (done.code, missed(done)) == (0, ["review.yml:10: reviewer [AGAIN] → worker"])
    assert "2 of 3 routes taken" in done.out
    assert run_cases(STRAIGHT, "--require-routes").code == 1
    assert run_cases(STRAIGHT + AGAIN, "--require-routes").code == 0


def test_a_selection_of_cases_gets_only_a_count(run_cases):
    done = run_cases(STRAIGHT + AGAIN, "-k", "straight")
    assert not missed(done) and "2 of 3 routes taken so far" in done.out


def test_every_entry_counts_and_so_do_the_routes_that_are_not_written(run_cases):
    playbook = """
        vars: {quick: true}
        start:
          - {when: quick, to: check}
          - worker
        defaults:
          on_failed: abort
        roles:
          worker: {prompt: Go, next: check}
          check: {run: "true"}
    """
    assert missed(run_cases("a: {}", playbook=playbook)) == [
        "review.yml:4: start otherwise → worker",
        "review.yml:6: defaults on_failed → abort",
        "review.yml:8: worker next → check",
        "review.yml:9: check fail → abort",
    ]


def test_a_route_that_a_case_sets_does_not_stand_for_the_playbooks(run_cases):
    done = run_cases("a: {set: {roles.worker.next: complete}, replies: {worker: A}}")
    assert "review.yml:5: worker next → reviewer" in missed(done)
    assert "0 of 3" in done.out


def test_nested_playbooks_count_unless_they_are_shipped(project, run_cases):
    project.write("inner.yml", "roles:\n  check: {run: 'true'}")
    playbook = "extends: supervise\nroles:\n  worker: {next: inner}\n  inner: {playbook: inner.yml}"
    assert missed(run_cases("a: {task: x, replies: {worker: A}}", playbook=playbook)) == [
        "inner.yml:2: check fail → abort",
        "review.yml:4: inner fail → abort",
    ]


def test_routes_are_added_up_across_xdists_workers(project, run_cases):
    abort = "set: {roles.reviewer.markers.STOP: abort}"
    run_cases(STRAIGHT + AGAIN.replace("{replies", f"{{{abort}, replies"), "--collect-only")
    project.write("review.yml", project.read("review.yml") + '      "[NO]": abort\n')

    done = project.cli("test", "-n", "2", "--require-routes")

    assert done.code == 1 and "2 passed" in done.out
    assert missed(done) == ["review.yml:11: reviewer [NO] → abort"]


def test_each_requirement_is_a_route_that_a_case_takes_by_breaking_it(run_cases):
    playbook = """
        roles:
          worker:
            prompt: Go
            require:
              - that: reply.content != 'A'
              - that: reply.content != 'B'
    """
    done = run_cases("a: {replies: {worker: [A, C]}}", "--require-routes", playbook=playbook)
    assert missed(done) == ["review.yml:6: worker require if not (reply.content != 'B') → retry"]
    assert done.code == 1 and "2 of 3 routes taken" in done.out
