"""The HTTP traffic of one call through LiteLLM, which DECK's own session carries.

That keeps LiteLLM from retrying, following a redirect, or taking the key to another host. DECK
reads the errors itself, since LiteLLM's lose their codes and quote the content.
"""

import asyncio
import contextlib
import logging
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from contextvars import ContextVar

import aiohttp
import httpx
import orjson
from yarl import URL

from contract.errors import DeckError, TargetFailure, TargetRefused, Unsupported
from contract.provider_hosts import is_host_of
from providers import failures
from providers.base import Target
from providers.commercial.refusals import raise_for_status
from providers.replies import invalid, limited
from providers.session import opened

log = logging.getLogger(__name__)

# aiohttp sets these, and decodes the body.
_FRAMING = {
    "accept-encoding",
    "connection",
    "content-encoding",
    "content-length",
    "transfer-encoding",
}
# The clients are shared, and no account's cookie may go with another's call.
_NOT_PASSED_BACK = {*_FRAMING, "set-cookie"}

_current: ContextVar["Exchange"] = ContextVar("exchange")


def is_providers(target: Target, url: URL) -> bool:
    """Whether the address is at the target's `api_base`, or at one of its provider's own hosts."""
    if url.user or url.password or not url.absolute:
        return False
    if target.url and url.origin() == URL(target.url).origin():
        return True
    return (url.scheme, url.port) == ("https", 443) and is_host_of(target.provider, url.host or "")


class Exchange:
    def __init__(self, target: Target, session: aiohttp.ClientSession, one_post: bool) -> None:
        """Without `one_post`, a job may take several steps, such as an upload and its start."""
        self._target = target
        self._session = session
        self._one_post = one_post
        self._posts = 0
        self._failure: DeckError | None = None
        self._open = contextlib.AsyncExitStack()
        self._loop = asyncio.get_running_loop()
        self._loops_thread = threading.get_ident()
        self._has_ended = False
        self._waits: list[Future[httpx.Response]] = []
        self.received = bytearray()
        """The body of the latest reply, so far."""
        self.added_fields: dict[str, object] = {}
        """For the JSON body of each request."""

    @contextlib.asynccontextmanager
    async def current(self) -> AsyncIterator[None]:
        """Around a call of LiteLLM. Whatever that raises becomes one of DECK's errors."""
        token = _current.set(self)
        try:
            yield
            # For some routes that it lacks, LiteLLM gives an empty reply.
            if not self._posts:
                raise self._failure or self._no_route()
        except DeckError:
            raise
        except Exception as error:  # noqa: BLE001 - its text may quote the content or the key
            raise self._failure or self._explained(error) from None
        finally:
            _current.reset(token)
            self._has_ended = True
            for wait in self._waits:
                wait.cancel()
            # A task that LiteLLM began meanwhile may keep this exchange, in its context.
            self.received.clear()
            self._waits.clear()
            await self._open.aclose()

    def _explained(self, error: Exception) -> TargetFailure:
        if self._posts:
            return invalid(self._target, "LiteLLM could not read it, or it reports an error")
        log.warning("LiteLLM raised %s for %s", type(error).__name__, self._target.name)
        return self._no_route()

    def _no_route(self) -> Unsupported:
        return Unsupported(
            f"LiteLLM could not make this request of {self._target.name}. If its API is OpenAI's, "
            "set it up under another name, with an api_base",
            unbilled=True,
        )

    async def send(self, request: httpx.Request) -> httpx.Response:
        target, url = self._target, URL(str(request.url), encoded=True)
        # LiteLLM does without such a look-up, as of a prompt template at Hugging Face.
        if self._has_ended or not (
            self._posts or request.method == "POST" or is_providers(target, url)
        ):
            raise httpx.RequestError("DECK does not send this")
        with self._noting_failure():
            self._admit(request.method, url)
            headers = {k: v for k, v in request.headers.items() if k not in _FRAMING}
            body = await request.aread() or None
            if body and self.added_fields:
                body = orjson.dumps(orjson.loads(body) | self.added_fields)
            reply = await self._open.enter_async_context(
                opened(self._session, target, request.method, url, headers, data=body)
            )
            await raise_for_status(target, reply)
            # LiteLLM would take a proxy's page for a transcript.
            if reply.content_type == "text/html":
                raise invalid(target, "it is a web page")
        kept = [(k, v) for k, v in reply.raw_headers if k.decode().lower() not in _NOT_PASSED_BACK]
        return httpx.Response(reply.status, headers=kept, content=self._body(reply))

    def send_from_thread(self, request: httpx.Request) -> httpx.Response:
        """For the routes that LiteLLM has only in a blocking form."""

        async def whole() -> httpx.Response:
            reply = await self.send(request)
            return httpx.Response(
                reply.status_code, headers=reply.headers, content=await reply.aread()
            )

        if threading.get_ident() == self._loops_thread:
            raise httpx.RequestError("DECK sends nothing that would block its event loop")
        request.read()
        self._waits.append(wait := asyncio.run_coroutine_threadsafe(whole(), self._loop))
        return wait.result()

    def _admit(self, method: str, url: URL) -> None:
        target = self._target
        # A DELETE takes back what was uploaded.
        if self._failure and method != "DELETE":
            raise self._failure
        if not is_providers(target, url) or (
            target.url and method == "POST" and url.host != URL(target.url).host
        ):
            raise TargetRefused(
                f"LiteLLM would send this to {url.host}, which is not the api_base of "
                f"{target.name}",
                unbilled=not self._posts,
            )
        if method == "POST":
            if self._one_post and self._posts:
                raise invalid(target, "LiteLLM would ask for it again")
            self._posts += 1

    async def _body(self, reply: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
        self.received = received = bytearray()
        with self._noting_failure():
            try:
                async for chunk in limited(self._target, reply.content.iter_any()):
                    received += chunk
                    yield chunk
            except (aiohttp.ClientError, OSError):
                raise failures.dropped(self._target) from None

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except DeckError as failure:
            if isinstance(failure, TargetFailure) and self._posts > 1:
                failure.unbilled = False
            self._failure = self._failure or failure
            raise httpx.RequestError("DECK has ended this call") from None


class CurrentExchange(httpx.AsyncBaseTransport, httpx.BaseTransport):
    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        return await _current.get().send(request)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        return _current.get().send_from_thread(request)
