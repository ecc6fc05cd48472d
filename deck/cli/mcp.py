"""MCP over stdio."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

import httpx

from deck.api.mcp_tools import build_server
from deck.cli.connect import connection_settings


def serve() -> None:
    @contextlib.asynccontextmanager
    async def connect(_: object) -> AsyncIterator[httpx.AsyncClient]:
        """Afresh for each call: an assistant stays open for longer than an idle daemon does."""
        settings = await asyncio.to_thread(connection_settings)
        async with httpx.AsyncClient(**settings) as http:
            yield http

    build_server(connect, reads_files=True).run()
