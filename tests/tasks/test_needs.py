"""A play starts only from the merges of those that it needs."""

import html

import pytest

import looppool
from looppool import Task, UsageError
from tests.support.inner_pytest import looppool_here
from tests.support.terminal import Terminal

CHAIN = {"t/a.md": "Needs: b", "t/b.md": "Needs: c", "t/c.md": "C", "t/d.md": "D"}
MERGED = b"""{"type": "merged", "v": 6, "commit": "1", "into": "main"}
{"type": "ended", "v": 6, "ending": {"outcome": "completed", "reason": ""}}
"""


def played(result):
    return {play.id[4:-4]: play.outcome for play in result.plays}


def test_each_starts_from_the_merge_that_it_needs_though_workers_are_free(backlog, project):
    backlog.commit(CHAIN)
    assert backlog.play(workers=4).exit_code == 0
    assert {"b.out", "c.out"} <= set(project.read("a.out").split())


def test_a_failure_holds_up_only_what_needs_it_and_every_view_says_so(backlog, project):
    backlog.commit(CHAIN)
    broken = backlog.break_task("c")
    result = backlog.play(workers=2)
    assert played(result) == {"c": "failed", "d": "completed"}
    waiting = {"p[t/b.md]": "needs t/c.md (failed)", "p[t/a.md]": "needs t/b.md"}
    assert result.to_json()["waiting"] == looppool_here(project, "show", "--json").json["waiting"]
    assert result.waiting == waiting and set(result.pending) == waiting.keys()
    assert "waiting  p[t/b.md] needs t/c.md (failed)" in looppool_here(project, "show").out
    looppool_here(project, "report", "--html", "../page.html", "--junitxml", "../junit.xml")
    assert all("needs t/c.md (failed)" in project.read(f) for f in ("../page.html", "../junit.xml"))
    broken.unlink()
    assert played(project.resume()) == dict.fromkeys("abcd", "completed")


def test_the_live_view_shows_what_waits_and_for_what(backlog, project):
    backlog.commit(CHAIN)
    work = "roles.work.run=test {{ t.id }} = d && until test -f $HOME/go; do sleep 0.02; done"
    terminal = Terminal(project, "play", "p.yml", "--set", work)
    terminal.wait_for("● t/d.md", "○ t/b.md needs t/c.md (aborted)", "○ t/a.md needs t/b.md")
    (project.home / "go").touch()
    assert terminal.finish() == 1


def test_the_page_has_each_question_and_a_new_run_warns_of_it(backlog, project):
    backlog.commit({"t/a b.md": "A", "t/c.md": "C"})
    ask = {"roles.work": {"ask": "Is <b>{{ t.title }}</b> meant?"}}
    run = backlog.play(set=ask).id
    looppool_here(project, "report", "--html", "../page.html")
    page = html.unescape(project.read("../page.html").replace("<b>", ""))
    command = f"looppool resume {run} -k 'p[t/a b.md]' --approve --message 'your answer'"
    assert "Is <b>A</b> meant?" in page and command in page
    assert looppool_here(project, "show", "--json").json["resume"][0] == command
    with pytest.raises(UsageError, match="2 tasks have a question each"):
        project.resume(approve=True, message="Yes")
    again = looppool_here(project, "play", "p.yml", "-k", "c.md")
    assert f"t/c.md has a question, and is begun afresh (`looppool show {run}`" in again.err


def test_collect_only_shows_the_order_the_needs_and_what_is_left_out(backlog, project):
    backlog.commit(CHAIN | {"t/e.md": "Status: done", "t/f.md": "Status: deferred"})
    done = looppool_here(project, "play", "p.yml", "--collect-only")
    assert done.out == "p[t/c.md]\np[t/b.md]  needs t/c.md\np[t/a.md]  needs t/b.md\np[t/d.md]\n"
    assert done.err == "4 to play; left out: 1 finished, 1 deferred\n  t/f.md: deferred\n"
    facts = looppool_here(project, "play", "p.yml", "--collect-only", "--json").json
    assert facts["plays"][1] == {"id": "p[t/b.md]", "waiting": "needs t/c.md"}
    assert (facts["finished"], facts["left_out"]) == (1, {"t/f.md": "deferred"})


def test_a_warning_about_a_task_is_shown_when_the_run_starts(backlog, project):
    backlog.commit({"t/a.md": "Needs: gone"})
    assert "warning: t/a.md: it needs 'gone'" in looppool_here(project, "play", "p.yml").err


