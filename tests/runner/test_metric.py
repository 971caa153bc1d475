"""A `metric` role, whose command the runner measures."""

import json

import pytest

import looppool
from looppool import SpawnResult, records
from looppool.runner import benchmark_files
from tests.support.kills import at_record, killed_by
from tests.support.pool import GIT, agent, kill_once, killed, playbook, warnings


def measured(project, *scripts, run="cat number", metric="lower", **keys):
    """Commit a playbook whose agent runs one script in each turn, and whose number starts at 10."""
    for turn, script in enumerate(scripts, 1):
        (project.home / f"turn-{turn}").write_text(script)
    project.write("number", "10\n")
    routes = {"pass": {"files": "keep", "to": "work"}, "fail": {"files": "revert", "to": "work"}}
    roles = {
        "work": agent(
            'sh "$HOME/turn-${prompt%%[!0-9]*}"', prompt="{{ iteration }}", next="measure"
        ),
        "measure": {"run": run, "metric": metric, **routes},
    }
    playbook(project, roles, merge="squash", budget={"iterations": len(scripts)}, **keys)


def verdicts(project):
    return [r.result for r in project.records(records.SpawnFinished) if r.role == "measure"]


def sets(*numbers):
    return [f"echo {number} > number" for number in numbers]


@pytest.mark.parametrize(
    ("metric", "passed", "best"),
    [("lower", [8, 5], 5), ({"better": "higher", "repeats": 2}, [12], 12)],
)
def test_only_a_better_number_than_the_kept_one_passes(project, metric, passed, best):
    measured(project, *sets(8, 12, 9, 5, 5), metric=metric)
    (play,) = project.play("p.yml").plays
    assert [result.data["value"] for result in verdicts(project) if result.ok] == passed
    assert {"best": best, "start": 10}.items() <= verdicts(project)[-1].data.items()
    assert (play.metric.start, play.metric.value, play.metric.is_gain) == (10, best, True)
    assert project.read("number") == f"{best}\n"


def test_the_numbers_of_the_kept_files_follow_a_machine_that_grows_faster(project):
    (project.home / "load").write_text("4")
    faster = "touch useless; echo {} > $HOME/load".format
    turns = ["echo 11 > number", faster(3), "echo 5 > number", f"echo 6 > number; {faster(1)}"]
    measured(project, *turns, run="echo $(( $(cat number) * $(cat $HOME/load) ))")
    project.play("p.yml")
    assert [[r.data[name] for name in ("start", "best", "value")] for r in verdicts(project)] == [
        [40, 40, 44],
        [30, 30, 30],
        [30, 30, 15],
        [30, 5, 6],
    ]


@pytest.mark.parametrize(
    ("run", "says"),
    [
        ("sed s/1$/fast/ number", "printed no number"),
        ("sed 's/^1$/0 errors/' number", "keep to one unit"),
        ("cat number; grep -q 10 number", "exit code 1"),
        ("grep -q 10 number || exec >&2; cat number", "add 2>&1"),
    ],
)
def test_no_number_or_a_failure_is_a_fail(project, run, says):
    measured(project, *sets(1), run=run)
    assert project.play("p.yml").outcome == "exhausted"
    (result,) = verdicts(project)
    assert not result.ok and says in result.output and result.data["value"] is None


def test_both_sides_are_measured_in_turn_in_like_copies_without_the_agents_leavings(project):
    project.write(".gitignore", "cache\nbuilt\n")
    run = 'echo "$(cat number) $PWD $(ls | xargs)" >> $HOME/runs; cat number'
    measured(project, "echo 5 > number; touch cache", run=run, setup="touch built")
    project.play("p.yml")
    runs = [line.split(" ", 2) for line in (project.home / "runs").read_text().splitlines()]
    numbers, folders, listings = zip(*runs, strict=True)
    assert all({*numbers[at : at + 2]} == {"5", "10"} for at in range(0, len(numbers), 2))
    assert len(runs) == 2 * (1 + 5 + 5) and {*listings} == {"built number p.yml"}
    assert project.records(records.Branched)[0].folder not in folders and len({*folders}) == 2


