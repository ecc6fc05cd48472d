"""What the daemon can check about itself. It sends no content and makes no paid call."""

import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from contract.errors import DeckError, TargetFailure
from contract.modules import MODULES
from contract.modules.asr import ASR
from contract.modules.base import WORKER_EXTRA, Module, ServiceName
from contract.modules.chat import CHAT
from contract.modules.embeddings import EMBEDDINGS
from deck.alfred.alfred import Alfred
from deck.alfred.requests import build_request
from deck.alfred.routing import Plan
from deck.alfred.targets import Candidate
from deck.certificates import issued
from deck.config.loader import config_warnings
from deck.home import Home
from ledger.users import User
from providers.base import Target
from providers.commercial import LiteLlmTransport
from providers.runpod import RunPodTransport

LOW_DISK_BYTES = 4 * 1024**3


@dataclass(frozen=True)
class Check:
    name: str
    state: Literal["ok", "warning", "failed"]
    detail: str


def usual_plan(
    alfred: Alfred, user: User, module: Module, service: ServiceName | None = None
) -> Plan:
    """Where a request with no terms of its own would go."""
    payload = {"type": module.contract.capabilities.payload_types[0]}
    return alfred.plan(user, build_request(module.name, payload), service)


def modules(alfred: Alfred, user: User) -> list[dict[str, Any]]:
    described = []
    for module in MODULES.values():
        reason = usual_plan(alfred, user, module).problem
        described.append(module.contract.model_dump() | {"available": not reason, "reason": reason})
    return described


async def checks(alfred: Alfred, home: Home) -> list[Check]:
    services = alfred.services
    owner = services.ledger.users.owner
    (server,) = await services.ledger.database.all("all", "server_facts")
    versions = f"PostgreSQL {server['postgres']}, pgvector {server['pgvector']}"
    free = shutil.disk_usage(home.folder).free
    found = [
        Check("policy", "ok", services.config.name),
        *(Check("policy", "warning", text) for text in config_warnings(services.config.current())),
        Check("ledger", "ok", versions)
        if server["fsync"]
        else Check("ledger", "failed", f"{versions}, with fsync off"),
        Check(
            "storage",
            "ok" if free > LOW_DISK_BYTES else "warning",
            f"{home.folder}, {free / 1024**3:.0f} GB free",
        ),
    ]
    for bundle, certificate in issued(home.tls).items():
        days = (certificate.not_valid_after_utc - datetime.now(UTC)).days
        detail = f"{bundle} has {days} days left; `deck tls` renews it"
        found.append(Check("certificate", "ok" if days > 30 else "warning", detail))
    found += [
        Check(each["module"], _state(each), each["reason"] or "available")
        for each in modules(alfred, owner)
    ]
    plans = [usual_plan(alfred, owner, module) for module in MODULES.values() if not module.in_deck]
    targets = {each.target.name: each for plan in plans for each in plan.candidates}
    return found + [await _check_target(alfred, each) for each in targets.values()]


def _state(module: dict[str, Any]) -> Literal["ok", "warning", "failed"]:
    """An owner may well do without the other modules."""
    if module["available"]:
        return "ok"
    return "failed" if module["module"] in (ASR.name, EMBEDDINGS.name) else "warning"


async def _check_target(alfred: Alfred, candidate: Candidate) -> Check:
    target = candidate.target
    transport = alfred.services.transports[target.protocol]
    if target.protocol == "local":
        problem = WORKER_EXTRA.missing()
        return Check(target.name, "failed" if problem else "ok", problem or "installed")
    if isinstance(transport, LiteLlmTransport) and target.instance == CHAT.self_hosted_instance:
        return await _check_chat_server(transport, target)
    if not isinstance(transport, RunPodTransport):
        return Check(target.name, "ok", "configured; not called")
    try:
        await transport.probe(target)
    except TargetFailure as error:
        return Check(target.name, "failed", error.message)
    return Check(target.name, "ok", f"{target.url} answers")


async def _check_chat_server(transport: LiteLlmTransport, target: Target) -> Check:
    """Only a warning: some servers list nothing, or answer to names that they do not list."""
    try:
        served = await transport.models(target)
    except DeckError as error:
        return Check(target.name, "warning", error.message)
    if target.model not in served:
        return Check(target.name, "warning", f"{target.url} does not list {target.model}")
    return Check(target.name, "ok", f"{target.url} serves {target.model}")
