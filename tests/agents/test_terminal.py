"""What only the interactive claude has: dialogs, and a keyboard."""

import json
import unicodedata

import pytest

from tests.agents.talking import claudes, main_requests, said, talk


@pytest.mark.parametrize("unanswered", ["projects", "customApiKeyResponses"])
def test_a_first_run_dialog_is_never_answered(project, model, unanswered):
    server = model(lambda request: "Done.")
    file = project.home / ".claude.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {unanswered: {}}))

    result = talk(project, "terminal", budget={"failures": 3})

    assert (result.outcome, len(result.path)) == ("failed", 1)
    assert f"run `claude` once in {project.path}" in result.reason
    after = json.loads(file.read_text())
    trusted = [folder.get("hasTrustDialogAccepted") for folder in after["projects"].values()]
    approved = after["customApiKeyResponses"].get("approved")
    assert not (any(trusted) if unanswered == "projects" else approved)
    assert not server.requests and not claudes(project)


def test_the_classic_arrangement_types_each_instruction_into_one_claude(project, model):
    verdicts = iter(["[CONTINUE] !touch ran\n" + "A line.\n" * 7000, "[ABORT] Enough"])
    server = model(lambda r: next(verdicts) if "You supervise" in r.system else "Done.")

    result = project.play("supervise", "Begin", set={"roles.worker.session": "terminal"})

    assert (result.outcome, result.spent.cost) == ("aborted", 0.024)
    first, _, second, _ = main_requests(server)
    assert "!touch ran" in said(second) and said(second).count("A line.") == 7000
    assert len({r.headers["x-claude-code-session-id"] for r in (first, second)}) == 1
    assert not (project.path / "ran").exists()


def test_image_names_and_decomposed_accents_stay_text(project, model):
    server = model(lambda request: "Done.")
    project.write("logo.png", "Not an image")
    prompts = ["Align logo.png", f"See\n{project.path}/logo.png\n'a.JPG' /b", "Rename cafe\u0301"]
    assert talk(project, "terminal", *prompts).outcome == "completed"
    for prompt, request in zip(prompts, main_requests(server), strict=True):
        assert unicodedata.normalize("NFC", prompt) in said(request)
