"""Static checks of a playbook's proof role."""

from collections.abc import Iterator

from looppool.playbook.graph import edges
from looppool.templates.renderer import texts_in
from looppool.types.playbook import Playbook
from looppool.types.source import KeyProblem


def errors(playbook: Playbook) -> Iterator[KeyProblem]:
    provers = [role for role in playbook.roles.values() if role.proof]
    for role in provers[1:]:
        way_out = "join their commands with &&, or give one of them `proof: false`"
        complaint = f"{provers[0].name!r} has `proof` too, and only one role may ({way_out})"
        yield ("roles", role.name, "proof"), complaint
    for role in provers:
        for path, glob in texts_in(role.proof_keys):
            if path[0] in ("tests", "may_change") and glob.startswith(("!", "/", "~")):
                way_out = "write it from the project's folder, and with no !"
                yield (
                    ("roles", role.name, "proof", *path),
                    f"{path[0]} cannot hold {glob!r} ({way_out})",
                )


def warnings(playbook: Playbook) -> Iterator[KeyProblem]:
    if not (prover := playbook.proof_role):
        return
    for edge in edges(playbook):
        if edge.role == prover.name and edge.route != "pass" and edge.to == "complete":
            gap = f"the play cannot complete until {edge.role!r} passes, so {edge.route} leads back"
            yield edge.path, f"{gap} to it (name another role, or give it `proof: false`)"
