"""The command line's end of a live session's WebSocket."""

import contextlib
import json
from collections.abc import Callable, Iterator

from websockets.exceptions import ConnectionClosed, InvalidHandshake, InvalidStatus
from websockets.sync.client import ClientConnection, connect

from contract.errors import DeckError
from deck.cli.connect import connection_settings
from deck.cli.show import note
from deck.requests import Json


def frames(socket: ClientConnection) -> Iterator[Json | bytes]:
    """Up to the session's end. Progress goes to stderr instead."""
    last_note = None
    while True:
        frame = socket.recv()
        if isinstance(frame, bytes):
            yield frame
            continue
        message = json.loads(frame)
        if message["type"] != "progress":
            yield message
        elif message["note"] != last_note:
            note(last_note := message["note"])
        if message["type"] == "session_ended":
            return


@contextlib.contextmanager
def session(
    path: str, start: Json, read: Callable[[ClientConnection], Iterator[Json | bytes]] = frames
) -> Iterator[ClientConnection]:
    """A session that has started. `read` gets its first frames."""
    settings = connection_settings()
    try:
        with connect(
            f"ws{settings['base_url'].removeprefix('http')}{path}",
            ssl=settings["verify"] or None,
            additional_headers=settings["headers"],
            proxy=None,
            ping_interval=None,
        ) as socket:
            socket.send(json.dumps(start))
            for frame in read(socket):
                if isinstance(frame, dict) and frame["type"] == "error":
                    raise DeckError(frame["message"], code=frame["code"])
                if isinstance(frame, dict) and frame["type"] == "session_started":
                    break
            yield socket
    except InvalidStatus as refusal:
        (error,) = json.loads(refusal.response.body)["errors"]
        raise DeckError(**error) from None
    except (ConnectionClosed, InvalidHandshake):
        raise DeckError("The connection to DECK was lost") from None
