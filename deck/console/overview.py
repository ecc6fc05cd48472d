"""The overview: what ran where, what it cost and what left."""

from collections import defaultdict
from datetime import datetime

from fastapi import Response

from contract.base import Block, Tier
from deck.console import wording
from deck.console.charts import Chart, chart
from deck.console.pages import console_router
from deck.console.periods import SPANS, SpanName
from deck.console.targets import targets
from deck.console.visitor import SignedIn, Visitor
from deck.notario import damage
from deck.web.budgets import budgets_for
from ledger.log.tallies import Figures, Tallies, TargetTotals

router = console_router()

LATEST_EXTERNAL = 5


class _Asked(Block):
    span: SpanName = "day"


@router.get("/console/overview")
async def overview(visitor: SignedIn) -> Response:
    chosen = visitor.read_filters(_Asked).span
    times = SPANS[chosen].times()
    tallies = await Tallies.current(visitor.ledger.database, visitor.user.reporting_scope)
    figures, kinds = await tallies.figures(SPANS[chosen].period, times[0]), await tallies.kinds()
    external = [kind for kind in kinds if kind.tier == Tier.EXTERNAL]
    return visitor.page(
        "overview.html",
        log=await damage.known(visitor.ledger.database),
        spans=SPANS,
        chosen=chosen,
        is_new=not kinds,
        places=figures.by_place,
        totals=_totals(figures.by_place),
        charts=_charts(times, figures),
        latency={row.tier: row for row in figures.latencies if row.starts_at is None},
        external=await tallies.latest(external, LATEST_EXTERNAL),
        **({} if visitor.setup_error else await _by_policy(visitor)),
    )


async def _by_policy(visitor: Visitor) -> dict[str, object]:
    return {
        "targets": targets(visitor.alfred, visitor.parts.services.health, visitor.user),
        "budgets": await budgets_for(visitor.ledger.database, visitor.config.budgets, visitor.user),
    }


@router.get("/console/checks")
async def checks(visitor: SignedIn) -> Response:
    visitor.require_owner()
    found = await visitor.parts.doctor.checks()
    return visitor.page("checks.html", checks=found)


def _totals(places: list[TargetTotals]) -> dict[str, object]:
    def total(column: str, *tiers: Tier) -> float:
        return sum(getattr(place, column) for place in places if not tiers or place.tier in tiers)

    answered = total("answered", *Tier)
    columns = ("requests", "failed", "fell_back", "usd", "unknown_costs")
    external = [place.providers for place in places if place.tier == Tier.EXTERNAL]
    return {column: total(column) for column in columns} | {
        "self_hosted": total("requests", Tier.SELF_HOSTED),
        "external": total("requests", Tier.EXTERNAL),
        "providers": sorted({name for names in external for name in names.split(", ")}),
        "answered": answered,
        "kept": total("answered", Tier.SELF_HOSTED),
    }


def _charts(times: list[datetime], figures: Figures) -> dict[str, Chart]:
    requests = {(row.starts_at, row.tier): row.requests for row in figures.by_time}
    medians = {
        (row.starts_at, row.tier): row.median_ms for row in figures.latencies if row.starts_at
    }
    spend: dict[tuple[datetime, str], float] = defaultdict(float)
    for row in figures.by_time:
        spend[row.starts_at, Tier.SELF_HOSTED] += row.self_hosted_usd
        spend[row.starts_at, Tier.EXTERNAL] += row.external_usd
    return {
        "requests": chart(times, requests, wording.number, stacked=True, least_ceiling=2),
        "latency": chart(times, medians, wording.duration, stacked=False),
        "spend": chart(times, spend, wording.money, stacked=True),
    }
