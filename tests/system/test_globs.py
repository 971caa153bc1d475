"""Without links, a glob means what it does to the standard library."""

import glob
import os

import pytest

from looppool.system.globs import matching

FILES = ["a.js", ".b.js", "src/c.js", "src/.d/e.js", "src/[id]/f.js", "src/src/g.py", "src-h/i.js"]


@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize(
    "pattern",
    [
        *("*.js", "**", "**/*.js", "./**/*.js", "src/**", "*/**/*.js", "**/src/**/*", "**/.*"),
        *("src/.d/**", "src//**//*.js", "**/**/*.js", "src/**.js", "gone/**", "a.js/**", "**/"),
        *("src/../**/*.py", "{root}/**/*.js", "**/[[]id]/*"),
    ],
)
def test_the_same_files_are_found_in_the_same_order(project, pattern, hidden):
    for name in FILES:
        project.write(name, "")
    pattern = pattern.format(root=project.path)

    def files(paths):
        return list(dict.fromkeys(map(os.path.normpath, filter(os.path.isfile, paths))))

    expected = sorted(glob.glob(pattern, recursive=True, include_hidden=hidden))
    assert files(matching(pattern, project.path, hidden=hidden)) == files(expected)
