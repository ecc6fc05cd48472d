"""Hands each HTTP exchange and each ended request to the metrics, the spans and the log."""

import asyncio
import logging
import os
import time
from typing import TYPE_CHECKING

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from contract.errors import SetupError
from contract.runtime.extras import Extra
from contract.runtime.tracing import traceparent
from deck.alfred.alfred import Alfred
from deck.alfred.execution import Reply
from deck.monitoring.metrics import Metrics
from deck.monitoring.summary import RequestSummary
from ledger.log.journal import Journal

if TYPE_CHECKING:
    from deck.monitoring.spans import Spans

log = logging.getLogger(__name__)

_OTLP_EXTRA = Extra("otlp", ("opentelemetry.exporter.otlp.proto.http", "opentelemetry.sdk"))


class Monitor:
    def __init__(self, alfred: Alfred, metrics: Metrics) -> None:
        self.metrics = metrics
        self._spans = _configured_spans()
        alfred.observers.append(self._observe)

    async def close(self) -> None:
        if self._spans:
            await asyncio.to_thread(self._spans.close)

    def middleware(self, app: ASGIApp) -> ASGIApp:
        async def watched(scope: Scope, receive: Receive, send: Send) -> None:
            traceparent.set(Headers(scope=scope).get("traceparent", ""))
            if scope["type"] != "http":
                return await app(scope, receive, send)
            began, status = time.perf_counter(), 500

            async def noting(message: Message) -> None:
                nonlocal status
                status = message.get("status", status)
                await send(message)

            try:
                return await app(scope, receive, noting)
            finally:
                # The route's template, since the path itself is the caller's text.
                route = getattr(scope.get("route"), "path", "unknown")
                self.metrics.count_http(scope["method"], route, status, time.perf_counter() - began)

        return watched

    def _observe(self, journal: Journal, reply: Reply) -> None:
        try:
            summary = RequestSummary.of(journal, reply)
            self.metrics.count(summary)
            fields = {
                "trace_id": summary.trace_id,
                "module": summary.module,
                "status": summary.status,
                "error_code": summary.error_code,
                "tier": summary.tier,
                "duration_ms": round(summary.seconds * 1000),
                "cost_usd": summary.cost_usd,
                "otel_trace_id": self._spans and self._spans.export(summary, traceparent.get()),
            }
            log.info("Request ended", extra={"fields": fields})
        except Exception:
            # The work is done and perhaps paid for, so its reply must still go out.
            log.exception("Trace %s could not be monitored", journal.trace_id)


def _configured_spans() -> "Spans | None":
    def otlp(name: str) -> str | None:
        names = (f"OTEL_EXPORTER_OTLP_TRACES_{name}", f"OTEL_EXPORTER_OTLP_{name}")
        return next(filter(None, map(os.environ.get, names)), None)

    exporter = os.environ.get("OTEL_TRACES_EXPORTER") or ("otlp" if otlp("ENDPOINT") else "none")
    if exporter.lower() == "none" or os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return None
    if exporter.lower() != "otlp" or otlp("PROTOCOL") not in (None, "http/protobuf"):
        log.warning("No spans are exported: DECK's only exporter is otlp, over http/protobuf")
        return None
    try:
        _OTLP_EXTRA.require(log.info)
    except SetupError as error:
        log.warning("No spans are exported. %s", error.message)
        return None
    from deck.monitoring.spans import Spans

    return Spans()
