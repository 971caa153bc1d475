"""One spawn of an agent, a command or a question, from its request to the decision on it."""

import random
import time
from collections.abc import Generator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from looppool.errors import LooppoolError
from looppool.hookspecs import hookimpl
from looppool.rules.decide import decide
from looppool.runner.host import SpawnHost
from looppool.runner.play import Lane
from looppool.runner.request import announcement, bare_request, fill_prompt
from looppool.types.outcomes import Outcome
from looppool.types.playbook import Role
from looppool.types.records import Decided, SpawnFinished
from looppool.types.spawns import SpawnRequest, SpawnResult
from looppool.workspace import progress


def spawn(lane: Lane, role: Role) -> SpawnRequest:
    """Make a spawn, with a record before it and a record after it."""
    play, hook = lane.play, lane.play.run.hook
    names, number = lane.names(role), play.next_number()
    notes, notes_read = play.state.notes, play.state.notes_read
    if role.kind != "agent":
        notes = notes[:notes_read]
    request, host = bare_request(lane, role, number, names)
    command = fill_prompt(request, lane, role, names, notes[notes_read:])
    if not (script := request.prompt).strip() and role.run is not None:
        place = lane.templates.place(role.run)
        raise LooppoolError(
            f"{place}: {role.name} has an empty command (give its variable a value)"
        )
    hook.looppool_before_spawn(request=request)
    check_request(request)
    request.cwd = play.cwd if request.cwd is play.cwd else play.cwd / request.cwd
    shown = command if command is not None and request.prompt == script else request.prompt
    cwd = None if request.cwd == play.run.info.project else str(request.cwd)
    lane.write(announcement(lane, role, number, names, prompt=shown, cwd=cwd, notes=len(notes)))

    before = progress.fingerprint(request.cwd) if lane.watches_stall and role.may_write else None
    began = time.time()
    host.begin()
    try:
        result = hook.looppool_spawn(request=request)
        if result is not host.result or result is None:  # a wrapper has put another in its place
            host.result = storable(result, role.name)
    finally:
        seconds = host.end()
        if host.result is not None:
            result = _with_progress(host.result, request.cwd, before, began)
            stalled = None if before is None else not result.changed
            lane.write(
                SpawnFinished(
                    spawn=number,
                    role=role.name,
                    kind=role.kind,
                    result=result,
                    seconds=seconds,
                    stalled=stalled,
                )
            )
    if host.deferred:
        raise host.deferred
    return request


def _with_progress(result: SpawnResult, cwd: Path, before: str | None, began: float) -> SpawnResult:
    if before is not None:
        return replace(result, changed=progress.fingerprint(cwd) != before)
    if result.denials and result.changed is None:
        return replace(result, changed=progress.touched_since(cwd, began))
    return result


def judge(lane: Lane, role: Role, request: SpawnRequest | None = None) -> None:
    """Decide on a finished spawn. After a resume there is no request, so it is made again."""
    state, run = lane.state, lane.play.run
    assert state.started and state.finished, "there is a result to judge"
    refusals: list[str] = []
    if role.kind in ("agent", "run", "ask"):
        if request is None:
            request, _ = bare_request(lane, role, state.started.spawn, lane.names(role))
            request.prompt, request.cwd = (
                state.started.prompt,
                Path(state.started.cwd or request.cwd),
            )
        answers = run.hook.looppool_after_spawn(request=request, result=state.finished.result)
        refusals = [answer for answer in answers if isinstance(answer, str) and answer]
    refusal = "\n".join(refusals) or None
    decided = decide(lane.playbook, role, lane.state, lane, refusal=refusal, chance=random.random())
    lane.write(decided)
    _share(lane, role, decided, state.finished.result)


def _share(lane: Lane, role: Role, decided: Decided, result: SpawnResult) -> None:
    """A usage limit or a failed login is the account's, so it holds for every play."""
    control = lane.play.run.control
    if (
        decided.ending
        and decided.ending.outcome is Outcome.PAUSED
        and (result.limit or result.fatal)
    ):
        control.halt(decided.ending)
    elif (wait := lane.state.wait) and wait.limit and lane.play.run.real_waits:
        control.limit_waits[role.agent_name] = wait


def wait_if_due(lane: Lane, role: Role) -> bool:
    """Sit out a back-off or a usage limit. Returns whether any time has passed."""
    run = lane.play.run
    shared = run.control.limit_waits.get(role.agent_name) if role.kind == "agent" else None
    wait = max(filter(None, (lane.state.wait, shared)), key=lambda wait: wait.until, default=None)
    if wait is None or wait.until <= time.time():
        return False
    lane.write(wait)
    if run.real_waits:
        run.control.sleep_until(wait.until)
    return run.real_waits


_CHANGEABLE: tuple[tuple[str, tuple[type, ...], str], ...] = (
    ("prompt", (str,), "a text"),
    ("env", (dict,), "a dict"),
    ("cwd", (Path, str), "a path"),
    ("timeout", (int, float), "a number of seconds"),
)


def check_request(request: SpawnRequest) -> None:
    for name, types, wanted in _CHANGEABLE:
        if not isinstance(value := getattr(request, name), types):
            raise _changed(name, value, wanted)
    for name, value in request.env.items():
        if not isinstance(value, str):
            raise _changed(f"env[{name!r}]", value, "a text")


def _changed(name: str, value: object, wanted: str) -> LooppoolError:
    what = f"request.{name} of type {type(value).__name__}"
    return LooppoolError(f"a plugin's looppool_before_spawn made {what} (it must be {wanted})")


def storable(result: object, role: str) -> SpawnResult:
    """A result as the journal will read it back."""
    try:
        if not isinstance(result, SpawnResult):
            raise TypeError(f"it is of type {type(result).__name__}")
        return msgspec.convert(msgspec.to_builtins(result, enc_hook=str), SpawnResult, strict=False)
    except (TypeError, ValueError) as error:
        raise LooppoolError(
            f"a plugin's looppool_spawn, or its agent, gave a bad result for {role!r}: {error} "
            "(it must be a SpawnResult, with the documented types)"
        ) from None


@hookimpl(trylast=True)
def looppool_spawn(request: SpawnRequest) -> SpawnResult | None:
    if request.kind != "agent":
        return None
    assert isinstance(request.host, SpawnHost)
    name = request.config["agent"]
    return request.host.play.agent(name if isinstance(name, str) else "command").spawn(request)


@hookimpl(wrapper=True, trylast=True, specname="looppool_spawn")
def looppool_conclude(request: SpawnRequest) -> Generator[None, SpawnResult, SpawnResult]:
    """The innermost wrapper, so that every other one sees a timeout for what it is."""
    result = yield
    assert isinstance(request.host, SpawnHost)
    return request.host.conclude(storable(result, request.role))
