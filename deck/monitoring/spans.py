"""OpenTelemetry spans, made once a request has ended. Imported only when they are wanted."""

from datetime import datetime
from typing import Any

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from deck.monitoring.summary import RequestSummary, target_of, tier_of
from ledger.log.calls import ENDINGS
from ledger.log.columns import Columns

_NUMBERS = ("fallback_level", "retries", "queue_wait_ms", "tokens_input", "tokens_output")


class Spans:
    def __init__(self) -> None:
        resource = Resource.create({SERVICE_NAME: "deck"}).merge(OTELResourceDetector().detect())
        # Not the global provider: libraries would add spans to that, with URLs and arguments.
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("deck")

    def close(self) -> None:
        self._provider.shutdown()

    def export(self, summary: RequestSummary, traceparent: str) -> str:
        """Returns OpenTelemetry's id for the trace."""
        caller = TraceContextTextMapPropagator().extract({"traceparent": traceparent}, Context())
        request = self._tracer.start_span(
            summary.module, caller, SpanKind.SERVER, start_time=_nanoseconds(summary.arrived)
        )
        within = set_span_in_context(request)
        for step in summary.steps if request.is_recording() else ():
            # An ending lasts as long as the request, so the request's own span stands for it.
            if (kind := step["step_type"]) not in ENDINGS:
                calls_out = kind == "TRANSFORM" and "provider_requested" in step
                span = self._tracer.start_span(
                    kind,
                    within,
                    SpanKind.CLIENT if calls_out else SpanKind.INTERNAL,
                    start_time=_nanoseconds(step["timestamp_started"]),
                )
                _end(span, summary, step["timestamp_completed"], _facts(summary, step))
        facts = {
            "module": summary.module,
            "status": summary.status,
            "error_code": summary.error_code,
            "tier": summary.tier,
            "cost_usd": summary.cost_usd,
            "replayed": summary.replayed,
        }
        _end(request, summary, summary.at, facts)
        return f"{request.get_span_context().trace_id:032x}"


def _facts(summary: RequestSummary, step: Columns) -> dict[str, Any]:
    facts = {
        "module": summary.module_of(step),
        "step_id": str(step["step_id"]),
        "status": str(step["status_code"]),
        "error_code": step.get("error_code"),
    }
    if step["step_type"] not in ("TRANSFORM", "FALLBACK"):
        return facts
    return facts | {
        "target": target_of(step),
        "tier": tier_of(step),
        # Until a model has answered, its name may be whatever the caller wrote.
        "model": step.get("model_id") if step["status_code"] == "SUCCESS" else None,
        "cost_usd": step.get("cost_units"),
        **{name: step.get(name) for name in _NUMBERS},
    }


def _end(span: Span, summary: RequestSummary, at: datetime, facts: dict[str, Any]) -> None:
    span.set_attribute("deck.trace_id", str(summary.trace_id))
    span.set_attributes({f"deck.{name}": fact for name, fact in facts.items() if fact is not None})
    if facts["status"] in ("ERROR", "TIMEOUT"):
        span.set_status(StatusCode.ERROR, facts["error_code"])
    span.end(_nanoseconds(at))


def _nanoseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1e6) * 1000
