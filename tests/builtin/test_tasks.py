"""Task files and boards, as people and models write them."""

import pytest

from looppool.builtin.tasks import ProjectReader


def task(project, text):
    (project.path / "task.md").write_bytes(text if isinstance(text, bytes) else text.encode())
    return ProjectReader(project.path).read_task("task.md")


@pytest.mark.parametrize(
    "text",
    [
        "---\nrole: Implementor\n---\nBody\n---\nrole: reviewer\n---\n",
        "---\nassignee: Implementor\n---\n",
        "---\nRole: IMPLEMENTER\n---\n",
        "---\ntitle: Fix: the parser\nrole: Implementor\n---\n",
        "# A task\n\n## Role\n\n**Implementor**\n",
        "# Role: Implementor\n",
        "# A task\n- **Role**: Implementor\n",
        "**Role:** Implementor\n",
        "## Role\n**Implementor**: write the parser\n",
        "\ufeff---\r\nrole: 'implementor'  # who\r\n---\r\n",
        "---\nrole: implementor\n---\n".encode("utf-16"),
    ],
)
def test_every_form_names_the_role(project, text):
    assert (task(project, text)["role"], task(project, text)["state"]) == ("implementor", None)


@pytest.mark.parametrize(
    "text",
    [
        "Role: implementor\n## Status\n- [ ] Done\n- [x] In review\n",
        "**Role:** Implementor | **Status:** ready for review\n",
        "| Role | State |\n|---|:-:|\n| Implementor | review |\n",
        "| Field | Value |\n|---|---|\n| Role | Implementor |\n| State | Review |\n",
    ],
)
def test_fields_may_be_ticked_side_by_side_or_in_a_table(project, text):
    assert (task(project, text)["role"], task(project, text)["state"]) == ("implementor", "review")


@pytest.mark.parametrize(
    ("state", "body", "escalated"),
    [
        ("Escalated", "", True),
        ("todo", "### ESCALATION\nHelp", True),
        ("todo", "- **ESCALATION**: help", True),
        ("done", "ESCALATION", False),
        ("cancelled", "ESCALATION", False),
        ("todo", "Add an ESCALATION entry if you are stuck.", False),
        ("todo", "```\nESCALATION\n```", False),
        ("todo", "<!--\nESCALATION\n-->", False),
    ],
)
def test_escalation(project, state, body, escalated):
    assert task(project, f"---\nstate: {state}\n---\n{body}\n")["escalated"] is escalated


@pytest.mark.parametrize("path", ["gone.md", "../home/outside.md", ".", None, "a\0b"])
def test_what_is_no_file_of_the_project_has_no_role(project, path):
    (project.home / "outside.md").write_text("Role: implementor")
    assert ProjectReader(project.path).read_task(path)["role"] is None


def test_a_board_gives_the_existing_tasks_that_it_mentions_anywhere(project):
    for name in ("1-a", "1-b", "2-c", "3-d", "4-unnamed"):
        project.write(f"tasks/{name}.md", "")
    project.write(
        "kanbans/1.md",
        """
        ---
        todo: [tasks/1-a.md, : not yaml
        ---
        - [B](../tasks/1-b.md), and `tasks/9-gone.md`
        | 2-c.md | done |
        After ./tasks/3-d.md, do tasks/1-a.md.
        """,
    )
    found = ProjectReader(project.path).read_board("kanbans/1.md")
    assert found == ["tasks/1-a.md", "tasks/1-b.md", "tasks/2-c.md", "tasks/3-d.md"]
