"""HTTP to one DECK: JSON in, JSON or one of DECK's errors out."""

import contextlib
import json
import threading
from collections.abc import Callable, Iterator
from datetime import date, datetime
from typing import Any, Self
from uuid import UUID

import httpx

from contract.errors import SetupError, Unreachable
from deck.client.connection import Tls, daemon_settings, own_daemon_at, remote_settings
from deck.client.failures import checked, reaching
from deck.client.launch import running_daemon
from deck.home import Home
from deck.requests import JSON_LINES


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
        self._url = url
        self._daemon = None if url is None else own_daemon_at(url)
        """Stays None for a DECK of another home or machine, whose fate cannot be seen from here."""
        if url is None or self._daemon:
            self._home = Home()
        self._token = token
        self._report = report
        self._finding = threading.Lock()
        self._http: httpx.Client
        if url is None:
            self._find_daemon()
        else:
            self._http = httpx.Client(**remote_settings(url, token, tls, private_network))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, **query: object) -> Any:
        with self._connected() as http:
            return checked(http.get(path, params=_parameters(query))).json()

    def post(self, path: str, body: object = None, **query: object) -> Any:
        return self.send("POST", path, body, **query)

    def send(self, method: str, path: str, body: object = None, **query: object) -> Any:
        """Bytes, and iterators of them, go as they are. Anything else goes as JSON."""
        content = body if isinstance(body, bytes | Iterator) else json.dumps(body, default=_plain)
        with self._connected() as http:
            reply = http.request(method, path, content=content, params=_parameters(query) or None)
            return checked(reply).json()

    def chunks(self, path: str, **query: object) -> Iterator[bytes]:
        with (
            self._connected() as http,
            http.stream("GET", path, params=_parameters(query)) as reply,
        ):
            yield from checked(reply).iter_bytes()

    def lines(self, path: str) -> Iterator[Any]:
        return _lines(self.chunks(path))

    def post_for_parts(self, path: str, body: object, on_part: Callable[[Any], None]) -> Any:
        """As `post`, for a route that may send parts of its answer first."""
        content, headers = json.dumps(body, default=_plain), {"Accept": JSON_LINES}
        with (
            self._connected() as http,
            http.stream("POST", path, content=content, headers=headers) as reply,
        ):
            if checked(reply).headers["content-type"] != JSON_LINES:
                return json.loads(reply.read())
            for line in _lines(reply.iter_bytes()):
                if "part" not in line:
                    return checked(httpx.Response(line["status"], json=line["response"])).json()
                on_part(line["part"])
            raise httpx.ReadError("The reply has no end")

    @contextlib.contextmanager
    def _connected(self) -> Iterator[httpx.Client]:
        with self._finding:
            if self._daemon_has_gone():
                self._find_daemon()
        with reaching():
            yield self._http

    def _daemon_has_gone(self) -> bool:
        """Ask before every call: the port of a daemon that has gone may be anyone's."""
        return self._daemon is not None and self._daemon != self._home.daemon()

    def _find_daemon(self) -> None:
        if self._url is None:
            daemon = running_daemon(self._home, self._report)
            # The old client is left to the calls that other threads may have in it.
            self._http = httpx.Client(**daemon_settings(self._home, daemon, self._token))
            self._daemon = daemon
        elif restarted := own_daemon_at(self._url):
            self._daemon = restarted
        else:
            raise Unreachable("DECK is no longer running at that address")


def _lines(chunks: Iterator[bytes]) -> Iterator[Any]:
    # Text may hold other characters that count as line ends, so split on this one alone.
    pending = b""
    for chunk in chunks:
        *whole, pending = (pending + chunk).split(b"\n")
        yield from map(json.loads, whole)


def _plain(value: object) -> str:
    """A time with no zone is in this machine's."""
    if isinstance(value, datetime):
        return value.astimezone().isoformat()
    if isinstance(value, date | UUID):
        return str(value)
    raise TypeError(f"{type(value).__name__} cannot be sent as JSON")


def _parameters(query: dict[str, object]) -> dict[str, Any]:
    return {
        name: _plain(value) if isinstance(value, date | UUID) else value
        for name, value in query.items()
        if value is not None
    }
