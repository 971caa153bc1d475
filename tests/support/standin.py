"""A stand-in for claude that starts in milliseconds, misbehaves on request, and keeps its own log.

    standin = Standin(folder).script(work=["First.", {"tool": "output", "hang": True}])
    env["LOOPPOOL_CLAUDE"] = str(standin.path)

A prompt's first word chooses the script, or else it is the one called `any`. Each prompt takes
the script's next turn, across processes, and the last turn is taken again and again. A turn is a
text to say, or a mapping of acts, done in order: the methods of `standin_program.Turn`. Started
with no flags, as `agent: {command: [path]}` does, it reads and writes plain text.

A role whose prompts begin in several ways can name its script in the variable `STANDIN_SCRIPT`.
"""

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

_LAUNCHER = """#!{python} -IS
import sys
sys.path.append({support!r})
import standin_program
standin_program.main({folder!r})
"""


class Standin:
    def __init__(self, folder: Path):
        self.folder = folder
        self.path = folder / "claude"
        folder.mkdir(parents=True, exist_ok=True)
        support = str(Path(__file__).parent)
        launcher = _LAUNCHER.format(python=sys.executable, support=support, folder=str(folder))
        self.path.write_text(launcher)
        self.path.chmod(0o755)
        (folder / "log.jsonl").touch()
        self.script()

    def script(self, *turns, before_reading="", forgets=False, **by_first_word):
        """`before_reading` is written before stdin is read. With `forgets`, `--resume` fails."""
        scripts = by_first_word | ({"any": turns} if turns else {})
        script = {"turns": scripts, "before_reading": before_reading, "forgets": forgets}
        (self.folder / "script.json").write_text(json.dumps(script))
        return self

    def log(self, *kinds):
        """Its entries: `began`, `waiting`, `paid`, `cleared`, and the names of signals."""
        lines = (self.folder / "log.jsonl").read_bytes().split(b"\n")[:-1]
        return [entry for entry in map(json.loads, lines) if entry["what"] in kinds or not kinds]

    @property
    def turns(self):
        """How many prompts it has been given, found without reading the log."""
        return sum(file.stat().st_size for file in self.folder.glob("turns-*"))

    @property
    def prompts(self):
        return [entry["prompt"] for entry in self.log("began")]


def working_in(folder: Path):
    """The other processes whose folder is this one or under it: a keeper's and a spawn's are."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid != os.getpid() and Path(process.cwd()).is_relative_to(folder):
                found.append(process)
    return found


def survivors(folder: Path, seconds=10):
    """Those that are still working in a folder after the time that looppool has to end them."""
    deadline = time.monotonic() + seconds
    while (found := working_in(folder)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return found
