"""One play of a run that was started on another machine."""

import time
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from looppool.run import resume as resuming
from looppool.run.handover import Parcel, within
from looppool.run.run import Sitting
from looppool.store.codec import refuse_newer
from looppool.store.journal import RunStore
from looppool.store.layout import Layout
from looppool.store.stored_run import StoredRun
from looppool.system.files import replace_file
from looppool.types.executors import Files, Uplink
from looppool.types.outcomes import RunResult
from looppool.types.runs import Manifest
from looppool.types.source import Source

_FOR_THE_USER = ("no:console", "no:reports")


def take_over(
    parcel: bytes,
    play_id: str,
    files: Files,
    *,
    cwd: Path,
    uplink: Uplink,
    plugins: Sequence[str | object] = (),
    again: bool = False,
) -> RunResult:
    """Play one play of a run that an executor was handed, from its `files` if it has any.

    `cwd` is the project in a checkout of the run's first commit, which has the play's branch if
    it has one. The play gets a worktree there. Give `again` once `files` hold a record that was
    written under this parcel, so that the user's input is not taken twice. `plugins` is as for
    `play`: one that implements `looppool_record` can send the play's folder home.
    """
    refuse_newer(msgspec.json.decode(parcel)["manifest"]["v"], Path("the run"))
    sent = msgspec.json.decode(parcel, type=Parcel)
    layout = Layout(cwd.resolve(), sent.manifest.id)
    manifest = _moved(sent.manifest, play_id, layout.project)
    maxfail = manifest.options.maxfail
    if maxfail and not again and uplink.elsewhere().unsuccessful >= maxfail:
        return RunResult(id=manifest.id, plays=(), pending=(play_id,))
    with RunStore(layout) as store:
        store.save(manifest)
        for name, data in files.items():
            replace_file(within(layout.play(play_id), name), [data])
        stored = StoredRun(layout.project, layout.run_id)
        loaded = resuming.load_stored(stored, [*_FOR_THE_USER, *plugins])
        loaded.require_sound()
        sitting = Sitting(loaded, store, manifest, uplink)
        return sitting.play([play_id], input=() if again else sent.input)


def _moved(manifest: Manifest, play_id: str, project: Path) -> Manifest:
    """The run as it is here: one play, with the project's own plugin files in this checkout."""

    def here(path: str) -> str:
        inside = Path(path).is_relative_to(manifest.project)
        return str(project / Path(path).relative_to(manifest.project)) if inside else path

    def with_plugins_here(source: Source) -> Source:
        places = {
            key: replace(place, file=here(place.file)) if key.startswith("/plugins") else place
            for key, place in source.places.items()
        }
        children = {file: with_plugins_here(child) for file, child in source.children.items()}
        return replace(source, places=places, children=children)

    now, options = time.time(), manifest.options
    flags = options.flags | {"verbosity": None}
    return replace(
        manifest,
        plays={play_id: manifest.plays[play_id]},
        source=with_plugins_here(manifest.source),
        options=replace(options, plugins=tuple(map(here, options.plugins)), flags=flags),
        away=None,
        taken_up=now,
        earlier_seconds=manifest.earlier_seconds + max(now - manifest.taken_up, 0),
    )
