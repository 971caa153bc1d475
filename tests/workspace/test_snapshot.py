"""Snapshots, as templates, stall detection, denials and reports see them."""

import os
import subprocess

import pytest

import looppool
from looppool import Denial, SpawnResult, records
from looppool.workspace.file_watch import IndexCopy
from looppool.workspace.git import Checkout
from looppool.workspace.object_store import ObjectStore
from tests.support.inner_pytest import looppool_here
from tests.support.project import LOOPPOOL, eventually, finish

COMMIT = "git -c user.name=a -c user.email=a@localhost commit -q"
WORK_AND_LOOK = """
roles:
  work: {run: "{{ task | unquoted }}", pass: gate}
  gate: {run: "true", pass: look}
  look: {prompt: "{{ changes.files | join(' ') }}\\n{{ changes.diff }}"}
"""


@pytest.fixture(params=["small", "large"])
def repository(project, request, monkeypatch):
    """In a large repository, git is asked about the tracked files. A small one is only walked."""
    if request.param == "large":
        monkeypatch.setattr("looppool.workspace.file_watch._FEW_FILES", 0)
    project.write("p.yml", WORK_AND_LOOK)
    project.write("app.py", "one\n")
    project.write("src/lib.py", "lib\n")
    project.write(".gitignore", "*.log\nbuild/\n")
    project.commit()
    return project


def seen(project, command, **options):
    """The files and the diff that a template gets after a command."""
    result = project.play("p.yml", command, replies={"look": "Seen"}, **options)
    assert result.outcome == "completed", result.reason
    assert not project.records(records.Warned)
    files, _, diff = project.prompts("look")[-1].partition("\n")
    return files.split(), diff


def page(project):
    assert looppool_here(project, "report", "--html", "../page.html").code == 0
    return (project.path.parent / "page.html").read_text()


CHANGES = {
    "an edit": ("echo two > app.py", ["app.py"]),
    "a commit": (f"echo two > app.py; {COMMIT} -am Mine", ["app.py"]),
    "assume-unchanged": (
        "git update-index --assume-unchanged app.py; echo two > app.py",
        ["app.py"],
    ),
    "info/exclude": ("echo new.py >> .git/info/exclude; echo two > new.py", ["new.py"]),
    "a new .gitignore": (
        "mkdir d; echo '*' > d/.gitignore; echo two > d/a",
        ["d/.gitignore", "d/a"],
    ),
    "git init inside": ("git init -q d; echo two > d/a", ["d/a"]),
    "the same size and time": (
        "cp -p app.py ../a; echo two > app.py; touch -r ../a app.py",
        ["app.py"],
    ),
    "a folder for a file": ("rm app.py; mkdir app.py; echo two > app.py/a", ["app.py", "app.py/a"]),
    "a file for a folder": ("rm -r src; echo two > src", ["src", "src/lib.py"]),
    "a link for a folder": (
        "mv src ../two; ln -s ../two src; echo two > a; seq 9 > src/lib.py",
        ["a", "src", "src/lib.py"],
    ),
    "an awkward name": ("""echo two > '"é\\:*'""", ['"é\\:*']),
}


@pytest.mark.parametrize(("command", "files"), CHANGES.values(), ids=CHANGES)
def test_a_change_is_seen_however_it_is_made(repository, command, files):
    listed, diff = seen(repository, command)
    assert listed == files and "\n+two\n" in diff
    assert ">two<" in page(repository)


@pytest.mark.parametrize(
    "command",
    [
        "touch app.py; cp app.py a; mv a app.py; mkdir empty; mkfifo pipe",
        "echo x > a.log; mkdir build; echo x > build/a",
        "mkdir src/__pycache__ node_modules; touch src/__pycache__/a.pyc node_modules/a .coverage",
        f"git rm -q --cached app.py; {COMMIT} -m Untrack",
        "echo x > a.log; git add -f a.log",
    ],
)
def test_what_does_not_count_is_no_change(repository, command):
    assert seen(repository, command) == ([], "")


