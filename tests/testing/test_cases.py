"""What a case can script and expect, and what it shows when it fails."""

import pytest

CHECKED = """
    roles:
      worker: {prompt: "{{ message }}", permissions: edit, next: check}
      check: {run: "COMMAND", fail: worker}
"""
NESTED = """
    roles:
      worker: {prompt: "outer {{ task }}", next: inner}
      inner: {playbook: supervise, pass: both}
      both: {parallel: [left, right]}
      left: {prompt: l}
      right: {prompt: r}
"""
MATRIX = """
    matrix: {file: {glob: "*.txt"}}
    workspace: {merge: true}
    roles:
      worker:
        prompt: "Mend {{ file }} {{ markers }}"
        permissions: edit
        markers: {DONE: complete, STUCK: abort}
"""


def test_replies_write_cost_fail_and_wait_without_sleeping(run_cases):
    done = run_cases("""
        writes and deletes:
          task: A flag
          files: {old.py: "", crlf.txt: "a\\r\\n"}
          replies:
            worker: [{text: Did it, write: {src/new.py: "{{ x }}\\n", old.py: null}}]
            reviewer: "[OK] Fine"
          expect:
            reason: Fine
            prompts: {worker: A flag, reviewer: [[Did it, "[OK]"]]}
            files: {src/new.py: "{{ x }}\\n", old.py: null, crlf.txt: "a\\r\\n"}
        costs money:
          set: {budget.cost: 1}
          replies: {worker: {cost: $1.50}}
          expect: {outcome: exhausted, reason: $1.50 of $1.00}
        uses tokens:
          set: {budget.tokens: 10}
          replies: {worker: {tokens: 12}}
          expect: {outcome: exhausted, reason: 12 of 10}
        fails:
          replies: {worker: [{exit_code: 2}, {error: Broken}, {timeout: true}]}
          expect: {outcome: failed, reason: timed out after 30m}
        waits for hours:
          replies: {worker: [{usage_limit: 5h}, {usage_limit: true}, Done], reviewer: "[OK]"}
          set: {budget.failures: 1}
        does not wait for days:
          replies: {worker: {usage_limit: 2d}}
          expect: {outcome: paused, reason: usage limit}
        is denied a tool:
          set: {budget.failures: 1}
          replies: {worker: {denied: Bash(npm *)}}
          expect: {outcome: failed, reason: 'allow=["Bash(npm *)"]'}
        cannot log in:
          replies: {worker: {error: Not logged in, fatal: true}}
          expect: {outcome: failed, path: [worker]}
        is interrupted:
          replies: {worker: Done, reviewer: {interrupted: true}}
          expect: {outcome: interrupted, path: [worker]}
        gives data:
          set:
            roles.worker.schema: {type: object}
            roles.worker.next: {to: reviewer, message: "score {{ reply.data.score }}"}
          replies: {worker: {data: {score: 7}}, reviewer: "[OK]"}
          expect: {prompts: {reviewer: score 7}}
    """)
    assert done.code == 0 and "10 passed" in done.out, done.out


def test_a_failure_shows_both_paths_at_the_cases_line(run_cases):
    done = run_cases("""
        goes straight through:
          replies: {worker: [One, Two], reviewer: ["[AGAIN] More", "[OK] Fine"]}
          expect:
            path: [worker, reviewer]
    """)
    assert done.code == 1
    assert (
        "test_review.yml:6: the path goes on to worker at spawn 3\n\n"
        "test_review.yml:3: how review was played\n"
        "  expected path: worker → reviewer\n"
        "  actual path:   worker → reviewer → worker → reviewer\n"
        "  outcome:       completed: Fine\n"
        "    worker    One           next → reviewer\n"
        "    reviewer  [AGAIN] More  [AGAIN] → worker\n"
    ) in done.out
    assert "Traceback" not in done.out and ".py" not in done.out


