"""The runner's services to one spawn: `types.spawns.Host` documents the methods."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from looppool.errors import LooppoolError, storing
from looppool.runner.clock import SpawnClock
from looppool.runner.lane import Lane
from looppool.runner.play_files import Changes
from looppool.store import layout
from looppool.store.codec import encode
from looppool.store.transcripts import Transcript
from looppool.system.files import append_file, replace_file
from looppool.system.lines import LineSplitter
from looppool.system.processes import Child
from looppool.types.events import Event, Said, SessionOpened, Status, ToolStarted
from looppool.types.limits import KIB, MIB, REPLY_BYTES
from looppool.types.records import Connected
from looppool.types.runs import RunInfo
from looppool.types.spawns import Conversation, Process, Program, SpawnRequest, SpawnResult
from looppool.types.text import beginning, ending, listed

_KEPT_OUTPUT_BYTES = 1 * MIB
"""This much of a command's output is kept: half from its start, and half from its end."""
_BRIEF_SECONDS, _BRIEF_BYTES = 0.05, 4 * KIB
_RECAP_CHARS = 20_000
_ERROR_CHARS = 2000
_LAST_RETRIES_SECONDS = 60.0


class SpawnHost:
    request: SpawnRequest

    def __init__(self, lane: Lane) -> None:
        self._lane = lane
        self.play = lane.play
        self._control = lane.play.run.control
        self._clock = SpawnClock()
        self._cut_short: SpawnResult | None = None
        self._files: list[Transcript] = []
        self.purpose: str | None = None
        """What its programs are for, unless they are a role's."""
        self.timeout_key = "the role's timeout"
        """What to raise if the spawn times out."""
        self.keeps_transcript = True
        self.has_started_a_program = False
        self.confines_programs = True
        """False once the spawn is with an agent that has a sandbox of its own."""
        self.measure: Callable[[], SpawnResult] | None = None
        """For a role with `metric`, what makes the spawn if no plugin does."""
        self.deferred: Exception | None = None
        """What a plugin raised during the spawn. It is raised once the result is journaled."""

    @property
    def folder(self) -> Path:
        return self.play.info.folder

    @property
    def run_info(self) -> RunInfo:
        return self.play.run.info

    @property
    def interrupted(self) -> bool:
        return self._control.interrupted.raised

    def begin(self) -> None:
        self._clock = SpawnClock()

    def conclude(self, result: SpawnResult) -> SpawnResult:
        """A program that was stopped has not succeeded, whatever it said on its way out."""
        if cut := self._cut_short:
            result = replace(
                result,
                exit_code=-1,
                error=cut.error,
                timed_out=cut.timed_out,
                interrupted=cut.interrupted,
                outage=cut.outage,
            )
        self._cut_short = None
        return result

    def end(self) -> float:
        """Close the transcripts, and give the seconds that the spawn worked."""
        for file in self._files:
            file.close()
        return self._clock.seconds

    def run(
        self,
        argv: Sequence[str],
        *,
        stdin: str = "",
        on_line: Callable[[str], None] | None = None,
        merge_stderr: bool = False,
    ) -> SpawnResult:
        try:
            child = self.start(argv, merge_stderr=merge_stderr)
        except OSError as error:
            complaint = f"{error.filename or argv[0]} could not be started: {error.strerror}"
            return SpawnResult(exit_code=-1, error=complaint, cost_usd=0.0, tokens=0)
        try:
            child.write(stdin.encode(errors="replace"))
            child.close_input()
            output = self._feed(child, on_line) if on_line else self._collect(child, merge_stderr)
        finally:
            child.close()
        if output is None:
            where = self._transcript.path
            complaint = f"the reply is over the limit of {REPLY_BYTES // MIB} MiB (see {where})"
            return SpawnResult(exit_code=-1, error=complaint)
        return self.conclude(_result_of(child, output, merge_stderr))

    def _feed(self, child: Child, on_line: Callable[[str], None]) -> str:
        lines = LineSplitter()
        for chunk in self.follow(child):
            for line in lines.feed(chunk):
                on_line(line)
        for line in lines.flush():
            on_line(line)
        return ""

    def _collect(self, child: Child, may_shorten: bool) -> str | None:
        """The output, or None if it is too long."""
        kept, left_out, half = bytearray(), 0, _KEPT_OUTPUT_BYTES // 2
        for chunk in self._transcribed_unless_brief(child):
            kept += chunk
            if may_shorten and len(kept) > 2 * half:
                left_out += len(kept) - 2 * half
                del kept[half:-half]
            elif len(kept) > REPLY_BYTES:
                return None
        if not left_out:
            return kept.decode(errors="replace")
        start, end = (part.decode(errors="replace") for part in (kept[:half], kept[half:]))
        start, end = beginning(start, len(start) - 1), ending(end, len(end) - 1)
        return f"{start}\n[… about {left_out:,} bytes left out …]\n{end}"

    def _transcribed_unless_brief(self, child: Child) -> Iterator[bytes]:
        """Yield the output, and keep a transcript only once it has become long or slow.

        Making a file costs as much as starting a small program, and the journal has the text.
        """
        unwritten, is_brief = b"", True
        for chunk in self._watch(child, None, None):
            unwritten += chunk
            is_quick = self._clock.seconds < _BRIEF_SECONDS
            is_brief = is_brief and is_quick and len(unwritten) < _BRIEF_BYTES
            if not is_brief:
                if self.keeps_transcript:
                    self._transcript.write(unwritten)
                unwritten = b""
            yield chunk

    def start(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        terminal: tuple[int, int] | None = None,
        merge_stderr: bool = False,
    ) -> Child:
        request, play = self.request, self.play
        program = Program(
            argv=[os.fspath(word) for word in argv],
            env={**request.env, "PWD": str(request.cwd), **(env or {})},
            cwd=request.cwd,
            purpose=self.purpose or request.kind,
            role=None if self.purpose else request.role,
            config=request.config,
            play_id=play.id,
            host=self,
        )
        play.run.hook.looppool_before_program(program=program)
        self.has_started_a_program = True
        child = Child(
            play.run.keepers,
            *self._confined(program),
            request.cwd,
            terminal=terminal,
            merge_stderr=merge_stderr,
        )
        with play.lock:
            play.children = [*(c for c in play.children if c.exit_code is None), child]
        return child

    def _confined(self, program: Program) -> tuple[list[str], dict[str, str]]:
        """The sandbox goes around whatever plugins have made of the program."""
        if not (self.confines_programs and (sandbox := self.request.access.sandbox)):
            return program.argv, program.env
        from looppool.system import bubblewrap  # most runs need none

        if why := bubblewrap.obstacle():
            raise LooppoolError(f"{self.request.role} cannot be confined, since {why}")
        return bubblewrap.confine(sandbox, program.argv, program.env, program.cwd)

    def follow(
        self, process: Process, *, idle_timeout: float | None = None, poll: float | None = None
    ) -> Iterator[bytes]:
        assert isinstance(process, Child), "only a process from `start` can be followed"
        for chunk in self._watch(process, idle_timeout, poll):
            if chunk:
                self._transcript.write(chunk)
            yield chunk

    def _watch(self, child: Child, idle: float | None, poll: float | None) -> Iterator[bytes]:
        """Yield a program's output until it ends, and stop it once the spawn is cut short."""
        idle = self.request.config.get("idle_timeout") or idle
        heard = child.bytes_read
        while child.exit_code is None:
            if self._cut_short:
                child.stop()
                chunk = child.read(poll or 1.0)
            else:
                seconds = self._seconds_left(idle)
                chunk = child.read(min(seconds, poll or seconds), self._control.interrupted.fd)
            if poll is None and child.bytes_read > heard:
                heard = child.bytes_read
                self._clock.note_output()
            if chunk or poll:
                yield chunk

    def _seconds_left(self, idle: float | None) -> float:
        """The seconds until the spawn must be cut short. If that is now, note the reason."""
        left = self._clock.seconds_left(self.request.timeout, idle)
        if self.interrupted:
            self._cut_short = SpawnResult(error="interrupted", interrupted=True)
        elif left <= 0:
            self._cut_short = self._clock.expiry(self.request.timeout, idle, self.timeout_key)
        return 0 if self._cut_short else left

    @cached_property
    def _transcript(self) -> Transcript:
        return self._open(layout.transcript)

    @cached_property
    def _events(self) -> Transcript:
        return self._open(layout.events)

    def _open(self, place: Callable[[Path, int], Path]) -> Transcript:
        self._files.append(
            Transcript(place(self.folder, self.request.number), self.play.run.masker)
        )
        return self._files[-1]

    def emit(self, event: Event) -> None:
        if isinstance(event, Status) and event.retry_seconds is not None:
            self._note_retry(event.text, event.retry_seconds)
        else:
            self._clock.note_event()
        if isinstance(event, Said | ToolStarted) and self.request.kind == "agent":
            self._control.outages.answered(agent_name(self.request))
        elif isinstance(event, SessionOpened):
            known = self._lane.state.conversations.get(self.request.role)
            if not known or known.id != event.session_id:
                self._lane.write(Connected(role=self.request.role, session_id=event.session_id))
        shown = self.play.run.masker.within(event)
        self._events.write(encode(shown) + b"\n")
        try:
            self.play.run.hook.looppool_event(request=self.request, event=shown)
        except Exception as error:
            self.defer(error)

    def _note_retry(self, text: str, pause_seconds: float) -> None:
        """A run that is to stop lets a spawn end, but does not sit out a long outage for that."""
        self._clock.note_retry(text, pause_seconds, self._lane.wait_seconds)
        is_long = self._clock.retrying_seconds > _LAST_RETRIES_SECONDS
        if is_long and self._control.refusal(for_agent=False):
            self._cut_short = self._cut_short or SpawnResult(error=text, outage=True)

    def defer(self, error: Exception) -> None:
        self.deferred = self.deferred or error

    def warn(self, text: str, *, once: bool = False) -> None:
        self._lane.warn(text, once=once)

    def starting_over(self, prompt: str) -> str:
        state, changes = self._lane.state, Changes(self.play.files)
        earlier = state.conversations.get(self.request.role) or Conversation("")
        shown = changes.diff.shortened(_RECAP_CHARS) or listed(changes.files)
        so_far = f"The changes so far:\n\n{shown}" if shown else ""
        return earlier.starting_over(state.task, prompt, so_far)

    def mask(self, secret: str) -> None:
        self.play.run.masker.add(secret)

    def save(self, name: str, data: bytes, *, append: bool = False) -> Path:
        with storing(path := layout.saved(self.folder, name)):
            (append_file if append else replace_file)(path, data)
        return path

    def load(self, name: str) -> bytes | None:
        path = layout.saved(self.folder, name)
        return path.read_bytes() if path.is_file() else None


def _result_of(child: Child, output: str, has_stderr_in_output: bool) -> SpawnResult:
    """The error of a program that failed ends in its stderr, or else in the end of its output."""
    if not (code := child.exit_code):
        return SpawnResult(output)
    said = child.stderr.strip()
    if not (said or has_stderr_in_output):
        said = ending(output.strip(), _ERROR_CHARS)
    failure = f"exit code {code}" if code > 0 else f"killed by signal {-code}"
    as_a_shell_counts = code if code > 0 else 128 - code
    return SpawnResult(output, as_a_shell_counts, f"{failure}: {said}" if said else failure)


def agent_name(request: SpawnRequest) -> str:
    return name if isinstance(name := request.config["agent"], str) else "command"
