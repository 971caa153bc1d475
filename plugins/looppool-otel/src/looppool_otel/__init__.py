"""A trace for each play, and a span for each spawn. The SDK is imported only if it is needed."""

import argparse
import os
import sys
from typing import TYPE_CHECKING

from looppool import PlayInfo, PlayResult, RunInfo, SpawnRequest, events, hookimpl, records

if TYPE_CHECKING:
    from looppool_otel.export import Export
    from looppool_otel.spans import PlayTrace

_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


class Tracing:
    def __init__(self) -> None:
        self._export: Export | None = None
        self._traces: dict[str, PlayTrace] = {}

    @hookimpl
    def looppool_addoption(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "--otel-content",
            action="store_true",
            help="put prompts, replies and tool calls into traces, with their secrets masked",
        )

    @hookimpl
    def looppool_secrets(self) -> list[str]:
        """Mask long header values, which may be keys. A short one, such as a team name, is not."""
        values = [header.partition("=")[2].strip() for header in _setting("HEADERS").split(",")]
        return [value for value in values if len(value) >= 16]

    @hookimpl
    def looppool_run_start(self, run: RunInfo) -> None:
        if run.delegated or not _is_configured():  # a delegated play is traced where its run began
            return
        if (protocol := _setting("PROTOCOL")) not in ("", "http/protobuf"):
            _warn(
                f"no traces are sent over {protocol} (set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL to "
                "http/protobuf, and OTEL_EXPORTER_OTLP_TRACES_ENDPOINT to match)"
            )
            return
        from looppool_otel.export import Export

        self._export = Export()

    @hookimpl
    def looppool_play_start(self, play: PlayInfo) -> None:
        if self._export:
            from looppool_otel.spans import PlayTrace

            self._traces[play.id] = PlayTrace(self._export, play, _wants_content(play.run))

    @hookimpl
    def looppool_record(self, play: PlayInfo, record: records.Record) -> None:
        if trace := self._traces.get(play.id):
            trace.add_record(record)

    @hookimpl
    def looppool_event(self, request: SpawnRequest, event: events.Event) -> None:
        if trace := self._traces.get(request.play_id):
            trace.add_event(request.lane, event)

    @hookimpl
    def looppool_play_end(self, play: PlayInfo, result: PlayResult) -> None:
        if trace := self._traces.pop(play.id, None):
            trace.end(result)

    @hookimpl
    def looppool_run_end(self) -> None:
        if self._export and not self._export.close():
            _warn("some spans did not reach the collector (see that its endpoint is up)")


def _setting(name: str) -> str:
    """Read a variable of the exporter's. The one for traces wins over the one for all signals."""
    for_traces = os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}")
    return for_traces or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")


def _is_configured() -> bool:
    is_disabled = os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true"
    exporters = os.environ.get("OTEL_TRACES_EXPORTER") or "otlp"
    return bool(_setting("ENDPOINT")) and "otlp" in exporters and not is_disabled


def _wants_content(run: RunInfo) -> bool:
    by_variable = os.environ.get(_CAPTURE, "").lower() in ("true", "span_only", "span_and_event")
    return by_variable or bool(run.options.flags.get("otel_content"))


def _warn(text: str) -> None:
    print(f"warning: otel: {text}", file=sys.stderr)
