"""Routes read their own bodies, to limit and to log them, so FastAPI cannot tell their types."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel

Endpoint = TypeVar("Endpoint", bound=Callable[..., object])


@dataclass(frozen=True)
class Types:
    reads: tuple[type[BaseModel], ...]
    gives: object
    status: int


TYPES: dict[object, Types] = {}


def described(
    *reads: type[BaseModel], gives: object = None, status: int = 200
) -> Callable[[Endpoint], Endpoint]:
    """Note the models that check a route's fields, and the type of its JSON reply.

    A dict of types stands for an object with those keys. The route itself stays as it is.
    """

    def note(endpoint: Endpoint) -> Endpoint:
        TYPES[endpoint] = Types(reads, gives, status)
        return endpoint

    return note