def test_k_plays_nothing_that_it_does_not_select(backlog, project):
    backlog.commit(CHAIN)
    done = looppool_here(project, "play", "p.yml", "-k", "b.md")
    assert done.code == 5 and "p[t/b.md] needs t/c.md (not selected)" in done.err
    result = backlog.play(select="b.md or d.md")
    assert (played(result), result.pending) == ({"d": "completed"}, ("p[t/b.md]",))
    assert backlog.play(select="d.md").reason == "no task is left to play (left out: 1 finished)"


def test_limit_counts_only_plays_that_can_start(backlog, project):
    backlog.commit(CHAIN | {"t/0.md": "Needs: z", "t/z.md": "Status: deferred"})
    listed = looppool_here(project, "play", "p.yml", "--collect-only", "--limit", "2").out
    assert listed == "p[t/c.md]\np[t/b.md]  needs t/c.md\n"
    assert list(played(backlog.play(limit=2))) == ["c", "b"]
    assert list(played(project.resume(limit=1))) == ["c", "b", "a"]


def test_a_play_with_nothing_to_change_holds_nobody_up_and_lf_knows_it(backlog):
    backlog.commit(CHAIN)
    broken, idle = backlog.break_task("b"), {"roles.work.run": "test ! -f $HOME/{{ t.id }}"}
    assert played(backlog.play(set=idle)) == {"c": "completed", "b": "failed", "d": "completed"}
    broken.unlink()
    done = looppool_here(backlog.project, "play", "p.yml", "--lf", "--json")
    assert [play["id"] for play in done.json["plays"]] == ["p[t/b.md]", "p[t/a.md]"]


def test_work_on_a_branch_is_left_out_and_frees_others_once_it_is_merged(backlog, project):
    backlog.commit(CHAIN, workspace={"merge": False, "branch": "agent/{{ t.id }}"})
    assert backlog.play().waiting["p[t/b.md]"] == "needs t/c.md (not merged)"
    project.git("update-ref", "refs/remotes/origin/agent/d", "agent/d")
    project.git("branch", "-D", "agent/d")
    result = backlog.play()
    assert (result.plays, result.waiting["p[t/b.md]"]) == ((), "needs t/c.md (on branch agent/c)")
    project.git("merge", "--no-ff", "agent/c")
    assert backlog.names() == ["t/b.md", "t/a.md"]
    project.git("revert", "-m", "1", "HEAD")
    project.git("branch", "-D", "agent/c")
    assert backlog.names() == ["t/c.md", "t/b.md", "t/a.md"]


def test_resume_does_not_repeat_what_was_finished_meanwhile(backlog, project):
    backlog.commit(CHAIN)
    broken = backlog.break_task("c")
    first = backlog.play()
    broken.unlink()
    backlog.play(select="c.md")
    project.write("t/b.md", "Status: done")
    project.commit()
    done = looppool_here(project, "resume", first.id, "--json")
    assert "changed meanwhile: p[t/c.md] (finished), p[t/b.md] (finished)" in done.err
    assert {play["id"]: len(play["path"]) for play in done.json["plays"]} == {
        f"p[t/{name}.md]": 1 for name in "cad"
    }
    assert "pending" not in done.json and "c.out" in project.read("a.out")


def test_resume_takes_the_tasks_as_they_are_now(backlog, project):
    backlog.commit({f"t/{name}.md": "Status: todo" for name in "abcd"} | {"t/e.md": "Needs: b"})
    backlog.play(limit=1)
    project.write("t/b.md", "Status: deferred")
    project.git("rm", "-q", "t/c.md")
    project.write("t/d.md", "# Its new title")
    project.commit()
    result = project.resume()
    assert (list(played(result)), result.waiting) == (
        ["a", "d"],
        {"p[t/e.md]": "needs t/b.md (deferred)"},
    )
    assert project.git("log", "-1", "--format=%s") == "Its new title"


def test_a_ticket_that_was_withdrawn_is_not_merged_until_it_is_back(backlog, project):
    backlog.commit({"t/a.md": "Status: todo"})
    backlog.play(set={"roles.ask": {"ask": "Go?", "pass": "work"}, "start": "ask"})
    project.git("mv", "t", "archive")
    project.commit()
    with pytest.raises(UsageError, match=r"changed meanwhile: p\[t/a.md\] \(gone\)"):
        project.resume(approve=True)
    project.git("revert", "HEAD")
    assert project.resume(approve=True).plays[0].merged


