"""Loading and checking playbooks."""

import codecs
import json
import textwrap

import jsonschema
import pytest
from ruamel.yaml import YAML

from looppool import UsageError, records
from looppool.playbook.discovery import shipped_playbooks
from tests.support.inner_pytest import looppool_here


def check(project, text, *flags):
    project.write("p.yml", text)
    return looppool_here(project, "check", "p.yml", *flags)


def test_every_problem_is_reported_at_once_through_extends_and_templates(project):
    project.write("base.yml", "budget:\n  iteratons: 5\n")
    project.write("a.j2", "Fine.\n{{ tsak }}\n{{ task | uppr }}\n")
    done = check(
        project,
        """
        extends: base.yml
        roles:
          a:
            template: a.j2
            next: implementer
            timeout: soon
          implementor:
            template: gone.j2
            markers: {"": complete}
            permissions: write
            permissions: write
        """,
    )
    assert done.code == 2
    lines = done.err.splitlines()
    for place, words in [
        ("base.yml:2", "did you mean 'iterations'?"),
        ("a.j2:2", "did you mean 'task'?"),
        ("a.j2:3", "did you mean 'upper'?"),
        ("p.yml:5", "did you mean 'implementor'?"),
        ("p.yml:6", "not a duration"),
        ("p.yml:8", "gone.j2"),
        ("p.yml:9", "cannot be empty"),
        ("p.yml:11", "permissions"),
    ]:
        assert any(line.startswith(f"{place}: ") and words in line for line in lines), place
    assert all(line.endswith(")") for line in lines), "each has a way out"


@pytest.mark.parametrize(
    ("role", "complaint"),
    [
        ("prompt: {{ task }}", "quote"),
        ("{prompt: Go, iterations: 0}", "iterations"),
        ("{prompt: Go, run: ls}", "run"),
        ("{model: opus}", "prompt"),
        ("{run: ls, markers: {X: complete}}", "markers"),
        ("{prompt: Go, next: a}", "no way to complete"),
        ("{prompt: Go, next: [{when: task, to: complete}]}", "when"),
        ("{prompt: Go, next: [{when: tasks, to: a}, complete]}", "did you mean 'task'"),
        ("{prompt: Go, agent: cloud}", "did you mean 'claude'"),
        ("{prompt: Go, schema: {type: thing}}", "JSON Schema"),
        ("{prompt: '{% if %}'}", "expression"),
        ("{prompt: '{{ replies.b.text }}'}", "'b'"),
        ("{prompt: Go, schema: {$ref: reply.json}}", "no file is fetched"),
        ("{prompt: Go, writes: ['**', '!a']}", "cannot hold '!a'"),
        ("{parallel: [a]}", "parallel"),
    ],
)
def test_a_mistake_in_a_role_is_an_error_at_its_line(project, role, complaint):
    done = check(project, f"roles:\n  a:\n    {role}\n")
    assert done.code == 2 and complaint in done.err
    assert done.err.startswith(("p.yml:1: ", "p.yml:2: ", "p.yml:3: "))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("roles: {complete: {run: ls}}", "complete"),
        ("vars: {reply: 1}\nroles: {a: {run: ls}}", "built-in name"),
        ("extends: p.yml", "p.yml"),
        ("", "roles"),
        ("- a list", "p.yml:1"),
        ("roles:\n\ta: {run: ls}", "p.yml:2"),
        ("description: " + "x" * 2_000_000, "1 MiB"),
        ("vars: {a: " + "[" * 500 + "]" * 500 + "}", "50"),
        (
            "vars:\n  a0: &a0 [x, x]\n"
            + "".join(f"  a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "100,000",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_gets_a_clear_refusal(project, text, complaint):
    done = check(project, text)
    assert done.code == 2 and complaint in done.err and "bug" not in done.err


def test_warnings_do_not_fail_unless_strict(project):
    text = """
    roles:
      a: {prompt: Go, markers: {"[DONE]": complete}}
      b: {prompt: Go, agent: {command: [cat]}, model: opus}
    """
    done = check(project, text)
    assert done.code == 0 and check(project, text, "--strict").code == 2
    assert all(w in done.err for w in ("never mentions [DONE]", "be reached", "cannot use model"))


CLEAN = """\
budget: {iterations: 010, cost: $5}
defaults: {timeout: 1h30m}
roles:
  a: &a
    prompt: "Café {{ markers }}"
    markers:
      [COMPLETE]: b
  b:
    <<: *a
    timeout: 90
    markers: {"[COMPLETE]": complete}
"""


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        codecs.BOM_UTF8 + CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
    ],
    ids=["clean", "bom and crlf", "cr", "utf-16", "windows-1252"],
)
def test_files_are_read_as_people_type_and_save_them(project, saved):
    (project.path / "p.yml").write_bytes(saved)
    seen = []

    def agent(request):
        seen.append((request.prompt[:4], request.timeout, request.max_iterations))
        return "[COMPLETE]"

    assert project.play("p.yml", replies={"a": agent, "b": agent}).outcome == "completed"
    assert seen == [("Café", 5400, 10), ("Café", 90, 10)]
    assert project.records(records.Configured)[0].budget.cost == 5


