"""Validating a request, and loading its content, whether inline, stored or at a URL."""

import asyncio
import io
from collections.abc import AsyncIterable, AsyncIterator
from dataclasses import dataclass
from typing import Any, BinaryIO, Literal
from urllib.parse import urlsplit
from uuid import UUID

import aiohttp

from contract.base import Block, validate
from contract.boundary import check_json
from contract.errors import BadInput, LimitExceeded, PolicyRefusal
from contract.modules.base import Module
from contract.payload import check_hash, inline_bytes, read_json, read_text, sha256_of
from contract.request import Location, Request
from contract.runtime.tls import client_context
from deck.alfred.handling import Handling
from deck.alfred.link import check_credentials
from deck.alfred.locations import check_storage
from deck.alfred.routing.rules import rules_for
from deck.config.schema import MEGABYTE, VAULT_ROOT, Config, Limits, is_loopback
from ledger.store.content import Blob, ContentStore
from ledger.users import User

_SHARED_KEYS = (None, VAULT_ROOT, f"{VAULT_ROOT}/grace")
_SHORT_BYTES = 2**16
_FETCH_TIMEOUT = aiohttp.ClientTimeout(total=3600, sock_connect=15, sock_read=60)


@dataclass(frozen=True)
class Content:
    """A request's input. Large content stays on disk until it is read."""

    store: ContentStore
    user_id: UUID
    sha256: str
    size_bytes: int
    source: bytes | Blob
    is_batch: bool
    """Whether it came in a batch, whose files are parsed in a queue of their own."""

    @property
    def inherited(self) -> Handling:
        stored = self.source.handling if isinstance(self.source, Blob) else None
        return Handling.model_validate(stored or {})

    @property
    def is_short_text(self) -> bool:
        """Whether it came with the request, as a little UTF-8."""
        if not isinstance(self.source, bytes) or self.size_bytes > _SHORT_BYTES:
            return False
        return self.source.decode(errors="ignore").encode() == self.source

    def check_size(self, limits: Limits, setting: Literal["json_mb", "document_mb"]) -> None:
        """Call this before reading the whole content into memory."""
        if self.size_bytes > (megabytes := getattr(limits, setting)) * MEGABYTE:
            raise too_large(megabytes, setting)

    async def open(self) -> BinaryIO:
        if isinstance(self.source, bytes):
            return io.BytesIO(self.source)
        return await self.store.open(self.user_id, self.source.ref)

    async def read(self) -> bytes:
        if isinstance(self.source, bytes):
            return self.source
        with await self.open() as file:
            return await asyncio.to_thread(file.read)

    async def text(self) -> str:
        return await asyncio.to_thread(read_text, await self.read())

    async def json(self) -> Any:
        return await asyncio.to_thread(read_json, await self.read())


def read_request(raw: object, user: User, config: Config) -> Request:
    check_json(raw, max_nesting=config.limits.json_nesting)
    request = validate(Request, raw)
    check_credentials(request)
    if not user.is_owner and request.deployment.credentials_ref not in _SHARED_KEYS:
        raise PolicyRefusal("Only the owner may name other credentials")
    return request


def options_for(module: Module, request: Request, config: Config) -> Block:
    options = module.read_options(request)
    rules_for(module).apply_config(options, config)
    return options


async def load_content(
    request: Request, user_id: UUID, store: ContentStore, config: Config
) -> Content:
    payload, storage = request.payload, request.storage
    await check_storage(storage, user_id, store)
    inline = payload.content is not None and payload.encoding != "url"
    if storage.input_location is Location.CLIENT_SIDE and not (inline and payload.content_hash):
        raise BadInput("client_side input needs inline content and payload.content_hash")

    source: bytes | Blob
    if storage.input_ref and not payload.content:
        source = await store.find(user_id, storage.input_ref)
    elif payload.encoding == "url":
        chunks = fetch(str(payload.content), config.security.url_hosts)
        limited = within_limit(chunks, config.limits.upload_mb, "upload_mb")
        source = await store.upload(user_id, limited, storage.input_location)
    else:
        source = inline_bytes(payload)

    if isinstance(source, bytes):
        large = len(source) > MEGABYTE
        sha256 = await asyncio.to_thread(sha256_of, source) if large else sha256_of(source)
        size_bytes = len(source)
    else:
        sha256, size_bytes = source.sha256, source.size_bytes
    content = Content(store, user_id, sha256, size_bytes, source, request.batch.is_batch)
    check_hash(payload, content.sha256)
    if not content.size_bytes:
        raise BadInput("The content is empty", code="EMPTY_INPUT")
    return content


async def handling_of(content: Content, module: Module, config: Config) -> Handling:
    """The handling that the content was stored with, raised if the module finds it sensitive."""
    handling = content.inherited
    # The module will refuse larger content, so there is no need to read it here.
    if module.sensitivity_of and content.size_bytes <= config.limits.json_mb * MEGABYTE:
        floor = await asyncio.to_thread(module.sensitivity_of, await content.read())
        handling.sensitivity = handling.sensitivity.at_least(floor)
    return handling


def too_large(megabytes: int, setting: str) -> LimitExceeded:
    return LimitExceeded(f"The content is over the limit of {megabytes} MB (limits.{setting})")


async def within_limit(
    chunks: AsyncIterable[bytes], megabytes: int, setting: str
) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in chunks:
        size += len(chunk)
        if size > megabytes * MEGABYTE:
            raise too_large(megabytes, setting)
        yield chunk


async def fetch(url: str, hosts: list[str]) -> AsyncIterator[bytes]:
    """Errors never repeat the URL, which may be signed."""
    try:
        parts = urlsplit(url)
    except ValueError:
        raise BadInput("The content's address is not a URL") from None
    # An entry with no port allows only the default port.
    if parts.netloc.lower() not in hosts:
        raise PolicyRefusal("The URL's host is not in security.url_hosts", code="URL_NOT_ALLOWED")
    if parts.scheme != "https" and not (
        parts.scheme == "http" and is_loopback(parts.hostname or "")
    ):
        raise PolicyRefusal("The URL must use https", code="URL_NOT_ALLOWED")
    try:
        async with (
            aiohttp.ClientSession(timeout=_FETCH_TIMEOUT) as session,
            session.get(url, allow_redirects=False, ssl=client_context()) as reply,
        ):
            if reply.status != 200:
                raise BadInput(f"The URL answered HTTP {reply.status}", code="FETCH_FAILED")
            async for chunk in reply.content.iter_chunked(MEGABYTE):
                yield chunk
    except (aiohttp.ClientError, TimeoutError) as error:
        raise BadInput(
            f"The URL could not be fetched ({type(error).__name__})", code="FETCH_FAILED"
        ) from None
