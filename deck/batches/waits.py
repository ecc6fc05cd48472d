"""Deciding when a batch that waits for a target may try it again, with one item."""

import asyncio
from datetime import timedelta

from contract.errors import DeckError, TargetFailure
from contract.modules import module_named
from deck.alfred.alfred import Alfred
from deck.alfred.requests import build_request
from deck.alfred.routing.targets import Candidate
from ledger.batches import Probe
from providers.runpod import RunPodTransport

TRY_ANYWAY_AFTER = timedelta(minutes=5)
"""While the worker is down, a provider may have come back, or have been allowed."""


async def allow_trials(alfred: Alfred) -> bool:
    """True if some batch may now go on. A probe costs nothing, and leaves no row in the ledger."""
    database = alfred.services.ledger.database
    async with database.transaction("all") as transaction:
        await transaction.run("drop_idle_waits")
        waits = await transaction.all("due_waits")
    modules = list({wait["probed_module"] for wait in waits})
    answers = await asyncio.gather(*(_probe_module(alfred, name) for name in modules))
    probes = dict(zip(modules, answers, strict=True))
    allowed = [
        wait
        for wait in waits
        if probes[wait["probed_module"]] != "DOWN" or wait["untried_for"] > TRY_ANYWAY_AFTER
    ]
    for wait in allowed:
        async with database.transaction("all") as transaction:
            await transaction.run("allow_trial", **wait, trial=probes[wait["probed_module"]])
    return bool(allowed)


async def _probe_module(alfred: Alfred, name: str | None) -> Probe:
    """Its self-hosted targets as the policy has them now, so that an edit ends the wait."""
    if name is None:
        return "UNKNOWN"
    payload = {"type": module_named(name).contract.capabilities.payload_types[0]}
    try:
        plan = alfred.plan(alfred.services.ledger.users.owner, build_request(name, payload))
    except DeckError:
        return "UNKNOWN"
    own = [each for each in plan.candidates if not each.is_external]
    answers = set(await asyncio.gather(*(_probe(alfred, each) for each in own)))
    return "UP" if "UP" in answers else "DOWN" if answers == {"DOWN"} else "UNKNOWN"


async def _probe(alfred: Alfred, candidate: Candidate) -> Probe:
    target = candidate.target
    if target.protocol == "local":
        return "UP"  # A call starts it.
    transport = alfred.services.transports[target.protocol]
    if not isinstance(transport, RunPodTransport):
        return "UNKNOWN"
    try:
        await transport.probe(target)
    except TargetFailure:
        return "DOWN"
    return "UP"
