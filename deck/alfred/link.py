"""How the current request's caller is connected. Secret content needs loopback or mTLS."""

from contextvars import ContextVar
from enum import Enum, auto

from contract.base import Encryption
from contract.errors import PolicyRefusal
from contract.request import Request
from deck.alfred.handling import Handling


class Link(Enum):
    LOOPBACK = auto()
    REMOTE = auto()
    MUTUAL_TLS = auto()


current_link: ContextVar[Link | None] = ContextVar("link", default=None)
"""None for DECK's own work."""


def check_link(handling: Handling) -> None:
    if handling.encryption is Encryption.E2E_STRICT and current_link.get() is Link.REMOTE:
        raise PolicyRefusal(
            "E2E_STRICT and SECRET content needs mTLS (deck serve --mtls) or loopback",
            code="MTLS_REQUIRED",
        )


def check_credentials(request: Request) -> None:
    strict = request.security.encryption_profile is Encryption.E2E_STRICT
    if request.deployment.credentials is not None and not (
        strict and current_link.get() is Link.MUTUAL_TLS
    ):
        raise inline_refusal("need encryption_profile E2E_STRICT and a connection over mTLS")


def inline_refusal(reason: str) -> PolicyRefusal:
    return PolicyRefusal(
        f"Inline credentials {reason}. Store the key with `deck vault set`.",
        code="INLINE_CREDENTIALS_REFUSED",
    )
