"""What the daemon can check about itself. It sends no content and makes no paid call."""

import asyncio
import shutil
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Literal, get_args

from contract.errors import (
    DeckError,
    LedgerUnavailable,
    TargetFailure,
    TargetTimeout,
    TargetUnavailable,
)
from contract.modules import MODULES
from contract.modules.asr_engine import ASR
from contract.modules.base import Module, ModuleContract
from contract.modules.embeddings import EMBEDDINGS
from contract.runtime.extras import WORKER_EXTRA
from deck.admin.certificates import issued
from deck.admin.scheduled_backups import Series, series_of
from deck.alfred.alfred import Alfred
from deck.alfred.routing.health import TargetHealth
from deck.alfred.routing.plan import Plan
from deck.alfred.routing.targets import Candidate
from deck.alfred.run import Services
from deck.config.loader import config_warnings
from deck.config.vault import Vault
from deck.home import Home
from deck.notario import damage
from deck.sherpa.watching.watcher import Watcher
from ledger.db.database import Database
from ledger.ledger import Ledger
from ledger.store import integrity
from ledger.users import User
from providers.base import Target
from providers.commercial import LiteLlmTransport
from providers.local.worker import model_problems
from providers.runpod import RunPodTransport

LOW_DISK_BYTES = 4 * 1024**3
_UNTRIED = "its worker answers, and has not been asked to run it yet"
_IF_LOST = "`deck verify` lists them, and `deck gc --lost` gives up those that you cannot repair"

State = Literal["ok", "warning", "failed"]


@dataclass(frozen=True)
class Check:
    name: str
    state: State
    detail: str


class OfferedModule(ModuleContract):
    available: bool
    reason: str | None


