"""Listening for HTTP."""

import asyncio
import gc
import ipaddress
import logging
import socket

import uvicorn
import uvloop

from contract.errors import SetupError
from contract.runtime.tls import server_context
from worker.engines.registry import Engines
from worker.server.routes import Routes

log = logging.getLogger(__name__)


def listen(host: str, port: int, fd: int | None, has_key: bool) -> socket.socket:
    """Judged by the address itself, since a name can resolve to anything."""
    try:
        if fd is not None:
            inherited = socket.socket(fileno=fd)
            inherited.set_inheritable(False)
            _check_exposure(inherited.getsockname()[0], has_key)
            return inherited
        found = socket.getaddrinfo(host or None, port, flags=socket.AI_PASSIVE)
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        _check_exposure(str(address[0]), has_key)
        return socket.create_server(address, family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        where = f"{host}:{port}" if fd is None else f"descriptor {fd}"
        raise SetupError(f"Cannot listen on {where}: {error}") from None


def _check_exposure(address: str, has_key: bool) -> None:
    if not has_key and not ipaddress.ip_address(address).is_loopback:
        raise SetupError(f"Set WORKER_API_KEY to listen on {address}, which is beyond loopback")


def serve(engines: Engines, listener: socket.socket, preload: bool) -> None:
    routes = Routes(engines, starting=preload)
    tls = server_context(engines.settings.tls, mutual=True) if engines.settings.tls else None
    config = uvicorn.Config(
        routes.app(),
        lifespan="off",
        ws="websockets-sansio",
        ws_max_size=engines.settings.max_body_mb * 1_000_000,
        ws_per_message_deflate=False,
        # DECK reads a socket only during a job, so it would answer no ping in between.
        ws_ping_interval=None,
        ssl_context_factory=(lambda *_: tls) if tls else None,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        # Longer than clients keep idle connections, so that they never write to a closed one.
        timeout_keep_alive=120,
        timeout_graceful_shutdown=3,
    )
    server = uvicorn.Server(config)

    async def load() -> None:
        try:
            await engines.preload()
        except SetupError:
            server.should_exit = True
            raise
        routes.starting = False

    async def run() -> None:
        loading = asyncio.create_task(load()) if preload else None
        await server.serve([listener])
        if loading and loading.done():
            loading.result()

    log.info("Listening on %s port %d, on the %s", *listener.getsockname()[:2], engines.device)
    # Objects made by imports are never freed, so the garbage collector can skip them.
    gc.freeze()
    uvloop.run(run())
