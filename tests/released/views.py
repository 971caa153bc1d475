"""What `show`, `report` and `record` give for a stored run, in a form that can be compared."""

import re
from html.parser import HTMLParser

import looppool
from tests.support.inner_pytest import looppool_here

_LONG_REPEAT = re.compile(r"(?:Long\.\s+){30,}")
"""One stored reply is this word 6,000 times."""


def show(project, run):
    return "\n".join(_transcript(project, "show", run, *flags) for flags in _selections(run))


def show_json(project, run):
    """Return each object that `show --json` prints, by the flags that chose it."""
    return {
        " ".join(["show", *flags]): _succeed(project, "show", run, "--json", *flags).json
        for flags in _selections(run)
    }


def page_text(project, run):
    """Return the words of the HTML report, with a line for each block."""
    _succeed(project, "report", run, "--html", project.home / "page.html")
    page = _VisibleText()
    page.feed((project.home / "page.html").read_text())
    lines = (" ".join(line.split()) for line in page.text.splitlines())
    return _neutral(project, "".join(f"{line}\n" for line in lines if line))


def junit(project, run):
    _succeed(project, "report", run, "--junitxml", project.home / "junit.xml")
    return _neutral(project, (project.home / "junit.xml").read_text())


def recording(project, run):
    return _succeed(project, "record", run).out


def _selections(run_id):
    """Yield the flags that choose the whole run, each play of a pool, and each spawn."""
    run = looppool.open_run(run_id)
    plays = run.result().plays
    yield []
    for play in plays:
        keyword = ["-k", play.id] if len(plays) > 1 else []
        if keyword:
            yield keyword
        for record in run.records(play.id):
            if isinstance(record, looppool.records.SpawnStarted):
                yield [*keyword, "--spawn", str(record.spawn)]


def _transcript(project, *args):
    return f"$ looppool {' '.join(args)}\n{_succeed(project, *args).out}"


def _succeed(project, *args):
    done = looppool_here(project, *args)
    assert done.code == 0, done.err
    done.out = _neutral(project, done.out)
    return done


def _neutral(project, text):
    """Take out what depends on the scratch folder, on where runs are kept, and on the version."""
    run = looppool.open_run()
    for folder in (run.folder, project.path / ".looppool/runs" / run.id):
        text = text.replace(str(folder), "RUN_FOLDER")
    text = text.replace(str(project.path), "/tmp/project")
    text = text.replace(f"looppool {looppool.__version__}", "looppool VERSION")
    return _LONG_REPEAT.sub(lambda found: f"<Long. {found[0].count('Long.')} times> ", text)


class _VisibleText(HTMLParser):
    _INLINE = frozenset({"a", "b", "code", "del", "i", "ins", "small", "span", "time", "td", "th"})

    def __init__(self):
        super().__init__()
        self.text = ""
        self._is_hidden = False

    def handle_starttag(self, tag, attrs):
        self.handle_endtag(tag)
        self._is_hidden = tag in ("style", "script")
        self.text += {"add": "+", "del": "-"}.get(dict(attrs).get("class"), "")

    def handle_endtag(self, tag):
        self._is_hidden = False
        self.text += " " if tag in self._INLINE else "\n"

    def handle_data(self, data):
        if not self._is_hidden:
            self.text += data
