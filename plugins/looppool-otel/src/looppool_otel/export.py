"""Sending spans in the background, so that no play waits for a collector."""

import hashlib
import logging
import os
import threading
from collections.abc import Sequence

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.trace import Span

import looppool

FLUSH_SECONDS = 5.0

# With no handler, the SDK would print each retry across the live view.
logging.getLogger("opentelemetry").addHandler(logging.NullHandler())


class Export:
    """A run has its own tracer provider, so a program that calls `looppool.play` keeps its own."""

    def __init__(self) -> None:
        self._ids = _Ids()
        self._exporter = _Exporter()
        service = {"service.name": "looppool", "service.version": looppool.__version__}
        resource = Resource.create(service).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(
            resource=resource, id_generator=self._ids, shutdown_on_exit=False
        )
        self._provider.add_span_processor(BatchSpanProcessor(self._exporter))
        self.tracer = self._provider.get_tracer("looppool_otel")

    def start_trace(self, name: str, key: str) -> Span:
        """The same `key` gives the same trace, so that a resumed play continues its trace."""
        self._ids.key = key
        return self.tracer.start_span(name, Context())

    def close(self) -> bool:
        """Send the remaining spans, waiting only briefly. Return True if all of them arrived."""
        closing = threading.Thread(target=self._provider.shutdown, name="otel", daemon=True)
        closing.start()
        closing.join(FLUSH_SECONDS)
        return not (closing.is_alive() or self._exporter.has_failed)


class _Ids(threading.local, IdGenerator):
    """The SDK passes no argument to a generator, so each thread sets `key` before it asks."""

    key = ""

    def generate_trace_id(self) -> int:
        return int.from_bytes(hashlib.sha256(os.fsencode(self.key)).digest()[:16])

    def generate_span_id(self) -> int:
        return int.from_bytes(os.urandom(8)) or 1  # 0 is not a valid id


class _Exporter(OTLPSpanExporter):
    """It remembers a failure, which the SDK's batch processor only logs."""

    has_failed = False

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        try:
            result = super().export(spans)
        except Exception:
            self.has_failed = True
            raise
        if result is not SpanExportResult.SUCCESS:
            self.has_failed = True
        return result
