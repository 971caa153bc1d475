"""Messages, as a service on loopback receives them from Apprise."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from looppool_notify import urls

import looppool
from looppool import SpawnResult, UsageLimit

KEY = "k3y-of-the-service"
ONE_AGENT = "roles: {a: {prompt: Go, markers: {'[OK]': complete, '[NO]': abort}}}"
QUESTION = "roles: {gate: {ask: 'Ship it?'}}"
PATIENTLY = "?cto=9999&rto=9999"
"""Without these in a URL, Apprise gives up on a service after four seconds."""


class Service(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"json://127.0.0.1:{self.server_port}/{KEY}"
        self.messages, self.status = [], 200
        self.has_message, self.is_awake = threading.Event(), threading.Event()
        self.is_awake.set()

    @property
    def headlines(self):
        return [message["title"].partition(": ")[2] for message in self.messages]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.messages.append(json.loads(body))
        self.server.has_message.set()
        self.server.is_awake.wait()
        self.send_response(self.server.status)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def serve():
    def serve():
        server = servers.enter_context(Service())
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        servers.callback(server.shutdown)
        servers.callback(server.is_awake.set)
        return server

    with ExitStack() as servers:
        yield serve


@pytest.fixture(autouse=True)
def service(serve, tmp_path, monkeypatch):
    for name in [name for name in os.environ if not name.startswith(("PYTEST_", "PATH"))]:
        monkeypatch.delenv(name)
    (tmp_path / "shop").mkdir()
    monkeypatch.chdir(tmp_path / "shop")
    monkeypatch.setattr("looppool_notify.outbox.CLOSING_SECONDS", 60)  # for a busy machine
    monkeypatch.setattr("looppool_notify.QUESTION_SECONDS", 60)
    service = serve()
    monkeypatch.setenv("LOOPPOOL_NOTIFY", service.url)
    return service


class Replies:
    """Answers each spawn with the next of these texts, results, or functions."""

    def __init__(self, *replies):
        self.replies = list(replies)

    @looppool.hookimpl
    def looppool_spawn(self):
        reply = self.replies.pop(0) if self.replies else None
        reply = reply() if callable(reply) else reply
        return SpawnResult(reply, cost_usd=0.25) if isinstance(reply, str) else reply


def play(playbook, *replies, **options):
    Path("review.yml").write_text(playbook)
    return looppool.play("review.yml", plugins=[Replies(*replies)], **options)


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    ("reply", "outcome", "kind", "resumable"),
    [
        ("[OK] The reason", "completed", "success", False),
        ("[NO] The reason", "aborted", "failure", False),
        (SpawnResult("", 1, "The reason", cost_usd=0.25, fatal=True), "failed", "failure", True),
    ],
)
def test_the_end_of_a_run_is_one_message(service, reply, outcome, kind, resumable):
    result = play(ONE_AGENT, reply)

    (message,) = service.messages
    assert (message["title"], message["type"]) == (f"review in shop: {outcome}", kind)
    reason, facts, where = message["message"].splitlines()
    assert reason == "The reason" and facts.startswith("$0.25")
    assert where == (f"To go on: looppool resume {result.id}" if resumable else f"Run {result.id}")


def test_a_question_with_nobody_there_is_one_message_and_its_answer_is_none(service):
    play(QUESTION)
    looppool.resume(approve=True)
    looppool.resume()

    assert service.headlines == ["paused", "completed"]
    assert "Ship it?" in service.messages[0]["message"]


def test_a_question_that_waits_at_the_terminal_is_sent_while_it_waits(service, monkeypatch):
    monkeypatch.setattr("looppool_notify.QUESTION_SECONDS", 0)
    result = play(QUESTION, lambda: SpawnResult(exit_code=0 if service.has_message.wait(60) else 1))

    assert result.outcome == "completed"
    assert service.headlines == ["gate has a question", "completed"]
    assert "Ship it?" in service.messages[0]["message"]


def test_a_usage_limit_is_told_once_however_often_it_is_tried(service):
    def limit():
        return SpawnResult("", 1, "No more", limit=UsageLimit(time.time()))

    class Hurry:
        @looppool.hookimpl
        def looppool_record(self, record):
            if isinstance(record, looppool.records.Waiting):
                waits.append(record)
                looppool.open_run().stop()

    waits = []
    Path("review.yml").write_text(ONE_AGENT)
    looppool.play("review.yml", plugins=[Replies(limit), Hurry()])

    assert waits and service.headlines == ["usage limit", "paused"]
    assert "tries again by itself" in service.messages[0]["message"]


@pytest.mark.parametrize(("patience", "told"), [(300, []), (0, ["outage", "outage"])])
def test_each_outage_that_lasts_is_told_once_and_a_blip_is_not(
    service, playground, monkeypatch, patience, told
):
    monkeypatch.setattr("looppool_notify.OUTAGE_SECONDS", patience)
    down = SpawnResult("", 1, "Overloaded", outage=True)
    playground.play(
        "plugins: [notify]\nroles: {a: {prompt: Go, next: b}, b: {prompt: Go}}",
        replies={"a": [down, down, down, "Done."], "b": [down, down, "Done."]},
    )
    assert service.headlines == [*told, "completed"]


def test_a_pool_tells_of_its_first_pause_and_counts_the_rest(service):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@localhost"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-qm", "Start", "--allow-empty"], check=True)
    play("matrix: {n: [1, 2, 3, 4]}\nroles: {gate: {ask: '{{ n }}?'}}", "Yes", limit=3)

    assert service.headlines == ["review[2] is paused", "paused"]
    assert "1 completed, 2 paused, 1 not started" in service.messages[1]["message"]


def test_a_playbook_chooses_the_occasions_and_whether_words_are_sent(service):
    playbook = "notify: {when: [aborted], details: false}\n" + ONE_AGENT
    play(playbook, "[OK]")
    play(playbook, "[NO] Private")
    assert service.headlines == ["aborted"] and "Private" not in str(service.messages)


@pytest.mark.parametrize("keys", ["{when: [faild]}", "{urls: [x]}"])
def test_a_mistake_in_its_keys_is_found_at_its_line(keys):
    with pytest.raises(looppool.UsageError, match=r"review\.yml:2: .*(faild|urls)"):
        play(f"{ONE_AGENT}\nnotify: {keys}")


def test_an_agents_words_are_cut_short_and_mention_no_one(service):
    play(ONE_AGENT, "[OK] @everyone <@123> me@example.com " + "x" * 9000)
    text = service.messages[0]["message"]
    assert "@everyone" not in text and "<@123>" not in text and "me@example.com" in text
    assert len(text) < 700


def test_its_urls_reach_no_spawn_no_file_and_no_message(service, monkeypatch):
    monkeypatch.setenv("COPY", service.url)
    show = 'echo "[$LOOPPOOL_NOTIFY] $COPY ${COPY##*/}"'
    result = play(json.dumps({"roles": {"a": {"run": show}}}))

    assert result.reason == "[] [secret] [secret]"
    stored = b"".join(file.read_bytes() for file in Path().rglob("*") if file.is_file())
    assert KEY.encode() not in stored and KEY not in str(service.messages)


def test_its_urls_reach_neither_setup_nor_verify():
    commit = "git -c user.name=a -c user.email=a@localhost commit -q --allow-empty -m Start"
    subprocess.run(f"git init -q && {commit}", shell=True, check=True)
    workspace = dict.fromkeys(["setup", "verify"], 'test -z "$LOOPPOOL_NOTIFY"')
    result = play(json.dumps({"workspace": workspace, "roles": {"a": {"run": "true"}}}))
    assert result.outcome == "completed", result.reason


def test_a_mistaken_url_is_refused_before_the_night_without_being_shown(service, monkeypatch):
    monkeypatch.setenv("LOOPPOOL_NOTIFY", f"{service.url} nosuch://{KEY}")
    with pytest.raises(looppool.UsageError, match=r"service 2 of \$LOOPPOOL_NOTIFY") as raised:
        play(ONE_AGENT)
    assert KEY not in str(raised.value) and not service.messages


def test_services_that_are_down_harm_neither_the_play_nor_another(
    service, serve, monkeypatch, capsys
):
    broken = serve()
    broken.status = 500
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = f"json://127.0.0.1:{closed.getsockname()[1]}/{KEY}"
        monkeypatch.setenv("LOOPPOOL_NOTIFY", f"{down},{broken.url}\n{service.url}{PATIENTLY}")
        assert play(ONE_AGENT, "[OK]").outcome == "completed"

    assert service.headlines == ["completed"]
    assert capsys.readouterr().err.splitlines() == [
        f"warning: notify: service {n} of $LOOPPOOL_NOTIFY did not take a message" for n in (1, 2)
    ]


def test_a_service_that_hangs_does_not_keep_the_runner_from_exiting(service, monkeypatch):
    service.is_awake.clear()
    monkeypatch.setenv("LOOPPOOL_NOTIFY", service.url + PATIENTLY)
    Path("quick.yml").write_text("roles: {a: {run: 'true'}}")
    done = python(
        "import looppool, looppool_notify.outbox as outbox; outbox.CLOSING_SECONDS = 0.5\n"
        "print(looppool.play('quick.yml').outcome)"
    )
    assert (done.returncode, done.stdout) == (0, "completed\n")
    assert "did not answer in time" in done.stderr


def test_with_no_url_apprise_is_not_even_imported(monkeypatch):
    monkeypatch.delenv("LOOPPOOL_NOTIFY")
    Path("quick.yml").write_text("roles: {a: {run: 'true'}}")
    done = python(
        "import looppool, sys; print(looppool.play('quick.yml').outcome, 'apprise' in sys.modules)"
    )
    assert (done.stdout, done.stderr) == ("completed False\n", "")


@pytest.mark.parametrize(("status", "code"), [(200, 0), (500, 1)])
def test_looppool_notify_sends_a_trial(service, monkeypatch, status, code):
    service.status = status
    monkeypatch.setenv("LOOPPOOL_NOTIFY", service.url + PATIENTLY)
    done = python(
        "import looppool.cli, looppool_notify.outbox as outbox; outbox.CLOSING_SECONDS = 60\n"
        "raise SystemExit(looppool.cli.main(['notify']))"
    )
    assert (done.returncode, service.headlines) == (code, ["a trial"])


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("mailto://me:pass-word@mail.example.com?to=a@b.c,d@e.f", ["pass-word"]),
        ("tgram://123456789:AAbb-cc_dd11eeff/42", ["AAbb-cc_dd11eeff"]),
        ("ntfy://host.example.com/builds?token=tk_0123456789ab", ["tk_0123456789ab"]),
    ],
)
def test_the_keys_inside_a_url_are_secrets_too(url, parts, monkeypatch):
    monkeypatch.setenv("LOOPPOOL_NOTIFY", f" {url}, {url} ")
    assert urls.configured() == [url, url]
    assert urls.secrets_in(url) == [url, *parts]