class Doctor:
    def __init__(self, alfred: Alfred, services: Services, home: Home, watcher: Watcher) -> None:
        self._alfred = alfred
        self._services = services
        self._home = home
        self._watcher = watcher

    def modules(self, user: User) -> list[OfferedModule]:
        """Each module's contract, and whether it can run as far as DECK knows without asking."""
        offered = []
        for module in MODULES.values():
            plan = self._alfred.usual_plan(user, module)
            check = _module_check(plan, [self._from_calls(each) for each in plan.candidates])
            reason = check.detail if check.state == "failed" else None
            offered.append(
                OfferedModule(**dict(module.contract), available=not reason, reason=reason)
            )
        return offered

    async def checks(self) -> list[Check]:
        services, home = self._services, self._home
        free = shutil.disk_usage(home.folder).free
        found = [
            Check("policy", "ok", services.config_file.name),
            *(Check("policy", "warning", text) for text in config_warnings(services.config)),
            await _check_ledger(services.ledger.database),
            Check(
                "storage",
                "ok" if free > LOW_DISK_BYTES else "warning",
                f"{home.folder}, {free / 1024**3:.0f} GB free",
            ),
            *(Check("watch", each.state, each.detail) for each in await self._watcher.health()),
            await _check_stored_files(services.ledger),
            *await _check_seals(services.ledger.database),
            await asyncio.to_thread(_check_backups, series_of(services, home), services.vault),
        ]
        for bundle, certificate in issued(home.tls).items():
            days = (certificate.not_valid_after_utc - datetime.now(UTC)).days
            detail = f"{bundle} has {days} days left; `deck tls` renews it"
            found.append(Check("certificate", "ok" if days > 30 else "warning", detail))
        return found + await self._check_modules_and_targets()

    async def _check_modules_and_targets(self) -> list[Check]:
        owner = self._services.ledger.users.owner
        plans = [self._alfred.usual_plan(owner, module) for module in MODULES.values()]
        by_target: dict[str, list[Candidate]] = defaultdict(list)
        for plan in plans:
            for candidate in [] if plan.module.in_deck else plan.candidates:
                by_target[candidate.target.name].append(candidate)
        no_model, probes = await asyncio.gather(
            _local_model_problems(plans),
            asyncio.gather(*(self._probe(candidates) for candidates in by_target.values())),
        )
        probed = {probe.name: probe for probe in probes}

        def check_for(module: Module, candidate: Candidate) -> Check:
            name = candidate.target.name
            if candidate.target.protocol == "local" and module.name in no_model:
                return Check(name, "failed", no_model[module.name])
            called = self._from_calls(candidate)
            check = _worst([probed.get(name, called), called])
            is_remote = name in probed and candidate.target.protocol != "local"
            if check.state == "ok" and is_remote and not candidate.is_external:
                is_tried = self._services.health.of(candidate).last_outcome_at
                return check if is_tried else Check(name, "ok", _UNTRIED)
            return check

        own = {
            plan.module.name: _module_check(
                plan, [check_for(plan.module, each) for each in plan.candidates]
            )
            for plan in plans
        }
        return [
            *(_as_reported(plan.module, own) for plan in plans),
            *(
                _worst([probed[name], *self._breaker_checks(candidates)])
                for name, candidates in by_target.items()
            ),
        ]

    def _breaker_checks(self, candidates: list[Candidate]) -> list[Check]:
        """For all that one target was asked to do, including work outside the usual plans."""
        first_choice_last = sorted(candidates, key=lambda each: -each.level)
        by_address = {(each.target.name, each.target.url): each for each in first_choice_last}
        return [
            _target_check(by_address[name, url], health)
            for (name, _, url), health in self._services.health.seen()
            if name and (name, url) in by_address
        ]

    def _from_calls(self, candidate: Candidate) -> Check:
        """What earlier calls have shown of one target, for one module."""
        health = self._services.health.of(candidate)
        if health.lacks_engine:
            return Check(candidate.target.name, "failed", health.last_error)
        return _breaker_check(candidate, health)

    async def _probe(self, candidates: list[Candidate]) -> Check:
        """`candidates` are one target's, one for each of its modules."""
        services, target = self._services, candidates[-1].target
        transport = services.transports[target.protocol]
        if target.protocol == "local":
            problem = WORKER_EXTRA.missing()
            return Check(target.name, "failed" if problem else "ok", problem or "installed")
        if isinstance(transport, LiteLlmTransport) and not candidates[0].is_external:
            probing = _probe_server(transport, [each.target for each in candidates])
        elif isinstance(transport, RunPodTransport):
            probing = _probe_worker(transport, target)
        else:
            return Check(target.name, "ok", "configured; not called")
        try:
            check = await probing
        except TargetFailure as error:
            # Only a failure to connect proves an outage, since a proxy may refuse /health alone.
            if type(error) is TargetUnavailable and error.unbilled:
                breaker = services.config.breaker
                for candidate in candidates:
                    services.health.of(candidate).failed(
                        breaker, error.message, is_outage=True, times=breaker.failures
                    )
            return Check(target.name, "failed", error.message)
        if check.state == "ok":
            services.health.answered(target)
        return check


async def _check_ledger(database: Database) -> Check:
    try:
        async with database.transaction("all") as transaction:
            server = await transaction.one("server_facts")
            await transaction.run("try_writing")
    except LedgerUnavailable as error:
        return Check("ledger", "failed", error.message)
    versions = f"PostgreSQL {server['postgres']}, pgvector {server['pgvector']}"
    if not server["fsync"]:
        return Check("ledger", "failed", f"{versions}, with fsync off")
    return Check("ledger", "ok", versions)


async def _check_stored_files(ledger: Ledger) -> Check:
    name = "stored files"
    try:
        report = await integrity.check_quickly(ledger)
    except DeckError as error:
        return Check(name, "failed", error.message)
    if report.count:
        first = report.files[0]
        detail = f"{report.count} damaged or missing, such as {first['ref']} ({first['damage']})"
        return Check(name, "failed", f"{detail}; {_IF_LOST}")
    last = f"on {report.last_pass:%Y-%m-%d}" if report.last_pass else "never"
    return Check(name, "ok", f"the newest {report.checked} are whole; all were last read: {last}")


def _check_backups(series: Series | None, vault: Vault) -> Check:
    if series is None:
        return Check("backups", "ok", "not scheduled; `backups` in deployment.yaml does that")
    detail, is_late = "none has been taken yet", True
    if taken := series.taken():
        hours = (datetime.now(UTC) - taken[-1].at) / timedelta(hours=1)
        detail = f"the newest of {len(taken)} is {hours:.1f} hours old: {taken[-1].file}"
        # A large one may take an hour.
        is_late = hours > series.settings.every_hours + 1
    if problem := series.obstacle(vault) or series.failure():
        return Check("backups", "failed", f"{problem}; {detail}")
    return Check("backups", "warning" if is_late else "ok", detail)


