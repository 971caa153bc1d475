"""The ignore rule, held against git's own reading of the same patterns."""

import pytest

from looppool.workspace.git import Checkout
from looppool.workspace.ignore import IgnoreRules, freeze

FILES = """
a.py a.log x1.py .hidden #a !a a[1] src/a.py src/a.log src/d/b.py data/keep.py data/x.csv
data/raw/keep.py data/raw/y.csv build/a.py src/build/a.py docs/api/x.md docs/build
""".split()  # noqa: SIM905
RULES = [
    *("*|!*/|!*.py", "/*|!/src/", "/*|!/src", "*|!src/|!src/**", "**|!**/|!*.py", "*/|!src/"),
    *("data/**|!data/**/|!data/**/*.py", "data/**|!data/keep.py", "data/*|!data/keep.py"),
    *("data/*|!data/raw/|data/raw/*|!data/raw/keep.py", "/data/**|!/data/raw|!/data/raw/**"),
    *("build|!src/build", "build/|!src/build/", "**/build/**|!**/build/a.py", "data/**/"),
    *("*.log|!src", "*.log|!src/", "*.*|!*.py", "docs/*/|!docs/api/", "src/**/b.py", "d/b.py"),
    *("x[[:digit:]].py", "[!a]*.py", "[^a]*.py", "?.py", "{a,b}.py", "a**.py", "-a|~|/|!"),
    *("*.py\r", " a.py", "a.py  ", "#a", r"\#a|\!a", r"a\[1\]", "*hidden"),
]


@pytest.mark.parametrize("where", [".gitignore", "src/.gitignore"])
def test_it_hides_what_git_hides(project, where):
    project.git("init", "-q")
    for file in FILES:
        project.write(file, "")
    for rules in RULES:
        (project.path / where).write_text(rules.replace("|", "\n") + "\n")
        by_git = set(project.git("ls-files", "-zo", "--exclude-standard").split("\0"))
        ours = IgnoreRules(freeze(project.path, Checkout.of(project.path)))
        assert set(filter(ours.counts, FILES)) == by_git.intersection(FILES), rules
