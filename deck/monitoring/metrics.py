"""Prometheus metrics. Every label comes from DECK's code or from the owner's policy."""

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)

from contract.base import Tier
from contract.errors import LedgerUnavailable
from deck.alfred.alfred import Alfred
from deck.alfred.routing.health import Health
from deck.monitoring.summary import RequestSummary, target_of, tier_of
from ledger.db.database import Database
from ledger.log.columns import Columns

# From one short embedding to a recording of hours.
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)
_QUEUES = ("batch", "embed", "reembed", "describe", "notify")


class Metrics:
    def __init__(self, alfred: Alfred, database: Database, health: Health) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._alfred = alfred
        self._database = database
        self._health = health
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"deck_{name}", meaning, labels, registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"deck_{name}", meaning, labels, registry=registry)

        def seconds(name: str, meaning: str, *labels: str) -> Histogram:
            named = f"deck_{name}_seconds"
            return Histogram(named, meaning, labels, registry=registry, buckets=_SECONDS)

        self._http = counter("http_requests", "HTTP requests", "method", "route", "status")
        self._http_time = seconds("http_request_duration", "Until the reply's end", "route")
        self._requests = counter("requests", "Requests that ended", "module", "status", "tier")
        self._request_time = seconds("request_duration", "From arrival to end", "module", "tier")
        self._replays = counter("replays", "Requests answered from a stored result", "module")
        self._attempts = counter("attempts", "Calls", "module", "target", "tier", "status")
        self._attempt_time = seconds("attempt_duration", "One call", "module", "target")
        self._wait_time = seconds("queue_wait", "An attempt's wait for room", "target")
        self._fallbacks = counter("fallbacks", "Moves to another target", "module", "reason")
        self._spend = counter("spend_usd", "The known cost of attempts", "tier")
        self._unknown = counter("unknown_cost_attempts", "Attempts of unknown cost", "tier")
        self._running = gauge("requests_in_progress", "Requests that have not ended")
        self._in_flight = gauge("target_in_flight", "Calls under way", "target", "engine")
        self._waiting = gauge("target_waiting", "Calls that wait for room", "target", "engine")
        self._breaker = gauge("target_breaker_open", "1 until it answers", "target", "engine")
        self._queued = gauge("queue_depth", "Unfinished background work, of all DECKs", "queue")
        self._ledger_up = gauge("ledger_up", "1 if Postgres answered this scrape")
        for tier in Tier:
            self._spend.labels(tier)
            self._unknown.labels(tier)

    def count_http(self, method: str, route: str, status: int, seconds: float) -> None:
        self._http.labels(method, route, status).inc()
        self._http_time.labels(route).observe(seconds)

    def count(self, summary: RequestSummary) -> None:
        self._requests.labels(summary.module, summary.status, summary.tier).inc()
        self._request_time.labels(summary.module, summary.tier).observe(summary.seconds)
        if summary.replayed:
            self._replays.labels(summary.module).inc()
        for step in summary.steps:
            if step["step_type"] == "TRANSFORM":
                self._count_attempt(summary.module_of(step), step)
            elif step["step_type"] == "FALLBACK":
                self._fallbacks.labels(summary.module_of(step), step["error_code"]).inc()

    def _count_attempt(self, module: str, step: Columns) -> None:
        target, tier = target_of(step), tier_of(step)
        self._attempts.labels(module, target, tier, step["status_code"]).inc()
        self._attempt_time.labels(module, target).observe(step["duration_ms"] / 1000)
        self._wait_time.labels(target).observe((step.get("queue_wait_ms") or 0) / 1000)
        if (cost := step.get("cost_units")) is None:
            self._unknown.labels(tier).inc()
        elif cost > 0:
            self._spend.labels(tier).inc(cost)

    async def scrape(self) -> bytes:
        """Works while the ledger is down too, since that is when metrics are needed most."""
        try:
            # Prometheus gives up on a scrape after ten seconds.
            async with self._database.transaction("all", limit_s=2) as transaction:
                rows = await transaction.all("queue_depths")
            depths = dict.fromkeys(_QUEUES, 0) | {row["queue"]: row["depth"] for row in rows}
        except LedgerUnavailable:
            depths = {}
        self._ledger_up.set(bool(depths))
        self._running.set(self._alfred.in_progress)
        for gauge in (self._queued, self._in_flight, self._waiting, self._breaker):
            gauge.clear()
        for queue, depth in depths.items():
            self._queued.labels(queue).set(depth)
        # A target whose address was edited has one entry for each address, the newest last.
        for (name, engine, _), health in self._health.seen():
            self._in_flight.labels(name, engine).inc(health.in_flight)
            self._waiting.labels(name, engine).inc(health.outstanding - health.in_flight)
            self._breaker.labels(name, engine).set(health.is_open)
        return generate_latest(self._registry)
