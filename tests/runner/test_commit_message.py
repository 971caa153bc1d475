"""How the history reads."""

import pytest

from tests.support.pool import playbook

WORK = {"work": {"prompt": "{{ task }}", "permissions": "edit"}}


def writing(reply, name="work"):
    def work(request):
        (request.cwd / request.vars.get("file", name)).write_text(request.play_id)
        return reply

    return work


def log(project, format, *args):
    return project.git("log", f"--format={format}", *(args or ["-1"]))


def test_it_has_the_task_the_workers_summary_and_the_trailers(project):
    roles = {"work": WORK["work"] | {"next": "judge"}, "judge": {"prompt": "Judge"}}
    playbook(project, roles, merge="squash")
    replies = {"work": writing("Added it.\n\n# Tests\nTwo."), "judge": "Fine."}
    result = project.play("p.yml", "Add a flag.\n\nIt must be fast.", replies=replies)
    assert log(project, "%B") == (
        "Add a flag\n\nAdded it.\n\n# Tests\nTwo.\n\n"
        f"Looppool-Run: {result.id}\nLooppool-Play: p\nLooppool-Proof: unproved"
    )


@pytest.mark.parametrize(
    "ticket",
    [
        b"# Add a flag\n\nDetails.",
        b"\xef\xbb\xbf---\r\nid: 7\r\ntitle: 'Add a flag'\r\n---\r\n# Description\r\n",
        b"---\nstatus: open\n---\n<!-- From a form -->\n\nAdd a flag.\nDetails.",
        "Add a flag\n==========\n".encode("utf-16"),
    ],
)
def test_a_tickets_title_is_its_subject(project, ticket):
    project.write("tickets/7.md", "").write_bytes(ticket)
    project.commit()
    replies = {
        "planner": "Plan",
        "implementor": writing("[READY] Added."),
        "correctness": "[APPROVE]",
    }
    replies["design"] = "[APPROVE]"
    project.play("backlog", "Keep it small", vars={"test_command": "true"}, replies=replies)
    assert (log(project, "%s"), log(project, "%b").split("\n")[0]) == ("Add a flag", "Added.")


@pytest.mark.parametrize(
    ("task", "subject"),
    [
        ("Fix the spelling", "Fix the spelling (docs/a.md)"),
        ("Fix the spelling of names. " + "And more " * 9, "Fix the spelling of names (docs/a.md)"),
        ("word " * 30, "word " * 11 + "word… (docs/a.md)"),
    ],
)
def test_a_file_that_the_task_is_applied_to_is_named_and_is_no_ticket(project, task, subject):
    project.write("docs/a.md", "# A title")
    project.commit()
    given = {"files": "docs/*.md", "check_command": "true"}
    project.play("migrate", task, vars=given, replies={"migrator": writing("[READY]")})
    assert log(project, "%s") == subject


@pytest.mark.parametrize(
    "commit", [None, "Mine\n\n{{ reply.content }}\n\nReviewed-by: a@localhost"]
)
def test_a_reply_stays_harmless_text(project, commit):
    reply = "\x1b[31mRed\x1b[0m \x1b]0;title\x07\0\r\n\n"
    reply += "Signed-off-by: a@localhost\n---\n\nLooppool-Run: 1"
    playbook(project, WORK, merge="squash", commit=commit)
    result = project.play("p.yml", "Go \x1b[2J", replies={"work": writing(reply)})
    message = log(project, "%B")
    assert message.replace("\n", "").isprintable() and "Red" in message
    assert not any(line.startswith(("Signed", "---")) for line in message.split("\n"))
    assert log(project, "%(trailers:only)").split("\n") == [
        *(["Reviewed-by: a@localhost"] if commit else []),
        *(f"Looppool-Run: {result.id}", "Looppool-Play: p", "Looppool-Proof: unproved"),
    ]


def test_a_secret_is_masked(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "made-up-secret-1234")
    playbook(project, WORK, merge="squash")
    project.play("p.yml", "Go", replies={"work": writing("I used made-up-secret-1234.")})
    assert "I used" in log(project, "%B") and "made-up" not in log(project, "%B")


def test_commit_gives_the_message(project):
    playbook(project, "touch work", commit="feat: add {{ item }}", matrix={"item": ["a"]})
    (play,) = project.play("p.yml").plays
    assert log(project, "%B", "-1", play.branch).startswith("feat: add a\n\nLooppool-Run: ")


def test_plays_that_land_side_by_side_give_one_readable_commit_each(project):
    names = [f"src/m{number}.js" for number in range(16)]
    for name in names:
        project.write(name, "var a\n")
    project.commit()
    given = {"files": "src/*.js", "check_command": 'grep -q migrate "$FILE"'}
    replies = {"migrator": writing("[READY] Replaced it.")}

    options = {"vars": given, "set": {"roles.check.proof": None}, "workers": 4}

    result = project.play("migrate", "Use const", replies=replies, **options)

    commits = log(project, "%H %s", "HEAD").split("\n")[:-1]
    assert sorted(commits) == sorted(f"{p.commit} Use const ({p.id[8:-1]})" for p in result.plays)
    assert len(commits) == len(names) and not log(project, "%H", "--merges")
