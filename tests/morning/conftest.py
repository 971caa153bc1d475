import json

import pytest

LINES = "".join(f"line {number}\n" for number in range(1, 21))


@pytest.fixture
def night(project):
    """`night(script, ...)` plays those commands in the user's own folder, which has `app`."""
    project.write("app", LINES)
    project.commit()

    def play(*steps, **options):
        names = [f"step{number}" for number in range(len(steps))]
        roles = {
            name: ({"run": step} if isinstance(step, str) else step) | {"pass": following}
            for name, step, following in zip(names, steps, [*names[1:], "complete"], strict=True)
        }
        (file := project.home / "p.yml").write_text(json.dumps({"roles": roles}))
        return file if options.pop("later", False) else project.play(str(file), **options)

    return play


@pytest.fixture
def tree(project):
    """`tree()` is every file of the project, with its mode and its content."""

    def read():
        paths = (p for p in project.path.rglob("*") if {".git", ".looppool"}.isdisjoint(p.parts))
        return {
            str(p.relative_to(project.path)): (
                p.readlink() if p.is_symlink() else p.is_dir() or (p.stat().st_mode, p.read_bytes())
            )
            for p in paths
        }

    return read


@pytest.fixture
def edit(project):
    """`edit(old, new)` is the user's own edit of `app`."""
    return lambda old, new: project.write("app", project.read("app").replace(old, new))
