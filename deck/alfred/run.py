"""The state of one validated request, which its steps and pieces share."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Unpack

from contract.base import Block
from contract.errors import SetupError, StorageFailed, TargetFailure
from contract.modules.base import Module, ServiceName
from contract.request import Context, Location, Payload, PayloadType, Request
from contract.response import DeploymentUsed
from deck.alfred.calling.budget import RequestBudget
from deck.alfred.calling.deadline import Deadline
from deck.alfred.handling import Handling
from deck.alfred.intake import options_for
from deck.alfred.outcome import Outcome, Source
from deck.alfred.routing.health import Health
from deck.alfred.routing.plan import Plan
from deck.alfred.routing.recent_plans import RecentPlans
from deck.alfred.routing.targets import Candidate, Setup
from deck.config.loader import ConfigFile
from deck.config.schema import Config
from deck.config.vault import Vault
from ledger.ledger import Ledger
from ledger.log.columns import Columns, Finish, StepType
from ledger.log.journal import Journal
from ledger.store.content import Blob
from providers.base import Protocol, Transport

Listener = Callable[[Any, Source], None]
"""Given each part of a streamed answer, in the module's own type, and the target that sent it."""

DonePieces = dict[str, Outcome]
"""The results for pieces of one file, such as its pages. They are kept only in memory."""


@dataclass(frozen=True)
class Services:
    """What every request shares."""

    ledger: Ledger
    config_file: ConfigFile
    vault: Vault
    transports: Mapping[Protocol, Transport]
    tls_bundle: Path
    health: Health = field(default_factory=Health)
    plans: RecentPlans = field(default_factory=RecentPlans)
    _cached_setup: list[Setup] = field(default_factory=list, init=False)

    @property
    def config(self) -> Config:
        """The owner's policy as it stands now."""
        return self.setup().config

    def setup(self) -> Setup:
        """The policy and keys. They are cached only until the event loop's next iteration."""
        if not self._cached_setup:
            config, secrets = self.config_file.current(), self.vault.secrets()
            self.health.follow(config)
            self._cached_setup.append(Setup(config, secrets, os.environ, self.tls_bundle))
            asyncio.get_running_loop().call_soon(self._cached_setup.clear)
        return self._cached_setup[0]


@dataclass
class Progress:
    """Seconds of audio done so far, and a note on any slow step, such as loading a model."""

    done_s: float
    total_s: float | None
    note: str


@dataclass(frozen=True)
class FailedAttempt:
    module: Module
    candidate: Candidate
    error: TargetFailure


