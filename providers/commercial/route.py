"""The two ways to one target: through LiteLLM, or by a request that DECK words itself."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

import aiohttp
import orjson

from contract.providers import PROVIDERS
from providers import failures
from providers.base import Target
from providers.catalogue import litellm_provider
from providers.commercial import environment, library
from providers.commercial.exchange import Exchange
from providers.commercial.refusals import raise_for_status
from providers.replies import decode, read_body
from providers.session import authorization, opened

Json = dict[str, Any]

# DECK applies its own timeouts. This large value keeps the libraries' from firing first.
_NO_TIMEOUT_S = 7 * 24 * 3600
_AT_AWS = ("aws_polly", "bedrock", "bedrock_mantle", "sagemaker_chat")


@dataclass(frozen=True)
class Route:
    target: Target
    model: str
    session: aiohttp.ClientSession

    @property
    def provider(self) -> str | None:
        return litellm_provider(self.target.protocol, self.target.provider)

    @property
    def api_base(self) -> str:
        return (self.target.url or PROVIDERS[self.target.provider].api_base or "").rstrip("/")

    @contextlib.asynccontextmanager
    async def open(
        self, path: str, body: Json | aiohttp.FormData | None, accept: str = "*/*"
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A POST to `path` under the target's address, or a GET if there is no body."""
        target, data = self.target, orjson.dumps(body) if isinstance(body, dict) else body
        headers = authorization(target) | {"Accept": accept}
        if isinstance(body, dict):
            headers["Content-Type"] = "application/json"
        method, url = "GET" if body is None else "POST", f"{self.api_base}/{path}"
        async with opened(self.session, target, method, url, headers, data=data) as reply:
            await raise_for_status(target, reply)
            yield reply

    async def ask(self, path: str, body: Json | aiohttp.FormData | None = None) -> Any:
        async with self.open(path, body, "application/json") as reply:
            return decode(self.target, await read_body(self.target, reply.content.iter_any()))

    @contextlib.asynccontextmanager
    async def litellm(self, one_post: bool = False) -> AsyncIterator[tuple[Any, Exchange]]:
        """LiteLLM, for one call that takes `arguments`. Its stream must be read inside too."""
        litellm, exchange = await library.load(), Exchange(self.target, self.session, one_post)
        from litellm._internal_context import internal_sub_call

        # For this provider, LiteLLM loses the key that it is given.
        is_bfl = self.provider == "black_forest_labs"
        variables = {"BFL_API_KEY": self.arguments["api_key"]} if is_bfl else {}
        # LiteLLM would otherwise log the call, in a task that keeps the latest one's content.
        with environment.hidden(**variables), internal_sub_call():
            async with exchange.current():
                yield litellm, exchange

    @property
    def arguments(self) -> Json:
        target = self.target
        key, api_base = failures.usable_key(target) or "", target.url
        if api_base and self.provider in ("anthropic", "elevenlabs"):
            # LiteLLM appends this part of the path itself.
            api_base = api_base.rstrip("/").removesuffix("/v1")
        arguments = {
            "model": f"{self.provider}/{self.model}",
            "api_base": api_base,
            "api_key": key,
            "api_version": target.api_version,
            "max_retries": 0,
            "timeout": _NO_TIMEOUT_S,
        }
        if self.provider in _AT_AWS:
            arguments["aws_region_name"] = target.region or "us-east-1"
            key_id, _, secret = key.partition(":")
            if secret:
                pair = {"aws_access_key_id": key_id, "aws_secret_access_key": secret}
                arguments |= pair | {"api_key": None}
        return {name: value for name, value in arguments.items() if value is not None}


def form(fields: Json, flac: bytes | None = None) -> aiohttp.FormData:
    """As OpenAI's SDK writes one: a list repeats its field, under a name that ends in []."""
    data = aiohttp.FormData(quote_fields=False, default_to_multipart=True)
    for name, value in fields.items():
        for each in value if isinstance(value, list) else [value]:
            data.add_field(f"{name}[]" if isinstance(value, list) else name, str(each))
    if flac is not None:
        data.add_field("file", flac, filename="audio.flac", content_type="audio/flac")
    return data
