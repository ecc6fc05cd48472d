"""Requests that are alike share a plan, since making one is a tenth of a small request's work."""

import asyncio

from contract.base import Block
from contract.modules.base import Module, ServiceName
from contract.request import Context, Payload, Request
from deck.alfred.handling import Handling
from deck.alfred.routing.plan import Plan, make_plan
from deck.alfred.routing.targets import Setup

KEPT_FOR_S = 1
"""A plan also depends on the date and on what is installed. A change of policy counts at once."""

_ROUTED_BLOCKS = ("routing", "deployment", "security")


class RecentPlans:
    def __init__(self) -> None:
        self._plans: dict[tuple[object, ...], Plan] = {}
        self._policy: tuple[object, ...] = ()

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
        # A caller's own keys are left out of the request's JSON, and must serve no other request.
        if request.deployment.credentials is not None:
            return make_plan(request, module, options, setup, inherited, service, background)
        if self._policy != (policy := (setup.config, setup.secrets)):
            self._plans, self._policy = {}, policy
        kind, pii_filter = request.payload.type, request.context.pii_filter
        blocks = {name: getattr(request, name) for name in _ROUTED_BLOCKS}
        as_text = [each.model_dump_json() for each in (*blocks.values(), options, inherited)]
        key = (*as_text, kind, pii_filter, module.name, service, background)
        if not (plan := self._plans.get(key)):
            # Routing gets only what the key holds, so that it cannot depend on anything else.
            routed = Request.model_construct(
                **blocks, payload=Payload(type=kind), context=Context(pii_filter=pii_filter)
            )
            plan = make_plan(routed, module, options, setup, inherited, service, background)
            if plan.candidates:
                self._plans[key] = plan
                asyncio.get_running_loop().call_later(KEPT_FOR_S, self._plans.pop, key)
        return plan
