"""Requests that are alike share a plan, since making one is a tenth of a small request's work."""

import asyncio
from collections import deque

from contract.base import Block
from contract.modules.base import Module, ServiceName
from contract.request import Context, Payload, Request
from deck.alfred.handling import Handling
from deck.alfred.routing.plan import Plan, make_plan
from deck.alfred.routing.targets import Setup

KEPT_FOR_S = 1
"""A plan also depends on the date and on what is installed. A change of policy counts at once."""
MOST_KEPT = 8

_ROUTED_BLOCKS = ("routing", "deployment", "security")


class RecentPlans:
    def __init__(self) -> None:
        # Terms are compared whole. A key made of their JSON would miss the fields that it omits.
        self._plans: deque[tuple[tuple[object, ...], Plan]] = deque(maxlen=MOST_KEPT)

    def plan(
        self,
        request: Request,
        module: Module,
        options: Block,
        setup: Setup,
        inherited: Handling,
        service: ServiceName | None,
        background: bool,
    ) -> Plan:
        """As `make_plan`. Callers must not change the plan."""
        kind, pii_filter = request.payload.type, request.context.pii_filter
        blocks = {name: getattr(request, name) for name in _ROUTED_BLOCKS}
        asked = (module.name, kind, pii_filter, options.model_copy(), blocks, service, background)
        terms = (asked, inherited, setup.config, setup.secrets)
        for its_terms, plan in self._plans:
            if its_terms == terms:
                return plan
        # Routing gets only what was compared, so that it cannot depend on anything else.
        routed = Request.model_construct(
            **blocks, payload=Payload(type=kind), context=Context(pii_filter=pii_filter)
        )
        plan = make_plan(routed, module, options, setup, inherited, service, background)
        if plan.candidates:
            if not self._plans:
                asyncio.get_running_loop().call_later(KEPT_FOR_S, self._plans.clear)
            self._plans.appendleft((terms, plan))
        return plan