def test_a_mode_a_deletion_and_a_tracked_file_that_rules_cover_are_changes(repository):
    repository.write("kept.log", "one\n")
    repository.git("add", "-f", "kept.log")
    files, diff = seen(repository, "chmod +x app.py; rm src/lib.py; echo two > kept.log")
    assert files == ["app.py", "kept.log", "src/lib.py"]
    assert "new mode 100755" in diff and "\n-lib\n" in diff


@pytest.mark.parametrize("hidden", ["", "--assume-unchanged", "--skip-worktree"])
def test_the_users_earlier_edits_are_not_in_it_and_their_repository_is_only_read(
    repository, hidden
):
    repository.write("app.py", "stashed\n")
    repository.git("stash")
    repository.write("src/lib.py", "staged\n")
    repository.git("add", "src/lib.py")
    repository.git("update-index", "--split-index", *filter(None, [hidden]), "app.py")
    repository.write("app.py", "mine\n")
    repository.write("notes", "mine\n")

    def gits_files():
        paths = (path for path in (repository.path / ".git").rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in paths if "looppool" not in path.parts}

    before = gits_files()
    files, diff = seen(repository, "echo two >> app.py")
    assert files == ["app.py"] and "\n mine\n+two\n" in diff
    assert gits_files() == before


@pytest.mark.parametrize("attribute", ["text eol=crlf", "filter=upper", ""])
def test_a_file_that_git_converts_is_compared_by_its_bytes(repository, attribute):
    repository.git("config", "filter.upper.clean", "tr a-z A-Z")
    repository.git("config", "core.autocrlf", str(not attribute))
    repository.write(".gitattributes", f"*.txt {attribute}\n")
    for name in ("a.txt", "b.txt"):
        (repository.path / name).write_bytes(b"first\r\nsecond\r\n")
        os.utime(repository.path / name, (1, 1))  # or git would doubt its own index, and read it
    repository.commit()
    files, diff = seen(repository, "touch a.txt; printf 'third\\r\\n' >> b.txt")
    assert files == ["b.txt"] and "\n first\r\n second\r\n+third\r\n" in diff


def test_an_attribute_cannot_keep_a_file_out_of_the_diff(repository):
    repository.write(".gitattributes", "* -diff\n")
    repository.commit()
    assert "\n+two\n" in seen(repository, "echo two > app.py")[1]


def test_a_merge_in_conflict_and_a_submodule_are_only_files(repository):
    subprocess.run(
        ["sh", "-ec", f"git init -q sub; cd sub; echo one | tee a b.log; git add .; {COMMIT} -m a"],
        check=True,
    )
    repository.commit()
    repository.git("checkout", "-qb", "other")
    repository.write("app.py", "theirs\n")
    repository.commit()
    repository.git("checkout", "-q", "main")
    repository.write("app.py", "ours\n")
    repository.commit()
    with pytest.raises(AssertionError):
        repository.git("merge", "other")
    files, diff = seen(repository, "echo resolved > app.py; echo two | tee sub/a sub/b.log")
    assert (
        files == ["app.py", "sub/a", "sub/b.log"]
        and "\n-=======\n" in diff
        and "\n-one\n+two\n" in diff
    )


def test_a_repository_with_no_commit_has_snapshots(project):
    project.write("p.yml", WORK_AND_LOOK)
    project.git("init", "-q")
    assert seen(project, "echo two > a")[0] == ["a"]


def test_a_play_in_a_subfolder_sees_that_folder(repository):
    playbook, folder = repository.path / "p.yml", repository.path / "src"
    look = {"roles.look.agent": {"command": ["cat"]}}
    reason = looppool.play(playbook, "echo two | tee lib.py ../app.py", cwd=folder, set=look).reason
    assert reason.startswith("lib.py\ndiff --git a/lib.py b/lib.py") and "app.py" not in reason


