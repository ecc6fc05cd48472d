"""What FastAPI cannot tell from a route's signature.

Routes read their own bodies, so that DECK can limit a body's size and log a faulty one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import BaseModel

from deck.requests import Json

Endpoint = TypeVar("Endpoint", bound=Callable[..., object])

RUNS_A_MODULE = (402, 403, 404, 409, 429, 502, 504)
ABOUT_A_USER = (403, 404, 413, 429)
BYTES = {"type": "string", "format": "binary"}
FILE = {"schema": BYTES, "example": "The file's bytes"}
REQUEST_EXAMPLE = {
    "contract_version": "2.1",
    "profile": "LITE",
    "envelope": {
        "trace_id": "0b9d1f0e-6a52-4c1e-9a56-3f2c8f1d7e10",
        "idempotency_key": "b221d9dbb083a7f33428d7c2a3c3198ae925614d70210e28716ccaa7cd4ddb79",
    },
    "routing": {"module": "EMBEDDINGS"},
    "payload": {"type": "text", "content": "hola"},
}


@dataclass(frozen=True)
class Description:
    reads: Sequence[type[BaseModel]] = ()
    """The models that check its fields. With no `example`, those come in the query."""
    example: object = None
    """Of its body. A test sends it to a daemon."""
    media_type: str = "application/json"
    body: Json = field(default_factory=dict)
    """Additions to its body's schema."""
    content: Json = field(default_factory=dict)
    """Its successful replies that are not JSON, by media type."""
    parameters: Json = field(default_factory=dict)
    """Additions to its parameters, by name."""
    fails: Sequence[int] = ()
    """Its statuses beyond 400, 401, 413, 500 and 503."""
    responses: dict[int | str, Json] = field(default_factory=dict)
    """In place of the usual ones."""


DESCRIPTIONS: dict[object, Description] = {}


def described(*reads: type[BaseModel], **more: Any) -> Callable[[Endpoint], Endpoint]:
    """Takes the fields of `Description`, and leaves the route as it is."""
    description = Description(reads, **more)

    def note(endpoint: Endpoint) -> Endpoint:
        DESCRIPTIONS[endpoint] = description
        return endpoint

    return note