@dataclass
class Run:
    services: Services
    request: Request
    module: Module
    options: Block
    inherited: Handling
    """The handling of the stored input or the parent step. This run is at least as strict."""
    journal: Journal
    budget: RequestBudget
    deadline: Deadline
    progress: Progress
    listener: Listener | None = None
    service: ServiceName | None = None
    """The part of the policy to follow, if the caller of `Alfred.execute` named one."""
    background: bool = False
    """Whether it is DECK's own work, which no user asked for."""
    on_all_sent: Callable[[], None] = lambda: None
    """Called when the request's last job goes to a target. Child steps do not call it."""
    done_pieces: DonePieces | None = None
    columns: Columns = field(default_factory=Columns)
    """The ledger columns in which a child step's rows differ from the request's."""
    intermediate_refs: list[str] = field(default_factory=list)
    """Shared with child steps."""
    failures: list[FailedAttempt] = field(default_factory=list)
    """Shared with child steps. A batch tells from them whether a target is down."""
    began: datetime = field(default_factory=lambda: datetime.now(UTC))
    retries: int = 0
    queue_wait_ms: int = 0
    last_deployment: DeploymentUsed | None = None
    last_source: Source | None = None
    latest_plan: Plan = field(init=False)
    """Kept so that a result can be stored even if the policy file has since broken."""
    _planned_for: tuple[object, ...] = field(default=(), init=False)

    def __post_init__(self) -> None:
        self.plan()

    def plan(self) -> Plan:
        """Plan again if the policy or keys have changed, so that the next attempt follows them."""
        setup = self.services.setup()
        terms = (setup.config, setup.secrets, self.inherited, self.options)
        if self._planned_for != terms:
            self.latest_plan = self.services.plans.plan(
                self.request,
                self.module,
                self.options,
                setup,
                self.inherited,
                self.service,
                self.background,
            )
            self._planned_for = terms
        return self.latest_plan

    def restarted(self, options: Block, budget: RequestBudget) -> "Run":
        """As it was before its first attempt, which was given up with nothing sent."""
        return replace(self, options=options, budget=budget, last_deployment=None, last_source=None)

    def child(
        self,
        module: Module,
        kind: PayloadType | None = None,
        options: dict[str, Any] | None = None,
        context: Context | None = None,
    ) -> "Run":
        if module not in self.module.uses:
            raise SetupError(f"{self.module.name} does not list {module.name} in `uses`")
        payload = Payload(
            type=kind or module.contract.capabilities.payload_types[0], options=options or {}
        )
        request = self._child_request(module, payload, context)
        return Run(
            self.services,
            request,
            module,
            options_for(module, request, self.services.config),
            self.latest_plan.handling,
            self.journal,
            self.budget,
            self.deadline,
            self.progress,
            service=self.service,
            background=self.background,
            columns={"module_name": module.name, "module_version": module.contract.version},
            intermediate_refs=self.intermediate_refs,
            failures=self.failures,
        )

    def _child_request(self, module: Module, payload: Payload, context: Context | None) -> Request:
        """This request, for another module. Its `fallback_chain` becomes a list of providers."""
        routing, deployment = self.request.routing, self.request.deployment.model_copy(deep=True)
        preferred, chain = routing.provider_preference, []
        if routing.fallback_chain:
            providers_for = self.services.config.providers_for
            providers = {self.module.instance(name): name for name in providers_for(self.module)}
            chained = [providers[each] for each in routing.fallback_chain if each in providers]
            allowed = deployment.external.providers_allowed
            deployment.external.providers_allowed = [
                name for name in chained if allowed is None or name in map(str.lower, allowed)
            ]
            preferred = [*chained, *preferred]
            # If this module only wraps the child, the caller's chain is meant for the child.
            if [each for each in self.module.uses if each.providers] == [module]:
                chain = [module.instance(name) for name in chained if name in providers_for(module)]
        own = {"module": module.name, "fallback_chain": chain, "provider_preference": preferred}
        changes = {
            "routing": routing.model_copy(update=own),
            "deployment": deployment,
            "payload": payload,
            "context": context or self.request.context,
        }
        return self.request.model_copy(update=changes)

    def step(self, kind: StepType, status: str, **columns: Unpack[Columns]) -> None:
        self.journal.step(kind, status, None, **self.columns | columns)

    def begin(self, kind: StepType, **columns: Unpack[Columns]) -> Finish:
        return self.journal.begin(kind, **self.columns | columns)

    @property
    def is_child(self) -> bool:
        return bool(self.columns)

    @property
    def priority(self) -> int:
        """Interactive requests go ahead of batch work of any priority."""
        batch = self.request.batch
        if not batch.is_batch:
            return 3
        return batch.batch_priority.rank if batch.batch_priority else 1

    def expiry(self, location: Location) -> datetime:
        days = self.request.storage.retention_days
        return datetime.now(UTC) + self.latest_plan.handling.retention(location, days)

    def set_expiry(self, refs: list[str], expires_at: datetime) -> None:
        """Count retention from the job's end, but never extend what another request shortened."""
        took_s = (datetime.now(UTC) - self.began).total_seconds()
        for ref in refs:
            self.journal.set_expiry(ref, expires_at, took_s)

    async def store(self, folder: str, data: bytes, location: Location) -> tuple[Blob, datetime]:
        """Write content, and record it with the journal's next commit."""
        handling = self.latest_plan.handling
        blob = await self.services.ledger.content.write(
            self.journal.user_id, folder, data, location, self.request.security.key_vault_ref
        )
        expires_at = self.expiry(location)
        self.journal.add_blob(blob.row(handling.as_stored(), expires_at))
        return blob, expires_at

    async def store_output(self, folder: str, data: bytes) -> tuple[Blob, datetime]:
        """If the external bucket is down, use the internal store, so that the work is not lost."""
        location = self.request.storage.output_location
        if location is Location.EXTERNAL:
            with contextlib.suppress(StorageFailed):
                return await self.store(folder, data, location)
            location = Location.INTERNAL
        return await self.store(folder, data, location)

    async def keep_intermediate(self, outcome: Outcome) -> None:
        """Store a piece's or a child step's result, if `persist_intermediate` asks for that."""
        storage = self.request.storage
        if storage.persist_intermediate and storage.output_location is not Location.CLIENT_SIDE:
            data = outcome.data.model_dump_json().encode()
            blob, _ = await self.store_output(f"intermediate/{self.journal.trace_id}", data)
            self.intermediate_refs.append(blob.ref)
            await self.journal.commit()