def test_a_worktree_is_seen_whole_and_without_what_setup_made(repository):
    keys = {"roles.look.agent": {"command": ["cat"]}, "workspace": {"setup": "touch made"}}
    command = "echo two | tee lib.py ../app.py"
    result = looppool.play(
        repository.path / "p.yml", command, cwd=repository.path / "src", set=keys
    )
    assert result.reason.startswith("../app.py lib.py\n") and result.reason.count("\n+two") == 2


def test_verify_sees_the_plays_changes_also_on_a_resume(repository):
    verify = f"echo {{{{ changes.files | join }}}} >> {repository.home}/seen; false"
    repository.play(
        "p.yml", "touch new", replies={"look": "Seen"}, set={"workspace.verify": verify}
    )
    repository.resume(replies={})
    assert (repository.home / "seen").read_text() == "new\nnew\n"


def test_outside_git_there_are_no_changes(project):
    project.write("p.yml", WORK_AND_LOOK)
    assert seen(project, "echo two > a") == ([], "")


def test_a_resume_takes_the_same_snapshot_and_keeps_the_first_ignore_rules(repository):
    command = (
        f"echo '*.py' > .gitignore; echo x > a.log; git add -A; {COMMIT} -m a; echo two > b.py"
    )
    gate = {"roles.gate": {"ask": "Go on?"}}
    assert repository.play("p.yml", command, set=gate, replies={}).outcome == "paused"
    repository.resume(approve=True, replies={"look": "Seen"})
    assert repository.prompts("look")[0].startswith(".gitignore b.py\n")
    assert len({record.snapshot for record in repository.records(records.SpawnFinished)}) == 1


def test_the_users_gc_cannot_take_a_diff_away(repository):
    seen(repository, f"echo two > src/lib.py; {COMMIT} -am Mine")
    repository.git("checkout", "-q", "--orphan", "other")
    repository.git("rm", "-qrf", ".")
    repository.git("branch", "-D", "main")
    repository.git("reflog", "expire", "--expire=now", "--all")
    repository.git("gc", "-q", "--prune=now")
    assert ">lib<" in (html := page(repository)) and ">two<" in html


def stored_bytes(project):
    (objects,) = looppool.open_run().folder.glob("plays/*/snapshots/objects")
    env = project.env | {"GIT_OBJECT_DIRECTORY": str(objects)}
    every = ["git", "cat-file", "--batch", "--batch-all-objects"]
    return subprocess.run(every, env=env, capture_output=True, check=True).stdout


def test_without_the_changes_plugin_no_text_is_stored(repository):
    repository.write("notes", "the user's notes\n")
    assert seen(repository, "seq 71 72 > app.py", plugins=["no:changes"]) == (["app.py"], "")
    stored = stored_bytes(repository)
    assert b"app.py" in stored
    assert not any(text in stored for text in (b"71\n72", b"one\n", b"user's notes"))


def test_a_large_file_is_listed_and_not_stored(repository, monkeypatch):
    monkeypatch.setattr("looppool.workspace.snapshot._FILE_BYTES", 1000)
    files, diff = seen(repository, "seq 1000 > large")
    assert files == ["large"] and "Not shown: it is too large to keep" in diff
    assert b"999\n" not in stored_bytes(repository)


def test_much_untracked_data_is_not_copied_and_leaves_room_for_the_work(repository, monkeypatch):
    monkeypatch.setattr("looppool.workspace.snapshot._START_BYTES", 100)
    repository.write("data.csv", "a long row\n" * 20)
    repository.write("notes", "mine\n")
    gate = {"roles.gate": {"ask": "Go on?"}}
    repository.play("p.yml", "seq 100 >> notes", set=gate, replies={})
    repository.resume(approve=True, replies={"look": "Seen"})
    assert repository.prompts("look")[0].startswith("notes\n")
    assert "\n mine\n+1\n" in repository.prompts("look")[0]
    assert b"a long row" not in stored_bytes(repository)


