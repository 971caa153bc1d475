import os
import time

import pytest

# These folders hold `test_*.yml` files, which the tests here run in a scratch copy.
collect_ignore = ["shipped", "every-key", "golden"]


@pytest.fixture
def project(project):
    """An empty project, with the time zone, width and umask that the fixtures were made with."""
    umask = os.umask(0o022)  # A guard remembers each file's mode.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COLUMNS", "80")
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield project
    time.tzset()
    os.umask(umask)