def test_the_command_line_wins_over_the_playbook_and_that_over_what_it_extends(project):
    project.write("base/show.j2", "{{ [a, b, c, d] | tojson }}")
    project.write(
        "base/base.yml",
        """
        vars: {a: 1, b: 1, c: 1, d: false}
        roles:
          show: {template: show.j2, agent: {command: [cat]}, next: gone}
          gone: {prompt: Go}
          other: {prompt: Go}
        """,
    )
    project.write(
        "p.yml",
        """
        extends: base/base.yml
        vars: {b: 2, c: 2}
        roles:
          gone: null
          show: {next: other}
          other: {run: "echo {{ message }}"}
        """,
    )
    done = project.cli("play", "p.yml", "-e", "c=3", "-e", "d=true", "--json")
    assert done.play["reason"] == "[1, 2, 3, true]"
    done = project.cli("play", "p.yml", "-e", "c=three")
    assert done.code == 2 and "-e c" in done.err


def test_a_required_task_is_an_error_and_an_unused_one_a_warning(project):
    with pytest.raises(UsageError, match="task"):
        project.play("supervise")
    project.write("p.yml", "roles: {a: {run: 'true'}}")
    done = project.cli("play", "p.yml", "Do it")
    assert done.code == 0 and "no prompt uses it" in done.err


def test_the_graph_has_every_route(project):
    done = looppool_here(project, "check", "supervise", "--graph")
    assert done.out.startswith("flowchart") and done.out.count("-->") >= 5
    assert all(word in done.out for word in ("worker", "supervisor", "COMPLETE", "ABORT"))


def test_the_shipped_playbooks_are_sound_listed_and_fit_the_schema(project):
    shipped = shipped_playbooks()
    assert looppool_here(project, "check", "--strict", *shipped).code == 0
    project.write("mine.yml", "description: Of my own.\nvars: {n: 3}\nroles: {a: {run: ls}}")
    listed = looppool_here(project, "list").out
    assert all(word in listed for word in (*shipped, "Of my own.", "-e n=3", "test_command"))
    validator = jsonschema.Draft7Validator(json.loads(looppool_here(project, "schema").out))
    for file in shipped.values():
        validator.validate(YAML(typ="safe").load(file))
    assert not validator.is_valid({"roles": {"a": {"promt": "Go"}}})


@pytest.mark.parametrize(
    ("keys", "line", "complaint"),
    [
        ("let:\n  x: 1\n  y: x +", 6, "not valid Jinja"),
        ("let:\n  x: rply.text", 5, "did you mean 'reply'"),
        ("let:\n  x: y\n  y: 1", 5, "move it up"),
        ("let:\n  x: x", 5, "move it up"),
        ("let:\n  x: [1]", 5, "not an expression"),
        ("let:\n  reply: 1", 5, "built-in name"),
        ("let:\n  task: 1", 5, "built-in name"),
        ("let:\n  none: 1", 5, "built-in name"),
        ("let:\n  my-x: 1", 5, "use letters"),
        ("let: [x]", 4, "write a mapping"),
        ("let: {x: 1}\nmodel: '{{ x }}'", 5, "a route's `vars`"),
        ("let: {x: 1}\ntodos: x", 5, "from the `let` of 'a'"),
        ("let: {x: 1}\non_failed: {to: abort, message: '{{ x }}'}", 5, "from the `let`"),
        ("let: {x: 1}\non_exhausted: {to: abort, warn: '{{ x }}'}", 5, "from the `let`"),
        ("let: {x: 1}\nmarkers: {Go: {to: complete, means: '{{ x }}'}}", 5, "from the `let`"),
        ("require:\n  - that: reply.ok ==", 5, "not valid Jinja"),
        ("require:\n  - that: reply.ok\n    else: '{{ y }}'", 6, "unknown variable 'y'"),
        ("require:\n  that: reply.ok\n  els: No", 6, "did you mean 'else'"),
        ("require:\n  - that: reply.ok\n  - else: No", 6, "write `that:"),
        ("require: reply.ok", 4, "write `that:"),
        ("require:\n  that: changes.file", 5, "did you mean 'files'"),
    ],
)
def test_a_mistake_in_let_or_require_is_an_error_at_its_line(project, keys, line, complaint):
    done = check(project, "roles:\n  a:\n    prompt: Go\n" + textwrap.indent(keys, "    "))
    (problem,) = done.err.splitlines()
    assert done.code == 2 and problem.startswith(f"p.yml:{line}: ") and complaint in problem


