"""When a task's own file is left as it is, though its work is merged."""

import pytest

from tests.support.pool import warnings


@pytest.mark.parametrize("status", ["deferred", "cancelled"])
def test_a_status_that_the_user_has_set_meanwhile_stays(backlog, project, status):
    def work(request):
        project.write("t/a.md", f"Status: {status}")
        project.commit()
        (request.cwd / "out").touch()
        return "Done."

    backlog.commit({"t/a.md": "Status: todo"})
    assert backlog.play(replies={"work": work}).plays[0].merged
    assert project.read("t/a.md") == f"Status: {status}"


def test_a_file_that_is_reached_by_a_link_is_not_written(backlog, project):
    outside = project.write("../home/a.md", "Status: todo")
    (project.path / "t").mkdir()
    (project.path / "t/a.md").symlink_to(outside)
    backlog.commit({})
    assert backlog.play().plays[0].merged and "as a plain file" in warnings(project)
    assert outside.read_text() == "Status: todo"


def test_a_file_that_would_be_saved_otherwise_is_not_marked(backlog, project):
    backlog.commit({"t/a.md": (data := "\ufeffStatus: todo".encode("utf_16_be"))})
    assert backlog.play().plays[0].merged and "would not keep its encoding" in warnings(project)
    assert (project.path / "t/a.md").read_bytes() == data
