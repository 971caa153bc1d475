"""Secrets are masked wherever text is stored or shown."""

import pytest

import looppool
from looppool.builtin.redaction import looppool_secrets, secrets_in
from looppool.store.transcripts import Transcript
from looppool.types.masker import Masker
from looppool.types.text import shorten

SECRET = "made-up-value-9f8e7d6c"
KEY = "ghp_" + "x0" * 18
PEM = "-----BEGIN PRIVATE KEY-----\n" + ("A1b2" * 16 + "\n") * 3 + "-----END PRIVATE KEY-----"


@pytest.mark.parametrize(
    "key", [KEY, "sk-ant-" + "x0" * 20, "AKIA" + "X" * 16, "xoxb-1" + "x" * 20, PEM]
)
def test_well_known_formats(project, key):
    assert Masker(looppool_secrets()).text(f"a {key} b") == "a [secret] b"


@pytest.mark.parametrize(
    ("name", "value", "masked"),
    [
        ("DEPLOY_TOKEN", SECRET, [SECRET]),
        ("db_password", SECRET, [SECRET]),
        ("DATABASE_URL", "postgres://app:hunter2222@db/app", ["hunter2222"]),
        ("KEYBOARD", SECRET, []),
        ("TOKEN_FILE", "/run/a/token", []),
        ("MAX_TOKENS", "100000000", []),
        ("API_KEY", "1", []),
    ],
)
def test_secret_looking_variables(name, value, masked):
    assert secrets_in(name, value) == masked


def test_no_file_report_or_terminal_has_one(project, standin):
    project.env["DEPLOY_TOKEN"] = SECRET
    standin.script({"tool": f"{SECRET} {KEY}", "say": f"It is {SECRET}, {KEY}" + " x" * 40_000})
    project.write("p.yml", "roles: {a: {prompt: Go, next: b}, b: {run: 'echo {{ message }}; env'}}")

    done = project.cli("play", "p.yml", "-v", "--json", "--html", "r.html", "--junitxml", "r.xml")

    assert done.code == 0 and "It is [secret], [secret]" in done.err
    texts = [done.out, done.err, project.cli("record").out, project.cli("show", "--spawn", "2").out]
    texts += [path.read_text() for path in project.path.rglob("*") if path.is_file()]
    assert not [text for text in texts if SECRET in text or KEY in text]


def test_a_resume_has_the_users_own_input_exact(project):
    playbook = "roles:\n  gate: {ask: Go?, pass: a}\n  a: {prompt: '{{ task }}'}"
    seen = []
    project.play(playbook, f"Revoke {KEY}", replies={})
    project.resume(approve=True, replies={"a": lambda request: seen.append(request.prompt) or "Ok"})
    assert seen == [f"Revoke {KEY}"] and project.prompts("a") == ["Revoke [secret]"]
    (journal,) = looppool.open_run().folder.glob("plays/*/journal.jsonl")
    assert KEY not in journal.read_text()


def test_a_transcript_is_masked_however_its_bytes_are_split(project):
    text = f"a {SECRET}\né{PEM}\n{KEY}".replace("é", "é ")
    transcript = Transcript(project.path / "log", Masker([SECRET, *looppool_secrets()]))
    for byte in text.encode():
        transcript.write(bytes([byte]))
    transcript.close()
    assert project.read("log") == "a [secret]\né [secret]\n[secret]"


@pytest.mark.parametrize("chars", range(2, 2 * len(SECRET) + 12, 5))
def test_shortening_leaves_no_part_of_one(chars):
    shortened = Masker([SECRET]).text(shorten(f"a {SECRET} {'. ' * 99} {SECRET} z", chars))
    assert "made" not in shortened and "7d6c" not in shortened
