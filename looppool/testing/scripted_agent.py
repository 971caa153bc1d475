"""The scripted agent: a plugin that answers each spawn with its role's next reply."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from looppool.builtin.ask import unanswered
from looppool.errors import LooppoolError
from looppool.hookspecs import hookimpl
from looppool.store.stored_run import StoredRun
from looppool.testing.cases import ScriptedReply, read_reply
from looppool.testing.role_names import names_of, not_spawned
from looppool.testing.scratch import write_files
from looppool.types.playbook import Playbook
from looppool.types.runs import RunInfo
from looppool.types.source import KeyPath, KeyProblem
from looppool.types.spawns import Denial, SpawnRequest, SpawnResult, UsageLimit
from looppool.types.text import shorten
from looppool.types.units import format_duration

AnyReply = ScriptedReply | SpawnResult | Callable[[SpawnRequest], Any]
_PROMPT_CHARS = 600


class RoleScript(NamedTuple):
    """One role's replies, and the path of their key in the test file."""

    replies: Sequence[AnyReply]
    at: KeyPath


class ScriptedAgent:
    """`scripts` is keyed by play id, then by role. The roles in `real` keep their own agents."""

    def __init__(
        self,
        playbook: Playbook,
        scripts: Mapping[str, Mapping[str, RoleScript]],
        real: Collection[str] = (),
    ) -> None:
        self._playbook, self._scripts, self.real = playbook, scripts, real
        self._given: Counter[tuple[str, str]] = Counter()
        """How many replies have been given, by play id and role."""
        self._stops: dict[str, KeyProblem] = {}
        """Why the script ended a play, by the play's id."""
        self.raised: BaseException | None = None
        """What a function in the script raised, for the test's own thread to raise again."""

    def mistakes(self) -> list[KeyProblem]:
        """List the names in the scripts, or in `real`, that belong to no role that spawns."""
        plays = self._scripts.values()
        named = {(name, script.at) for scripts in plays for name, script in scripts.items()}
        named |= {(name, ("real",)) for name in self.real}
        return [(at, why) for name, at in named if (why := not_spawned(self._playbook, name))]

    def findings(self) -> Iterator[KeyProblem]:
        """Yield each place where a script ran out or failed, or has replies left over."""
        yield from self._stops.values()
        for play_id, scripts in self._scripts.items():
            for name, script in scripts.items():
                given = self._given[play_id, name]
                if given < len(script.replies) and play_id not in self._stops:
                    counts = f"{given} of its {len(script.replies)} replies{self._in(play_id)}"
                    way_out = "remove what is left over, or mend the route that should lead to it"
                    yield (*script.at, given), f"{name} gave only {counts} ({way_out})"

    @hookimpl
    def looppool_run_start(self, run: RunInfo) -> None:
        self._run = StoredRun(run.project, run.id)

    @hookimpl(tryfirst=True)
    def looppool_spawn(self, request: SpawnRequest) -> SpawnResult | None:
        scripts = self._scripts.get(request.play_id, {})
        names = names_of(self._playbook, request.lane, request.role)
        name = next((name for name in names if name in scripts), None)
        if name is None and any(each in self.real for each in names):
            return None
        has_reply = name is not None and (
            self._given[request.play_id, name] < len(scripts[name].replies)
        )
        if request.kind == "ask" and not has_reply:  # never prompt at the tester's terminal
            return None if request.answer else unanswered(request)
        if name is not None:
            return self._answer(request, name, scripts[name])
        if request.kind == "run":
            return None
        way_out = "no real agent starts in a test: add them under `replies`"
        raise self._stop(request, ("replies",), f"{names[0]} has no scripted replies", way_out)

    def _answer(self, request: SpawnRequest, name: str, script: RoleScript) -> SpawnResult:
        given = self._given[request.play_id, name]
        if given == len(script.replies):
            problem = f"the script of {name} ran out at its spawn {given + 1}"
            raise self._stop(
                request, script.at, problem, "add a reply, or mend the route that led to it"
            )
        self._given[request.play_id, name] += 1
        reply = script.replies[given]
        if callable(reply):
            reply = self._call(reply, request)
        if isinstance(reply, SpawnResult):
            return reply
        try:
            write_files(request.cwd, reply.write)
        except OSError as error:
            problem = f"{name} cannot write {error.filename}: {error.strerror}"
            raise self._stop(
                request, (*script.at, given, "write"), problem, "mend the path"
            ) from None
        if reply.interrupted:
            self._run.stop(now=True)
        return _result(reply, request)

    def _call(
        self, function: Callable[[SpawnRequest], Any], request: SpawnRequest
    ) -> SpawnResult | ScriptedReply:
        try:
            reply = function(request)
            return reply if isinstance(reply, SpawnResult) else read_reply(reply)
        except BaseException as error:  # `pytest.fail` raises no `Exception`
            self.raised = error
        raise self._stop(request, (), f"a reply of {request.role} raised", "mend the test")

    def _stop(
        self, request: SpawnRequest, at: KeyPath, problem: str, way_out: str
    ) -> LooppoolError:
        """Note a fault of the script, and return the error with which to end its play."""
        problem += self._in(request.play_id)
        prompt = shorten(request.prompt, _PROMPT_CHARS).replace("\n", "\n    ")
        finding = at, f"{problem} ({way_out})\n  its prompt was:\n    {prompt}"
        self._stops.setdefault(request.play_id, finding)
        return LooppoolError(problem)

    def _in(self, play_id: str) -> str:
        return f" in {play_id}" if self._playbook.matrix else ""

    @property
    def stopped(self) -> bool:
        """True if a play ended because of its script, and not because of the playbook."""
        return bool(self._stops)


def _result(reply: ScriptedReply, request: SpawnRequest) -> SpawnResult:
    error, exit_code, limit = reply.error, reply.exit_code, None
    if reply.usage_limit is not False:
        error = error or reply.text or "usage limit reached"
        limit = UsageLimit(None if reply.usage_limit is True else time.time() + reply.usage_limit)
    if reply.fatal or reply.outage or reply.broken or reply.declined:
        error = error or reply.text or "the agent cannot work"
    if reply.interrupted:
        error, exit_code = error or "interrupted", -1
    elif reply.timeout:
        error, exit_code = error or f"timed out after {format_duration(request.timeout)}", -1
    elif exit_code and request.kind == "run":
        error = error or f"exit code {exit_code}"
    if exit_code is None:
        exit_code = 0 if error is None else 1
    return SpawnResult(
        reply.text,
        exit_code,
        error,
        data=reply.data,
        cost_usd=reply.cost,
        tokens=reply.tokens,
        denials=tuple(Denial(rule.partition("(")[0], rule) for rule in reply.denied),
        limit=limit,
        fatal=reply.fatal,
        outage=reply.outage,
        broken=reply.broken,
        declined=reply.declined,
        timed_out=reply.timeout,
        interrupted=reply.interrupted,
    )
