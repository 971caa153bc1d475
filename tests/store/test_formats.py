"""Runs as each format stored them. Those folders are never edited: a new format adds one."""

import shutil
import typing
from pathlib import Path

import pytest

import looppool
from looppool import records
from tests.support.inner_pytest import looppool_here


@pytest.fixture(params=[1])
def stored(project, request):
    """A pool of two plays, and then one play that is paused at its second question."""
    runs = project.path / ".looppool/runs"
    shutil.copytree(Path(__file__).with_name(f"format-{request.param}"), runs)
    return [looppool.open_run(folder.name) for folder in sorted(runs.iterdir())]


def test_they_open_whole(project, stored):
    pool, single = (run.result() for run in stored)
    assert [(p.outcome, p.merged) for p in pool.plays] == [("completed", True), ("failed", False)]
    assert single.plays[0].path == ("worker", "worker", "left", "right", "panel", "gate")
    assert (single.outcome, single.spent.cost, single.spent.tokens) == ("paused", 0.75, 1010)
    kinds = {type(r) for run in stored for play in run.manifest.plays for r in run.records(play)}
    assert kinds == set(typing.get_args(records.AnyRecord))
    for run in stored:
        for command in ("show", "report", "record"):
            assert looppool_here(project, command, run.id).code == 0


def test_they_resume_without_their_playbook(project, stored):
    result = project.resume(approve=True, replies={})
    assert (result.outcome, result.reason) == ("completed", "blue Use made-up-secret-1234 36000")