def test_every_expectation_can_fail_at_its_own_line(run_cases):
    done = run_cases("""
        all wrong:
          files: {kept: "x", spaced: "x\\n", changed: "a\\nb\\n"}
          replies: {worker: Done, reviewer: "[OK] \\e[2J"}
          expect:
            outcome: aborted
            reason: Splendid
            path: [worker, worker]
            prompts:
              worker: Please
              reviewer: [Nothing, null]
            files:
              kept: null
              absent: ""
              spaced: "x"
              changed: "a\\nc\\n"
    """)
    for expected in (
        ":7: the outcome is completed, not aborted",
        ":8: the reason lacks 'Splendid'",
        ":9: the path has reviewer at spawn 2, not worker",
        ":11: no prompt of worker holds 'Please'",
        ":12: the prompts of reviewer: 2 listed, 1 given",
        ":12: prompt 1 of reviewer lacks 'Nothing'",
        ":14: kept exists, and should not",
        ":15: absent does not exist",
        "-'x'\n    +'x\\n'",
        "-c\n    +b",
    ):
        assert expected in done.out
    assert "\x1b" not in done.out


@pytest.mark.parametrize(
    ("case", "problem"),
    [
        (
            "{replies: {worker: A, reviewer: '[AGAIN]'}, expect: {outcome: failed}}",
            "the script of worker ran out at its spawn 2",
        ),
        ("{replies: {worker: [A, B], reviewer: '[OK]'}}", "worker gave only 1 of its 2 replies"),
        ("{replies: {worker: A}, expect: {outcome: failed}}", "reviewer has no scripted replies"),
        ("{replies: {worker: {fatal: true}}}", "the outcome is failed, not completed"),
        ("{replies: {wroker: A}}", "review has no role 'wroker' (did you mean 'worker'?)"),
        ("{expect: {prompts: {wroker: A}}}", "review has no role 'wroker'"),
        ("{set: {vars.size: null}}", "size is required (give the case `vars.size`)"),
        ("{set: {budget.cots: 1}}", "this case cannot be played\n"),
        ("{plays: {nope: {}}}", "there is no play 'nope'"),
        ("{files: {a: x, a/b: y}}", "a cannot be written"),
        ("{files: {a: x}, replies: {worker: {write: {a/b: y}}}}", "worker cannot write"),
    ],
)
def test_a_case_that_does_not_fit_its_playbook_fails(run_cases, case, problem):
    done = run_cases(f"a case: {case}")
    assert done.code == 1
    assert f"test_review.yml:3: {problem}" in done.out


def test_a_command_really_runs_unless_it_is_scripted(run_cases):
    cases = """
        real:
          files: {check: "#!/bin/sh\\ngit log --oneline --all -- check | grep . && cat made\\n"}
          replies: {worker: [Lazy, {write: {made: by the worker}}]}
          expect: {path: [worker, check, worker, check], reason: by the worker}
        scripted:
          replies: {worker: [A, B], check: [{exit_code: 1, text: Red}, Green]}
          expect: {prompts: {worker: [null, Red]}, reason: Green}
    """
    done = run_cases(cases, playbook=CHECKED.replace("COMMAND", "./check"))
    assert done.code == 0, done.out


def test_a_question_is_answered_by_its_script_or_pauses_the_play(run_cases):
    cases = """
        approved: {replies: {gate: Yes}}
        rejected: {replies: {gate: {exit_code: 1, text: Never}}, expect: {outcome: aborted}}
        unanswered: {expect: {outcome: paused, reason: "Ship it?"}}
    """
    done = run_cases(cases, playbook="roles: {gate: {ask: 'Ship it?'}}")
    assert done.code == 0, done.out


@pytest.mark.parametrize(
    "role",
    [
        "{prompt: Go}",
        "{prompt: Go, agent: {command: [claude]}}",
        "{run: claude -p hello || true}",
        "{run: '\"$LOOPPOOL_CLAUDE\" -p hello || true'}",
    ],
)
def test_no_real_agent_can_start(project, monkeypatch, run_cases, role):
    claude = project.write("bin/claude", f"#!/bin/sh\ntouch {project.home}/started\n")
    claude.chmod(0o755)
    monkeypatch.setenv("PATH", f"{claude.parent}:{project.env['PATH']}")
    monkeypatch.setenv("LOOPPOOL_CLAUDE", str(claude))

    done = run_cases("a case: {}", playbook=f"roles: {{only: {role}}}")

    assert done.code == 1 and "no real agent starts in a test" in done.out
    assert not (project.home / "started").exists()