def test_a_merge_that_was_reverted_frees_nobody(backlog, project):
    backlog.commit(CHAIN)
    backlog.play(limit=1)
    project.git("revert", "HEAD")
    reverted = project.git("rev-parse", "HEAD")
    result = project.resume()
    assert list(played(result)) == ["c", "d"]
    assert result.waiting["p[t/b.md]"] == "needs t/c.md (reopened)"
    project.git("revert", reverted)
    assert played(project.resume()) == dict.fromkeys("abcd", "completed")


def test_resume_leaves_out_what_a_newer_run_is_playing(backlog, project):
    def work(request):
        resumed.append(looppool_here(project, "resume", first.id))
        return "Done."

    resumed = []
    backlog.commit({"t/a.md": "A"})
    broken = backlog.break_task("a")
    first = backlog.play()
    broken.unlink()
    second = backlog.play(replies={"work": work})
    assert f"p[t/a.md] (in run {second.id})" in resumed[0].err
    assert project.resume(run=first.id).plays[0].merged


def test_resume_is_not_misled_by_the_files_of_another_branch(backlog, project):
    backlog.commit(CHAIN)
    backlog.play(limit=1)
    project.git("switch", "-qc", "other")
    project.git("rm", "-qr", "t")
    project.commit()
    assert played(project.resume()) == dict.fromkeys("abcd", "completed")


def test_a_merge_that_was_refused_is_not_made_once_another_run_has_done_its_task(backlog, project):
    backlog.commit({"t/a.md": "Status: todo"})
    in_the_way = project.write("a.out", "")
    first = backlog.play()
    in_the_way.unlink()
    backlog.play(set={"roles.work.run": "touch other.out"})
    assert project.resume(run=first.id).plays == first.plays and not in_the_way.exists()


def test_resume_asks_a_command_again_for_the_plays_that_have_not_begun(backlog, project):
    (listed := project.home / "open").write_text("a\nb\nc\n")
    backlog.commit({}, run="cat $HOME/open")
    backlog.play(limit=1)
    listed.write_text("c\n")
    assert [play.id for play in project.resume().plays] == ["p[a]", "p[c]"]


def test_two_runs_at_once_do_not_both_do_a_task(backlog, project):
    def work(request):
        seen.append(backlog.collect().backlog.held)
        project.commit("Do it\n\nLooppool-Task: t/a.md")
        (request.cwd / "out").touch()
        return "Done."

    seen = []
    backlog.commit({"t/a.md": "A"})
    result = backlog.play(replies={"work": work})
    assert seen == [{"t/a.md": f"in run {result.id}"}]
    assert "has finished its task meanwhile" in result.reason and not result.plays[0].merged


def test_a_plugin_adds_a_source(backlog, project):
    class Tracker:
        tasks = [Task(id="B", title="Second", needs=("a",)), Task(id="A", text="First")]

        @looppool.hookimpl
        def looppool_task_sources(self):
            return {"tracker": lambda query: self.tasks if query == {"team": "WEB"} else ["A"]}

        @looppool.hookimpl
        def looppool_play_end(self, play):
            ended.append(play.task)

    ended = []
    backlog.commit({}, tracker={"team": "{{ 'web' | upper }}"})
    backlog.play(plugins=[Tracker()])
    assert ended == Tracker.tasks[::-1] and project.git("log", "-1", "--format=%s") == "Second"
    assert backlog.play(plugins=[Tracker()]).plays == ()
    with pytest.raises(UsageError, match=r"tracker must give looppool\.Task"):
        backlog.play(plugins=[Tracker()], set={"matrix.t": {"tracker": {"team": "API"}}})


def test_an_executor_that_looks_only_once_is_called_again_for_the_freed_plays(backlog, project):
    class Elsewhere:
        @looppool.hookimpl
        def looppool_executor(self):
            def execute(handover):
                rounds.append(list(handover.away))
                for play_id in rounds[-1]:
                    handover.receive(play_id, {"journal.jsonl": MERGED})
                    handover.hand_back(play_id)

            return execute

    rounds = []
    backlog.commit(CHAIN)
    assert not backlog.play(plugins=[Elsewhere()]).pending
    assert rounds == [["p[t/c.md]", "p[t/d.md]"], ["p[t/b.md]"], ["p[t/a.md]"]]
