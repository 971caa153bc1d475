"""The arguments of `looppool.play`."""

import pytest

from looppool import UsageError


@pytest.mark.parametrize("option", ["max_time", "until"])
def test_a_time_that_cannot_be_read_is_a_usage_error(project, option):
    with pytest.raises(UsageError, match=f"{option}: 'soon' is not"):
        project.play("roles: {work: {run: 'true'}}\n", **{option: "soon"})
