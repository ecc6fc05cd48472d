"""The daemon's life: start the ledger, the queues and the HTTP server, and stop them in order."""

import asyncio
import contextlib
import gc
import hashlib
import logging
import os
import resource
import signal
import socket
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import uvicorn
import uvloop
from filelock import Timeout

from contract.errors import DeckError, SetupError
from contract.runtime.folders import cache_folder
from contract.runtime.logs import configure_logging
from contract.runtime.tls import server_context
from deck.admin import erasure
from deck.admin.doctor import Doctor
from deck.admin.retention import Retention
from deck.admin.scheduled_backups import ScheduledBackups
from deck.alfred.alfred import Alfred
from deck.alfred.run import Services
from deck.app import create_app
from deck.background import Background, job_queue
from deck.batches.runner import BatchRunner
from deck.config.bucket import layout_of
from deck.config.loader import ConfigFile
from deck.config.schema import is_loopback
from deck.config.vault import Vault
from deck.home import Daemon, Home, database_url, start_up_settings
from deck.monitoring.metrics import Metrics
from deck.monitoring.monitor import Monitor
from deck.notario.notario import Notario
from deck.penny.frames import MAX_FRAME_BYTES
from deck.sentinel.deep import Reviewer
from deck.sentinel.sentinel import Sentinel
from deck.sherpa.background import SherpaJobs
from deck.sherpa.watching.watcher import Watcher
from deck.web.cors import CorsMiddleware
from deck.web.link import LinkMiddleware
from deck.web.parts import Parts
from ledger.embedded import EmbeddedPostgres
from ledger.ledger import open_ledger
from providers.base import Protocol, Transport
from providers.commercial import LiteLlmTransport
from providers.local.worker import LocalWorker
from providers.runpod import RunPodTransport

log = logging.getLogger("deck")

IDLE_EXIT_S = 600


class AlreadyRunning(SetupError):
    pass


