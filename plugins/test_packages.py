"""All the plugins together, as users get them: from a git URL, beside the core."""

import json
import re
import subprocess

from tests.support.installing import Environment, copy_of_checkout
from tests.support.project import ROOT, Project

PACKAGES = sorted(ROOT.glob("plugins/looppool-*"))


def test_they_install_from_git_and_their_examples_are_sound(tmp_path):
    source = Project(copy_of_checkout(tmp_path / "source"), tmp_path)
    source.commit()
    environment, url = Environment(tmp_path / "venv"), f"git+{source.path.as_uri()}"
    environment.install(url, *(f"{url}#subdirectory=plugins/{each.name}" for each in PACKAGES))

    def looppool(*args):
        command = [environment.bin / "looppool", *args]
        return subprocess.check_output(command, cwd=tmp_path, env=source.env, text=True)

    sources = {plugin["source"] for plugin in json.loads(looppool("plugins", "--json"))}
    assert sources == {"built in", *(package.name for package in PACKAGES)}
    readmes = "".join((package / "README.md").read_text() for package in PACKAGES)
    examples = dict(re.findall(r"^```yaml\n# (\S+)\n(.*?)^```", readmes, re.M | re.S))
    for name, text in examples.items():
        (tmp_path / name).write_text(text)
    assert looppool("check", "--strict", *examples).count(": ok") == len(examples) > 0
