"""Which plays a run has."""

import pytest

import looppool
from looppool import SpawnResult, UsageError
from looppool.run.keyword import select
from tests.support.inner_pytest import looppool_here

MATRIX = """
matrix:
  item: [api, web, cli]
vars: {v: ""}
roles:
  check: {run: "test ! -f bad-{{ item }}"}
"""


@pytest.fixture
def pool(project):
    project.write("p.yml", MATRIX)
    project.write("bad-web", "")
    project.commit()
    return project


def outcomes(done):
    return {play["id"]: play["outcome"] for play in done.json["plays"]}


def test_ids_come_from_globs_lines_and_lists_multiplied(project):
    for name in ("src/b.js", "src/deep/a b.js", "src/built.js"):
        project.write(name, "")
    project.write(".gitignore", "built.js")
    project.write("targets", "node\n\n deno \r\n")
    matrix = "matrix: {file: {glob: 'src/**/*.js'}, target: {lines: targets}, n: [1]}"
    project.write("p.yml", matrix + "\nroles: {a: {run: 'true'}}")
    project.commit()
    assert project.cli("play", "p.yml", "--collect-only").out.splitlines() == [
        "p[src/b.js-node-1]",
        "p[src/b.js-deno-1]",
        "p[src/deep/a b.js-node-1]",
        "p[src/deep/a b.js-deno-1]",
    ]
    assert not (project.path / ".looppool").exists()


@pytest.mark.parametrize(
    ("expression", "chosen"),
    [("API", "a"), ("not web", "ac"), ("p and (web or cli) and not cl", "b"), ("p[cli]", "c")],
)
def test_k_reads_as_in_pytest(expression, chosen):
    ids = {"p[api]": "a", "p[web]": "b", "p[cli]": "c"}
    assert "".join(ids[play_id] for play_id in select(ids, expression)) == chosen


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"set": {"matrix.item": {"glob": "*.js"}}}, "the matrix is empty"),
        ({"set": {"matrix.item": []}}, "the matrix is empty"),
        ({"set": {"matrix.item": ["{{ v }}"]}, "vars": {"v": "caf\udce9"}}, "not UTF-8"),
        ({"select": "gui"}, "selects none of 3"),
        ({"select": "api and"}, "expected a word"),
    ],
)
def test_nothing_to_play_is_an_error(pool, options, complaint):
    with pytest.raises(UsageError, match=complaint):
        pool.play("p.yml", **options)


def test_x_stops_at_the_first_failure_and_lf_plays_what_did_not_complete(pool):
    done = pool.cli("play", "p.yml", "-x", "--json")
    assert (done.code, outcomes(done)) == (1, {"p[api]": "completed", "p[web]": "aborted"})
    pool.git("rm", "-q", "bad-web")
    pool.commit()
    done = pool.cli("play", "p.yml", "--lf", "--json")
    assert (done.code, outcomes(done)) == (0, {"p[web]": "completed", "p[cli]": "completed"})


def test_limit_projects_the_cost_of_the_rest_and_leaves_it_for_resume(pool, standin):
    agent = "roles.check={prompt: Go, next: complete}"
    done = pool.cli("play", "p.yml", "--set", agent, "--limit", "1", "--json")
    assert (done.code, done.json["pending"]) == (0, ["p[web]", "p[cli]"])
    assert "$0.02" in done.err and "looppool resume" in done.err
    assert set(outcomes(pool.cli("resume", "--json")).values()) == {"completed"}
    assert len(standin.prompts) == 3


def test_the_exit_code_is_the_highest(pool):
    def check(request):
        return SpawnResult("", {"api": 0, "web": 127, "cli": 1}[request.vars["item"]])

    assert pool.play("p.yml", set={"budget.failures": 1}, replies={"check": check}).exit_code == 4


def test_a_question_frees_its_worker_and_k_answers_just_that_one(pool):
    result = pool.play("p.yml", set={"roles.check": {"ask": "Ship {{ item }}?"}})
    assert [play.outcome for play in result.plays] == ["paused"] * 3
    done = pool.cli("resume", "-k", "web", "--approve", "--json")
    assert list(outcomes(done).values()) == ["paused", "completed", "paused"]


VARIANTS = """
vars: {variant: plain}
matrix: {variant: %s, n: [1, 2]}
roles:
  gate: {ask: Go on, pass: say}
  say: {template: "{{ variant }}.j2", agent: {command: [cat]}}
"""


@pytest.mark.parametrize("axis", ["[plain, terse]", "{lines: variants}"])
@pytest.mark.parametrize("how", [{}, {"set": {"budget.cost": 9}}, {"reload": True}], ids=str)
def test_each_play_gets_the_template_that_its_values_name(project, axis, how):
    project.write("variants", "plain\nterse\n")
    for name in ("plain", "terse"):
        project.write(f"{name}.j2", name + " {{ n }}")
    project.commit()
    project.play(VARIANTS % axis)
    if not how.get("reload"):
        (project.path / "terse.j2").unlink()
    reasons = [play.reason for play in project.resume(approve=True, **how).plays]
    assert reasons == ["plain 1", "plain 2", "terse 1", "terse 2"]


def test_a_mistake_in_one_variant_is_found_before_anything_is_spawned(project):
    project.write("plain.j2", "Fine")
    project.write("terse.j2", "{{ tusk }}")
    project.commit()
    with pytest.raises(looppool.UsageError, match=r"(?s)'gone.j2' cannot be read.*'tusk'"):
        project.play(VARIANTS % "[plain, terse, gone]")


@pytest.mark.parametrize("in_git", [True, False])
def test_a_glob_finds_each_file_once_in_packages_that_link_to_each_other(project, in_git):
    for name in "abc":
        project.write(f"packages/{name}/index.js", "")
        (modules := project.path / f"packages/{name}/node_modules").mkdir()
        for other in "abc":
            (modules / other).symlink_to(f"../../{other}")
    project.write("../outside/index.js", "")
    (project.path / "packages/shared").symlink_to("../../outside")
    project.write("p.yml", "matrix: {f: {glob: './**/*.js'}}\nroles: {a: {run: 'true'}}")
    if in_git:
        project.commit()
    found = looppool_here(project, "play", "p.yml", "--collect-only").out.split()
    names = ["a", "b", "c"] if in_git else ["a", "b", "c", "shared"]
    assert found == [f"p[packages/{name}/index.js]" for name in names]