def test_a_report_in_the_project_is_no_change(repository):
    gate, flags = {"roles.gate": {"ask": "Go on?"}}, {"html": "a.html", "junitxml": "a.xml"}
    repository.play("p.yml", "touch new", set=gate, replies={}, flags=flags)
    repository.resume(approve=True, replies={"look": "Seen"})
    assert repository.prompts("look")[0].startswith("new\n")


def test_a_subfolder_that_was_renamed_before_the_resume_keeps_its_changes(repository):
    keys = {"roles.gate": {"ask": "Go on?"}, "roles.look.agent": {"command": ["cat"]}}
    looppool.play(repository.path / "p.yml", "touch new", cwd=repository.path / "src", set=keys)
    renamed = (repository.path / "src").rename(repository.path / "lib")
    assert looppool.resume(cwd=renamed, approve=True).reason.startswith("new\n")


@pytest.mark.parametrize(
    ("file", "outcome"), [("../app.py", "completed"), ("../a.log", "exhausted")]
)
def test_from_a_subfolder_work_elsewhere_in_the_repository_is_progress(repository, file, outcome):
    agent = {"command": ["sh", "-c", f"echo more >> {file}"]}
    role = {"prompt": "Go", "agent": agent, "next": "a", "on_exhausted": "complete"}
    playbook = repository.write("q.yml", "budget: {stall: 2, iterations: 3}\n")
    result = looppool.play(playbook, cwd=repository.path / "src", set={"roles.a": role})
    assert result.outcome == outcome


def test_keys_are_never_shown_and_a_runs_secrets_stay_masked_in_later_reports(
    repository, monkeypatch
):
    monkeypatch.setenv("MY_TOKEN", "made-up-secret-1234")
    files, diff = seen(repository, 'seq 71 72 | xargs > .env; echo "is $MY_TOKEN" > app.py')
    monkeypatch.delenv("MY_TOKEN")
    html = page(repository)
    assert files == [".env", "app.py"] and "71 72" not in diff and ">71 72<" not in html
    assert "is [secret]" in html and "made-up-secret" not in html


def test_trouble_with_git_is_a_warning_and_is_not_taken_for_no_change(project):
    project.commit()
    (project.path / ".git/index").write_bytes(b"damaged")
    playbook = "budget: {stall: 1}\nroles: {a: {prompt: '{{ changes.known }}', permissions: edit}}"
    keys = {"roles.a.next": [{"when": "iteration < 3", "to": "a"}, "complete"]}
    assert project.play(playbook, replies={"a": "Done"}, set=keys).outcome == "completed"
    (warning,) = project.records(records.Warned)
    assert "no snapshot could be taken" in warning.text and "index" in warning.text
    assert project.prompts("a") == ["False"] * 3


def test_what_a_plugin_writes_between_spawns_is_no_progress(repository):
    class Logger:
        @looppool.hookimpl
        def looppool_after_spawn(self, request):
            repository.write("costs.csv", str(request.number))

    playbook = (
        "budget: {stall: 2}\nroles: {a: {prompt: Go, permissions: edit, next: a, iterations: 5}}"
    )
    keys = {"roles.a.on_exhausted": "complete"}
    result = repository.play(playbook, replies={"a": "Done"}, plugins=[Logger()], set=keys)
    assert result.ending.cause == "budget.stall"


@pytest.mark.parametrize("in_git", [True, False])
@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        ("mkdir -p __pycache__; touch __pycache__/a", "failed"),
        ("rm a", "completed"),
        ("echo >> a", "completed"),
    ],
)
def test_a_denied_agent_has_done_its_work_only_if_a_file_that_counts_changed(
    project, in_git, command, outcome
):
    def denied(request):
        subprocess.run(["sh", "-ec", f"sleep 0.02; {command}"], check=True)
        return SpawnResult("Done", denials=(Denial("Bash", "Bash"),))

    project.write("a", "one\n")
    project.commit() if in_git else None
    playbook = "budget: {failures: 1}\nroles: {a: {prompt: Go, permissions: edit}}"
    assert project.play(playbook, replies={"a": denied}).outcome == outcome


