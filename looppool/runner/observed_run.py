"""One run of a proof's command, with the results of its single tests."""

import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from looppool.errors import storing
from looppool.system.files import make_private_folder
from looppool.types.playbook import ProofKeys
from looppool.types.proof import TestCommand, TestRun
from looppool.types.spawns import SpawnRequest, SpawnResult
from looppool.types.text import shorten, well_formed

if TYPE_CHECKING:
    from looppool.runner.play import Play


_OUTPUT_CHARS = 4000
_MESSAGE_CHARS = 400


def observe(
    play: "Play",
    request: SpawnRequest,
    make: Callable[[], SpawnResult],
    text: str,
    keys: ProofKeys,
    *,
    is_clean: bool = False,
    is_mixed: bool = False,
) -> tuple[SpawnResult, TestRun]:
    """Have `make` run the request, in an environment that plugins have made to yield results."""
    hook, scratch = play.run.hook, play.run.store.layout.results_scratch
    own_env, own_access = request.env, request.access
    with storing(scratch):
        make_private_folder(scratch)
        folder = Path(tempfile.mkdtemp(dir=scratch))
    try:
        command = TestCommand(
            env=dict(own_env),
            text=text,
            cwd=request.cwd,
            folder=folder,
            keys=keys,
            is_clean=is_clean,
            is_mixed=is_mixed,
        )
        hook.looppool_before_tests(command=command)
        request.env, began = command.env, time.monotonic()
        if sandbox := own_access.sandbox:
            opened = replace(sandbox, writable=(*sandbox.writable, folder.resolve()))
            request.access = replace(own_access, sandbox=opened)
        result = make()
        seconds = time.monotonic() - began
        offers = hook.looppool_test_results(command=command, output=result.output)
    finally:
        request.env, request.access = own_env, own_access
        shutil.rmtree(folder, ignore_errors=True)  # what cannot be deleted is in nobody's way

    def portable(text: str) -> str:
        """A test has one name in every copy."""
        return play.run.masker.text(well_formed(text.replace(str(request.cwd), ".")))

    tests = (
        replace(t, name=portable(t.name), message=shorten(portable(t.message), _MESSAGE_CHARS))
        for offer in reversed(offers)
        for t in offer
    )
    lines = result.output.splitlines(keepends=True)
    output = "".join(line for line in lines if f"{scratch.name}/{folder.name}" not in line)
    said = shorten(
        portable(output if result.exit_code >= 0 else f"{output}\n{result.error}"), _OUTPUT_CHARS
    )
    run = TestRun(result.exit_code, {t.name: t for t in tests}, said, seconds=seconds)
    return replace(result, output=output), run
