"""A value reaches a `run` command as literal text."""

import pytest

from looppool import UsageError

VALUE = """a  'b' "c" $(touch ran) `touch ran` $HOME * \\ ; & \n{{ task }} é"""


def run(project, command, value=VALUE):
    role = {"run": command, "pass": {"to": "complete", "message": "{{ reply.text }}"}}
    return project.play("budget: {failures: 1}\n", vars={"v": value}, set={"roles.show": role})


@pytest.mark.parametrize(
    "command",
    [
        "printf '<%s>' {{ v }}",
        "printf '<%s>' \"{{ v }}\"",
        "printf '<%s>' '{{ v }}'",
        "printf %s '<'{{ v }}\">\"",
        'printf %s "$(printf "<%s>" {{ v }})"',
        "printf %s \"$(printf '<%s>' '{{ v }}')\"",
        "# don't mind this\nprintf %s '<{{ v }}>'",
        "printf %s \"$(case a in a) printf '<%s>' '{{ v }}';; esac)\"",
        "x={{ v }}; printf '<%s>' \"$x\"",
        "cat <<END\n<{{ v }}>\nEND",
        "{% for each in [v] %}printf '<%s>' {{ each }}{% endfor %}",
    ],
)
def test_a_value_arrives_unchanged(project, command):
    assert run(project, command).reason.strip() == f"<{VALUE}>"
    assert not (project.path / "ran").exists()


def test_an_empty_value_is_still_one_word(project):
    assert run(project, "set -- {{ v }}; x=abc; printf %s $#${#x}", "").reason == "13"


@pytest.mark.parametrize("sign", "$\\")
@pytest.mark.parametrize("command", ["printf %s X", 'printf %s "X"', "cat <<END\nX\nEND"])
def test_a_dollar_or_a_backslash_before_a_value_is_text(project, command, sign):
    assert run(project, command.replace("X", sign + "{{ v }}"), "5").reason.strip() == f"{sign}5"


def test_unquoted_opts_out(project):
    assert run(project, "{{ v | unquoted }}", "printf a; printf b").reason == "ab"


@pytest.mark.parametrize("command", ["cat <<'END'\n{{ v }}\nEND", "echo $(( {{ v }} + 1 ))"])
def test_a_place_where_it_could_not_stay_text_is_refused(project, command):
    with pytest.raises(UsageError, match=r"here-document|arithmetic"):
        run(project, command)


@pytest.mark.parametrize(
    ("value", "complaint"), [("a\0b", "NUL"), ("x" * 200_000, "127 KiB")], ids=["nul", "long"]
)
def test_what_exec_cannot_pass_is_named(project, value, complaint):
    result = run(project, "echo {{ v }}", value)
    assert result.outcome == "failed" and complaint in result.reason


@pytest.mark.parametrize(
    "prompt",
    [
        "{{ task.__class__.__mro__ }}",
        "{{ [1].append(2) }}",
        "{{ 'x' * 10**10 }}",
        "{{ read('../home/secret') }}",
        "{{ read('link') }}",
    ],
)
def test_a_template_is_confined(project, prompt):
    (project.home / "secret").write_text("Outside")
    (project.path / "link").symlink_to(project.home / "secret")
    result = project.play(f'roles:\n  a:\n    prompt: "{prompt}"', replies={"a": pytest.fail})
    assert result.outcome == "failed" and result.reason.startswith("playbook.yml:3: ")
