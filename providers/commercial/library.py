"""Loading LiteLLM, which takes seconds and some 200 MB, and only when it is first needed."""

import asyncio
import logging
import threading
import warnings
from typing import Any

import httpx

from providers.commercial import environment
from providers.commercial.exchange import CurrentExchange

# These log prompts, and quote them in errors.
_LOGGERS = ("LiteLLM", "openai", "botocore.auth")

_lock = threading.Lock()
_litellm: Any = None


def loaded() -> Any:
    """The `litellm` module, or None before `load`."""
    return _litellm


async def load() -> Any:
    # The thread finishes the import even if this caller is cancelled.
    return _litellm or await asyncio.to_thread(_import)


def _import() -> Any:
    global _litellm
    with _lock, environment.hidden():
        if _litellm is None:
            import litellm

            litellm.suppress_debug_info = True
            litellm.turn_off_message_logging = True
            litellm.disable_hf_tokenizer_download = True
            # It would otherwise pass its own estimate off as the provider's count.
            litellm.disable_token_counter = True
            # Models refuse what they lack, as reasoning models do a temperature.
            litellm.drop_params = True
            for name in _LOGGERS:
                logging.getLogger(name).setLevel(logging.CRITICAL + 1)
            # This warning quotes the reply that surprised it.
            warnings.filterwarnings("ignore", "Pydantic serializer warnings")
            _give_clients(litellm)
            _litellm = litellm
    return _litellm


def _give_clients(litellm: Any) -> None:
    """Every HTTP client that LiteLLM asks for sends through the current call's `Exchange`.

    A call's `client=` would not do: several routes drop it, and its type differs between routes.
    """
    from litellm.caching.llm_caching_handler import LLMClientCache
    from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler, HTTPHandler

    # Those for OpenAI's and Azure's SDK.
    litellm.aclient_session = httpx.AsyncClient(transport=CurrentExchange(), trust_env=False)
    litellm.client_session = httpx.Client(transport=CurrentExchange(), trust_env=False)
    handlers = {
        "async_httpx_client": AsyncHTTPHandler(client=litellm.aclient_session),
        "httpx_client": HTTPHandler(client=litellm.client_session),
    }

    class Clients(LLMClientCache):  # type: ignore[misc]
        def get_cache(self, key: str, *args: Any, **kwargs: Any) -> Any:
            ours = (handler for kind, handler in handlers.items() if key.startswith(kind))
            return next(ours, None) or super().get_cache(key, *args, **kwargs)

    litellm.in_memory_llm_clients_cache = Clients()
