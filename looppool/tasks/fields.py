"""What `read_task` says of a file, for the playbooks that move their tasks on themselves."""

from contextlib import suppress
from pathlib import PurePath
from typing import Any

from looppool.tasks import task_list, words
from looppool.tasks.document import Document
from looppool.tasks.entry import Unreadable


def parse_task(text: str, path: str = "") -> dict[str, Any]:
    """Read the text of a task file, as `read_task` in a template does.

    Returns its `role`, `state`, `escalated`, `open`, `id`, `title` and `needs`. The path says
    whether the text is JSON, and its stem is the id of a task that has no other.
    """
    document = Document(text)
    file = PurePath(path)
    id, title, needs = document.id, document.title, document.items("needs")
    role, status = document.role, document.status
    if file.suffix.lower() == ".json":
        with suppress(Unreadable):  # `read_task` is also asked about files that are no task
            for entry in task_list.entries_of(text, path, path):
                if entry.name == path:
                    id, title, needs = entry.task.id, entry.task.title, entry.task.needs
                    role, status = entry.role, entry.task.status
    state = words.meaning(status or "")
    escalated = state not in words.CLOSED and (state == "escalated" or document.has_escalation)
    return {
        "role": role,
        "state": state,
        "escalated": escalated,
        "open": escalated or state not in (*words.CLOSED, None),
        "id": id or file.stem or None,
        "title": title,
        "needs": list(needs),
    }
