"""Projects as release 0.1.0 left them. The folders that this reads are never edited.

Each folder in `format-1/` is a run that the release played in /tmp/project, on the stand-in for
claude, until it was sent SIGKILL in the middle of a spawn. It holds:

- `runs/`, which was `.looppool/runs/`;
- `history.txt`, which is what `git fast-export --all` printed;
- `uncommitted/` and `worktrees/`, the files that differed from git's in the checkout and in each
  play's worktree.
"""

import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
KILLED = ("guard", "guard-from-git", "pool")
ENDED = {"ended-pool": "20261225-090707-281d8", "paused": "20261225-090707-504a1"}
"""These are the runs in `tests/store/format-1/`, which have no repository."""


def restore(project, name):
    """Make `project` what the release would have left there, and return the run's id."""
    if name in ENDED:
        return _restore_run(project, HERE.parent / "store/format-1" / ENDED[name])
    stored = HERE / "format-1" / name
    (run,) = (stored / "runs").iterdir()
    project.git("init", "-q", "-b", "main")
    subprocess.run(
        ["git", "fast-import", "--quiet"],
        input=(stored / "history.txt").read_bytes(),
        cwd=project.path,
        env=project.env,
        check=True,
    )
    project.git("reset", "-q", "--hard")
    if (stored / "uncommitted").exists():
        _copy(stored / "uncommitted", project.path)
    for files in stored.glob("worktrees/*"):
        worktree = project.path / ".looppool/worktrees" / run.name / files.name
        project.git("worktree", "add", "-q", worktree, f"looppool/{run.name}/{files.name}")
        _copy(files, worktree)
    return _restore_run(project, run)


def _restore_run(project, stored):
    folder = project.path / ".looppool/runs" / stored.name
    _copy(stored, folder)
    (folder / "inbox").mkdir()
    project.write(".looppool/.gitignore", "*\n")
    for file in (folder / "run.json", *folder.glob("plays/*/journal.jsonl")):
        file.write_bytes(file.read_bytes().replace(b"/tmp/project", bytes(project.path)))
    return stored.name


def _copy(source, target):
    """Copy the files' content, and not their modes, which depend on how this was checked out."""
    shutil.copytree(source, target, copy_function=shutil.copyfile, dirs_exist_ok=True)
