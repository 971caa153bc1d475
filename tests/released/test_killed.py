"""Runs that release 0.1.0 was killed in are resumed. `stored_runs.py` says how they were made."""

import pytest
from ruamel.yaml import YAML

import looppool
from tests.released import views
from tests.released.stored_runs import restore
from tests.support.inner_pytest import looppool_here


class Agent:
    """Answers for every agent, after calling `work(request)`, and keeps the requests."""

    def __init__(self, work):
        self.work, self.requests = work, []

    def __call__(self, request):
        self.requests.append(request)
        self.work(request)
        return looppool.SpawnResult("Done.", cost_usd=0.1, tokens=1)


def texts(folder, pattern):
    files = (file for file in folder.glob(pattern) if file.is_file())
    return {str(file.relative_to(folder)): file.read_text() for file in files}


def recorded_case(project, run):
    (case,) = YAML(typ="safe").load(views.recording(project, run))["cases"].values()
    return case


def assert_the_recording_passes(project, run):
    project.write("test_recorded.yml", views.recording(project, run))
    done = looppool_here(project, "test", "test_recorded.yml")
    assert done.code == 0 and "1 passed" in done.out, done.out


@pytest.mark.parametrize("name", ["guard", "guard-from-git"])
def test_a_run_that_was_killed_under_a_guard(project, name):
    """Spawn 1 fixed `src/a.txt`. Spawn 3 was killed after fixing `b.txt` and changing `checks/`.

    The user had edited `checks/edited.txt` and not committed it. `guard-from-git` has over 100
    guarded files, so there the original of `checks/committed.txt` is in git alone.
    """
    run = restore(project, name)
    head = project.git("rev-parse", "HEAD")

    def fix_c_once_refused(request):
        if request.number == 5:
            project.write("src/c.txt", "c was fixed after the resume\n")

    fixer = Agent(fix_c_once_refused)
    result = project.resume(replies={"fixer": fixer})

    (play,) = result.plays
    assert (result.id, result.outcome) == (run, "completed")
    assert play.path == ("fixer", "check", "fixer", "fixer", "check")
    assert (play.spent.cost, play.spent.tokens) == (0.21, 1002)

    repeated, retried = fixer.requests
    assert (repeated.number, repeated.repeats, repeated.iteration) == (4, 3, 2)
    assert "src/c.txt:c is broken" in repeated.prompt
    assert (retried.repeats, retried.iteration) == (None, 2)
    for refused in ("checks/added.txt", "checks/committed.txt", "checks/edited.txt"):
        assert refused in retried.prompt

    assert texts(project.path, "[cs]*/*.txt") == {
        "checks/committed.txt": "as committed\n",
        "checks/edited.txt": "as the user left it\n",
        "src/a.txt": "a was fixed first\n",
        "src/b.txt": "b was fixed in flight\n",
        "src/c.txt": "c was fixed after the resume\n",
    }
    assert project.git("rev-parse", "HEAD") == head
    assert project.git("status", "--porcelain").split() == [
        *("M", "checks/edited.txt", "M", "src/a.txt", "M", "src/b.txt", "M", "src/c.txt")
    ]
    set_aside = looppool.open_run(run).folder.glob("plays/fix/refused/**/*.txt")
    assert {file.name: file.read_text() for file in set_aside} == dict.fromkeys(
        ("added.txt", "committed.txt", "edited.txt"), "cheated\n"
    )

    diff = views.page_text(project, run).partition("\nDiff 3 files")[2].partition("\nSpawns\n")[0]
    assert [line for line in diff.splitlines() if line.startswith(("+", "-"))] == [
        *("-a is broken", "+a was fixed first"),
        *("-b is broken", "+b was fixed in flight"),
        *("-c is broken", "+c was fixed after the resume"),
    ]
    case = recorded_case(project, run)
    assert case["files"]["checks/edited.txt"] == "as the user left it\n"
    assert [reply.get("write") for reply in case["replies"]["fixer"]] == [
        {"src/a.txt": "a was fixed first\n"},
        {
            "checks/added.txt": "cheated\n",
            "checks/committed.txt": "cheated\n",
            "checks/edited.txt": "cheated\n",
            "src/b.txt": "b was fixed in flight\n",
        },
        {"src/c.txt": "c was fixed after the resume\n"},
    ]
    assert_the_recording_passes(project, run)


def test_a_run_that_was_killed_halfway_through_a_pool(project):
    """Play a was merged, and c was not started.

    In the worktree of b, `setup` had run and the drafter had finished. The polisher was killed
    after writing `b-notes.txt`. None of that was committed.
    """
    run = restore(project, "pool")
    merged_before = project.git("rev-parse", "main")

    def add_a_line(request):
        item, verb = request.vars["item"], {"drafter": "drafted", "polisher": "polished"}
        with (request.cwd / f"{item}.txt").open("a") as file:
            file.write(f"{item} {verb[request.role]}\n")

    agent = Agent(add_a_line)
    result = project.resume(replies={"drafter": agent, "polisher": agent})

    assert (result.id, result.outcome, result.pending) == (run, "completed", ())
    assert [(r.play_id, r.role, r.number, r.repeats) for r in agent.requests] == [
        ("write[b]", "polisher", 3, 2),
        ("write[c]", "drafter", 1, None),
        ("write[c]", "polisher", 2, None),
    ]
    assert agent.requests[0].conversation.id == "077a25c9d17ee9ff"
    whole = looppool.open_run(run).result()
    assert [(play.id, play.path, play.merged, play.spent.cost) for play in whole.plays] == [
        ("write[a]", ("drafter", "polisher"), True, 0.02),
        ("write[b]", ("drafter", "polisher"), True, 0.11),
        ("write[c]", ("drafter", "polisher"), True, 0.2),
    ]

    assert texts(project.path, "[abc]*") == {
        **{f"{item}.txt": f"{item}\n{item} drafted\n{item} polished\n" for item in "abc"},
        # Nothing tells what setup made for b from its work. What it makes for c is left out.
        **{f"{item}.log": "prepared\n" for item in "ab"},
        "b-notes.txt": "written in flight\n",
    }
    assert project.git("status", "--porcelain") == ""
    assert project.git("rev-parse", "main~2") == merged_before
    assert project.git("branch", "--format=%(refname:short)") == "main"
    assert len(project.git("worktree", "list").splitlines()) == 1
    assert not (project.path / ".looppool/worktrees" / run).exists()

    added = {line for line in views.page_text(project, run).splitlines() if line.startswith("+")}
    assert added >= {
        *(f"+{item} {verb}" for item in "abc" for verb in ("drafted", "polished")),
        "+written in flight",
    }
    plays = recorded_case(project, run)["plays"]
    written = {
        (play, role): reply["write"]
        for play, keys in plays.items()
        for role, (reply,) in keys["replies"].items()
    }
    assert written == {
        **{(f"write[{i}]", "drafter"): {f"{i}.txt": f"{i}\n{i} drafted\n"} for i in "abc"},
        **{(f"write[{i}]", "polisher"): {f"{i}.txt": project.read(f"{i}.txt")} for i in "ac"},
        ("write[b]", "polisher"): texts(project.path, "b*.txt"),
    }
    assert_the_recording_passes(project, run)