def test_commands_get_neither_an_account_nor_the_users_git_hooks(project, monkeypatch, run_cases):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    (project.home / ".gitconfig").write_text("[commit]\ngpgsign = true\n[gpg]\nprogram = false\n")
    command = "git commit -q --allow-empty -m x && echo key=$ANTHROPIC_API_KEY."
    done = run_cases("a: {expect: {reason: key=.}}", playbook=f"roles: {{a: {{run: {command}}}}}")
    assert done.code == 0, done.out


def test_an_installed_plugin_fires_only_if_the_playbook_lists_it(project, monkeypatch, run_cases):
    fired = project.home / "fired"
    project.write("site/bell-1.dist-info/METADATA", "Name: bell\nVersion: 1\n")
    project.write("site/bell-1.dist-info/entry_points.txt", "[looppool]\nbell = ringing_bell\n")
    project.write(
        "site/ringing_bell.py",
        f"""
        import looppool

        @looppool.hookimpl
        def looppool_run_end():
            open({str(fired)!r}, "w").close()
        """,
    )
    monkeypatch.syspath_prepend(project.path / "site")
    case = "a: {replies: {worker: A, reviewer: '[OK]'}%s}"

    assert run_cases(case % "").code == 0
    assert not fired.exists()
    assert run_cases(case % ", set: {plugins: [bell]}").code == 0
    assert fired.exists()


def test_roles_inside_other_roles_are_scripted_by_their_short_or_full_names(run_cases):
    cases = """
        a case:
          task: it
          replies:
            worker: Plan
            inner.worker: Work
            supervisor: "[COMPLETE] Seen"
            left: L
            right: R
          expect:
            path: [worker, worker, supervisor, inner, left, right, both]
            prompts: {inner.worker: [Plan], worker: [outer it, Plan]}
        a role that has no reply: {replies: {inner: Done}}
    """
    done = run_cases(cases, playbook=NESTED)
    assert "1 failed, 1 passed" in done.out
    assert "'inner' is a playbook role (name the roles inside it)" in done.out


def test_each_play_of_a_matrix_has_its_own_script_and_expectations(run_cases):
    cases = """
        one is stuck:
          files: &files {a.txt: old, b.txt: old, c.txt: old}
          replies: {worker: {text: DONE, write: {shared.md: new}}}
          plays:
            b.txt:
              replies: {worker: {text: STUCK, write: {b.txt: half}}}
              expect: {outcome: aborted, files: {b.txt: half, d.txt: null}}
            review[c.txt]:
              expect: {prompts: {worker: Mend c.txt}}
          expect: {path: [worker], files: {b.txt: old, shared.md: new}}
        only some:
          files: *files
          only: [c.txt]
          plays: {c.txt: {replies: {worker: DONE}}}
        an abort that nobody expected:
          files: *files
          replies: {worker: DONE}
          plays: {b.txt: {replies: {worker: STUCK}}}
    """
    done = run_cases(cases, playbook=MATRIX)
    assert "1 failed, 2 passed" in done.out
    assert "test_review.yml:20: the outcome of review[b.txt] is aborted, not completed" in done.out
    assert "how review[b.txt] was played" in done.out
    assert "how review[a.txt] was played" not in done.out


def test_a_plugin_that_raises_fails_even_a_case_that_expects_failure(project, run_cases):
    project.write(
        "broken.py",
        """
        import looppool

        @looppool.hookimpl
        def looppool_before_spawn():
            {}["oops"]
        """,
    )
    done = run_cases("a: {set: {plugins: [broken.py]}, expect: {outcome: failed}}")
    assert done.code == 1
    assert '{}["oops"]' in done.out