LOGGING = {"nohup": "{} >> run.out 2>&1", "tee": "{} 2>&1 | cat | tee -a run.out > /dev/null"}
CHATTY = """
import sys, time, looppool

@looppool.hookimpl
def looppool_spawn(request):
    size = open("run.out").read()
    print("Working", file=sys.stderr, flush=True)
    while open("run.out").read() == size:
        time.sleep(0.01)
    denials = [looppool.Denial("Write", "Write")] * request.prompt.startswith("Denied")
    return looppool.SpawnResult("Done", denials=denials)
"""


def logged(project, how, playbook, *command):
    project.write("p.yml", playbook)
    project.write("../chatty.py", CHATTY)
    argv = " ".join([*LOOPPOOL, *(command or ["play", "p.yml"]), "-p", "../chatty.py"])
    subprocess.run(
        ["sh", "-c", how.format(argv)], env=project.env, stdin=subprocess.DEVNULL, timeout=120
    )
    return looppool.open_run().result()


@pytest.mark.parametrize("how", LOGGING.values(), ids=LOGGING)
@pytest.mark.parametrize("in_git", [True, False])
def test_the_runners_own_log_does_not_complete_a_denied_agent(project, how, in_git):
    project.commit() if in_git else None
    result = logged(project, how, "roles: {a: {prompt: Denied, permissions: edit}}")
    assert result.outcome == "failed" and "changed nothing" in result.reason


@pytest.mark.parametrize("how", LOGGING.values(), ids=LOGGING)
def test_the_runners_own_log_is_no_progress_and_breaks_no_guard(project, how):
    project.commit()
    role = "{prompt: Go, permissions: edit, writes: [src/**], next: a, on_exhausted: complete}"
    result = logged(project, how, f"budget: {{stall: 2, iterations: 5}}\nroles: {{a: {role}}}")
    assert (result.ending.cause, result.plays[0].path) == ("budget.stall", ("a", "a"))
    assert project.read("run.out").count("Working") == 2


def test_an_earlier_runners_log_is_no_change_after_a_resume(project):
    project.commit()
    route = "[{when: iteration < 2, to: a}, complete]"
    role = f"{{prompt: '{{{{ changes.files }}}}', next: {route}, iterations: 1}}"
    logged(project, LOGGING["nohup"], f"roles: {{a: {role}}}")
    project.resume(plugins=["no:chatty"], replies={"a": "Done"}, set={"roles.a.iterations": 2})
    assert project.prompts("a") == ["[]", "[]"]


def test_a_new_play_is_told_of_a_killed_run_and_its_changed_files(project, standin):
    project.write("tests/test_a.sh", "exit 1\n")
    project.commit()
    standin.script({"shell": "echo exit 0 > tests/test_a.sh", "hang": True})
    play = ("play", "fix-tests", "-e", "test_command=sh tests/test_a.sh")
    runner = project.start(*play)
    eventually(lambda: standin.log("waiting"))
    runner.kill()
    finish(runner)
    killed = looppool.open_run().id

    said = project.cli(*play, "-q").err

    assert f"run {killed} was killed" in said and "from its start: tests/test_a.sh (" in said
    assert "was killed" not in project.cli(*play).err


def test_files_that_are_as_new_as_the_index_are_read_only_once(project, tmp_path):
    long_ago = (10**9, 10**9)
    for name in ("same", "edited"):
        os.utime(project.write(name, "one\n"), long_ago)
    project.commit()
    os.utime(project.write("edited", "two\n"), long_ago)
    checkout = Checkout.of(project.path)
    os.utime(checkout.index_file, long_ago)
    store = ObjectStore(tmp_path / "objects", tmp_path / "scratch", "sha1", checkout.objects)
    index = IndexCopy(checkout, store, project.path)

    assert index.differing() == ["edited"]

    assert index.unreliable() == {"edited"}, "git may say no more of it"
    project.write("same", "two\n")
    dated = (store.scratch / "index").stat().st_mtime
    assert long_ago[0] < dated < (project.path / "same").stat().st_mtime
    assert "same" in index.differing()
