"""Alfred: every request runs through here, whichever route, command or feature it came from."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Coroutine, Iterator
from uuid import UUID

from contract.errors import QueueFull
from contract.modules import module_for
from contract.modules.base import Module, ServiceName
from deck.alfred.execution import Execution, Reply
from deck.alfred.handling import Handling
from deck.alfred.intake import options_for, read_request
from deck.alfred.recording.columns import plan_summary
from deck.alfred.routing.explanation import RouteExplanation
from deck.alfred.routing.plan import Plan, make_plan
from deck.alfred.run import DonePieces, Listener, Progress, Services
from deck.requests import build_request
from ledger.batches import Item
from ledger.log.journal import Journal
from ledger.users import User


class Alfred:
    def __init__(self, services: Services) -> None:
        self.services = services
        self.observers: list[Callable[[Journal, Reply], None]] = []
        """Each is told of every request that has ended."""
        self._running: set[Execution] = set()
        self._admitted = 0
        self._last_busy = time.monotonic()

    @contextlib.contextmanager
    def admitted(self) -> Iterator[None]:
        """Count a request in. A route does this before reading the body, so a flood is cheap."""
        limit = self.services.config.limits.requests_in_progress
        if self._admitted >= limit:
            raise QueueFull(f"{limit} requests are in progress (limits.requests_in_progress)")
        self._admitted += 1
        try:
            yield
        finally:
            self._admitted -= 1
            self.touch()

    async def execute(
        self,
        user: User,
        raw: object,
        item: Item | None = None,
        cancel_on: Callable[[], Coroutine[None, None, None]] | None = None,
        listener: Listener | None = None,
        service: ServiceName | None = None,
        on_all_sent: Callable[[], None] = lambda: None,
        background: bool = False,
        done_pieces: DonePieces | None = None,
    ) -> Reply:
        """Run a request. A failure is in the reply; only a cancellation is raised.

        Cancelling the calling task cancels the remote work too.

        `cancel_on` is awaited meanwhile, and cancels the request if it returns.
        `listener` gets a streamed answer as it is written. The last part may be only in the reply.
        `service` is the part of the owner's policy to follow, in place of the module's own.
        `on_all_sent` is called once all jobs are sent, and the request only awaits their answers.
        `background` marks DECK's own work, which reaches only `security.background_providers`.
        `done_pieces` is shared by one user's requests that read one file with the same settings,
        so that none sends a page that another has had read.
        """
        execution = Execution(
            self.services, user, raw, item, listener, service, on_all_sent, background, done_pieces
        )
        task = asyncio.create_task(execution.reply())

        def cancel(*_: object) -> None:
            # A second cancellation would interrupt the task while it logs the first.
            if not task.cancelling():
                task.cancel()

        with contextlib.ExitStack() as stack:
            self._running.add(execution)
            stack.callback(self.touch)
            stack.callback(self._running.remove, execution)
            stack.enter_context(
                self.services.ledger.leases.holding(execution.journal.run_id, cancel)
            )
            if cancel_on:
                watcher = asyncio.create_task(cancel_on())
                watcher.add_done_callback(cancel)
                stack.callback(watcher.cancel)
            try:
                await asyncio.wait([task])
            except asyncio.CancelledError:
                cancel()
                await asyncio.wait([task])
                raise
            finally:
                done = task.done() and not task.cancelled()
                reply = task.result() if done else execution.cancelled_reply()
                for observe in self.observers:
                    # Scheduled, so that observers do not delay the reply.
                    asyncio.get_running_loop().call_soon(observe, execution.journal, reply)
        return reply

    def plan(
        self, user: User, raw: object, service: ServiceName | None = None, background: bool = False
    ) -> Plan:
        """Where a request would go. Its content is neither needed nor read."""
        setup = self.services.setup()
        request = read_request(raw, user, setup.config)
        module = module_for(request)
        options = options_for(module, request, setup.config)
        return make_plan(request, module, options, setup, Handling(), service, background)

    def usual_plan(self, user: User, module: Module, service: ServiceName | None = None) -> Plan:
        """Where a request with default settings would go."""
        payload = {"type": module.contract.capabilities.payload_types[0]}
        return self.plan(user, build_request(module.name, payload), service)

    def explain(self, user: User, raw: object) -> RouteExplanation:
        plan, health = self.plan(user, raw), self.services.health
        summary = plan_summary(plan)
        summary["skipped"] = plan.skipped  # The ledger leaves out providers that are not in use.
        for attempt, candidate in zip(summary["attempts"], plan.candidates, strict=True):
            attempt["breaker"] = "open" if health.of(candidate).is_open else "closed"
        return RouteExplanation(**summary, warnings=plan.warnings)

    def progress(self, user: User, trace_id: UUID) -> Progress | None:
        for execution in self._running:
            if (execution.journal.user_id, execution.journal.trace_id) == (user.user_id, trace_id):
                return execution.progress
        return None

    async def drained(self) -> None:
        """Wait until cancelled requests have written their last step."""
        while self._running:  # noqa: ASYNC110
            await asyncio.sleep(0.02)

    def touch(self) -> None:
        self._last_busy = time.monotonic()

    @property
    def in_progress(self) -> int:
        return len(self._running)

    @property
    def idle_s(self) -> float:
        return 0 if self._running or self._admitted else time.monotonic() - self._last_busy
