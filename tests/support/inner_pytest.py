"""`looppool test`, and the other commands, run inside a test's own process."""

import os
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from unittest import mock

from looppool import cli
from tests.support.project import Finished


def looppool_here(project, *args):
    """The inner pytest loads no plugin but ours, which is what makes it quick."""
    options = f"--basetemp={project.home / 'pytest'} -p no:unraisableexception -p no:faulthandler"
    inner = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": options, "CI": "1"}
    with (
        mock.patch.dict(os.environ, inner),
        redirect_stdout(StringIO()) as out,
        redirect_stderr(StringIO()) as err,
    ):
        code = cli.main(list(map(str, args)))
    return Finished(code, out.getvalue(), err.getvalue())
