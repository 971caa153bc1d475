"""Whatever reads an agent's or a user's text takes time in proportion to its length.

Each input is so long that a reader which took the square of that time would not finish.
"""

import pytest

from looppool import UsageError
from looppool.builtin.proof import doctests, manifests, runners, silencers, sources
from looppool.builtin.tasks import ProjectReader
from looppool.playbook import catalog
from looppool.playbook.yaml import parse_yaml
from looppool.rules.markers import read_markers
from looppool.rules.reply_schema import read_data
from looppool.tasks import checklist, task_list, whole_file
from looppool.tasks.references import References
from looppool.templates import shell
from looppool.types.units import parse_duration
from looppool.workspace import find_tests

MANY = 500_000


@pytest.mark.parametrize("before", ["", "```json\n"])
def test_blank_lines_before_a_json_reply(before):
    assert read_data(before + "\n" * MANY + '{"a": 1}', None, {"type": "object"}) == {"a": 1}


def test_backticks_before_a_marker():
    text = "`" * 4 * MANY + " `\n[DONE]"
    assert read_markers(text, ["[DONE]"], "line").markers == ("[DONE]",)


@pytest.mark.parametrize("filler", ["|", "- ", "<!---->", "tasks/"])
def test_a_long_line_on_a_board(project, filler):
    project.write("board.md", f"# Notes\n{filler * MANY}x\n# Todo\n- Paint\n")
    assert ProjectReader(project.path).loose_ends("board.md") == ["- Paint"]


def test_a_long_list_on_a_board(project):
    project.write("board.md", "- Shed\n" + "  - [x] Saw\n" * 40_000 + "  - [ ] Paint\n")
    assert ProjectReader(project.path).loose_ends("board.md")[-1] == "- Shed - [ ] Paint"


def test_a_script_with_many_brackets():
    script = shell.bind("( " * 150_000 + "<a " * 150_000 + shell.mark("value"))
    assert script.text.endswith('<a ${LOOPPOOL_VALUE_1+"$LOOPPOOL_VALUE_1"}')


def test_blank_lines_in_a_file_that_is_no_playbook(project):
    project.write("data.yml", "\n" * MANY + "a: 1")
    assert list(catalog.local(project.path)) == []


def test_aliases_of_a_long_text_are_refused():
    with pytest.raises(UsageError, match=r"p.yml:1: aliases add more than 32 MiB \(use fewer"):
        parse_yaml(f"a: &a {'x' * 40_000}\nb: [{'*a, ' * 1000}]", "p.yml", [])


@pytest.mark.parametrize(
    ("start", "filler"),
    [("#[cfg(test)]\n", "#[a]"), ("", "#[cfg(test)]\n"), ("", "#[cfg(test)]\nmod a {\n")],
)
def test_rust_that_only_begins_a_module_of_tests(start, filler):
    tests = "#[cfg(test)]\nmod tests {\n    fn a() {}\n}\n"
    code = start + filler * 50_000
    mixed = manifests.with_tests_of("lib.rs", f"{code}\n".encode(), tests.encode(), ())
    assert mixed.decode() == f"{code.rstrip()}\n\n{tests}"


@pytest.mark.parametrize("filler", ["\n", '"""x', '\\"'])
def test_the_text_of_a_test(filler):
    text = filler * 200_000 + "\ncheck(7)  \n# 8"
    assert sources._values(sources._body(text)) >= {"7"} and "8" not in sources._words(text)


def test_the_lines_that_a_proof_searches():
    blanks = " " * MANY
    assert silencers._OR_TRUE.sub("", f"{blanks}pytest || true") == f"{blanks}pytest"
    assert silencers._SKIP.search("raise " * MANY + "pytest.skip()")
    assert not list(runners._cargo(" Running a (" + "a-" * MANY))
    assert doctests.examples("doc::a.rs -" + "a" * MANY + "!", "") == ""
    assert doctests.examples("a.py::a.b", "class b: pass\n" * 50_000) == ""


def test_a_reply_that_only_begins_web_tokens(project):
    token = "eyJ0123456789.eyJ0123456789.0123456789"
    reply = "-eyJ" * MANY + f" {token}"
    assert project.play("roles:\n  a: {prompt: Go}", replies={"a": reply}).reason.endswith(
        "[secret]"
    )


def test_blanks_in_an_ignore_file(project):
    project.write(".gitignore", f"a{' ' * MANY}b\n")
    project.commit()
    playbook = "roles:\n  a: {run: touch c, pass: {to: complete, message: '{{ changes.files }}'}}"
    assert "c" in project.play(playbook).reason


def test_digits_that_are_no_duration():
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration("1" * MANY + "x")


def test_tests_are_looked_for_among_folders_that_link_to_each_other(project):
    for name in "abc":
        project.write(f"tests/{name}/file", "")
        for other in "abc":
            (project.path / "tests" / name / other).symlink_to(f"../{other}")
    assert not find_tests._has_python_tests(project.path)


@pytest.mark.parametrize(
    "filler", [" ", "\n", "[", "(", "1", "0", "1 ", ":", "- ", "a ", "'", " and x", "[a]("]
)
def test_a_long_field_of_a_task(filler):
    long = f"{filler * 100_000}x"
    fields = "".join(f"{key}: {long}\n" for key in ("id", "title", "status", "priority", "needs"))
    for text in (fields, f"---\n{fields}---\n", f"## Needs\n{long}\n{long}, status: x"):
        entry = whole_file.entry_of(text, "a.md")
        assert len(References([entry]).meant(long, entry)) <= 1
    assert len(checklist.entries_of(f"{long}\n- [ ] A{long}", "a.md")) == 1
    assert len(task_list.values_of(f"a{long}", "a command")) <= 2