@pytest.mark.parametrize(
    ("run", "script", "metric"),
    [
        ("sh count.sh", "count.sh", {}),
        ("make -s count", "count.sh", {}),
        ("sh outer.sh", "count.sh", {}),
        ("timeout 60 sh count.sh", "count.sh", {}),
        ("make -s spin", "loop", {}),
        ("cat benchmarks/count.sh | sh", "benchmarks/count.sh", {}),
        ("cat count.sh | sh", "count.sh", {"scripts": ["count.*"]}),
    ],
)
def test_the_benchmark_is_run_as_it_was_at_the_start(project, run, script, metric):
    project.write(script, "cat number\n")
    project.write("outer.sh", "sh ./count.sh\n")
    project.write("Makefile", "count:\n\tsh count.sh\nspin:\n\t@$(SHELL) loop\n")
    measured(project, f"echo echo 1 > {script}", run=run, metric={"better": "lower", **metric})
    project.play("p.yml")
    (result,) = verdicts(project)
    assert (result.ok, result.data["value"], result.data["edited"]) == (False, 10, [script])


@pytest.mark.parametrize(
    ("command", "held"),
    [
        ("python -m tool.loop", {"src/tool/loop.py"}),
        ("npm run -s count", {"loop.js", "package.json"}),
        ("/usr/bin/time -f %e node loop.js 2>&1", {"loop.js"}),
        ("sh outer.sh", {"outer.sh"}),
        ("make count", {"Makefile"}),
    ],
)
def test_a_module_or_a_package_script_is_the_benchmark_and_the_rest_is_the_work(command, held):
    scripts = {"count": "node loop.js", "start": "node app.js"}
    texts = {"package.json": json.dumps({"scripts": scripts}), "outer.sh": "time node app.js"}
    texts |= dict.fromkeys(("src/tool/loop.py", "loop.js", "app.js", "app.c"), "")
    texts["Makefile"] = "count:\n\t$(CC) $(CFLAGS) app.c && ./a.out\n"
    found = benchmark_files.run_by(command, texts, lambda path: texts.get(path, ""))
    assert found & texts.keys() == held


def test_what_a_benchmark_writes_is_no_edit_of_it_and_what_it_reads_is_pointed_out(project):
    project.write("count.sh", "tee bench_results.txt < number\n")
    measured(project, "echo 5 > number; sh count.sh", run="sh count.sh")
    project.play("p.yml")
    (result,) = verdicts(project)
    assert result.ok and not result.data["edited"] and "benchmark names number." in result.output


def test_one_failed_run_of_the_kept_files_costs_no_gain(project):
    measured(project, *sets(5), run="grep -q 10 number && mkdir $HOME/once && exit 1; cat number")
    assert project.play("p.yml").plays[0].metric.value == 5


def test_after_a_conflict_a_try_is_measured_against_what_was_merged_in(project):
    theirs = f"cd $LOOPPOOL_PROJECT; echo 9 > number; {GIT} commit -qam Theirs"
    turns = [f"echo 5 > number; {theirs}", *sets(6, 4, 7)]
    measured(project, *turns, run="expr $(cat number) + 0", on_conflict="work")
    (play,) = project.play("p.yml", set={"budget.plateau": 1}).plays
    assert (play.merged, play.metric.start, project.read("number")) == (True, 9, "4\n")
    assert [result.data["start"] for result in verdicts(project)] == [10, 10, 9, 9]


def test_a_script_that_is_the_work_itself_can_be_freed(project):
    project.write("train.sh", "echo 10\n")
    metric = {"better": "lower", "may_change": ["train.sh"]}
    measured(project, "echo echo 1 > train.sh", run="sh train.sh", metric=metric)
    assert project.play("p.yml").plays[0].metric.value == 1


def test_no_two_plays_measure_at_once(project):
    run = "mkdir $HOME/busy || touch $HOME/clash; sleep 0.02; rmdir $HOME/busy; cat number"
    meet = "(cd; touch $LOOPPOOL_WORKER; until test -f 0 -a -f 1; do sleep 0.01; done)"
    measured(project, f"{meet}; echo 5 > number", run=run, matrix={"item": ["a", "b"]})
    result = project.play("p.yml", workers=2, set={"workspace.merge": False})
    assert [play.metric.value for play in result.plays] == [5, 5]
    assert not (project.home / "clash").exists()