def test_a_file_that_a_route_and_a_prompt_both_include_is_checked_for_each(project):
    project.write("part.j2", "{{ x }}")
    include = "\"{% include 'part.j2' %}\""
    role = f"let: {{x: 1}}, next: {{to: complete, message: {include}}}"
    assert check(project, f"roles: {{a: {{prompt: Go, {role}}}}}").code == 0
    done = check(project, f"roles: {{a: {{prompt: {include}, {role}}}}}")
    assert done.err.startswith("part.j2:1: 'x' is from the `let`")


def test_a_let_name_is_not_a_variable_that_can_be_given(project):
    text = "roles: {a: {prompt: Go, let: {x: 1}, require: {that: x}}}"
    assert "no such variable" in check(project, text, "-e", "x=2").err


@pytest.mark.parametrize(
    "text",
    [
        "roles: {a: {prompt: '{{ changes.diff }} {{ changes.files }} {{ changes.known }}'}}",
        "vars: {changes: {mine: 1}}\nroles: {a: {prompt: '{{ changes.mine }}'}}",
        "roles: {a: {prompt: Go, let: {changes: reply.data}, require: {that: changes.mine}}}",
        """roles: {a: {prompt: "{% set changes = {} %}{% include 'part.j2' %}"}}""",
    ],
)
def test_the_fields_of_changes_are_not_checked_where_the_name_is_hidden(project, text):
    project.write("part.j2", "{{ changes.mine }}")
    assert check(project, text).err == ""


def test_requirements_are_in_the_graph_and_the_schema(project):
    done = check(project, "roles: {a: {prompt: Go, require: {that: reply.ok}}}", "--graph")
    assert 'r0 -->|"require if not (reply.ok) (retry)"| r0' in done.out
    validator = jsonschema.Draft7Validator(json.loads(looppool_here(project, "schema").out))
    sound = [{"that": "x"}, [{"that": "x", "else": "y"}], None]
    for require in (*sound, "x", [{"else": "y"}], {"that": "x", "els": "y"}):
        role = {"let": {"x": 1, "y": None}, "require": require}
        assert validator.is_valid({"roles": {"a": role}}) == (require in sound)


@pytest.mark.parametrize("guard", ["protect: [a]", "append_only: a", "writes: [a]", "writes: []"])
def test_a_default_guard_that_misses_an_inner_playbook_is_a_warning(project, guard):
    text = f"defaults: {{{guard}}}\nroles:\n  a: {{playbook: inner.yml}}"
    project.write("inner.yml", "roles: {b: {prompt: Go}}")
    done = check(project, text)
    assert done.code == 0 and done.err.startswith("p.yml:3: warning: defaults.")
    project.write("inner.yml", f"defaults: {{{guard}}}\nroles: {{b: {{prompt: Go}}}}")
    assert check(project, text).err == ""


def command(project, run, *flags, value="pytest -q"):
    playbook = {"vars": {"x": value}, "roles": {"a": {"run": run}}}
    return check(project, json.dumps(playbook), *flags)


@pytest.mark.parametrize(
    "run",
    [
        "{{ x }}",
        "{{ x }} --more",
        "cd src && {{ x }}",
        "true;{{ x }}",
        "cat a | {{ x }}",
        "# it's next\n{{ x }}",
        "CI=1 {{ x }}",
        "if {{ x }}; then true; fi",
        "out=$({{ x }})",
    ],
)
def test_a_value_in_the_place_of_a_program_needs_unquoted(project, run):
    certain, doubtful = command(project, run), command(project, run, "-e", "x=pytest")
    assert (certain.code, doubtful.code) == (2, 0)
    assert "{{ x | unquoted }}" in certain.err and "{{ x | unquoted }}" in doubtful.err