@dataclass(frozen=True)
class Listening:
    host: str = "127.0.0.1"
    port: int = 0
    tls: bool = False
    mutual_tls: bool = False


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would raise the signal again on its way out, before Postgres has stopped."""
        yield


def run(listening: Listening, *, background: bool) -> None:
    configure_logging("deck")
    # The usual limit of 1,024 open files would run out before `limits.requests_in_progress` does.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    home = Home()
    with contextlib.ExitStack() as held:
        try:
            # A command that is only looking for a daemon holds the lock for an instant.
            held.enter_context(home.daemon_lock().acquire(timeout=1))
            first = True
        except Timeout:
            if background or not database_url():
                raise AlreadyRunning(
                    f"DECK is already running for {home.folder}. A second one needs "
                    "DECK_DATABASE_URL."
                ) from None
            first = False
        uvloop.run(_serve(home, listening, background, first))


async def _serve(home: Home, listening: Listening, background: bool, first: bool) -> None:
    """Commands talk to the `first` daemon of a home. Further ones only share its work."""
    if first:
        home.unpublish()
    stopping = asyncio.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(signal_number, stopping.set)
    async with contextlib.AsyncExitStack() as stack:
        listener = stack.enter_context(_listen(listening))
        tls = server_context(home.tls, mutual=listening.mutual_tls) if listening.tls else None
        url = _url("https" if tls else "http", listener)
        holder = _lease_holder(home, "" if first else url)
        services = await _open_services(home, holder, stack)
        alfred = Alfred(services)
        parts, background_work = _build_parts(home, services, alfred)
        monitor = Monitor(alfred, parts.metrics)
        stack.push_async_callback(monitor.close)
        stack.push_async_callback(alfred.drained)
        await stack.enter_async_context(background_work.running())
        await stack.enter_async_context(parts.watcher.running())
        app = monitor.middleware(CorsMiddleware(create_app(parts), parts))
        server = _Server(
            uvicorn.Config(
                LinkMiddleware(app, listening.mutual_tls),
                ssl_context_factory=(lambda *_: tls) if tls else None,
                log_config=None,
                access_log=False,
                lifespan="off",
                ws="websockets-sansio",
                # Up to this size, a frame that is too large gets an error and the session goes on.
                ws_max_size=4 * MAX_FRAME_BYTES,
                ws_per_message_deflate=False,
                # Pongs go unread while models load, so a timeout here would end healthy sessions.
                ws_ping_timeout=None,
                timeout_keep_alive=75,
                timeout_graceful_shutdown=3,
            )
        )
        # Collect garbage rarely: what is loaded by now stays for good, and reference counting
        # frees a request's objects.
        gc.freeze()
        gc.set_threshold(10_000)
        serving = asyncio.create_task(server.serve([listener]))
        if first:
            home.publish(Daemon(url, os.getpid(), background, start_up_settings()))
        log.info("DECK is listening on %s", url)
        while not (
            stopping.is_set() or serving.done() or (background and alfred.idle_s > IDLE_EXIT_S)
        ):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(stopping.wait(), 5)
        if first:
            home.unpublish()
        server.should_exit = True
        await serving


def _build_parts(home: Home, services: Services, alfred: Alfred) -> tuple[Parts, Background]:
    ledger = services.ledger
    jobs = job_queue(ledger)
    sherpa_jobs, notario = SherpaJobs(jobs, alfred, services), Notario(services, home)
    finish_erasures = partial(erasure.finish_interrupted, ledger, home)
    watcher = Watcher(sherpa_jobs.sherpa, home.folder)
    parts = Parts(
        home=home,
        services=services,
        alfred=alfred,
        doctor=Doctor(alfred, services, home, watcher),
        batches=BatchRunner(jobs, alfred, services),
        sherpa=sherpa_jobs.sherpa,
        watcher=watcher,
        sentinel=Sentinel(ledger, Reviewer(alfred, services), notario, finish_erasures),
        notario=notario,
        retention=Retention(ledger, lambda: services.config.storage.retention_days),
        metrics=Metrics(alfred, ledger.database, services.health),
    )
    parts.sentinel.schedule(jobs)
    backups = ScheduledBackups(services, home)
    return parts, Background(jobs, ledger, parts.batches, sherpa_jobs, parts.retention, backups)


def _lease_holder(home: Home, url: str) -> str:
    """A name that a restarted daemon keeps, so it can close the runs that it left open.

    `url` tells further daemons of one home apart, and is empty for the first.
    """
    place = f"{socket.gethostname()} {home.folder} {home.folder.stat().st_ino} {url}"
    return hashlib.sha256(os.fsencode(place)).hexdigest()[:16]


async def _open_services(home: Home, holder: str, stack: contextlib.AsyncExitStack) -> Services:
    config, master = ConfigFile(home.config), home.master_key()
    config.current()
    vault = Vault(home.vault, master)
    vault.secrets()
    url = database_url()
    if embedded := not url:
        postgres = EmbeddedPostgres(home.postgres, cache_folder())
        await asyncio.to_thread(postgres.start, log.info)
        stack.callback(postgres.stop)
        url = postgres.url
    opening = open_ledger(url, master, home.data, holder, embedded, layout_of(config, vault))
    ledger = await stack.enter_async_context(opening)

    runpod, litellm = RunPodTransport(), LiteLlmTransport()
    transports: dict[Protocol, Transport] = {
        "local": LocalWorker(runpod),
        "runpod": runpod,
        "runpod-faster-whisper": runpod,
        "openai": litellm,
        "litellm": litellm,
    }
    for transport in set(transports.values()):
        stack.push_async_callback(transport.close)
    return Services(ledger, config, vault, transports, home.tls)


def _listen(listening: Listening) -> socket.socket:
    host, port = listening.host, listening.port
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise SetupError(f"Cannot listen on {host}:{port}: {error.strerror}") from None
    if not (is_loopback(host) or listening.tls):
        log.warning("This is plain HTTP. Beyond a private network, use --tls or --mtls.")
    return listener


def _url(scheme: str, listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)  # noqa: S104
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


if __name__ == "__main__":
    # Commands start the background daemon this way. If two do so at once, one quietly leaves.
    try:
        with contextlib.suppress(AlreadyRunning):
            run(Listening(), background=True)
    except DeckError as failure:
        sys.exit(failure.message)
