"""Deciding when a batch that waits for a target may try it again, with one item."""

import asyncio
from datetime import timedelta

from contract.errors import DeckError, TargetFailure
from contract.modules import module_named
from deck.alfred.alfred import Alfred
from deck.alfred.routing.targets import Candidate
from deck.alfred.run import Services
from ledger.batches import waits
from ledger.batches.waits import Probe
from providers.runpod import RunPodTransport

TRY_ANYWAY_AFTER = timedelta(minutes=5)
"""Even if the worker is still down, since a provider may have recovered or been allowed."""


async def allow_trials(alfred: Alfred, services: Services) -> bool:
    """True if some batch may now go on. A probe costs nothing, and leaves no row in the ledger."""
    database = services.ledger.database
    due = await waits.due(database)
    modules = list({wait.probed_module for wait in due})
    answers = await asyncio.gather(*(probe_module(alfred, services, name) for name in modules))
    probes = dict(zip(modules, answers, strict=True))
    allowed = [
        wait
        for wait in due
        if probes[wait.probed_module] != "DOWN" or wait.untried_for > TRY_ANYWAY_AFTER
    ]
    for wait in allowed:
        await waits.allow_trial(database, wait, probes[wait.probed_module])
    return bool(allowed)


async def probe_module(alfred: Alfred, services: Services, name: str | None) -> Probe:
    """Probe its self-hosted targets under the current policy, so that an edit can end a wait."""
    if name is None:
        return "UNKNOWN"
    try:
        plan = alfred.usual_plan(services.ledger.users.owner, module_named(name))
    except DeckError:
        return "UNKNOWN"
    own = [each for each in plan.candidates if not each.is_external]
    answers = set(await asyncio.gather(*(_probe(services, each) for each in own)))
    return "UP" if "UP" in answers else "DOWN" if answers == {"DOWN"} else "UNKNOWN"


async def _probe(services: Services, candidate: Candidate) -> Probe:
    target = candidate.target
    if target.protocol == "local":
        return "UP"  # A call starts it.
    transport = services.transports[target.protocol]
    if not isinstance(transport, RunPodTransport):
        return "UNKNOWN"
    try:
        await transport.probe(target)
    except TargetFailure:
        return "DOWN"
    return "UP"