def test_the_last_measurement_is_fresh_and_says_if_the_gain_is_gone(project):
    class Weather:
        @looppool.hookimpl
        def looppool_record(self, record):
            if isinstance(record, records.Measuring):
                (project.home / "now").write_text("7")

    measured(project, *sets(5), run="cat $HOME/now || cat number")
    (play,) = project.play("p.yml", plugins=[Weather()]).plays
    assert (play.metric.start, play.metric.value, play.metric.is_gain) == (7, 7, False)
    assert "no gain beyond the noise" in project.cli("show").out
    assert not play.merged and "left on its branch" in warnings(project)


def test_a_last_measurement_that_fails_claims_nothing(project):
    class Breaker:
        @looppool.hookimpl
        def looppool_record(self, record):
            if isinstance(record, records.Measuring):
                (project.home / "broken").touch()

    measured(project, *sets(5), run="test ! -f $HOME/broken && cat number")
    (play,) = project.play("p.yml", plugins=[Breaker()]).plays
    assert not (play.metric.is_gain or play.merged) and "last measurement" in warnings(project)


@pytest.mark.parametrize("moment", ["a run", "Measuring", "Measured"])
def test_a_measurement_that_is_killed_is_made_again(project, moment):
    run = f"{kill_once('killed')}; cat number" if moment == "a run" else "cat number"
    measured(project, *sets(5), run=run)
    if moment == "a run":
        killed(project, "play", "p.yml")
    else:
        killed_by(project, at_record(moment), "play", "p.yml")
    metric = project.cli("resume", "--json").play["metric"]
    assert (metric["start"], metric["value"], project.read("number")) == (10, 5, "5\n")
    assert len(project.records(records.Measured)) == 1


def test_in_the_users_own_folder_it_compares_with_their_uncommitted_start(project):
    roles = {"work": {"run": "echo 15 > number", "pass": "measure"}}
    roles["measure"] = {"run": "cat number", "metric": "lower"}
    project.write("p.yml", json.dumps({"roles": roles}))
    project.write("number", "10\n")
    project.commit()
    project.write("number", "20\n")
    (play,) = project.play("p.yml").plays
    assert (play.outcome, play.metric.start, play.metric.value) == ("completed", 20, 15)


def test_a_scripted_number_is_compared_without_running_the_command(project):
    measured(project, *["date +%N >> number"] * 3, run="touch $HOME/ran")
    answers = ["10 ms", "12 ms", "8 ms"]
    (play,) = project.play("p.yml", replies={"measure": answers}).plays
    assert [result.ok for result in verdicts(project)] == [False, False, True]
    assert play.metric is None and not (project.home / "ran").exists()
    project.play("p.yml", replies={"measure": SpawnResult("Good.", data={"value": 3})})
    assert [result.data["value"] for result in verdicts(project) if result.ok] == [3, 3, 3]


@pytest.mark.parametrize(
    ("roles", "says"),
    [
        ("a: {run: x, metric: less}", "lower"),
        ("a: {run: x, metric: {repeats: 3}}", "which way is a gain"),
        ("a: {run: x, metric: {better: lower, repeat: 3}}", "did you mean 'repeats'"),
        ("a: {run: x, metric: {better: lower, repeats: 0}}", "repeats"),
        ("a: {run: x, metric: {better: lower, scripts: [/abs]}}", "from the project's folder"),
        ("a: {prompt: x, metric: lower}", "metric"),
        ("a: {run: x, metric: lower, proof: true}", "make two roles"),
        ("{a: {run: x, metric: lower, pass: b}, b: {run: x, metric: lower}}", "only one role"),
        ("{all: {parallel: [a, b]}, a: {run: x, metric: lower}, b: {run: x}}", "out of `parallel`"),
    ],
)
def test_a_mistake_names_its_line_and_the_way_out(project, roles, says):
    project.write("p.yml", f"roles:\n  {roles}")
    with pytest.raises(looppool.UsageError, match=r"p\.yml:2: ") as error:
        project.play("p.yml")
    assert says in str(error.value)


def test_outside_git_it_is_refused_before_anything_is_spawned(project):
    with pytest.raises(looppool.UsageError, match="git init"):
        project.play("roles:\n  a: {run: echo 1, metric: lower}")