async def _check_seals(database: Database) -> list[Check]:
    """What audits have found. Checking the whole log is for `deck verify`."""
    try:
        known = await damage.known(database)
    except LedgerUnavailable:
        return []  # The ledger's own check says so.
    found = [Check("seals", "failed", damage.MESSAGE)] if known.is_damaged else []
    return found + [Check("anchor", "warning", text) for text in known.anchor_failures]


def _worst(found: list[Check]) -> Check:
    return max(found, key=lambda check: get_args(State).index(check.state))


def _target_check(candidate: Candidate, health: TargetHealth) -> Check:
    name = candidate.target.name
    if health.is_open and candidate.is_external and candidate.level > 0 and not health.is_skipped:
        # Nothing may call a fallback again for weeks, so its breaker has no chance to close.
        ago = timedelta(seconds=round(time.monotonic() - health.last_outcome_at))
        return Check(name, "warning", f"Its last call failed, {ago} ago: {health.last_error}")
    return _breaker_check(candidate, health)


def _breaker_check(candidate: Candidate, health: TargetHealth) -> Check:
    name = candidate.target.name
    if health.is_open:
        return Check(name, "failed", f"Its breaker is open: {health.last_error}")
    if health.is_failing:
        return Check(name, "warning", f"Its last call failed: {health.last_error}")
    return Check(name, "ok", "")


def _module_check(plan: Plan, targets: list[Check]) -> Check:
    """`targets` has a check for each of the plan's candidates."""
    name = plan.module.name
    if plan.problem:
        return Check(name, "failed", plan.problem)
    pairs = list(zip(plan.candidates, targets, strict=True))
    if working := [check for each, check in pairs if each.level == 0 and check.state == "ok"]:
        is_untried = all(check.detail == _UNTRIED for check in working)
        return Check(name, "ok", _UNTRIED if is_untried else "available")
    causes = "; ".join(f"{each.name}: {each.detail}" for each in targets if each.state != "ok")
    if fallback := next((each.name for each in targets if each.state == "ok"), None):
        return Check(name, "warning", f"Falls back to {fallback} where allowed. {causes}")
    may_answer = any(each.state == "warning" for each in targets)
    return Check(name, "warning" if may_answer else "failed", causes)


def _as_reported(module: Module, own: dict[str, Check]) -> Check:
    check = own[module.name]
    lacking = [used.name for used in module.uses if own[used.name].state == "failed"]
    if check.state == "ok" and lacking:
        return Check(
            module.name,
            "warning",
            f"{' and '.join(lacking)} cannot run, so it does only what needs no such step",
        )
    # An owner may well do without the other modules.
    if check.state == "failed" and module not in (ASR, EMBEDDINGS):
        return replace(check, state="warning")
    return check


async def _local_model_problems(plans: list[Plan]) -> dict[str, str]:
    local = [
        plan.module
        for plan in plans
        if any(each.target.protocol == "local" for each in plan.candidates)
    ]
    missing = {each.name: problem for each in local if (problem := each.missing_for_worker())}
    installed = [each.name for each in local if each.name not in missing]
    return missing | (await model_problems(installed) if installed else {})


async def _probe_worker(transport: RunPodTransport, target: Target) -> Check:
    await transport.probe(target)
    return Check(target.name, "ok", f"{target.url} answers")


async def _probe_server(transport: LiteLlmTransport, targets: list[Target]) -> Check:
    """Some servers list nothing, or answer to names that they do not list, so that only warns."""
    name, url = targets[0].name, targets[0].url
    try:
        served = await transport.models(targets[0])
    except (TargetUnavailable, TargetTimeout):
        raise
    except DeckError as error:
        return Check(name, "warning", error.message)
    wanted = dict.fromkeys(each.model for each in targets if each.model)
    if unlisted := [model for model in wanted if model not in served]:
        return Check(name, "warning", f"{url} does not list {', '.join(unlisted)}")
    return Check(name, "ok", f"{url} serves {', '.join(wanted)}")
