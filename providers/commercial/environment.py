"""The environment as LiteLLM sees it, which holds nothing of the owner's.

LiteLLM, OpenAI's SDK and botocore read keys, roles, addresses and headers from hundreds of
variables, and no setting stops them. The daemon needs the real ones meanwhile, for `${NAME}` in
deployment.yaml and for its child processes, so they are hidden only from the code in a call.
`os.environ` gets a class that asks a context variable which ones to show. The process's own
environment never changes, so other tasks, threads and child processes see it as it is.
"""

import contextlib
import os
import tempfile
from collections import ChainMap
from collections.abc import Iterator, MutableMapping
from contextvars import ContextVar
from typing import cast

_SHOWN = {
    # Without these LiteLLM downloads its price list, loads the nearest .env file, and retries.
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",
    "DEFAULT_MAX_RETRIES": "0",
    # No ~/.aws or ~/.config, and no cloud's metadata address.
    "HOME": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "TMPDIR": tempfile.gettempdir(),
}
_shown: ContextVar[MutableMapping[str, str] | None] = ContextVar("shown", default=None)


class _Environment(os._Environ[str]):
    def _seen(self) -> MutableMapping[str, str]:
        return _shown.get() or cast(MutableMapping[str, str], super())

    def __getitem__(self, name: str) -> str:
        return self._seen().__getitem__(name)

    def __setitem__(self, name: str, value: str) -> None:
        self._seen().__setitem__(name, value)

    def __delitem__(self, name: str) -> None:
        self._seen().__delitem__(name)

    def __iter__(self) -> Iterator[str]:
        return self._seen().__iter__()

    def __len__(self) -> int:
        return self._seen().__len__()


@contextlib.contextmanager
def hidden(**shown: str) -> Iterator[None]:
    """For this task, and for the tasks and threads that LiteLLM gives its context to."""
    os.environ.__class__ = _Environment
    # What LiteLLM sets goes into _SHOWN and lasts, as its tokenizers' folder must.
    token = _shown.set(ChainMap(_SHOWN, shown))
    try:
        yield
    finally:
        _shown.reset(token)
