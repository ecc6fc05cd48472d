"""HTTP to one DECK: JSON in, JSON or one of DECK's errors out."""

import contextlib
import json
import threading
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, Self
from uuid import UUID

import httpx

from contract.errors import SetupError, Unreachable
from deck.client.connection import Tls, local_settings, remote_settings
from deck.client.failures import checked, reaching

# A daemon that a client started leaves after twice this, and its port may then be anyone's.
_TRUSTED_FOR_S = 300


class Session:
    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        tls: Tls | None = None,
        private_network: bool = False,
        report: Callable[[str], None] = lambda note: None,
    ) -> None:
        """With no `url` it uses this machine's daemon, as the owner unless given a `token`.

        `tls` is a client's folder from `deck tls`, an authority's certificate, or a context.
        `report` is told of slow steps while the daemon starts.
        """
        if tls and url is None:
            raise SetupError("`tls` needs a URL. This machine's daemon brings its own.")
        self._is_local = url is None
        self._token = token
        self._report = report
        self._finding = threading.Lock()
        self._trusted_until = time.time() + _TRUSTED_FOR_S
        self._http = httpx.Client(
            **local_settings(token, report)
            if url is None
            else remote_settings(url, token, tls, private_network)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, **query: object) -> Any:
        with self._connected() as http:
            return checked(http.get(path, params=_parameters(query))).json()

    def post(self, path: str, body: object = None) -> Any:
        return self.send("POST", path, body)

    def send(self, method: str, path: str, body: object = None) -> Any:
        """Bytes, and iterators of them, go as they are. Anything else goes as JSON."""
        content = body if isinstance(body, bytes | Iterator) else json.dumps(body, default=_plain)
        with self._connected() as http:
            return checked(http.request(method, path, content=content)).json()

    def chunks(self, path: str, **query: object) -> Iterator[bytes]:
        with (
            self._connected() as http,
            http.stream("GET", path, params=_parameters(query)) as reply,
        ):
            yield from checked(reply).iter_bytes()

    def lines(self, path: str) -> Iterator[Any]:
        # Text may hold other characters that count as line ends, so split on this one alone.
        pending = b""
        for chunk in self.chunks(path):
            *whole, pending = (pending + chunk).split(b"\n")
            yield from map(json.loads, whole)

    @contextlib.contextmanager
    def _connected(self) -> Iterator[httpx.Client]:
        with self._finding:
            if self._is_local and time.time() > self._trusted_until:
                # The old client is left to the calls that other threads may have in it.
                self._http = httpx.Client(**local_settings(self._token, self._report))
            self._trusted_until = time.time() + _TRUSTED_FOR_S
        try:
            with reaching():
                yield self._http
        except Unreachable:
            self._trusted_until = 0
            raise


def _plain(value: object) -> str:
    """A time with no zone is in this machine's."""
    if isinstance(value, datetime):
        return value.astimezone().isoformat()
    if isinstance(value, UUID):
        return str(value)
    raise TypeError(f"{type(value).__name__} cannot be sent as JSON")


def _parameters(query: dict[str, object]) -> dict[str, Any]:
    return {
        name: _plain(value) if isinstance(value, datetime | UUID) else value
        for name, value in query.items()
        if value is not None
    }