@pytest.mark.parametrize(
    "run",
    [
        "{{ x | unquoted }} {{ x }}",
        "{{ (x | unquoted) if x else 'true' }}",
        "echo \"a; {{ x }}\" 'b && {{ x }}' \\; {{ x }}",
        "echo a \\\n  {{ x }} >&{{ x }}",
        "echo $(date) {{ x }} # ; {{ x }}",
        'echo "$(echo "a | {{ x }} b")"',
        "{{ x }}/run.sh",
        "A={{ x }} true",
        "cat <<END\n{{ x }}\nEND",
        "case a in\n{{ x }}) true;; esac",
    ],
)
def test_a_value_anywhere_else_in_a_command_is_sound(project, run):
    assert command(project, run).err == ""


def test_a_value_that_may_yet_be_a_program_is_no_error(project):
    project.write("my tools/run", "")
    assert command(project, "{{ x }}", value="my tools/run").code == 0
    assert command(project, '"{{ x }}"', value="my tools/run").err == ""
    assert command(project, "{% if ' ' not in x %}{{ x }}{% endif %}").code == 0
    assert command(project, "{{ x }}", "--set", "start={to: a, vars: {x: ls}}").code == 0
    assert command(project, "{{ x }}", "--set", "matrix.x=[ls]").code == 0
    project.write("inner.yml", project.read("p.yml"))
    assert check(project, "roles: {a: {playbook: inner.yml, vars: {x: ls}}}").code == 0
    assert check(project, "roles: {a: {playbook: inner.yml}}").code == 2


@pytest.mark.parametrize("key", ["setup", "verify"])
def test_a_workspaces_commands_need_unquoted_too(project, key):
    done = command(project, "true", "--set", f"workspace={{merge: true, {key}: '{{{{ x }}}}'}}")
    assert done.code == 2 and "| unquoted" in done.err


@pytest.mark.parametrize(
    ("role", "blamed"),
    [
        ('run: git commit -m "Faster: {{ n }}"', "a colon"),
        ("prompt: Do this: now", "a colon"),
        ("{prompt: Do this: now}", "a colon"),
        ("prompt: {{ task }}: now", "begins with {{"),
        ("prompt: {{ task }} and: then", "begins with {{"),
        ("prompt: Go\n      next: complete", "indentation"),
    ],
)
def test_unquoted_text_is_blamed_on_what_broke_it(project, role, blamed):
    done = check(project, f"roles:\n  a:\n    {role}\n")
    assert done.code == 2 and blamed in done.err


@pytest.mark.parametrize(
    ("rule", "writes"),
    [
        *((rule, True) for rule in ("Edit", "Write(docs/**)", "Read,Edit", "Edit({{ task }})")),
        *((rule, True) for rule in ("Bash", "Bash(*)", "Bash(git:*)", "Bash(git commit *)")),
        *((rule, False) for rule in ("Read", "TodoWrite", "Bash(git diff *)", "Bash(shellcheck)")),
    ],
)
def test_a_parallel_member_that_is_allowed_to_write_is_a_warning(project, rule, writes):
    done = check(project, f"roles:\n  a: {{parallel: [b]}}\n  b: {{prompt: Go, allow: ['{rule}']}}")
    assert done.code == 0 and done.err.startswith("p.yml:3: warning: ") == writes


@pytest.mark.parametrize("files", ["a", "abcde"])
@pytest.mark.parametrize("depth", [3, 9])
def test_nested_playbooks_are_read_once_and_held_to_a_number_of_roles(project, files, depth):
    def level(number):
        roles = (
            f"  r{n}: {{playbook: {files[n % len(files)]}{number}.yml, pass: r{n + 1}}}\n"
            for n in range(5)
        )
        return f"roles:\n{''.join(roles) if number < depth else ''}  r5: {{run: 'true'}}"

    for number in range(depth):
        for name in files:
            project.write(f"{name}{number}.yml", level(number + 1))
    done = check(project, level(0))
    refusal = "p.yml:1: its `playbook` roles lead to 4,882,805 roles, and the limit is 10,000"
    assert (done.code, refusal in done.err) == ((0, False) if depth == 3 else (2, True))
